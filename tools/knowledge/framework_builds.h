/* Each framework's wheels, and the CUDA and cuDNN that each was built for. */
#pragma once

#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"

/* It has every release, and is assumed where the processor is not known. */
#define USUAL_PROCESSOR "x86_64"

/* Where a release has wheels. */
struct wheel_platform {
    int first_python, last_python; /* 11 for 3.11 */
    const char *glibc, *processor;
};

#define FIRST_TORCH_FOR_NUMPY_2 "2.3"

struct framework_build {
    const char *package, *version, *cuda;
    const char *cudnn;   /* the release that it pins, or else the oldest that it accepts */
    const char *targets; /* its device code; NULL if that is compiled at run time, "" if unknown */
    struct wheel_platform platform;
    const char *extras; /* the pip extras that install NVIDIA's wheels */
    /* Where `targets` does not tell: the newest CUDA when it came out, whose GPUs it can know. */
    const char *cuda_of_its_time;
    const char *tag; /* "cu126" for a build that only PyTorch's own index has; else NULL */
};
typedef LIST(const struct framework_build) build_list;

/* The builds that a fix may offer: those on pip's default index, then those on PyTorch's own. */
build_list builds_of(const struct framework_kind *kind, const char *processor);
/* "2027-01-01" */
const char *date_of_tables(void) NONNULL_RESULT;
/* The newest release of a framework's package that the tables have, or NULL. */
const char *newest_known_build(const char *package);

struct built_for {
    const char *cuda, *cudnn; /* NULL if unknown */
};

/* What an installed release was built for. `cuda` is what its files say of that, or NULL. */
struct built_for release_built_for(const struct framework_kind *kind, const char *version,
                                   const char *cuda);
/* The first and last release with a build that runs on that CUDA; NULLs if there is none. */
struct release_range framework_releases_for(const struct framework_kind *kind, const char *cuda);

/* True if PyTorch's own index has the package, with a tag such as "+cu126" in its version. */
bool has_tagged_builds(const char *package);
/* The URL of the index that has the package's build with this tag, or NULL. */
const char *own_index_url(const char *package, const char *tag);
