#include "trace/store.h"

#include "trace/writer.h"

#include "base/pattern.h"
#include "knowledge/variables.h"
#include "system/root.h"

#include <cudatrace/trace.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#define TRACE_NAMES "[0-9]*-[0-9]*.*" TRACE_SUFFIX
#define DAY (24L * 3600)
#define JOB_KEPT_SECONDS (7 * DAY)
#define LONGEST_JOB_SECONDS (90 * DAY)

const char *store_directory(void)
{
    const char *chosen = getenv("CUDATRACE_DIR"), *state = getenv("XDG_STATE_HOME"),
               *home = getenv("HOME");
    if (chosen && *chosen)
        return absolute_path(working_directory(), chosen);
    if (starts_with(state, "/"))
        return path_join(state, "cudatrace");
    return starts_with(home, "/") && is_directory(&this_machine, home)
               ? path_join(home, ".local/state/cudatrace")
               : NULL;
}

static const char *fallback_directory(bool create)
{
    return private_directory(format(TRACE_FALLBACK_PREFIX "%u", geteuid()), create);
}

bool maps_owners(const char *directory)
{
    char *path = format("%s/.cudatrace-XXXXXX", directory);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct stat status;
    bool is_mapped = fstat(descriptor, &status) == 0 && status.st_uid != geteuid();
    close(descriptor);
    unlink(path);
    return is_mapped;
}

const char *store_writable_directory(void)
{
    const char *directory = store_directory();
    bool is_usable = directory && make_private_directories(directory) && !maps_owners(directory);
    return is_usable ? directory : fallback_directory(true);
}

const char *this_host(void)
{
    struct utsname names = {0};
    uname(&names);
    trace_clean_host_name(names.nodename);
    return format("%s", names.nodename);
}

static bool is_named_for_host(const char *trace_path, const char *host)
{
    return equal(after(base_name(trace_path), "."), format("%s" TRACE_SUFFIX, host));
}

bool is_named_for_other_host(const char *trace_path)
{
    return matches_any(base_name(trace_path), TRACE_NAMES) &&
           !is_named_for_host(trace_path, this_host());
}

static int newest_first(const void *left, const void *right)
{
    return strcmp(base_name(right), base_name(left));
}

bool is_named_as_trace(const char *path)
{
    return has_match(base_name(path), "^\\d{16,20}-\\d+\\..*\\" TRACE_SUFFIX "\\z");
}

/* Adds this user's traces, and sorts the list. A program's own .jsonl files are left out. So are
 * other users' traces in a shared directory, since a report loads the libraries that one names. */
static void add_own_traces(string_list *paths, const char *directory)
{
    EACH (path, find_paths(&this_machine, directory, TRACE_NAMES)) {
        struct stat status;
        if (is_named_as_trace(path) && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid() && status.st_size)
            PUSH(*paths, path);
    }
    SORT(*paths, newest_first);
}

static bool is_worth_reporting(const struct trace *trace)
{
    EACH (process, trace->processes) {
        /* With no ending it is still running, or died in a way that only a report can explain. */
        bool ended_silently = process->program && !process->is_fork && !has_ended(process->ending);
        if (has_something_to_report(process) ||
            (ended_silently && !has_ended(trace->ending) && !is_running(process)))
            return true;
    }
    /* A Python that failed before it loaded anything has a snapshot only if it got a report. */
    return ended_badly(trace->ending) || trace->is_doctor_run ||
           (ANY(process, trace->processes, ended_badly(process->ending)) &&
            path_exists(&this_machine, format("%s" SNAPSHOT_SUFFIX, trace->path)));
}

static bool is_same_run(const char *path, const struct trace *trace)
{
    return equal(until(base_name(path), "."), until(base_name(trace->path), "."));
}

string_list store_run_files(const char *trace_path)
{
    return find_paths(&this_machine, directory_of(trace_path),
                      format("%s.*" TRACE_SUFFIX, until(base_name(trace_path), ".")));
}

void remove_run(const char *trace_path)
{
    EACH (path, store_run_files(trace_path)) {
        move_pending_records(path);
        unlink(path);
        unlink(format("%s" SNAPSHOT_SUFFIX, path));
    }
}

/* True if this user can write in the directory, or could create it. */
static bool could_write_in(const char *directory)
{
    while (directory && !path_exists(&this_machine, directory) && strlen(directory) > 1)
        directory = directory_of(directory);
    return directory && is_directory(&this_machine, directory) &&
           access(directory, W_OK | X_OK) == 0;
}

