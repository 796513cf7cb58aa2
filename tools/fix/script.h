/* Builds a list of installer commands. Only installer_commands.c and project_commands.c use this.
 */
#pragma once

#include "fix/installer_commands.h"

struct script {
    const struct python_environment *python;
    const struct machine *machine;
    const struct package_change *change;
    command_list commands;
    bool is_uv, downloads_first;
    bool has_wheels; /* in DOWNLOAD_DIRECTORY, for pip to install from */
};

/* Starts a command: the program, our `own` text split at spaces, and one word. Each may be NULL. */
void begin_command(struct script *script, const char *program, const char *own,
                   const char *argument);
/* Starts a command of conda or pixi, which pick a CUDA build only if they know of a driver. */
void begin_solver_command(struct script *script, const char *program);
/* These add to the last command. */
void add_words(struct script *script, const char *own, const char *argument);
void add_word_list(struct script *script, string_list words);

void ensure_pip(struct script *script);
void download_first(struct script *script);
void remove_and_reinstall(struct script *script);
void with_project_manager(struct script *script);
