/* Collects one running process that was not traced. Its mapped files are replayed as if it had
 * opened them, so that the model can say which search leads to each. */
#include "collect/collect.h"
#include "collect/replay.h"
#include "knowledge/libraries.h"
#include "system/python/environment.h"
#include "system/python/find_environment.h"
#include "trace/store.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CLOCK_SLACK_MICROSECONDS 20000 /* a process's start time is known only to a clock tick */

/* Arguments can hold secrets, so only an interpreter's script or module is taken. */
static const char *script_of(const struct live_process *process)
{
    string_list arguments = process->arguments;
    for (size_t i = 1; starts_with(base_name(process->program), "python") && i < arguments.count;
         i++) {
        const char *argument = arguments.items[i];
        if (equal(argument, "-m"))
            return i + 1 < arguments.count ? arguments.items[i + 1] : NULL;
        if (*argument != '-')
            return *argument ? argument : NULL;
        if (matches_any(argument, "-W -X"))
            i++;
        else if (matches_any(argument, "- --* -*[cm]*"))
            break;
    }
    return NULL;
}

struct process_group *group_of_process(const struct live_process *process)
{
    struct process_group *group =
        NEW(struct process_group, .program = process->program, .script = script_of(process),
            .directory = process->directory, .ending.kind = ENDING_RUNNING,
            .variables = traced_variables(process->environment),
            .outer_variables = process->environment, .is_mapping_gpu = process->is_mapping_gpu,
            .contexts = process->contexts, .run_as = process->run_as);
    PUSH(group->members, NEW(struct member, this_host(), process->pid, rank_of(group->variables)));
    return group;
}

/* True if the file existed before `since`, and was written after. One that is wholly newer than the
 * process may have been installed before it was loaded. */
static bool was_written_over(struct root *root, const char *path, long since)
{
    struct statx status;
    return syscall(SYS_statx, AT_FDCWD, host_path(root, path), 0, STATX_BTIME | STATX_MTIME,
                   &status) == 0 &&
           (status.stx_mask & STATX_BTIME) &&
           status.stx_btime.tv_sec * 1000000 + status.stx_btime.tv_nsec / 1000 < since &&
           status.stx_mtime.tv_sec * 1000000 + status.stx_mtime.tv_nsec / 1000 >
               since + CLOCK_SLACK_MICROSECONDS;
}

static enum file_change change_of(struct root *root, const struct live_process *process,
                                  const struct mapped_file *file)
{
    if (file->is_unlinked)
        return path_exists(root, file->path) ? CHANGE_REPLACED : CHANGE_DELETED;
    if (!path_exists(root, file->path))
        return CHANGE_DELETED;
    return was_written_over(root, file->path, process->started) ? CHANGE_OVERWRITTEN : CHANGE_NONE;
}

/* A dlopen for each mapped library that no other one needs. A CUDA library is asked for by its
 * soname, as programs do, and any other by its path. */
static request_list presumed_opens(struct root *root, const struct traced_process *seen)
{
    request_list script = {0};
    struct map needed = {0}, sonames = {0}, repeated_sonames = {0};
    EACH (object, seen->objects) {
        const struct elf_file *file = elf_open(root, object->path);
        EACH (name, file->needed)
            map_add(&needed, name);
        if (file->soname && !map_add(&sonames, file->soname))
            map_add(&repeated_sonames, file->soname);
    }
    EACH (object, seen->objects) {
        const struct elf_file *file = elf_open(root, object->path);
        bool is_unique = file->soname && !map_get(&repeated_sonames, file->soname);
        const char *name = is_unique && is_cuda_library(file->soname) ? file->soname : object->path;
        if (file->state == FILE_OK && !file->is_program && !equal(object->path, seen->program) &&
            !(is_unique && map_get(&needed, file->soname)))
            PUSH(script, NEW(struct request, REQUEST_DLOPEN, OUTCOME_RESOLVED, name,
                             .dlopen_flags = RTLD_LAZY));
    }
    return script;
}