/* Takes the newest trace that is worth reporting, or else the newest of all, and then finds the
 * other traces of its run and of its job. */
string_list store_latest_job(const char *directory, struct trace **read)
{
    string_list paths = {0};
    add_own_traces(&paths, or_else(directory, store_directory()));
    if (!directory &&
        (!could_write_in(store_directory()) || (!paths.count && maps_owners(store_directory()))))
        add_own_traces(&paths, fallback_directory(false));
    struct trace *latest = NULL;
    EACH (path, paths) {
        struct trace *trace = trace_try_reading(path, 0);
        if (is_worth_reporting(trace)) {
            latest = trace;
            break;
        }
        latest = latest ? latest : trace;
    }
    *read = latest && !latest->error ? latest : NULL;
    if (!latest)
        return paths;
    /* Traces newer than `latest` have nothing to report. They go last, so that they do not count as
     * reruns of its ranks. */
    string_list candidates = {0}, later = {0};
    EACH (path, paths) {
        string_list *part = candidates.count || is_same_run(path, latest) ? &candidates : &later;
        PUSH(*part, path);
    }
    PUSH_ALL(candidates, later);
    struct job_filter filter = job_filter_for(latest);
    return FILTER(path, candidates, is_in_job(&filter, path) || is_same_run(path, latest));
}

static long seconds_unchanged(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? time(NULL) - status.st_mtime : 0;
}

static bool must_keep(const struct trace *trace)
{
    /* Another host's processes cannot be seen, and a long job may write nothing for weeks. */
    bool is_foreign = is_named_for_other_host(trace->path),
         may_be_live =
             !has_ended(trace->ending) && seconds_unchanged(trace->path) < LONGEST_JOB_SECONDS;
    EACH (process, trace->processes)
        if (is_foreign ? may_be_live && process->program && !has_ended(process->ending)
                       : is_running(process))
            return true;
    return seconds_unchanged(trace->path) < JOB_KEPT_SECONDS && job_filter_for(trace).id_text;
}

/* The shim counts the traces at exit, and runs us to prune if there are too many. The size of this
 * file tells it how many had to stay, so that it does not run us again for those. */
static void write_kept_count(const char *directory)
{
    const char *path = path_join(directory, TRACE_KEPT_FILE);
    size_t count = find_paths(&this_machine, directory, "*" TRACE_SUFFIX).count;
    unlink(path);
    int descriptor = count > TRACE_RUNS_KEPT + TRACE_PRUNE_SLACK
                         ? open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)
                         : -1;
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)count) != 0)
        unlink(path);
    close(descriptor);
}

/* True for a trace that still has the name that we gave it. Anything else is the user's: a file of
 * theirs, or a trace that they renamed to keep it. */
static bool is_ours_to_remove(const struct trace *trace)
{
    static const char start[] = "{\"v\":1,\"e\":\"";
    struct bytes content = borrow_file(trace->path);
    size_t size = MIN(content.size, strlen(start)); /* a full disk may have cut even this short */
    return size && memcmp(content.data, start, size) == 0 &&
           (!trace->host || is_named_for_host(trace->path, trace->host));
}

/* Removes the oldest traces, and those with nothing to report before the others. The newest one,
 * those of live processes and those of recent jobs always stay. */
static void remove_old_traces(const char *directory)
{
    string_list paths = {0}, removable = {0}, worth_reporting = {0};
    add_own_traces(&paths, directory);
    if (paths.count <= TRACE_RUNS_KEPT + TRACE_PRUNE_SLACK)
        return;
    for (size_t i = paths.count - 1; i > 0; i--) {
        const char *path = paths.items[i];
        if (is_named_for_other_host(path) && seconds_unchanged(path) < JOB_KEPT_SECONDS)
            continue;
        const struct trace *trace = trace_try_reading(path, 0);
        string_list *list = is_worth_reporting(trace) ? &worth_reporting : &removable;
        if (is_ours_to_remove(trace) && !must_keep(trace))
            PUSH(*list, path);
    }
    PUSH_ALL(removable, worth_reporting);
    for (size_t i = 0; i + TRACE_RUNS_KEPT <= removable.count; i++) {
        unlink(removable.items[i]);
        unlink(format("%s" SNAPSHOT_SUFFIX, removable.items[i]));
    }
}

void store_prune(const char *directory)
{
    /* A job's thousand ranks must not each read the other ranks' traces. */
    if (ANY(name, split(variables_with(ROLE_RANK), " "), getenv(name)))
        return;
    remove_old_traces(directory);
    write_kept_count(directory);
}
