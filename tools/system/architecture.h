/* The constants that differ between x86-64 and AArch64. */
#pragma once

#if defined(__x86_64__)
#define NATIVE_MACHINE EM_X86_64
#define RELOCATION_COPY R_X86_64_COPY
#define RELOCATION_CALL R_X86_64_JUMP_SLOT
#define USUAL_INTERPRETER "/lib64/ld-linux-x86-64.so.2"
#define USUAL_PLATFORM "x86_64"
#define USUAL_SUBDIRECTORIES "/glibc-hwcaps/x86-64-v3 /glibc-hwcaps/x86-64-v2"
#define NATIVE_FLAGS 0x0303       /* of an entry of ld.so.cache */
#define NATIVE_LIST ":amd64.list" /* ends the name of a dpkg package's list of files */
/* The instruction that loads 34, CUDA_ERROR_STUB_LIBRARY, as the return value. */
#define STUB_STATUS_CODE "\xB8\x22\x00\x00\x00"
#else
#define NATIVE_MACHINE EM_AARCH64
#define RELOCATION_COPY R_AARCH64_COPY
#define RELOCATION_CALL R_AARCH64_JUMP_SLOT
#define USUAL_INTERPRETER "/lib/ld-linux-aarch64.so.1"
#define USUAL_PLATFORM "aarch64"
#define USUAL_SUBDIRECTORIES NULL
#define NATIVE_FLAGS 0x0A03
#define NATIVE_LIST ":arm64.list"
#define STUB_STATUS_CODE "\x40\x04\x80\x52"
#endif
