/* The symptoms in how Python found its modules, and in the packages that its error points at. */
#include "diagnose/symptoms/sources.h"

#include "base/pattern.h"
#include "diagnose/impact/impact.h"
#include "query/audit.h"
#include "query/conflicts.h"
#include "query/packages.h"
#include "query/symptoms.h"

static struct symptom *symptom_of_audit(struct process_group *group, const struct audit *audit,
                                        struct impact impact)
{
    struct symptom *symptom =
        NEW(struct symptom, SYMPTOM_PYTHON, group, group->machine, .file = audit->damaged_file,
            .audit = audit, .evidence.by_itself = impact);
    /* The extension shows why a pin on NumPy matters. */
    if (audit->broken_pin && !(audit->numpy1_extension && equal(audit->broken_pin->name, "numpy")))
        symptom->conflict = version_conflict(group, audit->broken_pin);
    return symptom;
}

static void add_without_error(struct group_symptoms *found, struct audit audit,
                              struct impact impact)
{
    PUSH(found->list, symptom_of_audit(found->group, arena_copy(&audit, sizeof audit), impact));
}

void add_python_setup(struct group_symptoms *found)
{
    struct process_group *group = found->group;
    const struct python_environment *python = group->python;
    if (group->missing_python)
        add_without_error(found, (struct audit){.missing_python = group->missing_python},
                          IMPACT(FATAL, "the program could not start"));
    if (!python)
        return;
    const char *warning =
        FIND(line, split(python->numpy1_extensions.count ? group->output : NULL, "\n"),
             has_match(line, numpy_abi_pattern));
    if (warning && !found->outcome.error) {
        add_without_error(
            found, (struct audit){.numpy1_extension = LAST(python->numpy1_extensions)},
            IMPACT(SURVIVED, "the extension could not use NumPy, and the program went on"));
        found->list.items[found->list.count - 1]->quote = warning;
    }
    if (!stands_for_environment(group))
        return;
    EACH (file, python->numpy1_extensions)
        add_without_error(found, (struct audit){.numpy1_extension = file},
                          IMPACT(SURVIVED, "the extension fails once it uses NumPy"));
    EACH (other, python->others)
        add_without_error(found, (struct audit){.meant_python = other},
                          IMPACT(MAYBE_FATAL, "the package could not be imported"));
    EACH (copy, python->modules) {
        const struct shadowing *shadowing = shadowing_of_module(python, copy->name);
        if (shadowing && shadowing->imported == copy)
            add_without_error(found, (struct audit){.shadowing = shadowing},
                              IMPACT(MINOR, "people put a copy first on purpose"));
    }
}

static bool may_have_caused_error(const struct symptom *symptom)
{
    return !symptom->may_be_fine || symptom->conflict
               ? (is_tied_to_error(symptom) || symptom->evidence.message) &&
                     decide_impact(symptom).level >= IMPACT_MAYBE_FATAL
               : false;
}

/* The program may have raised an error of its own from the one that names what is missing. */
static const char *line_with_fault(const struct failure *failure)
{
    return failure->lookup ? or_else(failure->root_cause, failure->text) : failure->text;
}

void add_package_faults(const struct snapshot *snapshot, const struct run_errors *errors,
                        symptom_list *symptoms)
{
    bool is_named = ANY(symptom, *symptoms,
                        symptom->evidence.error_match == MATCH_MAIN_LINE && !symptom->may_be_fine),
         has_suspect = ANY(symptom, *symptoms, may_have_caused_error(symptom));
    EACH (error, errors->fatal) {
        struct process_group *group = group_that_raised(snapshot, error->group, error->failure);
        const struct audit *audit = audit_of_failure(group, error->failure, !has_suspect);
        if (is_named || error->messages.count || !audit || !has_found_fault(audit))
            continue;
        struct symptom *symptom = PUSH(
            *symptoms,
            symptom_of_audit(group, audit,
                             IMPACT(MAYBE_FATAL, "the package that failed has no other fault")));
        symptom->quote = line_with_fault(error->failure);
        symptom->evidence.error_match =
            audit->is_by_elimination ? MATCH_OTHER_LINE : MATCH_MAIN_LINE;
    }
    EACH (error, errors->earlier) {
        const struct audit *audit = audit_of_failure(error->group, error->failure, false);
        if (audit && has_found_fault(audit))
            PUSH(*symptoms,
                 symptom_of_audit(
                     error->group, audit,
                     IMPACT(SURVIVED, "it ended a child process, and the program failed later")))
                ->quote = line_with_fault(error->failure);
    }
}

/* An error during a call may come from the program's own input, and so gets only a note. */
void add_unexplained_python_errors(const struct snapshot *snapshot, const struct run_errors *errors,
                                   symptom_list *symptoms)
{
    if (ANY(symptom, *symptoms, may_have_caused_error(symptom)))
        return;
    EACH (error, errors->fatal) {
        struct process_group *group = group_that_raised(snapshot, error->group, error->failure);
        const struct audit *audit = audit_of_failure(group, error->failure, false);
        if (!audit || has_found_fault(audit) || !group->python->is_audited)
            continue;
        /* A package that was installed from a directory is likely to be the user's own. */
        bool is_import_of_stack = audit->is_import_failure && audit->raiser &&
                                  audit->raiser->origin != ORIGIN_URL &&
                                  ANY(package, audit->involved, uses_gpu_stack(package));
        if (is_import_of_stack || (audit->raiser && group->framework_run)) {
            struct symptom *symptom = PUSH(
                *symptoms, symptom_of_audit(group, audit, IMPACT(FATAL, "the package failed")));
            symptom->quote = error->failure->text;
            symptom->evidence.error_match = MATCH_MAIN_LINE;
        } else if (!group->framework_run &&
                   (uses_gpu_stack(audit->raiser) || (audit->raiser && audit->is_import_failure) ||
                    ((error->failure->lookup || group->python->skipped_import) &&
                     uses_gpu_stack(audit->named)))) {
            PUSH(*symptoms,
                 symptom_of_audit(group, audit,
                                  IMPACT(MINOR, "the program's own call may be at fault")));
        }
    }
}
