/* Finds the version of a library in one of NVIDIA's wheels. Only the name of the wheel's dist-info
 * directory has it. */
#pragma once

#include "text.h"

/* Puts nothing unless the file is in site-packages/nvidia, and exactly one installed package fits
 * it. */
void put_wheel_version(struct buffer *version, const char *path);
