/* The probe child. Its arguments are "LABEL=PATH"; its answers are tab-separated lines. */
#include "base/child.h"
#include "knowledge/releases.h"
#include "system/probe/probe.h"
#include "system/probe/steps.h"

#include <dlfcn.h>
#include <unistd.h>

enum { COMPUTE_MODE = 20, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_GPUS = 64 };

struct task {
    string_list arguments;
    int steps_to_pass_over; /* an earlier child has reported them */
    bool spares_exclusive_gpus;
    int gpu_count;
    struct step_state state;
};

static const char *path_labelled(const struct task *task, const char *label)
{
    EACH (argument, task->arguments)
        if (equal(until(argument, "="), label))
            return after(argument, "=");
    return NULL;
}

/* Loads the labelled library, after the "needs" that stand just before it. */
static void *load_labelled(struct task *task, const char *label, const char *fallback)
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
    const char *path = path_labelled(task, label);
    for (size_t i = 0; path && i < needs.count; i++)
        dlopen(needs.items[i], RTLD_LAZY);
    void *handle = path || fallback ? dlopen(or_else(path, fallback), RTLD_LAZY) : NULL;
    if (!handle && (path || fallback))
        step_fail(&task->state, 0, format("%s", dlerror()));
    return handle;
}

static int attribute_of(struct step_state *state, int attribute)
{
    int value = 0;
    if (dlsym(state->driver, "cuDeviceGetAttribute"))
        TRY(state->driver, "cuDeviceGetAttribute", &value, attribute, state->device);
    return value;
}

static void choose_gpu(struct step_state *state, int ordinal)
{
    state->device = ordinal;
    if (dlsym(state->driver, "cuDeviceGet"))
        TRY(state->driver, "cuDeviceGet", &state->device, ordinal);
    state->capability =
        attribute_of(state, CAPABILITY_MAJOR) * 10 + attribute_of(state, CAPABILITY_MINOR);
}

static void start_driver(struct task *task)
{
    struct step_state *state = &task->state;
    state->driver = load_labelled(task, "driver", "libcuda.so.1");
    int version = 0, count = 0;
    if (dlsym(state->driver, "cuDriverGetVersion"))
        TRY(state->driver, "cuDriverGetVersion", &version);
    int status = TRY(state->driver, "cuInit", 0);
    SAY("driver\t%d\t%d\n", status, version);
    check_status(state, "cuInit", status, true);
    DRIVER("cuDeviceGetCount", &count);
    string_list names = {0};
    for (int ordinal = 0; ordinal < count && ordinal < MOST_GPUS; ordinal++) {
        char name[256] = "GPU";
        choose_gpu(state, ordinal);
        if (dlsym(state->driver, "cuDeviceGetName"))
            TRY(state->driver, "cuDeviceGetName", name, sizeof name - 1, state->device);
        SAY("gpu\t%d\t%s\n", state->capability, printable(name));
        add_unique(&names, format("%s (sm_%d)", name, state->capability));
        task->gpu_count++;
    }
    if (count <= 0)
        step_fail(state, 100, "the driver sees no GPU");
    state->detail =
        format("supports CUDA %s; sees %d x %s",
               or_else(release_of_api_version(version), "unknown"), count, join_prose(names));
}

static bool attempt(struct task *task, const struct step_kind *kind)
{
    task->state.error = 0;
    if (setjmp(task->state.failure) != 0)
        return false;
    if (!kind) {
        start_driver(task);
        return true;
    }
    task->state.subject = load_labelled(task, kind->name, NULL);
    kind->run(&task->state);
    return true;
}

