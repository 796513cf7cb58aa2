/* Selects the installed packages that have to do with the GPU, with a version conflict or with the
 * run's error, and reads their requirements. */
#include "base/pattern.h"
#include "base/versions.h"
#include "knowledge/extensions.h"
#include "knowledge/framework_builds.h"
#include "knowledge/python_modules.h"
#include "knowledge/wheels.h"
#include "system/architecture.h"
#include "system/packages/file_lists.h"
#include "system/packages/parse_requirements.h"
#include "system/packages/records.h"
#include "system/python/environment.h"

struct entry {
    struct distribution distribution;
    const struct package *package;
    requirement_list declared;
    bool is_for_gpu, is_kept, has_all_modules;
    bool is_in_conflict; /* as either side of a requirement that is not met */
    bool is_in_failure;  /* the run's error passed through it, or names it */
};

/* The packages of one manager. */
struct package_set {
    LIST(struct entry) entries;
    struct map by_name;
    const char *error; /* the lines of the run's error, or NULL */
};

/* Of two packages with one name, Python imports the one in the earlier directory. In one directory,
 * the files are those of the one that was installed later. */
static void add_index(struct root *root, struct package_set *installed,
                      const struct package_index *index)
{
    EACH (package, index->packages) {
        const char *name = normal_package_name(package->name);
        struct entry *earlier = map_get(&installed->by_name, name);
        if (earlier && equal(earlier->package->root, package->root) &&
            install_time_of(root, package) > install_time_of(root, earlier->package)) {
            earlier->package = package;
            earlier->distribution.version = package->version;
        }
        if (earlier)
            continue;
        struct entry *entry = NEW(struct entry, {name, package->version, .root = package->root},
                                  package, .is_for_gpu = is_stack_package(name));
        map_put(&installed->by_name, name, PUSH(installed->entries, entry));
        const struct package *replacement = map_get(&index->replacements, package->name);
        if (replacement) {
            entry->distribution.replaced_version = package->version;
            entry->distribution.replaced_by = normal_package_name(replacement->name);
            entry->distribution.version = public_version(replacement->version);
            entry->is_kept = ends_with(entry->distribution.replaced_by, "-cpu");
        }
    }
    EACH (listed, index->libraries) {
        struct entry *entry =
            map_get(&installed->by_name, normal_package_name(listed->package->name));
        if (!equal(entry->package->root, index->root))
            continue;
        entry->distribution.has_libraries = true;
        if (listed->package->manager == MANAGER_PIP && is_inside(listed->path, index->root))
            add_unique(&entry->distribution.modules,
                       until(listed->path + strlen(index->root) + 1, "/."));
    }
}

static void read_requirements(struct root *root, struct entry *entry, const char *python_version)
{
    struct platform platform = {python_version, USUAL_PLATFORM,
                                !entry->is_for_gpu && !entry->is_in_failure};
    const struct package *package = entry->package;
    bool is_conda = package->manager == MANAGER_CONDA;
    if (entry->distribution.replaced_by)
        return;
    const char *path =
        is_conda ? conda_record_path(root, package) : dist_info_path(package, "METADATA");
    struct bytes text = path ? borrow_file(host_path(root, path)) : (struct bytes){0};
    if (text.data)
        entry->declared =
            is_conda ? parse_conda_requirements(text) : parse_pip_requirements(text, platform);
}

/* `wheel` is the text of its WHEEL file, or NULL. */
static enum distribution_origin origin_of(struct root *root, const struct package *package,
                                          const char *wheel)
{
    if (package->manager == MANAGER_CONDA)
        return ORIGIN_CONDA_RECORD;
    if (starts_with(dist_info_text(root, package, "INSTALLER"), "conda") ||
        conda_owner_of(root, package))
        return ORIGIN_CONDA;
    if (path_exists(root, dist_info_path(package, "direct_url.json")))
        return ORIGIN_URL;
    if (!wheel)
        return ORIGIN_UNKNOWN;
    if (!contains(wheel, "-linux_"))
        return ORIGIN_INDEX;
    /* Some projects only rename a wheel to publish it, so its WHEEL has a local build's tag. */
    bool is_published =
        extension_release(normal_package_name(package->name), package->version, USUAL_PROCESSOR);
    return is_published ? ORIGIN_INDEX : ORIGIN_SOURCE;
}

