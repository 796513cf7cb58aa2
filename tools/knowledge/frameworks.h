/* Python frameworks, and the CUDA and cuDNN that their releases were built for. */
#ifndef KNOWLEDGE_FRAMEWORKS_H
#define KNOWLEDGE_FRAMEWORKS_H

#include "base/text.h"

struct framework_kind {
    const char *title, *module;
    const char *packages,
        *directories;      /* patterns: its distributions, and their directories in site-packages */
    const char *libraries; /* patterns: stems that its extensions link to */
    const char *namespaces;      /* patterns: demangled names that those provide */
    const char *entry_libraries; /* what importing it loads, below site-packages, in order */
    const char *cuda_packages;   /* patterns: distributions that bring the CUDA backend */
    const char *cuda_install;    /* pip's argument for a CUDA build */
};

extern const struct framework_kind framework_kinds[];
extern const size_t framework_kind_count;

const struct framework_kind *framework_titled(const char *title);
const struct framework_kind *framework_owning_path(const char *path);
const struct framework_kind *framework_with_library(const char *name);
const struct framework_kind *framework_with_symbol(const char *demangled);

struct framework_build {
    const char *title, *first, *last; /* releases, both included, by as many fields as are given */
    const char *cuda, *cudnn;         /* `cuda` lists one release for each published build */
};

/* NULL for a release that the table does not have. */
const struct framework_build *framework_build_of(const char *title, const char *version);
/* The releases with a build for that CUDA, as "1.5" and "1.12"; false if there are none. */
bool framework_releases_for(const char *title, const char *cuda, const char **first,
                            const char **last);

#endif
