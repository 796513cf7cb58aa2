#include "system/packages/file_lists.h"

#include "base/json.h"
#include "base/pattern.h"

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

/* A line is CSV: "PATH,sha256=HASH,SIZE". The path is left relative. */
struct listed_file *parse_record_line(const char *line, const struct package *package)
{
    string_list fields = split(line, ",");
    if (fields.count < 3)
        return NULL;
    struct package *owner = arena_copy(package, sizeof *package);
    owner->listed_size = strtol(fields.items[--fields.count], NULL, 10);
    const char *hash = fields.items[--fields.count];
    owner->listed_hash = *hash ? hash : NULL;
    const char *path = join(fields, ",");
    if (*path == '"' && strlen(path) > 2)
        path = replace_all(copy_text(path + 1, strlen(path) - 2), "\"\"", "\"");
    return NEW(struct listed_file, path, .package = owner);
}

void parse_pip_record(struct package_index *index, struct package *package, struct bytes text)
{
    for (const char *line; (line = next_library_entry(&text, '\n'));) {
        const struct listed_file *file = parse_record_line(line, package);
        if (file && is_library_name(file->path))
            add_listed_file(index, file->package, file->path);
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
        bool was_replaced = map_get(&index->replacements, package->name) && site_packages_of(path);
        if (is_library_name(path) && !was_replaced)
            add_listed_file(index, package, format("%s", path));
        json_decref(unescaped);
    }
}

/* The content of a package's list of files, until the next borrow_file; empty if it is unread. */
static struct bytes borrow_listing(struct root *root, const char *path)
{
    struct bytes text = borrow_file(host_path(root, path));
    if (text.data && text.size > LARGEST_LISTING)
        note_limit(root, format("%s is larger than the limit of 256 MiB, and was not read", path));
    return text.data && text.size <= LARGEST_LISTING ? text : (struct bytes){"", 0};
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
    /* An interrupted pip leaves directories that begin with "~", which are no packages. */
    EACH (directory, find_paths(root, site, "[!~]*-*.dist-info")) {
        const char *name = base_name(directory), *version = after(name, "-");
        struct package *package =
            NEW(struct package, MANAGER_PIP, replace_all(until(name, "-"), "_", "-"),
                copy_text(version, strlen(version) - strlen(".dist-info")), .root = site);
        parse_pip_record(index, PUSH(index->packages, package),
                         borrow_listing(root, path_join(directory, "RECORD")));
    }
    add_eggs(root, index);
    if (index->packages.count && !site_packages_of(path_join(site, "any")))
        PUSH(root->package_directories, site);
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

static long modified_at(struct root *root, const char *path)
{
    struct stat status;
    return path && stat(host_path(root, path), &status) == 0 ? modified_microseconds(&status) : 0;
}

const char *conda_record_path(struct root *root, const struct package *package)
{
    return map_get(&root->conda_records, format("%s/%s", package->root, package->name));
}

/* The files in a dist-info may be hard links into a cache, but the directory itself is new. */
long install_time_of(struct root *root, const struct package *package)
{
    return modified_at(root, package->manager == MANAGER_CONDA
                                 ? conda_record_path(root, package)
                                 : directory_of(dist_info_path(package, "RECORD")));
}

/* The dist-info or egg-info that a conda package lists directly in site-packages, or NULL. */
static const char *python_record_in(struct bytes text)
{
    struct search search = {"/site-packages/(?<name>[^/\"]++)(?<=-info)", text.data,
                            .length = text.size};
    if (!bytes_after(text, "-info").data || !find_next(&search))
        return NULL;
    const char *start = memrchr(text.data, '"', search.start);
    return start ? copy_text(start + 1, (size_t)(text.data + search.end - start - 1)) : NULL;
}

/* conda's record stays behind when pip writes over the package's files. */
static void note_replacement(struct root *root, struct package_index *index,
                             const struct package *package, const char *listed)
{
    const char *own = path_join(index->root, listed),
               *name = normal_package_name(until(base_name(own), "-")),
               *cpu_name = format("%s-cpu", name);
    const struct package *replacement = NULL;
    EACH (other, pip_index(root, directory_of(own))->packages) {
        const char *other_name = normal_package_name(other->name);
        if (!equal(other_name, name) && !equal(other_name, cpu_name))
            continue;
        const char *installer = dist_info_text(root, other, "INSTALLER");
        long installed = modified_at(root, dist_info_path(other, "INSTALLER"));
        if (installer && !starts_with(installer, "conda") &&
            (!path_exists(root, own) || installed > install_time_of(root, package)))
            replacement = other;
    }
    if (replacement)
        map_put(&index->replacements, package->name, replacement);
    else
        map_put(&index->owners, name, package);
}

const struct package_index *conda_index(struct root *root, const char *prefix)
{
    struct package_index *index = map_get(&root->conda_indexes, prefix);
    if (index)
        return index;
    map_put(&root->conda_indexes, prefix, index = NEW(struct package_index, .root = prefix));
    /* Read first, since a listing that is borrowed does not last across another. */
    EACH (site, find_paths(root, prefix, "lib/python*/site-packages"))
        if (!link_target(root, directory_of(site)))
            pip_index(root, site);
    EACH (file, find_paths(root, prefix, "conda-meta/*-*-*.json")) {
        string_list parts = split(base_name(file), "-"); /* NAME-VERSION-BUILD.json */
        const char *version = parts.items[parts.count -= 2];
        struct package *package =
            PUSH(index->packages,
                 NEW(struct package, MANAGER_CONDA, join(parts, "-"), version, .root = prefix));
        map_put(&root->conda_records, format("%s/%s", prefix, package->name), file);
        struct bytes text = borrow_listing(root, file);
        const char *listed = python_record_in(text);
        if (listed && map_get(&root->pip_indexes, directory_of(path_join(prefix, listed))))
            note_replacement(root, index, package, listed);
        parse_conda_files(index, package, text);
    }
    return index;
}

const struct package *conda_owner_of(struct root *root, const struct package *package)
{
    const char *prefix = conda_prefix_of(root, package->root);
    return prefix ? map_get(&conda_index(root, prefix)->owners, normal_package_name(package->name))
                  : NULL;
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
    /* pip install --target puts packages in any directory. */
    site = site ?: FIND(directory, root->package_directories, is_inside(path, directory));
    if (!site && contains(path, "/nvidia/"))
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
