/* Reads a source into a snapshot. Collection stores what it finds, and judges none of it. */
#ifndef COLLECT_COLLECT_H
#define COLLECT_COLLECT_H

#include "system/live_process.h"
#include "system/root.h"
#include "trace/reader.h"

/* With `root_pid`, only that process and its descendants, and its ending stands for the run's.
 * On another host than the trace's own, nothing is read but the trace. */
struct snapshot *collect_trace(struct root *root, struct trace *trace, long root_pid,
                               variable_list outer_variables) NONNULL_RESULT;

/* These add process groups with our own variables, and load nothing. Each returns NULL, or why it
 * added none. */
const char *collect_file(struct root *root, struct snapshot *snapshot, const char *path);
const char *collect_environment(struct root *root, struct snapshot *snapshot,
                                const char *directory);
/* As if a program opened these libraries; without any, those that the loader would pick. */
const char *collect_libraries(struct root *root, struct snapshot *snapshot, string_list paths);

/* What a running process has mapped, as one group; `root` is the process's own. */
struct snapshot *collect_process(struct root *root,
                                 const struct live_process *process) NONNULL_RESULT;
/* With no more than it takes to ask for its tools. */
struct process_group *group_of_process(const struct live_process *process) NONNULL_RESULT;

/* For a group that lacks it: that of the files which are still the same. */
void add_device_code(struct root *root, struct process_group *group);

/* For the collectors. */
variable_list own_variables(void);
/* Those that a trace would have. */
variable_list traced_variables(variable_list all);
/* For a check that has no program of its own. */
const char *stand_in_program(struct root *root) NONNULL_RESULT;
struct process_group *group_in_own_environment(struct root *root,
                                               const char *program) NONNULL_RESULT;
variable_list without_shim(variable_list variables);
bool runs_in_secure_mode(struct root *root, const char *program);
void add_open(request_list *script, const char *name, int flags);
/* Makes the script's loads in the model. Returns NULL, or why the group was not added. */
const char *add_modelled_group(struct root *root, struct snapshot *snapshot,
                               struct process_group *group, request_list script);
/* Adds the machine, owners, versions and frameworks, after a replay. */
void finish_group(struct root *root, struct process_group *group);

#endif
