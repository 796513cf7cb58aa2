/* A change to packages, as the commands of the environment's own manager. */
#ifndef RENDER_INSTALLERS_H
#define RENDER_INSTALLERS_H

#include "model/remedy.h"

/* Begins a word that is a path in the home directory of whoever pastes it. */
#define IN_HOME "~/"

typedef LIST(string_list) command_list;

/* To be run in order; none if the manager has no way to say it. `python` may be NULL. */
command_list commands_for(const struct python_environment *python, const struct machine *machine,
                          const struct package_change *change);

#endif
