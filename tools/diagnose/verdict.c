/* Each verdict needs evidence of its own: `ok` that the run succeeded in plain sight, and
 * `program-error` that the error is the user's. What has none is `unknown`. */
#include "diagnose/verdict.h"

#include "diagnose/blind_spots.h"
#include "diagnose/error_origin.h"
#include "query/run_errors.h"

#define NOTHING_RECOGNISED "the log has no CUDA or loader error that cudatrace knows"

bool verification_passed(const struct snapshot *snapshot)
{
    bool launched = false, was_asked = false;
    EACH (group, snapshot->groups) {
        EACH (step, group->verification) {
            if (step->status == STEP_FAILED)
                return false;
            was_asked = true;
            launched |= step->status == STEP_PASSED && step->kind == VERIFY_KERNEL;
        }
    }
    return launched || !was_asked;
}

/* Under the bare preload a shell script records no ending, and only its children tell. */
static bool has_failed(const struct snapshot *snapshot, struct quoted_error error)
{
    struct ending ending = run_ending_of(snapshot);
    if (snapshot->has_failed || has_ended(ending))
        return snapshot->has_failed || ended_badly(ending);
    bool is_running = ANY(group, snapshot->groups, group->ending.kind == ENDING_RUNNING);
    return !is_running && (error.text || ANY(group, snapshot->groups, process_failed(group)));
}

/* It is only a note, and may still be why the program failed. */
static const struct finding *fatal_lack_of_memory(finding_list findings)
{
    return FIND(finding, findings,
                finding->cause == CAUSE_OUT_OF_MEMORY &&
                    ANY(symptom, finding->symptoms, symptom->impact >= IMPACT_MAYBE_FATAL));
}

static const char *why_unexplained(const struct snapshot *snapshot, finding_list findings,
                                   struct quoted_error error)
{
    const char *blind_spot = blind_spot_of(snapshot);
    struct ending ending = run_ending_of(snapshot);
    if (error.is_kernel_fault)
        return format("a kernel failed, and nothing seen says whose it is: %s", error.text);
    if (error.text && snapshot->source == SOURCE_LOG && !findings.count)
        return format(NOTHING_RECOGNISED "; it ends with: %s", error.text);
    if (error.text && !(blind_spot && snapshot->untraced.count))
        return format("nothing seen explains the error: %s", error.text);
    const char *what =
        ended_badly(ending) ? format("the program %s", ending_text(ending)) : "the run failed";
    if (blind_spot)
        return format("%s, and %s", what, blind_spot);
    if (worst_severity(findings) == SEVERITY_WARNING)
        return format("%s, and nothing shows whether a warning above is why", what);
    return format("%s, and nothing seen says why", what);
}

static struct verdict verdict_of_failure(const struct snapshot *snapshot, finding_list findings,
                                         struct quoted_error error)
{
    const struct finding *memory = fatal_lack_of_memory(findings);
    if (error.evidence_of_own)
        return (struct verdict){VERDICT_PROGRAM_ERROR,
                                format("%s: %s", error.evidence_of_own, error.text), error};
    /* Had other processes held the memory, the finding would be gpu-busy. */
    if (memory && memory->group->gpu_uses.count)
        return (struct verdict){VERDICT_PROGRAM_ERROR,
                                "the program asked for more GPU memory than there is", error};
    if (memory)
        return (struct verdict){
            VERDICT_UNKNOWN, "the GPU's memory ran out, and nothing seen says who held it", error};
    return (struct verdict){VERDICT_UNKNOWN, why_unexplained(snapshot, findings, error), error};
}

/* NULL if nothing stands against `ok`. */
static const char *why_not_ok(const struct snapshot *snapshot, finding_list findings)
{
    const char *last_words = snapshot->source == SOURCE_LOG && snapshot->log
                                 ? last_error_line_of_log(snapshot->log)
                                 : NULL;
    if (snapshot->source == SOURCE_LOG && (!findings.count || last_words))
        return format(NOTHING_RECOGNISED "%s", if_known("; it ends with: ", last_words, ""));
    if (!verification_passed(snapshot))
        return "the verification launched no kernel";
    return blind_spot_of(snapshot);
}

struct verdict decide_verdict(const struct snapshot *snapshot, finding_list findings)
{
    struct quoted_error error = error_to_quote(snapshot, findings);
    enum severity worst = worst_severity(findings);
    const struct finding *first = FIND(finding, findings, finding->severity == worst);
    if (worst == SEVERITY_ERROR)
        return (struct verdict){VERDICT_FAILED, first->summary, error};
    if (has_failed(snapshot, error))
        return verdict_of_failure(snapshot, findings, error);
    if (worst == SEVERITY_WARNING)
        return (struct verdict){VERDICT_DEGRADED, first->summary, error};
    const char *doubt = why_not_ok(snapshot, findings);
    return (struct verdict){doubt ? VERDICT_UNKNOWN : VERDICT_OK, doubt, error};
}
