/* The error that an output ends with. */
#ifndef LOG_FAILURE_H
#define LOG_FAILURE_H

#include "model/snapshot.h"

/* How much of its end is read for the error that an output ends with. */
#define LONGEST_READ (32UL << 10)

/* NULL if there is none. A traceback counts whatever the process did next, since exit handlers run
 * after it; plain words count only if they are its last act. */
struct failure *failure_in(const char *output, bool is_last_act);
/* The first line that tells of a failed call into the CUDA stack, or NULL. */
const char *first_cuda_error(const char *output);
/* True if the line has a message that healthy programs print too. */
bool is_noise(const char *line);
/* The first line near the end that reports an error of CUDA's, or else any error about the GPU. */
const char *first_gpu_error(const char *output);
/* The same for all that comes before the last `size_of_end` bytes. */
const char *earlier_gpu_error(const char *log, size_t size_of_end);
/* The known messages in a line, or else its CUDA error; NULL if it has neither. */
const char *recognised_part(const char *line);
/* The same for two groups that were heard to say the same, but for times and numbers. */
const char *gist_of(const struct process_group *group) NONNULL_RESULT;

#endif
