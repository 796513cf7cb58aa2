/* A change to packages as the commands of uv, Poetry or pixi, so that the lock file has it too. */
#include "base/versions.h"
#include "fix/script.h"
#include "knowledge/framework_builds.h"

static string_list names_in(string_list specifications)
{
    string_list names = {0};
    EACH (specification, specifications)
        add_unique(&names, normal_package_name(specification));
    return names;
}

dependency_list dependencies_on_removed(const struct python_environment *python,
                                        const struct package_change *change)
{
    string_list removed = names_in(change->remove), changed = names_in(change->install);
    PUSH_ALL(changed, names_in(change->reinstall));
    return FILTER(each, python->dependencies ? *python->dependencies : (dependency_list){0},
                  !each->is_optional && !is_conda_record(each->by) &&
                      has_string(removed, each->name) && !has_string(changed, each->name) &&
                      !has_string(removed, each->by->name) &&
                      !has_string(changed, each->by->name) &&
                      !(each->installed && each->installed->brought_by));
}

/* Only uv can be told to leave out a package that another requires, and only where we can add that
 * setting. pixi takes no index as an option. */
bool is_made_by_project_manager(const struct python_environment *python,
                                const struct package_change *change)
{
    if (!python || !python->project_command || change->action > PACKAGES_UPGRADE ||
        !is_pip_or_conda(change->manager))
        return false;
    if (dependencies_on_removed(python, change).count)
        return python->project_kind == PROJECT_UV && !python->has_uv_overrides;
    if (python->project_kind == PROJECT_PIXI)
        return !change->index;
    return python->project_kind != PROJECT_NONE && change->manager == MANAGER_PIP;
}

static const struct declaration *declaration_of(const struct script *script, const char *name)
{
    name = normal_package_name(name);
    return declaration_in_project(
        distribution_named(script->python, name, script->change->manager == MANAGER_CONDA));
}

/* The removed packages that the project names. The others leave the lock file along with whatever
 * needed them. */
static string_list removed_from_project(const struct script *script)
{
    const struct package_change *change = script->change;
    string_list coming_back = names_in(change->reinstall);
    return FILTER(
        name, change->manager == MANAGER_CONDA ? change->remove_from_conda : change->remove,
        declaration_of(script, name) && !has_string(coming_back, normal_package_name(name)));
}

/* The option that selects the package's part of the project, as in "--group=gpu"; or "". A new
 * package goes where the one that it replaces was. */
static const char *section_of(const struct script *script, const char *specification)
{
    const struct declaration *declared =
        declaration_of(script, specification)
            ?: declaration_of(script, FIRST(removed_from_project(script)));
    if (!declared || !declared->section)
        return "";
    const char *option = declared->place == DECLARED_IN_EXTRA ? "optional" : "group";
    return format("--%s=%s", script->python->project_kind == PROJECT_PIXI ? "feature" : option,
                  declared->section);
}

static string_list sections_of(const struct script *script, string_list packages)
{
    string_list sections = {0};
    EACH (package, packages)
        add_unique(&sections, section_of(script, package));
    return sections;
}

static void in_project(struct script *script, const char *verb, string_list words)
{
    static const char *const options[] = {[PROJECT_UV] = "--project",
                                          [PROJECT_POETRY] = "--directory",
                                          [PROJECT_PIXI] = "--manifest-path"};
    const struct python_environment *python = script->python;
    /* uv ties a package to the index that it is given only if no variable gives it a second one. */
    bool names_index = python->project_kind == PROJECT_UV && has_string(words, "--index");
    if (names_index)
        begin_command(script, NULL, "env -u UV_DEFAULT_INDEX -u UV_INDEX", python->project_command);
    else
        begin_solver_command(script, python->project_command);
    add_words(script, verb, NULL);
    add_word_list(script, words);
    add_words(script, options[python->project_kind], or_else(python->project, "."));
}

/* A project's manager takes a bare name to mean what the project already has, pin and all. */
static string_list packages_to_add(const struct script *script)
{
    const struct package_change *change = script->change;
    string_list packages = {0};
    EACH (each, change->install) {
        const struct distribution *installed =
            distribution_named(script->python, each, change->manager == MANAGER_CONDA);
        PUSH(packages, installed && change->action == PACKAGES_UPGRADE
                           ? format("%s>=%s", each, public_version(installed->version))
                           : each);
    }
    return packages;
}

/* One command for each part of the project that has some of the packages, with `options` after. */
static void in_sections(struct script *script, const char *verb, string_list packages,
                        string_list options)
{
    EACH (section, sections_of(script, packages)) {
        string_list words = FILTER(each, packages, equal(section_of(script, each), section));
        /* Poetry finds an extra's package by itself, and has no such option for removing. */
        bool is_implied = script->python->project_kind == PROJECT_POETRY &&
                          starts_with(verb, "remove") && starts_with(section, "--optional");
        if (*section && !is_implied)
            PUSH(words, section);
        PUSH_ALL(words, options);
        in_project(script, verb, words);
    }
}

static const char *index_name(const char *index)
{
    return format("pytorch-%s", base_name(index));
}

static const char *manifest_of(const struct python_environment *python)
{
    const char *project = or_else(python->project, ".");
    return python->project_kind == PROJECT_PIXI ? project : path_join(project, "pyproject.toml");
}

