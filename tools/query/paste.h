/* Questions about a pasted ticket. Each may also be asked of a group that was not pasted. */
#pragma once

#include "knowledge/libraries.h"
#include "model/symptom.h"

/* `fact` is as in the `unconfirmed` list of struct paste. */
bool is_confirmed(const struct process_group *group, const char *fact);
/* True if what the text shows of the machine excludes the cause. */
bool is_ruled_out(const struct process_group *group, enum cause cause);
/* The framework that the error most likely came from; NULL if the text shows none. */
const struct framework *framework_in_error(const struct process_group *group);
/* True if the framework's build is known to have no code for the GPU. */
bool lacks_code_for(const struct framework *framework, const struct gpu *gpu);
/* The package of the extension that failed to load, by pip's name where that is known; or NULL. */
const char *package_that_failed(const struct symptom *symptom);

/* The release of its library that a message or a symbol asks for, such as "9.13"; or NULL. */
const char *version_asked_for(const struct symptom *symptom);

/* The soname of the CUDA library that a message reports missing, even if it names a DLL; NULL for
 * any other symptom, and for the driver's libraries. */
const char *missing_cuda_library(const struct symptom *symptom);
/* The path of that very file, if the text lists it; or NULL. */
const char *listed_copy(const struct symptom *symptom);

/* A release of a library that a text shows to be installed. */
struct shown_release {
    const char *release; /* of CUDA; or of cuDNN, if that is the library */
    const char *source;  /* "nvcc", or the package that brings it */
    bool is_in_python;   /* it lies in site-packages */
    bool fits;           /* it has the soname */
};
typedef LIST(const struct shown_release) release_list;

release_list releases_shown(const struct process_group *group, const char *soname);
