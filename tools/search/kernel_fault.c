/* Kernels run in the background, so a fault in one is reported to whoever calls CUDA next. With
 * CUDA_LAUNCH_BLOCKING=1 it is reported to the launch itself. */
#include "search/searcher.h"

#include "knowledge/statuses.h"
#include "query/run_errors.h"

static bool has_kernel_fault(const struct run *run)
{
    return ANY(group, run->snapshot->groups, group->first_kernel_fault) ||
           ANY(error, find_run_errors(run->snapshot).fatal,
               error->failure->source >= ERROR_SOURCE_MISUSE);
}

static void show_calling_line(struct finding *finding, const struct run *run)
{
    const struct process_error *error = FIRST(find_run_errors(run->snapshot).fatal);
    const struct frame *frame = error ? raising_frame(error->failure) : NULL;
    if (frame)
        add_evidence(finding, "raised", "in %s, line %ld, the first call that checked for an error",
                     frame->file, frame->line);
}

struct finding *locate_kernel_fault(struct searcher *searcher)
{
    const struct lead *lead = searcher->leads.items[0];
    if (!has_kernel_fault(&searcher->first->run))
        return NULL;
    struct candidate *blocking =
        new_candidate(lead, CAUSE_KERNEL_FAULT, "CUDA_LAUNCH_BLOCKING=1", NULL);
    blocking->fix = variable_fix("CUDA_LAUNCH_BLOCKING", "1");
    const struct rerun *rerun = try_with(searcher, lead, blocking);
    if (rerun->outcome == RERUN_PASSED || !rerun->run.snapshot)
        return NULL;
    const struct process_group *group =
        FIND(each, rerun->run.snapshot->groups,
             each->first_kernel_fault && each->first_kernel_fault->by);
    if (!group) {
        add_unique(
            &searcher->log->not_tried,
            "naming the file whose launch failed, which needs the log of driver 575 or newer");
        return NULL;
    }
    struct finding *finding = blocking->finding;
    const struct driver_error *error = group->first_kernel_fault;
    const struct library *file = library_at(group, error->by);
    finding->culprit = finding->needed_by = error->by;
    finding->library = PUSH(finding->libraries, base_name(error->by));
    headline(finding, "the kernel that failed was launched by %s%s", finding->library,
             if_known(", of ", file ? package_text(file) : NULL, ""));
    add_evidence(finding, "file", "%s", error->by);
    add_evidence(finding, "seen", "with CUDA_LAUNCH_BLOCKING=1, its %s got the first error, %s",
                 or_else(error->call, "call"), cuda_status_text(error->status));
    show_calling_line(finding, &rerun->run);
    advise(finding, NULL, "%s", causes[CAUSE_KERNEL_FAULT].fix);
    return finding;
}
