/* The first stages: the fixes that rules give, and going back to how the command last worked. */
#include "search/searcher.h"

#include "diagnose/changes.h"
#include "diagnose/select.h"
#include "fix/go_back.h"
#include "fix/plan.h"
#include "prove/prove.h"
#include "render/report.h"

#define MOST_FIXES_TRIED 6 /* from one lead */

static const char *name_of_fix(const struct finding *finding, const struct fix *fix)
{
    string_list parts = MAP_TO_STRINGS(change, fix->changes, change->name);
    if (fix->kind == FIX_PACKAGES) {
        PUSH_ALL(parts, fix->packages.reinstall);
        PUSH_ALL(parts, fix->packages.install);
    }
    return format("the fix for %s (%s)", code_of(finding), join(parts, " "));
}

static void add_fix(struct searcher *searcher, const struct lead *lead, candidate_list *pool,
                    struct finding *finding, const struct fix *fix)
{
    if (pool->count == MOST_FIXES_TRIED || !may_try(searcher, lead, fix) ||
        make_links(new_root(NULL), fix))
        return;
    const char *command = command_for(finding->group, fix);
    if (command && !ANY(each, joined(lead->rerun->candidates, *pool), equal(each->key, command)))
        PUSH(*pool, NEW(struct candidate, name_of_fix(finding, fix), command, finding, fix,
                        .is_from_rule = true));
}

void try_fixes_of_rules(struct searcher *searcher, const struct lead *lead)
{
    finding_list findings = warnings_and_errors(lead->rerun->run.findings), all = {0};
    candidate_list pool = {0};
    PUSH_ALL(all, findings);
    EACH (undecided, findings)
        PUSH_ALL(all, plan_fixes(findings_for_candidates(undecided)));
    EACH (finding, all)
        EACH (fix, finding->fixes)
            add_fix(searcher, lead, &pool, finding, fix);
    try_each(searcher, lead, pool);
}

static const struct candidate *going_back(const struct lead *lead, const struct change *change,
                                          const struct fix *fix)
{
    bool is_package = change->kind == CHANGED_PACKAGE;
    const char *name = format("%s as it was", change->name),
               *what = format("%s changed from %s to %s", change->name, change->from, change->to);
    if (!change->from || !change->to)
        what = format("%s was %s", change->name,
                      is_package ? (change->to ? "installed" : "removed")
                                 : (change->to ? "set" : "unset"));
    struct candidate *candidate =
        new_candidate(lead, is_package ? CAUSE_VERSION_CONFLICT : CAUSE_BAD_SETTING, name,
                      format("the command has failed since %s", what));
    candidate->fix = fix;
    return candidate;
}

/* Variables cost no download, so they are tried by themselves first. */
void try_going_back(struct searcher *searcher, const struct lead *lead)
{
    const struct run *first = &searcher->first->run;
    if (!first->snapshot->history || !first->snapshot->history->worked_at)
        return;
    candidate_list pool = {0};
    EACH (change, rank_changes(first->snapshot, first->findings).all) {
        const struct fix *fix = go_back_fix(group_of(first), change);
        if (fix && may_try(searcher, lead, fix))
            PUSH(pool, going_back(lead, change, fix));
    }
    search_pool(searcher, lead, FILTER(each, pool, each->fix->kind != FIX_PACKAGES));
    search_pool(searcher, lead, pool);
}
