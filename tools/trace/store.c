#include "trace/store.h"

#include "base/map.h"
#include "base/pattern.h"
#include "knowledge/variables.h"
#include "system/live_process.h"
#include "system/root.h"
#include "trace/jobs.h"

#include <ctype.h>
#include <cudatrace/trace.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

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
    const char *directory = format(TRACE_FALLBACK_PREFIX "%u", geteuid());
    struct stat status;
    if (create)
        mkdir(directory, 0700);
    bool is_ours = lstat(directory, &status) == 0 && S_ISDIR(status.st_mode) &&
                   status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_ours ? directory : NULL;
}

const char *store_writable_directory(void)
{
    const char *directory = store_directory();
    return directory && make_private_directories(directory) ? directory : fallback_directory(true);
}

const char *this_host(void)
{
    struct utsname names = {0};
    uname(&names);
    trace_clean_host_name(names.nodename);
    return format("%s", names.nodename);
}

long rank_of(variable_list variables)
{
    string_list names = split(variables_with(ROLE_RANK), " ");
    EACH (name, names) {
        const char *value = variable_of(variables, name);
        if (value && isdigit((unsigned char)*value))
            return leading_number(value);
    }
    return -1;
}

void keep_innermost_ranks(struct snapshot *snapshot, const struct trace *trace)
{
    struct map ranked = {0};
    string_list names = split(variables_with(ROLE_RANK), " ");
    EACH (name, names) {
        EACH (process, trace->processes)
            if (matches_any(variable_of(process->variables, name), "[0-9]*"))
                map_add(&ranked, format("%ld %ld", process->pid, rank_of(process->variables)));
        if (ranked.count)
            break;
    }
    EACH (group, snapshot->groups)
        EACH (member, group->members)
            if (!map_get(&ranked, format("%ld %ld", member->pid, member->rank)))
                member->rank = -1;
}

bool is_named_for_other_host(const char *trace_path)
{
    const char *name = base_name(trace_path);
    return matches_any(name, "[0-9]*-[0-9]*.*" TRACE_SUFFIX) &&
           !equal(after(name, "."), format("%s" TRACE_SUFFIX, this_host()));
}

bool is_running(const struct traced_process *process)
{
    enum { CLOCK_SLACK_MICROSECONDS = 5000000 };
    long started = has_ended(process->ending) ? 0 : start_of_live_process(process->pid);
    return started && (!process->time || started <= process->time + CLOCK_SLACK_MICROSECONDS);
}

static int newest_first(const void *left, const void *right)
{
    return strcmp(base_name(right), base_name(left));
}

bool is_named_as_trace(const char *path)
{
    return has_match(base_name(path), "^\\d{16,20}-\\d+\\..*\\" TRACE_SUFFIX "\\z");
}

/* A full disk may have cut even the first record short. */
static bool begins_as_trace(const char *path)
{
    static const char start[] = "{\"v\":1,\"e\":\"";
    char bytes[sizeof start - 1];
    struct stat status;
    int descriptor = open_regular(path, &status);
    ssize_t size = descriptor >= 0 ? read(descriptor, bytes, sizeof bytes) : 0;
    if (descriptor >= 0)
        close(descriptor);
    return size > 0 && memcmp(bytes, start, (size_t)size) == 0;
}

/* Only this user's: a report loads the libraries that a trace names, and the directory may be
 * shared. It may also hold a program's own .jsonl files. */
static void add_traces(string_list *paths, const char *directory)
{
    string_list found = find_paths(&this_machine, directory, "[0-9]*-[0-9]*.*" TRACE_SUFFIX);
    EACH (path, found) {
        struct stat status;
        if (is_named_as_trace(path) && lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid() && status.st_size)
            PUSH(*paths, path);
    }
    SORT(*paths, newest_first);
}

static struct trace *read_if_possible(const char *path)
{
    const char *error;
    struct trace *trace = trace_try_reading(path, 0, &error);
    return trace ? trace : NEW(struct trace, 0);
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
    return ended_badly(trace->ending) || trace->is_doctor_run;
}

static bool is_same_run(const char *left, const char *right)
{
    return equal(until(base_name(left), "."), until(base_name(right), "."));
}

