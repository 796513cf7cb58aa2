#include "cli/computing.h"

#include "bundle/storage.h"
#include "cli/launch.h"
#include "system/probe/probe.h"
#include "trace/store.h"

#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#define USUAL_SECONDS 60
#define SECONDS_TO_COLLECT 30
#define TRACE_MARK "trace\t"

struct child start_computing(const struct computation *computation, bool is_prepared,
                             const char *interpreter, string_list environment)
{
    string_list arguments = LIST_OF(string_list, own_executable());
    PUSH(arguments, COMPUTE_FLAG);
    PUSH(arguments, computation_program(computation, is_prepared));
    PUSH(arguments, interpreter);
    return start_child(arguments, environment, NULL, NULL);
}

struct snapshot *finish_computing(struct child child, struct framework_run *run)
{
    double seconds = probe_time_limit(USUAL_SECONDS);
    struct child_result result = finish_child(child, seconds + SECONDS_TO_COLLECT);
    const char *path = after(result.messages, TRACE_MARK);
    struct snapshot *snapshot = path ? load_snapshot_beside(path) : NULL;
    if (!snapshot && !result.timed_out)
        fail("%s could not be traced; set CUDATRACE_DIR to a directory with room", run->title);
    if (path) {
        unlink(path);
        unlink(format("%s" SNAPSHOT_SUFFIX, path));
    }
    run->device = starts_with(result.messages, "gpu\n")   ? DEVICE_GPU
                  : starts_with(result.messages, "cpu\n") ? DEVICE_CPU
                                                          : DEVICE_FAILED;
    bool was_alarmed = snapshot && ANY(group, snapshot->groups,
                                       group->run_ending.kind == ENDING_SIGNAL &&
                                           group->run_ending.number == SIGALRM);
    run->seconds_allowed =
        run->device == DEVICE_FAILED && (was_alarmed || !snapshot) ? (long)seconds : 0;
    return snapshot ? snapshot : NEW(struct snapshot, .source = SOURCE_TRACE);
}

int compute_traced(const char *program, const char *interpreter)
{
    string_list command = LIST_OF(string_list, interpreter);
    PUSH(command, "-c");
    PUSH(command, program);
    /* Nobody would read a pipe meanwhile, and the trace keeps no error that goes to /dev/null. */
    int sink = (int)syscall(SYS_memfd_create, "output", 0);
    dup2(sink, STDOUT_FILENO);
    dup2(sink, STDERR_FILENO);
    close(sink);
    struct launched result =
        launch((struct launch){command, .keeps_stderr_clean = true, .is_brief = true,
                               .seconds = (unsigned)probe_time_limit(USUAL_SECONDS)});
    if (result.trace_path)
        dprintf(CHILD_MESSAGE_DESCRIPTOR, TRACE_MARK "%s", result.trace_path);
    return 0;
}
