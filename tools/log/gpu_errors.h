/* Finds the lines of a log that report an error of CUDA or the GPU, known message or not. */
#pragma once

#include "model/snapshot.h"

/* The first line near the end of the output that reports a failed CUDA call, or NULL. */
const char *first_cuda_error(const char *output);
/* The first line near the end that reports a CUDA error, or else any error about the GPU, or NULL.
 * Warnings, and errors that healthy programs print too, do not count. */
const char *first_gpu_error(const char *output);
/* Like first_gpu_error(), for all that comes before the last `size_of_end` bytes of the log. */
const char *earlier_gpu_error(const char *log, size_t size_of_end);
/* The known messages in a line, or else its CUDA error; NULL if it has neither. */
const char *recognised_part(const char *line);
/* The status, call, kernel and reason in the lines of the driver's log for one failed call. */
struct driver_error *parse_driver_error(const char *lines) NONNULL_RESULT;
