#include "system/inventory.h"

#include "base/pattern.h"
#include "system/find_compilers.h"
#include "system/library/describe.h"
#include "system/probe/probe.h"
#include "system/probe/run_compilers.h"

#include <fcntl.h>
#include <unistd.h>

/* The whole file costs a query of each processor's frequency. */
static const char *first_processor(void)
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
    struct inventory *inventory =
        NEW(struct inventory,
            .os = until(replace_all(or_else(after(release, "PRETTY_NAME="), ""), "\"", ""), "\n"));
    inventory->os = *inventory->os ? inventory->os : NULL;
    if (!root->is_image) {
        inventory->cpu = first_processor();
        inventory->cpu_count = sysconf(_SC_NPROCESSORS_ONLN);
        inventory->memory_megabytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) >> 20;
    }
    return inventory;
}

static library_list find_compilers(struct root *root, const struct process_group *group)
{
    library_list compilers = {0};
    string_list picked = split("gcc g++ nvcc", " "), paths = {0};
    EACH (name, picked)
        add_unique(&paths, pick_tool(root, tool_kind_of(name), group->variables, group->directory));
    add_unique(&paths, find_on_path(root, "clang", variable_of(group->variables, "PATH"),
                                    group->directory));
    EACH (path, paths)
        PUSH(compilers, NEW(struct library, base_name(path), path,
                            .is_replaceable = others_can_replace(root, path)));
    return compilers;
}

static void read_versions(struct root *root, library_list compilers)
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
    struct tool_queries queries = {.root = root};
    if (!root->is_image && !root->assumed_driver) {
        queries.about_gpus = is_foreign ? NEW(struct process_group, 0) : group;
        probe_start_gpu_list(root, queries.about_gpus);
    }
    queries.compilers = find_compilers(root, group);
    queries.about_compilers = arena_allocate(queries.compilers.count * sizeof(struct child));
    if (is_foreign)
        read_versions(root, queries.compilers);
    for (size_t i = 0; !is_foreign && i < queries.compilers.count; i++)
        if (!queries.compilers.items[i]->is_replaceable)
            queries.about_compilers[i] = start_asking_version(group, queries.compilers.items[i]);
    return queries;
}

void finish_tool_queries(struct inventory *inventory, struct tool_queries queries)
{
    inventory->has_tools = true;
    if (queries.about_gpus)
        inventory->gpus = probe_gpu_list(queries.root, queries.about_gpus);
    inventory->compilers = queries.compilers;
    for (size_t i = 0; i < queries.compilers.count; i++)
        if (queries.about_compilers[i].pid)
            queries.compilers.items[i]->version = finish_asking_version(queries.about_compilers[i]);
}
