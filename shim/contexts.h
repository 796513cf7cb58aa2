/* Records on which GPUs the process made a context. */
#pragma once

/* For a call of the driver that has just made one. */
void contexts_record(int device);
/* Call it for each CUDA library that loads. */
void contexts_note_library(const char *path);
/* Where no such call was seen, as under a profiler or in a program that links to libcuda, this
 * looks for the memory that the driver maps for a context. */
void contexts_flush(void);
