/* A status line on the terminal, shown once a command has taken more than a second. */
#pragma once

/* Sets the text of the line. `activity` must be printable. */
void progress(const char *activity);
void progress_end(void);
void progress_disable(void);
