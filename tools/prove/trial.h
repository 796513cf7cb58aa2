/* One attempt to prove one proposed change to the environment, and the ways to try it. */
#pragma once

#include "model/finding.h"
#include "system/root.h"

struct trial {
    struct root *root;
    const struct finding *finding;
    const struct fix *proposal;
    struct proof *proof; /* the result so far */
    /* For a change to LD_*: the finding's group, replayed without and with the change. */
    struct process_group *before, *after;
};

static inline void set_result(struct trial *trial, enum proof_outcome outcome,
                              enum proof_level level, const char *detail)
{
    trial->proof->outcome = outcome;
    trial->proof->level = level;
    trial->proof->detail = detail;
}

/* For a change to the variables that choose a compiler, or that a compiler reads. */
void try_building(struct trial *trial, enum proof_level deepest);
/* For a change to LD_* that has passed its replay. */
void try_loading(struct trial *trial);
/* For a change to the variables that the driver reads, such as CUDA_VISIBLE_DEVICES. */
void try_starting_driver(struct trial *trial);

/* A new group, with the libraries and faults that `group` would have after the changes. */
struct process_group *replay_with_changes(struct root *root, const struct process_group *group,
                                          variable_list changes) NONNULL_RESULT;
/* The name that the fault's load asked for. Unlike its index, it is the same in any replay. */
const char *load_name(const struct process_group *group, const struct fault *fault);
/* The fault in `group` that is the same as one that `origin` has, or NULL. */
const struct fault *same_fault_in(const struct process_group *group,
                                  const struct process_group *origin, const struct fault *fault);
bool has_loaded_file(struct root *root, const struct process_group *group, const char *path);
