/* Included wherever an atomic changes memory. On aarch64 gcc would call libgcc for those, and the
 * shim links no such library. */
#ifndef SHIM_ATOMICS_H
#define SHIM_ATOMICS_H

#if defined(__aarch64__) && !defined(__clang__) && __GNUC__ >= 10
#pragma GCC target("no-outline-atomics")
#endif

#endif