/* "cu124" of 2.6.0+cu124. Some wheels have the tag only in their version.py. */
static const char *build_tag_of(struct root *root, const struct distribution *distribution)
{
    if (after(distribution->version, "+") || !has_tagged_builds(distribution->name))
        return after(distribution->version, "+");
    const char *path = format("%s/%s/version.py", distribution->root, distribution->name);
    return first_capture(read_text(root, path), "__version__ = '[^'+]*\\+(?<tag>[^']+)", "tag");
}

/* "3.11" for the tag cp311-cp311; NULL for a wheel that suits several versions. */
static const char *python_version_in(const char *wheel)
{
    const char *tag = after(wheel, "Tag: cp3");
    int minor = leading_number(tag);
    return minor && starts_with(after(tag, "-"), "cp3") ? format("3.%d", minor) : NULL;
}

/* "manylinux2014_aarch64" or "win_amd64"; NULL if one of the wheel's tags suits this machine. */
static const char *other_platform_in(const char *wheel)
{
    string_list platforms =
        all_captures(wheel, "(?m)^Tag: [^-]*+-[^-]*+-(?<platform>\\S+)", "platform");
    bool fits =
        ANY(each, platforms,
            equal(each, "any") || (contains(each, "linux") && contains(each, USUAL_PLATFORM)));
    return fits ? NULL : FIRST(platforms);
}

static const char *newest_python_of(struct root *root, const struct package *package)
{
    const char *newest = NULL;
    EACH (version,
          all_captures(dist_info_text(root, package, "METADATA"),
                       "(?m)^Classifier: Programming Language :: Python :: (?<version>\\d\\.\\d+)",
                       "version"))
        newest = !newest || compare_versions(version, newest) > 0 ? version : newest;
    return newest;
}

/* Returns false, and notes the limit, if the package has too many already. */
static bool keep_requirement(struct root *root, struct entry *entry,
                             struct requirement *requirement)
{
    struct distribution *own = &entry->distribution;
    if (own->requirements.count == MOST_REQUIREMENTS) {
        note_limit(root, format("%s has more than %d requirements, and the rest were not read",
                                own->name, MOST_REQUIREMENTS));
        return false;
    }
    PUSH(own->requirements, requirement);
    entry->is_kept = true;
    return true;
}

/* Keeps each requirement of the entry that is on a GPU package or NumPy 2, or is not met, and the
 * packages on both its sides. Of a package in the run's error it keeps all, and the optional ones
 * that the error may be about. */
static void keep_requirements(struct root *root, struct package_set *installed, struct entry *entry)
{
    EACH (requirement, entry->declared) {
        bool is_for_error =
            entry->is_in_failure &&
            (!requirement->under_extra || names_package(installed->error, requirement->name));
        if (requirement->under_extra && !entry->is_for_gpu && !entry->is_in_failure)
            continue;
        struct entry *target = map_get(&installed->by_name, requirement->name);
        bool is_unmet = target && !requirement->under_extra &&
                        !admits(requirement->specifier, target->distribution.version);
        bool rules_out_numpy1 = equal(requirement->name, "numpy") &&
                                leading_number(lower_bound_of(requirement->specifier)) >= 2;
        if (!is_unmet && !is_for_error && !rules_out_numpy1 && !is_stack_package(requirement->name))
            continue;
        if (!keep_requirement(root, entry, requirement))
            return;
        if (is_unmet)
            entry->is_in_conflict = target->is_in_conflict = true;
        if (target)
            target->is_kept = true;
    }
}

/* A fix may change a package that is in a conflict or in the error, so others' bounds on it count.
 * Only a conflict is reason enough to name an unrelated package in a bundle. */
static void keep_bounds_for_fixes(struct root *root, struct package_set *installed,
                                  struct entry *entry)
{
    bool is_related = entry->is_kept || is_gpu_package(entry->distribution.name);
    EACH (requirement, entry->declared) {
        const struct entry *target = map_get(&installed->by_name, requirement->name);
        if (!target || !(target->is_in_conflict || (target->is_in_failure && is_related)) ||
            !requirement->specifier || requirement->under_extra ||
            CONTAINS(entry->distribution.requirements, requirement))
            continue;
        if (!keep_requirement(root, entry, requirement))
            return;
    }
}

static bool is_important(const struct entry *entry)
{
    return entry->is_for_gpu || entry->is_in_conflict || entry->is_in_failure;
}

