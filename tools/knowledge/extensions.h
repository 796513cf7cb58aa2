/* Packages with native code that is built for one release of PyTorch, and how to get another build.
 */
#pragma once

#include "knowledge/framework_builds.h"

enum extension_source {
    FROM_TORCH_INDEX, /* it has a release for each release of PyTorch */
    FROM_SOURCE,      /* pip builds it against the installed PyTorch, or fetches a wheel for that */
    WITH_OWN_TORCH,   /* each release pins the PyTorch that it was built for */
    FROM_MAKER,       /* its makers publish a build for each PyTorch, outside pip's default index */
    DISCONTINUED,     /* it gets no release for a later PyTorch */
};

struct extension {
    const char *package;
    const char *modules; /* shell patterns of its top-level names, and of its native modules */
    enum extension_source source;
    const char *other_builds; /* the page that lists its makers' builds for other CUDAs; or NULL */
};

/* These give NULL for a package that is not in the table. */
const struct extension *extension_with_module(const char *module);
const struct extension *extension_packaged_as(const char *name);
/* A companion, such as torchvision, has a release for each release of PyTorch. */
bool is_companion(const char *package);
bool is_framework_or_companion(const char *package);
bool brings_own_torch(const char *package);
bool is_discontinued(const char *package);

/* A release on pip's default index. */
struct extension_release {
    const char *package, *version;
    const char *torch; /* the specifier of the releases that it is built for */
    /* Its CUDA major and device code; NULL where it has those of its torch. */
    const char *cuda, *targets;
    struct wheel_platform platform;
};
typedef LIST(const struct extension_release) extension_release_list;

/* From the oldest to the newest; none for most packages. */
extension_release_list releases_of_extension(const char *package, const char *processor);
/* NULL if the tables lack it. */
const struct extension_release *extension_release(const char *package, const char *version,
                                                  const char *processor);
