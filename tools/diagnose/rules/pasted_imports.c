/* A pasted traceback ends in the import of a GPU package, or where Python did not find one. */
#include "diagnose/rules.h"
#include "fix/from_paste.h"
#include "fix/install_module.h"
#include "knowledge/pasted_facts.h"

static const char *top_level_module(const struct symptom *symptom)
{
    return until(symptom->failure->lookup->module, ".");
}

static bool lacks_whole_package(const struct symptom *symptom)
{
    const struct failed_lookup *lookup = symptom->failure->lookup;
    return lookup && !lookup->name && !contains(lookup->module, ".");
}

static const struct distribution *listed_package(const struct symptom *symptom)
{
    return FIND(each, symptom->group->python->distributions,
                is_module_of_package(top_level_module(symptom), each->name));
}

/* pip builds a package in an environment of its own, which has only what the package declares. */
static bool is_in_isolated_build(const struct symptom *symptom)
{
    return has_match(symptom->group->paste->output, isolated_build_pattern);
}

static bool lacks_unlisted_package(const struct symptom *symptom)
{
    return lacks_whole_package(symptom) &&
           (!listed_package(symptom) || is_in_isolated_build(symptom));
}

static void explain_absent_package(struct finding *finding, const struct symptom *symptom)
{
    const char *module = finding->merge_key = top_level_module(symptom);
    if (is_in_isolated_build(symptom)) {
        headline(
            finding,
            "a package imports %s while it is built, and the build's environment does not have it",
            module);
        advise(finding, NULL,
               "install %s first, and then that package with pip's --no-build-isolation", module);
        return;
    }
    headline(finding, "%s is not installed for the Python that ran", module);
    advise_installing_module(finding, NEW(struct audit, .absent_module = module), "");
    advise(finding, COMMAND("{} -m pip --version", python_of(finding->group)),
           "if you did install it, run the program with the Python that this command names");
}

static bool lacks_listed_package(const struct symptom *symptom)
{
    return lacks_whole_package(symptom) && !lacks_unlisted_package(symptom) &&
           symptom->group->paste->lists_all_packages;
}

static void explain_other_python(struct finding *finding, const struct symptom *symptom)
{
    finding->merge_key = top_level_module(symptom);
    headline(finding, "the text lists %s, and the Python that ran does not have it",
             distribution_text(listed_package(symptom)));
    advise(finding, COMMAND("pip --version"),
           "run the program with the Python that this command names");
}

/* The innermost frame outside the package that lacks the name; or NULL. */
static const struct frame *caller_of(const struct symptom *symptom)
{
    const struct frame *caller = NULL;
    EACH (frame, symptom->failure->frames)
        if (frame->kind != FRAME_RUNTIME && !equal(frame->package, top_level_module(symptom)))
            caller = frame;
    return caller;
}

/* In the user's own file, the name may only be misspelt. */
static bool lacks_name_for_package(const struct symptom *symptom)
{
    const struct frame *caller = symptom->failure->lookup ? caller_of(symptom) : NULL;
    return caller && caller->kind == FRAME_PACKAGE && caller->package &&
           !lacks_whole_package(symptom) && !symptom->failure->lookup->is_circular;
}

static void explain_missing_name(struct finding *finding, const struct symptom *symptom)
{
    const struct failed_lookup *lookup = symptom->failure->lookup;
    const char *used = top_level_module(symptom), *user = caller_of(symptom)->package;
    finding->merge_key = format("%s+%s", user, used);
    headline(finding, "%s uses %s%s, which the installed %s does not have", user, lookup->module,
             if_known(".", lookup->name, ""), used);
    add_evidence(finding, "unless", "the files of %s are damaged", used);
    advise(finding, COMMAND("{} -m pip check", python_of(finding->group)),
           "upgrade whichever of %s and %s is older, or go back to releases of the same time; this "
           "command shows a broken requirement",
           user, used);
}

static bool refuses_version(const struct symptom *symptom)
{
    const struct failure *failure = symptom->failure;
    return !failure->lookup && equal(failure->type, "ImportError") &&
           has_match(failure->text, version_word_pattern) && has_match(failure->text, "\\d\\.\\d");
}

static void explain_refused_version(struct finding *finding, const struct symptom *symptom)
{
    const char *user = finding->merge_key =
        or_else(raising_frame(symptom->failure)->package, "a package");
    headline(finding, "%s refuses the installed version of a package that it uses", user);
    advise(finding, COMMAND("{} -m pip check", python_of(finding->group)),
           "install the version that its error asks for, or upgrade %s; this command shows a "
           "broken requirement",
           user);
}

const struct rule pasted_import_rules[] = {
    RULE(VERSION_CONFLICT, SYMPTOM_IMPORT, refuses_version, explain_refused_version),
    RULE(NOT_INSTALLED, SYMPTOM_IMPORT, lacks_unlisted_package, explain_absent_package),
    RULE(WRONG_PYTHON, SYMPTOM_IMPORT, lacks_listed_package, explain_other_python),
    RULE(VERSION_CONFLICT, SYMPTOM_IMPORT, lacks_name_for_package, explain_missing_name),
    {0},
};
