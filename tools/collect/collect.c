/* What every kind of collection shares. */
#include "collect/collect.h"

#include "collect/replay.h"
#include "knowledge/libraries.h"
#include "system/library/describe.h"
#include "system/loader/config.h"
#include "system/machine.h"
#include "system/packages/file_lists.h"
#include "system/python/environment.h"

#include "trace/store.h"

#include <cudatrace/trace.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

variable_list without_shim(variable_list variables)
{
    string_list entries = split(variable_of(variables, "LD_PRELOAD"), ": "), kept = {0};
    EACH (entry, entries)
        if (*entry && !starts_with(base_name(entry), "libcudatrace.so"))
            PUSH(kept, entry);
    variable_list others = {0};
    EACH (variable, variables)
        if (!equal(variable->name, "LD_PRELOAD"))
            PUSH(others, variable);
    if (kept.count)
        PUSH(others, NEW(struct variable, "LD_PRELOAD", join(kept, ":")));
    return others;
}

bool runs_in_secure_mode(struct root *root, const char *program)
{
    struct stat status;
    struct statvfs mount;
    if (stat(host_path(root, program), &status) != 0 ||
        (statvfs(host_path(root, program), &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
            status.st_gid != getgid()) ||
           (getuid() != 0 &&
            getxattr(host_path(root, program), "security.capability", NULL, 0) > 0);
}

variable_list own_variables(void)
{
    variable_list variables = {0};
    for (char **entry = environ; *entry; entry++)
        PUSH(variables, NEW(struct variable, until(*entry, "="), after(*entry, "=")));
    return variables;
}

variable_list traced_variables(variable_list all)
{
    variable_list variables = {0};
    for (const char *name = TRACE_VARIABLES; *name; name = trace_next_name(name))
        if (variable_of(all, name))
            PUSH(variables, NEW(struct variable, name, variable_of(all, name)));
    return without_shim(variables);
}

/* The loader needs nothing, and every glibc system has one. */
const char *stand_in_program(struct root *root)
{
    return root->directory ? default_loader_path(root) : own_executable();
}

struct process_group *group_in_own_environment(struct root *root, const char *program)
{
    variable_list all = root->is_image ? (variable_list){0} : own_variables();
    if (root->is_image) { /* as Docker starts a container */
        set_variable(&all, "PATH", "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
        set_variable(&all, "HOME", "/root");
    }
    all = with_changes(all, root->settings);
    return NEW(struct process_group, .program = program, .directory = working_directory_in(root),
               .variables = traced_variables(all), .outer_variables = all, .is_first = true,
               .is_secure = !root->is_image && runs_in_secure_mode(root, program));
}

static void add_listed_as(struct root *root, struct process_group *group,
                          const struct package_index *index, const char *name)
{
    EACH (listed, index->libraries) {
        if (!equal(base_name(listed->path), name) || path_exists(root, listed->path))
            continue;
        EACH (known, group->inconsistent_files)
            if (equal(known->path, listed->path))
                return;
        PUSH(group->inconsistent_files, describe_library(root, name, listed->path));
    }
}

/* A missing library may be one that a package still lists. */
static void find_vanished_files(struct root *root, struct process_group *group)
{
    EACH (fault, group->faults) {
        if (fault->kind != FAULT_NOT_FOUND)
            continue;
        const char *name = base_name(fault->name),
                   *owner = strchr(fault->name, '/') ? fault->name : fault->requester->path;
        if (site_packages_of(owner))
            add_listed_as(root, group, pip_index(root, site_packages_of(owner)), name);
        if (conda_prefix_of(root, owner))
            add_listed_as(root, group, conda_index(root, conda_prefix_of(root, owner)), name);
        for (size_t i = 0; group->python && i < group->python->sites.count; i++)
            add_listed_as(root, group, pip_index(root, group->python->sites.items[i]), name);
    }
}

/* The loader may have found the system's copy instead, and said nothing. */
static void find_replaced_files(struct root *root, struct process_group *group)
{
    EACH (library, group->libraries)
        if (group->python && is_cuda_library(library->name) && !site_packages_of(library->path))
            EACH (site, group->python->sites)
                add_listed_as(root, group, pip_index(root, site), library->name);
}

static void add_all(library_list *all, library_list more)
{
    EACH (library, more)
        PUSH(*all, library);
}

/* Finding a system library's package takes dpkg's lists, and matters only to a fault. A run
 * is saved, and so gets them all. */
static library_list libraries_to_identify(const struct process_group *group)
{
    library_list chosen = {0};
    bool is_sparing = group->lacks_device_code && !has_ended(group->ending) && !group->faults.count;
    EACH (library, group->libraries)
        if (!is_sparing || is_cuda_library(library->name) || site_packages_of(library->path) ||
            !matches_any(library->path, "/lib* /usr/lib*"))
            PUSH(chosen, library);
    return chosen;
}

void add_device_code(struct root *root, struct process_group *group)
{
    library_list unchanged = {0};
    EACH (library, group->libraries) {
        const struct elf_file *file = elf_open(root, library->path);
        if (file->status.st_size == library->size && equal(file->build_id, library->build_id))
            PUSH(unchanged, library);
    }
    read_device_code(root, unchanged);
    group->lacks_device_code = unchanged.count < group->libraries.count;
}

void finish_group(struct root *root, struct process_group *group)
{
    if (!group->machine) {
        group->machine = describe_machine(
            root, loader_config_for(root, elf_open(root, group->program)->interpreter,
                                    variable_of(group->variables, "GLIBC_TUNABLES"))
                      ->glibc_version);
        group->machine->link_root = store_directory() && !root->directory && !group->run_as
                                        ? path_join(store_directory(), "links")
                                        : NULL;
    }
    if (latest_variable_of(group, "NCCL_SOCKET_IFNAME") && !root->directory)
        group->machine->interfaces = network_interfaces();
    find_vanished_files(root, group);
    find_replaced_files(root, group);
    library_list others = {0};
    EACH (library, group->libraries)
        add_all(&others, library->later_copies);
    EACH (fault, group->faults) {
        PUSH(others, fault->requester);
        if (fault->found)
            PUSH(others, fault->found);
        add_all(&others, fault->copies);
        add_all(&others, fault->dependencies);
        EACH (provider, fault->providers) {
            if (provider->found)
                PUSH(others, provider->found);
            add_all(&others, provider->copies);
        }
    }
    add_all(&others, group->drivers);
    add_all(&others, group->tools);
    add_all(&others, group->inconsistent_files);
    find_owners_and_versions(root, libraries_to_identify(group));
    find_owners_and_versions(root, others);
    if (group->python && !group->python->dependencies)
        inspect_python_environment(root, group);
    if (group->python && group->python->dependencies &&
        group->python->dependencies->count >= MOST_DEPENDENCIES)
        note_limit(root, format("the packages' requirements past the limit of %d were left out",
                                MOST_DEPENDENCIES));
    if (!group->lacks_device_code) /* last, since other threads are at it meanwhile */
        read_device_code(root, group->libraries);
}

void add_open(request_list *script, const char *name, int flags)
{
    PUSH(*script, NEW(struct request, REQUEST_DLOPEN, .name = name, .dlopen_flags = flags));
}

const char *add_modelled_group(struct root *root, struct snapshot *snapshot,
                               struct process_group *group, request_list script)
{
    group->lacks_device_code = root->is_brief;
    if (root->assumed_driver) /* which a runtime opens only when it is first called */
        add_open(&script, DRIVER_SONAME, RTLD_NOW);
    replay(root, group, script, (struct replay_options){.mode = REPLAY_CHECK});
    group->machine = snapshot->groups.count ? snapshot->groups.items[0]->machine : NULL;
    finish_group(root, group);
    const char *trouble = take_root_error(root);
    if (!trouble)
        PUSH(snapshot->groups, group);
    return trouble;
}
