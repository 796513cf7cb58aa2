#include "diagnose/gpu_usage.h"

#include "diagnose/impact/impact.h"
#include "diagnose/verdict.h"
#include "knowledge/libraries.h"
#include "query/driver_errors.h"
#include "query/gpu.h"
#include "query/packages.h"

#include <dlfcn.h>

static bool has_one_gpu(const struct process_group *group)
{
    return group->gpu_uses.count ? group->gpu_uses.count == 1
                                 : group->machine->gpu_models.count == 1;
}

/* How the process could have made a context, and ended it, without the shim seeing that; or NULL.
 */
static const char *way_past_shim(const struct process_group *group)
{
    const struct library *driver = driver_in_use(group);
    const struct request *init = driver_init(group);
    if (group->gap >= GAP_PROCESS)
        return "the trace lacks part of the run";
    if (!driver || driver->is_stub || (init && init->init_status) ||
        (!init && logged_refusal(group)))
        return NULL;
    if (equal(variable_of(group->variables, "CUDATRACE_DRIVER_CALLS"), "0"))
        return "CUDATRACE_DRIVER_CALLS=0 hides the driver's calls";
    if (init && !group->watches_contexts)
        return "the release that wrote this trace did not record contexts";
    if (group->files_not_inspected && !init)
        return "its files could not be read";
    const struct library *file = FIND(library, group->libraries,
                                      library->can_make_context || library->wraps_dlopen ||
                                          (library->calls_driver && !init));
    if (file)
        return format(
            "%s reaches the driver past the shim, and had no context when the process ended",
            base_name(file->path));
    if (ANY(request, group->requests,
            request->is_in_other_namespace || (request->dlopen_flags & RTLD_DEEPBIND)))
        return "a library that was opened with dlmopen or RTLD_DEEPBIND reaches the driver past "
               "the shim, and had no context when the process ended";
    return NULL;
}

static const char *doubt_about(const struct snapshot *snapshot)
{
    if (snapshot->pid)
        return ANY(group, snapshot->groups, group->is_mapping_gpu)
                   ? "it has started the driver, and has no context now"
                   : snapshot->blind_spot;
    EACH (group, snapshot->groups) {
        const char *way = group->is_audit ? NULL : way_past_shim(group);
        if (way)
            return way;
    }
    return blind_spot_of(snapshot);
}

static int by_number(const void *left, const void *right)
{
    return compare_versions(left, right);
}

struct gpu_usage gpu_usage_of(const struct snapshot *snapshot)
{
    struct gpu_usage usage = {.knows_numbers = true};
    EACH (group, snapshot->groups)
        EACH (context, group->contexts) {
            bool is_numbered = !context->device_file || has_one_gpu(group);
            add_unique(&usage.gpus,
                       is_numbered ? format("%ld", context->gpu) : context->device_file);
            usage.knows_numbers &= is_numbered;
        }
    SORT(usage.gpus, by_number);
    bool has_run =
        snapshot->source == SOURCE_TRACE || snapshot->pid || snapshot->framework_runs.count;
    if (usage.gpus.count)
        usage.answer = GPU_USED;
    else if (has_run && !(usage.doubt = doubt_about(snapshot)))
        usage.answer = GPU_NOT_USED;
    return usage;
}

bool says_why_on_cpu(const struct finding *finding)
{
    static const enum cause others[] = {CAUSE_NOT_RECORDED, CAUSE_FILES_REPLACED,
                                        CAUSE_KNOWN_BAD_VERSION, CAUSE_SLOW_START};
    if (FIND_ROW(cause, others, *cause == finding->cause))
        return false;
    return finding->severity > SEVERITY_NOTE || causes[finding->cause].is_machine_wide ||
           finding->cause == CAUSE_CPU_ONLY_BUILD || finding->cause == CAUSE_BAD_SETTING;
}

/* True if the process had both a GPU and the code to use one. */
static bool could_have_used_gpu(const struct process_group *group)
{
    return has_started_driver(group) ||
           (group->machine->gpu_models.count &&
            ANY(library, group->libraries, is_cuda_library(library->name)));
}

static void describe_unused_gpu(struct finding *finding, const struct snapshot *snapshot,
                                struct gpu_usage usage, bool has_cause)
{
    bool has_loaded_cuda = ANY(group, snapshot->groups,
                               ANY(library, group->libraries, is_cuda_library(library->name)));
    if (usage.doubt) {
        headline(finding, "the program was not seen to use a GPU, though it may have");
        add_evidence(finding, "why", "%s", usage.doubt);
        advise(finding, NULL,
               "watch nvidia-smi while it runs, which lists each process that has a context");
        return;
    }
    if (ANY(group, snapshot->groups, has_started_driver(group)))
        headline(finding,
                 "the program did not use a GPU: it started the driver, and made no context");
    else
        headline(finding, "the program did not use a GPU: it %s",
                 has_loaded_cuda ? "never got the driver started" : "loaded no CUDA library");
    if (has_cause)
        advise(finding, NULL, "fix the fault above");
    else if (has_loaded_cuda)
        advise(finding, NULL,
               "if it should, give it its option for the GPU, or move its model and data there");
    else
        advise(finding, NULL,
               "install the program's CUDA build, or the package that adds its GPU backend, and "
               "give it its option for the GPU");
}

void add_unused_gpu(const struct snapshot *snapshot, finding_list *findings)
{
    if (snapshot->source != SOURCE_TRACE || snapshot->has_failed ||
        !ended_well(run_ending_of(snapshot)))
        return;
    struct gpu_usage usage = gpu_usage_of(snapshot);
    finding_list reasons = FILTER(finding, *findings, says_why_on_cpu(finding));
    struct process_group *group = FIND(each, snapshot->groups, could_have_used_gpu(each));
    if (usage.answer == GPU_USED ||
        !(snapshot->requires_gpu || (group && !usage.doubt && !reasons.count)))
        return;
    group = group ?: main_group(snapshot) ?: NEW(struct process_group, .machine = NEW(struct machine, 0));
    struct symptom *symptom =
        NEW(struct symptom, SYMPTOM_MESSAGE, group, group->machine,
            .evidence.by_itself = snapshot->requires_gpu
                                      ? IMPACT(FATAL, "--require-gpu was given")
                                      : IMPACT(MINOR, "it may be meant to run on the CPU"));
    set_impact(symptom);
    struct finding *finding = NEW(
        struct finding, CAUSE_GPU_NOT_USED, .support = SUPPORT_OBSERVED, .impact = symptom->impact,
        .severity = snapshot->requires_gpu ? SEVERITY_ERROR : SEVERITY_NOTE, .group = group);
    PUSH(finding->symptoms, symptom);
    describe_unused_gpu(finding, snapshot, usage, reasons.count);
    EACH (reason, usage.doubt ? (finding_list){0} : reasons) {
        reason->impact = IMPACT_FATAL;
        reason->severity = SEVERITY_ERROR;
    }
    PUSH(*findings, finding);
}
