#include "system/packages/records.h"

#define LONGEST_LINE 8192

/* Returns the next line, and advances past it. Its size is 0 at the end. */
static struct bytes next_line(struct bytes *text)
{
    const char *end = text->size ? memchr(text->data, '\n', text->size) : NULL;
    struct bytes line = {text->data, end ? (size_t)(end - text->data) + 1 : text->size};
    if (line.size)
        *text = (struct bytes){text->data + line.size, text->size - line.size};
    return line;
}

static struct bytes borrow_record(struct root *root, const struct package *package)
{
    struct bytes text = borrow_file(host_path(root, dist_info_path(package, "RECORD")));
    return text.data ? text : (struct bytes){0};
}

listed_file_list files_of_package(struct root *root, const struct package *package)
{
    listed_file_list files = {0};
    struct bytes text = borrow_record(root, package);
    for (struct bytes line; (line = next_line(&text)).size;) {
        struct listed_file *file = parse_record_line(copy_start(line, LONGEST_LINE), package);
        if (!file || ends_with(file->path, ".pyc") || starts_with(file->path, "..") ||
            contains(file->path, ".dist-info/"))
            continue;
        file->path = absolute_path(package->root, file->path);
        PUSH(files, file);
    }
    return files;
}

/* The length of the first two parts of the line's path, with the character after them. */
static size_t length_of_two_parts(struct bytes line)
{
    size_t length = 0;
    for (int slashes = 0; length < line.size && slashes < 2 && line.data[length] != ',';)
        slashes += line.data[length++] == '/';
    return length +
           (length < line.size && line.data[length] == ',' && line.data[length - !!length] != '/');
}

/* The module that a file or directory is, or NULL. */
static const char *module_named_by(const char *name, bool is_directory)
{
    bool is_module = is_directory ? !strchr(name, '.') : matches_any(name, "*.py *.so");
    return is_module && *name != '.' && !starts_with(name, "__") ? until(name, ".") : NULL;
}

string_list modules_in_record(struct bytes text)
{
    string_list outer = {0}, inner = {0};
    struct map has_init = {0}, seen = {0};
    struct bytes previous = {"", 0};
    for (struct bytes line; (line = next_line(&text)).size;) {
        size_t length = length_of_two_parts(line);
        if (length == previous.size && !memcmp(line.data, previous.data, length))
            continue;
        previous = (struct bytes){line.data, length};
        string_list parts = split(until(copy_start(previous, LONGEST_LINE), ","), "/");
        const char *top = parts.count ? module_named_by(parts.items[0], parts.count > 1) : NULL;
        if (!top || !*top)
            continue;
        if (map_add(&seen, top))
            PUSH(outer, top);
        if (parts.count == 1 || starts_with(parts.items[1], "__init__."))
            map_add(&has_init, top);
        const char *below =
            parts.count > 1 ? module_named_by(parts.items[1], parts.count > 2) : NULL;
        const char *dotted = below ? format("%s.%s", top, below) : NULL;
        if (dotted && map_add(&seen, dotted))
            PUSH(inner, dotted);
    }
    string_list modules = FILTER(top, outer, map_get(&has_init, top));
    PUSH_ALL(modules, FILTER(dotted, inner, !map_get(&has_init, until(dotted, "."))));
    return modules;
}

/* An egg-info lists no files, but names its modules. */
string_list modules_of_package(struct root *root, const struct package *package)
{
    struct bytes text = borrow_record(root, package);
    if (text.data)
        return modules_in_record(text);
    const char *pattern =
        format("%s*.egg-info/top_level.txt", replace_all(package->name, "-", "_"));
    const char *names = read_text(root, FIRST(find_paths(root, package->root, pattern)));
    return FILTER(name, split(names, "\n"), *name);
}
