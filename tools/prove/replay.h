/* Replays a process group's loads in the model of the loader, under changed variables. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"

/* A new group, with the libraries and faults that `group` would have after the changes. */
struct process_group *replay_with_changes(struct root *root, const struct process_group *group,
                                          variable_list changes) NONNULL_RESULT;
/* The name that the fault's load asked for. It identifies the load in any replay; its index does
 * not. */
const char *load_name(const struct process_group *group, const struct fault *fault);
/* The fault in `group` that is the same as one that `origin` has, or NULL. */
const struct fault *same_fault_in(const struct process_group *group,
                                  const struct process_group *origin, const struct fault *fault);
bool has_loaded_file(struct root *root, const struct process_group *group, const char *path);
