#include "system/live_process.h"

#include "system/root.h"

#include <cudatrace/trace.h>
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define LARGEST_PROC_FILE (256UL << 20)
#define DELETED_SUFFIX " (deleted)"
#define GPU_DEVICES "/dev/nvidia* /dev/dxg /dev/nvmap /dev/nvgpu*"

static const char *proc_path(long pid, const char *name)
{
    return format("/proc/%ld/%s", pid, name);
}

/* Gives "" if the process is gone. It allocates nothing, since callers may poll for days. */
static void read_proc_file_into(char *text, size_t size, long pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%ld/%s", pid, name);
    FILE *file = fopen(path, "re");
    text[file ? fread(text, 1, size - 1, file) : 0] = '\0';
    if (file)
        fclose(file);
}

/* Fields 3, 4, 5 and 22 of /proc/PID/stat. All are 0 if the process is gone. */
struct proc_stat {
    char state;
    long parent, group, start_ticks;
};

static struct proc_stat read_proc_stat(long pid)
{
    char text[1024];
    struct proc_stat fields = {0};
    read_proc_file_into(text, sizeof text, pid, "stat");
    const char *name_end = strrchr(text, ')');
    if (name_end)
        sscanf(name_end,
               ") %c %ld %ld %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %ld",
               &fields.state, &fields.parent, &fields.group, &fields.start_ticks);
    return fields;
}

long parent_of_live_process(long pid)
{
    return read_proc_stat(pid).parent;
}

/* A number from /proc/PID/status; 0 if the process is gone. */
static unsigned long long status_field(long pid, const char *label, int base)
{
    char status[8192];
    read_proc_file_into(status, sizeof status, pid, "status");
    const char *value = after(status, label);
    return value ? strtoull(value, NULL, base) : 0;
}

static bool has_signal_in(long pid, const char *label_of_mask, int number)
{
    return status_field(pid, label_of_mask, 16) >> (number - 1) & 1;
}

bool is_signal_pending(long pid, int number)
{
    return has_signal_in(pid, "\nShdPnd:", number);
}

bool is_signal_handled(long pid, int number)
{
    return has_signal_in(pid, "\nSigCgt:", number) || has_signal_in(pid, "\nSigIgn:", number);
}

long process_of_thread(long thread)
{
    return (long)status_field(thread, "\nTgid:", 10);
}

const char *name_of_thread(long thread)
{
    return until(read_text(&this_machine, format("/proc/%ld/comm", thread)), "\n");
}

long sleep_count_of_thread(long thread)
{
    return (long)status_field(thread, "\nvoluntary_ctxt_switches:", 10);
}

bool is_thread_busy(long thread)
{
    return read_proc_stat(thread).state == 'R';
}

bool is_thread_uninterruptible(long thread)
{
    return read_proc_stat(thread).state == 'D';
}

bool is_process_stopped(long pid)
{
    char state = read_proc_stat(pid).state;
    return state == 'T' || state == 't';
}

static bool is_live_member(long pid, long group)
{
    struct proc_stat fields = read_proc_stat(pid);
    return fields.state != 'Z' && fields.group == group;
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
    struct proc_stat fields = read_proc_stat(pid);
    if (!fields.state || fields.state == 'Z')
        return 0;
    struct timespec since_boot, now;
    clock_gettime(CLOCK_BOOTTIME, &since_boot);
    clock_gettime(CLOCK_REALTIME, &now);
    long boot =
        (now.tv_sec - since_boot.tv_sec) * 1000000 + (now.tv_nsec - since_boot.tv_nsec) / 1000;
    return boot + fields.start_ticks * 1000000 / sysconf(_SC_CLK_TCK);
}

static string_list read_proc_strings(long pid, const char *name)
{
    string_list strings = {0};
    struct bytes content = read_file(proc_path(pid, name), LARGEST_PROC_FILE);
    for (size_t at = 0; at < content.size; at += strlen(content.data + at) + 1)
        PUSH(strings, content.data + at);
    return strings;
}

/* Turns a path from /proc into the one that the process itself would use. The kernel gives paths as
 * seen from our root where it can, so those of a chroot begin with its directory, `top`. */
static const char *path_in_its_root(const char *path, const char *top)
{
    if (!path)
        return NULL;
    path = ends_with(path, DELETED_SUFFIX) ? copy_text(path, strlen(path) - strlen(DELETED_SUFFIX))
                                           : path;
    if (equal(path, top))
        return "/";
    return top && strlen(top) > 1 && is_inside(path, top) ? path + strlen(top) : path;
}

