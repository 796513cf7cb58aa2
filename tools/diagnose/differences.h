/* Finds what differs between a run that works and one that does not. */
#pragma once

#include "model/finding.h"

struct difference {
    const char *kind, *name;                /* such as "library" and "libcudnn.so.9" */
    const char *good, *bad;                 /* NULL on the side that lacks it */
    int weight;                             /* the higher, the likelier it is the cause */
    struct installed_package *before, *now; /* for a package */
    bool is_from_package;                   /* a library differs because its package does */
};
typedef LIST(struct difference) difference_list;

/* The likeliest cause first. */
difference_list find_differences(const struct snapshot *good, finding_list good_findings,
                                 const struct snapshot *bad, finding_list bad_findings);
/* The same, from the record of a good run to a run's state in that form. Each has one group. */
change_list find_changes(const struct snapshot *record, const struct snapshot *state,
                         finding_list findings);
change_list find_package_changes(installed_list before, installed_list now);
/* The bad run's warnings and errors that the good run does not have. */
finding_list findings_only_in(finding_list bad, finding_list good);
