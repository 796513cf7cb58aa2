/* Asks questions that only vendor code can answer. That code runs in a child with a time limit,
 * under the group's own variables; a crash or a hang there is an answer. */
#ifndef SYSTEM_PROBE_PROBE_H
#define SYSTEM_PROBE_PROBE_H

#include "model/snapshot.h"
#include "system/root.h"

#define PROBE_FLAG "--probe"

/* How long one step may take. CUDATRACE_PROBE_SECONDS overrides it. */
void probe_set_time_limit(double seconds);
double probe_time_limit(double most);
/* Our own, with the group's values of what the loader and the driver read, and of `more_names`. */
string_list probe_environment(const struct process_group *group, const char *more_names);

/* Fills in the versions that the files did not give. */
void probe_versions(struct root *root, struct process_group *group);
/* NULL if the driver could not be loaded, or gave no answer. */
struct driver_answer *probe_driver(struct root *root, const struct process_group *group);
/* Empty where NVML is absent. */
gpu_use_list probe_gpu_use(struct root *root, const struct process_group *group);
/* The same without the holders, in a tenth of the time that the driver takes to start. The question
 * may be put ahead of need. */
gpu_use_list probe_gpu_list(struct root *root, const struct process_group *group);
void probe_start_gpu_list(struct root *root, const struct process_group *group);
/* `spares_exclusive_gpus`: another process of the run may hold them. */
void probe_verify(struct process_group *group, bool spares_exclusive_gpus);
/* Loads the paths in order; each has "+" before it for RTLD_GLOBAL, or "-". NULL if the last one
 * loaded, or else why not. */
const char *probe_load(const struct process_group *group, string_list paths);

/* The child's side. */
int probe_main(int count, char **arguments);

#endif
