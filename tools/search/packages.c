/* The stages that repair the packages in the clone: their pins, their files and the latest
 * installs. */
#include "search/searcher.h"

#include "diagnose/changes.h"
#include "fix/restore_pins.h"
#include "history/history.h"
#include "knowledge/libraries.h"
#include "knowledge/wheels.h"
#include "query/packages.h"
#include "query/run_errors.h"
#include "system/python/environment.h"

#include <ctype.h>

#define MOST_REMOVALS 3

static bool is_broken(const struct dependency *need)
{
    /* conda's virtual packages, such as __cuda, are never installed. */
    return has_wrong_version(need) ||
           (!need->installed && !need->is_optional && isalnum((unsigned char)*need->name));
}

/* Where a framework is not the one that a well-known extension asks for, the extension moves. An
 * index may have a stranger's package under any other's name. */
static const struct candidate *restoring(const struct lead *lead, const struct dependency *need)
{
    const struct process_group *group = group_of(&lead->rerun->run);
    if (need->installed && need->installed->replaced_version) {
        struct candidate *undoing = new_candidate(
            lead, CAUSE_SHADOWED_PACKAGE, format("conda's own %s", need->name),
            format("pip replaced conda's %s %s", need->name, need->installed->replaced_version));
        undoing->fix = restore_conda_fix(need->installed);
        return undoing;
    }
    bool moves_requirer = need->installed && is_dependency_on_framework(need) &&
                          need->by->origin != ORIGIN_URL &&
                          (is_gpu_package(need->by->name) || is_conda_record(need->by));
    const char *wanted = moves_requirer ? need->by->name : specification_of(need);
    struct fix *fix = is_conda_record(need->by)
                          ? conda_fix(group->python->prefix, STRING_LIST(wanted))
                          : pip_fix(STRING_LIST(wanted));
    struct candidate *candidate = new_candidate(
        lead, need->installed ? CAUSE_VERSION_CONFLICT : CAUSE_NOT_INSTALLED,
        moves_requirer ? format("the %s for %s", wanted, distribution_text(need->installed))
                       : wanted,
        format("%s needs %s, and %s", distribution_text(need->by), specification_of(need),
               need->installed ? format("%s is installed", need->installed->version)
                               : "that is not installed"));
    candidate->fix = fix;
    if (!framework_of_package(group, need->by))
        hold_frameworks(candidate, fix);
    return candidate;
}

static void try_jointly_then_each(struct searcher *searcher, const struct lead *lead,
                                  candidate_list pool)
{
    if (!pool.count || searcher->best)
        return;
    const struct rerun *all = try_candidates(searcher, joined(lead->rerun->candidates, pool));
    if (!equal(all->signature, lead->rerun->signature) &&
        !add_lead(searcher, all, LAST(pool), false))
        try_each(searcher, lead, pool);
}

static candidate_list reinstalls(const struct lead *lead)
{
    const struct process_group *group = group_of(&lead->rerun->run);
    library_list files = {0};
    candidate_list pool = {0};
    PUSH_ALL(files, group->python->damaged_files);
    PUSH_ALL(files, group->inconsistent_files);
    if (!lead->rerun->packages.count) /* the real environment then has the same files */
        PUSH_ALL(files, missing_libraries(new_root(NULL), group));
    EACH (fault, group->faults)
        if (fault->kind == FAULT_BAD_FILE && fault->found)
            PUSH(files, fault->found);
    EACH (file, FILTER(each, files, each->owners.count == 1)) {
        const struct package *owner = file->owners.items[0];
        struct candidate *candidate = new_candidate(
            lead, CAUSE_PACKAGE_DAMAGED, format("reinstall %s", owner->name),
            format("%s is not as %s %s installed it", file->path, owner->name, owner->version));
        candidate->fix = is_pip_or_conda(owner->manager) ? reinstall_fix(group, file, owner) : NULL;
        if (candidate->fix)
            pool = joined(pool, LIST_OF(candidate_list, candidate));
    }
    return pool;
}

