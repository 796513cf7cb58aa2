#ifndef SHIM_REPORTER_H
#define SHIM_REPORTER_H

enum report_target { REPORT_TO_STDERR, REPORT_TO_FILE /* the snapshot beside the trace */ };

/* Runs the cudatrace command on this process's trace and waits for it, up to the deadline. */
void start_reporter(enum report_target target);

#endif
