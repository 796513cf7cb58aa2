/* Asks NVML about each GPU, in the probe child. NVML needs no context, so it answers even if the
 * GPU's memory is full. */
#include "system/probe/steps.h"

#include <ctype.h>
#include <stdlib.h>

#define MOST_PROCESSES 256
#define NVML(name, ...) CALL(state->library, name, __VA_ARGS__)

/* The GPU's position in CUDA_VISIBLE_DEVICES, from 1; 0 if that variable hides it. */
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

static void reply_processes(struct step_state *state, void *device)
{
    struct {
        unsigned pid;
        unsigned long long bytes;
        unsigned instances[2];
    } processes[MOST_PROCESSES];
    unsigned count = MOST_PROCESSES;
    const char *name = "nvmlDeviceGetComputeRunningProcesses_v3";
    if (!dlsym(state->library, name))
        name = "nvmlDeviceGetComputeRunningProcesses_v2";
    if (CALL_IF_PRESENT(state->library, name, device, &count, processes) != 0)
        return;
    for (unsigned i = 0; i < count && i < MOST_PROCESSES; i++)
        REPLY("process\t%u\t%llu\n", processes[i].pid,
              processes[i].bytes == ~0ULL ? 0 : processes[i].bytes >> 20);
}

static void reply_model(struct step_state *state, void *device)
{
    char name[96] = "";
    int major = 0, minor = 0;
    if (CALL_IF_PRESENT(state->library, "nvmlDeviceGetName", device, name, sizeof name - 1) != 0)
        return;
    CALL_IF_PRESENT(state->library, "nvmlDeviceGetCudaComputeCapability", device, &major, &minor);
    REPLY("model\t%d\t%s\n", major * 10 + minor, name);
}

void reply_gpus(struct step_state *state)
{
    unsigned count = 0;
    state->library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!state->library || NVML("nvmlInit_v2", 0) || NVML("nvmlDeviceGetCount_v2", &count))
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
        CALL_IF_PRESENT(state->library, "nvmlDeviceGetUUID", device, uuid, sizeof uuid - 1);
        REPLY("use\t%u\t%zu\t%llu\t%llu\t%d\n", index, place_among_visible(index, uuid),
              memory.total >> 20, memory.free >> 20, mode);
        reply_model(state, device);
        if (state->lists_processes)
            reply_processes(state, device);
    }
}
