/* Audits a Python environment, a package at a time, as if each were imported. */
#include "base/pattern.h"
#include "base/progress.h"
#include "collect/collect.h"
#include "knowledge/cuda_tags.h"
#include "knowledge/libraries.h"
#include "system/elf/symbols.h"
#include "system/library/describe.h"
#include "system/packages/records.h"
#include "system/python/environment.h"
#include "system/python/failure_audit.h"
#include "system/python/find_environment.h"
#include "system/python/import_path.h"

#include <dlfcn.h>
#include <stdlib.h>

#define MOST_DIRECTORY_DEPTH 64
/* A package that requires a framework, or one of these, loads NVIDIA's wheels by path before its
 * own extension. */
#define PRELOADING_PACKAGES "cuda-* cuda_* libcu* librmm* libraft* numba*"

static void gather_libraries(struct root *root, string_list *found, const char *directory,
                             int depth)
{
    if (depth > MOST_DIRECTORY_DEPTH) {
        note_limit(root, format("%s is more than %d directories deep, and was not read", directory,
                                MOST_DIRECTORY_DEPTH));
        return;
    }
    EACH (name, list_directory(root, directory)) {
        const char *path = path_join(directory, name);
        struct stat status;
        if (is_library_name(name))
            PUSH(*found, path);
        else if (!strchr(name, '.') && !matches_any(name, "include __pycache__ stubs") &&
                 lstat(host_path_nofollow(root, path), &status) == 0 && S_ISDIR(status.st_mode))
            gather_libraries(root, found, path, depth + 1);
    }
}

/* A package's record says where its libraries are, which spares walking thousands of directories.
 * Those that it names are read, so that a file which was put there by hand is found too. */
static string_list libraries_of_package(struct root *root, const char *site, const char *name)
{
    const struct package_index *index = pip_index(root, site);
    const char *top = path_join(site, name);
    string_list directories = STRING_LIST(top), found = {0};
    bool is_listed = ANY(listed, index->libraries, is_inside(listed->path, top)) ||
                     ANY(package, index->packages,
                         !strcasecmp(replace_all(package->name, "-", "_"), name) &&
                             path_exists(root, dist_info_path(package, "RECORD")) &&
                             !path_exists(root, dist_info_path(package, "direct_url.json")));
    if (!is_listed) {
        gather_libraries(root, &found, top, 0);
        return found;
    }
    EACH (listed, index->libraries)
        if (is_inside(listed->path, top) && !has_match(directory_of(listed->path + strlen(top)),
                                                       "/(include|stubs|[^/]*\\.[^/]*)(/|$)"))
            add_unique(&directories, directory_of(listed->path));
    EACH (directory, directories)
        EACH (file, list_directory(root, directory))
            if (is_library_name(file))
                PUSH(found, path_join(directory, file));
    SORT(found, compare_strings);
    return found;
}

bool should_audit(struct root *root, const char *path)
{
    const struct elf_file *file = elf_open(root, path);
    if (file->state != FILE_OK)
        return is_cuda_library(path);
    return !file->is_program &&
           (ANY(name, file->needed, is_cuda_library(name) || framework_with_library(name)) ||
            is_cuda_library(path) || framework_opening_from(path) ||
            elf_section(file, ".nv_fatbin").size || elf_imports_symbol(file, "cuInit") ||
            elf_imports_symbol(file, "cuCtxPushCurrent_v2") ||
            elf_imports_symbol(file, "cuLaunchKernel"));
}

static bool is_preloading_package(const char *requirement)
{
    for (size_t i = 0; i < framework_kind_count; i++)
        if (starts_with(requirement, framework_kinds[i].module))
            return true;
    return matches_any(requirement, PRELOADING_PACKAGES);
}

/* True if the file's package loads NVIDIA's wheels by path before it loads this file. */
static bool preloads_wheels(struct root *root, const char *path)
{
    const struct listed_file *listing = find_listed_file(root, path);
    if (framework_owning_path(path) || contains(path, "/nvidia/"))
        return true;
    return listing && listing->package->manager == MANAGER_PIP &&
           ANY(line, split(dist_info_text(root, listing->package, "METADATA"), "\n"),
               is_preloading_package(after(line, "Requires-Dist: ")));
}

static const struct framework_kind *framework_needed_by(struct root *root, const char *path)
{
    const char *name = FIND(each, elf_open(root, path)->needed, framework_with_library(each));
    return name ? framework_with_library(name) : framework_owning_path(path);
}

static bool is_active(struct root *root, const struct process_group *group)
{
    return same_file(root, variable_of(group->variables, "CONDA_PREFIX"), group->python->prefix);
}

