#include "system/library/find_copies.h"

#include "system/library/describe.h"
#include "system/loader/assumed_driver.h"
#include "system/loader/ld_cache.h"
#include "system/loader/search.h"
#include "system/machine.h"
#include "system/packages/file_lists.h"

#include <ctype.h>

#define MOST_COPIES 24

#define TOOLKIT_DIRECTORIES                                                                        \
    "lib64 lib targets/*/lib extras/CUPTI/lib64 nvvm/lib64 compat compat/lib* cuda-compat "        \
    "lib64/stubs lib/stubs"
#define SITE_DIRECTORIES "nvidia/*/lib */lib *.libs *_libs */lib64"
#define PROGRAM_DIRECTORIES ". ../lib ../lib64 lib lib64"

struct gathering {
    struct root *root;
    directory_list directories;
    struct map known;
};

static void add_directory(struct gathering *gathering, struct candidate_directory directory)
{
    directory.path = tidy_path(gathering->root, directory.path);
    if (*directory.path == '/' && map_add(&gathering->known, directory.path) &&
        is_directory(gathering->root, directory.path))
        PUSH(gathering->directories, arena_copy(&directory, sizeof directory));
}

static void add_gathered(struct gathering *gathering, const struct gathering *part)
{
    EACH (directory, part->directories)
        if (map_add(&gathering->known, directory->path))
            PUSH(gathering->directories, directory);
}

/* Each file that misses a library asks for the same places, so the root remembers them. */
static void add_below(struct gathering *gathering, const char *top, const char *patterns)
{
    if (!top)
        return;
    struct root *root = gathering->root;
    const char *key = format("%s\n%s", patterns, top);
    struct gathering *part = map_get(&root->library_directories, key);
    if (!part) {
        map_put(&root->library_directories, key, part = NEW(struct gathering, .root = root));
        string_list parts = split(patterns, " ");
        EACH (pattern, parts) {
            string_list found = find_paths(root, top, pattern);
            EACH (path, found)
                add_directory(part, (struct candidate_directory){.path = path});
        }
    }
    add_gathered(gathering, part);
}

static void add_site(struct gathering *gathering, const char *site)
{
    if (!site)
        return;
    struct root *root = gathering->root;
    struct gathering *part = map_get(&root->library_directories, site);
    if (!part) {
        map_put(&root->library_directories, site, part = NEW(struct gathering, .root = root));
        add_below(part, site, SITE_DIRECTORIES);
        EACH (listed, pip_index(root, site)->libraries)
            if (starts_with(base_name(listed->path), "lib"))
                add_directory(part,
                              (struct candidate_directory){.path = directory_of(listed->path)});
    }
    add_gathered(gathering, part);
}

/* What the shell would have made of an entry that reached the loader unexpanded. */
static const char *corrected_entry(struct root *root, const struct process_group *group,
                                   const char *entry)
{
    entry = replace_all(replace_all(entry + strspn(entry, " \t"), "\"", ""), "'", "");
    while (*entry && isspace((unsigned char)entry[strlen(entry) - 1]))
        entry = copy_text(entry, strlen(entry) - 1);
    if (equal(until(entry, "/"), "~"))
        entry = format("$HOME%s", entry + 1);
    struct builder expanded = {0};
    for (const char *dollar; (dollar = strchr(entry, '$'));) {
        append_bytes(&expanded, entry, (size_t)(dollar - entry));
        bool is_braced = dollar[1] == '{';
        const char *name = until(dollar + 1 + is_braced, "/}$.-");
        append(&expanded, or_else(variable_of(group->variables, name),
                                  variable_of(group->outer_variables, name)));
        entry = dollar + 1 + is_braced + strlen(name);
        entry += is_braced && *entry == '}';
    }
    append(&expanded, entry);
    entry = absolute_path(group->directory, built(&expanded));
    return path_exists(root, entry) && !is_directory(root, entry) ? directory_of(entry) : entry;
}

static void add_near_misses(struct gathering *gathering, const struct process_group *group)
{
    string_list entries = split(variable_of(group->variables, "LD_LIBRARY_PATH"), ":;");
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        if (*entry)
            add_directory(gathering,
                          (struct candidate_directory){
                              corrected_entry(gathering->root, group, entry), SEARCH_NONE,
                              group->is_secure ? MISS_SECURE_MODE : MISS_MALFORMED_ENTRY,
                              (long)i + 1});
    }
    string_list later = split(variable_of(group->later_variables, "LD_LIBRARY_PATH"), ":;");
    EACH (entry, later)
        add_directory(gathering,
                      (struct candidate_directory){absolute_path(group->directory, entry),
                                                   .miss_reason = MISS_SET_TOO_LATE});
}

