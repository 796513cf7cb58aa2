/* The packages of the CUDA stack, and which of them holds a library. Names are in pip's normal
 * form. */
#ifndef KNOWLEDGE_WHEELS_H
#define KNOWLEDGE_WHEELS_H

#include "knowledge/cuda_tags.h"
#include "knowledge/libraries.h"

/* As pip takes it, with the bounds that keep to the soname. NULL where no wheel has the file, or
 * the release is newer than the tables. */
const char *wheel_for(const char *soname, int cuda_major);
/* Of that wheel's libraries, below site-packages. */
const char *directory_of_wheel(const char *name) NONNULL_RESULT;
const char *conda_package_for(const char *soname, int cuda_major);

/* NULL for a package that is not one of NVIDIA's libraries. */
const struct cuda_library *library_packaged_as(const char *name);
bool is_nvidia_wheel(const char *name);
/* Its builds for two CUDA majors install the same files. */
bool collides_across_majors(const char *name);
/* It has no files, and pins NVIDIA's wheels under its extras. */
bool is_meta_package(const char *name);
/* An extra by which a framework asks for its CUDA wheels. */
bool is_cuda_extra(const char *extra);
/* Its version bears on what CUDA does. */
bool is_stack_package(const char *name);
/* Those, and the others that issue templates list. */
bool is_asked_for_in_tickets(const char *name);

#endif
