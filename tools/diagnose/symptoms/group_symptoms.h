/* The symptoms of one process group, while the from_*.c files add to them. */
#pragma once

#include "diagnose/impact/by_kind.h"

struct group_symptoms {
    struct process_group *group;
    struct group_outcome outcome;
    symptom_list list;
    struct map failed_files; /* the paths of files that a failed load's symptom already covers */
};

/* Adds a copy of `fields`, with its group, and with the impact that it suggests by itself. */
struct symptom *add_symptom(struct group_symptoms *found, struct symptom fields) NONNULL_RESULT;
/* The fields for a file that is in use, and is no fault unless a rule holds for it. */
struct symptom file_to_check(const struct group_symptoms *found, enum symptom_kind kind,
                             const struct library *file);