/* The directories that a mistyped entry was meant to be. */
static void add_mistyped(struct gathering *gathering, const char *entry, long number)
{
    string_list meant = split(entry, ", ");
    PUSH(meant, format("/%s", entry));
    for (const char *slash = entry; *slash && (slash = strchr(slash + 1, '/'));) {
        const char *start = copy_text(entry, (size_t)(slash - entry));
        if (!is_directory(gathering->root, start))
            break;
        if (is_directory(gathering->root, slash)) /* the colon between the two is missing */
            PUSH(meant, start), PUSH(meant, slash);
    }
    EACH (directory, meant)
        add_directory(gathering, (struct candidate_directory){directory, SEARCH_NONE,
                                                              MISS_MALFORMED_ENTRY, number});
}

static void add_intended_directories(struct gathering *gathering, const struct process_group *group)
{
    string_list entries = split(variable_of(group->variables, "LD_LIBRARY_PATH"), ":;");
    for (size_t i = 0; i < entries.count && !group->is_secure; i++) {
        const char *entry = entries.items[i];
        if (*entry && !is_directory(gathering->root, absolute_path(group->directory, entry)))
            add_mistyped(gathering, entry, (long)i + 1);
        else if (*entry == '/')
            add_below(gathering, entry, "lib64 lib"); /* a prefix, named without its lib */
    }
}

/* A script may have replaced the path that the run began with, and `fix` may have shortened it. */
static void add_earlier_paths(struct gathering *gathering, const struct process_group *group)
{
    string_list paths = {0};
    const struct override *override = override_of(group->overrides, "LD_LIBRARY_PATH");
    add_unique(&paths, override ? override->original : NULL);
    add_unique(&paths, variable_of(group->outer_variables, "LD_LIBRARY_PATH"));
    string_list entries = split(join(paths, ":"), ":;");
    EACH (entry, entries)
        add_directory(gathering, (struct candidate_directory){.path = entry});
}

/* $ORIGIN is the directory of a link, and not of its target; in secure mode it counts for nothing.
 */
static void add_real_origins(struct gathering *gathering, const struct process_group *group,
                             const struct object *by)
{
    const char *origin = directory_of(real_path(gathering->root, by->path));
    string_list entries = split(or_else(by->file->runpath, by->file->rpath), ":");
    EACH (entry, entries) {
        const char *path = replace_all(replace_all(entry, "${ORIGIN}", origin), "$ORIGIN", origin);
        if (!equal(path, entry))
            add_directory(gathering, (struct candidate_directory){
                                         path, .miss_reason = group->is_secure ? MISS_SECURE_MODE
                                                                               : MISS_NONE});
    }
}

static void add_python_directories(struct gathering *gathering, const struct process_group *group,
                                   const char *requester)
{
    add_site(gathering, site_packages_of(requester));
    add_below(gathering, conda_prefix_of(gathering->root, requester), TOOLKIT_DIRECTORIES);
    if (group->python) {
        EACH (site, group->python->sites)
            add_site(gathering, site);
        add_below(gathering,
                  group->python->kind == ENVIRONMENT_SYSTEM ? NULL : group->python->prefix,
                  TOOLKIT_DIRECTORIES);
    }
    add_below(gathering, variable_of(group->variables, "CONDA_PREFIX"), TOOLKIT_DIRECTORIES);
    const char *home = variable_of(group->variables, "HOME");
    string_list sites = find_paths(gathering->root,
                                   or_else(variable_of(group->variables, "PYTHONUSERBASE"),
                                           home ? path_join(home, ".local") : NULL),
                                   "lib/python*/site-packages");
    string_list imported = split(variable_of(group->variables, "PYTHONPATH"), ":");
    EACH (directory, imported)
        if (*directory == '/')
            PUSH(sites, directory);
    EACH (site, sites)
        add_site(gathering, site);
}

