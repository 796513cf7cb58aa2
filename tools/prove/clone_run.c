#include "prove/clone_run.h"

#include "base/child.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "collect/collect.h"
#include "launch/relay.h"
#include "model/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#define ANSWER_SECONDS 60

/* These keep an installer from seeing packages outside the clone, and from registering the clone.
 * It must also copy from its cache, whose files are hard links into the real environment. */
static const struct variable installer_settings[] = {{"PYTHONPATH", NULL},
                                                     {"PYTHONHOME", NULL},
                                                     {"LD_PRELOAD", NULL},
                                                     {"PYTHONNOUSERSITE", "1"},
                                                     {"UV_LINK_MODE", "copy"},
                                                     {"CONDA_ALWAYS_COPY", "true"},
                                                     {"MAMBA_ALWAYS_COPY", "true"},
                                                     {"CONDA_REGISTER_ENVS", "false"},
                                                     {"MAMBA_REGISTER_ENVS", "false"}};

/* Matches the settings, as pip and uv print them, that redirect an install. */
#define INSTALLS_ELSEWHERE                                                                         \
    "(?mi)^(global|install|:env:)\\.(target|prefix|root|python|user)='(?!(0|false|no|off)?')|"     \
    "^ *(target|prefix): Some"

static const char *original_of(const struct clone_run *clone_run)
{
    return clone_run->group->python->prefix;
}

/* Rewrites a word of the command, or the value of a variable, so that its paths into the
 * environment's bin and lib lead into the clone. */
static const char *in_clone(const struct clone_run *clone_run, const char *text)
{
    const char *original = original_of(clone_run), *programs = path_join(original, "bin");
    string_list entries = split(text, ":"), moved = {0};
    EACH (entry, entries) {
        const char *path = collapse_path(absolute_path(working_directory(), entry));
        bool is_program =
            strchr(entry, '/') && same_file(&this_machine, directory_of(path), programs);
        if (is_program || same_file(&this_machine, entry, programs))
            entry =
                path_join(clone_run->clone, is_program ? path_join("bin", base_name(path)) : "bin");
        entry = format("%s/", entry); /* so that a directory also matches at the end */
        EACH (name, STRING_LIST("bin/", "lib/", "lib64/"))
            entry = replace_all(entry, format("%s/%s", original, name),
                                format("%s/%s", clone_run->clone, name));
        PUSH(moved, copy_text(entry, strlen(entry) - 1));
    }
    return text ? join(moved, ":") : NULL;
}

command_list commands_in_clone(const struct clone_run *clone_run, const struct fix *fix)
{
    struct python_environment python = *clone_run->group->python;
    struct package_change change = fix->packages;
    if (python.project_kind == PROJECT_PIXI) /* which installs no pip */
        python.installer = INSTALLER_ENSUREPIP;
    python.project_kind = PROJECT_NONE;
    python.interpreter = format("%s/bin/%s", clone_run->clone, base_name(python.interpreter));
    change.prefix = clone_run->clone;
    return commands_for(&python, clone_run->group->machine, &change, false);
}

/* Asks pip or uv for its settings. One such as `target` could lead out of the clone, and would
 * misdirect the printed command too. */
static bool is_set_to_install_elsewhere(string_list words)
{
    string_list question = {0};
    EACH (word, words) {
        if (matches_any(word, "install uninstall"))
            break;
        PUSH(question, question.count ? word : or_else(program_path(word), word));
    }
    if (!has_string(question, "pip"))
        return false;
    PUSH_ALL(question,
             split(has_string(question, "-m") ? "config list" : "install --show-settings x", " "));
    return has_match(
        run_child(question, environment_without("LD_PRELOAD"), NULL, ANSWER_SECONDS).output,
        INSTALLS_ELSEWHERE);
}

static _Noreturn void become_installer(const struct clone_run *clone_run, string_list words)
{
    char **arguments = null_terminated(words);
    EACH_ROW (setting, installer_settings)
        apply_change(setting);
    int nothing = open("/dev/null", O_RDWR);
    dup2(nothing, STDIN_FILENO);
    if (clone_run->is_quiet)
        dup2(nothing, STDERR_FILENO);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    execvp(arguments[0], arguments);
    complain(format("cannot run %s: %s", arguments[0], strerror(errno)));
    _exit(EXIT_FAILURE);
}

static const char *install(struct clone_run *clone_run, const struct fix *fix)
{
    command_list commands = commands_in_clone(clone_run, fix);
    if (!commands.count)
        return "it has no command";
    EACH (words, commands) {
        if (is_set_to_install_elsewhere(*words))
            return "the installer is set to install elsewhere, by user, target, prefix or root";
        if (clone_run->is_terse && !has_string(*words, "ensurepip"))
            PUSH(*words, "--quiet");
        struct relay *relay;
        pid_t installer = fork_program(clone_run->typed, &relay);
        if (installer < 0)
            return format("no process could be started: %s", strerror(errno));
        if (installer == 0)
            become_installer(clone_run, *words);
        struct ending ending = relay_until_end(relay, &clone_run->was_interrupted);
        if (clone_run->was_interrupted)
            return "the installer was interrupted";
        if (ended_badly(ending))
            return "the installer failed";
    }
    return NULL;
}

/* pip installs wherever its Python says that it lives. */
static bool lives_in_clone(const struct clone_run *clone_run)
{
    const char *interpreter = clone_run->group->python->interpreter;
    if (!interpreter)
        return true; /* a conda prefix without Python */
    string_list words = STRING_LIST(format("%s/bin/%s", clone_run->clone, base_name(interpreter)),
                                    "-c", "import os, sys; os.write(3, os.fsencode(sys.prefix))");
    struct child_result answer =
        run_child(words, environment_without("LD_PRELOAD PYTHON*"), NULL, ANSWER_SECONDS);
    return same_file(&this_machine, answer.messages, clone_run->clone);
}

