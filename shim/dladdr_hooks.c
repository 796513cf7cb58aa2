/* The dladdr hooks. A library finds its own file, or libc's, by asking dladdr about a function such
 * as dlopen. With the shim first, that address is the shim's, and Nsight Compute then hands out the
 * shim as the driver. So these hooks answer for the real function behind the shim's. */
#include "driver_hooks.h"
#include "next_definition.h"
#include "syscalls.h"

#include <dlfcn.h>

/* From the linker. */
extern const char __ehdr_start[] INTERNAL;
extern const char __etext[] INTERNAL;

static const void *real_address(const void *address)
{
    if ((const char *)address < __ehdr_start || (const char *)address >= __etext)
        return address;
    const void *real = wrapped_driver_entry(address);
    Dl_info own;
    if (!real && NEXT(dladdr)(address, &own) && own.dli_saddr == address && own.dli_sname)
        real = find_next(own.dli_sname, false);
    return real ? real : address;
}

EXPORTED int dladdr(const void *address, Dl_info *answer)
{
    return NEXT(dladdr)(real_address(address), answer);
}

EXPORTED int dladdr1(const void *address, Dl_info *answer, void **extra, int flags)
{
    return NEXT(dladdr1)(real_address(address), answer, extra, flags);
}
