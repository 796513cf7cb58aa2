#include "system/live_process.h"

#include "system/root.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define LARGEST_ENTRY (256UL << 20)
#define UNLINKED " (deleted)"
#define GPU_DEVICES "/dev/nvidia* /dev/dxg /dev/nvmap /dev/nvgpu*"

static const char *entry_of(long pid, const char *name)
{
    return format("/proc/%ld/%s", pid, name);
}

static string_list status_fields(long pid)
{
    const char *status = read_text(&this_machine, entry_of(pid, "stat"));
    const char *name_end = status ? strrchr(status, ')') : NULL;
    return split(name_end && name_end[1] ? name_end + 2 : NULL, " ");
}

long parent_of_live_process(long pid)
{
    string_list fields = status_fields(pid);
    return fields.count > 1 ? leading_number(fields.items[1]) : 0;
}

/* Allocates nothing, since the callers may ask for days on end. Empty if the process is gone. */
static void read_entry_into(char *text, size_t size, long pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    FILE *file = fopen(path, "re");
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

bool is_signal_pending(long pid, int number)
{
    char status[4096];
    read_entry_into(status, sizeof status, pid, "status");
    const char *pending = after(status, "\nShdPnd:");
    return pending && strtoull(pending, NULL, 16) >> (number - 1) & 1;
}

/* 0 if the process is gone. */
static char state_of(long pid, long *group)
{
    char status[512], state = 0;
    read_entry_into(status, sizeof status, pid, "stat");
    const char *name_end = strrchr(status, ')');
    if (name_end)
        sscanf(name_end, ") %c %*d %ld", &state, group);
    return state;
}

bool is_process_stopped(long pid)
{
    long group;
    char state = state_of(pid, &group);
    return state == 'T' || state == 't';
}

static bool is_live_member(long pid, long group)
{
    long own_group = 0;
    return state_of(pid, &own_group) != 'Z' && own_group == group;
}

long live_member_of_group(long group, long likely)
{
    if (killpg((pid_t)group, 0) != 0)
        return 0;
    if (is_live_member(likely, group))
        return likely;
    long member = 0;
    DIR *processes = opendir("/proc");
    for (const struct dirent *entry; !member && processes && (entry = readdir(processes));)
        if (is_live_member(leading_number(entry->d_name), group))
            member = leading_number(entry->d_name);
    if (processes)
        closedir(processes);
    return member;
}

long start_of_live_process(long pid)
{
    enum { STATE, START_TICKS = 19 };
    string_list fields = status_fields(pid);
    if (fields.count <= START_TICKS || equal(fields.items[STATE], "Z"))
        return 0;
    struct timespec since_boot, now;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    clock_gettime(CLOCK_REALTIME, &now);
    long boot =
        (now.tv_sec - since_boot.tv_sec) * 1000000 + (now.tv_nsec - since_boot.tv_nsec) / 1000;
    return boot + strtol(fields.items[START_TICKS], NULL, 10) * 1000000 / sysconf(_SC_CLK_TCK);
}

static string_list strings_in(long pid, const char *name)
{
    string_list strings = {0};
    struct bytes content = read_file(entry_of(pid, name), LARGEST_ENTRY);
    for (size_t at = 0; at < content.size; at += strlen(content.data + at) + 1)
        PUSH(strings, content.data + at);
    return strings;
}

/* The kernel gives a path from our root if it can, and a chroot's own directory then comes first.
 */
static const char *inside(const char *path, const char *top)
{
    if (!path)
        return NULL;
    path = ends_with(path, UNLINKED) ? copy_text(path, strlen(path) - strlen(UNLINKED)) : path;
    if (equal(path, top))
        return "/";
    return top && strlen(top) > 1 && is_inside(path, top) ? path + strlen(top) : path;
}

/* The loader maps each file below the one before. */
static void read_maps(struct live_process *process, const char *maps, const char *top)
{
    string_list lines = split(maps, "\n");
    struct map known = {0};
    for (size_t i = lines.count; i--;) {
        const char *path = strchr(lines.items[i], '/'), *rights = after(lines.items[i], " ");
        if (!path || !rights || strlen(rights) < 3)
            continue;
        process->is_mapping_gpu |= matches_any(inside(path, top), GPU_DEVICES);
        if (rights[2] == 'x' && !matches_any(path, "/dev/zero* /memfd:* /SYSV*") &&
            map_add(&known, path))
            PUSH(process->files,
                 NEW(struct mapped_file, inside(replace_all(path, "\\012", "\n"), top),
                     ends_with(path, UNLINKED)));
    }
}

/* A mount is told by its namespace, since two roots may be one directory with other mounts below.
 */
static const char *root_identity_of(long pid)
{
    struct stat top = {0};
    stat(entry_of(pid, "root/"), &top);
    return format("%lx %lx %s", top.st_dev, top.st_ino,
                  link_target(&this_machine, entry_of(pid, "ns/mnt")));
}

static const struct run_as *run_as_of(const struct live_process *process)
{
    const char *status = read_text(&this_machine, entry_of(process->pid, "status"));
    string_list groups = split(format("%s %s", until(after(status, "\nGid:\t"), "\t"),
                                      until(after(status, "\nGroups:\t"), "\n")),
                               " ");
    struct run_as run_as = {process->root,
                            (uid_t)strtoul(or_else(after(status, "\nUid:\t"), "-1"), NULL, 10),
                            .groups = arena_allocate(groups.count * sizeof(gid_t))};
    EACH (group, groups)
        if (*group)
            run_as.groups[run_as.group_count++] = (gid_t)strtoul(group, NULL, 10);
    return process->root || run_as.user != geteuid() ? arena_copy(&run_as, sizeof run_as) : NULL;
}

static const char *why_unreadable(long pid, int error)
{
    if (!path_exists(&this_machine, entry_of(pid, "stat")))
        return format(
            "there is no process %ld; it has ended, or its number is from inside a container", pid);
    if (!start_of_live_process(pid))
        return format("process %ld has ended", pid);
    return error == EACCES || error == EPERM
               ? format("process %ld is not ours to read; run cudatrace as its user, or as root",
                        pid)
               : format("process %ld runs no program; it is the kernel's, or is ending", pid);
}

struct live_process *read_live_process(long pid, const char **error)
{
    errno = 0;
    const char *maps = read_file(entry_of(pid, "maps"), LARGEST_ENTRY).data,
               *program = maps ? link_target(&this_machine, entry_of(pid, "exe")) : NULL;
    if (!program) {
        *error = why_unreadable(pid, errno);
        return NULL;
    }
    const char *top = link_target(&this_machine, entry_of(pid, "root"));
    struct live_process *process =
        NEW(struct live_process, pid, start_of_live_process(pid), inside(program, top),
            inside(link_target(&this_machine, entry_of(pid, "cwd")), top),
            strings_in(pid, "cmdline"), .root_identity = root_identity_of(pid));
    if (!equal(process->root_identity, root_identity_of(getpid())))
        process->root = entry_of(pid, "root");
    process->run_as = run_as_of(process);
    read_maps(process, maps, top);
    string_list entries = strings_in(pid, "environ");
    bool is_whole = !ANY(entry, entries, !strchr(entry, '='));
    EACH (entry, entries)
        if (is_whole)
            PUSH(process->environment, NEW(struct variable, until(entry, "="), after(entry, "=")));
    process->overwrote_environment = !is_whole;
    return process;
}

/* Not every kernel lists a process's children, but each names its parent. */
pid_list descendants_of(long pid)
{
    struct map children = {0};
    string_list names = list_directory(&this_machine, "/proc");
    EACH (name, names) {
        long number = leading_number(name);
        if (!number || number == getpid())
            continue;
        const char *parent = format("%ld", parent_of_live_process(number));
        if (!map_get(&children, parent))
            map_put(&children, parent, NEW(pid_list, 0));
        pid_list *siblings = map_get(&children, parent);
        PUSH(*siblings, NEW(long, number));
    }
    pid_list family = LIST_OF(pid_list, NEW(long, pid));
    EACH (parent, family) {
        pid_list *own = map_get(&children, format("%ld", *parent));
        for (; own && own->count; own->items++, own->count--)
            PUSH(family, own->items[0]);
    }
    return (pid_list){family.items + 1, .count = family.count - 1};
}
