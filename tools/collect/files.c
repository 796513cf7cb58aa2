/* Snapshots without a run: of files, of a Python environment, and of the machine. */
#include "base/child.h"
#include "base/progress.h"
#include "collect/collect.h"
#include "collect/replay.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "system/copies.h"
#include "system/describe.h"
#include "system/elf/symbols.h"
#include "system/loader/cache.h"
#include "system/machine.h"
#include "system/packages.h"
#include "system/python.h"

#include <dlfcn.h>

#define MOST_DIRECTORY_DEPTH 8
/* A package that requires one of these loads NVIDIA's wheels by path before its own extension. */
#define PRELOADING_PACKAGES                                                                        \
    "torch* tensorflow* jax* cupy* onnxruntime* cuda-* cuda_* nvidia* libcu* librmm* libraft* "    \
    "numba*"

static void add_open(request_list *script, const char *name, int flags)
{
    PUSH(*script, NEW(struct request, REQUEST_DLOPEN, .name = name, .number = flags));
}

static struct process_group *check(struct snapshot *snapshot, struct process_group *group,
                                   request_list script)
{
    replay(group, script, (struct replay_options){.mode = REPLAY_CHECK});
    group->machine = snapshot->groups.count ? snapshot->groups.items[0]->machine : NULL;
    finish_group(group);
    return PUSH(snapshot->groups, group);
}

static const char *readable_elf(const char *given)
{
    const char *path = tidy_path(absolute_path(working_directory(), given));
    const struct elf_file *file = elf_open(path);
    bool is_elf = file->state == FILE_OK || file->state == FILE_TRUNCATED ||
                  file->state == FILE_MALFORMED || file->state == FILE_WRONG_CLASS ||
                  file->state == FILE_WRONG_MACHINE;
    if (!is_elf)
        fail("%s is not an ELF program or library: %s", given, file->detail);
    return path;
}

void collect_file(struct snapshot *snapshot, const char *given)
{
    const char *path = readable_elf(given);
    request_list script = {0};
    if (elf_open(path)->state != FILE_OK)
        add_open(&script, path, RTLD_NOW);
    struct process_group *group = group_in_own_environment(script.count ? own_executable() : path);
    group->python = python_environment_of(group, NULL);
    check(snapshot, group, script);
}

static const char *newest_reachable(const char *stem, const struct process_group *group)
{
    string_list directories = split(variable_of(group->variables, "LD_LIBRARY_PATH"), ":;");
    const char *best = NULL;
    /* The first directory of the search that has any version decides, as it would for a program. */
    for (size_t i = 0; !best && i <= directories.count; i++) {
        string_list names =
            i < directories.count ? *libraries_in(directories.items[i]) : (string_list){0};
        if (i == directories.count)
            EACH (entry, ld_cache_of(loader_profile_for(NULL, NULL))->entries)
                PUSH(names, entry->name);
        EACH (name, names) {
            if (!starts_with(name, stem) || !equal(library_stem(name), stem) ||
                !library_suffix(name))
                continue;
            name = i < directories.count
                       ? or_else(elf_open(path_join(directories.items[i], name))->soname, name)
                       : name;
            best = !best || compare_versions(library_suffix(name), library_suffix(best)) > 0 ? name
                                                                                             : best;
        }
    }
    return best;
}

struct process_group *collect_libraries(struct snapshot *snapshot, string_list paths)
{
    static const char *const usual[] = {"libcudart", "libcublas", "libcudnn", "libnvrtc"};
    struct process_group *group = group_in_own_environment(own_executable());
    request_list script = {0};
    bool names_driver = false;
    EACH (path, paths) {
        names_driver |= is_driver_library(path);
        add_open(&script,
                 strchr(path, '/') || path_exists(path) || !is_library_name(path)
                     ? readable_elf(path)
                     : path,
                 RTLD_NOW);
    }
    if (!names_driver)
        add_open(&script, "libcuda.so.1", RTLD_NOW);
    for (size_t i = 0; !paths.count && i < COUNT(usual); i++)
        if (newest_reachable(usual[i], group))
            add_open(&script, newest_reachable(usual[i], group), RTLD_NOW);
    check(snapshot, group, script);
    group->machine->toolkits = toolkit_roots(group->variables);
    return group;
}

static void gather_libraries(string_list *found, const char *directory, int depth)
{
    string_list names = list_directory(directory);
    EACH (name, names) {
        const char *path = path_join(directory, name);
        struct stat status;
        if (is_library_name(name))
            PUSH(*found, path);
        else if (depth < MOST_DIRECTORY_DEPTH && !strchr(name, '.') &&
                 !matches_any(name, "include __pycache__ stubs") && lstat(path, &status) == 0 &&
                 S_ISDIR(status.st_mode))
            gather_libraries(found, path, depth + 1);
    }
}

/* True if the file links to CUDA or to a framework, or should be a CUDA library and is damaged. */
static bool concerns_cuda(const char *path)
{
    const struct elf_file *file = elf_open(path);
    if (file->state != FILE_OK)
        return is_cuda_library(path);
    EACH (name, file->needed)
        if (is_cuda_library(name) || framework_with_library(name))
            return !file->is_program;
    return !file->is_program &&
           (is_cuda_library(path) || elf_section(file, ".nv_fatbin").size ||
            elf_imports_symbol(file, "cuInit") || elf_imports_symbol(file, "cuCtxPushCurrent_v2") ||
            elf_imports_symbol(file, "cuLaunchKernel"));
}

