/* Python modules by the name that a program imports, and the packages that install them. */
#pragma once

#include "base/text.h"

struct known_module {
    const char *module;
    const char *package; /* pip's name, with any bound; "%d" stands for the CUDA major */
    bool is_for_gpu;
    const char *title; /* what messages call it, if that is not the module's name */
};

/* The row for a module, or for one of its submodules; or NULL. */
const struct known_module *known_module(const char *module);
/* The first module, or the first GPU module, that the text names; or NULL. */
const struct known_module *first_known_module_in(const char *text);
const struct known_module *first_gpu_module_in(const char *text);
/* True if the module is the package's, going by their names alone. */
bool is_module_of_package(const char *module, const char *package);
/* True if the text has the package's name or its module's as a word outside any path, in any case.
 */
bool names_package(const char *text, const char *package);
/* True for a package that exists to compute on a GPU, going by its name alone. */
bool is_gpu_package(const char *package);
/* True if `module` is `parent`, or one of its submodules. */
bool is_in_module(const char *module, const char *parent);
