/* The steps that the probe child can run. */
#pragma once

#include "system/probe/vendor_calls.h"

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
