/* Lists every package of an environment, where gpu_packages.c selects some. */
#include "knowledge/frameworks.h"
#include "system/architecture.h"
#include "system/packages/file_lists.h"
#include "system/packages/parse_requirements.h"
#include "system/python/environment.h"
#include "system/python/import_path.h"

static struct installed_package *describe(struct root *root, const struct package *package,
                                          bool with_time)
{
    struct installed_package *installed =
        NEW(struct installed_package, normal_package_name(package->name), package->version,
            package->manager, .installed_at = with_time ? install_time_of(root, package) : 0);
    if (package->manager == MANAGER_CONDA) { /* whose record is NAME-VERSION-BUILD.json */
        const char *build = strrchr(conda_record_path(root, package), '-') + 1;
        installed->name = package->name;
        installed->build = copy_text(build, strlen(build) - strlen(".json"));
    } else {
        installed->is_from_url = path_exists(root, dist_info_path(package, "direct_url.json"));
    }
    return installed;
}

/* Python imports the one in the earlier directory. In one directory, the files are those of the
 * package that was installed later. */
static bool hides(struct root *root, const struct package *later, const struct package *earlier)
{
    return !earlier || (equal(earlier->root, later->root) &&
                        install_time_of(root, later) > install_time_of(root, earlier));
}

installed_list installed_packages(struct root *root, const struct process_group *group,
                                  bool with_times)
{
    installed_list installed = {0};
    struct map by_name = {0};
    string_list names = {0};
    if (group->python->kind == ENVIRONMENT_CONDA) {
        const struct package_index *conda = conda_index(root, group->python->prefix);
        EACH (package, FILTER(each, conda->packages, !map_get(&conda->replacements, each->name)))
            PUSH(installed, describe(root, package, with_times));
    }
    EACH (site, package_directories(root, group))
        EACH (package, FILTER(each, pip_index(root, site)->packages, !conda_owner_of(root, each))) {
            const char *name = normal_package_name(package->name);
            const struct package *earlier = map_get(&by_name, name);
            if (!earlier)
                PUSH(names, name);
            if (hides(root, package, earlier))
                map_put(&by_name, name, package);
        }
    EACH (name, names)
        PUSH(installed, describe(root, map_get(&by_name, name), with_times));
    return installed;
}

library_list missing_libraries(struct root *root, const struct process_group *group)
{
    library_list missing = {0};
    EACH (site, group->python->sites)
        EACH (file,
              FILTER(each, pip_index(root, site)->libraries, !path_exists(root, each->path))) {
            struct library *library = PUSH(missing, NEW(struct library, base_name(file->path),
                                                        file->path, .state = FILE_MISSING));
            PUSH(library->owners, file->package);
        }
    return missing;
}

installed_list packages_sharing_libraries(struct root *root, const struct process_group *group,
                                          const char *name)
{
    installed_list others = {0};
    EACH (site, group->python->sites)
        EACH (file, FILTER(each, pip_index(root, site)->libraries, each->next)) {
            bool is_ours = equal(normal_package_name(file->package->name), name);
            const struct package *other = is_ours ? file->next->package : file->package;
            const char *other_name = normal_package_name(other->name);
            if ((is_ours || equal(normal_package_name(file->next->package->name), name)) &&
                !equal(other_name, name) && !ANY(known, others, equal(known->name, other_name)))
                PUSH(others, describe(root, other, false));
        }
    return others;
}

string_list specifiers_on(struct root *root, const struct process_group *group, const char *name,
                          bool only_of_frameworks)
{
    struct platform platform = {group->python->version, USUAL_PLATFORM, .skips_extras = true};
    string_list specifiers = {0};
    EACH (site, group->python->sites)
        EACH (package, pip_index(root, site)->packages) {
            if (only_of_frameworks && !framework_with_package(normal_package_name(package->name)))
                continue;
            struct bytes text = borrow_file(host_path(root, dist_info_path(package, "METADATA")));
            EACH (requirement,
                  text.data ? parse_pip_requirements(text, platform) : (requirement_list){0})
                if (equal(requirement->name, name) && !requirement->under_extra)
                    PUSH(specifiers, or_else(requirement->specifier, ""));
        }
    return specifiers;
}
