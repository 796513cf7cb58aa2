/* Finds the version of a library in one of NVIDIA's wheels. Only the name of the wheel's dist-info
 * directory has it. */
#ifndef SHIM_WHEEL_VERSION_H
#define SHIM_WHEEL_VERSION_H

#include "text.h"

/* Puts nothing unless the file is in site-packages/nvidia, and exactly one installed package fits
 * it. */
void put_wheel_version(struct buffer *version, const char *path);

#endif