directory_list candidate_directories(const struct process_group *group, const struct model *model,
                                     const struct object *by)
{
    struct gathering gathering = {.root = model->root};
    place_list places = search_places(model, by, "?");
    EACH (place, places)
        if (place->path)
            add_directory(&gathering,
                          (struct candidate_directory){directory_of(place->path), place->rule,
                                                       MISS_NONE, place->entry});
    add_near_misses(&gathering, group);
    add_intended_directories(&gathering, group);
    add_earlier_paths(&gathering, group);
    add_real_origins(&gathering, group, by);
    add_python_directories(&gathering, group, by->path);
    add_below(&gathering, directory_of(by->path), PROGRAM_DIRECTORIES);
    add_below(&gathering, directory_of(model->program->path), PROGRAM_DIRECTORIES);
    string_list toolkits = find_toolkits(model->root, group->variables),
                configured = ld_configured_directories(model->root);
    EACH (top, toolkits)
        add_below(&gathering, top, TOOLKIT_DIRECTORIES);
    add_below(&gathering, "/", DRIVER_DIRECTORIES);
    EACH (directory, configured)
        add_directory(&gathering, (struct candidate_directory){.path = directory});
    EACH (object, model->objects)
        add_directory(&gathering, (struct candidate_directory){.path = directory_of(object->path)});
    return gathering.directories;
}

const string_list *library_names_in(struct root *root, const char *directory)
{
    string_list *libraries = map_get(&root->library_listings, directory);
    if (libraries)
        return libraries;
    map_put(&root->library_listings, directory, libraries = NEW(string_list, 0));
    string_list names = list_directory(root, directory);
    EACH (name, names)
        if (is_library_name(name))
            PUSH(*libraries, name);
    return libraries;
}

struct copy_search {
    struct root *root;
    const char *name, *stem;
    library_list copies;
    struct map known;
    string_list configured;
};

static void add_copy(struct copy_search *search, const struct candidate_directory *directory,
                     const char *name)
{
    bool is_exact = equal(name, search->name);
    if (!is_exact && (!starts_with(name, search->stem) || !equal(library_stem(name), search->stem)))
        return;
    const char *path = path_join(directory->path, name);
    const struct elf_file *file = elf_open(search->root, path);
    if (file->state == FILE_MISSING || (file->state != FILE_OK && !is_exact) ||
        search->copies.count >= MOST_COPIES)
        return;
    /* One file goes by many names and is reached through many links; the first will do. */
    const char *identity = or_else(file->path, path);
    if (!map_add(&search->known, format("%d%s", is_exact, identity)))
        return;
    if (is_exact)
        map_add(&search->known, format("0%s", identity));
    const char *by_soname =
        file->soname ? path_join(directory->path, base_name(file->soname)) : path;
    struct library *copy =
        describe_library(search->root, name,
                         !is_exact && elf_open(search->root, by_soname) == file ? by_soname : path);
    copy->name = base_name(copy->path);
    copy->rule = directory->rule;
    copy->miss_reason = directory->miss_reason;
    copy->entry = directory->entry;
    copy->is_replaceable = others_can_replace(search->root, path);
    const char *real = real_path(search->root, directory->path);
    copy->is_configured = real && ANY(configured, search->configured,
                                      equal(real_path(search->root, configured), real));
    PUSH(search->copies, copy);
}

static void add_cached(struct copy_search *search, const struct model *model)
{
    const char *assumed = with_assumed_driver(model, search->name, NULL, true);
    if (assumed && map_add(&search->known, assumed))
        PUSH(search->copies, describe_library(model->root, search->name, assumed))->rule =
            SEARCH_CACHE;
    const char *exact = ld_cache_find(model->root, model->config, search->name);
    if (exact && equal(with_assumed_driver(model, search->name, exact, true), exact))
        add_copy(search, &(struct candidate_directory){directory_of(exact), .rule = SEARCH_CACHE},
                 base_name(exact));
}

library_list find_library_copies(const struct model *model, directory_list directories,
                                 const char *name)
{
    struct copy_search search = {model->root, base_name(name), library_stem(name),
                                 .configured = ld_configured_directories(model->root)};
    EACH (directory, directories) {
        if (!directory->rule || directory->rule == SEARCH_DEFAULT)
            add_cached(&search, model);
        add_copy(&search, directory, search.name);
    }
    EACH (directory, directories) {
        const string_list *names = library_names_in(model->root, directory->path);
        EACH (other, *names)
            add_copy(&search, directory, other);
    }
    EACH (entry, ld_cache_of(model->root, model->config)->entries)
        if (starts_with(entry->name, search.stem))
            add_copy(&search, &(struct candidate_directory){.path = directory_of(entry->path)},
                     base_name(entry->path));
    return search.copies;
}
