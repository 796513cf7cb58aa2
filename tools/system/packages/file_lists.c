#include "system/packages/file_lists.h"

#include "base/json.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>

#define LONGEST_ENTRY 8192
#define LARGEST_LISTING (256UL << 20)

static void add_listed_file(struct package_index *index, struct package *package,
                            const char *relative)
{
    const char *path = collapse_path(absolute_path(index->root, relative));
    struct listed_file *earlier = map_get(&index->by_path, path);
    if (earlier && equal(earlier->package->name, package->name) &&
        equal(earlier->package->version, package->version))
        return;
    map_put(&index->by_path, path,
            PUSH(index->libraries, NEW(struct listed_file, path, package, earlier)));
}

/* Finds ".so". memmem is several times slower for so short a string. */
static const char *find_library_suffix(struct bytes text)
{
    const char *end = text.data + text.size;
    for (const char *dot = text.data;
         (dot = memchr(dot, '.', (size_t)(end - dot))) && end - dot > 2; dot++)
        if (dot[1] == 's' && dot[2] == 'o')
            return dot;
    return NULL;
}

/* Returns the next text between two delimiters that contains ".so", and advances past it. Most
 * entries have no ".so", and are never copied. */
static const char *next_library_entry(struct bytes *text, char delimiter)
{
    const char *hit, *end = text->data + text->size;
    while ((hit = find_library_suffix(*text))) {
        const char *start = memrchr(text->data, delimiter, (size_t)(hit - text->data));
        const char *stop = memchr(hit, delimiter, (size_t)(end - hit));
        start = start ? start + 1 : text->data;
        stop = stop ? stop : end;
        *text = (struct bytes){stop, (size_t)(end - stop)};
        if (stop - start < LONGEST_ENTRY)
            return copy_text(start, (size_t)(stop - start));
    }
    return NULL;
}

/* A line is CSV: "PATH,sha256=HASH,SIZE". */
void parse_pip_record(struct package_index *index, struct package *package, struct bytes text)
{
    for (const char *line; (line = next_library_entry(&text, '\n'));) {
        string_list fields = split(line, ",");
        if (fields.count < 3)
            continue;
        struct package *owner = arena_copy(package, sizeof *package);
        owner->listed_size = strtol(fields.items[--fields.count], NULL, 10);
        const char *hash = fields.items[--fields.count];
        owner->listed_hash = *hash ? hash : NULL;
        const char *path = join(fields, ",");
        if (*path == '"' && strlen(path) > 2)
            path = replace_all(copy_text(path + 1, strlen(path) - 2), "\"\"", "\"");
        if (is_library_name(path))
            add_listed_file(index, owner, path);
    }
}

/* These files run to megabytes, so only their "files" array is looked at. */
void parse_conda_files(struct package_index *index, struct package *package, struct bytes text)
{
    struct bytes files = bytes_after(text, "\"files\""), rest = bytes_after(files, "]");
    /* A "]" after any other character is part of a file's name. */
    while (rest.data && !isspace((unsigned char)rest.data[-2]) && rest.data[-2] != '"' &&
           rest.data[-2] != '[')
        rest = bytes_after(rest, "]");
    if (!rest.data)
        return;
    files.size -= rest.size + 1;
    for (const char *path; (path = next_library_entry(&files, '"'));) {
        json_t *unescaped =
            strchr(path, '\\') ? json_loads(format("\"%s\"", path), JSON_DECODE_ANY, NULL) : NULL;
        path = or_else(text_of_json(unescaped), path);
        if (is_library_name(path))
            add_listed_file(index, package, format("%s", path));
        json_decref(unescaped);
    }
}

static void add_package(struct root *root, struct package_index *index, struct package *package,
                        const char *path,
                        void (*parse)(struct package_index *, struct package *, struct bytes))
{
    struct bytes text = borrow_file(host_path(root, path));
    PUSH(index->packages, package);
    if (text.data && text.size <= LARGEST_LISTING)
        parse(index, package, text);
    else if (text.data)
        note_limit(root, format("%s is larger than the limit of 256 MiB, and was not read", path));
}

