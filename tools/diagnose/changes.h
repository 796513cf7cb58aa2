/* Which of the changes since a command last worked bear on its error. */
#pragma once

#include "model/finding.h"

struct ranked_changes {
    change_list all;                   /* those that bear on the error first */
    size_t bearing;                    /* how many do */
    const struct process_group *group; /* whose environment they are in */
};

struct ranked_changes rank_changes(const struct snapshot *snapshot, finding_list findings);
/* The packages that the run's error is about, the closest first: the one that it names or that
 * raised it, those that it passed through, and those whose files a finding is about. */
string_list packages_in_error(const struct snapshot *snapshot, finding_list findings);
/* The group whose Python raised the error, or else the run's main one; NULL if there is none. */
struct process_group *group_at_fault(const struct snapshot *snapshot, finding_list findings);
