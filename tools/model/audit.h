/* What examining the packages in a Python error found. Several of the faults may be set at once. */
#pragma once

#include "model/snapshot.h"

/* NumPy 2 links to this page where it refuses what NumPy 1 allowed. */
#define NUMPY_2_GUIDE "numpy_2_0_migration_guide"

/* Python imports `imported`, and would otherwise have imported `hidden`. */
struct shadowing {
    const struct module_copy *imported, *hidden;
};

/* One package uses another in a way that the installed release does not allow. */
struct api_mismatch {
    /* No `user` means the program, and no `provider` the standard library. */
    const struct distribution *user, *provider;
    const char *name; /* what is missing; NULL if the provider's error only says that it changed */
    const char *absent_build; /* the extension that `user` would have for this release */
};

struct audit {
    const struct failure *failure;     /* NULL under `check`, or if the run went on */
    const struct frame *frame;         /* the innermost outside the standard library; may be NULL */
    const struct distribution *raiser; /* the package that has that frame */
    const struct distribution *named;  /* another package, which the error is about */
    distribution_list involved;        /* those two, and all others in the traceback */
    bool is_in_source_tree; /* the raiser is an editable install, so the user may have written it */
    bool is_import_failure; /* a package's own import was under way, or failed */

    const char *missing_python; /* the program could not start, since this one is gone */
    const struct other_python *meant_python;     /* it has what the one that ran lacks */
    const struct distribution *for_other_python; /* its extensions are for another version */
    const struct shadowing *shadowing;
    const struct module_copy *half_installed; /* it lacks a part of itself, and has no record */
    const char *absent_module;
    const struct requirement *absent_requirement; /* the raiser's, that would install that */
    const struct library *damaged_file;           /* or one that two packages list */
    const struct library *numpy1_extension;
    const struct dependency *broken_pin;
    const struct api_mismatch *api_mismatch;
    const struct distribution *for_other_platform;
    const char *absent_program; /* the raiser could not run it */
    const char *refused_variable;
    bool is_by_elimination; /* the error does not point at the fault, but the raiser has no other */
};
