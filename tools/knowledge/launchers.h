/* Programs that start other programs, or that frameworks run, by name. */
#pragma once

/* Programs that do their work where a preload does not follow. */
#define CONTAINER_LAUNCHERS                                                                        \
    "docker docker-compose podman podman-compose nerdctl ctr apptainer singularity enroot ch-run " \
    "shifter sarus udocker lxc incus systemd-nspawn chroot bwrap proot flatpak"
#define REMOTE_LAUNCHERS "ssh srun sbatch qsub bsub kubectl systemd-run"
/* Programs that may use a GPU, though their own file shows no sign of CUDA. */
#define INTERPRETERS "python* pypy* node java julia ruby* R Rscript"
/* Frameworks run these to learn about the machine. Some are scripts, or run other programs. */
#define QUERY_TOOLS "ldconfig ldd ld objdump nvidia-smi git"
