/* The builds of each framework that can be installed on x86-64, and their companions. */
#ifndef KNOWLEDGE_FRAMEWORK_BUILDS_H
#define KNOWLEDGE_FRAMEWORK_BUILDS_H

#include "knowledge/frameworks.h"

/* The fields of BUILD in published.def. Its other rows are COMPANION(package, its release, the
 * torch that it is made for, whether it takes newer ones) and EXPORT(a function of the driver, the
 * CUDA that brought it). */
struct framework_build {
    const char *title, *package, *version, *cuda;
    const char *cudnn;   /* the one that it pins, or else the oldest that it takes */
    const char *targets; /* its device code; NULL if that is made at run time, "" if unknown */
    int first_python, last_python; /* 11 for 3.11 */
    const char *glibc;
    const char *extras; /* that bring its CUDA wheels */
    const char *tag;    /* "cu126", for a build that only its maker's index has */
};
typedef LIST(const struct framework_build) build_list;

/* Those of the usual index first, each package's from the oldest to the newest. */
build_list builds_of(const struct framework_kind *kind);

struct companion {
    const char *version;     /* NULL if none is known */
    bool is_of_that_release; /* so it has a build for each of that torch's */
};

/* The newest release of that package which is made for this torch. */
struct companion companion_for(const char *package, const char *torch_version);
bool is_companion(const char *package);
/* The index that has this build of the package, or NULL if none is known to. */
const char *own_index_url(const char *package, const char *tag);
/* Its maker's index serves it, with the build's tag in its version. */
bool has_tagged_builds(const char *package);

#endif
