/* Finds which dpkg or rpm package owns a file. */
#ifndef SYSTEM_PACKAGES_DPKG_RPM_H
#define SYSTEM_PACKAGES_DPKG_RPM_H

#include "model/snapshot.h"
#include "system/root.h"

/* Adds that package to each library that has no owner yet. Pass all at once, since each call may
 * read many of dpkg's lists. */
void find_system_owners(struct root *root, library_list libraries);

#endif