string_list store_run_files(const char *trace_path)
{
    return find_paths(&this_machine, directory_of(trace_path),
                      format("%s.*" TRACE_SUFFIX, until(base_name(trace_path), ".")));
}

/* As it is, or once it is made. */
static bool could_write_in(const char *directory)
{
    while (directory && !path_exists(&this_machine, directory) && strlen(directory) > 1)
        directory = directory_of(directory);
    return directory && is_directory(&this_machine, directory) &&
           access(directory, W_OK | X_OK) == 0;
}

string_list store_latest_job(const char *directory, struct trace **read)
{
    string_list paths = {0}, job = {0};
    add_traces(&paths, or_else(directory, store_directory()));
    if (!directory && !could_write_in(store_directory()))
        add_traces(&paths, fallback_directory(false));
    const char *latest = FIRST(paths);
    *read = NULL;
    EACH (path, paths) {
        struct trace *trace = read_if_possible(path);
        *read = *read ? *read : trace;
        if (is_worth_reporting(trace)) {
            latest = path;
            *read = trace;
            break;
        }
    }
    /* What started later has nothing to report, and must not pass for a rerun of a rank. */
    string_list candidates = {0}, later = {0};
    EACH (path, paths) {
        string_list *part = candidates.count || is_same_run(path, latest) ? &candidates : &later;
        PUSH(*part, path);
    }
    EACH (path, later)
        PUSH(candidates, path);
    struct job_filter filter = *read ? job_filter_for(*read) : (struct job_filter){0};
    EACH (path, candidates)
        if (is_same_run(path, latest) || is_in_job(&filter, path))
            PUSH(job, path);
    return job;
}

static long seconds_unchanged(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 ? time(NULL) - status.st_mtime : 0;
}

static bool must_keep(const char *path, const struct trace *trace)
{
    /* Another host's processes cannot be seen from here, and a long job writes nothing for weeks.
     */
    bool is_foreign = is_named_for_other_host(path),
         may_be_live = !has_ended(trace->ending) && seconds_unchanged(path) < LONGEST_JOB_SECONDS;
    EACH (process, trace->processes)
        if (is_foreign ? may_be_live && process->program && !has_ended(process->ending)
                       : is_running(process))
            return true;
    return seconds_unchanged(path) < JOB_KEPT_SECONDS && job_filter_for(trace).mark;
}

/* The shim counts the traces at exit, and must not call us each time for those that have to stay.
 */
static void note_kept(const char *directory)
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

/* The name is the one that we gave it. Anything else is the user's: a file of theirs, or a copy of
 * a trace that they renamed to keep. */
static bool is_ours_to_remove(const char *path, const struct trace *trace)
{
    return begins_as_trace(path) && (!trace->host || equal(after(base_name(path), "."),
                                                           format("%s" TRACE_SUFFIX, trace->host)));
}

static void remove_old_traces(const char *directory)
{
    string_list paths = {0}, doomed = {0}, telling = {0};
    add_traces(&paths, directory);
    if (paths.count <= TRACE_RUNS_KEPT + TRACE_PRUNE_SLACK)
        return;
    for (size_t i = paths.count - 1; i > 0; i--) {
        if (is_named_for_other_host(paths.items[i]) &&
            seconds_unchanged(paths.items[i]) < JOB_KEPT_SECONDS)
            continue;
        const struct trace *trace = read_if_possible(paths.items[i]);
        string_list *pile = is_worth_reporting(trace) ? &telling : &doomed;
        if (is_ours_to_remove(paths.items[i], trace) && !must_keep(paths.items[i], trace))
            PUSH(*pile, paths.items[i]);
    }
    EACH (path, telling)
        PUSH(doomed, path);
    for (size_t i = 0; i + TRACE_RUNS_KEPT <= doomed.count; i++) {
        unlink(doomed.items[i]);
        unlink(format("%s" SNAPSHOT_SUFFIX, doomed.items[i]));
    }
}

void store_prune(const char *directory)
{
    /* A job's thousand ranks must not each read the other ranks' traces. */
    string_list names = split(variables_with(ROLE_RANK), " ");
    if (ANY(name, names, getenv(name)))
        return;
    remove_old_traces(directory);
    note_kept(directory);
}
