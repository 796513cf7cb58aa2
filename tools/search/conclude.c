/* Turns the end of a search into findings, and into the sentence that its log ends with. */
#include "search/searcher.h"

#include "base/versions.h"
#include "launch/background.h"
#include "query/packages.h"

#include <signal.h>

#define MOST_PACKAGES_SHOWN 8

static const char *names_text(candidate_list candidates)
{
    return join(MAP_TO_STRINGS(candidate, candidates, candidate->name), ", ");
}

static const char *summary_of(candidate_list candidates)
{
    const struct candidate *only = candidates.count == 1 ? candidates.items[0] : NULL;
    if (only && only->is_from_rule)
        return only->fix->summary;
    if (only && only->cache)
        return "use a new cache; or delete the old one, which is then built again";
    return only ? "make this change" : "make all these changes; none of them is enough by itself";
}

static void show_packages(struct finding *finding, change_list changes)
{
    string_list lines = {0};
    EACH (change, changes)
        if (lines.count < MOST_PACKAGES_SHOWN)
            PUSH(lines, format("%s %s -> %s", change->name, or_else(change->from, "none"),
                               or_else(change->to, "none")));
    if (changes.count > lines.count)
        PUSH(lines, format("and %zu more", changes.count - lines.count));
    if (changes.count)
        add_evidence(finding, "changes", "%s", join(lines, ", "));
    EACH (need, FILTER(each, dependencies_in(finding->group->python),
                       each->installed && !has_wrong_version(each)))
        if (!ANY(change, changes, equal(change->name, need->by->name)) &&
            ANY(change, changes,
                equal(change->name, need->name) && change->now &&
                    !admits(need->tolerance, change->now->version)))
            add_evidence(finding, "breaks", "%s asks for %s, and may not work after this change",
                         distribution_text(need->by), specification_of(need));
}

/* The faults that were found become notes on the run that succeeded, each with the whole change. */
static void report_answer(const struct searcher *searcher, struct search_result *result)
{
    const struct rerun *answer = searcher->best;
    struct fix *fix = fix_of(answer->candidates);
    fix->summary = searcher->has_reached_limit && answer->candidates.count > 1
                       ? "make these changes; the limit on reruns was reached, so fewer may do"
                       : summary_of(answer->candidates);
    fix->proof = (struct proof){.level = PROOF_RERUN, .outcome = PROOF_FIXED};
    result->findings = (finding_list){0};
    EACH (candidate, answer->candidates) {
        struct finding *finding =
            PUSH(result->findings, arena_copy(candidate->finding, sizeof *finding));
        bool is_known_needed = !searcher->has_reached_limit || answer->candidates.count == 1;
        finding->severity = SEVERITY_NOTE;
        finding->summary = is_known_needed ? format("fixed: %s", finding->summary)
                                           : format("one of the changes that worked together: %s",
                                                    candidate->name);
        finding->fixes = LIST_OF(fix_list, fix);
        add_evidence(finding, "runs", "%zu failed as the first did, and %zu succeeded",
                     count_runs(searcher, RERUN_SAME_ERROR) + 1,
                     count_runs(searcher, RERUN_PASSED));
        if (went_without_gpu(&searcher->first->run, &answer->run))
            add_evidence(finding, "but", "the run that succeeded was not seen to start the GPU");
        if (candidate->fix && candidate->fix->kind == FIX_PACKAGES) {
            show_packages(finding, answer->packages);
            result->group = finding->group;
        }
    }
    PUSH_ALL(result->findings, answer->run.findings);
    result->snapshot = answer->run.snapshot;
    result->ending = answer->run.result.ending;
    result->fix = fix;
    searcher->log->conclusion =
        format("the command succeeds with this change: %s", names_text(answer->candidates));
}

static struct finding *new_finding(const struct searcher *searcher, enum cause cause,
                                   enum severity severity)
{
    return NEW(struct finding, cause, .severity = severity,
               .group = group_of(&searcher->first->run), .summary = searcher->log->conclusion);
}

