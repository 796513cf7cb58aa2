/* Reads the machine into a snapshot. */
#ifndef SNAPSHOT_COLLECT_H
#define SNAPSHOT_COLLECT_H

#include "trace/reader.h"

/* With `root_pid`, only that process and its descendants, and its ending stands for the run's.
 * On another host than the trace's own, nothing is read but the trace. */
struct snapshot *collect_trace(struct trace *trace, long root_pid) NONNULL_RESULT;
bool descends_from(const struct trace *trace, const struct traced_process *process, long root_pid);

/* The rest add a stack for our own environment, and load nothing. */
void collect_file(struct snapshot *snapshot, const char *path);
void collect_environment(struct snapshot *snapshot, const char *folder);
/* As if a program opened these libraries; without any, those that the loader would pick. */
struct stack *collect_libraries(struct snapshot *snapshot, string_list paths) NONNULL_RESULT;

/* For the collectors: a stack with our own variables, and what follows a replay. */
struct stack *stack_in_own_environment(const char *program) NONNULL_RESULT;
variable_list without_shim(variable_list variables);
bool runs_in_secure_mode(const char *program);
void finish_stack(struct stack *stack);

#endif
