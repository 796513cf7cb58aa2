/* Finds the modules that a Python error has to do with, and every copy of each. */
#include "system/python/failure_audit.h"

#include "base/pattern.h"
#include "base/versions.h"
#include "knowledge/python_modules.h"
#include "system/python/import_path.h"

#define MOST_MODULES 60

/* The entry that the file was imported from: the deepest, as a venv may be in a project. */
static const char *module_of_frame(import_path path, const char *file)
{
    const char *directory = NULL;
    EACH (entry, path)
        if (is_inside(file, entry->directory) &&
            (!directory || strlen(entry->directory) > strlen(directory)))
            directory = entry->directory;
    return module_of_file(or_else(site_packages_of(file), directory), file);
}

string_list modules_in_failure(struct root *root, const struct process_group *group,
                               const struct failure *failure)
{
    import_path path = import_path_of(root, group);
    const struct known_module *named = module_said_absent(failure);
    string_list modules = {0};
    add_unique(&modules, failure->lookup ? failure->lookup->module : NULL);
    add_unique(&modules, group->python->failed_use ? group->python->failed_use->module : NULL);
    add_unique(&modules, group->python->skipped_import);
    add_unique(&modules, named ? named->module : NULL);
    for (size_t i = failure->frames.count; i-- > 0 && modules.count < MOST_MODULES;) {
        const struct frame *frame = failure->frames.items[i];
        if (frame->kind != FRAME_RUNTIME)
            add_unique(&modules, is_compiled(frame)
                                     ? frame->package
                                     : module_of_frame(path, path_of_frame(group, frame)));
    }
    if (has_match(failure->full_text, numpy_word_pattern))
        add_unique(&modules, "numpy");
    return modules;
}

/* A name may also be defined by a star import, so its absence here proves nothing. */
static bool has_missing_name(struct root *root, const struct module_copy *copy,
                             const struct failed_lookup *lookup)
{
    const char *below = replace_all(lookup->module + strlen(copy->name), ".", "/"),
               *path = format("%s%s", replace_matches(copy->path, "\\.py$", ""), below),
               *inner = path_join(path, or_else(lookup->name, "."));
    if (is_directory(root, inner) ||
        path_exists(root, format("%s.py", lookup->name ? inner : path)))
        return true;
    if (!lookup->name)
        return find_paths(root, directory_of(path), format("%s.*so", base_name(path))).count;
    const char *text =
        read_text(root, path_join(path, "__init__.py")) ?: read_text(root, format("%s.py", path));
    return has_string(all_captures(text, "(?<word>\\w++)", "word"), lookup->name);
}

/* A program may fail on its first import, before it has shown that it uses the GPU. */
static void add_script_imports(struct root *root, const struct process_group *group,
                               const struct failure *failure)
{
    enum { MOST_FILES = 8 };
    string_list files = {0};
    if (!failure->frames.count && group->script)
        PUSH(files, absolute_path(group->directory, group->script));
    EACH (frame, failure->frames)
        if (frame->kind == FRAME_PROGRAM && files.count < MOST_FILES)
            add_unique(&files, path_of_frame(group, frame));
    EACH (file, files)
        for (struct search search =
                 search_for(import_statement_pattern, or_else(read_text(root, file), ""));
             find_next(&search);)
            EACH (module,
                  all_captures(or_else(captured(&search, "from"), captured(&search, "list")),
                               "(?<name>[\\w.]++)", "name"))
                if (known_module(module) && known_module(module)->is_for_gpu)
                    add_unique(&group->python->script_imports, known_module(module)->module);
}

/* "google.protobuf" where google is only a namespace, which several packages add to. */
static const char *outermost_package_of(struct root *root, import_path path, const char *module)
{
    const char *top = until(module, "."), *next = until(after(module, "."), "."),
               *inner = next ? format("%s.%s", top, next) : NULL;
    const struct module_copy *copy = inner ? FIRST(find_module(root, path, top)) : NULL;
    return copy && copy->is_namespace && !copy->package && find_module(root, path, inner).count
               ? inner
               : top;
}

/* A package may have a library for each release of a framework, and lack the installed one's. */
static void add_other_builds(struct root *root, struct python_environment *python,
                             const struct failure *failure)
{
    const char *file = absent_library_of(failure), *name = file ? base_name(file) : NULL;
    struct distribution *owner =
        file ? (struct distribution *)distribution_with_file(python, file) : NULL;
    EACH (framework, owner ? python->frameworks : (framework_list){0}) {
        const char *version = public_version(framework->version);
        if (!version || !contains(name, version))
            continue;
        EACH (other, find_paths(root, directory_of(file), replace_all(name, version, "*")))
            add_unique(&owner->other_builds,
                       first_capture(base_name(other), "(?<release>\\d+(\\.\\d+)++)", "release"));
    }
}

void add_modules_in_failure(struct root *root, const struct process_group *group,
                            const struct failure *failure, string_list modules)
{
    struct python_environment *python = group->python;
    const struct failed_lookup *lookup = failure->lookup;
    string_list names = {0};
    EACH (module, modules)
        add_unique(&names, outermost_package_of(root, python->import_path, module));
    /* A requirement that is not met may be on a copy that hides one that meets it. */
    EACH (need, dependencies_in(python))
        if (has_wrong_version(need) && !is_conda_record(need->installed) &&
            names.count < 2UL * MOST_MODULES)
            add_unique(&names, FIRST(need->installed->modules));
    EACH (name, names) {
        if (!copies_of_module(python, name).count) {
            module_list copies = find_module(root, python->import_path, name);
            bool is_users_own = copies.count == 1 && !copies.items[0]->package &&
                                !(lookup && is_in_module(lookup->module, name)) &&
                                !is_in_module(python->skipped_import, name);
            if (!is_users_own)
                PUSH_ALL(python->modules, copies);
        }
        EACH (copy, copies_of_module(python, name))
            copy->has_missing_name = lookup && is_in_module(lookup->module, name) &&
                                     has_missing_name(root, copy, lookup);
    }
    add_script_imports(root, group, failure);
    add_other_builds(root, python, failure);
}
