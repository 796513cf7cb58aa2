#include "system/library/describe.h"

#include "knowledge/build_tools.h"
#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "system/elf/device_code.h"
#include "system/elf/symbols.h"
#include "system/packages/dpkg_rpm.h"
#include "system/packages/file_lists.h"

#include <ctype.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define SMALL_FILE (8UL << 20)
#define STUB_EXPORT_COUNT 200

/* "return 34", as each architecture loads it into a register. */
#if defined(__x86_64__)
#define STUB_STATUS_CODE "\xB8\x22\x00\x00\x00"
#else
#define STUB_STATUS_CODE "\x40\x04\x80\x52"
#endif

static bool holds(struct bytes haystack, const char *needle, size_t length)
{
    return haystack.size && memmem(haystack.data, haystack.size, needle, length);
}

/* A driver cannot work without ioctl. Its directory's name and the word "stub" prove nothing. */
bool is_stub_library(const struct elf_file *file, const char *name)
{
    if (file->state != FILE_OK || file->image.size > SMALL_FILE || !comes_with_driver(name) ||
        elf_imports_symbol(file, "ioctl"))
        return false;
    if (!is_driver_library(name))
        return holds(file->image, "is a stub library", 17);
    const Elf64_Sym *init = elf_find_symbol_named(file, "cuInit", NULL);
    struct bytes code = init ? elf_bytes_at(file, init->st_value) : (struct bytes){0};
    if (init && init->st_size <= 32 && init->st_size <= code.size) {
        code.size = init->st_size;
        if (holds(code, STUB_STATUS_CODE, sizeof STUB_STATUS_CODE - 1))
            return true;
    }
    return !file->needed.count && elf_exports(file).count > STUB_EXPORT_COUNT &&
           !elf_section(file, ".rodata").size;
}

bool is_on_noexec_mount(struct root *root, const char *path)
{
    struct statvfs mount;
    return statvfs(host_path(root, path), &mount) == 0 && (mount.f_flag & ST_NOEXEC);
}

static const char *closed_part_of(struct root *root, const char *path)
{
    struct stat status;
    /* realpath gives up at the closed directory, which may lie behind a link. */
    for (int links = 0; links < MOST_LINKS && !real_path(root, path) && link_target(root, path);
         links++)
        path = absolute_path(or_else(real_path(root, directory_of(path)), directory_of(path)),
                             link_target(root, path));
    path = or_else(real_path(root, path), path);
    while (strlen(path) > 1 && lstat(host_path_nofollow(root, path), &status) != 0)
        path = directory_of(path);
    return or_else(real_path(root, path), path);
}

struct library *describe_library(struct root *root, const char *name, const char *path)
{
    const struct elf_file *file = elf_open(root, path);
    struct library *library =
        NEW(struct library, .name = base_name(name), .path = path, .soname = file->soname,
            .build_id = file->build_id, .state = file->state, .detail = file->detail,
            .size = file->status.st_size, .needs = file->needed);
    library->version = file->assumed_version;
    library->is_stub = is_stub_library(file, name);
    library->uses_static_tls = file->uses_static_tls;
    library->has_executable_stack = file->state == FILE_OK && file->has_executable_stack;
    library->is_on_noexec_mount = is_on_noexec_mount(root, path);
    library->real_path = is_driver_library(name) ? real_path(root, path) : NULL;
    struct stat status;
    library->denied_path = file->state == FILE_DENIED ? closed_part_of(root, path) : NULL;
    if (library->denied_path && lstat(host_path_nofollow(root, library->denied_path), &status) == 0)
        library->detail = format("%s has mode %04o, owner %u and group %u", library->denied_path,
                                 status.st_mode & 07777, status.st_uid, status.st_gid);
    return library;
}

static const char *version_in_name(struct root *root, const struct library *library)
{
    const char *suffix = library_suffix(real_path(root, library->path));
    size_t fields = split(suffix, ".").count;
    bool is_longer =
        fields > split(library_suffix(or_else(library->soname, library->name)), ".").count;
    /* Jetson and WSL call every driver libcuda.so.1.1. */
    return fields >= 2 && is_longer && !(is_driver_library(library->name) && equal(suffix, "1.1"))
               ? suffix
               : NULL;
}

