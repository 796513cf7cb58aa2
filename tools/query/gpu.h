/* The CUDA runtimes that went to the driver. A static one shows only by what it asks for. */
#ifndef QUERY_GPU_H
#define QUERY_GPU_H

#include "model/symptom.h"

/* The release of the newest; with `counts_idle`, or else of one that is only loaded. */
const char *runtime_release_in_use(const struct process_group *group, bool counts_idle);

struct runtime {
    const char *release, *file;
};

/* One that is of a newer CUDA major than the driver, and so gave up. Its release is NULL if there
 * is none. */
struct runtime runtime_newer_than_driver(const struct process_group *group,
                                         const struct library *driver);
/* The newest static runtime, by the release that each file with kernels was built with. */
struct runtime newest_static_runtime(const struct process_group *group);
/* With no file to look at: the CUDA that the machine's driver supports. NULL unless it is known,
 * and the missing symbol is the driver's. */
const char *driver_cuda_version_in_log(const struct symptom *symptom);
/* The libcuda and the kernel module are of different releases, either way round. */
bool mismatches_kernel_module(const struct symptom *symptom);
bool is_driver_older_than_runtime(const struct symptom *symptom);
/* The CUDA that the driver supports, or NULL. */
const char *driver_cuda_version(const struct process_group *group);
gpu_list gpus_of(const struct process_group *group);
/* 0 if no GPU is known. */
long oldest_gpu(const struct process_group *group);
bool is_too_new_for_driver(const struct process_group *group, const struct framework *framework);

#endif