/* Where a CUDA library was not found, an extra of the framework may bring it. */
static candidate_list cuda_extras(const struct lead *lead)
{
    const struct process_group *group = group_of(&lead->rerun->run);
    candidate_list pool = {0};
    if (!ANY(fault, group->faults,
             fault->kind == FAULT_NOT_FOUND && is_cuda_library(fault->name) &&
                 !comes_with_driver(fault->name)))
        return pool;
    EACH (framework,
          FILTER(each, frameworks_in(group), each->is_used && each->manager == MANAGER_PIP)) {
        const struct distribution *package =
            distribution_named(group->python, framework->package, false);
        string_list extras = {0};
        /* Those that name a CUDA, such as cuda12, exclude each other. */
        EACH (requirement, package ? package->requirements : (requirement_list){0})
            if (requirement->under_extra && is_cuda_extra(requirement->under_extra) &&
                !strpbrk(requirement->under_extra, "0123456789") &&
                !distribution_named(group->python, requirement->name, false))
                add_unique(&extras, requirement->under_extra);
        if (!package || !extras.count)
            continue;
        const char *wanted =
            format("%s[%s]==%s", package->name, join(extras, ","), package->version);
        struct candidate *candidate = new_candidate(
            lead, CAUSE_NOT_INSTALLED, wanted,
            format("%s was installed without its CUDA libraries", distribution_text(package)));
        candidate->fix = pip_fix(STRING_LIST(wanted));
        PUSH(pool, candidate);
    }
    return pool;
}

/* An environment often has broken pins that do no harm, so those near the error go first. */
void try_pins(struct searcher *searcher, const struct lead *lead)
{
    const struct run *run = &lead->rerun->run;
    if (!may_try_packages(searcher, lead))
        return;
    const struct process_group *group = group_of(run);
    string_list packages = packages_in_error(run->snapshot, run->findings);
    candidate_list near = {0}, far = {0};
    EACH (need, FILTER(each, dependencies_in(group->python), is_broken(each))) {
        bool is_near = has_string(packages, need->by->name) || has_string(packages, need->name) ||
                       is_in_use(group, need->by);
        candidate_list *pool = is_near ? &near : &far;
        const struct candidate *candidate = restoring(lead, need);
        if (may_try(searcher, lead, candidate->fix))
            *pool = joined(*pool, LIST_OF(candidate_list, candidate));
    }
    size_t leads = searcher->leads.count;
    const candidate_list pools[] = {near, reinstalls(lead), far};
    EACH_ROW (pool, pools)
        if (searcher->leads.count == leads)
            try_jointly_then_each(searcher, lead, *pool);
    if (searcher->leads.count == leads)
        try_each(searcher, lead, cuda_extras(lead));
}

static bool is_imported_by_program(const struct run *run, const char *package)
{
    EACH (error, find_run_errors(run->snapshot).fatal) {
        const struct frame *first =
            FIND(frame, error->failure->frames, frame->kind == FRAME_PACKAGE);
        if (first && first->package && equal(normal_package_name(first->package), package))
            return true;
    }
    return false;
}

/* Removing a package takes the files that it wrote over another's, so that one is reinstalled. */
static const struct candidate *removing(const struct lead *lead,
                                        const struct installed_package *package,
                                        installed_list overwritten)
{
    string_list names = MAP_TO_STRINGS(each, overwritten, each->name);
    struct fix *fix = pip_fix((string_list){0});
    PUSH(fix->packages.remove, package->name);
    EACH (other, overwritten)
        PUSH(fix->packages.reinstall, format("%s==%s", other->name, other->version));
    struct candidate *candidate = new_candidate(
        lead, names.count ? CAUSE_PACKAGE_COLLISION : CAUSE_VERSION_CONFLICT,
        format("without %s", package->name),
        format("%s %s, one of the latest installs, %s", package->name, package->version,
               names.count ? format("wrote over the files of %s", join_prose(names))
                           : "makes the run fail"));
    candidate->fix = fix;
    return candidate;
}

/* Which release a package had before is not known here; try_going_back and try_releases cover that.
 */
void try_undoing_installs(struct searcher *searcher, const struct lead *lead)
{
    const struct run *run = &lead->rerun->run;
    if (!may_try_packages(searcher, lead))
        return;
    struct root *root = new_root(NULL);
    const struct process_group *group = group_of(&searcher->first->run);
    if (!group->python)
        return;
    installed_list latest = latest_installs(installed_packages(root, group, true), 0);
    string_list packages = packages_in_error(run->snapshot, run->findings);
    candidate_list pool = {0};
    EACH (package, FILTER(each, latest, each->manager == MANAGER_PIP && !each->is_from_url)) {
        installed_list overwritten = packages_sharing_libraries(root, group, package->name);
        bool is_optional =
            !framework_with_package(package->name) && !is_imported_by_program(run, package->name) &&
            !is_imported_by_program(&searcher->first->run, package->name) &&
            !ANY(change, lead->rerun->packages, equal(change->name, package->name)) &&
            (has_string(packages, package->name) || latest.count <= MOST_REMOVALS);
        if (pool.count < MOST_REMOVALS && (overwritten.count || is_optional) &&
            !ANY(other, overwritten, other->is_from_url) &&
            !specifiers_on(root, group, package->name, false).count)
            PUSH(pool, removing(lead, package, overwritten));
    }
    search_pool(searcher, lead, pool);
}
