#include "system/library/find_copies.h"

#include "system/library/describe.h"
#include "system/loader/ld_cache.h"

string_list library_names_in(struct root *root, const char *directory)
{
    return CACHED(&root->library_listings, or_else(real_path(root, directory), directory),
                  FILTER(name, list_directory(root, directory), is_library_name(name)));
}

struct copy_search {
    struct root *root;
    const char *name, *stem;
    library_list copies;
    struct map known;
};

/* Adds the file if it is a version of the library that is sought. One with the exact name is added
 * even if it is damaged. Another version is listed under its soname, if that is the same file. */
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
    /* A file may have many names and links, and is listed under the first one found. */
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
    copy->is_configured = real && ANY(configured, ld_configured_directories(search->root),
                                      equal(real_path(search->root, configured), real));
    PUSH(search->copies, copy);
}

/* Adds the file that ld.so.cache gives for the exact name. */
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

/* Files with the exact name come first, in the loader's order, and then the other versions. */
library_list find_library_copies(const struct model *model, directory_list directories,
                                 const char *name)
{
    struct copy_search search = {model->root, base_name(name), .stem = library_stem(name)};
    EACH (directory, directories) {
        if (!directory->rule || directory->rule == SEARCH_DEFAULT) /* the cache precedes these */
            add_cached(&search, model);
        add_copy(&search, directory, search.name);
    }
    EACH (directory, directories)
        EACH (other, library_names_in(model->root, directory->path))
            add_copy(&search, directory, other);
    EACH (entry, ld_cache_of(model->root, model->config)->entries)
        if (starts_with(entry->name, search.stem))
            add_copy(&search, &(struct candidate_directory){.path = directory_of(entry->path)},
                     base_name(entry->path));
    return search.copies;
}