static bool takes_several_steps(const struct script *script)
{
    const struct package_change *change = script->change;
    bool has_more_than_adding = change->index || change->cuda_to_declare || change->remove.count ||
                                change->reinstall.count ||
                                sections_of(script, change->install).count > 1;
    return (change->install.count && has_more_than_adding) || removed_from_project(script).count ||
           dependencies_on_removed(script->python, change).count;
}

string_list files_to_restore(const struct python_environment *python,
                             const struct package_change *change)
{
    static const char *const locks[] = {
        [PROJECT_UV] = "uv.lock", [PROJECT_POETRY] = "poetry.lock", [PROJECT_PIXI] = "pixi.lock"};
    if (!is_made_by_project_manager(python, change) ||
        !takes_several_steps(&(struct script){python, .change = change}))
        return (string_list){0};
    const char *manifest = manifest_of(python);
    return STRING_LIST(manifest, path_join(directory_of(manifest), locks[python->project_kind]));
}

/* Adds lines to the manifest, after the one that the sed address selects. */
static void insert_lines(struct script *script, const char *address, string_list lines)
{
    begin_command(script, "sed", "-i --follow-symlinks",
                  format("%sa %s", address, join(lines, "\\n")));
    add_words(script, NULL, manifest_of(script->python));
}

/* uv has no command for either. Without `explicit`, it would take every package that the index has
 * from there, however old. */
static void add_uv_settings(struct script *script)
{
    const struct package_change *change = script->change;
    string_list unwanted = {0};
    EACH (each, dependencies_on_removed(script->python, change))
        add_unique(&unwanted, format("\"%s; python_version < \\\\\"0\\\\\"\"", each->name));
    const char *overrides = format("override-dependencies = [%s]", join(unwanted, ", "));
    if (unwanted.count && script->python->has_uv_table)
        insert_lines(script, "/^\\[tool\\.uv]/", STRING_LIST(overrides));
    else if (unwanted.count)
        insert_lines(script, "$", STRING_LIST("[tool.uv]", overrides));
    if (change->index && !has_string(script->python->project_indexes, index_name(change->index)))
        insert_lines(script, "$",
                     STRING_LIST("[[tool.uv.index]]",
                                 format("name = \"%s\"", index_name(change->index)),
                                 format("url = \"%s\"", change->index), "explicit = true"));
}

/* The project's resolver may refuse what could be downloaded, so it is asked before any removal. */
static void with_uv(struct script *script)
{
    const struct package_change *change = script->change;
    const string_list none = {0}, added = packages_to_add(script);
    string_list upgrades = MAP_TO_STRINGS(
        name, names_in(change->install),
        change->action == PACKAGES_UPGRADE ? format("--upgrade-package=%s", name) : NULL);
    download_first(script);
    if (!takes_several_steps(script)) {
        remove_and_reinstall(script);
        in_sections(script, "add", added, upgrades);
        return;
    }
    string_list on_index =
        FILTER(each, added, change->index && has_tagged_builds(normal_package_name(each)));
    add_uv_settings(script);
    in_sections(script, "remove --frozen", removed_from_project(script), none);
    if (on_index.count)
        in_sections(
            script, "add --frozen", on_index,
            STRING_LIST("--index", format("%s=%s", index_name(change->index), change->index)));
    in_sections(script, "add --frozen", FILTER(each, added, !CONTAINS(on_index, each)), none);
    in_project(script, "lock", upgrades);
    remove_and_reinstall(script);
    in_project(script, "sync --inexact",
               MAP_TO_STRINGS(section, sections_of(script, change->install),
                              *section ? replace_all(section, "--optional=", "--extra=") : NULL));
}

static void with_poetry(struct script *script)
{
    const struct package_change *change = script->change;
    const string_list none = {0};
    if (change->remove.count || change->reinstall.count)
        ensure_pip(script);
    download_first(script);
    if (change->index && change->install.count)
        in_project(script, "source add --priority supplemental",
                   STRING_LIST(index_name(change->index), change->index));
    if (script->downloads_first)
        in_sections(script, "add --no-interaction --dry-run", packages_to_add(script), none);
    in_sections(script, "remove --no-interaction --lock", removed_from_project(script), none);
    remove_and_reinstall(script);
    in_sections(script, "add --no-interaction", packages_to_add(script), none);
}

/* pixi brings the whole environment in line with its manifest. */
static void with_pixi(struct script *script)
{
    const struct package_change *change = script->change;
    const char *kind = change->manager == MANAGER_PIP ? " --pypi" : "";
    const string_list none = {0};
    if (change->cuda_to_declare)
        in_project(script, "workspace system-requirements add cuda",
                   STRING_LIST(change->cuda_to_declare));
    in_sections(script, format("remove%s --no-install", kind), removed_from_project(script), none);
    in_sections(script, format("add%s", kind), packages_to_add(script), none);
    if (change->reinstall.count) {
        in_project(script, "reinstall", names_in(change->reinstall));
        add_words(script, "--environment", base_name(script->python->prefix));
    }
}

void with_project_manager(struct script *script)
{
    if (script->python->project_kind == PROJECT_UV)
        with_uv(script);
    else if (script->python->project_kind == PROJECT_POETRY)
        with_poetry(script);
    else
        with_pixi(script);
}
