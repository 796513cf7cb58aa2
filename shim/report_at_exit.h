/* Starts the report at exit. The process execs the supervisor (supervisor.c), which ends every
 * thread and timer of the program, and frees its memory and its GPU. An `outcome` is an exit
 * status, or minus a signal. */
#pragma once

#include <stdbool.h>

/* The supervisor's arguments. From COMMAND_NAME on they are the command's. */
enum {
    SUPERVISOR_NAME,
    OUTCOME,
    FAILURE_NOTICE,
    COMMAND_PATH,
    COMMAND_NAME,
    JOB,
    TRACE,
    PID,
    ARGUMENT_COUNT
};

/* Call it when the process starts. reason_not_to_exec() compares with what it finds. */
void remember_exec_conditions(void);
bool is_report_due(int outcome);
/* Why an exec might be noticed, or fail half-way; NULL if it is safe. */
const char *reason_not_to_exec(void);
/* If a report was due, prints the reason and the command that gets the report. */
void print_why_no_report(int outcome, const char *reason);
/* Execs the supervisor. Returns if there is no report to make and nothing to prune, or if it
 * cannot. */
void exec_report(int outcome);
_Noreturn void end_with(int outcome);
