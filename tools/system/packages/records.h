/* Reads all of a pip package's RECORD, where the index has only its libraries. */
#pragma once

#include "system/packages/file_lists.h"

typedef LIST(struct listed_file) listed_file_list;

/* The files that it installed in its site-packages, by absolute path; not bytecode or records. */
listed_file_list files_of_package(struct root *root, const struct package *package);
/* Its top-level modules; in a namespace package, those one level down. Empty if it lists none. */
string_list modules_of_package(struct root *root, const struct package *package);
string_list modules_in_record(struct bytes text);
