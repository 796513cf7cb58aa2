/* Nothing in a signal says whether it was sent to one process or to a process group. A monitor is
 * an idle member of a group that reports each signal it gets, which tells the two apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum recipient { TO_US = 1, TO_OUR_GROUP = 2, TO_PROGRAM_GROUP = 4 };

struct received_signal {
    int number, code;
    pid_t sender;
    uint64_t value;
    unsigned recipients; /* of enum recipient */
};

struct monitor {
    pid_t pid;  /* not positive if it could not start */
    int socket; /* readable when it has a report */
};

/* Starts a monitor in the program's group, and if that is not ours, another in ours. They close
 * every descriptor once they are in place. If we are killed, they kill the program. `command` is
 * the program's name in our own arguments. All signals must be blocked. */
struct monitor start_monitor(pid_t program, bool has_own_group, const char *command);

typedef void signal_handler(void *context, struct received_signal received);
/* Hands over the reports that have come. With `waits`, those of every signal sent so far. */
void read_reports(struct monitor *monitor, bool waits, signal_handler *handle, void *context);
/* While this is on, the monitor continues us as soon as the program is no longer stopped. */
void wake_us_with_program(const struct monitor *monitor, bool is_on);
/* For when the program has ended. While processes are left in its group, the monitors stay, and
 * pass them the signals that our group gets. */
void dismiss_monitor(struct monitor monitor);

/* One signal from a nonblocking signalfd; false if there is none. */
bool read_signal(int descriptor, unsigned recipients, struct received_signal *received);
/* The signal that has stopped the child, or 0 if it is not stopped. */
int stop_signal_of(pid_t child);
