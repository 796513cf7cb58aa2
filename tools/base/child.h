/* Running a helper process under a time limit. */
#ifndef BASE_CHILD_H
#define BASE_CHILD_H

#include "base/text.h"

struct child_result {
    const char *output;   /* stdout and stderr */
    const char *messages; /* descriptor 3 */
    int status;           /* as from waitpid */
    bool timed_out;
};

#define CHILD_MESSAGE_DESCRIPTOR 3

/* The child is killed once it has sent no message for `quiet_seconds`, or if we die. */
struct child_result run_child(string_list arguments, string_list environment, const char *directory,
                              double quiet_seconds);
/* Our own environment, without the variables that match the patterns. */
string_list environment_without(const char *patterns);
/* As exec takes it. */
char **terminated(string_list list);
const char *own_executable(void);
double monotonic_seconds(void);

#endif