static struct finding *flaky_finding(const struct searcher *searcher)
{
    const struct rerun *last = searcher->last;
    searcher->log->conclusion =
        format("the failure is flaky: the command %s, so no change gets the credit",
               last->candidates.count ? "both succeeded and failed with the same change"
                                      : "succeeded with no change");
    struct finding *finding = new_finding(searcher, CAUSE_FLAKY, SEVERITY_WARNING);
    advise(finding, NULL, "%s", causes[CAUSE_FLAKY].fix);
    return finding;
}

/* For a change that may be the answer, and that no run has confirmed. */
static struct finding *lead_finding(const struct searcher *searcher, candidate_list candidates,
                                    const char *doubt)
{
    struct finding *finding = new_finding(searcher, CAUSE_UNEXPLAINED, SEVERITY_WARNING);
    struct fix *fix = fix_of(candidates);
    fix->proof = (struct proof){.outcome = PROOF_PARTIAL, .detail = doubt};
    advise(finding, fix, "try this change yourself");
    return finding;
}

static struct finding *unanswered(const struct searcher *searcher)
{
    struct search_log *log = searcher->log;
    const struct lead *stopped =
                          FIND(lead, searcher->leads, lead->rerun->outcome == RERUN_TIMED_OUT),
                      *other = FIND(lead, searcher->leads, lead->candidate);
    if (searcher->best) {
        log->conclusion =
            format("the command succeeded once with this change, which is not confirmed: %s",
                   names_text(searcher->best->candidates));
        return lead_finding(searcher, searcher->best->candidates, "no later run confirmed it");
    }
    if (stopped) {
        log->conclusion =
            format("with the change '%s' the error did not come, and the command was stopped after "
                   "%.0f seconds; it either works or hangs",
                   stopped->candidate->name, stopped->rerun->seconds_allowed);
        return lead_finding(searcher, stopped->rerun->candidates,
                            "that run was stopped before its end");
    }
    log->conclusion = format(
        "no change that was tried makes the command succeed%s",
        if_known("; the change '", other ? other->candidate->name : NULL, "' gives another error"));
    return NULL;
}

/* What the search has shown goes before the errors that have no cause, and after those that have.
 */
static finding_list with_finding(finding_list findings, struct finding *finding)
{
    if (!finding)
        return findings;
    finding_list all = FILTER(each, findings,
                              each->severity == SEVERITY_ERROR && each->cause != CAUSE_UNEXPLAINED);
    PUSH(all, finding);
    PUSH_ALL(all, FILTER(each, findings, !CONTAINS(all, each) && each->cause != CAUSE_UNEXPLAINED));
    return all;
}

struct search_result conclude(struct searcher *searcher, enum confirmation answer,
                              struct finding *located)
{
    const struct run *first = &searcher->first->run;
    struct search_log *log = searcher->log;
    struct search_result result = {first->snapshot, first->findings, log, .group = group_of(first),
                                   .ending = first->result.ending};
    if (answer == ANSWER_CONFIRMED) {
        log->not_tried.count = 0;
        report_answer(searcher, &result);
        return result;
    }
    if (answer == ANSWER_NO_REPEAT)
        log->conclusion =
            "the failure did not repeat, so nothing could be ruled out; if the first run left "
            "a file or a lock behind, give a command that removes it first";
    else
        result.findings =
            with_finding(result.findings,
                         answer == ANSWER_FLAKY ? flaky_finding(searcher) : unanswered(searcher));
    result.findings = with_finding(result.findings, located);
    if (located)
        log->conclusion = format("%s; %s", located->summary, log->conclusion);
    if (was_interrupted(searcher)) {
        PUSH(log->not_tried, "the rest, because the search was interrupted");
        result.ending = (struct ending){ENDING_SIGNAL, interruption() ?: SIGINT};
    } else if (searcher->has_reached_limit) {
        PUSH(log->not_tried,
             format("the rest, because the limit of %ld reruns was reached; --rounds raises it",
                    searcher->most_reruns));
    }
    return result;
}
