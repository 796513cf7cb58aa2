/* Works out a library's or a compiler's version without running it. */
#pragma once

#include "system/elf/file.h"

#define SMALL_FILE (8UL << 20) /* the largest that is searched whole */

/* Sets `version`, and for the driver `driver_release`, where they can be found. The sources, best
 * first, are the real file's name, its package, a string in it, and its code. */
void find_library_version(struct root *root, struct library *library, const struct elf_file *file);
