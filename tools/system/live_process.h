/* Reads what /proc shows of a running process. Nothing here stops or signals it. */
#pragma once

#include "base/child.h"
#include "model/snapshot.h"

struct mapped_file {
    const char *path; /* in the process's own root */
    bool is_unlinked;
};

struct live_process {
    long pid, started; /* `started` is in microseconds since the epoch */
    const char *program, *directory;
    string_list arguments;
    variable_list environment;      /* as it was at exec */
    bool overwrote_environment;     /* with its title, as setproctitle does */
    LIST(struct mapped_file) files; /* those mapped executable, in load order */
    bool is_mapping_gpu;
    context_list contexts;
    const char *root;            /* NULL for our own */
    const char *root_identity;   /* equal for processes that see the same files */
    const struct run_as *run_as; /* NULL where root and user are both ours */
};

/* NULL if the process is gone or we may not read it; `error` then says which. */
struct live_process *read_live_process(long pid, const char **error);
typedef LIST(const long) pid_list;
/* The children first, then their children, and so on. */
pid_list descendants_of(long pid);

/* Both are 0 for a process that is gone; the start is 0 for a zombie too. */
long parent_of_live_process(long pid);
long start_of_live_process(long pid);
bool is_signal_pending(long pid, int number);
/* True if the process has a handler for the signal, or ignores it. */
bool is_signal_handled(long pid, int number);
long process_of_thread(long thread);
/* These four take a thread's id, or a pid for that process's main thread. */
const char *name_of_thread(long thread);
long sleep_count_of_thread(long thread);
bool is_thread_busy(long thread);
bool is_thread_uninterruptible(long thread);
bool is_process_stopped(long pid);
/* A process of that group that is no zombie, or 0. `likely` is tried first. */
long live_member_of_group(long group, long likely);
