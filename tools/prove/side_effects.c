#include "prove/side_effects.h"

#include "collect/collect.h"
#include "knowledge/libraries.h"
#include "query/phrases.h"
#include "system/library/describe.h"

#include <dlfcn.h>

/* The file that first served each name, failed loads included. */
static struct map files_by_name(const struct process_group *group)
{
    struct map files = {0};
    EACH (library, group->libraries)
        if (!map_get(&files, library->name))
            map_put(&files, library->name, library->path);
    EACH (request, group->requests)
        if (request->kind == REQUEST_NEEDED && !map_get(&files, base_name(request->name)))
            map_put(&files, base_name(request->name), request->path);
    return files;
}

static bool is_meant_to_move(const char *name, const struct finding *finding,
                             const struct fix *proposal)
{
    const struct cuda_library *kind = cuda_library_named(name);
    EACH (target, finding->libraries) {
        const struct cuda_library *target_kind = cuda_library_named(target);
        if (equal(library_stem(target), library_stem(name)) ||
            (kind && target_kind && kind->set && equal(kind->set, target_kind->set)) ||
            (comes_with_driver(name) && is_driver_library(target)))
            return true;
    }
    return proposal->may_move_cuda_libraries && kind && !comes_with_driver(name);
}

static bool load_had_fault(const struct process_group *group, const char *name)
{
    return ANY(fault, group->faults, !fault->is_lazy && equal(load_name(group, fault), name));
}

static const char *new_fault(const struct trial *trial, const struct map *old_files)
{
    const struct process_group *before = trial->before, *after = trial->after;
    EACH (fault, after->faults) {
        bool is_intended =
            fault->is_direct && fault->name && equal(fault->name, trial->proposal->unwanted);
        if (fault->is_lazy || is_intended || same_fault_in(before, after, fault))
            continue;
        /* In a load that failed anyway, a fault may only have come into view. */
        const char *old_file = map_get(old_files, base_name(fault->name));
        bool lost_its_file =
            old_file && !(fault->found && same_file(trial->root, old_file, fault->found->path)) &&
            !has_string(trial->finding->libraries, fault->name);
        if (lost_its_file || !load_had_fault(before, load_name(after, fault)))
            return format("would break %s, which needs %s", base_name(fault->requester->path),
                          need_text(fault));
    }
    return NULL;
}

const char *harm_to_loads(const struct trial *trial)
{
    struct map old_files = files_by_name(trial->before), new_files = files_by_name(trial->after);
    const char *harm = new_fault(trial, &old_files);
    EACH (request, trial->after->requests) {
        const char *name = base_name(request->name), *old_file = map_get(&old_files, name),
                   *new_file = map_get(&new_files, name);
        if (!harm && old_file && new_file && !same_file(trial->root, old_file, new_file) &&
            !is_meant_to_move(name, trial->finding, trial->proposal))
            harm = format("would also load %s in place of %s", new_file, old_file);
    }
    return harm;
}

/* The libcuda that the process loads, or else would get if it asked. */
static const struct library *driver_of(struct root *root, const struct process_group *group)
{
    if (driver_in_use(group))
        return driver_in_use(group);
    struct process_group asking = *group;
    asking.requests = (request_list){0};
    add_dlopen(&asking, DRIVER_SONAME, RTLD_NOW);
    return driver_in_use(replay_with_changes(root, &asking, (variable_list){0}));
}

static bool is_compat_file(struct root *root, const struct library *library)
{
    return is_in_compat_directory(real_path(root, library->path));
}

/* "550.54.15" for one of the driver's libraries, or NULL. A replay does not look up versions. */
static const char *driver_version_of(struct root *root, const struct library *library)
{
    struct library identified = *library;
    find_library_version(root, &identified, elf_open(root, library->path));
    return matches_any(identified.version, "[0-9][0-9][0-9].*") ? identified.version : NULL;
}

/* The driver's libraries work only with those of the same release. */
static bool is_of_other_driver(struct root *root, const struct library *part,
                               const struct library *driver)
{
    if (is_compat_file(root, driver))
        return false;
    const char *own = driver_version_of(root, part), *wanted = driver_version_of(root, driver);
    return own && wanted ? !equal(own, wanted) : is_compat_file(root, part);
}

const char *harm_to_driver(const struct trial *trial)
{
    struct root *root = trial->root;
    const struct finding *finding = trial->finding;
    const struct library *old = driver_of(root, trial->before),
                         *next = driver_of(root, trial->after);
    bool is_meant = ANY(name, finding->libraries, is_driver_library(name));
    const char *module = finding->group->machine->module_version;
    if (old && !next && !is_meant)
        return format("would also hide the driver, %s", old->path);
    if (!next)
        return NULL;
    bool has_moved = !old || !same_file(root, old->path, next->path);
    if (has_moved && old && !is_meant && !old->is_stub)
        return format("would also load %s in place of %s", next->path, old->path);
    const char *version =
        has_moved && is_compat_driver(next) ? driver_version_of(root, next) : NULL;
    if (version && compare_versions(version, module) < 0)
        return format("would load %s, which is older than the installed driver %s and cannot start",
                      next->path, module);
    EACH (part, trial->after->libraries)
        if (comes_with_driver(part->name) && !has_loaded_file(root, trial->before, part->path) &&
            is_of_other_driver(root, part, next))
            return format("would load %s, which belongs to another driver than %s", part->path,
                          next->path);
    return NULL;
}

/* Every process inherits a preload, even a shell, which has no RUNPATH to find what that needs. */
static const char *harm_to_shells(struct root *root, const struct process_group *group,
                                  variable_list changes)
{
    if (!variable_of(changes, "LD_PRELOAD") || elf_open(root, "/bin/sh")->state != FILE_OK)
        return NULL;
    struct process_group shell = {.program = real_path(root, "/bin/sh"),
                                  .directory = group->directory,
                                  .variables = group->variables,
                                  .machine = group->machine};
    const struct process_group *after = replay_with_changes(root, &shell, changes);
    EACH (fault, after->faults)
        if (!fault->is_lazy)
            return format("would stop other programs from starting: %s needs %s",
                          fault->requester->name, need_text(fault));
    return NULL;
}

inheritor_list inheritors_of(const struct trial *trial, const struct snapshot *snapshot)
{
    const struct process_group *own = trial->finding->group;
    inheritor_list inheritors = {0};
    EACH (group, snapshot->groups)
        if (group != own && !group->files_not_inspected &&
            !ANY(change, trial->proof->changes,
                 !equal(variable_of(group->variables, change->name),
                        variable_of(own->variables, change->name))))
            PUSH(inheritors, group);
    return inheritors;
}

const char *harm_to_other_processes(const struct trial *trial, const struct snapshot *snapshot)
{
    inheritor_list inheritors = inheritors_of(trial, snapshot);
    for (size_t i = 0; i < inheritors.count && i < MOST_OTHER_GROUPS; i++) {
        struct trial other = *trial;
        other.before = replay_with_changes(trial->root, inheritors.items[i], (variable_list){0});
        other.after = replay_with_changes(trial->root, inheritors.items[i], trial->proof->changes);
        const char *harm = harm_to_loads(&other);
        if (harm)
            return harm;
    }
    return harm_to_shells(trial->root, trial->finding->group, trial->proof->changes);
}
