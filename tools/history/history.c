#include "history/history.h"

#include "bundle/credentials.h"
#include "collect/group_setup.h"
#include "diagnose/differences.h"
#include "history/records.h"
#include "knowledge/libraries.h"
#include "knowledge/variables.h"
#include "query/packages.h"
#include "query/run_errors.h"
#include "system/python/environment.h"
#include "trace/jobs.h"

#define MOST_GROUPS 4 /* of one run, that get a record or are looked up */
#define MOST_LIBRARIES_KEPT 300
#define NOT_KEPT "(a value with a credential)"
#define MICROSECONDS 1000000L
/* An installer may take this long between two packages of one command. */
#define LONGEST_PAUSE (60 * MICROSECONDS)

typedef LIST(const struct process_group) group_list;

static bool is_unprotected_name(const char *name)
{
    return !is_set_by_launcher(name) && !is_secret_name(name) && !contains(name, "KEYS");
}

bool may_record_or_change(const struct variable *variable)
{
    return is_unprotected_name(variable->name) &&
           equal(scrub_credentials(variable->value, false), variable->value);
}

/* A trace has only some variables. The others are known as the run began with them, though not the
 * loader's, without which the report at exit is started. */
static variable_list variables_to_keep(const struct process_group *group)
{
    variable_list all = FILTER(each, group->outer_variables,
                               !is_traced_variable(each->name) && !starts_with(each->name, "LD_")),
                  kept = {0};
    PUSH_ALL(all, group->variables);
    EACH (variable,
          FILTER(each, all,
                 each->value && is_stack_variable(each->name) && is_unprotected_name(each->name)))
        PUSH(kept, may_record_or_change(variable) ? variable
                                                  : NEW(struct variable, variable->name, NOT_KEPT));
    return kept;
}

static library_list libraries_to_keep(const struct process_group *group)
{
    library_list all = FILTER(each, group->libraries, is_cuda_library(each->name)), kept = {0};
    PUSH_ALL(all, FILTER(each, group->libraries,
                         !is_cuda_library(each->name) && starts_with(each->name, "lib")));
    EACH (file, all) {
        if (kept.count == MOST_LIBRARIES_KEPT)
            break;
        struct library *copy =
            PUSH(kept, NEW(struct library, file->name, file->path, .version = file->version,
                           .build_id = file->build_id, .size = file->size, .rule = file->rule));
        EACH (owner, file->owners)
            PUSH(copy->owners, NEW(struct package, owner->manager, .name = owner->name));
    }
    return kept;
}

static bool has_warning(finding_list findings)
{
    return worst_severity(findings) > SEVERITY_NOTE;
}

/* What a record has of the group, as a snapshot that `diff` could compare. */
static struct snapshot *state_of(struct root *root, const struct process_group *group,
                                 bool with_times)
{
    const struct machine *machine = group->machine;
    struct process_group *state =
        NEW(struct process_group, .program = group->program, .script = group->script,
            .directory = group->directory, .is_first = group->is_first,
            .variables = variables_to_keep(group), .libraries = libraries_to_keep(group),
            .machine = NEW(struct machine, .module_version = machine->module_version,
                           .gpu_models = machine->gpu_models));
    if (has_started_driver(group))
        PUSH(state->requests,
             NEW(struct request, REQUEST_INIT, OUTCOME_RESOLVED, .name = "cuInit"));
    if (group->python)
        state->python = NEW(struct python_environment, group->python->kind, group->python->prefix,
                            .installed = installed_packages(root, group, with_times));
    struct snapshot *snapshot = NEW(struct snapshot, .source = SOURCE_TRACE);
    PUSH(snapshot->groups, state);
    return snapshot;
}

static bool has_used_cuda(const struct process_group *group)
{
    return ended_well(group->ending) && !group->files_not_inspected && !group->is_fork &&
           ANY(library, group->libraries, is_cuda_library(library->name)) &&
           (!driver_init(group) || has_started_driver(group));
}

/* A run that fell back to the CPU, or got a new warning, must not replace the one to go back to. */
static int merit_of(const struct snapshot *record)
{
    return 2 * has_started_driver(record->groups.items[0]) + !record->had_warning;
}

void remember_good_run(struct root *root, const char *trace_path, const struct snapshot *snapshot,
                       finding_list findings)
{
    enum { HIGHEST_MERIT = 3 };
    const char *directory = directory_of(trace_path);
    string_list commands = {0};
    if (!ended_well(run_ending_of(snapshot)) || snapshot->has_failed)
        return;
    EACH (group, snapshot->groups) {
        /* A job's thousand ranks must not each write it. */
        if (!has_used_cuda(group) || rank_of(group->outer_variables) > 0 ||
            commands.count == MOST_GROUPS ||
            !add_unique(&commands, format("%s\n%s", group->program, group->script)))
            continue;
        struct snapshot *state = state_of(root, group, false);
        state->had_warning = has_warning(findings);
        int merit = merit_of(state);
        const struct snapshot *old =
            merit && merit < HIGHEST_MERIT ? load_record(directory, group).snapshot : NULL;
        if (merit && (!old || merit >= merit_of(old)))
            save_record(directory, state);
    }
}

