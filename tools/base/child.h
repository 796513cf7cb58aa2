/* Runs a helper process under a time limit, and captures its output. */
#pragma once

#include "base/text.h"

#include <sys/types.h>

struct child_result {
    const char *output;   /* stdout and stderr */
    const char *messages; /* descriptor 3 */
    int status;           /* as from waitpid */
    bool timed_out;
};

#define CHILD_MESSAGE_DESCRIPTOR 3

/* Another process's root and account. Only root can put a child there. */
struct run_as {
    const char *root; /* NULL for our own */
    uid_t user;
    gid_t *groups; /* the first is the primary group */
    size_t group_count;
};

struct child {
    pid_t pid; /* not positive if it could not start */
    int output, messages;
};

/* The child is killed once it has sent no message for `quiet_seconds`, or if we die. */
struct child_result run_child(string_list arguments, string_list environment, const char *directory,
                              double quiet_seconds);
/* run_child() in two steps, so that several children can run at once. `run_as` may be NULL. */
struct child start_child(string_list arguments, string_list environment, const char *directory,
                         const struct run_as *run_as);
struct child_result finish_child(struct child child, double quiet_seconds);
/* Our own environment, without the variables that match the patterns. */
string_list environment_without(const char *patterns);
/* The list as an array that ends in NULL, as exec takes it. */
char **null_terminated(string_list list);
const char *own_executable(void);
double monotonic_seconds(void);
/* Since the epoch, as a trace has it. */
long now_microseconds(void);
