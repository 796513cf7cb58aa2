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

/* The path that the request loaded, after "+" for RTLD_GLOBAL or else "-"; NULL if a probe has
 * nothing to load for it. A program cannot be opened, so its libraries stand in for it. */
const char *probe_load_argument(const struct process_group *group, const struct request *request);
/* Loads such paths in order. Returns NULL if the last one loaded, and otherwise the reason. */
const char *probe_load(const struct process_group *group, string_list paths);

struct load_trial {
    string_list loaded;
    const char *last_begun;
    long signal;              /* that ended the probe, or 0 */
    native_frame_list frames; /* of its crash; empty where ptrace is refused */
};

/* The same, under ptrace. */
struct load_trial *probe_load_for_crash(const struct process_group *group,
                                        string_list paths) NONNULL_RESULT;

/* The child's main function, for the arguments after PROBE_FLAG. */
int probe_main(int count, char **arguments);
