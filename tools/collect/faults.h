/* Turns the model's problems into faults, each with the copies and providers that explain it. */
#ifndef COLLECT_FAULTS_H
#define COLLECT_FAULTS_H

#include "system/library/find_copies.h"

struct evidence {
    struct process_group *group;
    const struct model *model;
    struct map directories; /* by requester */
};

struct library *describe_object(struct root *root, const struct object *object) NONNULL_RESULT;
step_list steps_of(struct root *root, const struct edge *edge);
directory_list directories_for(struct evidence *evidence, const struct object *by);

/* `index` is that of the load's request. */
void add_faults(struct evidence *evidence, const struct load *load, long index, bool with_lazy);
/* For a load that failed with this text, where the model finds nothing of the kind. */
void add_refusal(struct evidence *evidence, const struct load *load, long index, const char *error);
/* For a start-up that the kernel would refuse to map. True if it added a fault. */
bool add_unmappable(struct evidence *evidence, const struct load *load);
/* For a dlsym that `library` could not answer. */
void add_failed_lookup(struct evidence *evidence, const struct object *by,
                       const struct object *library, const char *symbol, long index);
void add_missing_tool(struct evidence *evidence, const struct request *request, long index);
/* Lists the other drivers in reach, where the one that loaded may be the wrong one. */
void add_drivers(struct evidence *evidence);

#endif
