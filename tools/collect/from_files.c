/* Snapshots without a run: of a file, and of the machine. */
#include "collect/collect.h"
#include "collect/replay.h"
#include "knowledge/libraries.h"
#include "system/cuda_toolkits.h"
#include "system/library/find_copies.h"
#include "system/loader/ld_cache.h"
#include "system/python/environment.h"
#include "system/python/find_environment.h"

#include <dlfcn.h>

static const char *full_path(struct root *root, const char *given)
{
    return tidy_path(root, absolute_path(working_directory_in(root), given));
}

/* NULL for an ELF file, even a damaged one. */
static const char *why_not_elf(struct root *root, const char *given)
{
    const struct elf_file *file = elf_open(root, full_path(root, given));
    bool is_elf = file->state == FILE_OK || file->state == FILE_TRUNCATED ||
                  file->state == FILE_MALFORMED || file->state == FILE_WRONG_CLASS ||
                  file->state == FILE_WRONG_MACHINE;
    return is_elf ? NULL
                  : or_else(take_root_error(root),
                            format("%s is not an ELF program or library: %s", given, file->detail));
}

/* Whoever checks a Python, or checks with one active, has its packages in mind. */
static void note_unaudited(struct snapshot *snapshot, const struct python_environment *python)
{
    if (python && python->kind != ENVIRONMENT_SYSTEM && !snapshot->image)
        add_unique(&snapshot->limits,
                   format("the packages of %s were not audited; for that, run: cudatrace check %s",
                          python->prefix, shell_word(python->prefix)));
}

const char *collect_file(struct root *root, struct snapshot *snapshot, const char *given)
{
    const char *path = full_path(root, given), *error = why_not_elf(root, given);
    if (error)
        return error;
    request_list script = {0};
    if (elf_open(root, path)->state != FILE_OK)
        add_open(&script, path, RTLD_NOW);
    struct process_group *group =
        group_in_own_environment(root, script.count ? stand_in_program(root) : path);
    group->python = python_environment_of_group(root, group, NULL);
    if (starts_with(base_name(path), "python"))
        note_unaudited(snapshot, python_environment_at(root, directory_of(directory_of(path))));
    return add_modelled_group(root, snapshot, group, script);
}

static const char *newest_reachable(struct root *root, const char *stem,
                                    const struct process_group *group)
{
    string_list directories = split(variable_of(group->variables, "LD_LIBRARY_PATH"), ":;");
    const char *best = NULL;
    /* The first directory of the search that has any version decides, as it would for a program. */
    for (size_t i = 0; !best && i <= directories.count; i++) {
        string_list names = i < directories.count ? *library_names_in(root, directories.items[i])
                                                  : (string_list){0};
        if (i == directories.count)
            EACH (entry, ld_cache_of(root, loader_config_for(root, NULL, NULL))->entries)
                PUSH(names, entry->name);
        EACH (name, names) {
            if (!starts_with(name, stem) || !equal(library_stem(name), stem) ||
                !library_suffix(name))
                continue;
            name =
                i < directories.count
                    ? or_else(elf_open(root, path_join(directories.items[i], name))->soname, name)
                    : name;
            best = !best || compare_versions(library_suffix(name), library_suffix(best)) > 0 ? name
                                                                                             : best;
        }
    }
    return best;
}

const char *collect_libraries(struct root *root, struct snapshot *snapshot, string_list paths)
{
    static const char *const usual[] = {"libcudart", "libcublas", "libcudnn", "libnvrtc"};
    struct process_group *group = group_in_own_environment(root, stand_in_program(root));
    group->is_audit = root->is_image;
    request_list script = {0};
    bool names_driver = false;
    if (!paths.count)
        note_unaudited(snapshot, active_environment(root, group));
    EACH (path, paths) {
        names_driver |= is_driver_library(path);
        bool is_file = strchr(path, '/') || path_exists(root, path) || !is_library_name(path);
        const char *error = is_file ? why_not_elf(root, path) : NULL;
        if (error)
            return error;
        add_open(&script, is_file ? full_path(root, path) : path, RTLD_NOW);
    }
    if (!names_driver)
        add_open(&script, "libcuda.so.1", RTLD_NOW);
    for (size_t i = 0; !paths.count && i < COUNT(usual); i++)
        if (newest_reachable(root, usual[i], group))
            add_open(&script, newest_reachable(root, usual[i], group), RTLD_NOW);
    const char *error = add_modelled_group(root, snapshot, group, script);
    group->machine->toolkits = find_toolkits(root, group->variables);
    return error;
}
