/* Building trace records. They live in scratch pages, because a hook may run on a tiny stack. */
#pragma once

#include "text.h"

/* A buffer for records, with room for a few paths. It usually costs no system call. */
struct buffer records_open(void);
/* A buffer that also has room for the values of variables. */
struct buffer records_open_large(void);
/* Appends the finished records to the trace in one write, and frees the buffer. False if lost. */
bool records_close(struct buffer *records);
void records_discard(struct buffer *records);
/* As records_close, but the records may wait in the batch of mapped_batch.h. */
void records_close_batched(struct buffer *records);

void record_begin(struct buffer *records, const char *event);
void record_key(struct buffer *records, const char *key);
void record_text(struct buffer *records, const char *key, const char *value);
void record_number(struct buffer *records, const char *key, int64_t value);
void record_variables(struct buffer *records, char *const *environment);
void record_working_directory(struct buffer *records);
void record_end(struct buffer *records);
