/* What every kind of collection shares. */
#include "snapshot/collect.h"

#include "host/describe.h"
#include "host/machine.h"
#include "host/packages.h"
#include "host/python.h"
#include "loader/profile.h"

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

struct stack *stack_in_own_environment(const char *program)
{
    struct stack *stack = NEW(struct stack, .program = program, .folder = working_folder(),
                              .is_first = true, .is_secure = runs_in_secure_mode(program));
    for (const char *name = TRACE_VARIABLES; *name; name = trace_next_name(name))
        if (getenv(name))
            PUSH(stack->variables, NEW(struct variable, name, getenv(name)));
    stack->variables = without_shim(stack->variables);
    return stack;
}

static void add_listed_as(struct stack *stack, const struct package_index *index, const char *name)
{
    EACH (listed, index->libraries) {
        if (!equal(base_name(listed->path), name) || path_exists(listed->path))
            continue;
        EACH (known, stack->packaged)
            if (equal(known->path, listed->path))
                return;
        PUSH(stack->packaged, describe_library(name, listed->path));
    }
}

/* A missing library may be one that a package still lists. */
static void find_vanished_files(struct stack *stack)
{
    EACH (fault, stack->faults) {
        if (fault->kind != FAULT_NOT_FOUND)
            continue;
        const char *name = base_name(fault->name),
                   *owner = strchr(fault->name, '/') ? fault->name : fault->requester->path;
        if (site_packages_of(owner))
            add_listed_as(stack, pip_index(site_packages_of(owner)), name);
        if (conda_prefix_of(owner))
            add_listed_as(stack, conda_index(conda_prefix_of(owner)), name);
        for (size_t i = 0; stack->python && i < stack->python->sites.count; i++)
            add_listed_as(stack, pip_index(stack->python->sites.items[i]), name);
    }
}

static void add_all(library_list *all, library_list more)
{
    EACH (library, more)
        PUSH(*all, library);
}

void finish_stack(struct stack *stack)
{
    if (!stack->machine)
        stack->machine =
            describe_machine(loader_profile_for(elf_open(stack->program)->interpreter,
                                                variable_of(stack->variables, "GLIBC_TUNABLES"))
                                 ->glibc_version);
    find_vanished_files(stack);
    library_list others = {0};
    EACH (library, stack->libraries)
        add_all(&others, library->rivals);
    EACH (fault, stack->faults) {
        PUSH(others, fault->requester);
        if (fault->found)
            PUSH(others, fault->found);
        add_all(&others, fault->copies);
        add_all(&others, fault->dependencies);
    }
    add_all(&others, stack->drivers);
    add_all(&others, stack->tools);
    add_all(&others, stack->packaged);
    identify_libraries(stack->libraries, true);
    identify_libraries(others, false);
    if (stack->python && !stack->python->frameworks.count)
        find_frameworks(stack);
}
