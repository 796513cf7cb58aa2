/* Under `doctor`, a framework that did not reach the GPU always has a finding that says why. */
#include "diagnose/select.h"

#include "diagnose/gpu_usage.h"
#include "diagnose/impact/impact.h"
#include "query/run_errors.h"

static bool can_explain(const struct finding *finding, const struct framework_run *run)
{
    if (run->device == DEVICE_FAILED)
        return finding->severity == SEVERITY_ERROR && !run->seconds_allowed;
    return says_why_on_cpu(finding);
}

static void describe_run(struct finding *finding, const struct framework_run *run,
                         const char *error)
{
    if (run->seconds_allowed) {
        headline(finding, "%s did not finish %s in %ld seconds", run->title,
                 run->is_import ? "its import" : "a tiny computation", run->seconds_allowed);
        advise(finding, NULL,
               "on a slow disk, allow more with CUDATRACE_PROBE_SECONDS; if nvidia-smi hangs too, "
               "the fault is the driver's or the GPU's");
    } else if (run->device == DEVICE_CPU) {
        headline(finding, "%s chose the CPU, and nothing seen here says why", run->title);
        advise(finding, NULL, "run cudatrace verify, which tries the GPU without it");
    } else if (error) {
        headline(finding, "%s failed with an error that no known CUDA fault explains: %s",
                 run->title, shortened_line(error));
        advise(finding, NULL,
               "start from that error; for its traceback, use %s in a short script of your own",
               run->title);
    } else {
        headline(finding, "%s failed, and gave no error", run->title);
        advise(finding, NULL, "run cudatrace verify, which tries the GPU without it");
    }
}

static struct finding *unexplained_run(const struct framework_run *run, struct process_group *group)
{
    bool has_failed = run->device == DEVICE_FAILED;
    const struct failure *failure = failure_of(group);
    struct symptom *symptom =
        NEW(struct symptom, SYMPTOM_MESSAGE, group, group->machine,
            .quote = failure ? failure->text : NULL,
            .evidence.by_itself = has_failed ? IMPACT(FATAL, "the computation failed")
                                             : IMPACT(SURVIVED, "it ran on the CPU"));
    set_impact(symptom);
    struct finding *finding =
        NEW(struct finding, CAUSE_UNEXPLAINED, .support = SUPPORT_GUESS, .impact = symptom->impact,
            .severity = has_failed ? SEVERITY_ERROR : SEVERITY_WARNING, .group = group,
            .merge_key = run->package);
    PUSH(finding->symptoms, symptom);
    describe_run(finding, run, symptom->quote);
    if (group->ending.kind == ENDING_SIGNAL && !run->seconds_allowed)
        add_evidence(finding, "signal", "%s", strsignal((int)group->ending.number));
    return finding;
}

void explain_framework_run(const struct framework_run *run, struct process_group *group,
                           finding_list *findings)
{
    if (run->device == DEVICE_GPU || run->device == DEVICE_NONE)
        return;
    struct finding *finding = FIND(each, *findings, can_explain(each, run));
    if (!finding)
        finding = PUSH(*findings, unexplained_run(run, group));
    PUSH(finding->framework_runs, run);
}
