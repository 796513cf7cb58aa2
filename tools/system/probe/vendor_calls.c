/* Calls NVIDIA's libraries from the probe child. No CUDA header is needed: each function is found
 * by name, and takes only integers and pointers. */
#include "system/probe/steps.h"

#include "knowledge/statuses.h"

void step_fail(struct step_state *state, int error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    state->detail = vformat_text(format, arguments);
    va_end(arguments);
    state->error = error;
    longjmp(state->failure, 1);
}

void *load_or_fail(struct step_state *state, const char *path)
{
    void *handle = dlopen(path, RTLD_LAZY);
    if (!handle)
        step_fail(state, 0, "%s", dlerror());
    return handle;
}

void *function_in(struct step_state *state, void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (!function)
        step_fail(state, 0, "the library has no %s", name);
    return function;
}

int call_by_name(struct step_state *state, void *library, const char *name,
                 const uintptr_t arguments[19])
{
    typedef uintptr_t word;
    int (*function)(word, word, word, word, word, word, word, word, word, word, word, word, word,
                    word, word, word, word, word, word) = function_in(state, library, name);
    const uintptr_t *a = arguments;
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12],
                    a[13], a[14], a[15], a[16], a[17], a[18]);
}

void check_status(struct step_state *state, const char *function, int status, bool is_cuda_status)
{
    if (status)
        step_fail(state, is_cuda_status ? status : 0, "%s returned %s", function,
                  is_cuda_status ? cuda_status_text(status) : format("%d", status));
}

uint64_t upload(struct step_state *state, const void *data, size_t size)
{
    uint64_t memory = 0;
    CHECK_DRIVER("cuMemAlloc_v2", &memory, size);
    CHECK_DRIVER("cuMemcpyHtoD_v2", memory, data, size);
    return memory;
}
