/* Which traces belong to one job: all the steps and array tasks of a scheduler's job, or else the
 * ranks of one launch. */
#ifndef TRACE_JOBS_H
#define TRACE_JOBS_H

#include "trace/processes.h"

struct job_filter {
    const char *mark;    /* a text that every trace of the job holds; NULL outside a job */
    struct map launches; /* the one that counts in each step */
};

struct job_filter job_filter_for(const struct trace *trace);
/* Where a step has launched its ranks twice, only the launch that is asked about first counts. */
bool is_in_job(struct job_filter *filter, const char *trace_path);

#endif
