/* Answers the questions that need NVIDIA's code to run. That code runs in a child (child_main.c),
 * with a time limit and the group's variables, so a crash or a hang is just another answer. */
#pragma once

#include "system/root.h"

#define PROBE_FLAG "--probe"

/* Sets how long one step may take; 60 seconds by default. */
void probe_set_time_limit(double seconds);
/* That limit or `most`, whichever is less. CUDATRACE_PROBE_SECONDS overrides both. */
double probe_time_limit(double most);
/* Our environment, with the group's values for the variables that the loader and the driver read,
 * and for `more_names`. */
string_list probe_environment(const struct process_group *group, const char *more_names);

/* Asks each library whose file did not show its version. */
void probe_versions(struct root *root, struct process_group *group);
/* NULL if the driver could not be loaded, or gave no answer. */
struct driver_answer *probe_driver(struct root *root, const struct process_group *group);
/* Each GPU's memory, mode and processes, from NVML; empty if NVML is absent, or if it is not known
 * which GPU has which number in CUDA. */
gpu_use_list probe_gpu_use(struct root *root, const struct process_group *group);
/* The same without the processes, and taking CUDA's order to be NVML's. It takes a tenth of the
 * time that starting the driver does. */
gpu_use_list probe_gpu_list(struct root *root, const struct process_group *group);
/* Starts the child for a later probe_gpu_list. */
void probe_start_gpu_list(struct root *root, const struct process_group *group);
/* Fills in group->verification. Set `spares_exclusive_gpus` if another process of the run may be
 * using a GPU that allows only one. */
void probe_verify(struct process_group *group, bool spares_exclusive_gpus);
/* Loads the paths in order. Each begins with "+" for RTLD_GLOBAL, or else "-". Returns NULL if the
 * last one loaded, and otherwise the reason. */
const char *probe_load(const struct process_group *group, string_list paths);

/* The child's main function, for the arguments after PROBE_FLAG. */
int probe_main(int count, char **arguments);
