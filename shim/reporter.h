/* The report at exit. The process replaces itself with the keeper, which ends every thread and
 * timer of the program and frees its memory and its GPU. An outcome is a status, or minus a signal.
 */
#ifndef SHIM_REPORTER_H
#define SHIM_REPORTER_H

#include <stdbool.h>

/* The keeper's arguments. From COMMAND_NAME on they are the command's. */
enum {
    KEEPER_NAME,
    OUTCOME,
    FAILURE_NOTICE,
    COMMAND_PATH,
    COMMAND_NAME,
    JOB,
    TRACE,
    PID,
    ARGUMENT_COUNT
};

/* Remembers what obstacle_to_report compares with; for the start of the process. */
void note_surroundings(void);
bool has_report(int outcome);
/* Why replacing the process might show, or fail half-way; NULL if it is safe. */
const char *obstacle_to_report(void);
/* Says how to get the report, if one was due. */
void decline_report(int outcome, const char *obstacle);
/* Returns if there is no report to make and nothing to prune, or if that cannot be done. */
void hand_over(int outcome);
_Noreturn void end_with(int outcome);

#endif
