/* Finds the other copies of a library on disk. */
#pragma once

#include "system/loader/process_model.h"

#define MOST_COPIES 24 /* of one file */
/* Where containers, WSL, Apptainer, Nix, Debian, Colab and Jetson keep the driver. */
#define DRIVER_DIRECTORIES                                                                         \
    "usr/local/nvidia/lib64 usr/local/nvidia/lib usr/lib/wsl/lib .singularity.d/libs "             \
    "run/opengl-driver/lib "                                                                       \
    "usr/lib/*-linux-gnu/nvidia/current usr/lib/nvidia* usr/lib64/nvidia usr/lib64-nvidia "        \
    "usr/lib/*-linux-gnu/tegra usr/lib64 usr/local/lib"

/* The last three fields are copied to each struct library that is found there. */
struct candidate_directory {
    const char *path;
    enum search_rule rule;
    enum miss_reason miss_reason;
    long entry;
};
typedef LIST(struct candidate_directory) directory_list;

/* The existing directories that `by` searches, in order, and then the others. */
directory_list candidate_directories(const struct process_group *group, const struct model *model,
                                     const struct object *by);

/* Every version of the library in those directories and in ld.so.cache. */
library_list find_library_copies(const struct model *model, directory_list directories,
                                 const char *name);
/* The names of the shared libraries in a directory. */
string_list library_names_in(struct root *root, const char *directory);
