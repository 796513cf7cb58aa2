/* The lines that appear on stderr while the program runs. */
#ifndef SHIM_LIVE_LOG_H
#define SHIM_LIVE_LOG_H

#include <stdbool.h>

/* True while descriptor 2 is the file that the run's first process had. */
bool stderr_is_the_users(void);

void log_loaded(const char *path);
void log_failed(const char *error);
void log_lookup(const char *library, const char *symbol, bool found);
void log_notice(const char *message, const char *detail);

#endif
