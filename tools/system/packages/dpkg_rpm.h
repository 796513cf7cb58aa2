/* Finds which dpkg or rpm package owns a file. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"

/* Adds that package to each library that has no owner yet. Pass all at once, since each call may
 * read many of dpkg's lists. */
void find_system_owners(struct root *root, library_list libraries);
