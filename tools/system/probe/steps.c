#include "system/probe/steps.h"

#include "knowledge/statuses.h"

#include <dlfcn.h>

const struct step_kind step_kinds[] = {
    {"context", .run = run_context_step},
    {"kernel", "libcudart", .run = run_kernel_step},
    {"cublas", "libcublas", NULL, "no shared cuBLAS is loaded", run_cublas_step},
    {"cudnn", "libcudnn", "libcudnn_* libcublas libcublasLt libnvrtc libnvrtc-builtins",
     "no shared cuDNN is loaded", run_cudnn_step},
    {"nvrtc", "libnvrtc", "libnvrtc-builtins", "no shared NVRTC is loaded", run_nvrtc_step},
    {0},
};

void step_fail(struct step_state *state, int error, const char *detail)
{
    state->error = error;
    state->detail = detail;
    longjmp(state->failure, 1);
}

void *function_in(struct step_state *state, void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        step_fail(state, 0, format("the library has no %s", name));
    return function;
}

int call_by_name(struct step_state *state, void *library, const char *name,
                 const uintptr_t arguments[14])
{
    vendor_function *function = function_in(state, library, name);
    const uintptr_t *a = arguments;
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                    a[13]);
}

void check_status(struct step_state *state, const char *function, int status, bool is_cuda_status)
{
    if (status)
        step_fail(state, is_cuda_status ? status : 0,
                  format("%s returned %s", function,
                         is_cuda_status ? cuda_status_text(status) : format("%d", status)));
}

uint64_t upload(struct step_state *state, const void *data, size_t size)
{
    uint64_t memory = 0;
    DRIVER("cuMemAlloc_v2", &memory, size);
    DRIVER("cuMemcpyHtoD_v2", memory, data, size);
    return memory;
}

/* The primary context is the one that every runtime and library shares. */
void run_context_step(struct step_state *state)
{
    void *context = NULL;
    DRIVER("cuDevicePrimaryCtxRetain", &context, state->device);
    DRIVER("cuCtxSetCurrent", context);
    state->detail = "created the primary context";
}
