/* Searches for one library in the places where glibc's loader does, and in its order. */
#include "system/loader/ld_cache.h"
#include "system/loader/process_model.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>

#define MOST_PLACES 1000000

/* The length of "NAME" or "{NAME}" at `text`, or 0. */
static size_t token_length(const char *text, const char *name)
{
    size_t length = strlen(name);
    if (*text == '{')
        return starts_with(text + 1, name) && text[length + 1] == '}' ? length + 2 : 0;
    bool is_there = starts_with(text, name);
    return is_there && !isalnum((unsigned char)text[length]) && text[length] != '_' ? length : 0;
}

const char *expand_tokens(const struct model *model, const struct object *owner, const char *text)
{
    if (!strchr(text, '$'))
        return text;
    bool origin_allowed = !model->is_secure || owner != model->program;
    const char *const tokens[][2] = {{"ORIGIN", origin_allowed ? owner->origin : NULL},
                                     {"LIB", model->config->lib},
                                     {"PLATFORM", model->config->platform}};
    struct builder expanded = {0};
    while (*text && expanded.length < PATH_MAX) { /* no longer path can be opened */
        size_t length = 0, i = 0;
        while (*text == '$' && i < COUNT(tokens) &&
               !(length = token_length(text + 1, tokens[i][0])))
            i++;
        if (!length)
            append_bytes(&expanded, text, 1);
        else if (tokens[i][1])
            append(&expanded, tokens[i][1]);
        else
            return NULL;
        text += length + 1;
    }
    return built(&expanded);
}

struct walk {
    const struct model *model;
    const char *name;
    place_list places;
    bool stops_at_first, is_over;
};

static bool loader_skips(const struct elf_file *file)
{
    return file->state != FILE_OK && file->state < FILE_NOT_REGULAR;
}

static bool is_past_limit(const struct walk *walk)
{
    bool is_past = walk->model->places_tried + walk->places.count >= MOST_PLACES;
    if (is_past)
        set_root_error(
            walk->model->root,
            format("the searches for one process's libraries exceed the limit of %d places",
                   MOST_PLACES));
    return is_past;
}

static const struct elf_file *add_place(struct walk *walk, enum search_rule rule, int entry,
                                        const char *path)
{
    path = path ? absolute_path(walk->model->working_directory, path) : NULL;
    path = with_assumed_driver(walk->model, walk->name, path, rule == SEARCH_CACHE);
    struct elf_file *file = elf_open(walk->model->root, path && *walk->name ? path : "");
    PUSH(walk->places, NEW(struct place, rule, entry, path, file));
    walk->is_over = is_past_limit(walk) || (walk->stops_at_first && !loader_skips(file));
    return file;
}

/* Most directories have none of the processor-specific subdirectories; ask once. */
static string_list subdirectories_in(const struct model *model, const char *directory)
{
    return CACHED(&model->root->subdirectories,
                  format("%p%s", (const void *)model->config, directory),
                  FILTER(name, model->config->subdirectories,
                         !*name || is_directory(model->root, format("%s%s", directory, name))));
}

/* Any error but "absent" and "denied" makes the loader give up the rest of a list, if the directory
 * exists. It takes that for granted of a relative one. Since glibc 2.39 it also goes on after "not
 * a directory" (bug 31035). */
static bool ends_list(const struct walk *walk, int error, const char *directory, bool is_relative)
{
    const char *glibc = walk->model->config->glibc_version;
    bool goes_on = !error || error == ENOENT || error == EACCES ||
                   (error == ENOTDIR && glibc && compare_versions(glibc, "2.39") >= 0);
    return !goes_on && (is_relative || is_directory(walk->model->root, directory));
}

static void walk_directories(struct walk *walk, enum search_rule rule, string_list directories,
                             const struct object *owner)
{
    for (size_t i = 0; i < directories.count && !walk->is_over; i++) {
        const char *directory =
            owner ? expand_tokens(walk->model, owner, directories.items[i]) : directories.items[i];
        if (!directory)
            continue;
        bool is_relative = *directory != '/';
        directory = absolute_path(walk->model->working_directory, *directory ? directory : ".");
        const struct elf_file *last = NULL;
        EACH (subdirectory, subdirectories_in(walk->model, directory))
            if (!walk->is_over)
                last = add_place(walk, rule, (int)i + 1,
                                 format("%s%s/%s", directory, subdirectory, walk->name));
        if (walk->stops_at_first && last &&
            ends_list(walk, last->open_error, directory, is_relative))
            return;
    }
}

static void walk_list(struct walk *walk, enum search_rule rule, const char *list,
                      const char *separators, const struct object *owner)
{
    if (list && *list && !walk->is_over)
        walk_directories(walk, rule, split(list, separators), owner);
}

/* glibc's order: the RPATH of the requester, of the objects that led to it and of the program,
 * unless the requester has a RUNPATH; LD_LIBRARY_PATH; that RUNPATH; ld.so.cache; the defaults. */
static place_list walk_places(const struct model *model, const struct object *by, const char *name,
                              bool stops_at_first)
{
    struct walk walk = {.model = model, .name = name, .stops_at_first = stops_at_first};
    if (is_past_limit(&walk))
        return walk.places;
    if (strchr(name, '/')) {
        add_place(&walk, SEARCH_EXPLICIT_PATH, 0, expand_tokens(model, by, name));
        return walk.places;
    }
    bool skips_program_rpath = by->file->runpath != NULL;
    for (const struct object *from = by; from && !by->file->runpath; from = from->rpath_parent) {
        walk_list(&walk, SEARCH_RPATH, from->file->rpath, ":", from);
        skips_program_rpath |= from == model->program;
    }
    if (!skips_program_rpath)
        walk_list(&walk, SEARCH_RPATH, model->program->file->rpath, ":", model->program);
    if (!model->is_secure)
        walk_list(&walk, SEARCH_LD_LIBRARY_PATH, model->library_path, ":;", model->program);
    walk_list(&walk, SEARCH_RUNPATH, by->file->runpath, ":", by);
    walk_directories(&walk, SEARCH_FRAMEWORK, model->assumed_directories, NULL);
    string_list defaults = model->config->default_directories;
    bool skips_defaults = by->file->ignores_default_directories;
    if (!walk.is_over) {
        const char *cached = ld_cache_find(model->root, model->config, name);
        bool is_skipped = skips_defaults && ANY(directory, defaults, is_inside(cached, directory));
        add_place(&walk, SEARCH_CACHE, 0, is_skipped ? NULL : cached);
    }
    if (!skips_defaults)
        walk_directories(&walk, SEARCH_DEFAULT, defaults, NULL);
    return walk.places;
}

place_list search_places(const struct model *model, const struct object *by, const char *name)
{
    return walk_places(model, by, name, false);
}

const struct place *search_for_library(const struct model *model, struct edge *edge)
{
    edge->tried = walk_places(model, edge->by, or_else(edge->expanded_name, edge->name), true);
    const struct place *last = LAST(edge->tried);
    if (!last || loader_skips(last->file))
        return NULL;
    if (last->file->state == FILE_OK && !last->file->is_program)
        return last;
    edge->blocker = last;
    return NULL;
}
