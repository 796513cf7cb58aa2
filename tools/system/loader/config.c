#include "system/loader/config.h"

#include "base/child.h"
#include "base/pattern.h"
#include "system/elf/file.h"

#include <unistd.h>

#define MARK "/@cudatrace@"
#define TRUSTED_LOADERS "/lib/* /lib64/* /usr/lib/* /usr/lib64/* /nix/store/* /gnu/store/* /cvmfs/*"

const char *default_loader_path(struct root *root)
{
    return root->directory ? USUAL_INTERPRETER : elf_open(root, "/proc/self/exe")->interpreter;
}

/* `check` must not run an arbitrary program just because a file names it as its interpreter. */
static bool is_trusted_loader(struct root *root, const char *interpreter)
{
    const struct elf_file *file = elf_open(root, interpreter);
    bool has_trusted_owner = file->status.st_uid == 0 || file->status.st_uid == geteuid();
    return file->state == FILE_OK && has_trusted_owner && starts_with(file->soname, "ld-linux") &&
           matches_any(interpreter, TRUSTED_LOADERS) && !contains(interpreter, "/../") &&
           !others_can_replace(root, interpreter);
}

/* The directories of the first "search path=" line of an LD_DEBUG log that has the label. */
static string_list search_path_named(const char *log, const char *label)
{
    string_list lines = split(log, "\n");
    const char *found = FIND(line, lines, contains(line, label) && contains(line, "search path="));
    return split(until(after(found, "search path="), "\t"), ":");
}

/* Runs the loader under LD_DEBUG with a preload that does not exist. Every version then prints each
 * directory that it tries, once for each processor-specific subdirectory. LD_LIBRARY_PATH is one
 * made-up directory, in which MARK sets apart $LIB, $PLATFORM and the subdirectory. */
static struct child start_loader(const char *interpreter, const char *tunables)
{
    string_list arguments = STRING_LIST(interpreter, own_executable());
    string_list environment =
        split("LD_DEBUG=libs LD_TRACE_LOADED_OBJECTS=1 LD_PRELOAD=absent-on-purpose.so "
              "LD_LIBRARY_PATH=" MARK "/$LIB" MARK "/$PLATFORM" MARK,
              " ");
    if (tunables)
        PUSH(environment, format("GLIBC_TUNABLES=%s", tunables));
    return start_child(arguments, environment, NULL, NULL);
}

static void read_loader_log(struct loader_config *config, const char *log)
{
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
    /* Each directory is listed tried.count times, last without a subdirectory. */
    for (size_t i = tried.count; tried.count && i <= system.count; i += tried.count)
        PUSH(config->default_directories, system.items[i - 1]);
    config->cache_path = until(after(log, "search cache="), "\n");
}

/* For a loader that cannot be run: it is in another root, or /proc is missing. Its file holds the
 * default directories as consecutive strings that end in a slash. The processor is assumed to be
 * recent, as in a machine with a GPU. */
static void read_loader_file(struct loader_config *config, const struct elf_file *loader)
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

/* From the loader's --version text or, before glibc 2.33, from a file name such as ld-2.17.so. */
static const char *glibc_version_of(struct root *root, const struct elf_file *loader)
{
    struct bytes version = bytes_after(loader->image, "release version ");
    if (version.data)
        return version_fields(copy_start(version, 8), 2);
    return version_fields(after(base_name(real_path(root, loader->path)), "ld-"), 2);
}

static const char *config_key(const char *interpreter, const char *tunables)
{
    return format("%s %s", or_else(interpreter, ""), or_else(tunables, ""));
}

void start_asking_loader(struct root *root, const char *tunables)
{
    const char *interpreter = root->directory ? NULL : default_loader_path(root),
               *key = config_key(interpreter, tunables);
    if (!interpreter || map_get(&root->loader_children, key) || map_get(&root->loader_configs, key))
        return;
    struct child child = start_loader(interpreter, tunables);
    map_put(&root->loader_children, key, arena_copy(&child, sizeof child));
}

const struct loader_config *loader_config_for(struct root *root, const char *interpreter,
                                              const char *tunables)
{
    interpreter = or_else(interpreter, or_else(default_loader_path(root), USUAL_INTERPRETER));
    const char *key = config_key(interpreter, tunables);
    struct loader_config *config = map_get(&root->loader_configs, key);
    if (config)
        return config;
    const struct elf_file *loader = elf_open(root, interpreter);
    config = NEW(struct loader_config, .glibc_version = glibc_version_of(root, loader));
    map_put(&root->loader_configs, key, config);
    if (!root->directory && !is_trusted_loader(root, interpreter))
        interpreter = default_loader_path(root);
    const struct child *early = map_get(&root->loader_children, key);
    if (!root->directory && interpreter)
        read_loader_log(
            config, finish_child(early ? *early : start_loader(interpreter, tunables), 5).output);
    if (!config->subdirectories.count)
        read_loader_file(config, loader);
    if (!config->default_directories.count)
        config->default_directories = split("/lib64 /usr/lib64 /lib /usr/lib", " ");
    config->cache_path = or_else(config->cache_path, "/etc/ld.so.cache");
    return config;
}
