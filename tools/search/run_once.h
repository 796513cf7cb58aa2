/* One run of the user's command under `fix`, in the real environment or in its clone. */
#pragma once

#include "model/finding.h"
#include "prove/clone_run.h"

#include <stdio.h>
#include <sys/types.h>

struct run {
    struct launched result;
    struct snapshot *snapshot; /* NULL if it left no trace */
    finding_list findings;
    const char *trouble; /* why it says nothing about the change that it was to try */
};

struct runner {
    string_list command;
    struct clone_run clone_run;
    off_t input_position; /* -1 unless standard input can be read again from the start */
    /* Collects the snapshot of a trace, which may be NULL. `is_unchanged` for the first run. */
    struct snapshot *(*collect)(const char *trace_path, bool is_unchanged);
    enum backtrace backtrace; /* for the next runs */
    long runs;
    FILE *last_output;
};

/* With `seconds`, it runs in the background under that limit, and its trace is not kept. */
struct run run_once(struct runner *runner, variable_list changes, bool in_clone, double seconds);
/* Prints "cudatrace: TEXT", unless standard error is kept for the report. */
void tell(const struct runner *runner, const char *text);
/* Removes the clone. Links that these fixes made for it would dangle, so they are made again. */
void leave_clone(const struct runner *runner, fix_list fixes);
/* Copies what the last run in the background wrote to standard output to ours. */
void show_last_output(const struct runner *runner);

/* spool_input.c */
bool is_input_a_pipe(void);
/* Puts a file with the same content in place of a pipe on standard input, unless that stays idle.
 */
void spool_input(struct runner *runner);
/* True if a pipe that was idle has since had input, or has ended, so that a rerun would get less.
 */
bool has_lost_input(void);
