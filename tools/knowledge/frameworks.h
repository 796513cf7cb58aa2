/* Python frameworks, and the CUDA and cuDNN that their releases were built for. */
#ifndef KNOWLEDGE_FRAMEWORKS_H
#define KNOWLEDGE_FRAMEWORKS_H

#include "base/text.h"

struct release_series {
    const char *first, *last; /* releases, both included, by as many fields as are given */
    const char *cuda, *cudnn; /* `cuda` lists one release for each published build */
};

/* The first four are required. Lists are of shell patterns, with "_" for "-" in a package's name.
 */
struct framework_kind {
    const char *title, *module;
    const char *packages, *directories; /* its distributions, and their place in site-packages */
    const char *libraries;              /* stems that its extensions link to */
    const char *namespaces;             /* demangled names that those provide */
    const char *entry_libraries;        /* what importing it loads, below site-packages, in order */

    /* Without `cuda_packages`, every release has CUDA. */
    const char *cuda_packages; /* those that bring the backend, as NAME or NAME==VERSION */
    const char *cuda_files;    /* one pattern, below site-packages, that shows it too */
    bool has_cuda_plugin;      /* which goes beside the CPU build, and not in its place */
    bool pins_wheels;          /* it requires NVIDIA's wheels exactly, and under no extra */
    bool needs_wheels_on_path; /* it finds them only through LD_LIBRARY_PATH */
    const char *family;        /* all its packages in pip and conda, with "-" */
    const char *conda_package; /* the one that has builds with and without CUDA */

    /* The stems that it opens only once it uses a GPU, and a pattern for the file that does. */
    const char *opens, *opener;

    /* A file below site-packages, and regular expressions on it; one captures `cuda`. */
    const char *build_file, *built_for, *built_without_cuda;
    const struct release_series *builds;
};

extern const struct framework_kind framework_kinds[];
extern const size_t framework_kind_count;

const struct framework_kind *framework_titled(const char *title);
const struct framework_kind *framework_owning_path(const char *path);
const struct framework_kind *framework_with_package(const char *name);
const struct framework_kind *framework_with_library(const char *name);
const struct framework_kind *framework_with_symbol(const char *demangled);

/* NULL for a release that the table does not have. */
const struct release_series *framework_build_of(const struct framework_kind *kind,
                                                const char *version);
/* The releases with a build for that CUDA, as "1.5" and "1.12"; false if there are none. */
bool framework_releases_for(const struct framework_kind *kind, const char *cuda, const char **first,
                            const char **last);

/* A library that loads each of its backends from a file of its own. The lists are of stems. */
struct backend_family {
    const char *title, *for_cpus, *for_gpus, *advice;
};

/* The one that has that file as a CPU backend, or NULL. */
const struct backend_family *backend_family_of(const char *name);

#endif
