/* What has changed since a command last worked, and what a search for its cause has tried. */
#pragma once

#include "model/python.h"

enum change_kind { CHANGED_PACKAGE, CHANGED_VARIABLE, CHANGED_DRIVER, CHANGED_LIBRARY };

struct change {
    enum change_kind kind;
    const char *name;
    const char *from, *to;            /* NULL where it was absent or unset */
    struct installed_package *before; /* for a package: what to install to go back */
    struct installed_package *now;
    bool
        has_no_way_back; /* `from` is not the real value, or the command sets the variable itself */
};
typedef LIST(struct change) change_list;

struct history {
    long worked_at; /* in seconds since 1970. If 0, `changes` are only the latest installs */
    long run_at;    /* when the run that is compared with it ended */
    change_list changes;
    long left_out; /* how many changes a bundle does not name */
};

enum rerun_outcome {
    RERUN_SAME_ERROR,
    RERUN_OTHER_ERROR,
    RERUN_PASSED,
    RERUN_TIMED_OUT,
    RERUN_NOT_RUN, /* the change could not be made, or the user interrupted it */
};

/* One rerun of `fix --search`. */
struct experiment {
    string_list changes; /* with no value of a variable, and no path, so that they can be sent */
    enum rerun_outcome outcome;
    const char *error;      /* another error, or why it was not run */
    const char *error_type; /* what a bundle says in place of the error */
};

struct search_log {
    const char *conclusion;
    LIST(struct experiment) experiments;
    string_list not_tried;
    string_list private_packages; /* named above, and replaced in a bundle */
};
