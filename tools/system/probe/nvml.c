/* What NVML says of each GPU. It needs no context, so it answers even where the GPU is full. */
#include "system/probe/steps.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdlib.h>

#define MOST_HOLDERS 256
#define NVML(name, ...) TRY(state->subject, name, __VA_ARGS__)

/* From 1, in CUDA_VISIBLE_DEVICES; 0 if that hides the GPU. */
static size_t place_among_visible(unsigned index, const char *uuid)
{
    string_list entries = split(getenv("CUDA_VISIBLE_DEVICES"), ",");
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        if (isdigit((unsigned char)*entry) ? leading_number(entry) == (int)index
                                           : *entry && starts_with(uuid, entry))
            return i + 1;
    }
    return entries.count ? 0 : index + 1;
}

static void tell_holders(struct step_state *state, void *device)
{
    static const char *const names[] = {"nvmlDeviceGetComputeRunningProcesses_v3",
                                        "nvmlDeviceGetComputeRunningProcesses_v2"};
    struct {
        unsigned pid;
        unsigned long long bytes;
        unsigned instances[2];
    } holders[MOST_HOLDERS];
    unsigned count = MOST_HOLDERS;
    const char *name = names[!dlsym(state->subject, names[0])];
    if (!dlsym(state->subject, name) || NVML(name, device, &count, holders) != 0)
        return;
    for (unsigned i = 0; i < count && i < MOST_HOLDERS; i++)
        SAY("holder\t%u\t%llu\n", holders[i].pid,
            holders[i].bytes == ~0ULL ? 0 : holders[i].bytes >> 20);
}

static void tell_model(struct step_state *state, void *device)
{
    char name[96] = "";
    int major = 0, minor = 0;
    if (!dlsym(state->subject, "nvmlDeviceGetName") ||
        NVML("nvmlDeviceGetName", device, name, sizeof name - 1))
        return;
    if (dlsym(state->subject, "nvmlDeviceGetCudaComputeCapability"))
        NVML("nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
    SAY("model\t%d\t%s\n", major * 10 + minor, name);
}

static void tell_gpus(struct step_state *state, bool with_holders)
{
    unsigned count = 0;
    state->subject = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!state->subject || NVML("nvmlInit_v2", 0) || NVML("nvmlDeviceGetCount_v2", &count))
        return;
    for (unsigned index = 0; index < count; index++) {
        void *device = NULL;
        struct {
            unsigned long long total, free, used;
        } memory = {0};
        int mode = 0;
        char uuid[96] = "";
        if (NVML("nvmlDeviceGetHandleByIndex_v2", index, &device))
            continue;
        NVML("nvmlDeviceGetMemoryInfo", device, &memory);
        NVML("nvmlDeviceGetComputeMode", device, &mode);
        if (dlsym(state->subject, "nvmlDeviceGetUUID"))
            NVML("nvmlDeviceGetUUID", device, uuid, sizeof uuid - 1);
        SAY("use\t%u\t%zu\t%llu\t%llu\t%d\n", index, place_among_visible(index, uuid),
            memory.total >> 20, memory.free >> 20, mode);
        tell_model(state, device);
        if (with_holders)
            tell_holders(state, device);
    }
}

void tell_gpu_list(struct step_state *state)
{
    tell_gpus(state, false);
}

void tell_gpu_use(struct step_state *state)
{
    tell_gpus(state, true);
}
