/* Which of the errors that were heard are why the run failed. */
#ifndef QUERY_RUN_ERRORS_H
#define QUERY_RUN_ERRORS_H

#include "model/finding.h"

struct process_error {
    const struct process_group *group;
    const struct failure *failure;
    symptom_list messages; /* the known ones in it, if they say more than that something failed */
};

typedef LIST(const struct process_error) process_error_list;

struct run_errors {
    process_error_list causes;     /* those of the ranks that failed, or else one; perhaps none */
    process_error_list bystanders; /* they failed because another did, or were stopped */
    const struct process_error
        *relay;     /* the first process's, if it only says that another failed */
    bool is_direct; /* the cause is the first process's own */
};

/* The error that the group's processes ended with; NULL if they did not fail, or none was heard. */
const struct failure *failure_of(const struct process_group *group);
/* The exception that a pasted log ends with, or else its first error that is about the GPU. */
const struct failure *failure_of_log(const char *log);
/* One of its last lines that tells of any error or crash, and is no known noise; or NULL. */
const char *last_words_of_log(const char *log);
struct run_errors find_run_errors(const struct snapshot *snapshot);
const struct process_error *cause_in(const struct run_errors *errors,
                                     const struct process_group *group);
/* False where only the order of events can say what mattered to this group. */
bool is_judged_by_words(const struct run_errors *errors, const struct process_group *group);
/* True if one of the findings is linked to that error. */
bool is_explained(const struct run_errors *errors, const struct process_error *heard,
                  finding_list findings);

#endif
