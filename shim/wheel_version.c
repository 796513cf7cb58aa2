#include "wheel_version.h"

#include "run.h"
#include "syscalls.h"

#include <dirent.h>
#include <fcntl.h>

#define WHEELS "-packages/nvidia/"

struct work {
    char site[RUN_PATH_SIZE], name[32];
    bool has_suffix;
    _Alignas(8) char entries[32UL << 10];
};

/* Until CUDA 12, each wheel has a directory that is named after it, and a suffix such as "_cu12".
 * From CUDA 13, those of the toolkit share one, and are named after their library. */
static void name_wheel(struct work *work, const char *below_nvidia)
{
    work->has_suffix = !trace_after_prefix(below_nvidia, "cu1");
    const char *name =
        work->has_suffix ? below_nvidia : file_name_of(below_nvidia) + text_length("lib");
    name = trace_after_prefix(name, "cudart.") ? "runtime" : name;
    for (size_t i = 0; i + 1 < sizeof work->name && name[i] && name[i] != '/' && name[i] != '.';
         i++)
        work->name[i] = (char)(name[i] >= 'A' && name[i] <= 'Z' ? name[i] - 'A' + 'a' : name[i]);
}

static const char *version_in(const struct work *work, const char *entry)
{
    const char *rest = trace_after_prefix(entry, "nvidia_");
    if (rest && !work->has_suffix && trace_after_prefix(rest, "cuda_"))
        rest += text_length("cuda_");
    rest = rest ? trace_after_prefix(rest, work->name) : NULL;
    if (rest && work->has_suffix && (rest = trace_after_prefix(rest, "_cu")))
        parse_number(&rest, 10);
    return rest && *rest == '-' && text_find(rest, ".dist-info") ? rest + 1 : NULL;
}

void put_wheel_version(struct buffer *version, const char *path)
{
    const char *wheels = text_find(path, WHEELS);
    struct work *work = wheels ? scratch_map(sizeof *work) : NULL;
    if (!work)
        return;
    put_bytes(&BUFFER_OVER(work->site), path, (size_t)(wheels - path) + text_length("-packages"));
    name_wheel(work, wheels + text_length(WHEELS));
    long directory = open_path(work->site, O_RDONLY | O_DIRECTORY, 0), matches = 0, got;
    while (directory >= 0 &&
           (got = SYSCALL(SYS_getdents64, directory, work->entries, sizeof work->entries)) > 0) {
        for (const char *at = work->entries; at < work->entries + got;) {
            const struct dirent64 *entry = (const void *)at;
            const char *found = version_in(work, entry->d_name);
            if (found && !matches++)
                put_bytes(version, found, (size_t)(text_find(found, ".dist-info") - found));
            at += entry->d_reclen;
        }
    }
    if (matches > 1)
        version->data[version->length = 0] = '\0';
    if (directory >= 0)
        SYSCALL(SYS_close, directory);
    scratch_unmap(work, sizeof *work);
}
