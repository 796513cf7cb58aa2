/* Adds the loads that a framework's own code makes, which no ELF header shows. */
#include "collect/group_setup.h"
#include "knowledge/libraries.h"
#include "system/packages/file_lists.h"
#include "system/python/import_path.h"

#include <dlfcn.h>

const struct framework_kind *framework_opening_from(const char *path)
{
    const struct framework_kind *kind = framework_owning_path(path);
    return kind && matches_any(path, kind->opener) ? kind : NULL;
}

void assume_import(struct root *root, struct process_group *group,
                   const struct framework_kind *framework)
{
    string_list patterns = split(framework ? framework->directories : NULL, " ");
    bool is_found = false; /* Python imports the first copy */
    EACH (site, package_directories(root, group)) {
        string_list directories = find_paths(root, site, "nvidia/*/lib");
        patterns.count = is_found ? 0 : patterns.count;
        EACH (pattern, patterns)
            EACH (listed, pip_index(root, site)->libraries)
                if (matches_any(until(listed->path + strlen(site) + 1, "/"), pattern) &&
                    framework_with_library(listed->path))
                    PUSH(directories, directory_of(listed->path));
        EACH (pattern, patterns)
            PUSH_ALL(directories, find_paths(root, site, format("%s/lib", pattern)));
        EACH (directory, directories)
            add_unique(&group->assumed_directories, directory);
        EACH (path, find_any_paths(root, site,
                                   framework && !is_found ? framework->entry_libraries : NULL))
            add_dlopen(group, path, RTLD_NOW | RTLD_GLOBAL);
        is_found |=
            framework && path_exists(root, format("%s/%s/__init__.py", site, framework->module));
    }
}

/* The name by which the framework opens a library, or NULL if its release has none: cuDNN 8 has
 * libcudnn_ops_infer where cuDNN 9 has libcudnn_ops. */
static const char *soname_for(const char *stem, const struct framework *framework)
{
    int cudnn = leading_number(framework->cudnn);
    if (is_driver_library(format("%s.so", stem)))
        return DRIVER_SONAME;
    if (!starts_with(stem, "libcudnn"))
        return soname_in_release(stem, framework->cuda);
    bool exists = cudnn && !equal(stem, cudnn >= 9 ? "libcudnn_ops_infer" : "libcudnn_ops");
    return exists ? format("%s.so.%d", stem, cudnn) : NULL;
}

/* Only pip's builds open libraries late; conda's list them all in DT_NEEDED. */
void add_late_opens(struct process_group *group, const char *path)
{
    const struct framework_kind *kind = framework_opening_from(path);
    const struct framework *framework =
        FIND(each, group->python->frameworks, kind && equal(each->title, kind->title));
    if (!kind || !framework || is_cpu_only(framework) || framework->manager != MANAGER_PIP)
        return;
    EACH (stem, split(format("libcuda %s", kind->opens), " "))
        if (soname_for(stem, framework))
            PUSH(group->requests,
                 NEW(struct request, REQUEST_DLOPEN, .name = soname_for(stem, framework),
                     .by = path, .dlopen_flags = RTLD_LAZY));
}
