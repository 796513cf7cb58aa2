/* Running a program under the shim, as transparently as a shell would. */
#ifndef CLI_LAUNCH_H
#define CLI_LAUNCH_H

#include "cli/ending.h"
#include "cli/inputs.h"

struct launch {
    string_list command;
    variable_list changes; /* to our own environment */
    bool keeps_stderr_clean, is_silent, verifies;
    bool is_only_run;   /* so our descriptors are not needed for another */
    const char *output; /* of the report */
    bool is_brief;      /* so no tools are listed, and device code is read only to be judged */
    unsigned seconds;   /* after which SIGALRM ends the program; 0 for no limit */
    const char *typed;  /* the command's first word in our own arguments, if `command` is a copy */
};

struct launched {
    struct ending ending;
    struct snapshot *snapshot; /* NULL if the program could not start, or no trace could be kept */
    const char *trace_path;
    bool was_interrupted;
};

/* Beside the command, or in the lib directory beside its bin. */
const char *shim_path(void) NONNULL_RESULT;
/* As exec would find it; NULL if PATH has none. */
const char *program_path(const char *name);
/* In our own environment. */
void apply_change(const struct variable *change);
/* Makes a snapshot that no trace lies behind the latest run. */
void save_as_latest(struct snapshot *snapshot);
struct launched launch(struct launch request);

#endif