/* A group for the environment's interpreter, with the LD_LIBRARY_PATH that activation would set. */
static struct process_group *new_audit_group(struct root *root, struct python_environment *python)
{
    const char *interpreter = real_path(root, python->interpreter);
    bool is_usable = interpreter && elf_open(root, interpreter)->state == FILE_OK;
    struct process_group *group =
        group_in_own_environment(root, is_usable ? interpreter : stand_in_program(root));
    group->python = python;
    group->is_audit = true;
    struct activation activation = conda_activation_of(root, python->prefix, group->variables);
    group->activation_script = activation.script;
    if (activation.value && !is_active(root, group)) {
        PUSH(group->overrides,
             NEW(struct override, "LD_LIBRARY_PATH",
                 variable_of(group->variables, "LD_LIBRARY_PATH"), activation.script));
        set_variable(&group->variables, "LD_LIBRARY_PATH", activation.value);
    }
    return group;
}

struct environment_audit {
    struct root *root;
    struct snapshot *snapshot;
    struct process_group *overview; /* the first group, for what is about the whole environment */
};

/* Adds a group that opens all these files. Returns NULL, or why they cannot be checked. */
static const char *check_together(struct environment_audit audit, string_list targets)
{
    if (!targets.count)
        return NULL;
    struct process_group *group = new_audit_group(audit.root, audit.overview->python);
    string_list imported = {0};
    EACH (path, targets) {
        const struct framework_kind *framework = framework_needed_by(audit.root, path);
        if ((framework || preloads_wheels(audit.root, path)) &&
            add_unique(&imported, framework ? framework->title : ""))
            assume_import(audit.root, group, framework);
    }
    /* Each is opened twice, since the package's own code may load them in an order that works. */
    for (int pass = 0; pass < 2; pass++)
        EACH (path, targets)
            add_dlopen(group, path, RTLD_NOW);
    EACH (path, targets)
        add_late_opens(group, path);
    const char *trouble = add_modelled_group(audit.root, audit.snapshot, group);
    group->undefined_symbols.count = 0;
    return trouble;
}

/* If `reason` is not NULL, lists the file as unchecked and returns true. */
static bool leave_out(struct environment_audit audit, const char *path, const char *reason)
{
    if (reason)
        PUSH(audit.overview->unchecked,
             NEW(struct library, base_name(path), path, .unchecked_reason = reason));
    return reason != NULL;
}

/* How far the release in a path is from `cuda`. If that is NULL, the newest is the nearest. */
static int distance(const char *path, const char *cuda)
{
    enum { MINORS = 100, NEWEST = 20 };
    int major = cuda_major_in_name(path), minor = leading_number(after(cuda_in_name(path), "."));
    return abs(major - (cuda ? leading_number(cuda) : NEWEST)) * MINORS +
           abs(minor - leading_number(after(cuda, ".")));
}

/* A package may ship one library for each CUDA release, as bitsandbytes does, and load one. This
 * drops the others to bound the I/O, since each brings in a whole CUDA release. */
static string_list chosen_variants(string_list paths, const struct python_environment *python)
{
    const struct framework *framework = FIND(each, python->frameworks, each->cuda);
    const char *cuda = framework ? framework->cuda : NULL;
    /* A family is the paths that are equal but for their CUDA tags. */
    struct map nearest = {0}, family_of = {0};
    EACH (path, paths) {
        const char *inner = after(path, "-packages");
        /* Two CUDAs in NVIDIA's own directory are no variants: each has its own users. */
        if (!cuda_in_name(inner) || starts_with(inner, "/nvidia/"))
            continue;
        const char *family = without_cuda_tag(inner), *best = map_get(&nearest, family);
        map_put(&family_of, path, family);
        if (!best || distance(inner, cuda) < distance(after(best, "-packages"), cuda))
            map_put(&nearest, family, path);
    }
    return FILTER(path, paths,
                  !map_get(&family_of, path) ||
                      map_get(&nearest, map_get(&family_of, path)) == path);
}

static void audit_package(struct environment_audit audit, string_list files)
{
    string_list targets = {0}, readable = {0};
    EACH (path, chosen_variants(files, audit.overview->python)) {
        bool is_target = should_audit(audit.root, path);
        if (!leave_out(audit, path, take_root_error(audit.root)) && is_target)
            PUSH(targets, path);
    }
    if (!check_together(audit, targets))
        return;
    /* Some file cannot be read. Each is tried alone to find out which, and the rest are then
     * checked together, because a file may need its neighbours. */
    struct environment_audit trial = {audit.root, NEW(struct snapshot, 0), audit.overview};
    EACH (path, targets)
        if (!leave_out(audit, path, check_together(trial, LIST_OF(string_list, path))))
            PUSH(readable, path);
    leave_out(audit, FIRST(readable), check_together(audit, readable));
}

/* Lists CUDA's and the frameworks' files that are gone, have another size than their package
 * records, or are listed by two packages. */
