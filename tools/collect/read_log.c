#include "collect/read_log.h"

#include "log/decode.h"
#include "log/gpu_errors.h"
#include "log/scan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define LARGEST_LOG (64L << 20)
#define LOG_BYTES_KEPT (256UL << 10)

const char *read_log(const char *path, const char **limit)
{
    bool is_stdin = equal(path, "-");
    const char *name = is_stdin ? "standard input" : path;
    if (is_stdin && isatty(STDIN_FILENO))
        fputs("cudatrace: paste the log, then press Ctrl-D\n", stderr);
    /* A pipe with no writer reads as empty, and is not waited for. */
    int descriptor =
        is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0)
        fail("cannot read %s: %s", name, strerror(errno));
    if (!is_stdin)
        fcntl(descriptor, F_SETFL, 0);
    gzFile file = gzdopen(descriptor, "r");
    /* Only half of the limit is asked for, since a job may still be writing to the file. */
    if (limit && status.st_size > LARGEST_LOG && gzdirect(file) &&
        gzseek(file, status.st_size - LARGEST_LOG / 2, SEEK_SET) >= 0)
        *limit = "the log is larger than the limit of 64 MiB, so only its last 32 MiB were read";

    /* Pages that are never written cost nothing. */
    char *text = arena_allocate(LARGEST_LOG + 1);
    int size = gzread(file, text, LARGEST_LOG + 1), error;
    gzerror(file, &error);
    if (error)
        fail("cannot read %s: %s", name,
             error == Z_ERRNO
                 ? strerror(errno)
                 : "its gzip data is damaged or cut short; zcat gives the part that is left");
    if (size > LARGEST_LOG)
        fail("cannot read %s: it is larger than the limit of 64 MiB; pipe its end in with tail",
             name);
    gzclose(file);
    return unwrap_log(decode_log((struct bytes){text, (size_t)size}));
}

const char *read_attached_log(const char *path, const char **limit)
{
    const char *whole = read_log(path, limit);
    return shorten_log(whole, LOG_BYTES_KEPT, earlier_gpu_error(whole, LOG_BYTES_KEPT));
}
