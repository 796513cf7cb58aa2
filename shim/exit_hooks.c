/* Records how the process ends, and starts the report where it is this process's to give. */
#include "exit_hooks.h"

#include "live_log.h"
#include "next.h"
#include "objects.h"
#include "process.h"
#include "record.h"
#include "reporter.h"
#include "run.h"
#include "system.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void finish(const char *how, int number)
{
    static long finished_pid;
    /* A vfork child is never the announced process, so it leaves before any write. */
    long pid = current_pid();
    if (process.announced_pid != pid ||
        __atomic_exchange_n(&finished_pid, pid, __ATOMIC_RELAXED) == pid)
        return;
    if (process.unsettled_loads)
        objects_scan();
    struct buffer records = event_begin("exit");
    record_number(&records, how, number);
    event_end(&records);

    bool has_news = process.saw_cuda || (process.saw_failed_load && number != 0);
    if (!has_news || process.ancestor_reports || run.log == LOG_OFF)
        return;
    if (!run.began_on_this_host) /* nobody else can read this host's files */
        start_reporter(REPORT_TO_FILE);
    else if (!run.command_reports && stderr_is_the_users())
        start_reporter(REPORT_TO_STDERR);
}

static void finish_at_exit(int status, void *unused)
{
    (void)unused;
    finish("status", status & 0xFF);
}

void watch_exit(void)
{
    on_exit(finish_at_exit, NULL);
}

EXPORTED void _exit(int status)
{
    finish("status", status & 0xFF);
    NEXT_UNCACHED(_exit)(status);
    __builtin_unreachable();
}

EXPORTED void _Exit(int status)
{
    finish("status", status & 0xFF);
    NEXT_UNCACHED(_Exit)(status);
    __builtin_unreachable();
}

EXPORTED void abort(void)
{
    finish("signal", SIGABRT);
    NEXT_UNCACHED(abort)();
    __builtin_unreachable();
}
