/* The package is installed, but not for the Python that ran. */
#include "diagnose/rules.h"
#include "fix/install_module.h"

static bool is_in_other_python(const struct symptom *symptom)
{
    return symptom->audit->meant_python != NULL;
}

static const char *place_text(const struct other_python *other)
{
    static const char *const places[] = {
        [RELATION_ACTIVE] = "the active environment",
        [RELATION_MOVED] = "a venv that was moved after it was made",
        [RELATION_OF_SCRIPT] = "the environment that has the script",
        [RELATION_OF_LAUNCHER] = "the environment that the command started in",
        [RELATION_OF_PROJECT] = "the project's environment",
        [RELATION_ON_PATH] = "another Python on PATH",
        [RELATION_OTHER_CONDA] = "another conda environment"};
    return or_else(places[other->relation], "another environment");
}

static void show_how_it_was_chosen(struct finding *finding, const struct other_python *other)
{
    const struct process_group *group = finding->group;
    enum python_start start = group->python->start;
    if (is_notebook_kernel(group))
        add_evidence(finding, "why", "the notebook's kernel is registered with that Python");
    else if (start == START_BY_SHEBANG)
        add_evidence(finding, "why", "the #! line of %s names that Python",
                     base_name(group->script));
    else if (other->relation == RELATION_MOVED)
        add_evidence(finding, "why", "its activate script still puts %s/bin on PATH, which is gone",
                     variable_of(group->variables, "VIRTUAL_ENV"));
    else if (!other->interpreter)
        add_evidence(finding, "why",
                     "%s/bin/python is missing, or is not the Python that it was made with",
                     other->prefix);
    else if (start == START_BY_SEARCH)
        add_evidence(finding, "why", "it is the first of its name on PATH");
    else if (start == START_BY_PATH)
        add_evidence(finding, "why", "the command names it by its path");
}

static void propose_activating(struct finding *finding, const struct other_python *other)
{
    const char *bin = path_join(other->prefix, "bin");
    string_list entries = STRING_LIST(bin);
    PUSH_ALL(entries, FILTER(entry, variable_entries(finding->group, "PATH"), !equal(entry, bin)));
    if (!strchr(bin, ':'))
        propose(finding, "PATH", join(entries, ":"), format("put %s first on PATH", bin))
            ->needs_rerun = true;
}

static void advise_running_it(struct finding *finding, const struct other_python *other)
{
    const struct process_group *group = finding->group;
    const char *script = path_of_script(group);
    if (is_notebook_kernel(group)) {
        advise(finding, NULL,
               "choose a kernel of that environment; this registers one: %s -m ipykernel install "
               "--user --name %s",
               shell_word(other->interpreter), shell_word(base_name(other->prefix)));
    } else if (group->python->start == START_BY_SEARCH) {
        propose_activating(finding, other);
    } else if (group->python->start == START_BY_SHEBANG && script) {
        advise(finding, NULL, "run it as %s %s, or name that Python in its #! line",
               shell_word(other->interpreter), shell_word(script));
    }
    if (!is_notebook_kernel(group) && group->python->start != START_BY_SHEBANG)
        advise(finding, NULL, "run the program with %s", other->interpreter);
}

static void explain_other_python(struct finding *finding, const struct symptom *symptom)
{
    const struct python_environment *python = finding->group->python;
    const struct other_python *other = symptom->audit->meant_python;
    const char *ran = or_else(python->interpreter, finding->group->program);
    finding->merge_key = other->prefix;
    finding->culprit = ran;
    if (other->relation == RELATION_OTHER_VERSION)
        headline(finding, "%s is installed for Python %s, but %s is Python %s",
                 module_text(other->module), other->version, ran, python->version);
    else
        headline(finding, "%s is in %s, but %s ran", module_text(other->module), place_text(other),
                 ran);
    add_evidence(finding, "found", "%s", other->module->path);
    if (other->relation != RELATION_OTHER_VERSION)
        show_how_it_was_chosen(finding, other);
    else if (equal(other->prefix, python->prefix) && python->kind != ENVIRONMENT_SYSTEM)
        add_evidence(finding, "why", "the environment's Python was replaced after it was made");
    if (other->interpreter)
        advise_running_it(finding, other);
    if (!other->interpreter || other->relation == RELATION_MOVED)
        advise(finding, NULL,
               "%smake the environment again, with Python %s, and install its packages; a venv "
               "cannot be moved, or change its Python",
               or_prefix(finding), or_else(other->version, "3"));
    if (symptom->audit->absent_module)
        advise_installing_module(finding, symptom->audit, "or ");
}

static bool is_built_for_other_python(const struct symptom *symptom)
{
    return symptom->audit->for_other_python && !symptom->audit->shadowing;
}

static void explain_other_build(struct finding *finding, const struct symptom *symptom)
{
    const struct python_environment *python = finding->group->python;
    const struct distribution *package = symptom->audit->for_other_python;
    finding->merge_key = package->root;
    headline(finding, "%s is built for Python %s, but Python %s imported it",
             distribution_text(package), package->python_version, python->version);
    add_evidence(finding, "found", "%s", package->root);
    add_evidence(finding, "ran", "%s", or_else(python->interpreter, finding->group->program));
    advise(finding, NULL, "run the program with Python %s", package->python_version);
    if (!has_string(python->sites, package->root)) {
        advise(finding, NULL, "or take %s off the import path, and install %s for Python %s",
               package->root, package->name, python->version);
        return;
    }
    advise(finding, NULL, "or make the environment again for Python %s, and install its packages",
           python->version);
}

static bool has_lost_its_python(const struct symptom *symptom)
{
    return symptom->audit->missing_python != NULL;
}

static void explain_lost_python(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *missing = symptom->audit->missing_python,
               *own = group->python ? group->python->interpreter : NULL;
    finding->culprit = group->program;
    if (equal(missing, group->program))
        headline(finding, "%s links to a Python that has been removed", missing);
    else
        headline(finding, "%s starts %s, which does not exist", group->program, missing);
    if (own) {
        add_evidence(finding, "why", "the environment was moved or copied after it was made");
        advise(finding, NULL, "run it as %s %s", shell_word(own), shell_word(group->program));
    }
    if (group->python)
        advise(finding, NULL, "%smake the environment again, and install its packages",
               or_prefix(finding));
    else
        advise(finding, NULL, "name a Python that exists in its #! line");
}

const struct rule wrong_python_rules[] = {
    RULE(WRONG_PYTHON, SYMPTOM_PYTHON, has_lost_its_python, explain_lost_python),
    RULE(WRONG_PYTHON, SYMPTOM_PYTHON, is_in_other_python, explain_other_python),
    RULE(WRONG_PYTHON, SYMPTOM_PYTHON, is_built_for_other_python, explain_other_build),
    {0},
};
