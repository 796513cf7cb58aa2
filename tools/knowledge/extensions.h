/* Packages with native code that is built for one release of PyTorch, and how to get another build.
 */
#pragma once

#include "base/text.h"

enum extension_source {
    FROM_TORCH_INDEX, /* it has a release for each release of PyTorch */
    FROM_SOURCE,      /* pip builds it against the installed PyTorch, or fetches a wheel for that */
    WITH_OWN_TORCH,   /* each release pins the PyTorch that it was built for */
    FROM_MAKER,       /* its makers publish a build for each PyTorch, outside pip's default index */
};

struct extension {
    const char *package;
    const char *modules; /* shell patterns of its top-level names, and of its native modules */
    enum extension_source source;
};

/* These give NULL for a package that is not in the table. */
const struct extension *extension_with_module(const char *module);
const struct extension *extension_packaged_as(const char *name);
