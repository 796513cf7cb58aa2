#include "fix/go_back.h"

#include "knowledge/framework_builds.h"
#include "knowledge/variables.h"
#include "query/packages.h"

static struct fix *reinstalling(const struct process_group *group,
                                const struct installed_package *package)
{
    const char *tag = after(package->version, "+"), *index = own_index_url(package->name, tag);
    if (package->manager == MANAGER_CONDA)
        return conda_fix(group->python->prefix,
                         STRING_LIST(format("%s=%s%s", package->name, package->version,
                                            if_known("=", package->build, ""))));
    /* An index may have a stranger's package of that name. */
    if (package->is_from_url || (tag && !index))
        return NULL;
    struct fix *fix = pip_fix(STRING_LIST(format("%s==%s", package->name, package->version)));
    use_index(&fix->packages, index);
    return fix;
}

/* The change may come from a bundle, so its names are checked again. */
struct fix *go_back_fix(const struct process_group *group, const struct change *change)
{
    struct fix *fix = NULL;
    if (change->kind == CHANGED_VARIABLE && !change->has_no_way_back &&
        is_stack_variable(change->name) && !limits_gpus(change->name)) {
        fix = variable_fix(change->name, change->from);
    } else if (change->kind != CHANGED_PACKAGE || !group || !group->python ||
               (change->now && change->now->is_from_url)) {
        return NULL;
    } else if (change->before) {
        fix = equal(normal_package_name(change->before->name), normal_package_name(change->name))
                  ? reinstalling(group, change->before)
                  : NULL;
    } else if (change->now && change->now->manager == MANAGER_PIP) {
        fix = pip_fix((string_list){0});
        PUSH(fix->packages.remove, change->name);
    }
    if (fix)
        fix->summary = format("go back to how %s was", change->name);
    return fix;
}

struct fix *joined_fixes(fix_list fixes)
{
    static const enum package_manager managers[] = {MANAGER_CONDA, MANAGER_PIP};
    struct fix *whole = NEW(struct fix, .kind = FIX_ENVIRONMENT);
    EACH (fix, fixes)
        whole->changes = with_changes(whole->changes, fix->changes);
    EACH_ROW (manager, managers) {
        struct fix *step = NULL;
        EACH (fix, FILTER(each, fixes,
                          each->kind == FIX_PACKAGES && each->packages.manager == *manager)) {
            struct fix *joined =
                package_fix(fix->packages.action, *manager, fix->packages.prefix, (string_list){0});
            merge_package_change(&joined->packages, &fix->packages);
            if (step)
                merge_package_change(&joined->packages, &step->packages);
            step = joined;
        }
        if (step)
            PUSH(whole->earlier, step);
    }
    return whole;
}

struct fix *go_back_to_all(const struct process_group *group, change_list changes)
{
    fix_list fixes = {0};
    for (size_t i = changes.count; i-- > 0;) { /* so that the command names the first one first */
        struct fix *fix = go_back_fix(group, changes.items[i]);
        if (fix)
            PUSH(fixes, fix);
    }
    return fixes.count ? joined_fixes(fixes) : NULL;
}
