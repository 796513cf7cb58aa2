/* Reads the machine into a snapshot. */
#ifndef COLLECT_COLLECT_H
#define COLLECT_COLLECT_H

#include "trace/reader.h"

/* With `root_pid`, only that process and its descendants, and its ending stands for the run's.
 * On another host than the trace's own, nothing is read but the trace. */
struct snapshot *collect_trace(struct trace *trace, long root_pid) NONNULL_RESULT;
bool descends_from(const struct trace *trace, const struct traced_process *process, long root_pid);

/* The rest add a group for our own environment, and load nothing. */
void collect_file(struct snapshot *snapshot, const char *path);
void collect_environment(struct snapshot *snapshot, const char *directory);
/* As if a program opened these libraries; without any, those that the loader would pick. */
struct process_group *collect_libraries(struct snapshot *snapshot,
                                        string_list paths) NONNULL_RESULT;

/* For the collectors: a group with our own variables, and what follows a replay. */
struct process_group *group_in_own_environment(const char *program) NONNULL_RESULT;
variable_list without_shim(variable_list variables);
bool runs_in_secure_mode(const char *program);
void finish_group(struct process_group *group);

#endif
