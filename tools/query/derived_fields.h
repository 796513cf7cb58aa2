/* Decides what the collected facts mean, for the fields of a snapshot that are marked "derived".
 * Those are never stored, so an old bundle gains from a better rule here. */
#pragma once

#include "model/snapshot.h"

/* Chooses each fault's provider, and marks the copies that are suitable. */
void derive_fields(struct process_group *group);
