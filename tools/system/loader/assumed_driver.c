/* Makes the loader's model find the driver that --driver names, in the first default directory, as
 * in a container. Its files are not on disk, so their symbols come from knowledge/. */
#include "knowledge/libraries.h"
#include "system/library/describe.h"
#include "system/loader/ld_cache.h"
#include "system/loader/process_model.h"

/* Puts a made-up file in the root's cache of ELF files, and returns its path. */
static const char *add_assumed_driver_file(const struct model *model, const char *name)
{
    struct root *root = model->root;
    const char *path = format("%s/%s.so.%s", FIRST(model->config->default_directories),
                              library_stem(name), root->assumed_driver);
    const struct elf_file *known = map_get(&root->elf_by_path, path);
    if (!known || !known->assumed_version)
        map_put(&root->elf_by_path, path,
                NEW(struct elf_file, FILE_OK, path, .soname = format("%s.so.1", library_stem(name)),
                    .assumed_version = root->assumed_driver));
    return path;
}

/* True if ld.so.cache would still prefer `path` to the assumed driver. A container runtime reruns
 * ldconfig, which prefers ld.so.conf's directories, and in one directory the highest version. */
static bool stays_in_cache(const struct model *model, const char *path)
{
    struct root *root = model->root;
    if (ANY(directory, model->config->default_directories,
            same_file(root, directory, directory_of(path))))
        return compare_versions(library_suffix(real_path(root, path)), root->assumed_driver) > 0;
    return ANY(listed, ld_configured_directories(root),
               same_file(root, listed, directory_of(path)));
}

/* The NVIDIA Container Toolkit's cudacompat hook puts an image's compat driver first in
 * ld.so.cache, if that is newer than the node's and lists the node's branch. Returns the driver's
 * file of that name if so, and otherwise NULL. */
static const char *enabled_compat_file(struct root *root, const char *name)
{
    const char *driver = IMAGE_COMPAT_DIRECTORY "/" DRIVER_SONAME,
               *path = path_join(IMAGE_COMPAT_DIRECTORY, name);
    bool is_enabled = root->is_image && path_exists(root, "/etc/ld.so.cache") &&
                      has_string(compat_branches_of(elf_open(root, driver)),
                                 version_fields(root->assumed_driver, 1)) &&
                      leading_number(library_suffix(real_path(root, driver))) >
                          leading_number(root->assumed_driver);
    return is_enabled && elf_open(root, path)->state == FILE_OK ? path : NULL;
}

const char *with_assumed_driver(const struct model *model, const char *name, const char *path,
                                bool is_from_cache)
{
    struct root *root = model->root;
    if (!root->assumed_driver || !comes_with_driver(name))
        return path;
    const char *compat = is_from_cache ? enabled_compat_file(root, name) : NULL;
    if (compat)
        return compat;
    const struct elf_file *file = elf_open(root, or_else(path, ""));
    bool is_there = file->state == FILE_OK;
    bool is_host_driver = is_there && !root->is_image && !is_stub_library(file, name) &&
                          !is_in_compat_directory(real_path(root, path));
    bool is_replaced =
        is_host_driver || (is_from_cache && !(is_there && stays_in_cache(model, path)));
    return is_replaced ? add_assumed_driver_file(model, name) : path;
}
