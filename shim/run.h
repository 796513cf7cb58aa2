/* The run that this process belongs to, and the user's settings. Fixed once it is known. */
#pragma once

#include "syscalls.h"

#define RUN_PATH_SIZE 1280

enum log_level { LOG_OFF, LOG_SUMMARY, LOG_LIVE, LOG_ALL };

struct run {
    enum log_level log;
    bool wraps_driver, keeps_output; /* CUDATRACE_DRIVER_CALLS and CUDATRACE_OUTPUT */
    bool command_reports;            /* `cudatrace run` began the run, and prints its report */
    bool began_on_this_host;
    bool may_fall_back; /* to a directory in /tmp, since the user chose none */
    bool is_rank;
    long first_pid; /* of a run that the bare preload began on this host; otherwise 0 */
    uint64_t max_bytes, stderr_device, stderr_inode;
    uint64_t root;      /* see root_identity; 0 where any root will do */
    uint64_t image;     /* when this program began; with the pid, it names a process */
    long pid, parent;   /* at that moment */
    size_t home_length; /* of $HOME if `directory` is below it; that part is never created */
    char host[72], id[48];
    char directory[RUN_PATH_SIZE - 160];
};

extern struct run run INTERNAL;

/* False in cudatrace's own processes, under musl, before the shim is relocated, and while another
 * thread is still reading the settings. */
bool run_ready(void);
/* Puts CUDATRACE_RUN into the environment of a run's first process. */
void run_publish(int count, char **arguments);
/* True for the file that the run's first process had as its standard error. */
bool is_original_stderr(const struct stat *status);
/* A number that identifies the root directory, and so changes with a chroot. */
uint64_t root_identity(void);

/* The environment as the kernel passed it, whatever the program has done to it since. */
struct startup_environment {
    char **variables;
    void *memory;
    size_t size;
};
struct startup_environment startup_environment_read(void);
void startup_environment_free(struct startup_environment environment);
