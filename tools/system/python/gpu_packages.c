/* Selects the installed packages that have to do with the GPU or with a version conflict, and reads
 * their requirements. */
#include "base/pattern.h"
#include "base/versions.h"
#include "knowledge/framework_builds.h"
#include "knowledge/wheels.h"
#include "system/architecture.h"
#include "system/packages/file_lists.h"
#include "system/packages/parse_requirements.h"
#include "system/python/environment.h"

struct entry {
    struct distribution distribution;
    const struct package *package;
    requirement_list declared;
    bool is_for_gpu, is_kept;
    bool is_in_conflict; /* as either side of a requirement that is not met */
};

/* The packages of one manager. */
struct package_set {
    LIST(struct entry) entries;
    struct map by_name;
};

/* Of two packages with one name, the first is the one that Python imports. */
static void add_index(struct package_set *installed, const struct package_index *index)
{
    EACH (package, index->packages) {
        const char *name = normal_package_name(package->name);
        if (map_get(&installed->by_name, name))
            continue;
        struct entry *entry = NEW(struct entry, {name, package->version, .root = package->root},
                                  package, .is_for_gpu = is_stack_package(name));
        map_put(&installed->by_name, name, PUSH(installed->entries, entry));
    }
    EACH (listed, index->libraries) {
        struct entry *entry =
            map_get(&installed->by_name, normal_package_name(listed->package->name));
        entry->distribution.has_libraries = true;
        if (listed->package->manager == MANAGER_PIP && is_inside(listed->path, index->root))
            add_unique(&entry->distribution.modules,
                       until(listed->path + strlen(index->root) + 1, "/."));
    }
}

static void read_requirements(struct root *root, struct entry *entry, const char *python_version)
{
    struct platform platform = {python_version, USUAL_PLATFORM, !entry->is_for_gpu};
    const struct package *package = entry->package;
    bool is_conda = package->manager == MANAGER_CONDA;
    const char *path = dist_info_path(package, "METADATA");
    if (is_conda) {
        const char *pattern = format("conda-meta/%s-%s-*.json", package->name, package->version);
        string_list found = find_paths(root, package->root, pattern);
        path = FIRST(found);
    }
    struct bytes text = path ? borrow_file(host_path(root, path)) : (struct bytes){0};
    if (text.data)
        entry->declared =
            is_conda ? parse_conda_requirements(text) : parse_pip_requirements(text, platform);
}

static enum distribution_origin origin_of(struct root *root, const struct package *package)
{
    if (package->manager == MANAGER_CONDA)
        return ORIGIN_CONDA_RECORD;
    if (starts_with(dist_info_text(root, package, "INSTALLER"), "conda"))
        return ORIGIN_CONDA;
    if (path_exists(root, dist_info_path(package, "direct_url.json")))
        return ORIGIN_URL;
    const char *wheel = dist_info_text(root, package, "WHEEL");
    if (!wheel)
        return ORIGIN_UNKNOWN;
    return contains(wheel, "-linux_") ? ORIGIN_SOURCE : ORIGIN_INDEX;
}

/* "cu124" of 2.6.0+cu124. Some wheels have the tag only in their version.py. */
static const char *build_tag_of(struct root *root, const struct distribution *distribution)
{
    if (after(distribution->version, "+") || !has_tagged_builds(distribution->name))
        return after(distribution->version, "+");
    const char *path = format("%s/%s/version.py", distribution->root, distribution->name);
    return first_capture(read_text(root, path), "__version__ = '[^'+]*\\+(?<tag>[^']+)", "tag");
}

/* Keeps each requirement of the entry that is on a GPU package or is not met, and the packages on
 * both its sides. A conflict between other packages is kept because the program's error may name
 * it. */
static void keep_requirements(struct root *root, struct package_set *installed, struct entry *entry)
{
    struct distribution *own = &entry->distribution;
    EACH (requirement, entry->declared) {
        if (requirement->under_extra && !entry->is_for_gpu)
            continue;
        struct entry *target = map_get(&installed->by_name, requirement->name);
        bool is_unmet = target && !requirement->under_extra &&
                        !admits(requirement->specifier, target->distribution.version);
        if (!is_unmet && !is_stack_package(requirement->name))
            continue;
        if (own->requirements.count == MOST_REQUIREMENTS) {
            note_limit(root, format("%s has more than %d requirements, and the rest were not read",
                                    own->name, MOST_REQUIREMENTS));
            return;
        }
        if (is_unmet)
            entry->is_in_conflict = target->is_in_conflict = true;
        PUSH(own->requirements, requirement);
        entry->is_kept = true;
        if (target)
            target->is_kept = true;
    }
}

/* Packages that only require a GPU package, and are in no conflict, are left out first. */
static void keep_at_most(struct root *root, struct package_set *installed, size_t most)
{
    size_t kept = 0;
    EACH (entry, installed->entries)
        if (entry->is_kept && (entry->is_for_gpu || entry->is_in_conflict))
            entry->is_kept = kept++ < most;
    EACH (entry, installed->entries)
        if (entry->is_kept && !(entry->is_for_gpu || entry->is_in_conflict))
            entry->is_kept = kept++ < most;
    if (kept > most)
        note_limit(root, format("%zu packages past the limit of %d were left out", kept - most,
                                MOST_DISTRIBUTIONS));
}

/* Adds the packages that are worth keeping to the environment. Requirements are read only if some
 * GPU package is installed. */
static void select_packages(struct root *root, struct python_environment *python,
                            struct package_set *installed)
{
    bool has_gpu_package = ANY(entry, installed->entries, entry->is_for_gpu);
    EACH (entry, installed->entries) {
        entry->is_kept |= is_asked_for_in_tickets(entry->distribution.name);
        if (!has_gpu_package)
            continue;
        read_requirements(root, entry, python->version);
        keep_requirements(root, installed, entry);
    }
    keep_at_most(root, installed, MOST_DISTRIBUTIONS - python->distributions.count);
    EACH (entry, FILTER(each, installed->entries, each->is_kept)) {
        struct distribution *kept = PUSH(python->distributions, &entry->distribution);
        kept->origin = origin_of(root, entry->package);
        kept->build_tag = build_tag_of(root, kept);
        add_unique(&kept->modules, replace_all(kept->name, "-", "_"));
        if (kept->origin == ORIGIN_CONDA) /* its conda record is the one that counts */
            kept->requirements.count = 0;
    }
}

void find_distributions(struct root *root, struct python_environment *python, string_list sites)
{
    struct package_set pip = {0}, conda = {0};
    EACH (site, sites)
        add_index(&pip, pip_index(root, site));
    select_packages(root, python, &pip);
    if (python->kind == ENVIRONMENT_CONDA)
        add_index(&conda, conda_index(root, python->prefix));
    select_packages(root, python, &conda);
}
