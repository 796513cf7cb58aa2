/* The symptoms of a run that printed no error for them: a crash, a wait, a slow start or a known
 * bug. A rank's lack of a GPU is here too, since only the job as a whole shows it. */
#include "diagnose/symptoms/sources.h"

#include "base/pattern.h"
#include "diagnose/impact/impact.h"
#include "query/driver_errors.h"
#include "query/gpu.h"
#include "query/process.h"

#include <signal.h>

static struct symptom *add(symptom_list *symptoms, enum symptom_kind kind,
                           struct process_group *group, const struct library *file,
                           struct impact impact)
{
    return PUSH(*symptoms,
                NEW(struct symptom, kind, group, group->machine, file ? file->name : NULL, file,
                    .may_be_fine = !(kind & (SYMPTOM_CRASH | SYMPTOM_WAIT)),
                    .evidence.by_itself = impact));
}

/* A fault that the rules find in the same process may be why it crashed, and comes first. */
static struct impact impact_of_crash(const struct process_group *group,
                                     const struct process_error *error)
{
    bool has_said_why = error && group->crash->signal == SIGABRT &&
                        (error->messages.count || error->failure->topic >= TOPIC_LOADING);
    if (has_said_why)
        return IMPACT(HARMLESS, "the program aborted because of the error that it printed");
    if (ended_well(group->run_ending))
        return driver_in_use(group) || group->python
                   ? IMPACT(SURVIVED, "the run went on without this process")
                   : IMPACT(MINOR, "a helper crashed, and the run went on");
    return group->crash->capture ? IMPACT(FATAL, "the same loads crash in a probe")
                                 : IMPACT(MAYBE_FATAL, "the process crashed here");
}

static struct impact impact_of_wait(const struct run_errors *errors,
                                    const struct process_group *group)
{
    const struct wait *wait = group->wait;
    if (!is_stall(wait))
        return IMPACT(HARMLESS, "something is at work, and the wait will end");
    if (group->ending.kind == ENDING_RUNNING)
        return wait->kind == WAIT_STALE_LOCK && !wait->is_inferred
                   ? IMPACT(FATAL, "nothing here will remove the lock")
                   : IMPACT(SURVIVED, "the wait may still end");
    if (ended_well(group->run_ending) ||
        ANY(error, errors->fatal, error->group != group && !error->group->is_first))
        return IMPACT(HARMLESS, "the process was stopped because the rest of the run had ended");
    return IMPACT(MAYBE_FATAL, "the process was stopped while it waited");
}

static long count_ranks_on_host(const struct snapshot *snapshot, const struct process_group *group)
{
    struct map ranks = {0};
    EACH (other, snapshot->groups)
        if (equal(job_step_of(other->variables), job_step_of(group->variables)))
            EACH (member, other->members)
                if (member->rank >= 0 && equal(member->host, group->members.items[0]->host))
                    map_add(&ranks, format("%ld", member->rank));
    return (long)ranks.count;
}

static void add_rank_without_gpu(const struct snapshot *snapshot, struct process_group *group,
                                 const struct process_error *error, symptom_list *symptoms)
{
    const char *line =
        FIND(each, split(error->failure->full_text, "\n"),
             has_match(each, bad_ordinal_pattern) || has_match(each, shared_gpu_pattern));
    if (!line && !ANY(logged, group->driver_errors, logged->status == STATUS_INVALID_DEVICE))
        return;
    struct symptom *symptom =
        add(symptoms, SYMPTOM_RANK, group, NULL, IMPACT(FATAL, "the rank failed with this error"));
    group->ranks_on_host = count_ranks_on_host(snapshot, group);
    symptom->quote = line;
    symptom->evidence.error_match = MATCH_MAIN_LINE;
}

void add_activity(const struct snapshot *snapshot, const struct run_errors *errors,
                  struct process_group *group, symptom_list *symptoms)
{
    const struct process_error *error = fatal_error_of(errors, group);
    if (group->crash && (group->crash->frames.count || group->crash->load))
        add(symptoms, SYMPTOM_CRASH, group, NULL, impact_of_crash(group, error));
    if (group->wait)
        add(symptoms, SYMPTOM_WAIT, group, NULL, impact_of_wait(errors, group));
    if (error && has_rank(group))
        add_rank_without_gpu(snapshot, group, error, symptoms);
}

/* A framework loads many of NVIDIA's libraries that it never calls, and some, such as cuFile, have
 * only PTX for a recent GPU. They count only if cuBLAS lacks native code too. cuDNN always counts.
 */
static bool is_minor_part_of_toolkit(const struct process_group *group,
                                     const struct library *library, const struct gpu *gpu)
{
    const struct library *cublas = loaded_library(group, "libcublas");
    return is_cuda_library(library->name) && !starts_with(library->name, "libcudnn") && cublas &&
           cublas->device_code.count && !lacks_native_code(group, cublas, gpu);
}

/* The driver loads its compiler only when its cache lacks the code. Healthy JAX and NCCL make it do
 * that too. */
static void add_compiled_ptx(struct process_group *group, symptom_list *symptoms)
{
    if (!loaded_library(group, PTX_COMPILER) || has_logged_lack_of_code(group))
        return;
    struct impact impact = why_jit_cache_is_off(group)
                               ? IMPACT(SURVIVED, "the driver compiles at every start")
                               : IMPACT(MINOR, "the driver keeps what it compiled");
    EACH (gpu, gpus_of(group))
        EACH (library, group->libraries)
            if (!library->has_no_kernels && fitting_ptx(library, gpu) &&
                !is_minor_part_of_toolkit(group, library, gpu))
                add(symptoms, SYMPTOM_PTX_COMPILED, group, library, impact)->gpu = gpu;
}

static bool has_conditions_of(const struct known_bug *bug, const struct process_group *group)
{
    const struct library *cublas = loaded_library(group, "libcublas");
    return (!bug->first_cublas ||
            (cublas && compare_versions(cublas->version, bug->first_cublas) >= 0)) &&
           (!bug->needs_several_gpus || group->contexts.count > group->members.count);
}

static void add_known_bugs(struct process_group *group, symptom_list *symptoms)
{
    for (const struct known_bug *bug = known_bugs; bug < known_bugs + known_bug_count; bug++) {
        const struct library *file = NULL;
        EACH (stem, split(bug->stems, " "))
            file = file ?: loaded_library(group, stem);
        const struct gpu *gpu = FIND(each, gpus_of(group),
                                     !bug->first_gpu || (each->capability >= bug->first_gpu &&
                                                         each->capability <= bug->last_gpu));
        if (!file || !gpu || !has_conditions_of(bug, group))
            continue;
        struct symptom *symptom =
            add(symptoms, SYMPTOM_KNOWN_BUG, group, file,
                bug->is_rare ? IMPACT(MINOR, "few programs make the affected call")
                             : IMPACT(SURVIVED, "results may be wrong, with no error"));
        symptom->bug = bug;
        symptom->gpu = gpu;
    }
}

void add_slow_and_wrong(const struct snapshot *snapshot, struct process_group *group,
                        symptom_list *symptoms)
{
    if (snapshot->source == SOURCE_TRACE)
        add_compiled_ptx(group, symptoms);
    add_known_bugs(group, symptoms);
}
