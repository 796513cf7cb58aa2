#include "cli/running.h"

#include "collect/collect.h"
#include "fix/environment.h"
#include "knowledge/libraries.h"
#include "prove/prove.h"
#include "system/inventory.h"
#include "system/machine.h"
#include "system/probe/probe.h"

#include <unistd.h>

#define MOST_DESCENDANTS 512
#define MOST_CALLERS 4 /* a shell, a wrapper or two, and the kernel */

struct part {
    struct root *root;
    struct snapshot *snapshot;
};

struct family {
    struct pipeline pipeline;
    struct map roots, groups;
    struct snapshot *whole;
    LIST(struct part) parts; /* a group each */
};

static struct root *root_of(struct family *family, const struct live_process *process)
{
    if (!map_get(&family->roots, process->root_identity))
        map_put(&family->roots, process->root_identity,
                process->root ? new_root(process->root) : family->pipeline.root);
    return map_get(&family->roots, process->root_identity);
}

/* A driver that works takes a tenth of a second to start, and one that cannot work fails at once.
 */
static bool driver_may_refuse(const struct process_group *group)
{
    const char *visible = variable_of(group->variables, "CUDA_VISIBLE_DEVICES");
    const struct library *driver = driver_in_use(group);
    return driver && !driver->is_stub && !driver->has_changed && !group->is_mapping_gpu &&
           (!group->machine->module_version ||
            (visible && !matches_any(visible, "[0-9]* GPU-* MIG-*")));
}

static void ask_driver(struct root *root, struct process_group *group)
{
    /* The code of another user, or of a container, runs only on request. */
    if (group->run_as || !driver_may_refuse(group))
        return;
    group->driver = probe_driver(root, group);
    if (group->driver && group->driver->status)
        check_device_access(root, group->machine);
}

/* Forked workers have the same files and variables, and are read once. */
static const char *signature_of(const struct live_process *process)
{
    uint64_t hash = hash_string(hash_string(0, process->root_identity), process->directory);
    const struct process_group *group = group_of_process(process);
    EACH (file, process->files)
        hash += hash_string(file->is_unlinked, file->path);
    EACH (variable, group->variables)
        hash = hash_string(hash_string(hash, variable->name), variable->value);
    return format("%lx %d", hash_string(hash, group->script), process->is_mapping_gpu);
}

static void add_process(struct family *family, const struct live_process *process)
{
    const char *signature = signature_of(process);
    struct process_group *twin = map_get(&family->groups, signature);
    if (twin) {
        PUSH(twin->members, group_of_process(process)->members.items[0]);
        return;
    }
    struct root *root = root_of(family, process);
    struct snapshot *snapshot = collect_process(root, process);
    map_put(&family->groups, signature, snapshot->groups.items[0]);
    ask_driver(root, snapshot->groups.items[0]);
    PUSH(family->parts, NEW(struct part, root, snapshot));
    struct snapshot *whole = family->whole;
    PUSH(whole->groups, snapshot->groups.items[0]);
    EACH (limit, snapshot->limits)
        add_unique(&whole->limits, limit);
    move_limits_to_snapshot(root, whole);
}

static void add_descendants(struct family *family, long pid)
{
    pid_list descendants = descendants_of(pid);
    size_t read = 0, unread = 0;
    EACH (descendant, descendants) {
        const char *error;
        const struct live_process *process =
            read++ < MOST_DESCENDANTS ? read_live_process(*descendant, &error) : NULL;
        if (process)
            add_process(family, process);
        else
            unread += start_of_live_process(*descendant) != 0;
    }
    if (unread)
        add_blind_spot(family->whole, format("%zu of its children could not be read", unread));
}

static void verify_in_place(struct pipeline pipeline, struct snapshot *snapshot)
{
    if (geteuid() != 0 && ANY(group, snapshot->groups, group->run_as))
        fail("only root can verify with the files of a container or of another user; or run "
             "cudatrace verify there");
    pipeline.is_beside_run = true;
    verify_groups(pipeline, snapshot);
}

struct snapshot *snapshot_of_process(struct pipeline pipeline, long pid)
{
    const char *error;
    const struct live_process *process = read_live_process(pid, &error);
    if (!process)
        fail("%s", error);
    struct family family = {pipeline, .whole = NEW(struct snapshot, SOURCE_MACHINE, .pid = pid,
                                                   .proved_to = PROOF_RESOLVED)};
    struct snapshot *snapshot = family.whole;
    struct root *root = root_of(&family, process);
    struct tool_queries questions = start_tool_queries(root, group_of_process(process));
    PUSH(snapshot->limits,
         "without a trace: the loads and driver calls that failed, the program's errors, "
         "and variables that it has set since; cudatrace run shows those");
    add_process(&family, process);
    add_descendants(&family, pid);
    snapshot->inventory = take_inventory(root);
    finish_tool_queries(snapshot->inventory, questions);
    EACH (part, family.parts) {
        part->snapshot->groups.items[0]->gpu_uses = snapshot->inventory->gpus;
        prove(part->root, part->snapshot, PROOF_RESOLVED);
    }
    if (pipeline.verifies)
        verify_in_place(pipeline, snapshot);
    return snapshot;
}

long untraced_caller(const struct snapshot *latest)
{
    long pid = getppid();
    for (int depth = 0; depth < MOST_CALLERS && pid > 1;
         depth++, pid = parent_of_live_process(pid)) {
        const char *error;
        const struct live_process *process = read_live_process(pid, &error);
        if (!process || !(ANY(argument, process->arguments,
                              matches_any(argument, "ipykernel* colab_kernel_launcher")) ||
                          ANY(file, process->files, is_cuda_library(file->path))))
            continue;
        bool is_traced =
            latest && ANY(group, latest->groups, ANY(member, group->members, member->pid == pid));
        return is_traced ? 0 : pid;
    }
    return 0;
}
