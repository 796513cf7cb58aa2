/* What `fix` and `fix --search` both say, around the report. */
#pragma once

#include "cli/options.h"
#include "search/run_once.h"

void announce_downloads(const struct runner *runner, bool with_packages);
/* For a run that succeeded with no warning. */
const char *why_nothing_to_fix(const struct report *report) NONNULL_RESULT;
/* Says whether the real environment is as it was, if there has been a clone. */
void tell_state_of_environment(const struct runner *runner);
/* Prints the whole change, and how to make it last. */
void tell_change(const struct runner *runner, const struct process_group *group,
                 const struct fix *fix, bool has_succeeded);

int fix_by_search(const struct options *options, struct runner *runner);
