#include "bundle/storage.h"

#include "knowledge/launchers.h"
#include "log/failure.h"
#include "trace/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#define LARGEST_BUNDLE (64UL << 20)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

/* Ranks that end together each save their host's trace, and the slowest may have read the least. */
static bool replace_unless_older(const char *draft, const char *path, const char *trace_path,
                                 long trace_size)
{
    int lock = open(trace_path, O_WRONLY | O_NONBLOCK | O_CLOEXEC); /* NFS locks only writers */
    for (int tries = 0; tries < 200 && flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         tries++)
        usleep(10000);
    struct stat trace;
    const struct snapshot *saved = stat(trace_path, &trace) == 0 && trace.st_size > trace_size
                                       ? saved_beside(trace_path)
                                       : NULL;
    bool is_replaced = !(saved && saved->trace_size > trace_size) && rename(draft, path) == 0;
    if (lock >= 0)
        close(lock);
    return is_replaced;
}

void save_beside(const struct snapshot *snapshot, const char *trace_path)
{
    const char *path = format("%s" SNAPSHOT_SUFFIX, trace_path),
               *draft = format("%s.%d", path, getpid());
    int descriptor = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    FILE *file = descriptor >= 0 ? fdopen(descriptor, "w") : NULL;
    if (!file)
        return;
    json_t *json = json_pack("{s:i, s:o}", BUNDLE_FORMAT_KEY, SNAPSHOT_FORMAT, "snapshot",
                             snapshot_to_json(snapshot));
    bool is_whole = fputs(json_line(json, JSON_COMPACT), file) >= 0;
    if (fclose(file) != 0 || !is_whole ||
        !replace_unless_older(draft, path, trace_path, snapshot->trace_size))
        unlink(draft);
}

struct snapshot *saved_beside(const char *trace_path)
{
    const char *path = format("%s" SNAPSHOT_SUFFIX, trace_path), *error;
    struct stat own, traces;
    /* In a shared directory, someone else could have put it there. */
    if (lstat(path, &own) != 0 || stat(trace_path, &traces) != 0 || !S_ISREG(own.st_mode) ||
        (own.st_uid != traces.st_uid && own.st_uid != geteuid()))
        return NULL;
    struct bytes content = map_file(path);
    struct snapshot *snapshot = content.data ? bundle_parse(content, &error) : NULL;
    unmap_file(content);
    return snapshot;
}

struct snapshot *bundle_parse(struct bytes content, const char **error)
{
    json_error_t syntax;
    if (content.size > LARGEST_BUNDLE) {
        *error = "it is no trace, and larger than the limit of 64 MiB for a bundle";
        return NULL;
    }
    /* Editors on Windows add one. */
    size_t mark = strlen(BYTE_ORDER_MARK);
    if (content.size > mark && memcmp(content.data, BYTE_ORDER_MARK, mark) == 0)
        content = (struct bytes){content.data + mark, content.size - mark};
    /* Left to itself, Jansson opens /dev/urandom; reading a bundle touches no other file. */
    json_object_seed((size_t)&syntax >> 4 | 1);
    json_t *json = json_loadb(content.data, content.size, 0, &syntax);
    long version = json_get_integer(json, BUNDLE_FORMAT_KEY);
    struct snapshot *snapshot = NULL;
    if (!json && content.size &&
        memmem(content.data, content.size < 256 ? content.size : 256, BUNDLE_FORMAT_KEY,
               strlen(BUNDLE_FORMAT_KEY)))
        *error = format("the bundle is damaged or cut short at byte %d; ask for it again",
                        syntax.position);
    else if (version < 1)
        *error = content.size ? "it is neither a cudatrace trace nor a bundle; for a program's "
                                "output, use cudatrace explain"
                              : "it is empty";
    else if (version > SNAPSHOT_FORMAT)
        *error = format("it has bundle format %ld, and this cudatrace reads up to %d; upgrade it",
                        version, SNAPSHOT_FORMAT);
    else if (!(snapshot = snapshot_from_json(json_object_get(json, "snapshot"), error)))
        *error = format("the bundle is damaged: its field %s is missing or wrong", *error);
    json_decref(json);
    return snapshot;
}

