/* Work that a run did untraced, so that finding no fault in it proves nothing. */
#include "diagnose/verdict.h"

#include "knowledge/launchers.h"
#include "knowledge/libraries.h"

static bool has_loaded_cuda(const struct snapshot *snapshot)
{
    return ANY(group, snapshot->groups,
               ANY(library, group->libraries, is_cuda_library(library->name)));
}

static bool is_known_utility(const struct untraced_program *program)
{
    const char *name = base_name(program->path);
    return tool_kind_of(name) || matches_any(name, QUERY_TOOLS) ||
           (matches_any(program->path, "/bin/* /sbin/* /lib* /usr/bin/* /usr/sbin/* /usr/lib*") &&
            !program->can_run_commands);
}

/* An untraced container, first program, interpreter or program with CUDA code may always have done
 * the run's GPU work. Any other, such as ssh or a logger, only if no traced process used CUDA. */
static bool may_have_done_the_work(const struct snapshot *snapshot,
                                   const struct untraced_program *program)
{
    const char *name = base_name(program->path);
    if (program->reason == UNTRACED_LAUNCHER)
        return matches_any(name, CONTAINER_LAUNCHERS) ? !program->has_cuda_in_child
                                                      : !has_loaded_cuda(snapshot);
    if (program->has_traced_child) /* it passed the preload on, as a static launcher does */
        return false;
    if (program->is_first || program->has_cuda_code || matches_any(name, INTERPRETERS))
        return true;
    return !is_known_utility(program) && !has_loaded_cuda(snapshot);
}

static const char *why_untraced(const struct untraced_program *program)
{
    static const char *const reasons[] = {
        [UNTRACED_UNKNOWN] = "could not be traced",
        [UNTRACED_NO_PRELOAD] = "ran without the shim in LD_PRELOAD, so it was not traced",
        [UNTRACED_STATIC] = "is linked statically, so it was not traced",
        [UNTRACED_SETUID] = "is setuid, so it was not traced; run cudatrace inside it",
        [UNTRACED_MUSL] = "is built for musl, so it was not traced"};
    const char *name = base_name(program->path);
    if (program->reason != UNTRACED_LAUNCHER)
        return format("%s %s", name, reasons[program->reason]);
    return format("what %s ran was not traced; run cudatrace %s", name,
                  matches_any(name, CONTAINER_LAUNCHERS) ? "inside the container"
                                                         : "in its command");
}

/* A process that a signal kills writes no last record, and only `cudatrace run` sees it end. */
static bool has_unrecorded_ending(const struct snapshot *snapshot)
{
    bool is_run_over = has_ended(run_ending_of(snapshot));
    return snapshot->source == SOURCE_TRACE &&
           ANY(group, snapshot->groups,
               group->ending.kind == ENDING_UNKNOWN && !has_ended(group->run_ending) &&
                   (group->is_first ||
                    (!is_run_over && !group->is_fork &&
                     !ANY(other, snapshot->groups, other->ending.kind == ENDING_RUNNING))));
}

const char *blind_spot_of(const struct snapshot *snapshot)
{
    const struct untraced_program *program =
        FIND(each, snapshot->untraced, may_have_done_the_work(snapshot, each));
    if (program)
        return why_untraced(program);
    if (snapshot->blind_spot)
        return snapshot->blind_spot;
    return has_unrecorded_ending(snapshot) ? UNRECORDED_ENDING : NULL;
}
