/* Describes what the loader model found, as the group's libraries and faults. */
#pragma once

#include "system/library/describe.h"
#include "system/library/find_copies.h"

/* The process whose faults are being collected. */
struct fault_context {
    struct root *root;
    struct process_group *group;
    const struct model *model;
    struct map directories; /* a cache for directories_for */
};

/* faults.c. An `index` is that of the request in the group's list. */
void add_load_faults(struct fault_context *context, const struct load *load, bool with_lazy);
/* For a load that failed with this error, where the model finds no problem that matches it. */
void add_refused_load(struct fault_context *context, const struct load *load, const char *error);
/* Adds a fault if the kernel would refuse to map the program's libraries, and then returns true. */
bool add_unmappable_start(struct fault_context *context, const struct load *load);
/* For a dlsym that `library` could not answer. */
void add_failed_lookup(struct fault_context *context, const struct object *by,
                       const struct object *library, const char *symbol, long index);
void add_missing_tool(struct fault_context *context, long index);

/* describe.c */
struct library *describe_object(struct root *root, const struct object *object) NONNULL_RESULT;
/* The file that a search for `name` meets in that place. */
struct library *describe_place(struct root *root, const struct place *place,
                               const char *name) NONNULL_RESULT;
step_list describe_search(struct root *root, const struct edge *edge);

/* copies.c */
/* The directories that may hold a library which `by` needs. */
directory_list directories_for(struct fault_context *context, const struct object *by);
/* Fills in the fault's lists of copies, and `also_missing`. `by` is its requester. */
void add_copies(struct fault_context *context, struct fault *fault, const struct object *by);
/* Fills in the group's `drivers`, unless the loaded driver is known to work. */
void add_driver_copies(struct fault_context *context);

/* providers.c */
/* A version names its library, which then becomes the fault's. For an unversioned symbol, this
 * fills in the fault's `providers`. */
void find_providers(struct fault_context *context, struct fault *fault,
                    const struct problem *problem);
