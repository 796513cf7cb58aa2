#ifndef SYSTEM_SYSTEM_PACKAGES_H
#define SYSTEM_SYSTEM_PACKAGES_H

#include "model/snapshot.h"
#include "system/root.h"

/* Gives each file that has no owner yet the one that dpkg or rpm records, in one pass. */
void find_system_owners(struct root *root, library_list libraries);

#endif
