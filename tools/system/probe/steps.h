/* The steps that the probe child can run, and how they call NVIDIA's libraries. The macros use a
 * variable called `state`. */
#pragma once

#include "base/child.h"

#include <dlfcn.h>
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

/* Sends a line to the parent. child_main.c lists the lines. */
#define REPLY(...) dprintf(CHILD_MESSAGE_DESCRIPTOR, __VA_ARGS__)

struct step_state {
    void *driver, *library; /* from dlopen: libcuda, and the library that this step tests */
    const char *path;       /* of `library`; both are NULL if the parent named none */
    int gpu_count, device, capability;
    bool lists_processes;    /* reply_gpus is to list those that use each GPU */
    const char *driver_path; /* the libcuda that the parent named, or NULL */
    const char *detail;      /* what the step did, or why it failed */
    int error;               /* the CUDA status that it failed with, or 0 */
    jmp_buf failure;
};

/* Ends the step as failed, by a jump to `failure`. The functions below call it on any error. */
_Noreturn void step_fail(struct step_state *state, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void *load_or_fail(struct step_state *state, const char *path);
void *function_in(struct step_state *state, void *library, const char *name);
void check_status(struct step_state *state, const char *function, int status, bool is_cuda_status);
/* Always passes 19 arguments, which is enough for cublasGemmEx. On x86-64 and
 * AArch64, a function ignores the extra ones. */
int call_by_name(struct step_state *state, void *library, const char *name,
                 const uintptr_t arguments[19]);
/* Copies the data to new memory on the GPU, and returns its address there. */
uint64_t upload(struct step_state *state, const void *data, size_t size);

#define AS_WORDS(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, ...)                     \
    ((const uintptr_t[]){(uintptr_t)(a), (uintptr_t)(b), (uintptr_t)(c), (uintptr_t)(d),           \
                         (uintptr_t)(e), (uintptr_t)(f), (uintptr_t)(g), (uintptr_t)(h),           \
                         (uintptr_t)(i), (uintptr_t)(j), (uintptr_t)(k), (uintptr_t)(l),           \
                         (uintptr_t)(m), (uintptr_t)(n), (uintptr_t)(o), (uintptr_t)(p),           \
                         (uintptr_t)(q), (uintptr_t)(r), (uintptr_t)(s)})
/* Returns the function's status. */
#define CALL(library, name, ...)                                                                   \
    call_by_name(state, library, name,                                                             \
                 AS_WORDS(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0))
/* The same, but a function that the library lacks gives -1, and does not fail the step. */
#define CALL_IF_PRESENT(library, name, ...)                                                        \
    (dlsym(library, name) ? CALL(library, name, __VA_ARGS__) : -1)
/* These fail the step unless the status is 0. Only the first two have CUDA's statuses. */
#define CHECK_DRIVER(name, ...)                                                                    \
    check_status(state, name, CALL(state->driver, name, __VA_ARGS__), true)
#define CHECK_CUDART(name, ...)                                                                    \
    check_status(state, name, CALL(state->library, name, __VA_ARGS__), true)
#define CHECK_CALL(name, ...)                                                                      \
    check_status(state, name, CALL(state->library, name, __VA_ARGS__), false)

struct step_kind {
    const char *name; /* the label of its library among the child's arguments */
    void (*run)(struct step_state *);
    const char *stem;       /* of the library that it tests */
    const char *companions; /* patterns for the stems of what that library opens with dlopen */
    const char *if_absent;  /* why it is skipped without that library; NULL if it runs anyway */
};

/* A verification is the driver's step, and then the others on each GPU. Those begin with the
 * context's, and end with a NULL name. */
extern const struct step_kind driver_step, gpu_steps[];

/* Sets the state's device and capability. Ordinals count from 0. */
void choose_gpu(struct step_state *state, int ordinal);
bool has_exclusive_mode(struct step_state *state);

void run_kernel_step(struct step_state *state);
void run_nvrtc_step(struct step_state *state);
void run_cublas_step(struct step_state *state);
void run_cudnn_step(struct step_state *state);

/* These only answer a question, and are no part of a verification. */
void reply_gpus(struct step_state *state);
void reply_version(struct step_state *state);
/* True if reply_version knows how to ask that library. */
bool has_version_call(const char *name);
