/* What is known of each CUDA library. The list is include/cudatrace/libraries.h. */
#ifndef KNOWLEDGE_LIBRARIES_H
#define KNOWLEDGE_LIBRARIES_H

#include "base/path.h"

#define DRIVER_SONAME "libcuda.so.1"
#define COMPILER_MARKER "Cuda compilation tools, release "

enum origin { FROM_TOOLKIT, FROM_DRIVER, FROM_OWN_RELEASE };

struct cuda_library {
    const char *stems; /* patterns */
    const char *title;
    enum origin origin;
    const char *symbols;        /* patterns of its exports */
    const char *pip, *conda;    /* package names; pip's before any -cuNN */
    const char *set;            /* libraries of one set must be of one release */
    const char *version_marker; /* the text that its version follows, in the file */
    const char *property_call;  /* int call(int which, int *value), with no GPU */
    bool is_packaged_by_soname; /* each soname has its own series of the package */
};

extern const struct cuda_library cuda_libraries[];
extern const size_t cuda_library_count;

/* All take a path or a name, and give NULL or false for a library that is not CUDA's. */
const struct cuda_library *cuda_library_named(const char *name);
const struct cuda_library *cuda_library_exporting(const char *symbol);
bool is_cuda_library(const char *name);
bool is_driver_library(const char *name); /* libcuda itself */
bool comes_with_driver(const char *name);
/* "libcuda.so.1" or "libcublas.so": the nearest to a soname that is known without a release. */
const char *usual_name_of(const struct cuda_library *library) NONNULL_RESULT;
/* As cuda_library_exporting, but for a function that no driver has: programs name their own
 * cuSomething too. */
const struct cuda_library *library_known_to_export(const char *symbol);
/* The library's usual title, or else its file name. */
const char *library_title(const char *name) NONNULL_RESULT;

struct release_range {
    const char *first, *last; /* NULL where the soname does not tell */
};

struct release_range cuda_releases_of(const char *soname);
bool releases_overlap(struct release_range left, struct release_range right);
/* "9.0", "10.1 or 10.2", "12". */
const char *release_range_text(struct release_range range);
/* 0 unless the soname belongs to one CUDA major alone. */
int cuda_major_of(const char *soname);
/* "libcufft.so.11" of "libcufft" and "12"; NULL before CUDA 10.1, and past the tables. */
const char *soname_in_release(const char *stem, const char *cuda);

enum optionality {
    NOT_OPTIONAL,
    OPTIONAL_FEATURE, /* its user goes on without it, unless that feature is asked for */
    OPTIONAL_PLUGIN,  /* its absence is the normal state */
};

/* `is_linked`: by DT_NEEDED, so that its user does not load at all without it. */
enum optionality optionality_of(const char *name, const char *user_path, bool is_linked);
/* True where the fatbin section does not show all of the library's device code. */
bool keeps_device_code_elsewhere(const char *name);
/* What NVIDIA_DRIVER_CAPABILITIES needs for that file, beyond compute and utility; or NULL. */
const char *container_capability_for(const char *name);
/* Portable programs try each vendor's, and use the one that is there. */
bool is_other_vendors_runtime(const char *name);
/* By its name, or its place in its package. */
bool is_named_as_cuda_backend(const char *path);
/* Python loads these on its way out, to print a traceback. */
bool is_interpreter_module(const char *path);
/* Where NVIDIA's packages and images, and conda's, keep a forward-compatibility driver. */
bool is_in_compat_directory(const char *path);

#endif
