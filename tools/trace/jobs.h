/* Jobs and their ranks. A job is all the steps and array tasks of a scheduler's job, or else the
 * ranks of one launch by mpirun or torchrun. */
#pragma once

#include "trace/processes.h"

struct job_filter {
    const char *id_text; /* "VARIABLE":"ID", which is in every trace of the job; NULL outside one */
    struct map launches; /* for each step, the id of the launch that counts */
    struct map rendezvous; /* for each step, what is known of the launch by torchrun that counts */
};

struct job_filter job_filter_for(const struct trace *trace);
/* If a step launched its ranks twice, only the launch that this is first asked about counts. */
bool is_in_job(struct job_filter *filter, const char *trace_path);
/* The rank that a launcher's variables give a process, or -1 outside a job. */
long rank_of(variable_list variables);
/* Under srun, torchrun has a SLURM_PROCID and its workers have a RANK. This takes the rank from
 * each process that does not have the variable of the innermost launcher. */
void keep_innermost_ranks(struct snapshot *snapshot, const struct trace *trace);
