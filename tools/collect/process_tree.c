#include "collect/process_tree.h"

#include "collect/collect.h"
#include "knowledge/libraries.h"
#include "system/inventory.h"
#include "system/machine.h"
#include "system/probe/probe.h"

#include <unistd.h>

#define MOST_DESCENDANTS 512
#define MOST_CALLERS 4 /* a shell, a wrapper or two, and the kernel */

struct reading {
    struct root *own_root;
    struct map roots, groups; /* by root_identity, and by signature_of */
    struct process_tree tree;
};

static struct root *root_of(struct reading *reading, const struct live_process *process)
{
    if (!map_get(&reading->roots, process->root_identity))
        map_put(&reading->roots, process->root_identity,
                process->root ? new_root(process->root) : reading->own_root);
    return map_get(&reading->roots, process->root_identity);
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

static void add_process(struct reading *reading, const struct live_process *process)
{
    const char *signature = signature_of(process);
    struct process_group *twin = map_get(&reading->groups, signature);
    if (twin) {
        PUSH(twin->members, group_of_process(process)->members.items[0]);
        return;
    }
    struct root *root = root_of(reading, process);
    struct snapshot *snapshot = collect_process(root, process);
    map_put(&reading->groups, signature, snapshot->groups.items[0]);
    ask_driver(root, snapshot->groups.items[0]);
    PUSH(reading->tree.parts, NEW(struct tree_part, root, snapshot));
    struct snapshot *whole = reading->tree.whole;
    PUSH(whole->groups, snapshot->groups.items[0]);
    EACH (limit, snapshot->limits)
        add_unique(&whole->limits, limit);
    move_limits_to_snapshot(root, whole);
}

static void add_descendants(struct reading *reading, long pid)
{
    pid_list descendants = descendants_of(pid);
    size_t read = 0, unread = 0;
    EACH (descendant, descendants) {
        const char *error;
        const struct live_process *process =
            read++ < MOST_DESCENDANTS ? read_live_process(*descendant, &error) : NULL;
        if (process)
            add_process(reading, process);
        else
            unread += start_of_live_process(*descendant) != 0;
    }
    if (unread)
        add_blind_spot(reading->tree.whole,
                       format("%zu of its children could not be read", unread));
}

struct process_tree collect_process_tree(struct root *own_root, long pid)
{
    const char *error;
    const struct live_process *process = read_live_process(pid, &error);
    if (!process)
        fail("%s", error);
    struct reading reading = {own_root, .tree.whole = NEW(struct snapshot, SOURCE_MACHINE,
                                                          .pid = pid, .proved_to = PROOF_RESOLVED)};
    struct snapshot *snapshot = reading.tree.whole;
    struct root *root = root_of(&reading, process);
    struct tool_queries questions = start_tool_queries(root, group_of_process(process));
    PUSH(snapshot->limits,
         "without a trace: the loads and driver calls that failed, the program's errors, "
         "and variables that it has set since; cudatrace run shows those");
    add_process(&reading, process);
    add_descendants(&reading, pid);
    snapshot->inventory = take_inventory(root);
    finish_tool_queries(snapshot->inventory, questions);
    EACH (group, snapshot->groups)
        group->gpu_uses = snapshot->inventory->gpus;
    return reading.tree;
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
