#include "query/gpu.h"

#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "query/driver_errors.h"

const char *runtime_release_in_use(const struct process_group *group, bool counts_idle)
{
    const char *newest = NULL;
    EACH (request, group->requests) {
        const char *release = NULL;
        const struct library *by =
            is_driver_library(request->name) && equal(library_stem(request->by), "libcudart")
                ? library_at(group, request->by)
                : NULL;
        if (by)
            release = or_else(by->version, cuda_releases_of(by->name).first);
        EACH (symbol, request->symbols)
            if (!by && starts_with(symbol, "cuGetProcAddress@") && !is_cuda_library(request->by))
                release = release_of_api_version(leading_number(after(symbol, "@")));
        newest = release && compare_versions(release, newest) > 0 ? release : newest;
    }
    const struct library *idle = counts_idle && !newest ? loaded_library(group, "libcudart") : NULL;
    return idle ? or_else(idle->version, cuda_releases_of(idle->name).first) : newest;
}

struct runtime newest_static_runtime(const struct process_group *group)
{
    struct runtime newest = {0};
    EACH (library, group->libraries) {
        const char *release =
            library->device_code.count ? cuda_releases_of(library->name).first : NULL;
        /* A program links to NCCL and the like, and may never call them. */
        bool is_programs_own = !is_cuda_library(library->name) || library->rule == SEARCH_PROGRAM;
        if (!release && is_programs_own && library->ptx.count)
            release = release_of_ptx_version(after(FIRST(library->ptx), " "));
        if (release && compare_versions(release, newest.release) > 0)
            newest = (struct runtime){release, library->path};
    }
    return newest;
}

/* Bindings ask for newer functions too, but go on to start the driver. */
static bool holds_runtime(const struct process_group *group, const char *path)
{
    const struct library *file = library_at(group, path);
    if (is_cuda_library(path) || (file && file->device_code.count))
        return true;
    return !driver_init(group) &&
           ANY(request, group->requests,
               equal(request->by, path) &&
                   ANY(symbol, request->symbols, starts_with(symbol, "cuDriverGetVersion")));
}

struct runtime runtime_newer_than_driver(const struct process_group *group,
                                         const struct library *driver)
{
    const struct driver_error *refusal = logged_refusal(group);
    if (refusal && contains(refusal->reason, " < "))
        return (struct runtime){
            release_of_api_version(leading_number(after(refusal->reason, " < "))), refusal->by};
    /* A runtime asks for each function by the version that it was built with. */
    EACH (request, group->requests) {
        if (request->outcome != OUTCOME_FAILED || !driver->driver_release)
            continue;
        EACH (symbol, request->symbols) {
            const char *release = release_of_api_version(leading_number(after(symbol, "@")));
            if (leading_number(release) > leading_number(driver->driver_release) &&
                holds_runtime(group, request->by))
                return (struct runtime){release, request->by};
        }
    }
    return (struct runtime){0};
}

const char *driver_cuda_version_in_log(const struct symptom *symptom)
{
    bool is_drivers = symptom->files_not_inspected && !symptom->fault->is_direct &&
                      release_of_driver_symbol(symptom->fault->symbol);
    return is_drivers ? release_of_driver(symptom->machine->module_version) : NULL;
}

bool mismatches_kernel_module(const struct symptom *symptom)
{
    return symptom->status == STATUS_MISMATCH || symptom->status == STATUS_COMPAT_UNSUPPORTED;
}

bool is_driver_older_than_runtime(const struct symptom *symptom)
{
    const char *level = symptom->file->driver_release;
    return symptom->status == STATUS_INSUFFICIENT_DRIVER ||
           (symptom->release && level && !driver_runs_runtime(level, symptom->release));
}

const char *driver_cuda_version(const struct process_group *group)
{
    const struct library *driver = driver_in_use(group);
    const char *answer = group->driver ? group->driver->release : NULL;
    return or_else(
        or_else(answer, driver ? driver->driver_release : NULL),
        or_else(release_of_driver(group->machine->module_version), group->assumed_driver));
}

gpu_list gpus_of(const struct process_group *group)
{
    if (group->assumed_gpus.count)
        return group->assumed_gpus;
    return group->driver ? group->driver->gpus : visible_gpus_if_alike(group->gpu_uses);
}

long oldest_gpu(const struct process_group *group)
{
    long oldest = 0;
    gpu_list gpus = gpus_of(group);
    EACH (gpu, gpus)
        oldest = !oldest || gpu->capability < oldest ? gpu->capability : oldest;
    return oldest;
}

bool is_too_new_for_driver(const struct process_group *group, const struct framework *framework)
{
    const char *level = driver_cuda_version(group);
    return level && framework->cuda && !driver_runs_runtime(level, framework->cuda);
}