/* setup.py and Linux distributions install an egg-info, which lists no files. */
static void add_eggs(struct root *root, struct package_index *index)
{
    EACH (egg, find_paths(root, index->root, "*.egg-info")) {
        const char *record =
                       or_else(read_text(root, path_join(egg, "PKG-INFO")), read_text(root, egg)),
                   *stem = replace_all(base_name(egg), ".egg-info", ""),
                   *name = replace_all(until(stem, "-"), "_", "-"),
                   *version = or_else(until(after(record, "\nVersion: "), "\r\n"),
                                      until(after(stem, "-"), "-"));
        if (version && !ANY(known, index->packages, equal(known->name, name)))
            PUSH(index->packages,
                 NEW(struct package, MANAGER_PIP, name, version, .root = index->root));
    }
}

const struct package_index *pip_index(struct root *root, const char *site)
{
    struct package_index *index = map_get(&root->pip_indexes, site);
    if (index)
        return index;
    map_put(&root->pip_indexes, site, index = NEW(struct package_index, .root = site));
    EACH (directory, find_paths(root, site, "*-*.dist-info")) {
        const char *name = base_name(directory), *version = after(name, "-");
        struct package *package =
            NEW(struct package, MANAGER_PIP, replace_all(until(name, "-"), "_", "-"),
                copy_text(version, strlen(version) - strlen(".dist-info")), .root = site);
        add_package(root, index, package, path_join(directory, "RECORD"), parse_pip_record);
    }
    add_eggs(root, index);
    return index;
}

const char *dist_info_path(const struct package *package, const char *name)
{
    return format("%s/%s-%s.dist-info/%s", package->root, replace_all(package->name, "-", "_"),
                  package->version, name);
}

const char *dist_info_text(struct root *root, const struct package *package, const char *name)
{
    return read_text(root, dist_info_path(package, name));
}

const struct package_index *conda_index(struct root *root, const char *prefix)
{
    struct package_index *index = map_get(&root->conda_indexes, prefix);
    if (index)
        return index;
    map_put(&root->conda_indexes, prefix, index = NEW(struct package_index, .root = prefix));
    EACH (file, find_paths(root, prefix, "conda-meta/*-*-*.json")) {
        string_list parts = split(base_name(file), "-"); /* NAME-VERSION-BUILD.json */
        const char *version = parts.items[parts.count -= 2];
        add_package(root, index,
                    NEW(struct package, MANAGER_CONDA, join(parts, "-"), version, .root = prefix),
                    file, parse_conda_files);
    }
    return index;
}

const char *conda_prefix_of(struct root *root, const char *path)
{
    const char *directory = directory_of(path);
    if (strlen(directory) <= 1 || strlen(directory) >= PATH_MAX)
        return NULL;
    return CACHED(&root->conda_prefixes, directory,
                  is_directory(root, path_join(directory, "conda-meta"))
                      ? directory
                      : conda_prefix_of(root, directory));
}

static const struct listed_file *listed_file_at(struct root *root, const char *path)
{
    const char *site = site_packages_of(path), *prefix = conda_prefix_of(root, path);
    if (!site && contains(path, "/nvidia/")) /* pip install --target */
        site = copy_text(path, (size_t)(strstr(path, "/nvidia/") - path));
    /* conda's list comes first: a conda package's RECORD predates conda's patches to its files. */
    const struct listed_file *listing =
        prefix ? map_get(&conda_index(root, prefix)->by_path, path) : NULL;
    return listing || !site ? listing : map_get(&pip_index(root, site)->by_path, path);
}

const struct listed_file *find_listed_file(struct root *root, const char *path)
{
    const char *real = real_path(root, path);
    /* In uv's symlink mode the real file is in a cache, which has a copy of one wheel's RECORD. */
    bool is_linked_out =
        real && site_packages_of(path) && !site_packages_of(real) && !conda_prefix_of(root, real);
    const char *first = is_linked_out ? path : real, *second = is_linked_out ? real : path;
    const struct listed_file *listing = first ? listed_file_at(root, first) : NULL;
    return listing || equal(first, second) ? listing : listed_file_at(root, second);
}
