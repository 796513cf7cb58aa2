/* A status line on the terminal, shown once a command has taken more than a second. */
#ifndef SUPPORT_PROGRESS_H
#define SUPPORT_PROGRESS_H

/* `activity` must be printable. */
void progress(const char *activity);
void progress_end(void);

#endif
