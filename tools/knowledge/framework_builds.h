/* Each framework's wheels for x86-64, and the CUDA and cuDNN that each was built for. */
#pragma once

#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"

struct framework_build {
    const char *package, *version, *cuda;
    const char *cudnn;   /* the release that it pins, or else the oldest that it accepts */
    const char *targets; /* its device code; NULL if that is compiled at run time, "" if unknown */
    int first_python, last_python; /* 11 for 3.11 */
    const char *glibc;
    const char *extras; /* the pip extras that install NVIDIA's wheels */
    const char *tag;    /* "cu126" for a build that only PyTorch's own index has; else NULL */
};
typedef LIST(const struct framework_build) build_list;

/* The builds that a fix may offer: those on pip's default index, then those on PyTorch's own. */
build_list builds_of(const struct framework_kind *kind);

struct built_for {
    const char *cuda, *cudnn; /* NULL if unknown */
};

/* What an installed release was built for. `cuda` is what its files say of that, or NULL. */
struct built_for release_built_for(const struct framework_kind *kind, const char *version,
                                   const char *cuda);
/* The first and last release with a build that runs on that CUDA; NULLs if there is none. */
struct release_range framework_releases_for(const struct framework_kind *kind, const char *cuda);

/* A companion, such as torchvision, has a release for each release of PyTorch. */
bool is_companion(const char *package);

struct companion {
    const char *version; /* NULL if none is known */
    bool pins_torch;     /* it is for that torch alone, and so has a build for each of its CUDAs */
};

/* The newest release of the package that is built for this torch. */
struct companion companion_for(const char *package, const char *torch_version);

/* The specifier for torch that this release of a companion has; NULL if it is not known. */
const char *torch_required_by(const char *package, const char *version);

/* True if PyTorch's own index has the package, with a tag such as "+cu126" in its version. */
bool has_tagged_builds(const char *package);
/* The URL of the index that has the package's build with this tag, or NULL. */
const char *own_index_url(const char *package, const char *tag);
