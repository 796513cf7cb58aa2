/* How to recognise each Python framework: by its packages, files, libraries and symbols. */
#pragma once

#include "base/text.h"

/* The first four fields are required. A list is of shell patterns, separated by spaces. Packages
 * are named in lower case with "-", and paths are below site-packages. */
struct framework_kind {
    const char *title, *module;
    const char *packages; /* the pip packages that install the module, the preferred one first */
    const char *directories;
    const char *other_packages;  /* its other parts, in pip and conda */
    const char *conda_package;   /* the conda package that has builds with and without CUDA */
    const char *libraries;       /* the stems of the libraries that its extensions link to */
    const char *namespaces;      /* the demangled C++ symbols of those libraries */
    const char *c_interface;     /* their C symbols */
    const char *entry_libraries; /* the files that importing it loads, in order */
    const char *in_output; /* a regular expression: what shows in a log that a program uses it */

    /* An install has CUDA if it has one of `cuda_packages` (NAME or NAME==VERSION), or a file that
     * matches `cuda_files`. Where `cuda_packages` is NULL, every install has CUDA. */
    const char *cuda_packages, *cuda_files;
    bool has_cuda_plugin; /* CUDA is added to the CPU build, by "MODULE[cuda12]" */
    bool pins_wheels;     /* it always requires NVIDIA's wheels, at exact versions */
    /* Its releases that find NVIDIA's wheels only through LD_LIBRARY_PATH, as a specifier. */
    const char *needs_wheels_on_path;

    /* The stems of the libraries that it opens only to use a GPU, and the file that opens them. */
    const char *opens, *opener;

    /* A text file that describes the build, and two regular expressions on it: the first captures
     * `cuda`, and the second matches in a CPU build. */
    const char *build_file, *built_for, *built_without_cuda;
};

extern const struct framework_kind framework_kinds[];
extern const size_t framework_kind_count;

bool is_package_of(const struct framework_kind *kind, const char *name);
/* These return NULL if no framework matches. */
const struct framework_kind *framework_titled(const char *title);
const struct framework_kind *framework_owning_path(const char *path);
const struct framework_kind *framework_with_package(const char *name);
const struct framework_kind *framework_with_library(const char *name);
const struct framework_kind *framework_with_symbol(const char *symbol);
/* "_ZN2at" and "_ZNK2at" for "at::*". */
string_list mangled_prefixes_of(const struct framework_kind *kind);
/* The last that a log shows in use, which in a traceback is the innermost. */
const struct framework_kind *last_framework_in(const char *text);

/* ggml loads each of its backends from a file of its own. Source: ggml-backend-reg.cpp. */
#define GGML_GPU_BACKENDS "libggml-cuda libggml-vulkan libggml-hip libggml-sycl libggml-opencl"
bool is_ggml_cpu_backend(const char *name);
