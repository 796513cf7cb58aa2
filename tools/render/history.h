/* What a report says about the changes since the command last worked, and about a search. */
#pragma once

#include "render/report.h"

/* A part of a report that every format lays out as a heading with lines under it. */
struct section {
    const char *title; /* our own words; NULL if there is nothing to say */
    string_list lines;
    const char *command; /* may be NULL */
};

/* At most `most` changes are listed. */
struct section section_of_changes(const struct report *report, size_t most);
struct section section_of_search(const struct report *report);
/* "unset NCCL_NET: the same error" */
const char *experiment_text(const struct experiment *experiment, size_t most_named) NONNULL_RESULT;
/* Adds `changes`, `last_good_run` and `search`. */
void add_history_to_json(json_t *json, const struct report *report);