/* The path by which Python was started, which shows its environment. If a server has replaced
 * argv[0] with a title, the path is inferred from a mapped file in site-packages. */
static const char *launched_as(struct root *root, const struct live_process *process)
{
    const char *name = or_else(FIRST(process->arguments), "");
    if (starts_with(base_name(name), "python"))
        return strchr(name, '/')
                   ? collapse_path(absolute_path(process->directory, name))
                   : find_on_path(root, name, variable_of(process->environment, "PATH"),
                                  process->directory);
    const struct mapped_file *file =
        FIND(each, process->files, framework_owning_path(each->path))
            ?: FIND(each, process->files, site_packages_of(each->path));
    return file ? collapse_path(path_join(site_packages_of(file->path), "../../../bin/python"))
                : NULL;
}

/* A load that failed leaves no mapping. So if the process has not reached a GPU, this adds the
 * loads that it would need for that, for the model to try. */
static void add_future_loads(struct root *root, struct process_group *group,
                             const struct live_process *process)
{
    if (process->is_mapping_gpu || process->overwrote_environment)
        return;
    if (group->python && ANY(file, process->files, framework_opening_from(file->path))) {
        inspect_python_environment(root, group);
        assume_import(root, group, NULL);
        EACH (file, process->files)
            add_late_opens(group, file->path);
    }
    if (ANY(file, process->files, is_cuda_library(file->path) && !comes_with_driver(file->path)) &&
        !ANY(file, process->files, is_driver_library(file->path)))
        add_dlopen(group, DRIVER_SONAME, RTLD_LAZY);
}

/* The model has read the files that are on disk now. This marks those that the process has not
 * mapped, and takes back what only our presumed requests caused. `changes` has each mapped path. */
static void correct_by_mappings(struct root *root, struct process_group *group,
                                const struct map *changes)
{
    EACH (library, group->libraries) {
        const char *path = or_else(real_path(root, library->path), library->path);
        const enum file_change *change = map_get(changes, path);
        library->is_unmapped = !change;
        if (library->rule == SEARCH_EXPLICIT_PATH)
            library->rule = SEARCH_NONE;
        if (library->soname && !library->rule)
            library->name = library->soname;
        if (!library->has_changed)
            continue;
        library->change = change ? *change : CHANGE_NONE;
        library->version = split(library_suffix(path), ".").count > 1 ? library_suffix(path) : NULL;
    }
    EACH (request, group->requests)
        if (request->outcome == OUTCOME_FAILED && !group->faults.count)
            request->outcome = OUTCOME_UNKNOWN;
}

struct snapshot *collect_process(struct root *root, const struct live_process *process)
{
    struct snapshot *snapshot = NEW(struct snapshot, SOURCE_MACHINE, .pid = process->pid);
    struct process_group *group = PUSH(snapshot->groups, group_of_process(process));
    struct traced_process seen = {process->pid, .program = process->program, .is_untraced = true};
    struct map changes = {0};
    EACH (file, process->files) {
        enum file_change change = change_of(root, process, file);
        if (starts_with(base_name(file->path), "libcudatrace.so"))
            continue;
        if (change || !map_get(&changes, file->path))
            map_put(&changes, file->path, arena_copy(&change, sizeof change));
        PUSH(seen.objects, NEW(struct traced_object, file->path, .size = change ? -1 : 0));
    }
    group->requests = presumed_opens(root, &seen);
    group->python = python_environment_of_group(root, group, launched_as(root, process));
    add_future_loads(root, group, process);
    replay(root, group, REPLAY_TRACE, index_mapped_files(root, &seen, NEW(string_list, 0)));
    correct_by_mappings(root, group, &changes);
    finish_group(root, group);
    const char *trouble = take_root_error(root);
    if (trouble)
        PUSH(snapshot->limits,
             format("not all of %s could be read: %s", process->program, trouble));
    if (process->overwrote_environment)
        PUSH(snapshot->limits,
             format("%s has written over its environment, so its variables are unknown",
                    base_name(process->program)));
    return snapshot;
}