/* Packages that only require a GPU package, and are in no conflict, are left out first. */
static void keep_at_most(struct root *root, struct package_set *installed, size_t most)
{
    size_t kept = 0;
    EACH (entry, installed->entries)
        if (entry->is_kept && is_important(entry))
            entry->is_kept = kept++ < most;
    EACH (entry, installed->entries)
        if (entry->is_kept && !is_important(entry))
            entry->is_kept = kept++ < most;
    if (kept > most)
        note_limit(root, format("%zu packages past the limit of %d were left out", kept - most,
                                MOST_DISTRIBUTIONS));
}

/* Adds the packages that are worth keeping to the environment. Requirements are read only if some
 * GPU package is installed, or the run has failed. */
static void select_packages(struct root *root, struct python_environment *python,
                            struct package_set *installed)
{
    bool has_gpu_package = ANY(entry, installed->entries,
                               entry->is_for_gpu || is_gpu_package(entry->distribution.name));
    EACH (entry, installed->entries) {
        entry->is_kept |= is_asked_for_in_tickets(entry->distribution.name) ||
                          matches_any(entry->distribution.name, "*-cpu cpuonly");
        if (!has_gpu_package && !installed->error)
            continue;
        read_requirements(root, entry, python->version);
        keep_requirements(root, installed, entry);
    }
    EACH (entry, installed->entries)
        keep_bounds_for_fixes(root, installed, entry);
    keep_at_most(root, installed, MOST_DISTRIBUTIONS - python->distributions.count);
    EACH (entry, FILTER(each, installed->entries, each->is_kept)) {
        struct distribution *kept = PUSH(python->distributions, &entry->distribution);
        const char *wheel = dist_info_text(root, entry->package, "WHEEL");
        kept->origin = origin_of(root, entry->package, wheel);
        kept->python_version = python_version_in(wheel);
        kept->other_platform = installed->error ? other_platform_in(wheel) : NULL;
        kept->newest_python = entry->is_in_failure ? newest_python_of(root, entry->package) : NULL;
        kept->installed_at = installed->error ? install_time_of(root, entry->package) : 0;
        kept->build_tag = build_tag_of(root, kept);
        if (!entry->has_all_modules)
            add_unique(&kept->modules, replace_all(kept->name, "-", "_"));
        if (kept->origin == ORIGIN_CONDA) /* its conda record is the one that counts */
            kept->requirements.count = 0;
    }
}

/* Reads which modules each package has, and marks those that have one of `modules`. */
static void mark_packages_in_failure(struct root *root, struct package_set *pip,
                                     struct package_set *conda, string_list modules)
{
    string_list stated =
        MAP_TO_STRINGS(text, requirements_stated_in(pip->error), normal_package_name(text));
    EACH (entry, pip->entries) {
        string_list own = modules_of_package(root, entry->package);
        if ((entry->has_all_modules = own.count))
            entry->distribution.modules = own;
        else
            own = STRING_LIST(replace_all(entry->distribution.name, "-", "_"));
        entry->is_in_failure = ANY(module, modules,
                                   is_module_of_package(module, entry->distribution.name) ||
                                       ANY(parent, own, is_in_module(module, parent)));
        entry->is_kept = entry->is_in_failure || has_string(stated, entry->distribution.name);
        const struct package *owner =
            entry->is_in_failure ? conda_owner_of(root, entry->package) : NULL;
        struct entry *record =
            owner ? map_get(&conda->by_name, normal_package_name(owner->name)) : NULL;
        if (record) {
            record->is_in_failure = record->is_kept = record->has_all_modules = true;
            record->distribution.modules = own;
        }
    }
}

struct distribution *add_distribution(struct root *root, struct python_environment *python,
                                      const struct package *package)
{
    struct distribution *added =
        NEW(struct distribution, normal_package_name(package->name), package->version,
            package->root, after(package->version, "+"),
            origin_of(root, package, dist_info_text(root, package, "WHEEL")),
            modules_of_package(root, package), .has_libraries = true);
    return PUSH(python->distributions, added);
}

bool has_gpu_packages(struct root *root, const char *site)
{
    return ANY(package, pip_index(root, site)->packages,
               is_gpu_package(normal_package_name(package->name)));
}

void find_distributions(struct root *root, struct python_environment *python, string_list sites,
                        const struct failure *failure, string_list modules)
{
    struct package_set pip = {.error = failure ? failure->full_text : NULL}, conda = pip;
    EACH (site, sites)
        add_index(root, &pip, pip_index(root, site));
    if (python->kind == ENVIRONMENT_CONDA)
        add_index(root, &conda, conda_index(root, python->prefix));
    if (failure)
        mark_packages_in_failure(root, &pip, &conda, modules);
    select_packages(root, python, &pip);
    select_packages(root, python, &conda);
}
