/* Finds the other copies of a library on disk. */
#pragma once

#include "system/library/candidate_directories.h"

#define MOST_COPIES 24 /* of one file */

/* Every version of the library in those directories and in ld.so.cache. */
library_list find_library_copies(const struct model *model, directory_list directories,
                                 const char *name);
/* The names of the shared libraries in a directory. */
const string_list *library_names_in(struct root *root, const char *directory) NONNULL_RESULT;
