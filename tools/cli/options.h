/* Parses a command's options, and declares each command. */
#pragma once

#include "render/report.h"

struct options {
    enum report_format format;
    bool has_format, verify, strict, dry_run, search, packages, list, keeps_names, is_verbose;
    bool backtrace, requires_gpu;
    const char *output, *log, *root, *driver;
    long rounds, pid;
    gpu_list gpus;
    variable_list settings; /* --env */
    string_list ignored;
    string_list operands;
};

struct command {
    const char *name, *usage, *summary;
    const char *options;  /* besides --format, --output and --help */
    const char *examples; /* one on each line, without the leading "cudatrace " */
    bool takes_program;   /* its first operand ends the options */
    int (*run)(const struct options *);
};

struct options parse_options(const struct command *command, char **arguments);
/* True if only the short text report is wanted. */
bool is_brief(const struct options *options);
_Noreturn void exit_with_help(const struct command *command);
/* "; did you mean X?", or "". */
const char *suggestion(const char *typed, string_list known);
string_list known_codes(void);

int run_command(const struct options *options);
int report_command(const struct options *options);
int check_command(const struct options *options);
int doctor_command(const struct options *options);
int explain_command(const struct options *options);
int verify_command(const struct options *options);
int fix_command(const struct options *options);
int bundle_command(const struct options *options);
int diff_command(const struct options *options);
int triage_command(const struct options *options);
/* `triage` starts this as a child for each batch of its inputs. */
#define TRIAGE_FLAG "--triage-batch"
int triage_batch(char **paths);
/* `doctor` starts this as a child for each framework. `interpreter` lies in our own argv. */
#define COMPUTE_FLAG "--compute"
int compute_traced(const char *program, const char *interpreter);
/* The shim starts this as a process ends. `job` is one of the --*-at-exit flags. */
int work_at_exit(const char *job, const char *trace_path, long pid);
