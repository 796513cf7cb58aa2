/* Decides whether a Python error comes from a module that is not installed. */
#include "query/audit.h"

#include "base/pattern.h"
#include "knowledge/python_modules.h"

const struct failed_lookup *module_sought(const struct python_environment *python,
                                          const struct failure *failure)
{
    if (failure->lookup || !python->skipped_import)
        return failure->lookup;
    return NEW(struct failed_lookup, python->skipped_import, .is_literal = true);
}

/* The raiser's requirement that would install what the error says is missing, or NULL. */
static const struct requirement *absent_requirement(const struct python_environment *python,
                                                    const struct audit *audit)
{
    const struct failed_lookup *lookup = module_sought(python, audit->failure);
    const char *message = message_of(audit->failure);
    if (!lookup && !has_match(message, not_installed_pattern))
        return NULL;
    const struct requirement *found = NULL;
    for (size_t i = audit->involved.count; i-- > 0 && !found;) {
        const struct distribution *package = audit->involved.items[i];
        if (is_conda_record(package))
            continue;
        found = FIND(each, package->requirements,
                     !distribution_named(python, each->name, false) &&
                         (lookup ? is_module_of_package(lookup->module, each->name)
                                 : names_package(message, each->name)));
    }
    return found;
}

/* conda splits a project into packages, and the Python part looks for the files of another. */
static const struct requirement *absent_conda_package(const struct python_environment *python,
                                                      const struct audit *audit)
{
    EACH (package, audit->is_import_failure ? audit->involved : (distribution_list){0})
        EACH (each, package->requirements)
            if (is_conda_record(package) && !each->is_constraint &&
                !distribution_named(python, each->name, true) &&
                contains(audit->failure->full_text, format("/%s.", each->name)))
                return each;
    return NULL;
}

/* A name that the user's own file imports may be mistyped, or a module of the user's. */
void find_absent_module(const struct python_environment *python, struct audit *audit)
{
    const struct failed_lookup *lookup = module_sought(python, audit->failure);
    const struct requirement *declared = absent_requirement(python, audit);
    const struct known_module *named = module_said_absent(audit->failure);
    const struct frame *innermost = LAST(audit->failure->frames);
    if (lookup && is_module_absent(python, lookup->module)) {
        bool is_needed_by_others =
            lookup->is_literal && ((audit->raiser && !audit->is_in_source_tree) ||
                                   (innermost && innermost->kind == FRAME_RUNTIME));
        bool is_left_over = copies_of_module(python, lookup->module).count;
        if ((!lookup->name || is_left_over) &&
            (declared || known_module(lookup->module) || (is_needed_by_others && !lookup->name)))
            audit->absent_module = lookup->module;
    } else if (!lookup && named && is_module_absent(python, named->module)) {
        audit->absent_module = named->module;
        declared =
            declared && is_module_of_package(named->module, declared->name) ? declared : NULL;
    } else if (!lookup) {
        if (!declared || !matches_any(audit->failure->type, "*Import* *NotFound*"))
            declared = absent_conda_package(python, audit);
        audit->absent_module = declared ? declared->name : NULL;
    }
    audit->absent_requirement = audit->absent_module ? declared : NULL;
}
