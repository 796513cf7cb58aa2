/* The state of `fix --search`, which the files of this directory share.
 *
 * A candidate is one change. A rerun tries a set of candidates. A lead is a rerun to search on
 * from: the first run, or one that failed in another way, since one fault may hide another. */
#pragma once

#include "knowledge/jit_caches.h"
#include "search/search.h"

struct candidate {
    const char *name;        /* tells it from the others; has no value of a variable, and no path */
    const char *key;         /* does so in its place, where two may have one name */
    struct finding *finding; /* what it shows if it is part of the answer */
    const struct fix *fix;   /* or else one of the next two */
    const struct variable *entry;  /* to take out of a list of paths */
    const struct jit_cache *cache; /* to replace by an empty one */
    const char *cache_path;
    bool is_from_rule;
    string_list held; /* the packages that installing it must not change */
};
typedef LIST(const struct candidate) candidate_list;

static inline const char *key_of(const struct candidate *candidate)
{
    return or_else(candidate->key, candidate->name);
}

struct rerun {
    candidate_list candidates;
    enum rerun_outcome outcome; /* compared with the first run */
    const char *signature;      /* equal for two runs that ended alike */
    struct run run;
    change_list packages; /* what the installer changed in the clone */
    double seconds_allowed;
};

struct lead {
    const struct rerun *rerun;
    const struct candidate *candidate; /* the one that changed the error; NULL for the first run */
    bool is_doubtful;                  /* the change may only have broken something else */
    size_t stage;                      /* the next to try from here */
};

struct searcher {
    struct runner *runner;
    bool with_packages;
    long most_reruns;
    double first_seconds;
    struct rerun *first;
    bool has_varying_error; /* its words differ from run to run, as with a random name in them */
    struct search_log *log;
    struct map reruns; /* by their candidates' keys */
    LIST(struct lead) leads;

    const struct rerun *last;
    const struct rerun *best;   /* the smallest set that has passed */
    bool has_failed_since_pass; /* with the first run's error */
    bool has_reached_limit;
    bool has_no_clone; /* none can be made, or the command does not run in it */
};

/* rerun.c */
/* Runs the command with these changes, unless it has been run so. If no run is left, or the user
 * has interrupted, the outcome is RERUN_NOT_RUN. */
const struct rerun *try_candidates(struct searcher *searcher,
                                   candidate_list candidates) NONNULL_RESULT;
const struct rerun *try_with(struct searcher *searcher, const struct lead *lead,
                             const struct candidate *candidate) NONNULL_RESULT;
/* Runs it in any case, and may use the runs that are kept for confirming an answer. */
const struct rerun *run_again(struct searcher *searcher, candidate_list candidates,
                              bool in_clone) NONNULL_RESULT;
const struct rerun *known_rerun(const struct searcher *searcher, candidate_list candidates);
/* Call this for a package that the log names, so that a bundle can leave a private one out. */
void note_package(struct searcher *searcher, const char *specification);
bool was_interrupted(const struct searcher *searcher);
size_t count_runs(const struct searcher *searcher, enum rerun_outcome outcome); /* of the reruns */
bool must_stop(const struct searcher *searcher);
/* All the changes as one fix, as it is printed. */
struct fix *fix_of(candidate_list candidates) NONNULL_RESULT;

/* install_packages.c */
/* Brings the clone to the state that the rerun needs. Returns NULL, or what went wrong. */
const char *install_packages(struct searcher *searcher, struct rerun *rerun, const struct fix *fix);

/* outcome.c */
/* Sets the outcome and the signature. */
void judge(struct searcher *searcher, struct rerun *rerun);
/* The run's error or warning, or else how it ended; and the same without the program's words. */
const char *error_of(const struct run *run) NONNULL_RESULT;
const char *error_type_of(const struct run *run) NONNULL_RESULT;
/* The library, module or variable that the candidate took away, and that the run then lacked; or
 * NULL. */
const char *what_is_missed(const struct candidate *candidate, const struct run *run);
/* True if the first run's error was about the GPU, and this run did not start it. */
bool went_without_gpu(const struct run *first, const struct run *run);
/* True if the run warns of the package, or says that the package does not fit. */
bool complains_of(const struct run *run, const char *package);

/* bisect.c */
candidate_list joined(candidate_list first, candidate_list second);
/* Returns true if the rerun failed in a way that no lead has, and so became one. */
bool add_lead(struct searcher *searcher, const struct rerun *rerun,
              const struct candidate *candidate, bool is_doubtful);
/* Looks for a subset of the pool that passes, on top of the lead's changes. */
void search_pool(struct searcher *searcher, const struct lead *lead, candidate_list pool);
/* Tries each on top of the lead's changes, until one passes or gives a new lead. */
void try_each(struct searcher *searcher, const struct lead *lead, candidate_list pool);
/* Makes `best` a set of which no candidate can be left out. */
void narrow_best(struct searcher *searcher);

/* The stages, in their order. Each stops once a rerun has passed. */
/* known_fixes.c */
void try_fixes_of_rules(struct searcher *searcher, const struct lead *lead);
void try_going_back(struct searcher *searcher, const struct lead *lead);
/* variables.c */
void try_variables(struct searcher *searcher, const struct lead *lead);
/* packages.c */
void try_pins(struct searcher *searcher, const struct lead *lead);
void try_undoing_installs(struct searcher *searcher, const struct lead *lead);
/* releases.c */
void try_releases(struct searcher *searcher, const struct lead *lead);

/* candidates.c */
/* The group whose environment the run's fault is in. Its `python` may be NULL. */
struct process_group *group_of(const struct run *run) NONNULL_RESULT;
struct candidate *new_candidate(const struct lead *lead, enum cause cause, const char *name,
                                const char *headline) NONNULL_RESULT;
/* False, with a line in the log where one is due, if the search may not make this change. */
bool may_try(struct searcher *searcher, const struct lead *lead, const struct fix *fix);
/* As may_try, for any change to the packages. */
bool may_try_packages(struct searcher *searcher, const struct lead *lead);
/* Adds to the candidate's install what keeps the frameworks at their releases. */
void hold_frameworks(struct candidate *candidate, struct fix *fix);
/* The size of a package's files, as the nearest thing to that of a download; 0 if it is unknown. */
long installed_bytes(const struct process_group *group, const char *package);
const char *size_text(long bytes) NONNULL_RESULT;

/* kernel_fault.c */
/* After a kernel's fault, reruns the command with blocking launches. NULL if that shows no file. */
struct finding *locate_kernel_fault(struct searcher *searcher);

/* conclude.c */
enum confirmation {
    ANSWER_NONE,        /* nothing has passed */
    ANSWER_NO_REPEAT,   /* the second run failed in another way, or hung */
    ANSWER_UNCONFIRMED, /* something has, but no run was left to confirm it */
    ANSWER_FLAKY,       /* one set of changes has both passed and failed */
    ANSWER_CONFIRMED,
};

/* `located` says where a kernel failed or the program crashed, and may be NULL. */
struct search_result conclude(struct searcher *searcher, enum confirmation answer,
                              struct finding *located);
