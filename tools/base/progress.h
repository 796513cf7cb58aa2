/* A status line on the terminal, shown once a command has taken more than a second. */
#ifndef BASE_PROGRESS_H
#define BASE_PROGRESS_H

/* Sets the text of the line. `activity` must be printable. */
void progress(const char *activity);
void progress_end(void);
void progress_disable(void);

#endif
