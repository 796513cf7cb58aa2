#include "cli/inputs.h"

#include "base/progress.h"
#include "bundle/storage.h"
#include "system/root.h"
#include "trace/store.h"

#include <cudatrace/trace.h>
#include <errno.h>

static bool has_running_process(const struct snapshot *snapshot)
{
    EACH (group, snapshot->groups)
        if (group->ending.kind == ENDING_RUNNING)
            return true;
    return false;
}

/* The report at exit proves no further than `resolved`. While the files are as they were, go on. */
static struct snapshot *deepened(struct snapshot *saved, const char *path, struct pipeline pipeline)
{
    size_t proofs = 0;
    EACH (group, saved->groups)
        proofs += group->proofs.count;
    if (!proofs || saved->proved_to >= pipeline.deepest ||
        !equal(trace_read(path)->host, this_host()))
        return saved;
    struct snapshot *fresh = snapshot_of_run(pipeline, trace_read(path), 0);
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
    saved->proved_to = pipeline.deepest;
    save_beside(saved, path);
    return saved;
}

static struct snapshot *snapshot_of_trace(const char *path, long size, struct pipeline pipeline)
{
    struct snapshot *saved = saved_beside(path);
    if (saved && !pipeline.verifies && is_named_for_other_host(path)) {
        if (saved->trace_size != size && has_running_process(saved))
            PUSH(saved->limits, "a trace grew after its host saved the snapshot; run cudatrace "
                                "report on that host for the rest");
        return saved;
    }
    if (saved && !pipeline.verifies && saved->trace_size == size && !has_running_process(saved))
        return deepened(saved, path, pipeline);
    struct trace *trace = trace_read(path);
    if (pipeline.verifies && !equal(trace->host, this_host()))
        fail("%s was recorded on %s; verify it there", path, or_else(trace->host, "another host"));
    if (saved && !equal(trace->host, this_host()))
        return saved;
    struct snapshot *snapshot = snapshot_of_run(pipeline, trace, 0);
    /* What verification finds now is no part of what happened then. */
    if (equal(trace->host, this_host()) && !(saved && pipeline.verifies))
        save_beside(snapshot, path);
    return snapshot;
}

static struct snapshot *snapshot_of_file(const char *path, struct pipeline pipeline)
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
    if (bundled && pipeline.verifies)
        fail("%s is a bundle, and its libraries are on the sender's machine; report shows the "
             "verification that it carries",
             path);
    return bundled ? bundled : snapshot_of_trace(path, (long)content.size, pipeline);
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

static void add_files(struct merger *merger, string_list paths, struct pipeline pipeline,
                      bool is_rerun_possible)
{
    size_t unreadable = 0;
    EACH (path, paths) {
        progress("reading the job's traces");
        if (lacks_whole_record(path) && ++unreadable < paths.count)
            continue;
        merge_snapshot(merger, snapshot_of_file(path, pipeline), is_rerun_possible);
    }
    if (unreadable)
        PUSH(merger->merged->limits,
             format("%zu of the traces had no whole record, and %s left out", unreadable,
                    unreadable > 1 ? "were" : "was"));
}

static void add_latest_job(struct merger *merger, const char *directory, struct pipeline pipeline)
{
    string_list paths = store_latest_job(directory);
    if (!paths.count)
        fail("there is no trace in %s that is yours; make one with cudatrace run -- PROGRAM",
             or_else(directory, or_else(store_directory(), "the default folder")));
    add_files(merger, paths, pipeline, true);
}

struct snapshot *snapshot_of_inputs(struct pipeline pipeline, string_list paths)
{
    struct merger merger = {0};
    string_list files = {0};
    if (paths.count == 1 && !is_directory(&this_machine, paths.items[0]))
        return snapshot_of_file(paths.items[0], pipeline);
    if (!paths.count)
        add_latest_job(&merger, NULL, pipeline);
    EACH (path, paths) {
        if (is_directory(&this_machine, path))
            add_latest_job(&merger, path, pipeline);
        else if (!ends_with(path, SNAPSHOT_SUFFIX) ||
                 !path_exists(&this_machine,
                              copy_text(path, strlen(path) - strlen(SNAPSHOT_SUFFIX))))
            PUSH(files, path);
    }
    add_files(&merger, files, pipeline, false);
    if (!merger.merged)
        fail("name the traces, not their snapshots");
    return merger.merged;
}
