/* The order of a search: see that the failure repeats, go through the stages until a rerun passes,
 * narrow that down, and confirm it. */
#include "search/searcher.h"

#include "launch/background.h"

static void (*const stages[])(struct searcher *, const struct lead *) = {
    try_fixes_of_rules, try_going_back,       try_variables,
    try_pins,           try_undoing_installs, try_releases};
#define FIRST_STAGE_OF_PACKAGES 3

/* The lower, the sooner. Nothing is downloaded for a doubtful lead while another has a stage left.
 */
static size_t rank_of_lead(const struct lead *lead)
{
    return lead->stage +
           (lead->is_doubtful && lead->stage >= FIRST_STAGE_OF_PACKAGES ? COUNT(stages) : 0);
}

/* Of two leads with one rank, the later has more faults behind it. */
static struct lead *next_lead(const struct searcher *searcher)
{
    struct lead *next = NULL;
    EACH (lead, searcher->leads)
        if (lead->stage < COUNT(stages) && lead->rerun->outcome != RERUN_TIMED_OUT &&
            (!next || rank_of_lead(lead) <= rank_of_lead(next)))
            next = lead;
    return next;
}

/* A stage that gives a new lead is gone through again later. Its reruns are known by then. */
static void go_through_stages(struct searcher *searcher)
{
    for (struct lead *lead;
         !searcher->best && !must_stop(searcher) && (lead = next_lead(searcher));) {
        size_t leads = searcher->leads.count;
        stages[lead->stage](searcher, lead);
        lead->stage += searcher->leads.count == leads;
    }
}

/* The more runs have succeeded, the less likely it is that a flaky failure made them. A third is
 * asked for wherever one culprit among n then still takes at most log2(n) + 5 runs in all. */
static bool needs_another_pass(const struct searcher *searcher, size_t candidates)
{
    /* With one candidate less than a power of two, the bisection leaves no run to spare. */
    bool has_run_to_spare = (candidates & (candidates + 1)) != 0;
    return searcher->best->candidates.count > 1 ||
           (count_runs(searcher, RERUN_PASSED) < 3 && has_run_to_spare);
}

/* A change gets the credit only if the error came back without it after the first success, and it
 * then passed in the last run. `candidates` is the size of the first set that passed. */
static enum confirmation confirm(struct searcher *searcher, size_t candidates)
{
    const struct rerun *answer = searcher->best;
    if (!searcher->has_failed_since_pass) {
        const struct rerun *control =
            run_again(searcher, (candidate_list){0}, fix_of(answer->candidates)->earlier.count);
        if (control->outcome == RERUN_PASSED)
            return ANSWER_FLAKY;
        if (control->outcome != RERUN_SAME_ERROR)
            return ANSWER_UNCONFIRMED;
    }
    if (searcher->last == answer && !needs_another_pass(searcher, candidates))
        return ANSWER_CONFIRMED;
    const struct rerun *last = run_again(searcher, answer->candidates, false);
    if (last->outcome == RERUN_PASSED)
        return ANSWER_CONFIRMED;
    return last->outcome == RERUN_NOT_RUN ? ANSWER_UNCONFIRMED : ANSWER_FLAKY;
}

/* ptrace keeps a debugger, sudo and LeakSanitizer from working, so it is used only after a crash:
 * of the command, or of a child, whose ending nothing records. */
static const struct rerun *repeat_first_run(struct searcher *searcher)
{
    bool may_have_crashed =
        ANY(group, searcher->first->run.snapshot->groups,
            group->ending.kind == ENDING_UNKNOWN || ended_in_crash(group->ending));
    searcher->runner->backtrace = may_have_crashed ? BACKTRACE_IF_ALLOWED : BACKTRACE_NONE;
    const struct rerun *second = run_again(searcher, (candidate_list){0}, false);
    searcher->runner->backtrace = BACKTRACE_NONE;
    return second;
}

static struct finding *new_crash_finding(const struct run *first, const struct run *second)
{
    if (ANY(finding, first->findings, finding->cause == CAUSE_CRASH))
        return NULL;
    return FIND(finding, second->findings,
                finding->cause == CAUSE_CRASH && finding->severity == SEVERITY_ERROR);
}

struct search_result search_for_cause(struct runner *runner, struct run first, double seconds,
                                      long most_reruns, bool with_packages)
{
    struct searcher searcher = {runner,
                                with_packages,
                                most_reruns,
                                seconds,
                                NEW(struct rerun, .run = first),
                                .log = NEW(struct search_log, 0)};
    hold_interruptions();
    judge(&searcher, searcher.first);
    PUSH(searcher.leads, NEW(struct lead, .rerun = searcher.first));
    const struct rerun *second = repeat_first_run(&searcher);
    if (second->outcome == RERUN_PASSED)
        return conclude(&searcher, ANSWER_FLAKY, NULL);
    if (second->outcome == RERUN_NOT_RUN)
        return conclude(&searcher, ANSWER_NONE, NULL);
    struct finding *located =
        locate_kernel_fault(&searcher) ?: new_crash_finding(&first, &second->run);
    if (second->outcome != RERUN_SAME_ERROR)
        return conclude(&searcher, ANSWER_NO_REPEAT, located);
    go_through_stages(&searcher);
    if (!searcher.best)
        return conclude(&searcher, ANSWER_NONE, located);
    size_t candidates = searcher.best->candidates.count;
    narrow_best(&searcher);
    return conclude(&searcher, confirm(&searcher, candidates), located);
}
