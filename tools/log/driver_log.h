#ifndef LOG_DRIVER_LOG_H
#define LOG_DRIVER_LOG_H

#include "model/snapshot.h"

/* The status, call, kernel and reason in the lines that the driver logged for one failure. */
struct driver_error *parse_driver_error(const char *lines) NONNULL_RESULT;

#endif
