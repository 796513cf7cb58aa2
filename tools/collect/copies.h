/* Lists the other copies of a library that is at fault, and checks each one's symbols. Which of
 * them is suitable is decided later, in query/derived_fields.c. */
#pragma once

#include "system/library/find_copies.h"

/* The process whose faults are being collected. */
struct fault_context {
    struct root *root;
    struct process_group *group;
    const struct model *model;
    struct map directories; /* a cache for directories_for */
};

/* The directories that may hold a library which `by` needs. */
directory_list directories_for(struct fault_context *context, const struct object *by);
/* Fills in the fault's lists of copies, and `also_missing`. `by` is its requester. */
void add_copies(struct fault_context *context, struct fault *fault, const struct object *by);
/* Fills in the group's `drivers`, unless the loaded driver is known to work. */
void add_driver_copies(struct fault_context *context);