static void find_inconsistent_files(struct root *root, struct process_group *group,
                                    const struct package_index *index)
{
    EACH (listed, index->libraries) {
        const struct listed_file *listing = map_get(&index->by_path, listed->path);
        bool is_of_interest = is_cuda_library(listed->path) || framework_owning_path(listed->path);
        /* Each path is looked at once, under the listing that counts for it. */
        if (listing != listed || !is_of_interest ||
            (listed->package->manager == MANAGER_PIP &&
             find_listed_file(root, listed->path) != listing))
            continue;
        struct stat status;
        long size = listed->package->listed_size;
        if (!listing->next && stat(host_path(root, listed->path), &status) == 0 &&
            (!size || size == status.st_size))
            continue;
        struct library *library = describe_library(root, listed->path, listed->path);
        if (!take_root_error(root)) /* the package's own audit reports an unreadable file */
            PUSH(group->inconsistent_files, library);
    }
}

/* Removing one of two packages that share a directory takes the other's Python files with it. */
static void find_missing_init(struct root *root, struct process_group *overview,
                              const struct package *package)
{
    const struct framework_kind *kind = framework_with_package(normal_package_name(package->name));
    const char *path = kind ? format("%s/%s/__init__.py", package->root, kind->module) : NULL;
    const struct listed_file *listed =
        path && !path_exists(root, path)
            ? FIND(file, files_of_package(root, package), equal(file->path, path))
            : NULL;
    if (!listed)
        return;
    struct library *gone = NEW(struct library, base_name(path), path, .state = FILE_MISSING);
    PUSH(gone->owners, listed->package);
    PUSH(overview->inconsistent_files, gone);
}

/* A directory on PYTHONPATH may hold anything, so only its packages' directories are entered. */
static string_list names_in_site(struct root *root, const char *site)
{
    if (site_packages_of(path_join(site, "any")))
        return list_directory(root, site);
    string_list names = {0};
    EACH (listed, pip_index(root, site)->libraries)
        add_unique(&names, is_inside(listed->path, site)
                               ? until(listed->path + strlen(site) + 1, "/")
                               : NULL);
    return names;
}

static bool requires_numpy(struct root *root, const char *path)
{
    const struct listed_file *listing = find_listed_file(root, path);
    return listing && (listing->package->manager == MANAGER_CONDA ||
                       has_match(dist_info_text(root, listing->package, "METADATA"),
                                 "(?m)^Requires-Dist: numpy\\b(?!.*extra)"));
}

/* `imported` gives the path of each name in an earlier site, which hides that name in this one. */
static void audit_site(struct environment_audit audit, const char *site, struct map *imported)
{
    EACH (name, names_in_site(audit.root, site)) {
        const char *path = path_join(site, name), *earlier = map_get(imported, name);
        string_list files = {0};
        if (earlier && !equal(name, "nvidia") &&
            path_exists(audit.root, path_join(earlier, "__init__.py")))
            continue;
        map_put(imported, name, path);
        if (is_library_name(name))
            PUSH(files, path);
        else if (!strchr(name, '.'))
            files = libraries_of_package(audit.root, site, name);
        size_t groups = audit.snapshot->groups.count;
        audit_package(audit, files);
        if (framework_owning_path(path) ||
            (audit.snapshot->groups.count > groups && requires_numpy(audit.root, FIRST(files))))
            find_numpy1_extensions(audit.root, audit.overview->python, files, false);
    }
}

const char *collect_environment(struct root *root, struct snapshot *snapshot, const char *directory)
{
    const char *error = NULL;
    start_asking_loader(root, getenv("GLIBC_TUNABLES"));
    struct python_environment *python = environment_for_directory(root, directory, &error);
    if (!python)
        return error;
    progress("checking the environment");
    struct process_group *overview = new_audit_group(root, python);
    if (overview->activation_script && !is_active(root, overview))
        PUSH(snapshot->limits,
             format("%s sets LD_LIBRARY_PATH, and was %s; to be sure, activate the environment and "
                    "check it again",
                    overview->activation_script,
                    overview->overrides.count ? "read but not run" : "not followed"));
    string_list sites = package_directories(root, overview);
    EACH (site, sites)
        find_inconsistent_files(root, overview, pip_index(root, site));
    find_inconsistent_files(root, overview, conda_index(root, python->prefix));

    inspect_python_environment(root, overview); /* while the loader runs */
    const char *trouble = add_modelled_group(root, snapshot, overview);
    if (trouble)
        return trouble;
    struct environment_audit audit = {root, snapshot, overview};
    struct map titles = {0}, imported = {0};
    EACH (framework, python->frameworks) /* Python imports the first copy of each */
        framework->is_used = map_add(&titles, framework->title);
    find_stranded_packages(root, python);
    EACH (site, sites) {
        EACH (package, pip_index(root, site)->packages)
            find_missing_init(root, overview, package);
        audit_site(audit, site, &imported);
    }
    if (python->kind == ENVIRONMENT_CONDA)
        audit_package(audit, find_paths(root, python->prefix, "lib/lib*.so*"));
    return NULL;
}
