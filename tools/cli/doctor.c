/* Each framework computes in a child, while the environment is audited here. */
#include "base/progress.h"
#include "cli/computing.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "collect/collect.h"
#include "fix/environment.h"
#include "system/probe/probe.h"
#include "system/python/conda_activation.h"
#include "system/python/environment.h"
#include "system/python/find_environment.h"

#include <stdlib.h>

#define ANSWER_SECONDS 20
/* pyenv's python is a script, and a .pth file may add any directory. */
#define PLACES_QUESTION                                                                            \
    "import os, sys; os.write(3, os.fsencode('\\n'.join([sys.prefix, sys.executable] + "           \
    "sys.path)))"

struct subject {
    struct python_environment *python;
    const char *interpreter;
    string_list import_path, environment;
};

struct attempt {
    const struct computation *computation;
    struct framework_run run;
    struct child child;
    struct snapshot *snapshot;
};
typedef LIST(struct attempt) attempt_list;

/* As activating it would leave ours, unless that has been done. */
static string_list activated(struct root *root, const struct python_environment *python)
{
    variable_list variables = without_shim(own_variables());
    const char *mark = python->kind == ENVIRONMENT_CONDA ? "CONDA_PREFIX" : "VIRTUAL_ENV";
    if (python->kind != ENVIRONMENT_SYSTEM && !same_file(root, getenv(mark), python->prefix)) {
        struct activation activation = conda_activation_of(root, python->prefix, variables);
        set_variable(&variables, mark, python->prefix);
        set_variable(&variables, "PATH",
                     format("%s/bin%s", python->prefix, if_known(":", getenv("PATH"), "")));
        if (activation.value)
            set_variable(&variables, "LD_LIBRARY_PATH", activation.value);
    }
    string_list environment = {0};
    EACH (variable, variables)
        if (variable->value && !matches_any(variable->name, "CUDATRACE_RUN CUDATRACE_OUTPUT"))
            PUSH(environment, format("%s=%s", variable->name, variable->value));
    return environment;
}

/* `python` stays NULL where there is none at all. */
static struct subject find_subject(struct root *root, const char *operand)
{
    struct subject subject = {0};
    const char *error = NULL;
    if (is_directory(root, operand))
        subject.python = environment_for_directory(root, operand, &error);
    else if (operand && is_executable_file(root, operand) &&
             starts_with(base_name(operand), "python"))
        subject.interpreter = absolute_path(working_directory(), operand);
    else if (operand)
        error = format("%s is no environment, project or Python; for a program, use cudatrace run",
                       operand);
    else if (!(subject.python = default_python_environment(root)))
        subject.interpreter = or_else(program_path("python"), program_path("python3"));
    if (error)
        fail("%s", error);
    if (subject.python && !(subject.interpreter = subject.python->interpreter))
        fail("%s has no Python that can be run; make the environment again, or use cudatrace check",
             subject.python->prefix);
    if (!subject.interpreter)
        return subject;

    string_list question = LIST_OF(string_list, subject.interpreter);
    PUSH(question, "-c");
    PUSH(question, PLACES_QUESTION);
    string_list answer =
        split(run_child(question,
                        subject.python ? activated(root, subject.python)
                                       : environment_without("CUDATRACE_RUN LD_PRELOAD"),
                        NULL, probe_time_limit(ANSWER_SECONDS))
                  .messages,
              "\n");
    if (!subject.python && answer.count > 2)
        subject.interpreter = answer.items[1];
    if (!subject.python)
        subject.python = python_environment_at(
            root,
            answer.count > 2 ? answer.items[0] : directory_of(directory_of(subject.interpreter)));
    if (!subject.python)
        return subject;
    subject.environment = activated(root, subject.python);
    subject.import_path = answer.count > 2
                              ? (string_list){answer.items + 2, .count = answer.count - 2}
                              : subject.python->sites;
    return subject;
}

/* False if it is not installed. One without its record, or without its files, still counts. */
static bool find_package(struct root *root, struct subject subject, struct attempt *attempt)
{
    const struct computation *computation = attempt->computation;
    string_list patterns = split(computation->packages, " ");
    attempt->run = (struct framework_run){computation->title, .package = computation->module,
                                          .condition = computation->condition};
    EACH (site, subject.import_path) {
        string_list records = *site ? find_paths(root, site, "*-*.*-info") : (string_list){0};
        EACH (pattern, patterns) {
            const char *record =
                FIND(each, records,
                     matches_any(normal_package_name(until(base_name(each), "-")), pattern));
            if (record) {
                attempt->run.package = normal_package_name(until(base_name(record), "-"));
                return true;
            }
        }
        if (*site && path_exists(root, format("%s/%s/__init__.py", site, computation->module)))
            return true;
    }
    return false;
}

static attempt_list start_all(struct root *root, struct subject subject)
{
    attempt_list attempts = {0};
    for (size_t i = 0; i < computation_count; i++) {
        struct attempt *attempt = NEW(struct attempt, .computation = &computations[i]);
        if (find_package(root, subject, attempt))
            PUSH(attempts, attempt)->child = start_computing(
                attempt->computation, false, subject.interpreter, subject.environment);
    }
    return attempts;
}

