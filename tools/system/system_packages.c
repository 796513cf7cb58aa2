#include "system/system_packages.h"

#include "base/child.h"
#include "base/map.h"
#include "system/elf/file.h"

#include <ctype.h>
#include <dirent.h>
#include <stdlib.h>

#define DPKG_DIRECTORY "/var/lib/dpkg"
#define RARELY_PACKAGED "/usr/local/* /opt/*"
#if defined(__x86_64__)
#define NATIVE_LIST ":amd64.list"
#else
#define NATIVE_LIST ":arm64.list"
#endif

static struct map owners; /* by real path; a nameless package means that there is none */

static const char *dpkg_version(const char *name)
{
    static struct bytes status;
    if (!status.data)
        status = map_file(DPKG_DIRECTORY "/status");
    const char *heading = format("Package: %s\n", name), *end = status.data + status.size;
    for (const char *at = status.data;
         status.size && (at = memmem(at, (size_t)(end - at), heading, strlen(heading))); at++) {
        const char *version = memmem(at, (size_t)(end - at), "\nVersion: ", 10);
        if (version && (at == status.data || at[-1] == '\n'))
            return until(
                copy_text(version + 10, end - version > 138 ? 128 : (size_t)(end - version - 10)),
                "\n");
    }
    return NULL;
}

struct query {
    string_list paths;
    struct map wanted, lists_read;
};

static void read_list(struct query *query, const char *list_name)
{
    static char text[256 << 10];
    if (strchr(list_name, '/') || !map_add(&query->lists_read, list_name))
        return;
    FILE *list = fopen(path_join(DPKG_DIRECTORY "/info", list_name), "re");
    while (list && fgets(text, sizeof text, list)) {
        if (!strstr(text, ".so") && !strstr(text, "bin/"))
            continue;
        *strchrnul(text, '\n') = '\0';
        struct package *owner = map_get(&query->wanted, text);
        if (!owner || owner->name)
            continue;
        owner->manager = "dpkg";
        owner->name = until(copy_text(list_name, strlen(list_name) - strlen(".list")), ":");
        owner->version = dpkg_version(owner->name);
    }
    if (list)
        fclose(list);
}

static bool is_owned(const char *path)
{
    return ((struct package *)map_get(&owners, path))->name;
}

static bool lacks_owner(const struct query *query, const char *except)
{
    EACH (path, query->paths)
        if (!is_owned(path) && !matches_any(path, except))
            return true;
    return false;
}

/* Debian's policy names a library's package after its soname: libfoo.so.3 is in libfoo3. */
static void read_conventional_list(struct query *query, const char *path)
{
    const char *soname = elf_open(path)->soname;
    if (is_owned(path) || !library_suffix(soname))
        return;
    char *stem = replace_all(library_stem(soname), "_", "-");
    for (char *letter = stem; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    const char *dash = *stem && isdigit((unsigned char)stem[strlen(stem) - 1]) ? "-" : "";
    read_list(query, format("%s%s%s" NATIVE_LIST, stem, dash, library_suffix(soname)));
}

static string_list package_lists(void)
{
    static string_list names;
    DIR *directory = names.count ? NULL : opendir(DPKG_DIRECTORY "/info");
    for (struct dirent *entry; directory && (entry = readdir(directory));)
        if (ends_with(entry->d_name, ".list"))
            PUSH(names, copy_text(entry->d_name, strlen(entry->d_name)));
    if (directory)
        closedir(directory);
    return names;
}

static void read_lists_like(struct query *query, const char *path)
{
    const char *clue =
        until(base_name(path) + (starts_with(base_name(path), "lib") ? 3 : 0), "._-");
    string_list names = is_owned(path) ? (string_list){0} : package_lists();
    EACH (name, names)
        if (!is_owned(path) &&
            (strcasestr(name, clue) || starts_with(name, "cuda-") || contains(name, "nvidia")))
            read_list(query, name);
}

/* dpkg has no index by file, and reading every list is slow. So the likeliest come first. */
static void ask_dpkg(string_list paths)
{
    struct query query = {.paths = paths};
    EACH (path, paths) {
        map_put(&query.wanted, path, map_get(&owners, path));
        if (starts_with(path, "/usr/")) /* lists name /lib even where it is a link to /usr/lib */
            map_put(&query.wanted, path + 4, map_get(&owners, path));
    }
    read_list(&query, "libc6" NATIVE_LIST);
    read_list(&query, "zlib1g" NATIVE_LIST);
    EACH (path, paths)
        read_conventional_list(&query, path);
    EACH (path, paths)
        read_lists_like(&query, path);
    string_list names = lacks_owner(&query, RARELY_PACKAGED) ? package_lists() : (string_list){0};
    /* Most libraries are in packages whose lists have an architecture in their names. */
    for (int pass = 0; pass < 2; pass++)
        EACH (name, names)
            if ((pass || (ends_with(name, NATIVE_LIST) && !contains(name, "-dev:"))) &&
                lacks_owner(&query, RARELY_PACKAGED))
                read_list(&query, name);
}

/* rpm's database has had three formats, so only rpm can be relied on to read it. */
static void ask_rpm(string_list paths)
{
    if (is_owned(paths.items[0]))
        return; /* dpkg manages this system */
    const char *rpm = find_on_path("rpm", getenv("PATH"), NULL);
    if (!rpm || !(find_paths("/var/lib/rpm", "[Pr]*").count ||
                  find_paths("/usr/lib/sysimage/rpm", "[Pr]*").count))
        return;
    string_list arguments = split("|-qf|--qf|[%{FILENAMES}\t%{=NAME}\t%{=VERSION}\n]", "|");
    arguments.items[0] = rpm;
    EACH (path, paths)
        PUSH(arguments, path);
    string_list lines =
        split(run_child(arguments, environment_without("LD_*"), NULL, 5).output, "\n");
    EACH (line, lines) {
        string_list fields = split(line, "\t");
        struct package *owner = map_get(&owners, fields.items[0]);
        owner = owner ? owner : map_get(&owners, format("/usr%s", fields.items[0]));
        if (fields.count == 3 && owner && !owner->name)
            *owner = (struct package){"rpm", fields.items[1], .version = fields.items[2]};
    }
}

void find_system_owners(library_list libraries)
{
    string_list unknown = {0};
    EACH (library, libraries) {
        const char *path = library->owners.count ? NULL : real_path(library->path);
        if (matches_any(path, "/usr/* /lib* /bin/* /sbin/* /opt/*") && !map_get(&owners, path))
            map_put(&owners, PUSH(unknown, path), NEW(struct package, 0));
    }
    if (unknown.count) {
        ask_dpkg(unknown);
        ask_rpm(unknown);
    }
    EACH (library, libraries) {
        struct package *owner =
            library->owners.count ? NULL : map_get(&owners, real_path(library->path));
        if (owner && owner->name)
            PUSH(library->owners, owner);
    }
}