static bool preloads_wheels(const char *path)
{
    const struct listed_file *listing = listings_of(path);
    if (framework_owning_path(path) || contains(path, "/nvidia/"))
        return true;
    if (!listing || !equal(listing->package->manager, "pip"))
        return false;
    string_list lines = split(dist_info_text(listing->package, "METADATA"), "\n");
    EACH (line, lines)
        if (matches_any(after(line, "Requires-Dist: "), PRELOADING_PACKAGES) &&
            !starts_with(line, "Requires-Dist: nvidia"))
            return true;
    return false;
}

static const struct framework_kind *framework_behind(const char *path)
{
    EACH (name, elf_open(path)->needed)
        if (framework_with_library(name))
            return framework_with_library(name);
    return framework_owning_path(path);
}

/* What importing the framework loads: an extension is never the first thing in its process. */
static void assume_import(struct process_group *group, request_list *script,
                          const struct framework_kind *framework)
{
    string_list entries = split(framework ? framework->entry_libraries : NULL, " ");
    string_list patterns = split(framework ? framework->directories : NULL, " ");
    EACH (site, group->python->sites) {
        string_list directories = find_paths(site, "nvidia/*/lib");
        EACH (directory, directories)
            add_unique(&group->assumed_directories, directory);
        EACH (pattern, patterns)
            EACH (listed, pip_index(site)->libraries)
                if (matches_any(until(listed->path + strlen(site) + 1, "/"), pattern) &&
                    framework_with_library(listed->path))
                    add_unique(&group->assumed_directories, directory_of(listed->path));
        EACH (pattern, patterns) {
            string_list own = find_paths(site, format("%s/lib", pattern));
            EACH (directory, own)
                add_unique(&group->assumed_directories, directory);
        }
        EACH (entry, entries) {
            string_list paths = find_paths(site, entry);
            EACH (path, paths)
                add_open(script, path, RTLD_NOW | RTLD_GLOBAL);
        }
    }
}

static struct process_group *new_audit_group(struct python_environment *python)
{
    const char *interpreter = real_path(python->interpreter);
    bool is_usable = interpreter && elf_open(interpreter)->state == FILE_OK;
    struct process_group *group =
        group_in_own_environment(is_usable ? interpreter : own_executable());
    group->python = python;
    group->is_audit = true;
    return group;
}

static void audit_package(struct snapshot *snapshot, struct python_environment *python,
                          string_list files)
{
    struct process_group *group = new_audit_group(python);
    request_list script = {0};
    string_list targets = {0}, imported = {0};
    EACH (path, files) {
        if (!concerns_cuda(path))
            continue;
        const struct framework_kind *framework = framework_behind(PUSH(targets, path));
        if ((framework || preloads_wheels(path)) &&
            add_unique(&imported, framework ? framework->title : ""))
            assume_import(group, &script, framework);
    }
    /* Twice, since the package's own code may load its libraries in the order that they need. */
    for (int pass = 0; pass < 2; pass++)
        EACH (path, targets)
            add_open(&script, path, RTLD_NOW);
    if (targets.count)
        check(snapshot, group, script)->unbound.count = 0;
}

static void audit_listings(struct process_group *group, const struct package_index *index)
{
    EACH (listed, index->libraries) {
        const struct listed_file *claims = map_get(&index->by_path, listed->path);
        if (claims != listed ||
            (!is_cuda_library(listed->path) && !framework_owning_path(listed->path)) ||
            (equal(listed->package->manager, "pip") && listings_of(listed->path) != claims))
            continue;
        struct stat status;
        long size = listed->package->listed_size;
        if (claims->next || stat(listed->path, &status) != 0 || (size && size != status.st_size))
            PUSH(group->packaged, describe_library(listed->path, listed->path));
    }
}

void collect_environment(struct snapshot *snapshot, const char *directory)
{
    struct python_environment *python =
        python_environment_at(tidy_path(absolute_path(working_directory(), directory)));
    if (!python)
        fail("%s is a folder, but no venv, conda prefix or site-packages; name the files to check",
             directory);
    progress("checking the environment");
    struct process_group *overview = new_audit_group(python);
    EACH (site, python->sites)
        audit_listings(overview, pip_index(site));
    audit_listings(overview, conda_index(python->prefix));
    check(snapshot, overview, (request_list){0});
    EACH (framework, python->frameworks)
        framework->is_used = true;

    EACH (site, python->sites) {
        string_list names = list_directory(site);
        EACH (name, names) {
            string_list files = {0};
            if (is_library_name(name))
                PUSH(files, path_join(site, name));
            else if (!strchr(name, '.'))
                gather_libraries(&files, path_join(site, name), 0);
            audit_package(snapshot, python, files);
        }
    }
    audit_package(snapshot, python,
                  equal(python->kind, "conda") ? find_paths(python->prefix, "lib/lib*.so*")
                                               : (string_list){0});
}