static const char *version_of_own_package(const struct library *library,
                                          const struct cuda_library *kind)
{
    const struct package *owner = FIRST(library->owners);
    if (!owner || (owner->listed_size && owner->listed_size != library->size))
        return NULL;
    const char *core = until(library_stem(library->name) + strlen("lib"), "_-.");
    bool is_own = starts_with(owner->name, kind->pip) || contains(owner->name, kind->conda) ||
                  strcasestr(owner->name, core);
    return is_own && kind->origin != FROM_DRIVER
               ? version_fields(or_else(after(owner->version, ":"), owner->version), 4)
               : NULL;
}

static struct bytes constants_of(const struct elf_file *file)
{
    struct bytes constants = elf_section(file, ".rodata");
    return constants.size || file->image.size > SMALL_FILE ? constants : file->image;
}

static const char *version_after_marker(const struct elf_file *file, const char *marker)
{
    struct bytes rest = constants_of(file);
    for (const char *at, *end = rest.data + rest.size;
         rest.size && (at = memmem(rest.data, rest.size, marker, strlen(marker)));) {
        at += strlen(marker);
        rest = (struct bytes){at, (size_t)(end - at)};
        const char *text = copy_text(at, rest.size < 48 ? rest.size : 48);
        if (!isdigit((unsigned char)*text) ||
            (equal(marker, "Version ") && !contains(text, ". Copyright")))
            continue;
        return version_fields(replace_all(or_else(after(text, ", V"), text), "_", "."), 4);
    }
    return NULL;
}

/* cudart has no version string, but cudaRuntimeGetVersion stores a constant through its argument.
 */
static const char *version_in_runtime_code(const struct elf_file *file)
{
    const char *found = NULL, *end = file->image.data + file->image.size;
    if (NATIVE_MACHINE != EM_X86_64 || file->image.size > SMALL_FILE || file->image.size < 8)
        return NULL;
    for (const char *at = file->image.data;
         at < end - 6 && (at = memmem(at, (size_t)(end - 4 - at), "\xC7\x07", 2)); at++) {
        uint32_t value;
        memcpy(&value, at + 2, sizeof value);
        if (value < 3000 || value >= 30000 || value % 10)
            continue;
        if (found && !equal(found, release_of_api_version(value)))
            return NULL;
        found = release_of_api_version(value);
    }
    return leading_number(found) == leading_number(library_suffix(file->soname)) ? found : NULL;
}

static void find_version(struct root *root, struct library *library, const struct elf_file *file)
{
    const struct cuda_library *kind = cuda_library_named(or_else(library->soname, library->name));
    if (library->state != FILE_OK || library->is_stub || library->has_changed)
        return;
    library->version = or_else(library->version, version_in_name(root, library));
    if (kind && !library->version)
        library->version = version_of_own_package(library, kind);
    if (kind && kind->version_marker && !library->version)
        library->version = version_after_marker(file, kind->version_marker);
    if (equal(library_stem(library->name), "libcudart") && !library->version)
        library->version = version_in_runtime_code(file);
    if (is_cuda_tool(library->name))
        library->version = version_after_marker(file, COMPILER_MARKER);
    if (is_driver_library(library->name)) {
        const char *level = after(after(file->driver_note, "\"CUDA version\""), "\"");
        library->driver_release =
            level ? version_fields(level, 2) : release_of_driver(library->version);
    }
}

static void find_owners(struct root *root, struct library *library)
{
    library->owners.count = 0;
    /* Of two packages that list a file, the one whose size it has wrote it last. */
    for (int pass = 0; pass < 2; pass++)
        for (const struct listed_file *listing = find_listed_file(root, library->path); listing;
             listing = listing->next)
            if ((listing->package->listed_size == library->size) == (pass == 0))
                PUSH(library->owners, listing->package);
}

void find_owners_and_versions(struct root *root, library_list libraries)
{
    EACH (library, libraries)
        find_owners(root, library);
    find_system_owners(root, libraries);
    EACH (library, libraries)
        find_version(root, library, elf_open(root, library->path));
}

void read_device_code(struct root *root, library_list libraries)
{
    elf_file_list files = {0};
    EACH (library, libraries)
        if (elf_open(root, library->path)->state == FILE_OK && !library->has_changed)
            PUSH(files, elf_open(root, library->path));
    elf_prefetch_device_code(root, files);
    EACH (library, libraries) {
        struct elf_file *file = elf_open(root, library->path);
        if (file->state == FILE_OK && !library->has_changed) {
            library->device_code = elf_device_code(root, file)->targets;
            library->ptx = elf_device_code(root, file)->ptx;
        }
    }
}
