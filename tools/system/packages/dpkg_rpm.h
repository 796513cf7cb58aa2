#ifndef SYSTEM_PACKAGES_DPKG_RPM_H
#define SYSTEM_PACKAGES_DPKG_RPM_H

#include "model/snapshot.h"
#include "system/root.h"

/* Gives each file that has no owner yet the one that dpkg or rpm records, in one pass. */
void find_system_owners(struct root *root, library_list libraries);

#endif
