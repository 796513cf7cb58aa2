#include "cli/inputs.h"

#include "base/progress.h"
#include "bundle/storage.h"
#include "collect/collect.h"
#include "remedy/prove.h"
#include "system/machine.h"
#include "system/probe/probe.h"
#include "trace/store.h"

#include <cudatrace/trace.h>
#include <errno.h>
#include <stdlib.h>

#define MOST_GROUPS_VERIFIED 4

bool verification_is_requested(void)
{
    return equal(getenv("CUDATRACE_VERIFY"), "1");
}

static string_list verified_files(const struct process_group *group)
{
    string_list paths = {0};
    EACH (library, group->libraries)
        if (matches_any(library_stem(library->name),
                        "libcuda libcudart libcublas libcudnn libnvrtc"))
            PUSH(paths, library->path);
    return paths;
}

static int fullest_first(const void *left, const void *right)
{
    return (int)verified_files(right).count - (int)verified_files(left).count;
}

/* Each different set of CUDA libraries once; a launcher's is usually part of its workers'. */
static void verify_groups(struct snapshot *snapshot, bool is_at_exit)
{
    LIST(struct process_group) groups = {0};
    string_list covered = {0};
    size_t verified = 0;
    EACH (group, snapshot->groups)
        if (!group->is_unread)
            PUSH(groups, group);
    SORT(groups, fullest_first);
    EACH (group, groups) {
        string_list paths = verified_files(group);
        bool has_news = !verified;
        EACH (path, paths)
            has_news |= add_unique(&covered, path);
        if (!has_news || verified++ >= MOST_GROUPS_VERIFIED)
            continue;
        probe_verify(group, is_at_exit);
        if (group->driver && group->driver->status)
            try_devices(group->machine);
    }
}

struct snapshot *fresh_snapshot(struct trace *trace, long root_pid, struct reading reading)
{
    struct snapshot *snapshot = collect_trace(trace, root_pid);
    keep_innermost_ranks(snapshot, trace);
    if (reading.verifies)
        verify_groups(snapshot, reading.is_at_exit);
    prove(snapshot, reading.deepest);
    return snapshot;
}

static bool has_running_process(const struct snapshot *snapshot)
{
    EACH (group, snapshot->groups)
        if (group->ending.kind == ENDING_RUNNING)
            return true;
    return false;
}

/* The report at exit proves no further than `resolved`. While the files are as they were, go on. */
static struct snapshot *deepened(struct snapshot *saved, const char *path, struct reading reading)
{
    size_t proofs = 0;
    EACH (group, saved->groups)
        proofs += group->proofs.count;
    if (!proofs || saved->proved_to >= reading.deepest ||
        !equal(trace_read(path)->host, this_host()))
        return saved;
    struct snapshot *fresh = fresh_snapshot(trace_read(path), 0, reading);
    EACH (group, fresh->groups) {
        EACH (old, saved->groups)
            EACH (proof, old->proofs)
                EACH (deeper, group->proofs)
                    if (equal(proof->code, deeper->code) &&
                        equal(proof->library, deeper->library) &&
                        same_changes(proof->changes, deeper->changes) &&
                        deeper->level > proof->level)
                        *proof = *deeper;
    }
    saved->proved_to = reading.deepest;
    save_beside(saved, path);
    return saved;
}

static struct snapshot *snapshot_of_trace(const char *path, long size, struct reading reading)
{
    struct snapshot *saved = saved_beside(path);
    if (saved && !reading.verifies && is_named_for_other_host(path)) {
        if (saved->trace_size != size && has_running_process(saved))
            PUSH(saved->limits, "a trace grew after its host saved the snapshot; run cudatrace "
                                "report on that host for the rest");
        return saved;
    }
    if (saved && !reading.verifies && saved->trace_size == size && !has_running_process(saved))
        return deepened(saved, path, reading);
    struct trace *trace = trace_read(path);
    if (reading.verifies && !equal(trace->host, this_host()))
        fail("%s was recorded on %s; verify it there", path, or_else(trace->host, "another host"));
    if (saved && !equal(trace->host, this_host()))
        return saved;
    struct snapshot *snapshot = fresh_snapshot(trace, 0, reading);
    /* What verification finds now is no part of what happened then. */
    if (equal(trace->host, this_host()) && !(saved && reading.verifies))
        save_beside(snapshot, path);
    return snapshot;
}

static struct snapshot *snapshot_of_file(const char *path, struct reading reading)
{
    struct bytes content = map_file(path);
    if (!content.data)
        fail("cannot read %s: %s", path,
             errno == ENODEV ? "it is not a regular file" : strerror(errno));
    const char *error = NULL;
    bool is_trace = looks_like_trace(content);
    struct snapshot *bundled = is_trace ? NULL : bundle_parse(content, &error);
    unmap_file(content);
    if (!is_trace && !bundled)
        fail("cannot read %s: %s", path, error);
    if (bundled && reading.verifies)
        fail("%s is a bundle, and its libraries are on the sender's machine; report shows the "
             "verification that it carries",
             path);
    return bundled ? bundled : snapshot_of_trace(path, (long)content.size, reading);
}

/* A host whose disk filled up, or that died as it began, must not cost the job its report. */
static bool lacks_whole_record(const char *path)
{
    struct bytes content = map_file(path);
    bool lacks = matches_any(path, "*" TRACE_SUFFIX) && content.data &&
                 (!looks_like_trace(content) || !memmem(content.data, content.size, "}\n", 2));
    unmap_file(content);
    return lacks;
}

static void add_files(struct merger *merger, string_list paths, struct reading reading,
                      bool is_rerun_possible)
{
    size_t unreadable = 0;
    EACH (path, paths) {
        progress("reading the job's traces");
        if (lacks_whole_record(path) && ++unreadable < paths.count)
            continue;
        merge_snapshot(merger, snapshot_of_file(path, reading), is_rerun_possible);
    }
    if (unreadable)
        PUSH(merger->merged->limits,
             format("%zu of the traces had no whole record, and %s left out", unreadable,
                    unreadable > 1 ? "were" : "was"));
}

static void add_latest_job(struct merger *merger, const char *directory, struct reading reading)
{
    string_list paths = store_latest_job(directory);
    if (!paths.count)
        fail("there is no trace in %s that is yours; make one with cudatrace run -- PROGRAM",
             or_else(directory, or_else(store_directory(), "the default folder")));
    add_files(merger, paths, reading, true);
}

struct snapshot *snapshot_of_inputs(string_list paths, struct reading reading)
{
    struct merger merger = {0};
    string_list files = {0};
    if (paths.count == 1 && !is_directory(paths.items[0]))
        return snapshot_of_file(paths.items[0], reading);
    if (!paths.count)
        add_latest_job(&merger, NULL, reading);
    EACH (path, paths) {
        if (is_directory(path))
            add_latest_job(&merger, path, reading);
        else if (!ends_with(path, SNAPSHOT_SUFFIX) ||
                 !path_exists(copy_text(path, strlen(path) - strlen(SNAPSHOT_SUFFIX))))
            PUSH(files, path);
    }
    add_files(&merger, files, reading, false);
    if (!merger.merged)
        fail("name the traces, not their snapshots");
    return merger.merged;
}
