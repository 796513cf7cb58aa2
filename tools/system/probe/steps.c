#include "system/probe/steps.h"

#include "knowledge/releases.h"

enum { COMPUTE_MODE = 20, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 }; /* CUdevice_attribute */
enum { MOST_GPUS = 64, ERROR_NO_DEVICE = 100 };

static int attribute_of(struct step_state *state, int attribute)
{
    int value = 0;
    CALL_IF_PRESENT(state->driver, "cuDeviceGetAttribute", &value, attribute, state->device);
    return value;
}

bool has_exclusive_mode(struct step_state *state)
{
    return attribute_of(state, COMPUTE_MODE) != 0;
}

void choose_gpu(struct step_state *state, int ordinal)
{
    state->device = ordinal;
    CALL_IF_PRESENT(state->driver, "cuDeviceGet", &state->device, ordinal);
    state->capability =
        attribute_of(state, CAPABILITY_MAJOR) * 10 + attribute_of(state, CAPABILITY_MINOR);
}

static void run_driver_step(struct step_state *state)
{
    state->driver = state->library ? state->library : load_or_fail(state, "libcuda.so.1");
    int version = 0, count = 0;
    CALL_IF_PRESENT(state->driver, "cuDriverGetVersion", &version);
    int status = CALL(state->driver, "cuInit", 0);
    REPLY("driver\t%d\t%d\n", status, version);
    check_status(state, "cuInit", status, true);
    CHECK_DRIVER("cuDeviceGetCount", &count);
    string_list names = {0};
    for (int ordinal = 0; ordinal < count && ordinal < MOST_GPUS; ordinal++) {
        char name[256] = "GPU";
        choose_gpu(state, ordinal);
        CALL_IF_PRESENT(state->driver, "cuDeviceGetName", name, sizeof name - 1, state->device);
        REPLY("gpu\t%d\t%s\n", state->capability, printable(name));
        add_unique(&names, format("%s (sm_%d)", name, state->capability));
        state->gpu_count++;
    }
    if (count <= 0)
        step_fail(state, ERROR_NO_DEVICE, "the driver sees no GPU");
    state->detail =
        format("supports CUDA %s; sees %d x %s",
               or_else(release_of_api_version(version), "unknown"), count, join_prose(names));
}

/* The primary context is the one that every runtime and library shares. */
static void run_context_step(struct step_state *state)
{
    void *context = NULL;
    CHECK_DRIVER("cuDevicePrimaryCtxRetain", &context, state->device);
    CHECK_DRIVER("cuCtxSetCurrent", context);
    state->detail = "created the primary context";
}

const struct step_kind driver_step = {"driver", .run = run_driver_step};

const struct step_kind gpu_steps[] = {
    {"context", .run = run_context_step},
    {"kernel", run_kernel_step, .stem = "libcudart"},
    {"cublas", run_cublas_step, "libcublas", NULL, "no shared cuBLAS is loaded"},
    {"cudnn", run_cudnn_step, "libcudnn",
     "libcudnn_* libcublas libcublasLt libnvrtc libnvrtc-builtins", "no shared cuDNN is loaded"},
    {"nvrtc", run_nvrtc_step, "libnvrtc", "libnvrtc-builtins", "no shared NVRTC is loaded"},
    {0},
};
