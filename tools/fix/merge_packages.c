#include "fix/merge_packages.h"

#include "base/versions.h"

/* The first fix that can be pasted, if that is one for pip or conda. */
static struct fix **package_fix_of(const struct finding *finding)
{
    for (size_t i = 0; finding->group->python && i < finding->fixes.count; i++) {
        const struct fix *fix = finding->fixes.items[i];
        if (fix->kind == FIX_ADVICE)
            continue;
        bool can_join = fix->kind == FIX_PACKAGES && fix->packages.action <= PACKAGES_UPGRADE &&
                        is_pip_or_conda(fix->packages.manager);
        return can_join ? &finding->fixes.items[i] : NULL;
    }
    return NULL;
}

static bool share_installer(const struct finding *left, const struct finding *right)
{
    const struct package_change *ours = &(*package_fix_of(left))->packages,
                                *theirs = &(*package_fix_of(right))->packages;
    return equal(left->group->python->prefix, right->group->python->prefix) &&
           ours->manager == theirs->manager &&
           (ours->manager == MANAGER_PIP || equal(ours->prefix, theirs->prefix));
}

/* The first change of a framework's build wins over all that assumes the old one. */
static const struct fix *overruling(finding_list findings, const struct fix *fix)
{
    const char *framework = or_else(fix->packages.replaces, fix->packages.keeps);
    EACH (finding, findings) {
        const struct fix *other = *package_fix_of(finding);
        if (framework && equal(other->packages.replaces, framework))
            return other == fix ? NULL : other;
    }
    return NULL;
}

static int switches_first(const void *left, const void *right)
{
    return !(*package_fix_of(left))->packages.replaces -
           !(*package_fix_of(right))->packages.replaces;
}

static void share_plan(finding_list findings)
{
    SORT(findings, switches_first);
    const struct package_change *first = &(*package_fix_of(findings.items[0]))->packages;
    struct fix plan = {FIX_PACKAGES,
                       .packages = {.manager = first->manager, .prefix = first->prefix}};
    string_list summaries = {0}, distinct = {0};
    EACH (finding, findings) {
        const struct fix *fix = *package_fix_of(finding), *winner = overruling(findings, fix);
        PUSH(summaries, (winner ? winner : fix)->summary);
        if (!winner) {
            add_unique(&distinct, fix->summary);
            merge_package_change(&plan.packages, &fix->packages);
            plan.changes = with_changes(fix->changes, plan.changes);
        } else if (!fix->packages.replaces && fix->packages.reinstall.count) {
            EACH (name, fix->packages.remove) /* what has collided must go in any case */
                add_unique(&plan.packages.remove, name);
        }
    }
    for (size_t i = 0; i < findings.count; i++) {
        plan.summary = distinct.count > 1 ? format("%s; the same command fixes the other findings",
                                                   summaries.items[i])
                                          : summaries.items[i];
        *package_fix_of(findings.items[i]) = arena_copy(&plan, sizeof plan);
    }
}

static bool names(string_list specifications, const char *name)
{
    return ANY(each, specifications, equal(normal_package_name(each), name));
}

static bool would_break(const struct package_change *change, const struct dependency *need)
{
    return need->installed && !need->is_optional && !is_conda_record(need->by) &&
           !has_wrong_version(need) && !names(change->install, need->by->name) &&
           !names(change->remove, need->by->name) &&
           ANY(each, change->install,
               equal(normal_package_name(each), need->name) && specifier_in(each) &&
                   !specifiers_overlap(specifier_in(each), need->tolerance));
}

/* An installer heeds only the packages that it is asked for. Named, one that pins what changes gets
 * a release that agrees, or the installer refuses. */
static void heed_dependents(struct python_environment *python, struct fix *fix)
{
    dependency_list needs = dependencies_in(python);
    EACH (need, needs) {
        if (!would_break(&fix->packages, need))
            continue;
        if (need->by->origin == ORIGIN_URL) {
            fix->summary = format("%s; your own %s asks for %s, so change that too", fix->summary,
                                  need->by->name, specification_of(need));
        } else {
            PUSH(fix->packages.install, need->by->name);
            fix->packages.is_all_on_index = false;
        }
    }
}

void merge_package_fixes(finding_list findings)
{
    finding_list open = {0};
    EACH (finding, findings)
        EACH (fix, finding->fixes)
            if (fix->kind == FIX_PACKAGES && fix->packages.manager == MANAGER_PIP)
                heed_dependents(finding->group->python, fix);
    EACH (finding, findings)
        if (finding->severity > SEVERITY_NOTE && package_fix_of(finding))
            PUSH(open, finding);
    while (open.count) {
        finding_list together = {0}, rest = {0};
        EACH (finding, open) {
            if (share_installer(open.items[0], finding))
                PUSH(together, finding);
            else
                PUSH(rest, finding);
        }
        if (together.count > 1)
            share_plan(together);
        open = rest;
    }
}
