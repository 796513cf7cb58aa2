/* Sorts a job's ranks into groups that loaded the same CUDA libraries and had the same findings. */
#pragma once

#include "model/finding.h"

struct rank_group {
    const struct process_group *group; /* that of the rank about which most is known */
    member_list members;               /* one for each rank */
    library_list libraries;            /* the CUDA ones */
    string_list codes;                 /* of its warnings and errors */
    bool has_failed;                   /* a rank failed without being stopped by its launcher */
    bool is_outlier; /* it is not the first group, and is smaller or has a finding */
};
typedef LIST(struct rank_group) rank_group_list;

/* The largest first; none outside a job. */
rank_group_list find_rank_groups(const struct snapshot *snapshot, finding_list findings);
/* The group's codes; without any, "ok", or "no finding" if it failed. */
const char *rank_outcome_text(const struct rank_group *rank_group) NONNULL_RESULT;
/* How one group differs from the largest. */
string_list rank_group_differences(rank_group_list groups, const struct rank_group *rank_group);
