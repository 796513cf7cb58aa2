/* A Python module, or a program that a package runs, is not installed. */
#include "diagnose/rules.h"
#include "fix/install_module.h"

static bool lacks_module(const struct symptom *symptom)
{
    return symptom->audit->absent_module != NULL;
}

/* Keras 3 runs on any of three frameworks, and imports TensorFlow unless it is told otherwise. */
static void propose_other_backend(struct finding *finding, const struct audit *audit)
{
    const char *backends = "tensorflow jax torch";
    if (!audit->raiser || !equal(audit->raiser->name, "keras") ||
        leading_number(audit->raiser->version) < 3 ||
        !matches_any(until(audit->absent_module, "."), backends))
        return;
    const char *backend =
        FIND(name, split(backends, " "), distribution_named(finding->group->python, name, false));
    if (!backend)
        return;
    headline(finding, "Keras is set to run on %s, which is not installed, though %s is",
             until(audit->absent_module, "."), backend);
    propose(finding, "KERAS_BACKEND", backend, format("have Keras run on %s", backend))
        ->needs_rerun = true;
}

static void explain_absent_module(struct finding *finding, const struct symptom *symptom)
{
    const struct audit *audit = symptom->audit;
    const struct python_environment *python = finding->group->python;
    const struct frame *innermost = LAST(audit->failure->frames);
    const struct module_copy *remains = FIRST(copies_of_module(python, audit->absent_module));
    const char *module = audit->absent_module,
               *interpreter = or_else(python->interpreter, finding->group->program);
    finding->merge_key = module;
    if (innermost && innermost->kind == FRAME_RUNTIME && *module == '_') {
        headline(finding, "%s was built without %s, a part of the standard library", interpreter,
                 module);
        advise(finding, NULL,
               "use another build of Python, or build this one again once the headers of the "
               "library behind %s are installed",
               module);
        return;
    }
    headline(finding, "%s needs %s, which is not installed for %s",
             distribution_text(audit->raiser), module, interpreter);
    if (remains && equal(remains->name, module))
        add_evidence(finding, "found", "%s, which has no __init__.py and belongs to no package",
                     remains->path);
    EACH (other, python->others)
        add_evidence(finding, "elsewhere", "%s", other->module->path);
    propose_other_backend(finding, audit);
    advise_installing_module(finding, audit, finding->proposals.count ? "or " : "");
}

static bool lacks_program(const struct symptom *symptom)
{
    return symptom->audit->absent_program != NULL;
}

static void explain_absent_program(struct finding *finding, const struct symptom *symptom)
{
    const char *program = symptom->audit->absent_program;
    finding->merge_key = program;
    headline(finding, "%s runs the program %s, which is %s",
             distribution_text(symptom->audit->raiser), program,
             strchr(program, '/') ? "not there" : "not on PATH");
    advise(finding, NULL,
           "install %s, or put its directory on PATH; a Python package of that name is not the "
           "program",
           base_name(program));
}

const struct rule missing_module_rules[] = {
    RULE(NOT_INSTALLED, SYMPTOM_PYTHON, lacks_program, explain_absent_program),
    RULE(NOT_INSTALLED, SYMPTOM_PYTHON, lacks_module, explain_absent_module),
    {0},
};