static int latest_first(const void *left, const void *right)
{
    long first = ((const struct installed_package *)left)->installed_at,
         second = ((const struct installed_package *)right)->installed_at;
    return (first < second) - (first > second);
}

/* The latest installs are those after the last long pause between two packages; without one, after
 * the longest pause. */
installed_list latest_installs(installed_list all, long shortest_pause)
{
    installed_list packages = FILTER(each, all, each->installed_at);
    size_t count = 0;
    long longest = shortest_pause + 1;
    SORT(packages, latest_first);
    for (size_t i = 1; i < packages.count && longest < LONGEST_PAUSE; i++) {
        long pause = packages.items[i - 1]->installed_at - packages.items[i]->installed_at;
        if (pause >= longest) {
            longest = pause;
            count = i;
        }
    }
    /* A venv comes with these, so what follows them alone is the whole environment. */
    installed_list earlier = {packages.items + count, .count = packages.count - count};
    bool has_earlier =
        count && ANY(each, earlier, !matches_any(each->name, "pip setuptools wheel"));
    packages.count = has_earlier ? count : 0;
    return packages;
}

static struct history *history_from_times(struct root *root, const struct process_group *group,
                                          long run_at)
{
    struct history *history = NEW(struct history, .run_at = run_at);
    installed_list before_run = FILTER(each, installed_packages(root, group, true),
                                       each->installed_at / MICROSECONDS <= run_at);
    EACH (package, latest_installs(before_run, CLEAR_PAUSE))
        PUSH(history->changes, NEW(struct change, CHANGED_PACKAGE, package->name,
                                   .to = package->version, .now = package));
    return history->changes.count ? history : NULL;
}

/* The groups whose record would be about the fault, the likeliest first. */
static group_list groups_to_look_up(const struct snapshot *snapshot, finding_list findings)
{
    group_list all = {0}, groups = {0};
    EACH (error, find_run_errors(snapshot).fatal)
        PUSH(all, group_that_raised(snapshot, error->group, error->failure));
    EACH (finding, warnings_and_errors(findings))
        PUSH(all, finding->group);
    PUSH_ALL(all, FILTER(group, snapshot->groups, process_failed(group)));
    EACH (group, all)
        if (!group->files_not_inspected && group->program && groups.count < MOST_GROUPS &&
            !CONTAINS(groups, group))
            PUSH(groups, group);
    return groups;
}

/* What a trace does not record can be compared only if both runs were started alike: directly, or
 * by a script, which may have set more. */
static change_list changes_since(struct root *root, const struct snapshot *record,
                                 const struct process_group *group, finding_list findings)
{
    bool knows_all =
        group->outer_variables.count && group->is_first == record->groups.items[0]->is_first;
    change_list changes = find_changes(record, state_of(root, group, true),
                                       FILTER(each, findings, each->group == group));
    EACH (change, FILTER(each, changes, each->kind == CHANGED_VARIABLE))
        change->has_no_way_back =
            equal(change->from, NOT_KEPT) ||
            (!group->is_first && group->outer_variables.count && !equal(change->to, NOT_KEPT) &&
             !equal(variable_of(without_shim(group->outer_variables), change->name), change->to));
    return FILTER(each, changes,
                  each->kind != CHANGED_VARIABLE || knows_all || is_traced_variable(each->name));
}

struct history *history_of_run(struct root *root, const char *trace_path,
                               const struct snapshot *snapshot, finding_list findings)
{
    struct stat trace;
    if ((!snapshot->has_failed && !has_warning(findings)) || stat(trace_path, &trace) != 0)
        return NULL;
    group_list groups = groups_to_look_up(snapshot, findings);
    EACH (group, groups) {
        struct record record = load_record(directory_of(trace_path), group);
        if (!record.snapshot || record.saved_at > trace.st_mtime)
            continue;
        return NEW(struct history, record.saved_at, trace.st_mtime,
                   .changes = changes_since(root, record.snapshot, group, findings));
    }
    const struct process_group *python =
        FIND(group, groups, frameworks_in(group).count)
            ?: FIND(group, groups,
                    group->python && ANY(finding, findings, finding->group == group));
    return python ? history_from_times(root, python, trace.st_mtime) : NULL;
}
