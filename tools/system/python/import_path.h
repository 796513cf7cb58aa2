/* Works out sys.path from files and variables, and which copy of a module Python would import. What
 * a program adds to sys.path itself is not known, nor are the options -I, -s and -E. */
#pragma once

#include "system/root.h"

/* The import path of group->python, in Python's order. It is worked out once. */
import_path import_path_of(struct root *root, const struct process_group *group);
/* The directories on it that have installed packages. */
string_list package_directories(struct root *root, const struct process_group *group);
/* The copies of a top-level module, or of one in a namespace. Python imports the first. */
module_list find_module(struct root *root, import_path path, const char *name);
/* Stores the copies of each GPU package's module that something ahead of the sites hides. */
void add_hidden_modules(struct root *root, struct python_environment *python);
/* True if the site is for that version of Python, or for any. `version` may be NULL. */
bool is_site_for_version(const char *site, const char *version);