/* Reads /proc/PID/maps backwards, which is the order of loading: the loader maps each file below
 * the one before. */
static void read_maps(struct live_process *process, const char *maps, const char *top)
{
    string_list lines = split(maps, "\n");
    struct map known = {0};
    if (ANY(line, lines, equal(trace_context_mapping(line), TRACE_UNIFIED_MEMORY)))
        EACH (line, lines)
            if (matches_any(trace_context_mapping(line), "[0-9]*"))
                add_context(&process->contexts,
                            NEW(struct context, .device_file = strchr(line, '/')));
    for (size_t i = lines.count; i--;) {
        const char *path = strchr(lines.items[i], '/'), *permissions = after(lines.items[i], " ");
        if (!path || !permissions || strlen(permissions) < 3)
            continue;
        process->is_mapping_gpu |= matches_any(path_in_its_root(path, top), GPU_DEVICES);
        if (permissions[2] == 'x' && !matches_any(path, "/dev/zero* /memfd:* /SYSV*") &&
            map_add(&known, path))
            PUSH(process->files,
                 NEW(struct mapped_file, path_in_its_root(replace_all(path, "\\012", "\n"), top),
                     ends_with(path, DELETED_SUFFIX)));
    }
}

/* Includes the mount namespace, since one directory may have different mounts in two roots. */
static const char *root_identity_of(long pid)
{
    struct stat top = {0};
    stat(proc_path(pid, "root/"), &top);
    return format("%lx %lx %s", top.st_dev, top.st_ino,
                  link_target(&this_machine, proc_path(pid, "ns/mnt")));
}

static const struct run_as *run_as_of(const struct live_process *process)
{
    const char *status = read_text(&this_machine, proc_path(process->pid, "status"));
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
    if (!path_exists(&this_machine, proc_path(pid, "stat")))
        return format(
            "there is no process %ld; it has ended, or its number is from inside a container", pid);
    if (!start_of_live_process(pid))
        return format("process %ld has ended", pid);
    if (error != EACCES && error != EPERM)
        return format("process %ld runs no program; it is a kernel thread, or is exiting", pid);
    return format("no permission to read process %ld; run cudatrace as its user, or as root", pid);
}

struct live_process *read_live_process(long pid, const char **error)
{
    errno = 0;
    const char *maps = read_file(proc_path(pid, "maps"), LARGEST_PROC_FILE).data,
               *program = maps ? link_target(&this_machine, proc_path(pid, "exe")) : NULL;
    if (!program) {
        *error = why_unreadable(pid, errno);
        return NULL;
    }
    const char *top = link_target(&this_machine, proc_path(pid, "root"));
    struct live_process *process =
        NEW(struct live_process, pid, start_of_live_process(pid), path_in_its_root(program, top),
            path_in_its_root(link_target(&this_machine, proc_path(pid, "cwd")), top),
            read_proc_strings(pid, "cmdline"), .root_identity = root_identity_of(pid));
    if (!equal(process->root_identity, root_identity_of(getpid())))
        process->root = proc_path(pid, "root");
    process->run_as = run_as_of(process);
    read_maps(process, maps, top);
    string_list entries = read_proc_strings(pid, "environ");
    process->overwrote_environment = ANY(entry, entries, !strchr(entry, '='));
    EACH (entry, entries)
        if (!process->overwrote_environment)
            PUSH(process->environment, NEW(struct variable, until(entry, "="), after(entry, "=")));
    return process;
}

/* Not every kernel lists children in /proc, so this reads the parent of every process. */
pid_list descendants_of(long pid)
{
    struct map children = {0};
    EACH (name, list_directory(&this_machine, "/proc")) {
        long number = leading_number(name);
        if (!number || number == getpid())
            continue;
        const char *parent = format("%ld", parent_of_live_process(number));
        pid_list *siblings = CACHED(&children, parent, NEW(pid_list, 0));
        PUSH(*siblings, NEW(long, number));
    }
    pid_list family = LIST_OF(pid_list, NEW(long, pid));
    for (size_t i = 0; i < family.count; i++) {
        pid_list *own = CACHED(&children, format("%ld", *family.items[i]), NEW(pid_list, 0));
        PUSH_ALL(family, *own);
        own->count = 0; /* so that a reused pid cannot make a cycle */
    }
    return (pid_list){family.items + 1, .count = family.count - 1};
}
