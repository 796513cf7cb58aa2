/* The lines that appear on stderr while the program runs. */
#pragma once

#include "text.h"

/* True while descriptor 2 is the file that the run's first process had. */
bool stderr_is_original(void);

/* The line that reads the trace at `path`, quoted for a shell. */
void put_report_command(struct buffer *line, const char *path);

void log_requested(const char *name);
void log_loaded(const char *path);
void log_failed(const char *error);
void log_failed_init(int status);
void log_lookup(const char *library, const char *symbol, bool found);
void log_notice(const char *message);
