/* Merges the package fixes for one environment into one command, so that none undoes another. */
#include "fix/plan.h"

#include "base/versions.h"

/* The finding's first fix that has a command, if that installs with pip or conda; or NULL. */
static struct fix *package_fix_of(const struct finding *finding)
{
    struct fix *fix = FIND(each, finding->fixes, each->kind != FIX_ADVICE);
    bool can_merge = fix && !fix->is_guess && fix->kind == FIX_PACKAGES &&
                     fix->packages.action <= PACKAGES_UPGRADE &&
                     is_pip_or_conda(fix->packages.manager);
    return can_merge && finding->group->python ? fix : NULL;
}

static bool share_installer(const struct finding *left, const struct finding *right)
{
    const struct package_change *ours = &package_fix_of(left)->packages,
                                *theirs = &package_fix_of(right)->packages;
    return equal(left->group->python->prefix, right->group->python->prefix) &&
           ours->manager == theirs->manager &&
           (ours->manager == MANAGER_PIP || equal(ours->prefix, theirs->prefix));
}

/* The first fix that switches a framework's build overrules every other that switches it, or that
 * assumes the installed build. NULL if nothing overrules this fix. */
static const struct fix *overruling_fix(fix_list fixes, const struct fix *fix)
{
    const char *framework = or_else(fix->packages.replaces, fix->packages.keeps);
    const struct fix *first = FIND(each, fixes, equal(each->packages.replaces, framework));
    return framework && first != fix ? first : NULL;
}

/* Gives all these fixes the same package change, each under its own summary. */
static void merge_into_one_fix(fix_list unordered)
{
    fix_list fixes = FILTER(fix, unordered, fix->packages.replaces); /* build switches go first */
    PUSH_ALL(fixes, FILTER(fix, unordered, !fix->packages.replaces));
    const struct package_change *first = &fixes.items[0]->packages;
    struct fix plan = {FIX_PACKAGES,
                       .packages = {.manager = first->manager, .prefix = first->prefix}};
    string_list summaries = {0}, distinct = {0};
    EACH (fix, fixes) {
        const struct fix *winner = overruling_fix(fixes, fix);
        PUSH(summaries, (winner ? winner : fix)->summary);
        if (!winner) {
            add_unique(&distinct, fix->summary);
            merge_package_change(&plan.packages, &fix->packages);
            if (fix->packages.action == PACKAGES_UPGRADE)
                plan.packages.action = PACKAGES_UPGRADE;
            plan.changes = with_changes(fix->changes, plan.changes);
        } else if (fix->packages.reinstall.count) {
            EACH (name, fix->packages.remove) /* colliding packages must go in any case */
                add_unique(&plan.packages.remove, name);
        }
    }
    const char *also = distinct.count > 1 ? "; the same command fixes the other findings" : "";
    for (size_t i = 0; i < fixes.count; i++) {
        plan.summary = format("%s%s", summaries.items[i], also);
        *fixes.items[i] = plan;
    }
}

static bool lists_package(string_list specifications, const char *name)
{
    return ANY(each, specifications, equal(normal_package_name(each), name));
}

/* True if installing this may break the dependency. For a name without a version, the installer
 * picks the release, and only a dependency that pins the package counts as at risk. */
static bool may_leave_range(const char *specification, const struct dependency *dependency)
{
    const char *wanted = specifier_in(specification);
    return wanted ? !specifiers_overlap(wanted, dependency->tolerance)
                  : starts_with(dependency->specifier, "==");
}

static bool would_break(const struct package_change *change, const struct dependency *dependency)
{
    return dependency->installed && !dependency->is_optional && !is_conda_record(dependency->by) &&
           !has_wrong_version(dependency) &&
           !lists_package(change->install, dependency->by->name) &&
           !lists_package(change->remove, dependency->by->name) &&
           ANY(each, change->install,
               equal(normal_package_name(each), dependency->name) &&
                   may_leave_range(each, dependency));
}

/* pip ignores the pins of a package that is not on its command line. So each package that the
 * fix would break is added: pip then picks a release of it that agrees, or refuses. That
 * release may break a further package in turn. */
static void add_broken_dependents(struct python_environment *python, struct fix *fix)
{
    const dependency_list all = dependencies_in(python);
    const struct dependency *broken;
    while ((broken = FIND(each, all,
                          each->by->origin != ORIGIN_URL && would_break(&fix->packages, each)))) {
        PUSH(fix->packages.install, broken->by->name);
        fix->packages.is_all_on_index = false;
    }
    EACH (own, FILTER(each, all, would_break(&fix->packages, each)))
        fix->summary = format("%s; your own %s asks for %s, so change that too", fix->summary,
                              own->by->name, specification_of(own));
}

void merge_package_fixes(finding_list findings)
{
    EACH (finding, findings)
        EACH (fix, finding->fixes)
            if (fix->kind == FIX_PACKAGES && fix->packages.manager == MANAGER_PIP &&
                fix->packages.action != PACKAGES_NEW_PREFIX)
                add_broken_dependents(finding->group->python, fix);
    finding_list unmerged =
        FILTER(each, findings, each->severity > SEVERITY_NOTE && package_fix_of(each));
    while (unmerged.count) {
        const struct finding *first = unmerged.items[0];
        fix_list together = {0};
        EACH (finding, unmerged)
            if (share_installer(first, finding))
                PUSH(together, package_fix_of(finding));
        unmerged = FILTER(each, unmerged, !share_installer(first, each));
        if (together.count > 1)
            merge_into_one_fix(together);
    }
}