/* A NULL `kind` is the driver's step. With `skip_reason`, the step is only reported. */
static bool take_step(struct task *task, const struct step_kind *kind, int gpu,
                      const char *skip_reason)
{
    const char *name = kind ? kind->name : "driver";
    if (task->steps_to_pass_over > 0) {
        task->steps_to_pass_over--;
        bool is_foundation = !kind || kind == step_kinds;
        return is_foundation && !skip_reason &&
               !has_string(task->arguments, format("crashed=%s %d", name, gpu)) &&
               attempt(task, kind);
    }
    SAY("begin\t%s\t%d\t%s\n", name, gpu, printable(or_else(path_labelled(task, name), "")));
    double started = monotonic_seconds();
    bool passed = !skip_reason && attempt(task, kind);
    SAY("end\t%d\t%d\t%ld\t%s\n",
        skip_reason ? STEP_SKIPPED
        : passed    ? STEP_PASSED
                    : STEP_FAILED,
        skip_reason ? 0 : task->state.error, (long)((monotonic_seconds() - started) * 1e6),
        printable(replace_all(or_else(skip_reason, task->state.detail), "\n", " ")));
    return passed;
}

static void verify_gpu(struct task *task, int gpu, const char *obstacle)
{
    if (!obstacle) {
        choose_gpu(&task->state, gpu - 1);
        if (task->spares_exclusive_gpus && attribute_of(&task->state, COMPUTE_MODE))
            obstacle = "the GPU admits one process, and another of the run may hold it; run "
                       "cudatrace verify later";
    }
    for (const struct step_kind *kind = step_kinds; kind->name; kind++) {
        const char *skip_reason =
            or_else(obstacle, path_labelled(task, kind->name) ? NULL : kind->if_absent);
        if (!take_step(task, kind, gpu, skip_reason) && kind == step_kinds)
            obstacle = or_else(obstacle, "there is no context");
    }
    if (!obstacle && dlsym(task->state.driver, "cuDevicePrimaryCtxRelease") &&
        gpu < task->gpu_count)
        call_by_name(&task->state, task->state.driver, "cuDevicePrimaryCtxRelease",
                     (const uintptr_t[14]){(uintptr_t)task->state.device});
}

static void verify(struct task *task)
{
    task->steps_to_pass_over = leading_number(path_labelled(task, "done"));
    if (!take_step(task, NULL, 0, NULL))
        verify_gpu(task, 0, "the driver step failed");
    else
        for (int gpu = 1; gpu <= task->gpu_count; gpu++)
            verify_gpu(task, gpu, NULL);
    SAY("finished\n");
}

static void tell_version(struct task *task)
{
    if (setjmp(task->state.failure) != 0)
        return;
    task->state.subject = load_labelled(task, "subject", NULL);
    const char *version = call_for_version(&task->state, path_labelled(task, "subject"));
    if (version)
        SAY("version\t%s\n", version);
}

static void load_in_order(string_list paths)
{
    void *handle = NULL;
    EACH (path, paths)
        handle = dlopen(path + 1, (path == LAST(paths) ? RTLD_NOW : RTLD_LAZY) |
                                      (*path == '+' ? RTLD_GLOBAL : 0));
    if (handle)
        SAY("loaded\n");
    else
        SAY("error\t%s\n", printable(dlerror()));
}

int probe_main(int count, char **arguments)
{
    static struct task task;
    for (int i = 1; i < count; i++)
        PUSH(task.arguments, arguments[i]);
    const char *verb = count > 0 ? arguments[0] : NULL;
    task.spares_exclusive_gpus = equal(verb, "verify-shared");
    if (starts_with(verb, "verify"))
        verify(&task);
    else if (equal(verb, "driver"))
        attempt(&task, NULL);
    else if (equal(verb, "version"))
        tell_version(&task);
    else if (equal(verb, "gpu-use"))
        attempt(&task, &(struct step_kind){"use", .run = tell_gpu_use});
    else if (equal(verb, "gpu-list"))
        attempt(&task, &(struct step_kind){"list", .run = tell_gpu_list});
    else if (equal(verb, "load"))
        load_in_order(task.arguments);
    _exit(0); /* vendor destructors have nothing to tell us, and can crash */
}
