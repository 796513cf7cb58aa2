/* Asks NVML about each GPU, in the probe child. NVML needs no context, so it answers even if the
 * GPU's memory is full. */
#include "system/probe/steps.h"

#include <ctype.h>
#include <stdlib.h>

#define MOST_PROCESSES 256
#define MOST_DEVICES 64
#define MIG_ENABLED 1
#define NVML(name, ...) CALL(state->library, name, __VA_ARGS__)
#define NVML_IF_PRESENT(name, ...) CALL_IF_PRESENT(state->library, name, __VA_ARGS__)

/* A GPU, or one of its MIG instances. An instance has its GPU's index. */
struct device {
    void *handle;
    unsigned index;
    char uuid[96], name[96];
    bool is_split; /* MIG is on, so programs get an instance and not the whole GPU */
    LIST(struct device) instances;
};
typedef LIST(struct device) device_list;

static struct device *describe_device(struct step_state *state, void *handle, unsigned index)
{
    struct device *device = NEW(struct device, handle, .index = index);
    NVML_IF_PRESENT("nvmlDeviceGetUUID", handle, device->uuid, sizeof device->uuid - 1);
    NVML_IF_PRESENT("nvmlDeviceGetName", handle, device->name, sizeof device->name - 1);
    return device;
}

static void add_mig_instances(struct step_state *state, struct device *gpu)
{
    unsigned mode = 0, pending_mode = 0, count = 0;
    NVML_IF_PRESENT("nvmlDeviceGetMigMode", gpu->handle, &mode, &pending_mode);
    gpu->is_split = mode == MIG_ENABLED;
    if (gpu->is_split)
        NVML_IF_PRESENT("nvmlDeviceGetMaxMigDeviceCount", gpu->handle, &count);
    for (unsigned i = 0; i < count && i < MOST_DEVICES; i++) {
        void *handle = NULL;
        if (NVML_IF_PRESENT("nvmlDeviceGetMigDeviceHandleByIndex", gpu->handle, i, &handle) == 0)
            PUSH(gpu->instances, describe_device(state, handle, gpu->index));
    }
}

/* What CUDA's numbers stand for, in their order: each entry is an index of NVML's, or the start of
 * a UUID. This goes by CUDA_VISIBLE_DEVICES, and takes CUDA's indexes to be NVML's. */
static string_list order_by_variable(device_list gpus)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    return visible ? split(visible, ",") : MAP_TO_STRINGS(gpu, gpus, format("%u", gpu->index));
}

/* NVML numbers GPUs by their PCI address. CUDA puts the fastest first, leaves out those that the
 * process may not open, and counts a MIG instance in place of its GPU. */
static bool may_differ_in_order(device_list gpus, unsigned count)
{
    bool is_by_address = equal(getenv("CUDA_DEVICE_ORDER"), "PCI_BUS_ID");
    return gpus.count != count ||
           ANY(gpu, gpus,
               gpu->is_split || (!is_by_address && !equal(gpu->name, gpus.items[0]->name)));
}

/* As NVML writes it, without the "GPU-" or "MIG-". */
static const char *uuid_text(const unsigned char bytes[16])
{
    struct builder text = {0};
    for (int i = 0; i < 16; i++)
        append(&text, format("%s%02x", i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "", bytes[i]));
    return built(&text);
}

/* The UUID of each of CUDA's devices, in its order; empty if the driver does not say. */
static string_list order_by_driver(struct step_state *state)
{
    string_list uuids = {0};
    int count = 0;
    void *driver = dlopen(or_else(state->driver_path, "libcuda.so.1"), RTLD_LAZY);
    if (!driver || CALL_IF_PRESENT(driver, "cuInit", 0) != 0)
        return uuids;
    CALL_IF_PRESENT(driver, "cuDeviceGetCount", &count);
    for (int ordinal = 0; ordinal < count && ordinal < MOST_DEVICES; ordinal++) {
        unsigned char bytes[16] = {0};
        int device = ordinal;
        CALL_IF_PRESENT(driver, "cuDeviceGet", &device, ordinal);
        /* Under MIG, only the second version gives the instance's own UUID. */
        if (CALL_IF_PRESENT(driver, "cuDeviceGetUuid_v2", bytes, device) != 0 &&
            CALL_IF_PRESENT(driver, "cuDeviceGetUuid", bytes, device) != 0)
            return (string_list){0};
        PUSH(uuids, format("GPU-%s", uuid_text(bytes)));
    }
    return uuids;
}

static bool is_named_by(const struct device *device, const char *entry)
{
    if (isdigit((unsigned char)*entry))
        return !starts_with(device->uuid, "MIG-") && leading_number(entry) == (int)device->index;
    return matches_any(entry, "GPU-?* MIG-?*") &&
           starts_with(after(device->uuid, "-"), after(entry, "-"));
}

/* The device's number in CUDA, from 1; 0 if it is hidden. */
static size_t place_in(string_list order, const struct device *device)
{
    for (size_t i = 0; i < order.count; i++)
        if (is_named_by(device, order.items[i]))
            return i + 1;
    return 0;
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

/* `device` is the GPU itself, or one of its instances, which has its own memory and processes. */
static void reply_device(struct step_state *state, const struct device *gpu,
                         const struct device *device, size_t place)
{
    struct {
        unsigned long long total, free, used;
    } memory = {0};
    int mode = 0, major = 0, minor = 0;
    NVML("nvmlDeviceGetMemoryInfo", device->handle, &memory);
    NVML("nvmlDeviceGetComputeMode", device->handle, &mode);
    NVML_IF_PRESENT("nvmlDeviceGetCudaComputeCapability", gpu->handle, &major, &minor);
    REPLY("use\t%u\t%zu\t%llu\t%llu\t%d\t%d\n", gpu->index, place, memory.total >> 20,
          memory.free >> 20, mode, gpu->is_split);
    if (*gpu->name)
        REPLY("model\t%d\t%s\n", major * 10 + minor, *device->name ? device->name : gpu->name);
    if (state->lists_processes)
        reply_processes(state, device->handle);
}

static void reply_gpu(struct step_state *state, const struct device *gpu, string_list order)
{
    if (!ANY(instance, gpu->instances, place_in(order, instance)))
        reply_device(state, gpu, gpu, place_in(order, gpu));
    EACH (instance, gpu->instances)
        if (place_in(order, instance))
            reply_device(state, gpu, instance, place_in(order, instance));
}

void reply_gpus(struct step_state *state)
{
    unsigned count = 0;
    device_list gpus = {0};
    state->library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!state->library || NVML("nvmlInit_v2", 0) || NVML("nvmlDeviceGetCount_v2", &count))
        return;
    for (unsigned index = 0; index < count; index++) {
        void *handle = NULL;
        if (NVML("nvmlDeviceGetHandleByIndex_v2", index, &handle) == 0)
            add_mig_instances(state, PUSH(gpus, describe_device(state, handle, index)));
    }
    string_list order = order_by_variable(gpus);
    /* Starting the driver is slow, so it is asked only where a GPU's processes may get the blame.
     * If it does not answer, no GPU is better than the wrong one. */
    if (state->lists_processes && may_differ_in_order(gpus, count) &&
        ANY(entry, order, !matches_any(entry, "GPU-* MIG-[0-9a-f]*"))) {
        order = order_by_driver(state);
        if (!order.count)
            return;
    }
    EACH (gpu, gpus)
        reply_gpu(state, gpu, order);
}
