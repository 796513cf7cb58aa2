/* The probe child: cudatrace, run again as `cudatrace --probe VERB LABEL=VALUE...`. It replies in
 * lines of tab-separated fields, which probe.c reads:
 *
 *   driver              "driver" STATUS VERSION, and "gpu" CAPABILITY NAME for each
 *   verify[-shared]     "begin" STEP GPU PATH and "end" STATUS ERROR MICROSECONDS DETAIL around
 *                       each step, and at last "finished"
 *   version             "version" VERSION
 *   gpu-list, gpu-use   "use" INDEX PLACE TOTAL FREE MODE MIG, "model" CAPABILITY NAME, and for
 *                       gpu-use "process" PID MEGABYTES
 *   load                for each path "loading", and then "loaded" or "error" TEXT; its arguments
 *                       are those of probe_load
 *   backtrace           runs its arguments as a command; "stack" JSON if that crashes, and "signal"
 *                       NUMBER if a signal ends it
 *
 * STEP=PATH names a step's library, and each needs=PATH just before it is loaded first. After a
 * crash, done=COUNT and crashed="STEP GPU" tell a new child where the verification stopped. */
#include "system/probe/probe.h"

#include "model/schema.h"
#include "system/probe/steps.h"
#include "system/stacks/tracer.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct task {
    string_list arguments;
    int steps_already_reported; /* by earlier children; counts down */
    bool spares_exclusive_gpus;
    struct step_state state;
};

static const char *argument_labelled(const struct task *task, const char *label)
{
    return after(FIND(argument, task->arguments, equal(until(argument, "="), label)), "=");
}

/* Loads the "needs" that stand just before the label. A failure shows when the library loads. */
static void load_needs_of(const struct task *task, const char *label)
{
    string_list needs = {0};
    EACH (argument, task->arguments) {
        if (equal(until(argument, "="), label))
            break;
        if (starts_with(argument, "needs="))
            PUSH(needs, after(argument, "="));
        else
            needs.count = 0;
    }
    EACH (need, needs)
        dlopen(need, RTLD_LAZY);
}

/* False if the step failed. */
static bool run_step(struct task *task, const struct step_kind *kind)
{
    struct step_state *state = &task->state;
    state->error = 0;
    state->library = NULL;
    state->path = argument_labelled(task, kind->name);
    if (setjmp(state->failure) != 0)
        return false;
    if (state->path) {
        load_needs_of(task, kind->name);
        state->library = load_or_fail(state, state->path);
    }
    kind->run(state);
    return true;
}

/* True if the step passed. With a `skip_reason`, it is reported and not run. A step that an earlier
 * child reported is not reported again, and is run again only if the later steps build on it. */
static bool run_and_report_step(struct task *task, const struct step_kind *kind, int gpu,
                                const char *skip_reason)
{
    if (task->steps_already_reported > 0) {
        task->steps_already_reported--;
        bool is_prerequisite = kind == &driver_step || kind == &gpu_steps[0],
             has_crashed = has_string(task->arguments, format("crashed=%s %d", kind->name, gpu));
        return is_prerequisite && !skip_reason && !has_crashed && run_step(task, kind);
    }
    REPLY("begin\t%s\t%d\t%s\n", kind->name, gpu,
          printable(or_else(argument_labelled(task, kind->name), "")));
    double started = monotonic_seconds();
    enum step_status status = STEP_SKIPPED;
    if (!skip_reason)
        status = run_step(task, kind) ? STEP_PASSED : STEP_FAILED;
    REPLY("end\t%d\t%d\t%ld\t%s\n", status, skip_reason ? 0 : task->state.error,
          (long)((monotonic_seconds() - started) * 1e6),
          printable(replace_all(or_else(skip_reason, task->state.detail), "\n", " ")));
    return status == STEP_PASSED;
}

/* GPUs count from 1 here. With an `obstacle`, every step is skipped for that reason. */
static void verify_gpu(struct task *task, int gpu, const char *obstacle)
{
    struct step_state *state = &task->state;
    if (!obstacle) {
        choose_gpu(state, gpu - 1);
        if (task->spares_exclusive_gpus && has_exclusive_mode(state))
            obstacle = "the GPU allows one process at a time, and another process of this run may "
                       "be using it; run cudatrace verify later";
    }
    for (const struct step_kind *kind = gpu_steps; kind->name; kind++) {
        const char *skip_reason =
            or_else(obstacle, argument_labelled(task, kind->name) ? NULL : kind->if_absent);
        if (!run_and_report_step(task, kind, gpu, skip_reason) && kind == &gpu_steps[0])
            obstacle = or_else(obstacle, "there is no context");
    }
    if (!obstacle && gpu < state->gpu_count) /* the last GPU's context ends with the process */
        CALL_IF_PRESENT(state->driver, "cuDevicePrimaryCtxRelease", state->device);
}

static void verify(struct task *task)
{
    task->steps_already_reported = leading_number(argument_labelled(task, "done"));
    if (!run_and_report_step(task, &driver_step, 0, NULL))
        verify_gpu(task, 0, "the driver step failed");
    else
        for (int gpu = 1; gpu <= task->state.gpu_count; gpu++)
            verify_gpu(task, gpu, NULL);
    REPLY("finished\n");
}

static void load_in_order(string_list paths)
{
    EACH (path, paths) {
        REPLY("loading\n");
        if (dlopen(path + 1,
                   (path == LAST(paths) ? RTLD_NOW : RTLD_LAZY) | (*path == '+' ? RTLD_GLOBAL : 0)))
            REPLY("loaded\n");
        else
            REPLY("error\t%s\n", printable(dlerror()));
    }
}

static void reply_stack(void *unused, int signal, struct thread_stack *stack)
{
    (void)unused;
    if (is_crash_signal(signal))
        REPLY("stack\t%s", json_line(thread_to_json(stack), JSON_COMPACT));
}

/* Where ptrace is refused, the command runs without it. */
static void run_under_ptrace(string_list command)
{
    int gate[2];
    pid_t child = command.count && pipe2(gate, O_CLOEXEC) == 0 ? fork() : -1;
    if (child < 0)
        return;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close(gate[1]);
        if (read(gate[0], &(char){0}, 1) == 0)
            execv(command.items[0], null_terminated(command));
        _exit(127);
    }
    attach_to_tree(child);
    close(gate[1]);
    int status = follow_tree(child, reply_stack, NULL);
    if (WIFSIGNALED(status))
        REPLY("signal\t%d\n", WTERMSIG(status));
}

int probe_main(int count, char **arguments)
{
    static struct task task;
    for (int i = 1; i < count; i++)
        PUSH(task.arguments, arguments[i]);
    const char *verb = count > 0 ? arguments[0] : NULL;
    task.spares_exclusive_gpus = equal(verb, "verify-shared");
    task.state.lists_processes = equal(verb, "gpu-use");
    task.state.driver_path = argument_labelled(&task, "driver");
    if (starts_with(verb, "verify"))
        verify(&task);
    else if (equal(verb, "driver"))
        run_step(&task, &driver_step);
    else if (equal(verb, "version"))
        run_step(&task, &(struct step_kind){verb, .run = reply_version});
    else if (matches_any(verb, "gpu-list gpu-use"))
        run_step(&task, &(struct step_kind){verb, .run = reply_gpus});
    else if (equal(verb, "load"))
        load_in_order(task.arguments);
    else if (equal(verb, "backtrace"))
        run_under_ptrace(task.arguments);
    _exit(0); /* skips the libraries' destructors, which can crash */
}
