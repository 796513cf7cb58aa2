/* Python imported another copy of a package than the environment's own. */
#include "diagnose/rules.h"
#include "query/audit.h"

#define PACKAGE_SYMPTOMS                                                                           \
    (SYMPTOM_PYTHON | SYMPTOM_NOT_FOUND | SYMPTOM_UNDEFINED | SYMPTOM_LIBRARY_IN_USE |             \
     SYMPTOM_REQUIREMENT)

static const struct shadowing *shadowing_of_file(const struct python_environment *python,
                                                 const struct library *file)
{
    const struct module_copy *copy = file ? copy_with_file(python, file->path) : NULL;
    const struct shadowing *shadowing = copy ? shadowing_of_module(python, copy->name) : NULL;
    return shadowing && shadowing->imported == copy ? shadowing : NULL;
}

static const struct shadowing *shadowing_behind(const struct symptom *symptom)
{
    const struct python_environment *python = symptom->group->python;
    if (!python || symptom->audit)
        return python ? symptom->audit->shadowing : NULL;
    if (symptom->conflict)
        return shadowing_behind_pin(python, symptom->conflict->need);
    if (symptom->kind == SYMPTOM_CPU_BUILD) {
        const struct framework_kind *kind = framework_titled(symptom->framework->title);
        bool hides_cuda_build =
            ANY(other, python->frameworks,
                equal(other->title, symptom->framework->title) && !is_cpu_only(other));
        return kind && hides_cuda_build ? shadowing_of_module(python, kind->module) : NULL;
    }
    /* An extension and its framework do not fit, and one of them is not the environment's. */
    if (symptom->fault && is_about_framework_library(symptom))
        return shadowing_of_file(python, symptom->fault->requester)
                   ?: shadowing_of_file(python, symptom->file);
    return NULL;
}

static bool is_from_hiding_copy(const struct symptom *symptom)
{
    return shadowing_behind(symptom) != NULL;
}

static bool are_from_same_copy(const struct symptom *first, const struct symptom *other)
{
    return shadowing_behind(first)->imported == shadowing_behind(other)->imported;
}

/* A redacted bundle does not have the variable. */
static void advise_dropping_entry(struct finding *finding, const char *directory)
{
    const struct process_group *group = finding->group;
    string_list entries = variable_entries(group, "PYTHONPATH");
    string_list kept = FILTER(
        entry, entries,
        !equal(collapse_path(absolute_path(or_else(group->directory, "/"), entry)), directory));
    const char *summary = format("take %s out of PYTHONPATH", directory);
    if (kept.count < entries.count)
        propose(finding, "PYTHONPATH", join(kept, ":"), summary)->needs_rerun = true;
    else
        advise(finding, NULL, "%s", summary);
}

static void explain_hiding_copy(struct finding *finding, const struct symptom *symptom)
{
    const struct shadowing *shadowing = shadowing_behind(symptom);
    const struct module_copy *imported = shadowing->imported, *hidden = shadowing->hidden;
    const char *directory = directory_of(imported->path), *place = "the user site";
    if (imported->source == PATH_PYTHONPATH)
        place = "PYTHONPATH";
    else if (imported->source == PATH_SCRIPT_DIRECTORY)
        place = equal(directory, finding->group->directory) ? "the working directory"
                                                            : "the script's directory";
    finding->culprit = imported->path;
    finding->merge_key = imported->source == PATH_SCRIPT_DIRECTORY ? imported->path : directory;
    headline(finding, "Python imports %s from %s, which hides %s",
             imported->version ? module_text(imported) : base_name(imported->path), place,
             hidden->source == PATH_STANDARD_LIBRARY
                 ? format("Python's own %s", hidden->name)
                 : format("the installed %s", module_text(hidden)));
    add_evidence(finding, "imported", "%s", imported->path);
    add_typed_evidence(finding, EVIDENCE_USABLE_COPY, "hidden", "%s", hidden->path);
    if (symptom->conflict && has_wrong_version(symptom->conflict->need))
        show_requirement(finding, symptom->conflict->need);
    if (imported->source == PATH_PYTHONPATH)
        advise_dropping_entry(finding, directory);
    else if (imported->source == PATH_USER_SITE)
        propose(finding, "PYTHONNOUSERSITE", "1", "make Python ignore the user site")->needs_rerun =
            true;
    else
        advise(finding, NULL, "rename %s, or move it away from the program", imported->path);
}

/* NumPy 2 has a rule of its own, which says more. */
static bool was_replaced_by_pip(const struct symptom *symptom)
{
    const struct dependency *need = symptom->conflict ? symptom->conflict->need : NULL;
    return need && need->installed && need->installed->replaced_version &&
           admits(need->tolerance, need->installed->replaced_version) &&
           !(symptom->audit && symptom->audit->numpy1_extension);
}

static bool have_same_replacement(const struct symptom *first, const struct symptom *other)
{
    return first->conflict->need->installed == other->conflict->need->installed;
}

static void explain_replacement(struct finding *finding, const struct symptom *symptom)
{
    const struct dependency *need = symptom->conflict->need;
    const struct distribution *replaced = need->installed;
    finding->merge_key = replaced->name;
    headline(finding, "pip replaced conda's %s %s, which %s is built for, with %s %s",
             replaced->name, replaced->replaced_version, distribution_text(need->by),
             replaced->replaced_by, replaced->version);
    show_requirement(finding, need);
    add_evidence(finding, "why", "conda still lists its own version, but the files are pip's");
    advise(finding, restore_conda_fix(replaced), "remove pip's %s, and restore conda's",
           replaced->replaced_by);
}

const struct rule shadowed_package_rules[] = {
    RULE(SHADOWED_PACKAGE, PACKAGE_SYMPTOMS | SYMPTOM_CPU_BUILD, is_from_hiding_copy,
         explain_hiding_copy, are_from_same_copy),
    RULE(SHADOWED_PACKAGE, PACKAGE_SYMPTOMS, was_replaced_by_pip, explain_replacement,
         have_same_replacement),
    {0},
};
