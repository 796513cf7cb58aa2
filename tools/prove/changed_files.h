/* The size, time and mode of each file of an environment, to tell later whether any has changed. */
#pragma once

#include "model/python.h"

const struct file_list *list_files(const struct python_environment *python) NONNULL_RESULT;
/* A file that was changed, added or removed since; NULL if there is none. Python's bytecode caches
 * do not count. */
const char *first_changed_file(const struct file_list *before,
                               const struct python_environment *python);
