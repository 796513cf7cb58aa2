/* The probe child. Its arguments are "LABEL=PATH"; its answers are tab-separated lines. */
#include "support/child.h"
#include "cuda/releases.h"
#include "probe/probe.h"
#include "probe/steps.h"

#include <dlfcn.h>
#include <unistd.h>

enum { COMPUTE_MODE = 20, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, MOST_GPUS = 64 };

struct errand {
    string_list arguments;
    int steps_to_pass_over; /* an earlier child has reported them */
    bool spares_exclusive_gpus;
    int gpu_count;
    struct bench bench;
};

#define SAY(...) dprintf(CHILD_MESSAGE_DESCRIPTOR, __VA_ARGS__)

static const char *path_labelled(const struct errand *errand, const char *label)
{
    EACH (argument, errand->arguments)
        if (equal(until(argument, "="), label))
            return after(argument, "=");
    return NULL;
}

/* Loads the labelled library, after the "needs" that stand just before it. */
static void *load_labelled(struct errand *errand, const char *label, const char *fallback)
{
    string_list needs = {0};
    EACH (argument, errand->arguments) {
        if (equal(until(argument, "="), label))
            break;
        if (starts_with(argument, "needs="))
            PUSH(needs, after(argument, "="));
        else
            needs.count = 0;
    }
    const char *path = path_labelled(errand, label);
    for (size_t i = 0; path && i < needs.count; i++)
        dlopen(needs.items[i], RTLD_LAZY);
    void *handle = path || fallback ? dlopen(or_else(path, fallback), RTLD_LAZY) : NULL;
    if (!handle && (path || fallback))
        step_fail(&errand->bench, 0, format("%s", dlerror()));
    return handle;
}

static int attribute_of(struct bench *bench, int attribute)
{
    int value = 0;
    if (dlsym(bench->driver, "cuDeviceGetAttribute"))
        TRY(bench->driver, "cuDeviceGetAttribute", &value, attribute, bench->device);
    return value;
}

static void choose_gpu(struct bench *bench, int ordinal)
{
    bench->device = ordinal;
    if (dlsym(bench->driver, "cuDeviceGet"))
        TRY(bench->driver, "cuDeviceGet", &bench->device, ordinal);
    bench->capability =
        attribute_of(bench, CAPABILITY_MAJOR) * 10 + attribute_of(bench, CAPABILITY_MINOR);
}

static void start_driver(struct errand *errand)
{
    struct bench *bench = &errand->bench;
    bench->driver = load_labelled(errand, "driver", "libcuda.so.1");
    int version = 0, count = 0;
    if (dlsym(bench->driver, "cuDriverGetVersion"))
        TRY(bench->driver, "cuDriverGetVersion", &version);
    int status = TRY(bench->driver, "cuInit", 0);
    SAY("driver\t%d\t%d\n", status, version);
    check_status(bench, "cuInit", status, true);
    DRIVER("cuDeviceGetCount", &count);
    string_list names = {0};
    for (int ordinal = 0; ordinal < count && ordinal < MOST_GPUS; ordinal++) {
        char name[256] = "GPU";
        choose_gpu(bench, ordinal);
        if (dlsym(bench->driver, "cuDeviceGetName"))
            TRY(bench->driver, "cuDeviceGetName", name, sizeof name - 1, bench->device);
        SAY("gpu\t%d\t%s\n", bench->capability, printable(name));
        add_unique(&names, format("%s (sm_%d)", name, bench->capability));
        errand->gpu_count++;
    }
    if (count <= 0)
        step_fail(bench, 100, "the driver sees no GPU");
    bench->detail =
        format("supports CUDA %s; sees %d x %s",
               or_else(release_of_api_version(version), "unknown"), count, join_prose(names));
}

static bool attempt(struct errand *errand, const struct step_kind *kind)
{
    errand->bench.error = 0;
    if (setjmp(errand->bench.failure) != 0)
        return false;
    if (!kind) {
        start_driver(errand);
        return true;
    }
    errand->bench.subject = load_labelled(errand, kind->name, NULL);
    kind->run(&errand->bench);
    return true;
}

/* A NULL `kind` is the driver's step. With `skip_reason`, the step is only reported. */
static bool take_step(struct errand *errand, const struct step_kind *kind, int gpu,
                      const char *skip_reason)
{
    const char *name = kind ? kind->name : "driver";
    if (errand->steps_to_pass_over > 0) {
        errand->steps_to_pass_over--;
        bool is_foundation = !kind || kind == step_kinds;
        return is_foundation && !skip_reason &&
               !has_string(errand->arguments, format("crashed=%s %d", name, gpu)) &&
               attempt(errand, kind);
    }
    SAY("begin\t%s\t%d\t%s\n", name, gpu, printable(or_else(path_labelled(errand, name), "")));
    double started = monotonic_seconds();
    bool passed = !skip_reason && attempt(errand, kind);
    SAY("end\t%d\t%d\t%ld\t%s\n",
        skip_reason ? STEP_SKIPPED
        : passed    ? STEP_PASSED
                    : STEP_FAILED,
        skip_reason ? 0 : errand->bench.error, (long)((monotonic_seconds() - started) * 1e6),
        printable(replace_all(or_else(skip_reason, errand->bench.detail), "\n", " ")));
    return passed;
}

static void verify_gpu(struct errand *errand, int gpu, const char *obstacle)
{
    if (!obstacle) {
        choose_gpu(&errand->bench, gpu - 1);
        if (errand->spares_exclusive_gpus && attribute_of(&errand->bench, COMPUTE_MODE))
            obstacle = "the GPU admits one process, and the program may still hold it; run "
                       "cudatrace verify later";
    }
    for (const struct step_kind *kind = step_kinds; kind->name; kind++) {
        const char *skip_reason =
            or_else(obstacle, path_labelled(errand, kind->name) ? NULL : kind->if_absent);
        if (!take_step(errand, kind, gpu, skip_reason) && kind == step_kinds)
            obstacle = or_else(obstacle, "there is no context");
    }
    if (!obstacle && dlsym(errand->bench.driver, "cuDevicePrimaryCtxRelease") &&
        gpu < errand->gpu_count)
        call_by_name(&errand->bench, errand->bench.driver, "cuDevicePrimaryCtxRelease",
                     (const uintptr_t[14]){(uintptr_t)errand->bench.device});
}

static void verify(struct errand *errand)
{
    errand->steps_to_pass_over = leading_number(path_labelled(errand, "done"));
    if (!take_step(errand, NULL, 0, NULL))
        verify_gpu(errand, 0, "the driver step failed");
    else
        for (int gpu = 1; gpu <= errand->gpu_count; gpu++)
            verify_gpu(errand, gpu, NULL);
    SAY("finished\n");
}

static void tell_version(struct errand *errand)
{
    if (setjmp(errand->bench.failure) != 0)
        return;
    errand->bench.subject = load_labelled(errand, "subject", NULL);
    const char *version = call_for_version(&errand->bench, path_labelled(errand, "subject"));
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
    static struct errand errand;
    for (int i = 1; i < count; i++)
        PUSH(errand.arguments, arguments[i]);
    const char *task = count > 0 ? arguments[0] : NULL;
    errand.spares_exclusive_gpus = equal(task, "verify-shared");
    if (starts_with(task, "verify"))
        verify(&errand);
    else if (equal(task, "driver"))
        attempt(&errand, NULL);
    else if (equal(task, "version"))
        tell_version(&errand);
    else if (equal(task, "load"))
        load_in_order(errand.arguments);
    _exit(0); /* vendor destructors have nothing to tell us, and can crash */
}
