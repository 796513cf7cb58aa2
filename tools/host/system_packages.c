#include "host/system_packages.h"

#include "support/child.h"
#include "support/map.h"

#include <dirent.h>
#include <stdlib.h>

#define DPKG_FOLDER "/var/lib/dpkg"

static struct map owners; /* by real path; a nameless package means that there is none */

static const char *dpkg_version(const char *name)
{
    static struct bytes status;
    if (!status.data)
        status = map_file(DPKG_FOLDER "/status");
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

/* Returns how many of the wanted paths the package's list has. */
static size_t claim_from_list(const char *list_name, const struct map *wanted)
{
    static char text[256 << 10];
    size_t claimed = 0;
    FILE *list = fopen(path_join(DPKG_FOLDER "/info", list_name), "re");
    while (list && fgets(text, sizeof text, list)) {
        text[strcspn(text, "\n")] = '\0';
        struct package *owner =
            strstr(text, ".so") || strstr(text, "bin/") ? map_get(wanted, text) : NULL;
        if (!owner || owner->name)
            continue;
        owner->manager = "dpkg";
        owner->name = until(copy_text(list_name, strlen(list_name) - strlen(".list")), ":");
        owner->version = dpkg_version(owner->name);
        claimed++;
    }
    if (list)
        fclose(list);
    return claimed;
}

static size_t least(size_t left, size_t right)
{
    return left < right ? left : right;
}

/* A guess at the package's name from the file's, only to choose which lists to read first. */
static bool name_suggests(const char *list_name, string_list clues)
{
    EACH (clue, clues)
        if (strcasestr(list_name, clue))
            return true;
    return matches_any(list_name, "libc6[:.]* zlib1g[:.]* cuda-* *nvidia*");
}

static string_list package_lists(void)
{
    static string_list names;
    DIR *folder = names.count ? NULL : opendir(DPKG_FOLDER "/info");
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (ends_with(entry->d_name, ".list"))
            PUSH(names, copy_text(entry->d_name, strlen(entry->d_name)));
    if (folder)
        closedir(folder);
    return names;
}

static void ask_dpkg(string_list paths)
{
    struct map wanted = {0};
    string_list clues = {0};
    EACH (path, paths) {
        map_put(&wanted, path, map_get(&owners, path));
        if (starts_with(path, "/usr/")) /* lists name /lib even where it is a link to /usr/lib */
            map_put(&wanted, path + 4, map_get(&owners, path));
        const char *clue =
            until(base_name(path) + (starts_with(base_name(path), "lib") ? 3 : 0), "._-");
        if (strlen(clue) > 2)
            add_unique(&clues, clue);
    }
    string_list names = package_lists();
    size_t left = paths.count;
    EACH (name, names)
        if (left && name_suggests(name, clues))
            left -= claim_from_list(name, &wanted);
    /* Reading every list is slow, and below /usr/local and /opt it rarely finds an owner. */
    EACH (path, paths)
        left -= matches_any(path, "/usr/local/* /opt/*") &&
                !((struct package *)map_get(&owners, path))->name;
    EACH (name, names)
        if (left && !name_suggests(name, clues))
            left -= least(left, claim_from_list(name, &wanted));
}

/* rpm's database has had three formats, so only rpm can be relied on to read it. */
static void ask_rpm(string_list paths)
{
    if (((struct package *)map_get(&owners, paths.items[0]))->name)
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
