/* What the stages share in making candidates. */
#include "search/searcher.h"

#include "base/versions.h"
#include "diagnose/changes.h"
#include "knowledge/variables.h"
#include "query/packages.h"
#include "system/packages/records.h"

struct process_group *group_of(const struct run *run)
{
    return group_at_fault(run->snapshot, run->findings)
               ?: NEW(struct process_group, .machine = NEW(struct machine, 0));
}

struct candidate *new_candidate(const struct lead *lead, enum cause cause, const char *name,
                                const char *headline)
{
    struct finding *finding = NEW(struct finding, cause, .severity = SEVERITY_ERROR,
                                  .group = group_of(&lead->rerun->run), .summary = headline);
    add_evidence(finding, "error", "%s", error_of(&lead->rerun->run));
    return NEW(struct candidate, name, .finding = finding);
}

static bool refuse(struct searcher *searcher, const char *what)
{
    add_unique(&searcher->log->not_tried, what);
    return false;
}

bool may_try(struct searcher *searcher, const struct lead *lead, const struct fix *fix)
{
    const struct process_group *group = group_of(&lead->rerun->run);
    EACH (change, fix->changes)
        if (limits_gpus(change->name) || is_set_by_launcher(change->name))
            return refuse(searcher, format("%s, which says what the job may use", change->name));
    if (fix->kind != FIX_PACKAGES)
        return fix->changes.count;
    if (searcher->has_no_clone)
        return false;
    const char *trouble = why_clone_cannot_try(&searcher->runner->clone_run, group, fix);
    if (trouble)
        return refuse(searcher, format("a change to the packages, because %s", trouble));
    return searcher->with_packages ||
           refuse(searcher, "changes to the packages; --packages tries those, in a clone");
}

bool may_try_packages(struct searcher *searcher, const struct lead *lead)
{
    return group_of(&lead->rerun->run)->python &&
           may_try(searcher, lead, pip_fix((string_list){0}));
}

void hold_frameworks(struct candidate *candidate, struct fix *fix)
{
    framework_list all = frameworks_in(candidate->finding->group),
                   used = FILTER(each, all, each->is_used);
    struct package_change *change = &fix->packages;
    EACH (framework, used.count ? used : all) {
        if (ANY(each, change->install, equal(normal_package_name(each), framework->package)))
            continue;
        PUSH(candidate->held, framework->package);
        if (framework->manager == change->manager)
            PUSH(change->install, format(change->manager == MANAGER_PIP ? "%s==%s" : "%s=%s",
                                         framework->package, public_version(framework->version)));
    }
}

long installed_bytes(const struct process_group *group, const char *package)
{
    struct root *root = new_root(NULL);
    long bytes = 0;
    EACH (site, group->python->sites)
        EACH (each, pip_index(root, site)->packages)
            if (equal(normal_package_name(each->name), package))
                EACH (file, files_of_package(root, each))
                    bytes += file->package->listed_size;
    return bytes;
}

const char *size_text(long bytes)
{
    return format("%ld MB", bytes / 1000000 + 1);
}
