#include "private_file.h"

#include <errno.h>
#include <fcntl.h>

bool prepare_private_directory(struct buffer *path, const char *prefix, uid_t user)
{
    struct stat status;
    put_text(path, prefix);
    put_number(path, user);
    SYSCALL(SYS_mkdirat, AT_FDCWD, path->data, 0700);
    return stat_path(path->data, &status, AT_SYMLINK_NOFOLLOW) && S_ISDIR(status.st_mode) &&
           status.st_uid == user && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

long open_run_file(struct buffer *path, const char *suffix, int creation, uid_t user,
                   struct stat *status)
{
    const char *parts[] = {"/", run.id, ".", run.host, TRACE_SUFFIX, suffix};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        put_text(path, parts[i]);
    int flags = O_RDWR | O_APPEND | creation | O_NOFOLLOW | O_NONBLOCK;
    long descriptor = path->overflowed ? -ENAMETOOLONG : open_path(path->data, flags, 0600);
    if (descriptor < 0)
        return descriptor;
    if (SYSCALL(SYS_fstat, descriptor, status) == 0 && S_ISREG(status->st_mode) &&
        status->st_uid == user && status->st_nlink == 1)
        return descriptor;
    SYSCALL(SYS_close, descriptor);
    return -EPERM;
}

long open_private_file(struct buffer *path, const char *prefix, const char *suffix, int creation,
                       struct stat *status)
{
    uid_t user = (uid_t)SYSCALL(SYS_geteuid);
    bool is_in_chroot = run.root && run.root != root_identity(); /* nothing is made there */
    if (is_in_chroot || !prepare_private_directory(path, prefix, user))
        return -EPERM;
    return open_run_file(path, suffix, creation, user, status);
}
