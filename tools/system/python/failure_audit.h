/* The steps of audit_python_failure, and a check that a whole environment's audit shares. Each
 * stores what it sees in group->python. */
#pragma once

#include "system/root.h"

/* failure_modules.c */
/* The modules that the error names, and then those that it passed through, the innermost first. */
string_list modules_in_failure(struct root *root, const struct process_group *group,
                               const struct failure *failure);
/* Stores their copies, and which GPU modules the user's own files import. */
void add_modules_in_failure(struct root *root, const struct process_group *group,
                            const struct failure *failure, string_list modules);

/* failing_source.c */
/* Stores which module a failing name came or should have come from. */
void read_failing_source(struct root *root, const struct process_group *group,
                         const struct failure *failure);

/* damaged_files.c */
/* Compares the files of the packages that have these modules with their records. */
void find_damaged_files(struct root *root, const struct process_group *group,
                        const struct failure *failure, string_list modules);

/* other_pythons.c */
/* Looks for the first of the modules in the Pythons that the user may have meant. */
void find_other_pythons(struct root *root, const struct process_group *group, string_list modules,
                        const struct python_environment *launcher);
/* For an audit: looks for a GPU package that the venv's own Python can no longer import. */
void find_stranded_packages(struct root *root, struct python_environment *python);

/* numpy_abi.c */
/* If NumPy 2 is installed, stores those of the files that are extensions built for NumPy 1. An
 * extension that asks for NumPy only when it is handed an array counts only if `was_used`. */
void find_numpy1_extensions(struct root *root, struct python_environment *python, string_list paths,
                            bool was_used);
