/* Warns where another package, a lock file or the user's requirements would undo a package fix. */
#include "fix/plan.h"

#include "base/versions.h"
#include "fix/installer_commands.h"
#include "query/packages.h"

static const char *place_of(const struct declaration *declaration)
{
    return format("%s, line %ld,", declaration->file, declaration->line);
}

/* The lines that the command itself does not change. */
static declaration_list lines_left(const struct python_environment *python,
                                   const struct package_change *change,
                                   const struct distribution *package)
{
    bool is_managed = is_made_by_project_manager(python, change);
    return package ? FILTER(each, package->declarations,
                            each->file && (each->place == DECLARED_ELSEWHERE || !is_managed))
                   : (declaration_list){0};
}

/* True if the line rules out what the fix installs, or lets the next new environment have the
 * release that the fix goes back from. */
static bool would_undo(const struct declaration *line, const struct distribution *package,
                       const char *wanted)
{
    bool is_newer = lower_bound_of(wanted) &&
                    compare_package_versions(lower_bound_of(wanted), package->version) > 0;
    if (line->specifier && !specifiers_overlap(line->specifier, wanted))
        return true;
    return !is_newer && !admits(wanted, package->version) &&
           admits(line->specifier, package->version);
}

static void warn_of_lines(const struct python_environment *python, struct package_change *change)
{
    bool is_conda = change->manager == MANAGER_CONDA;
    string_list installed = MAP_TO_STRINGS(each, change->install, normal_package_name(each));
    PUSH_ALL(installed, MAP_TO_STRINGS(each, change->reinstall, normal_package_name(each)));
    EACH (specification, change->install) {
        const struct distribution *package =
            distribution_named(python, normal_package_name(specification), is_conda);
        const char *wanted = specifier_in(specification);
        EACH (line, lines_left(python, change, package))
            if (wanted && would_undo(line, package, wanted))
                add_unique(
                    &change->warnings,
                    format("%s asks for %s%s, which would undo this; change it to %s%s",
                           place_of(line), package->name, or_else(line->specifier, ""),
                           specification,
                           contains(wanted, "+") ? if_known(", from ", change->index, "") : ""));
    }
    EACH (name, change->remove) {
        const struct distribution *package =
            distribution_named(python, normal_package_name(name), false);
        EACH (line, lines_left(python, change, package))
            if (!has_string(installed, package->name))
                add_unique(&change->warnings,
                           format("%s asks for %s, which would bring it back; %s", place_of(line),
                                  package->name,
                                  change->replaces && change->install.count &&
                                          framework_with_package(package->name)
                                      ? format("change it to %s", change->install.items[0])
                                      : "remove that line"));
    }
}

static void warn_of_undoing(const struct python_environment *python, struct package_change *change)
{
    static const char *const syncs[] = {[PROJECT_UV] = "uv run or uv sync",
                                        [PROJECT_POETRY] = "poetry install",
                                        [PROJECT_PIXI] = "pixi run or pixi install"};
    bool is_managed = is_made_by_project_manager(python, change);
    const char *result =
        is_managed ? "the command overrides that requirement in pyproject.toml"
                   : "its next install or upgrade brings that back; give it --no-deps then";
    EACH (each, dependencies_on_removed(python, change))
        add_unique(&change->warnings, format("%s requires %s, so %s", distribution_text(each->by),
                                             each->name, result));
    if (python->project_kind && !is_managed && (change->install.count || change->remove.count))
        add_unique(&change->warnings,
                   format("this leaves the project's lock file as it is, so the next %s undoes it",
                          syncs[python->project_kind]));
    warn_of_lines(python, change);
}

void warn_of_what_would_undo(finding_list findings)
{
    EACH (finding, findings)
        EACH (fix, finding->fixes)
            if (fix->kind == FIX_PACKAGES && finding->group->python &&
                fix->packages.action <= PACKAGES_UPGRADE && is_pip_or_conda(fix->packages.manager))
                warn_of_undoing(finding->group->python, &fix->packages);
}
