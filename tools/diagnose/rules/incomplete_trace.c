/* The trace lacks part of the run, so finding no fault in it proves nothing. */
#include "diagnose/rules.h"

static bool may_hide_fault(const struct symptom *symptom)
{
    enum gap gap = symptom->group->gap;
    return gap == GAP_END || (gap >= GAP_FAILURES && run_failed(symptom->group));
}

static void explain_gap(struct finding *finding, const struct symptom *symptom)
{
    if (symptom->group->gap == GAP_PROCESS) {
        headline(finding, "%s is built for musl, so nothing that it did was recorded",
                 base_name(symptom->group->program));
        advise(finding, NULL, "give the program's output to cudatrace explain");
        return;
    }
    headline(finding, "the trace was full, so a fault may have gone unrecorded");
    advise(finding, NULL,
           "run it again with a larger CUDATRACE_MAX_BYTES, or trace only the command in question");
}

const struct rule incomplete_trace_rules[] = {
    RULE(NOT_RECORDED, SYMPTOM_TRACE_GAP, may_hide_fault, explain_gap, always_same_cause),
    {0},
};
