#include "model/fix.h"

#include "base/versions.h"

static const char **entry_for(string_list specifications, const char *specification)
{
    for (size_t i = 0; i < specifications.count; i++)
        if (equal(normal_package_name(specifications.items[i]), normal_package_name(specification)))
            return &specifications.items[i];
    return NULL;
}

/* Adds the specification. If the package is listed already, the two bounds are joined, unless
 * no version would meet both. */
static void add_bound(string_list *specifications, const char *specification)
{
    const char **known = entry_for(*specifications, specification);
    if (!known) {
        PUSH(*specifications, specification);
        return;
    }
    if (matches_any(*known, "*=*[!=]=\\**")) /* a conda build, NAME=VERSION=*BUILD*, stays */
        return;
    const char *ours = specifier_in(*known), *theirs = specifier_in(specification);
    if (!ours && theirs)
        *known = specification;
    else if (theirs && !pin_of(ours) && !contains(ours, theirs) && specifiers_overlap(ours, theirs))
        *known = pin_of(theirs) ? specification : format("%s,%s", *known, theirs);
}

void merge_package_change(struct package_change *change, const struct package_change *other)
{
    string_list reinstall = {0};
    bool is_empty = !change->install.count && !change->reinstall.count;
    EACH (specification, other->reinstall)
        if (!entry_for(change->reinstall, specification) &&
            !entry_for(change->remove, specification))
            PUSH(change->reinstall, specification);
    EACH (specification, other->install)
        add_bound(&change->install, specification);
    /* A damaged package need not be reinstalled if it changes its version anyway. */
    EACH (specification, change->reinstall) {
        const char **asked = entry_for(change->install, specification);
        if (!asked || admits(specifier_in(*asked), lower_bound_of(strchr(specification, '='))))
            PUSH(reinstall, specification);
    }
    change->reinstall = reinstall;
    EACH (name, other->remove)
        add_unique(&change->remove, name);
    EACH (name, other->remove_from_conda)
        add_unique(&change->remove_from_conda, name);
    EACH (warning, other->warnings)
        add_unique(&change->warnings, warning);
    change->cuda_to_declare = or_else(change->cuda_to_declare, other->cuda_to_declare);
    change->has_no_driver |= other->has_no_driver;
    change->is_all_on_index = other->is_all_on_index && (is_empty || change->is_all_on_index);
    change->index = or_else(change->index, other->index);
    change->bypasses_cache |= other->bypasses_cache;
}

struct fix *package_fix(enum package_action action, enum package_manager manager,
                        const char *prefix, string_list specifications)
{
    return NEW(struct fix, FIX_PACKAGES,
               .packages = {action, manager, prefix, .install = specifications});
}

struct fix *variable_fix(const char *name, const char *value)
{
    struct fix *fix = NEW(struct fix, FIX_ENVIRONMENT, .needs_rerun = true);
    set_variable(&fix->changes, name, value);
    return fix;
}