/* Side by side, they may have kept each other from a GPU that is exclusive, or nearly full. */
static bool may_have_been_crowded_out(const struct snapshot *whole, const struct attempt *attempt)
{
    finding_list findings = findings_of(attempt->snapshot);
    return attempt->run.device != DEVICE_GPU && !attempt->run.seconds_allowed &&
           (ANY(gpu, whole->inventory->gpus, gpu->compute_mode != COMPUTE_MODE_SHARED) ||
            ANY(finding, findings,
                finding->cause == CAUSE_GPU_BUSY || finding->cause == CAUSE_OUT_OF_MEMORY));
}

/* In a process of its own, which has none of the first one's libraries. */
static void try_prepared(struct subject subject, struct attempt *attempt)
{
    const struct computation *computation = attempt->computation;
    struct framework_run run = attempt->run;
    finding_list findings =
        computation->preparation ? findings_of(attempt->snapshot) : (finding_list){0};
    if (run.device == DEVICE_GPU ||
        !ANY(finding, findings, finding->faults.count && !causes[finding->cause].is_machine_wide))
        return;
    struct snapshot *snapshot = finish_computing(
        start_computing(computation, true, subject.interpreter, subject.environment), &run);
    if (run.device != DEVICE_GPU)
        return;
    run.condition = format("only after %s", computation->preparation);
    *attempt = (struct attempt){computation, run, .snapshot = snapshot};
}

static const char *version_in(const struct snapshot *snapshot, const char *name)
{
    EACH (group, snapshot->groups) {
        const struct distribution *package = distribution_named(group->python, name, false);
        if (package)
            return version_with_tag(package);
    }
    return NULL;
}

static void add_attempt(struct snapshot *whole, struct attempt *attempt)
{
    struct framework_run *run = PUSH(whole->framework_runs, &attempt->run);
    run->version =
        or_else(version_in(attempt->snapshot, run->package), version_in(whole, run->package));
    EACH (group, attempt->snapshot->groups)
        PUSH(whole->groups, group)->framework_run = (long)whole->framework_runs.count;
    EACH (limit, attempt->snapshot->limits)
        add_unique(&whole->limits, limit);
    whole->blind_spot = or_else(whole->blind_spot, attempt->snapshot->blind_spot);
}

static struct snapshot *audit(struct pipeline pipeline, const struct python_environment *python)
{
    size_t refused = 0;
    struct snapshot *snapshot = snapshot_of_targets(pipeline, LIST_OF(string_list, python->prefix),
                                                    (gpu_list){0}, &refused);
    if (refused)
        exit(2);
    return snapshot;
}

/* The audit if it finds anything that uses CUDA, and otherwise what the loader would pick. */
static struct snapshot *examine_without_frameworks(struct pipeline pipeline,
                                                   const struct python_environment *python)
{
    string_list titles = {0};
    for (size_t i = 0; i < computation_count; i++)
        PUSH(titles, computations[i].title);
    struct snapshot *snapshot = python ? audit(pipeline, python) : NULL;
    if (!snapshot || snapshot->groups.count == 1) {
        struct python_environment *audited = snapshot ? main_group(snapshot)->python : NULL;
        snapshot = snapshot_of_machine(pipeline, (string_list){0}, (gpu_list){0});
        main_group(snapshot)->python = audited;
        snapshot->limits.count = 0;
        add_unique(&snapshot->limits, snapshot->blind_spot);
    }
    PUSH(snapshot->limits, python ? format("nothing was computed: %s has none of %s",
                                           python->prefix, join_prose(titles))
                                  : "nothing was computed: there is no Python here");
    return snapshot;
}

static struct snapshot *examine(struct pipeline pipeline, struct subject subject)
{
    attempt_list attempts = subject.python ? start_all(pipeline.root, subject) : (attempt_list){0};
    if (!attempts.count)
        return examine_without_frameworks(pipeline, subject.python);
    struct snapshot *whole = audit(pipeline, subject.python);
    progress("trying the frameworks");
    EACH (attempt, attempts)
        attempt->snapshot = finish_computing(attempt->child, &attempt->run);
    EACH (attempt, attempts) {
        if (attempts.count > 1 && may_have_been_crowded_out(whole, attempt))
            attempt->snapshot =
                finish_computing(start_computing(attempt->computation, false, subject.interpreter,
                                                 subject.environment),
                                 &attempt->run);
        try_prepared(subject, attempt);
        add_attempt(whole, attempt);
    }
    return whole;
}

int doctor_command(const struct options *options)
{
    if (options->operands.count > 1)
        fail("doctor takes one environment or project");
    check_output(options);
    struct pipeline pipeline = new_pipeline(PROOF_RESOLVED);
    struct snapshot *snapshot =
        examine(pipeline, find_subject(pipeline.root, FIRST(options->operands)));
    save_as_latest(snapshot);
    bool is_to_be_pasted = options->format == FORMAT_MARKDOWN && !options->keeps_names;
    struct report *report =
        report_on(is_to_be_pasted ? for_sending(snapshot, false).snapshot : snapshot);
    report->is_for_ticket = true;
    return conclude_with(options, report);
}
