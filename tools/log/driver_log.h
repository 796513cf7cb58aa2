/* Parses the lines that the CUDA driver's log has for one failed call. */
#pragma once

#include "model/snapshot.h"

/* Fills in the status, call, kernel and reason. */
struct driver_error *parse_driver_error(const char *lines) NONNULL_RESULT;
