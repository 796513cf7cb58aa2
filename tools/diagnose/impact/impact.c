#include "diagnose/impact/impact.h"

#include "diagnose/impact/by_itself.h"

/* The most that a symptom can have mattered, if the run failed for another reason. */
static enum impact_level highest_if_unrelated(const struct symptom *symptom)
{
    if (symptom->fault)
        return impact_if_survived(symptom->fault, symptom->request).level;
    bool driver_started =
        symptom->kind == SYMPTOM_DRIVER && symptom->may_be_fine && driver_init(symptom->group);
    return driver_started || symptom->kind == SYMPTOM_DRIVER_LOOKUP ? IMPACT_HARMLESS
                                                                    : IMPACT_SURVIVED;
}

/* The first piece of evidence that applies decides. They stand from the strongest to the weakest:
 * an attached log, the program's own error, what the packages declare, and last what the symptom
 * suggests by itself, such as its place in the order of loads. */
struct impact decide_impact(const struct symptom *symptom)
{
    const struct impact_evidence *evidence = &symptom->evidence;
    const struct impact own = evidence->by_itself;
    const enum error_match match = evidence->error_match;
    const bool is_named =
        match == MATCH_MAIN_LINE ||
        (evidence->message && evidence->message->evidence.by_itself.level == IMPACT_FATAL);
    const bool is_fatal_by_itself = own.level == IMPACT_FATAL && match != MATCH_NONE;

    if (evidence->log_has_other_error && (is_named || is_fatal_by_itself))
        return IMPACT(MAYBE_FATAL, "the log shows the program failing with another error");
    if (is_named)
        return IMPACT(FATAL, "the program's error names it");
    if (is_fatal_by_itself)
        return own;
    if (evidence->message)
        return evidence->message->evidence.by_itself;
    if (match == MATCH_NONE && own.level > highest_if_unrelated(symptom))
        return (struct impact){highest_if_unrelated(symptom),
                               "the program's error is about something else"};
    /* A lazily bound symbol does no harm until it is called, and then the loader names it. */
    if (own.level >= IMPACT_MAYBE_FATAL || (symptom->fault && symptom->fault->is_lazy))
        return own;
    if (match == MATCH_OTHER_LINE)
        return IMPACT(MAYBE_FATAL, "a line of the program's error mentions it");
    if (match == MATCH_TOPIC && own.level == IMPACT_SURVIVED)
        return IMPACT(MAYBE_FATAL, "the program's error is about this kind of fault");
    if (symptom->group->is_audit && symptom->conflict && own.level == IMPACT_SURVIVED &&
        impact_of_conflict(symptom->conflict).level == IMPACT_MAYBE_FATAL)
        return impact_of_conflict(symptom->conflict);
    return own;
}

void set_impact(struct symptom *symptom)
{
    const struct impact impact = decide_impact(symptom);
    symptom->impact = impact.level;
    symptom->impact_reason = impact.reason;
}
