/* Gathers what bug report templates ask for: the OS, processor, memory, compilers and GPUs. */
#include "system/machine.h"

#include "base/pattern.h"
#include "system/find_compilers.h"
#include "system/library/describe.h"
#include "system/probe/probe.h"
#include "system/probe/run_compilers.h"

#include <fcntl.h>
#include <unistd.h>

/* Reads only the start of the file: for all of it, the kernel queries each CPU's frequency. */
static const char *processor_name(void)
{
    char text[1024];
    int descriptor = open("/proc/cpuinfo", O_RDONLY | O_CLOEXEC);
    ssize_t length = read(descriptor, text, sizeof text);
    close(descriptor);
    const char *record = copy_text(text, length > 0 ? (size_t)length : 0),
               *part = until(after(record, "CPU part\t: "), "\n"); /* Arm has no name there */
    return or_else(until(after(record, "model name\t: "), "\n"),
                   part ? format("Arm, part %s", part) : NULL);
}

struct inventory *take_inventory(struct root *root)
{
    const char *release =
        or_else(read_text(root, "/etc/os-release"), read_text(root, "/usr/lib/os-release"));
    const char *os =
        replace_all(or_else(until(after(release, "PRETTY_NAME="), "\n"), ""), "\"", "");
    struct inventory *inventory = NEW(struct inventory, .os = *os ? os : NULL);
    if (!root->is_image) {
        inventory->cpu = processor_name();
        inventory->cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
        inventory->memory_megabytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20;
    }
    return inventory;
}

static library_list find_compilers(struct root *root, const struct process_group *group)
{
    library_list compilers = {0};
    string_list paths = {0};
    EACH (name, STRING_LIST("gcc", "g++", "nvcc"))
        add_unique(&paths, pick_tool(root, tool_kind_of(name), group->variables, group->directory));
    add_unique(&paths, find_on_path(root, "clang", variable_of(group->variables, "PATH"),
                                    group->directory));
    EACH (path, paths)
        PUSH(compilers, NEW(struct library, base_name(path), path,
                            .is_replaceable = others_can_replace(root, path)));
    return compilers;
}

static void read_versions_from_files(struct root *root, library_list compilers)
{
    find_owners_and_versions(root, compilers);
    EACH (compiler, compilers)
        if (!compiler->version && compiler->owners.count)
            compiler->version = first_capture(compiler->owners.items[0]->version,
                                              "(?<version>\\d+(\\.\\d+)+)", "version");
}

struct tool_queries start_tool_queries(struct root *root, const struct process_group *group)
{
    bool is_foreign = root->directory || group->run_as;
    struct tool_queries queries = {root, .lists_gpus = !root->is_image && !root->assumed_driver};
    queries.group = is_foreign ? NEW(struct process_group, 0) : group;
    if (queries.lists_gpus)
        probe_start_gpu_list(root, queries.group);
    queries.compilers = find_compilers(root, group);
    if (is_foreign)
        read_versions_from_files(root, queries.compilers);
    else
        queries.asked = FILTER(compiler, queries.compilers, !compiler->is_replaceable);
    EACH (compiler, queries.asked)
        start_asking_version(root, group, compiler->path);
    return queries;
}

void finish_tool_queries(struct inventory *inventory, struct tool_queries queries)
{
    inventory->has_tools = true;
    if (queries.lists_gpus)
        inventory->gpus = probe_gpu_list(queries.root, queries.group);
    inventory->compilers = queries.compilers;
    EACH (compiler, queries.asked)
        compiler->version = ask_version(queries.root, queries.group, compiler->path);
}
