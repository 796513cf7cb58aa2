#include "base/path.h"

#include <ctype.h>
#include <cudatrace/trace.h>

const char *base_name(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    return slash ? slash + 1 : or_else(path, "");
}

const char *directory_of(const char *path)
{
    const char *slash = path ? strrchr(path, '/') : NULL;
    if (!slash)
        return path ? "." : "";
    return slash == path ? "/" : copy_text(path, (size_t)(slash - path));
}

const char *path_join(const char *directory, const char *name)
{
    return format("%s%s%s", directory, ends_with(directory, "/") ? "" : "/", name);
}

const char *absolute_path(const char *working_directory, const char *path)
{
    return *path == '/' || !working_directory ? path : path_join(working_directory, path);
}

const char *collapse_path(const char *path)
{
    string_list kept = {0};
    EACH (part, split(path, "/")) {
        if (equal(part, "..") && kept.count && !equal(LAST(kept), ".."))
            kept.count--;
        else if (*part && !equal(part, ".") && !(equal(part, "..") && *path == '/'))
            PUSH(kept, part);
    }
    if (*path == '/')
        return format("/%s", join(kept, "/"));
    return kept.count ? join(kept, "/") : ".";
}

bool is_inside(const char *path, const char *directory)
{
    return starts_with(path, directory) && *directory &&
           (path[strlen(directory)] == '/' || ends_with(directory, "/"));
}

const char *site_packages_of(const char *path)
{
    const char *below = or_else(after(path, "/site-packages/"), after(path, "/dist-packages/"));
    return below ? copy_text(path, (size_t)(below - 1 - path)) : NULL;
}

static const char *so_extension_in(const char *name)
{
    for (const char *at = name; (at = strstr(at, ".so")); at++)
        if (!at[3] || at[3] == '.')
            return at;
    return NULL;
}

const char *library_stem(const char *path)
{
    const char *name = base_name(path), *end = so_extension_in(name);
    size_t length = end ? (size_t)(end - name) : strlen(name);
    size_t hash_length = strlen("-1a2b3c4d");
    if (length > hash_length &&
        trace_after_wheel_hash(name + length - hash_length) == name + length)
        length -= hash_length;
    return copy_text(name, length);
}

const char *library_suffix(const char *path)
{
    const char *end = so_extension_in(base_name(path));
    return end && end[3] && isdigit((unsigned char)end[4]) ? end + 4 : NULL;
}

bool is_library_name(const char *name)
{
    const char *end = so_extension_in(base_name(name));
    return end && !end[3 + strspn(end + 3, ".0123456789")];
}
