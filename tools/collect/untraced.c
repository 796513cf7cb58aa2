/* Finds the programs of a run that the shim could not follow, and the reason for each. */
#include "collect/trace_steps.h"

#include "knowledge/launchers.h"
#include "knowledge/libraries.h"
#include "system/elf/symbols.h"

const char *program_executed(struct root *root, const struct traced_process *process)
{
    const char *path = process->invoked;
    if (path && !strchr(path, '/'))
        path = find_on_path(root, path, process->search, process->directory);
    for (int depth = 0; path && depth < 5; depth++) {
        path = absolute_path(process->directory, path);
        const char *head = copy_start(elf_open(root, path)->image, 256);
        if (!starts_with(head, "#!"))
            return elf_open(root, path)->state == FILE_OK ? real_path(root, path) : NULL;
        path = until(head + 2 + strspn(head + 2, " \t"), " \t\n");
    }
    return NULL;
}

/* Fills in why the program was not traced. Returns false if it was, or had nothing to record. */
static bool find_reason(struct root *root, const struct traced_process *process,
                        struct untraced_program *found)
{
    found->reason = UNTRACED_LAUNCHER;
    if (matches_any(base_name(process->invoked), CONTAINER_LAUNCHERS " " REMOTE_LAUNCHERS))
        return true;
    /* Otherwise a start record, or its own exec, shows that it had the shim. */
    if (!process->is_exec_only || process->ending.kind == ENDING_EXEC)
        return false;
    const char *path = root ? program_executed(root, process) : NULL;
    const struct elf_file *file = path ? elf_open(root, path) : NULL;
    found->has_cuda_code = file && (ANY(name, file->needed, is_cuda_library(name)) ||
                                    elf_section(file, ".nv_fatbin").size);
    string_list execs = split("execv execve execvp execl execlp posix_spawn posix_spawnp", " ");
    found->can_run_commands = file && ANY(name, execs, elf_imports_symbol(file, name));
    if (file && !file->interpreter)
        found->reason = UNTRACED_STATIC;
    else if (file && starts_with(base_name(file->interpreter), "ld-musl-"))
        found->reason = UNTRACED_MUSL;
    else if (file && runs_in_secure_mode(root, path))
        found->reason = UNTRACED_SETUID;
    else
        found->reason = UNTRACED_NO_PRELOAD;
    return found->reason != UNTRACED_NO_PRELOAD || !has_shim(process);
}

void add_untraced(struct root *root, struct trace *trace, long root_pid, struct snapshot *snapshot)
{
    struct map seen = {0};
    EACH (process, trace->processes) {
        if (!process->invoked || process->has_failed_to_exec || process->is_fork)
            continue;
        const char *path = process->invoked;
        if (root && !strchr(path, '/'))
            path = or_else(find_on_path(root, path, process->search, process->directory), path);
        struct untraced_program found = {
            path, .is_first = process->pid == (root_pid ? root_pid : trace->first_pid)};
        const char *key = format("%d %d %d %d %s", found.is_first, process->is_exec_only,
                                 process->ending.kind == ENDING_EXEC, has_shim(process), path);
        bool is_in_run = !root_pid || descends_from(trace, process, root_pid);
        if (!is_in_run || !map_add(&seen, key) || !find_reason(root, process, &found))
            continue;
        EACH (other, trace->processes)
            if (other->program && other->time > process->time &&
                descends_from(trace, other, process->pid)) {
                found.has_traced_child = true;
                found.has_cuda_in_child |= other->has_cuda_event;
            }
        PUSH(snapshot->untraced, arena_copy(&found, sizeof found));
    }
    /* The error is dropped, since a program that cannot be read is among the limits already. */
    if (root)
        take_root_error(root);
}
