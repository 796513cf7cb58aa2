/* CUDA releases, drivers and GPUs. A release is text, "12.4"; NULL is unknown. */
#pragma once

#include "base/text.h"

/* The major that a fix installs where nothing shows which one the machine can run. */
#define OLDEST_CUDA_IN_WIDE_USE 12

int newest_known_cuda_major(void);
/* "12.4" for 12040. */
const char *release_of_api_version(long version);
/* The newest release that a driver supports. */
const char *release_of_driver(const char *driver_version);
/* The first driver that has all of a release's functions. */
const char *driver_for_release(const char *release);
/* The oldest driver on which that release's runtime starts; from CUDA 11, one for each major. */
const char *minimum_driver_for_runtime(const char *release);
bool driver_runs_runtime(const char *driver_release, const char *runtime_release);
/* The release that added the function to libcuda. */
const char *release_of_driver_symbol(const char *symbol);
/* The newest release that added one of the functions whose names the data has, as C strings. */
const char *newest_release_named_in(struct bytes data);
/* Whether a driver library has the function. For any but libcuda, this is a guess from the name. */
bool driver_exports(const char *soname, const char *driver_version, const char *symbol);
const char *release_of_ptx_version(const char *isa);
/* The releases that compile for a GPU (90 for 9.0). One that is still supported has no last. */
const char *first_release_for_gpu(long capability);
const char *last_release_for_gpu(long capability);
bool release_has_dropped_gpu(const char *release, long capability);
/* A forward-compatibility driver works only on data-centre GPUs. */
bool is_only_in_data_centres(long capability);
/* The first cuDNN that has dropped that GPU, or NULL. */
const char *first_cudnn_without(long capability);

/* `target` is "sm_90a" or "compute_80"; `cuda` is the driver's release, or NULL. */
bool target_runs_on(const char *target, long capability, const char *cuda);
