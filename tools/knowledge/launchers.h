/* How launchers and schedulers mark their processes. A variable named here must also be in
 * TRACE_VARIABLES, or no trace will have it. */
#ifndef KNOWLEDGE_LAUNCHERS_H
#define KNOWLEDGE_LAUNCHERS_H

#include <cudatrace/trace.h>

/* Each list has the innermost launcher first. */
#define RANK_VARIABLES TRACE_RANK_VARIABLES(" ")
/* Each of these names one launch of a set of ranks. */
#define LAUNCH_VARIABLES "PMIX_NAMESPACE OMPI_MCA_ess_base_jobid TORCHELASTIC_RUN_ID PMI_JOBID"
/* A scheduler's whole job. The first that is set counts, so an array's tasks are one job. */
#define JOB_VARIABLES "SLURM_ARRAY_JOB_ID SLURM_JOB_ID PBS_ARRAY_ID PBS_JOBID LSB_JOBID"
/* The parts of such a job, each of which has ranks of its own. */
#define TASK_VARIABLES "SLURM_ARRAY_TASK_ID PBS_ARRAY_INDEX LSB_JOBINDEX"
#define STEP_VARIABLE "SLURM_STEP_ID"
/* Those of the jobs whose GPUs a scheduler hands out. */
#define SCHEDULER_VARIABLES "SLURM_JOB_ID PBS_JOBID LSB_JOBID"

/* Programs that do their work where a preload does not follow. */
#define CONTAINER_LAUNCHERS                                                                        \
    "docker docker-compose podman podman-compose nerdctl ctr apptainer singularity enroot ch-run " \
    "shifter sarus udocker lxc incus systemd-nspawn chroot bwrap proot flatpak"
#define REMOTE_LAUNCHERS "ssh srun sbatch qsub bsub kubectl systemd-run"
/* Any of these may be the one that uses the GPU. */
#define INTERPRETERS "python* pypy* node java julia ruby* R Rscript"
/* Frameworks run these to learn about the machine. Some are scripts, or run other programs. */
#define QUERY_TOOLS "ldconfig ldd ld objdump nvidia-smi git"

#endif
