/* Finds which dpkg or rpm package owns a file. */
#include "base/child.h"
#include "system/elf/file.h"
#include "system/packages/file_lists.h"

#include <ctype.h>
#include <dirent.h>
#include <limits.h>
#include <stdlib.h>

#define DPKG_DIRECTORY "/var/lib/dpkg"
#define RARELY_PACKAGED "/usr/local/* /opt/*"

static const char *dpkg_version(struct root *root, const char *name)
{
    if (!root->dpkg_status.data)
        root->dpkg_status = map_file(host_path(root, DPKG_DIRECTORY "/status"));
    const char *heading = format("Package: %s", name);
    for (struct bytes rest = root->dpkg_status; (rest = bytes_after(rest, heading)).size;) {
        const char *line = rest.data - strlen(heading);
        if (*rest.data != '\n' || (line != root->dpkg_status.data && line[-1] != '\n'))
            continue;
        struct bytes version = bytes_after(rest, "\nVersion: ");
        return version.data ? until(copy_start(version, 128), "\n") : NULL;
    }
    return NULL;
}

struct query {
    string_list paths;
    struct map wanted; /* from a path as dpkg may spell it to its entry in system_owners */
    struct map lists_read;
};

/* Reads one package's list of files, and makes it the owner of those that are wanted. */
static void read_list(struct root *root, struct query *query, const char *list_name)
{
    char text[2 * PATH_MAX];
    if (strchr(list_name, '/') || !map_add(&query->lists_read, list_name))
        return;
    struct stat status;
    FILE *list = fdopen(
        open_regular(host_path(root, path_join(DPKG_DIRECTORY "/info", list_name)), &status), "r");
    while (list && fgets(text, sizeof text, list)) {
        if (!strstr(text, ".so") && !strstr(text, "bin/"))
            continue;
        *strchrnul(text, '\n') = '\0';
        struct package *owner = map_get(&query->wanted, text);
        if (!owner || owner->name)
            continue;
        owner->manager = MANAGER_DPKG;
        owner->name = until(copy_text(list_name, strlen(list_name) - strlen(".list")), ":");
        owner->version = dpkg_version(root, owner->name);
    }
    if (list)
        fclose(list);
}

static bool is_owned(struct root *root, const char *path)
{
    return ((struct package *)map_get(&root->system_owners, path))->name;
}

static bool lacks_likely_owner(struct root *root, const struct query *query)
{
    return ANY(path, query->paths, !is_owned(root, path) && !matches_any(path, RARELY_PACKAGED));
}

/* Debian's policy names a library's package after its soname: libfoo.so.3 is in libfoo3. */
static void read_conventional_list(struct root *root, struct query *query, const char *path)
{
    const char *soname = elf_open(root, path)->soname;
    if (is_owned(root, path) || !library_suffix(soname))
        return;
    char *stem = replace_all(library_stem(soname), "_", "-");
    for (char *letter = stem; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const char *dash = *stem && isdigit((unsigned char)stem[strlen(stem) - 1]) ? "-" : "";
    read_list(root, query, format("%s%s%s" NATIVE_LIST, stem, dash, library_suffix(soname)));
}

static string_list package_lists(struct root *root)
{
    DIR *directory =
        root->dpkg_lists.count ? NULL : opendir(host_path(root, DPKG_DIRECTORY "/info"));
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (ends_with(entry->d_name, ".list"))
            PUSH(root->dpkg_lists, copy_text(entry->d_name, strlen(entry->d_name)));
    if (directory)
        closedir(directory);
    return root->dpkg_lists;
}

/* A package is often named like its file, or like its own directory, as /usr/lib/python3.12 is. */
static void read_likely_lists(struct root *root, struct query *query, const char *path)
{
    const char *name = base_name(path),
               *name_parts[] = {
                   starts_with(path, "/usr/lib/") ? until(after(path, "/usr/lib/"), "/") : NULL,
                   until(name + (starts_with(name, "lib") ? 3 : 0), "._-"), "cuda-", "nvidia"};
    EACH_ROW (part, name_parts)
        if (*part && **part && !is_owned(root, path))
            EACH (list, CACHED(&root->dpkg_lists_by_word, *part,
                               FILTER(each, package_lists(root), strcasestr(each, *part))))
                if (!is_owned(root, path))
                    read_list(root, query, list);
}

/* dpkg has no index by file, and reading every list is slow. So the likeliest come first. */
static void find_dpkg_owners(struct root *root, string_list paths)
{
    struct query query = {.paths = paths};
    EACH (path, paths) {
        map_put(&query.wanted, path, map_get(&root->system_owners, path));
        if (starts_with(path, "/usr/")) /* lists name /lib even where it is a link to /usr/lib */
            map_put(&query.wanted, path + 4, map_get(&root->system_owners, path));
    }
    read_list(root, &query, "libc6" NATIVE_LIST);
    read_list(root, &query, "zlib1g" NATIVE_LIST);
    EACH (path, paths)
        read_conventional_list(root, &query, path);
    EACH (path, paths)
        read_likely_lists(root, &query, path);
    string_list names = lacks_likely_owner(root, &query) ? package_lists(root) : (string_list){0};
    /* Most libraries are in packages whose lists have an architecture in their names. */
    for (int pass = 0; pass < 2; pass++)
        EACH (name, names)
            if ((pass || (ends_with(name, NATIVE_LIST) && !contains(name, "-dev:"))) &&
                lacks_likely_owner(root, &query))
                read_list(root, &query, name);
}

/* rpm's database has had three formats, so only rpm can be relied on to read it. */
static void find_rpm_owners(struct root *root, string_list paths)
{
    if (is_owned(root, paths.items[0]) || root->directory)
        return; /* dpkg manages this system, or our rpm would not read that root's database */
    const char *rpm = find_on_path(root, "rpm", getenv("PATH"), NULL);
    if (!rpm || !find_any_paths(root, "/", "var/lib/rpm/[Pr]* usr/lib/sysimage/rpm/[Pr]*").count)
        return;
    string_list arguments =
        STRING_LIST(rpm, "-qf", "--qf", "[%{FILENAMES}\t%{=NAME}\t%{=VERSION}\n]");
    PUSH_ALL(arguments, paths);
    EACH (line, split(run_child(arguments, environment_without("LD_*"), NULL, 5).output, "\n")) {
        string_list fields = split(line, "\t");
        struct package *owner = map_get(&root->system_owners, fields.items[0]);
        owner = owner ? owner : map_get(&root->system_owners, format("/usr%s", fields.items[0]));
        if (fields.count == 3 && owner && !owner->name)
            *owner = (struct package){MANAGER_RPM, fields.items[1], .version = fields.items[2]};
    }
}

void find_system_owners(struct root *root, library_list libraries)
{
    library_list unowned = FILTER(library, libraries, !library->owners.count);
    string_list unknown = {0};
    EACH (library, unowned) {
        const char *path = real_path(root, library->path);
        if (matches_any(path, "/usr/* /lib* /bin/* /sbin/* /opt/*") &&
            !map_get(&root->system_owners, path))
            map_put(&root->system_owners, PUSH(unknown, path), NEW(struct package, 0));
    }
    if (unknown.count) {
        find_dpkg_owners(root, unknown);
        find_rpm_owners(root, unknown);
    }
    EACH (library, unowned) {
        struct package *owner = map_get(&root->system_owners, real_path(root, library->path));
        if (owner && owner->name)
            PUSH(library->owners, owner);
    }
}
