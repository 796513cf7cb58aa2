/* Decides whether another Python than the one that ran is the one that the user meant. */
#include "query/audit.h"

bool is_module_absent(const struct python_environment *python, const char *module)
{
    const struct module_copy *copy = FIRST(copies_of_module(python, module));
    return module && (!copy || (copy->is_namespace && !copy->package)) &&
           !distribution_with_module(python, module);
}

/* Nobody chooses the system's Python or conda's base: they are what is left if nothing is active.
 * A notebook's kernel is chosen apart from the shell. */
static bool may_have_run_by_default(const struct process_group *group)
{
    const struct python_environment *python = group->python;
    bool is_conda_base = python->kind == ENVIRONMENT_CONDA && python->start == START_BY_SEARCH &&
                         ANY(other, python->others,
                             equal(directory_of(other->prefix), path_join(python->prefix, "envs")));
    return python->kind == ENVIRONMENT_SYSTEM || is_conda_base || is_notebook_kernel(group);
}

static bool is_meant(const struct process_group *group, const struct audit *audit,
                     const struct other_python *other, bool lacks_module)
{
    const struct module_copy *own = FIRST(copies_of_module(group->python, other->module->name));
    bool was_chosen = other->relation <= RELATION_OF_SCRIPT;
    if (!lacks_module)
        return other->relation <= RELATION_MOVED && may_have_run_by_default(group) &&
               audit->is_import_failure && own && !equal(own->version, other->module->version);
    /* Any environment may happen to have what an installed package lacks. */
    if (audit->raiser)
        return was_chosen && may_have_run_by_default(group);
    return was_chosen || may_have_run_by_default(group);
}

const struct other_python *meant_python(const struct process_group *group,
                                        const struct audit *audit, bool lacks_module)
{
    return FIND(other, group->python->others, is_meant(group, audit, other, lacks_module));
}
