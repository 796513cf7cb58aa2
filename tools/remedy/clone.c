#include "remedy/clone.h"

#include "system/root.h"
#include "trace/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A venv may share its directory with a project, and conda's base holds the other environments. */
#define PARTS_OF_VENV "bin lib lib64 include share etc pyvenv.cfg pip.conf"
#define NOT_PARTS_OF_PREFIX "pkgs envs"
/* Installers replace most files, but write these in place, which would go through a link. */
#define WRITTEN_IN_PLACE "conda-meta/* etc/* pyvenv.cfg .messages.txt *.pth *.egg-link *.cache"
#define LARGEST_SCRIPT (1L << 20)
#define LARGEST_COPY (1UL << 30)
#define MOST_LINKS_FOLLOWED 4

/* A process that removes the clone when its pipe closes, however we end. */
static struct {
    pid_t pid;
    int line;
} janitor;

struct copying {
    const char *original, *clone;
    bool is_conda;
    const char *failed_path;
    int error;
};

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static _Noreturn void be_janitor(int line, const char *directory)
{
    enum { MOST_TRIES = 20, OPEN_DIRECTORIES = 32, PAUSE_MICROSECONDS = 100000 };
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++)
        close(standard);
    for (char byte; read(line, &byte, 1) > 0;)
        continue;
    /* An installer that is being killed may still add a file. */
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        nftw(directory, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        if (access(directory, F_OK) != 0)
            break;
        usleep(PAUSE_MICROSECONDS);
    }
    _exit(0);
}

static bool start_janitor(const char *directory)
{
    int line[2];
    pid_t pid = pipe2(line, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid < 0)
        return false;
    close(line[pid == 0]);
    if (pid == 0)
        be_janitor(line[0], directory);
    janitor.line = line[1];
    janitor.pid = pid;
    return true;
}

void remove_clone(void)
{
    pid_t pid = janitor.pid;
    if (!pid)
        return;
    close(janitor.line);
    janitor.line = -1;
    while (waitpid(pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    janitor.pid = 0;
}

/* A script names its Python. */
static bool copy_file(const struct copying *copying, const char *from, const char *to, mode_t mode)
{
    struct bytes content = read_file(from, LARGEST_COPY);
    if (content.data && strlen(content.data) == content.size && !contains(to, "/conda-meta/")) {
        content.data = replace_all(content.data, format("%s/bin/", copying->original),
                                   format("%s/bin/", copying->clone));
        content.size = strlen(content.data);
    }
    FILE *out = content.data ? fopen(to, "wxe") : NULL;
    bool is_written = out && fwrite(content.data, 1, content.size, out) == content.size;
    return out && fclose(out) == 0 && is_written && chmod(to, (mode & ACCESSPERMS) | S_IWUSR) == 0;
}

/* A hard link cannot cross file systems, or lead to another user's file. A symbolic one keeps
 * $ORIGIN true for a library, but not for a program. */
static bool clone_file(const struct copying *copying, const char *name, const char *from,
                       const char *to)
{
    bool is_program = starts_with(name, "bin/"), is_written = matches_any(name, WRITTEN_IN_PLACE);
    struct stat status = {0};
    if ((is_program || is_written) && stat(from, &status) != 0)
        return false;
    if (is_written || (is_program && status.st_size < LARGEST_SCRIPT))
        return copy_file(copying, from, to, status.st_mode);
    if (link(from, to) == 0)
        return true;
    return is_program ? copy_file(copying, from, to, status.st_mode) : symlink(from, to) == 0;
}

static bool clone_directory(struct copying *copying, const char *name, int links_followed);

/* No link may lead an installer back to a directory of the user's. */
static bool clone_link(struct copying *copying, const char *name, const char *from, const char *to,
                       int links_followed)
{
    const char *text = or_else(link_target(&this_machine, from), ""),
               *target = collapse_path(absolute_path(directory_of(from), text));
    if (equal(target, copying->original) || is_inside(target, copying->original))
        return symlink(*text == '/'
                           ? format("%s%s", copying->clone, target + strlen(copying->original))
                           : text,
                       to) == 0;
    const char *real = real_path(&this_machine, from);
    if (!is_directory(&this_machine, from))
        return real && matches_any(name, WRITTEN_IN_PLACE)
                   ? clone_file(copying, name, from, to)
                   : symlink(*text == '/' ? text : or_else(real, target), to) == 0;
    errno = ELOOP;
    return links_followed < MOST_LINKS_FOLLOWED && !is_inside(copying->clone, real) &&
           clone_directory(copying, name, links_followed + 1);
}

static bool clone_entry(struct copying *copying, const char *name, int type, int links_followed)
{
    const char *from = path_join(copying->original, name), *to = path_join(copying->clone, name);
    struct stat status;
    if (type == DT_UNKNOWN && lstat(from, &status) == 0)
        type = (int)IFTODT(status.st_mode);
    bool is_done = true;
    if (type == DT_DIR && !is_inside(copying->clone, from))
        is_done = clone_directory(copying, name, links_followed);
    else if (type == DT_LNK)
        is_done = clone_link(copying, name, from, to, links_followed);
    else if (type == DT_REG)
        is_done = clone_file(copying, name, from, to);
    if (!is_done && !copying->failed_path)
        copying->failed_path = from, copying->error = errno;
    return is_done;
}

static bool is_part(const struct copying *copying, const char *directory, const char *entry)
{
    if (*directory || matches_any(entry, ". .."))
        return !matches_any(entry, ". ..");
    return copying->is_conda ? !matches_any(entry, NOT_PARTS_OF_PREFIX)
                             : matches_any(entry, PARTS_OF_VENV);
}

static bool clone_directory(struct copying *copying, const char *name, int links_followed)
{
    DIR *listing = mkdir(path_join(copying->clone, name), ACCESSPERMS) == 0
                       ? opendir(path_join(copying->original, name))
                       : NULL;
    bool is_done = listing != NULL;
    for (const struct dirent *entry; is_done && (entry = readdir(listing));)
        if (is_part(copying, name, entry->d_name))
            is_done = clone_entry(copying, *name ? path_join(name, entry->d_name) : entry->d_name,
                                  entry->d_type, links_followed);
    if (listing)
        closedir(listing);
    return is_done;
}

/* Among the traces, unless only the environment's own directory allows hard links. */
static const char *place_for(const char *prefix)
{
    const char *store = store_writable_directory(), *parent = directory_of(prefix);
    struct stat ours, theirs;
    bool is_near = store && stat(store, &ours) == 0 && stat(prefix, &theirs) == 0 &&
                   ours.st_dev == theirs.st_dev;
    return store && (is_near || access(parent, W_OK) != 0) ? store : parent;
}

const char *make_clone(const struct python_environment *python, const char **error)
{
    const char *place = place_for(python->prefix);
    char *directory =
        format("%s/.cudatrace-clone-XXXXXX", or_else(real_path(&this_machine, place), place));
    if (!mkdtemp(directory) || !start_janitor(directory)) {
        *error = format("%s: %s", place, strerror(errno));
        rmdir(directory);
        return NULL;
    }
    struct copying copying = {python->prefix, path_join(directory, "env"),
                              .is_conda = equal(python->kind, "conda")};
    if (clone_directory(&copying, "", 0))
        return copying.clone;
    *error = format("%s: %s", or_else(copying.failed_path, directory),
                    strerror(copying.failed_path ? copying.error : errno));
    remove_clone();
    return NULL;
}
