/* The names that NVIDIA's libraries have on Windows. */
#pragma once

#include "base/text.h"

/* The soname of the same library on Linux, by which the tables know it: "libcudart.so.11.0" for
 * cudart64_110.dll. Any other name is returned as it is. */
const char *soname_for(const char *name);
