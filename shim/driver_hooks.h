/* Wrappers for cuInit, cuGetProcAddress and the calls that make a context, handed out in place of
 * the driver's own pointers. No other driver call is ever wrapped. */
#pragma once

#include <cudatrace/trace.h>

static inline bool may_be_driver_entry(const char *symbol)
{
    const char *rest = trace_after_prefix(symbol, "cu");
    return rest &&
           (trace_after_prefix(rest, "Init") || trace_after_prefix(rest, "GetProcAddress") ||
            trace_after_prefix(rest, "CtxCreate") ||
            trace_after_prefix(rest, "DevicePrimaryCtxRetain"));
}

/* The wrapper already made for this driver function, or NULL. */
void *known_driver_wrapper(const char *symbol, const void *function);
/* The driver function behind a wrapper, or NULL for any other address. */
void *wrapped_driver_entry(const void *wrapper);
/* Returns `function` itself unless it is one of those. `version` is as asked of
 * cuGetProcAddress, or 0 for dlsym. */
void *wrap_driver_entry(const char *symbol, int version, void *function);
