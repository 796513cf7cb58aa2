/* Python environments and their frameworks, from files alone: nothing is imported. */
#ifndef HOST_PYTHON_H
#define HOST_PYTHON_H

#include "snapshot/snapshot.h"

/* NULL if the folder is neither a venv nor a conda prefix, nor holds a site-packages. */
struct python_environment *python_environment_at(const char *prefix);
/* `launched_as` is the interpreter's path before links were resolved, which tells a venv. */
struct python_environment *python_environment_of(const struct stack *stack,
                                                 const char *launched_as);
/* Lists the installed frameworks, and marks those that the stack used. */
void find_frameworks(struct stack *stack);

#endif