static int hash_piece(const char *piece, size_t length, void *state)
{
    uint64_t *hash = state;
    for (size_t i = 0; i < length; i++)
        *hash = (*hash ^ (unsigned char)piece[i]) * 0x100000001B3ULL;
    return 0;
}

static variable_list without_placement(variable_list variables)
{
    variable_list kept = {0};
    EACH (variable, variables)
        if (!matches_any(variable->name, RANK_VARIABLES) &&
            !(ends_with(variable->name, "_VISIBLE_DEVICES") &&
              matches_any(variable->value, "[0-9]* GPU-* MIG-*")))
            PUSH(kept, variable);
    return kept;
}

/* Ranks differ in their number, in which GPU they were given, in how long a step took, and in the
 * times and counts of what they said. */
static const char *identity_of(const struct process_group *group)
{
    struct process_group bare = *group;
    bare.members.count = 0;
    bare.output = gist_of(group);
    bare.failure = NULL;
    bare.end_order = 0;
    bare.driver_errors.count = 0;
    bare.variables = without_placement(group->variables);
    bare.later_variables = without_placement(group->later_variables);
    bare.requests = (request_list){0};
    EACH (request, group->requests) {
        struct request *copy = PUSH(bare.requests, arena_copy(request, sizeof *request));
        if (copy->kind == REQUEST_INIT && copy->outcome == OUTCOME_RESOLVED)
            copy->setting = NULL;
    }
    bare.verification = (__typeof__(bare.verification)){0};
    EACH (step, group->verification)
        PUSH(bare.verification, arena_copy(step, sizeof *step))->microseconds = 0;
    uint64_t hash = 0xCBF29CE484222325ULL;
    json_t *json = group_to_json(&bare);
    json_dump_callback(json, hash_piece, &hash, JSON_COMPACT);
    json_decref(json);
    return format("%lx", hash);
}

static bool adds_a_rank(struct merger *merger, const struct snapshot *snapshot)
{
    bool has_rank = false, has_new_rank = false;
    EACH (group, snapshot->groups) {
        EACH (member, group->members) {
            has_rank |= member->rank >= 0;
            has_new_rank |= member->rank >= 0 &&
                            map_add(&merger->ranks, format("%ld %s", member->rank, member->host));
        }
    }
    return has_new_rank || !has_rank;
}

/* An identity takes milliseconds, and most runs have one group, which needs none. */
static void add_group(struct merger *merger, struct process_group *group)
{
    struct process_group *first = FIRST(merger->merged->groups);
    if (!first) {
        PUSH(merger->merged->groups, group);
        return;
    }
    if (!merger->groups.count)
        map_put(&merger->groups, identity_of(first), first);
    const char *identity = identity_of(group);
    struct process_group *twin = map_get(&merger->groups, identity);
    if (!twin)
        map_put(&merger->groups, identity, PUSH(merger->merged->groups, group));
    for (size_t i = 0; twin && i < group->members.count; i++)
        PUSH(twin->members, group->members.items[i]);
}

void merge_snapshot(struct merger *merger, struct snapshot *snapshot, bool is_rerun_possible)
{
    if (!adds_a_rank(merger, snapshot) && is_rerun_possible)
        return;
    if (!merger->merged)
        merger->merged =
            NEW(struct snapshot, snapshot->source, .assumed_gpu = snapshot->assumed_gpu,
                .proved_to = snapshot->proved_to, .image = snapshot->image, .pid = snapshot->pid);
    struct snapshot *merged = merger->merged;
    merged->has_failed |= snapshot->has_failed;
    merged->is_received |= snapshot->is_received;
    merged->log = or_else(merged->log, snapshot->log);
    merged->inventory = merged->inventory ? merged->inventory : snapshot->inventory;
    long earlier_runs = (long)merged->framework_runs.count;
    EACH (run, snapshot->framework_runs)
        PUSH(merged->framework_runs, run);
    EACH (limit, snapshot->limits)
        if (merged->limits.count < 100)
            add_unique(&merged->limits, limit);
    EACH (group, snapshot->groups) {
        group->framework_run += group->framework_run ? earlier_runs : 0;
        add_group(merger, group);
    }
}
