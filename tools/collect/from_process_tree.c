/* Reads a running process that was not traced, and its descendants. */
#include "collect/collect.h"
#include "knowledge/libraries.h"
#include "system/machine.h"
#include "system/probe/probe.h"
#include "system/waits.h"

#include <unistd.h>

#define MOST_DESCENDANTS 512
#define MOST_CALLERS 4 /* a shell, a wrapper or two, and a notebook's kernel */

struct tree_reader {
    struct root *own_root;
    struct map roots, groups; /* by root_identity, and by signature_of */
    struct process_tree tree;
    observed_list observed;
};

static struct root *root_of(struct tree_reader *reader, const struct live_process *process)
{
    if (!map_get(&reader->roots, process->root_identity))
        map_put(&reader->roots, process->root_identity,
                process->root ? new_root(process->root) : reader->own_root);
    return map_get(&reader->roots, process->root_identity);
}

/* True if cuInit is likely to fail, which it does at once. A driver that works is not asked, since
 * it takes a tenth of a second to start. */
static bool driver_may_refuse(const struct process_group *group)
{
    const char *visible = variable_of(group->variables, "CUDA_VISIBLE_DEVICES");
    const struct library *driver = driver_in_use(group);
    return driver && !driver->is_stub && !driver->has_changed && !group->is_mapping_gpu &&
           (!group->machine->module_version ||
            (visible && !matches_any(visible, "[0-9]* GPU-* MIG-*")));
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

static void add_process(struct tree_reader *reader, const struct live_process *process)
{
    const struct observed_process *seen =
        FIND(each, reader->observed, each->process->pid == process->pid)
            ?: NEW(struct observed_process, .process = process);
    const char *signature =
        format("%s %d", signature_of(process), seen->wait ? (int)seen->wait->kind : 0);
    struct process_group *same = map_get(&reader->groups, signature);
    if (same) {
        EACH (context, process->contexts)
            add_context(&same->contexts, context);
        PUSH_ALL(same->threads, seen->threads);
        PUSH(same->members, group_of_process(process)->members.items[0]);
        return;
    }
    struct root *root = root_of(reader, process);
    struct snapshot *snapshot = collect_process(root, process);
    struct snapshot *whole = reader->tree.whole;
    struct process_group *group = PUSH(whole->groups, snapshot->groups.items[0]);
    group->wait = seen->wait;
    group->threads = seen->threads;
    map_put(&reader->groups, signature, group);
    PUSH(reader->tree.parts, NEW(struct tree_part, root, snapshot));
    /* Another user's or a container's driver is run only if the user asks for that. */
    if (!group->run_as && !group->wait && driver_may_refuse(group))
        group->driver = probe_driver(root, group);
    if (group->driver && group->driver->status)
        check_device_access(root, group->machine);
    EACH (limit, snapshot->limits)
        add_unique(&whole->limits, limit);
    move_limits_to_snapshot(root, whole);
}

static void add_descendants(struct tree_reader *reader, pid_list descendants)
{
    size_t read = 0, unread = 0;
    EACH (descendant, descendants) {
        const char *error;
        const struct live_process *process =
            read++ < MOST_DESCENDANTS ? read_live_process(*descendant, &error) : NULL;
        if (process)
            add_process(reader, process);
        else
            unread += start_of_live_process(*descendant) != 0;
    }
    if (unread)
        add_blind_spot(reader->tree.whole, format("%zu of its children could not be read", unread));
}

struct process_tree collect_process_tree(struct root *own_root, long pid, bool may_stop)
{
    const char *error;
    const struct live_process *process = read_live_process(pid, &error);
    if (!process)
        fail("%s", error);
    struct tree_reader reader = {own_root,
                                 .tree.whole = NEW(struct snapshot, SOURCE_MACHINE, .pid = pid,
                                                   .proved_to = PROOF_RESOLVED)};
    struct snapshot *snapshot = reader.tree.whole;
    struct root *root = root_of(&reader, process);
    /* This comes before we start any child, since our own caller may be in the tree. */
    pid_list descendants = descendants_of(pid), all = LIST_OF(pid_list, &pid);
    PUSH_ALL(all, descendants);
    reader.observed = observe_processes(all, may_stop, &snapshot->limits);
    struct tool_queries queries = start_tool_queries(root, group_of_process(process));
    PUSH(snapshot->limits,
         "without a trace: the loads and driver calls that failed, the program's errors, "
         "and variables that it has set since; cudatrace run shows those");
    add_process(&reader, process);
    add_descendants(&reader, descendants);
    snapshot->inventory = take_inventory(root);
    finish_tool_queries(snapshot->inventory, queries);
    EACH (group, snapshot->groups)
        group->gpu_uses = snapshot->inventory->gpus;
    return reader.tree;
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
