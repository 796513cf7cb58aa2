#include "base/progress.h"

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#define CLEAR_LINE "\r\033[K"

static char line[96];
static volatile sig_atomic_t is_shown;
static bool has_timer, is_disabled;

static void show_line(int number)
{
    (void)number;
    is_shown = write(STDERR_FILENO, line, strnlen(line, sizeof line)) > 0;
}

void progress(const char *activity)
{
    snprintf(line, sizeof line, CLEAR_LINE "cudatrace: %.60s...", activity);
    if (has_timer || is_disabled || tcgetpgrp(STDERR_FILENO) != getpgrp())
        return;
    has_timer = true;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = show_line, .sa_flags = SA_RESTART}, NULL);
    struct itimerval timer = {.it_value = {.tv_sec = 1}, .it_interval = {.tv_usec = 250000}};
    setitimer(ITIMER_REAL, &timer, NULL);
}

void progress_end(void)
{
    if (has_timer)
        setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (is_shown)
        fputs(CLEAR_LINE, stderr);
    has_timer = false;
    is_shown = 0;
}

void progress_disable(void)
{
    is_disabled = true;
}
