/* Copies a traced process's standard error, and the errors in its driver's log, into its group. */
#include "collect/trace_steps.h"

#include "collect/replay.h"
#include "knowledge/libraries.h"
#include "knowledge/statuses.h"
#include "log/decode.h"
#include "log/gpu_errors.h"

/* The first file on the stack that is not the driver, the runtime, or the C library (whose
 * pthread_once they start through). */
static const char *caller_of(const struct traced_process *process,
                             const struct traced_driver_error *error)
{
    EACH_ROW (address, error->callers) {
        const char *path = object_at(process, *address);
        if (!matches_any(library_stem(path), "libcuda libcudart libc libc-* libpthread*"))
            return path;
    }
    return NULL;
}

/* True if the process made a dlopen after its first `opens`. The interpreter's modules do not
 * count, as it loads some to print a traceback. CUDA too loads its parts, to describe an error. */
static bool has_load_after(const struct traced_process *process, long opens, bool counts_cuda_loads)
{
    long later = opens >= 0 ? process->opens - opens : 0;
    for (size_t i = process->events.count; later > 0 && i-- > 0;) {
        const struct event *event = process->events.items[i];
        if (event->request.kind != REQUEST_DLOPEN)
            continue;
        later--;
        bool is_cuda_load = comes_with_driver(event->request.name) ||
                            is_cuda_library(object_at(process, event->caller));
        if (!is_interpreter_module(event->request.name) && (counts_cuda_loads || !is_cuda_load))
            return true;
    }
    return false;
}

static int earliest_first(const void *left, const void *right)
{
    long first = ((const struct traced_driver_error *)left)->serial,
         second = ((const struct traced_driver_error *)right)->serial;
    return (first > second) - (first < second);
}

void add_error_output(struct process_group *group, const struct traced_process *process)
{
    if (process->output.length)
        group->output = decode_log((struct bytes){process->output.data, process->output.length});
    if (process->redirected_output.length)
        group->redirected_output = decode_log(
            (struct bytes){process->redirected_output.data, process->redirected_output.length});
    group->lacks_end_of_output = process->lacks_end_of_output;
    group->continued_after_output =
        group->output && has_load_after(process, process->opens_at_output, true);
    group->end_order = ended_badly(process->ending) ? process->end_order : 0;
    group->has_driver_log = process->has_driver_log;

    const struct traced_driver_error *first_fault =
        FIND(logged, process->driver_errors,
             cuda_status(parse_driver_error(logged->text)->status)->is_kernel_bug);
    SORT(process->driver_errors, earliest_first);
    EACH (logged, process->driver_errors) {
        struct driver_error *error = parse_driver_error(logged->text);
        error->by = caller_of(process, logged);
        error->count = logged->count;
        error->has_later_load = has_load_after(process, logged->opens, false);
        const struct cuda_status *status = cuda_status(error->status);
        bool is_new_attempt = error->status && !status->is_routine && !status->is_kernel_bug;
        if (group->output && logged->serial > process->serial_at_output && is_new_attempt)
            group->continued_after_output = true;
        if (logged == first_fault)
            group->first_kernel_fault = error;
        merge_driver_error(&group->driver_errors, error);
    }
}
