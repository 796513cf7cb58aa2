/* A JIT loads thousands of modules, and a write to the trace for each is most of what tracing costs
 * it. Their records are collected in a mapped file in /dev/shm, which takes no system call, and
 * which outlives a crash. */
#pragma once

#include "syscalls.h"

typedef bool line_writer(const char *lines, size_t length);

/* Returns false if the batch is full, or if this process cannot have one. */
bool batch_add(long pid, const char *lines, size_t length);
/* Hands the batch to `append`, and empties it. */
void batch_move(line_writer *append);
/* The same, and removes the file. */
void batch_close(line_writer *append);
