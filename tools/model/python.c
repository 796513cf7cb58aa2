#include "model/python.h"

#include "base/path.h"
#include "base/versions.h"
#include "knowledge/wheels.h"

#include <ctype.h>

const char *normal_package_name(const char *text)
{
    char *name = format("%s", until(or_else(text, ""), "[<>=!~;@( \t"));
    for (char *letter = name; *letter; letter++)
        *letter = (char)(strchr("_.", *letter) ? '-' : tolower((unsigned char)*letter));
    return name;
}

const char *version_with_tag(const struct distribution *distribution)
{
    const char *tag = contains(distribution->version, "+") ? NULL : distribution->build_tag;
    return format("%s%s", distribution->version, if_known("+", tag, ""));
}

const struct declaration *declaration_in_project(const struct distribution *package)
{
    return package ? FIND(each, package->declarations, each->place != DECLARED_ELSEWHERE) : NULL;
}

bool is_conda_record(const struct distribution *distribution)
{
    return distribution && distribution->origin == ORIGIN_CONDA_RECORD;
}

const struct distribution *distribution_named(const struct python_environment *python,
                                              const char *name, bool is_conda)
{
    return python ? FIND(each, python->distributions,
                         is_conda_record(each) == is_conda && equal(each->name, name))
                  : NULL;
}

const char *module_of_file(const char *directory, const char *path)
{
    if (!directory || !is_inside(path, directory))
        return NULL;
    const char *relative = path + strlen(directory);
    return replace_all(replace_all(until(relative + (*relative == '/'), "."), "/__init__", ""), "/",
                       ".");
}

bool has_top_level_module(const struct distribution *package, const char *name)
{
    return ANY(module, package->modules, is_in_module(module, name));
}

module_list copies_of_module(const struct python_environment *python, const char *module)
{
    return FILTER(copy, python->modules, is_in_module(module, copy->name));
}

const struct module_copy *copy_with_file(const struct python_environment *python, const char *path)
{
    return FIND(copy, python->modules, equal(copy->path, path) || is_inside(path, copy->path));
}

const char *module_text(const struct module_copy *copy)
{
    return format("%s%s", copy->name, if_known(" ", copy->version, ""));
}

/* Of several packages with the module, this is the one that was installed last. */
const struct distribution *distribution_with_module(const struct python_environment *python,
                                                    const char *module)
{
    const struct module_copy *imported = FIRST(copies_of_module(python, module));
    const struct distribution *found = NULL;
    if (imported && !imported->is_namespace && !imported->package)
        return NULL;
    EACH (package, python->distributions)
        if (!is_conda_record(package) && ANY(own, package->modules, is_in_module(module, own)) &&
            (!found ||
             (equal(found->root, package->root) && package->installed_at > found->installed_at)))
            found = package;
    return found || !imported ? found : distribution_named(python, imported->package, false);
}

const struct distribution *distribution_with_file(const struct python_environment *python,
                                                  const char *path)
{
    const struct module_copy *copy = copy_with_file(python, path);
    if (copy && !copy->is_namespace)
        return copy->package ? distribution_with_module(python, copy->name) : NULL;
    const char *module =
        module_of_file(copy ? directory_of(copy->path) : site_packages_of(path), path);
    return module ? distribution_with_module(python, module) : NULL;
}

bool has_wrong_version(const struct dependency *dependency)
{
    return dependency->installed && !admits(dependency->tolerance, dependency->installed->version);
}

const char *specification_of(const struct dependency *dependency)
{
    const char *specifier = or_else(dependency->specifier, "");
    return format("%s%s%s%s", dependency->name, if_known("[", dependency->extras, "]"),
                  isdigit((unsigned char)*specifier) ? "=" : "", specifier);
}

/* A framework that pins NVIDIA's wheels only under an extra works with any version of them,
 * except for a cuDNN older than the one that it was built with. */
static const char *tolerance_of(const struct requirement *requirement, bool is_optional)
{
    const struct cuda_library *library = library_packaged_as(requirement->name);
    const char *pin = pin_of(requirement->specifier);
    if (!is_optional || !pin)
        return requirement->specifier;
    if (!is_nvidia_wheel(requirement->name)) /* each extra may pin another build of one release */
        return contains(pin, "+") ? format("==%s", public_version(pin)) : requirement->specifier;
    return library && library->is_packaged_by_soname
               ? format(">=%s,<%d", version_fields(pin, 2), leading_number(pin) + 1)
               : NULL;
}

static const struct dependency *add_dependency(struct python_environment *python,
                                               const struct distribution *by,
                                               const struct requirement *requirement,
                                               bool is_optional)
{
    return PUSH(*python->dependencies,
                NEW(struct dependency, by, requirement->name, requirement->specifier,
                    requirement->extras, is_optional || requirement->is_constraint,
                    tolerance_of(requirement, is_optional),
                    distribution_named(python, requirement->name, is_conda_record(by))));
}

/* The pins of a meta-package count as those of the package that asks for its extras. */
static void add_pins_of_meta_package(struct python_environment *python,
                                     const struct dependency *meta)
{
    if (!meta->installed || !is_meta_package(meta->name) || has_wrong_version(meta))
        return;
    string_list extras = split(meta->extras, ",");
    EACH (requirement, meta->installed->requirements)
        if (requirement->under_extra && has_string(extras, requirement->under_extra))
            add_dependency(python, meta->by, requirement, meta->is_optional);
}

/* An extra that names a tagged build was not asked for if the installed one has no tag. */
static bool may_have_been_asked_for(const struct python_environment *python,
                                    const struct requirement *requirement)
{
    if (!requirement->under_extra)
        return true;
    if (!is_cuda_extra(requirement->under_extra))
        return false;
    const struct distribution *installed = distribution_named(python, requirement->name, false);
    return !contains(requirement->specifier, "+") || !installed ||
           contains(installed->version, "+");
}

dependency_list dependencies_in(struct python_environment *python)
{
    if (!python || python->dependencies)
        return python ? *python->dependencies : (dependency_list){0};
    python->dependencies = NEW(dependency_list, 0);
    EACH (by, python->distributions)
        EACH (requirement, by->requirements)
            if (may_have_been_asked_for(python, requirement) &&
                python->dependencies->count < MOST_DEPENDENCIES)
                add_pins_of_meta_package(
                    python, add_dependency(python, by, requirement, requirement->under_extra));
    return *python->dependencies;
}
