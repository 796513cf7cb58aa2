/* Finds a command that could not start because its Python is gone, as after a venv was moved. */
#include "collect/collect.h"
#include "collect/trace_steps.h"

#include "base/pattern.h"
#include "system/elf/file.h"
#include "system/machine.h"
#include "system/python/environment.h"

const char *missing_python_of(struct root *root, const char *path)
{
    if (starts_with(base_name(path), "python") && link_target(root, path) &&
        !path_exists(root, path))
        return path;
    /* Where the path is long, installers write a shell script that runs the Python. */
    const char *python = first_capture(copy_start(elf_open(root, path)->image, 4096),
                                       "^#!( *(?<path>/\\S*/python[\\d.]*)\\s|/bin/sh\\n'''exec' "
                                       "[\"']?(?<path>/[^\"'\\n]*/python[\\d.]*))",
                                       "path");
    return python && !path_exists(root, python) ? python : NULL;
}

void add_missing_python(struct root *root, const struct trace *trace, struct snapshot *snapshot)
{
    enum { CANNOT_EXECUTE = 126, NOT_FOUND = 127 };
    struct ending ending = snapshot->ending;
    if (ending.kind != ENDING_EXIT ||
        (ending.number != CANNOT_EXECUTE && ending.number != NOT_FOUND))
        return;
    for (size_t i = trace->processes.count; i-- > 0;) {
        const struct traced_process *process = trace->processes.items[i];
        const char *path = process->invoked;
        if (path && !strchr(path, '/'))
            path = find_on_path(root, path, process->search, process->directory);
        path = path && process->directory ? collapse_path(absolute_path(process->directory, path))
                                          : NULL;
        const char *missing = path ? missing_python_of(root, path) : NULL;
        struct python_environment *python =
            missing ? python_environment_at(root, directory_of(directory_of(path))) : NULL;
        if (!missing || (python && !ANY(site, python->sites, has_gpu_packages(root, site))))
            continue;
        struct process_group *group =
            PUSH(snapshot->groups,
                 NEW(struct process_group, .program = path, .directory = process->directory,
                     .ending = ending, .run_ending = ending, .files_not_inspected = true,
                     .missing_python = missing, .python = python,
                     .machine = describe_machine(root, NULL)));
        PUSH(group->members, NEW(struct member, trace->host, process->pid, -1));
        return;
    }
}