const char *prepare_clone(struct clone_run *clone_run)
{
    const struct python_environment *python = clone_run->group->python;
    const char *error = NULL;
    if (clone_run->clone && !clone_run->is_stale)
        return NULL;
    before_ending(remove_clone);
    progress("copying the environment");
    if (!clone_run->real_files)
        clone_run->real_files = list_files(python);
    clone_run->clone = clone_run->clone ? refresh_clone(python, clone_run->clone, &error)
                                        : make_clone(python, &error);
    progress_end();
    if (!clone_run->clone)
        return format("the environment could not be cloned: %s", error);
    if (!lives_in_clone(clone_run))
        error = "the clone's Python does not take the clone for its environment";
    EACH (step, clone_run->steps)
        error = error ?: install(clone_run, step);
    clone_run->is_stale = error != NULL;
    return error;
}

const char *why_clone_cannot_try(const struct clone_run *clone_run,
                                 const struct process_group *group, const struct fix *fix)
{
    const struct python_environment *python = group->python;
    const struct package_change *change = &fix->packages;
    if (change->action == PACKAGES_REBUILD)
        return "it builds from source";
    if (!python || (python->kind != ENVIRONMENT_VENV && python->kind != ENVIRONMENT_UV &&
                    python->kind != ENVIRONMENT_CONDA))
        return "only a venv or a conda environment can be cloned";
    bool is_inside_it = change->manager == MANAGER_CONDA ? equal(change->prefix, python->prefix)
                                                         : change->manager == MANAGER_PIP;
    if (!is_inside_it || change->action == PACKAGES_NEW_PREFIX ||
        (clone_run->group && !equal(python->prefix, original_of(clone_run))))
        return "it installs outside the environment";
    return NULL;
}

const char *install_in_clone(struct clone_run *clone_run, const struct process_group *group,
                             const struct fix *fix)
{
    clone_run->group = clone_run->group ?: group;
    struct fix *step = arena_copy(fix, sizeof *fix);
    step->packages.takes_only_wheels = true; /* also when printed, so that both install the same */
    const char *error = prepare_clone(clone_run) ?: install(clone_run, step);
    if (error)
        clone_run->is_stale = true; /* it may be half done */
    else
        PUSH(clone_run->steps, step);
    return error;
}

void take_back_step(struct clone_run *clone_run)
{
    clone_run->steps.count--;
    clone_run->is_stale = true;
}

static variable_list changes_in_clone(const struct clone_run *clone_run, variable_list changes)
{
    const struct python_environment *python = clone_run->group->python;
    variable_list all = with_changes(own_variables(), changes), moved = changes;
    EACH (variable, all) {
        bool names_prefix =
            matches_any(variable->name, "VIRTUAL_ENV CONDA_PREFIX CUDA_HOME CUDA_PATH") &&
            same_file(&this_machine, variable->value, python->prefix);
        const char *value = names_prefix ? clone_run->clone : in_clone(clone_run, variable->value);
        if (!equal(value, variable->value))
            set_variable(&moved, variable->name, value);
    }
    /* For `uv run` and `poetry run`, which choose the environment themselves. */
    if (python->project_kind == PROJECT_UV) {
        set_variable(&moved, "UV_PROJECT_ENVIRONMENT", clone_run->clone);
        set_variable(&moved, "UV_NO_SYNC", "1");
    }
    if (python->kind != ENVIRONMENT_CONDA)
        set_variable(&moved, "VIRTUAL_ENV", clone_run->clone);
    return moved;
}

static void replace_clone_paths(const struct clone_run *clone_run, json_t *json)
{
    const char *key, *text = text_of_json(json);
    json_t *value;
    size_t index;
    if (contains(text, clone_run->clone)) {
        json_t *real = json_from_text(replace_all(text, clone_run->clone, original_of(clone_run)));
        json_string_set_nocheck(json, json_string_value(real));
        json_decref(real);
    }
    json_array_foreach (json, index, value)
        replace_clone_paths(clone_run, value);
    json_object_foreach (json, key, value)
        replace_clone_paths(clone_run, value);
}

struct snapshot *as_if_real(const struct clone_run *clone_run, const struct snapshot *seen)
{
    const struct python_environment *real = clone_run->group->python;
    const char *error;
    json_t *json = snapshot_to_json(seen);
    replace_clone_paths(clone_run, json);
    struct snapshot *snapshot = snapshot_from_json(json, &error);
    json_decref(json);
    for (size_t i = 0; snapshot && i < snapshot->groups.count; i++) {
        struct python_environment *python = snapshot->groups.items[i]->python;
        if (!python || !equal(python->prefix, real->prefix))
            continue;
        python->project_kind = real->project_kind;
        python->project = real->project;
        python->project_command = real->project_command;
        python->project_indexes = real->project_indexes;
        python->has_uv_table = real->has_uv_table;
        python->has_uv_overrides = real->has_uv_overrides;
        EACH (package, python->distributions) {
            const struct distribution *known =
                distribution_named(real, package->name, is_conda_record(package));
            package->declarations = known ? known->declarations : (declaration_list){0};
        }
    }
    return snapshot;
}

const char *move_to_clone(struct clone_run *clone_run, struct launch *request)
{
    const char *error = prepare_clone(clone_run);
    if (error)
        return error;
    request->command = MAP_TO_STRINGS(word, request->command, in_clone(clone_run, word));
    request->changes = changes_in_clone(clone_run, request->changes);
    return NULL;
}

bool ran_in_clone(const struct clone_run *clone_run, const struct snapshot *snapshot)
{
    return ANY(group, snapshot->groups,
               group->python && equal(group->python->prefix, clone_run->clone));
}
