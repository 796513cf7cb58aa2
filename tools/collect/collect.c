/* What every kind of collection shares. */
#include "collect/collect.h"

#include "system/describe.h"
#include "system/loader/profile.h"
#include "system/machine.h"
#include "system/packages.h"
#include "system/python.h"

#include <cudatrace/trace.h>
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

bool runs_in_secure_mode(const char *program)
{
    struct stat status;
    struct statvfs mount;
    if (stat(program, &status) != 0 ||
        (statvfs(program, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return false;
    return ((status.st_mode & S_ISUID) && status.st_uid != getuid()) ||
           ((status.st_mode & S_ISGID) && (status.st_mode & S_IXGRP) &&
            status.st_gid != getgid()) ||
           (getuid() != 0 && getxattr(program, "security.capability", NULL, 0) > 0);
}

struct process_group *group_in_own_environment(const char *program)
{
    struct process_group *group =
        NEW(struct process_group, .program = program, .directory = working_directory(),
            .is_first = true, .is_secure = runs_in_secure_mode(program));
    for (const char *name = TRACE_VARIABLES; *name; name = trace_next_name(name))
        if (getenv(name))
            PUSH(group->variables, NEW(struct variable, name, getenv(name)));
    group->variables = without_shim(group->variables);
    return group;
}

static void add_listed_as(struct process_group *group, const struct package_index *index,
                          const char *name)
{
    EACH (listed, index->libraries) {
        if (!equal(base_name(listed->path), name) || path_exists(listed->path))
            continue;
        EACH (known, group->packaged)
            if (equal(known->path, listed->path))
                return;
        PUSH(group->packaged, describe_library(name, listed->path));
    }
}

/* A missing library may be one that a package still lists. */
static void find_vanished_files(struct process_group *group)
{
    EACH (fault, group->faults) {
        if (fault->kind != FAULT_NOT_FOUND)
            continue;
        const char *name = base_name(fault->name),
                   *owner = strchr(fault->name, '/') ? fault->name : fault->requester->path;
        if (site_packages_of(owner))
            add_listed_as(group, pip_index(site_packages_of(owner)), name);
        if (conda_prefix_of(owner))
            add_listed_as(group, conda_index(conda_prefix_of(owner)), name);
        for (size_t i = 0; group->python && i < group->python->sites.count; i++)
            add_listed_as(group, pip_index(group->python->sites.items[i]), name);
    }
}

static void add_all(library_list *all, library_list more)
{
    EACH (library, more)
        PUSH(*all, library);
}

void finish_group(struct process_group *group)
{
    if (!group->machine)
        group->machine =
            describe_machine(loader_profile_for(elf_open(group->program)->interpreter,
                                                variable_of(group->variables, "GLIBC_TUNABLES"))
                                 ->glibc_version);
    find_vanished_files(group);
    library_list others = {0};
    EACH (library, group->libraries)
        add_all(&others, library->rivals);
    EACH (fault, group->faults) {
        PUSH(others, fault->requester);
        if (fault->found)
            PUSH(others, fault->found);
        add_all(&others, fault->copies);
        add_all(&others, fault->dependencies);
    }
    add_all(&others, group->drivers);
    add_all(&others, group->tools);
    add_all(&others, group->packaged);
    identify_libraries(group->libraries, true);
    identify_libraries(others, false);
    if (group->python && !group->python->frameworks.count)
        find_frameworks(group);
}
