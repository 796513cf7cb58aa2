#include "system/loader/config.h"

#include "base/child.h"
#include "base/map.h"
#include "base/pattern.h"
#include "system/elf/file.h"

#include <unistd.h>

#define MARK "/@cudatrace@"

#if defined(__x86_64__)
#define USUAL_INTERPRETER "/lib64/ld-linux-x86-64.so.2"
#define USUAL_PLATFORM "x86_64"
#define USUAL_SUBDIRECTORIES "/glibc-hwcaps/x86-64-v3 /glibc-hwcaps/x86-64-v2"
#else
#define USUAL_INTERPRETER "/lib/ld-linux-aarch64.so.1"
#define USUAL_PLATFORM "aarch64"
#define USUAL_SUBDIRECTORIES NULL
#endif

const char *default_loader_path(struct root *root)
{
    return root->directory ? USUAL_INTERPRETER : elf_open(root, "/proc/self/exe")->interpreter;
}

/* `check` must not run a program that its target merely names. */
static bool may_run(struct root *root, const char *interpreter)
{
    const struct elf_file *file = elf_open(root, interpreter);
    bool own = file->status.st_uid == 0 || file->status.st_uid == geteuid();
    return file->state == FILE_OK && own && starts_with(file->soname, "ld-linux") &&
           matches_any(
               interpreter,
               "/lib/* /lib64/* /usr/lib/* /usr/lib64/* /nix/store/* /gnu/store/* /cvmfs/*") &&
           !contains(interpreter, "/../") && !others_can_replace(root, interpreter);
}

static string_list search_path_named(const char *log, const char *label)
{
    string_list lines = split(log, "\n");
    EACH (line, lines)
        if (contains(line, label) && contains(line, "search path="))
            return split(until(after(line, "search path="), "\t"), ":");
    return (string_list){0};
}

/* Every version of the loader prints its search, subdirectories included, for a name that is
 * absent. */
static void ask_loader(struct loader_config *config, const char *interpreter, const char *tunables)
{
    string_list arguments = split(format("%s\n%s", interpreter, own_executable()), "\n");
    string_list environment =
        split("LD_DEBUG=libs LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=absent-on-purpose.so "
              "LD_LIBRARY_PATH=" MARK "/$LIB" MARK "/$PLATFORM" MARK,
              " ");
    if (tunables)
        PUSH(environment, format("GLIBC_TUNABLES=%s", tunables));
    const char *log = run_child(arguments, environment, NULL, 5).output;

    string_list tried = search_path_named(log, "(LD_LIBRARY_PATH)");
    EACH (directory, tried) {
        string_list parts = split(replace_all(directory, MARK, "\n"), "\n");
        if (parts.count != 4 || !*parts.items[1] || !*parts.items[2])
            continue;
        config->lib = parts.items[1] + 1;
        config->platform = parts.items[2] + 1;
        add_unique(&config->subdirectories, parts.items[3]);
    }
    string_list system = search_path_named(log, "(system search path)");
    for (size_t i = tried.count; tried.count && i <= system.count; i += tried.count)
        PUSH(config->default_directories, system.items[i - 1]);
    config->cache_path = until(after(log, "search cache="), "\n");
}

/* A loader in another root is not run, and without /proc none can be. It has its default
 * directories as a row of strings, each with a final slash. The processor is taken to be one that a
 * machine with a GPU has. */
static void read_loader(struct loader_config *config, const struct elf_file *loader)
{
    struct search search = {"((?<![\\w/.-])(/[\\w.+-]+)*/lib[\\w/.+-]*/\\0)++", loader->image.data,
                            .length = loader->image.size};
    for (bool is_found = search.length && find_next(&search);
         is_found && search.start < search.end;) {
        const char *directory = search.text + search.start;
        PUSH(config->default_directories, collapse_path(directory));
        search.start += strlen(directory) + 1;
    }
    config->lib = after(FIRST(config->default_directories), "/");
    config->lib = or_else(after(config->lib, "usr/"), config->lib);
    config->platform = USUAL_PLATFORM;
    if (compare_versions(config->glibc_version, "2.33") >= 0)
        config->subdirectories = split(USUAL_SUBDIRECTORIES, " ");
    PUSH(config->subdirectories, "");
}

static const char *newest_glibc_version(struct root *root, const struct elf_file *loader)
{
    struct bytes image = loader->image;
    const char *marker = "release version ";
    const char *found = image.size ? memmem(image.data, image.size, marker, strlen(marker)) : NULL;
    if (found && (size_t)(found - image.data) + 32 < image.size)
        return version_fields(copy_text(found + strlen(marker), 8), 2);
    return version_fields(after(base_name(real_path(root, loader->path)), "ld-"), 2);
}

const struct loader_config *loader_config_for(struct root *root, const char *interpreter,
                                              const char *tunables)
{
    interpreter = or_else(interpreter, or_else(default_loader_path(root), USUAL_INTERPRETER));
    const char *key = format("%s %s", interpreter, or_else(tunables, ""));
    struct loader_config *config = map_get(&root->loader_profiles, key);
    if (config)
        return config;
    const struct elf_file *loader = elf_open(root, interpreter);
    config = NEW(struct loader_config, .glibc_version = newest_glibc_version(root, loader));
    map_put(&root->loader_profiles, key, config);
    if (!root->directory && !may_run(root, interpreter))
        interpreter = default_loader_path(root);
    if (!root->directory && interpreter)
        ask_loader(config, interpreter, tunables);
    if (!config->subdirectories.count)
        read_loader(config, loader);
    if (!config->default_directories.count)
        config->default_directories = split("/lib64 /usr/lib64 /lib /usr/lib", " ");
    config->cache_path = or_else(config->cache_path, "/etc/ld.so.cache");
    return config;
}
