#include "run.h"

#include "system.h"
#include "text.h"

#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ENVIRONMENT_TEXT_SIZE (2UL << 20)
#define ENVIRONMENT_MAX_COUNT 16384
#define ENVIRONMENT_SIZE (ENVIRONMENT_TEXT_SIZE + ENVIRONMENT_MAX_COUNT * sizeof(char *))

/* Exported by the cudatrace command alone. */
extern const char cudatrace_untraced __attribute__((weak, visibility("default")));

struct run run;
static char run_assignment[RUN_PATH_SIZE + 160]; /* empty where the run was inherited */

struct startup_environment startup_environment_read(void)
{
    char *text = scratch_map(ENVIRONMENT_SIZE);
    if (text) /* or the first touch may cost a 2 MB page */
        SYSCALL(SYS_madvise, text, ENVIRONMENT_SIZE, MADV_NOHUGEPAGE);
    size_t length = text ? read_small_file("/proc/self/environ", text, ENVIRONMENT_TEXT_SIZE) : 0;
    if (!length)
        return (struct startup_environment){environ, text};
    char **variables = (char **)(text + ENVIRONMENT_TEXT_SIZE);
    size_t count = 0;
    for (char *next = text; next < text + length && count < ENVIRONMENT_MAX_COUNT - 1;
         next += text_length(next) + 1)
        variables[count++] = next;
    return (struct startup_environment){variables, text};
}

void startup_environment_free(struct startup_environment environment)
{
    scratch_unmap(environment.memory, ENVIRONMENT_SIZE);
}

static const char *setting(char **environment, const char *name)
{
    const char *value = variable_in(environment, name);
    return value && *value ? value : NULL;
}

static void read_settings(char **environment)
{
    static const char level_names[][8] = {"off", "summary", "live", "all"};
    const char *log = setting(environment, "CUDATRACE_LOG");
    run.log = LOG_LIVE;
    for (enum log_level level = LOG_OFF; log && level <= LOG_ALL; level++)
        if (text_equal(log, level_names[level]))
            run.log = level;

    const char *driver_calls = setting(environment, "CUDATRACE_DRIVER_CALLS");
    run.wraps_driver = !driver_calls || !text_equal(driver_calls, "0");

    const char *limit = setting(environment, "CUDATRACE_MAX_BYTES");
    run.max_bytes = limit ? parse_number(&limit, 10) : 0;
    if (!run.max_bytes)
        run.max_bytes = TRACE_DEFAULT_MAX_BYTES;
}

static uint64_t take_field_number(const char **cursor)
{
    uint64_t number = parse_number(cursor, 10);
    *cursor += **cursor == ',';
    return number;
}

static bool join_run(const char *value, const char *chosen_directory)
{
    const char *cursor = value;
    while ((*cursor >= '0' && *cursor <= '9') || *cursor == '-')
        cursor++;
    size_t id_length = (size_t)(cursor - value);
    if (!id_length || cursor[0] != ',' || !cursor[1] || cursor[2] != ',')
        return false;
    char owner = cursor[1];
    cursor += 3;
    run.stderr_device = take_field_number(&cursor);
    run.stderr_inode = take_field_number(&cursor);
    uint64_t setting_hash = take_field_number(&cursor);
    const char *after_host = trace_after_prefix(cursor, run.host);
    const char *separator = text_find(cursor, ",");
    /* Whoever names another directory wants a run of their own. */
    bool moved = chosen_directory && setting_hash != hash_text(0, chosen_directory);
    if (!separator || (moved && owner == TRACE_OWNER_PRELOAD))
        return false;

    struct buffer id = BUFFER_OVER(run.id), directory = BUFFER_OVER(run.directory);
    put_bytes(&id, value, id_length);
    put_text(&directory, separator + 1);
    run.began_on_this_host = after_host == separator;
    run.command_reports = owner != TRACE_OWNER_PRELOAD;
    if (owner == TRACE_OWNER_QUIET_COMMAND)
        run.log = run.log == LOG_OFF ? LOG_OFF : LOG_SUMMARY;
    return !id.overflowed && !directory.overflowed;
}

static void choose_directory(char **environment, const char *chosen_directory)
{
    struct buffer directory = BUFFER_OVER(run.directory);
    const char *state = setting(environment, "XDG_STATE_HOME");
    const char *home = setting(environment, "HOME");
    if (chosen_directory) {
        if (*chosen_directory != '/' &&
            SYSCALL(SYS_getcwd, run.directory, sizeof run.directory) > 0) {
            directory.length = text_length(run.directory);
            put_text(&directory, "/");
        }
        put_text(&directory, chosen_directory);
    } else if (state && *state == '/') {
        put_text(&directory, state);
        put_text(&directory, "/cudatrace");
    } else if (home && *home == '/') {
        put_text(&directory, home);
        put_text(&directory, "/.local/state/cudatrace");
    }
    if (directory.overflowed || !directory.length)
        run.directory[0] = '\0';
}

static void begin_run(char **environment, const char *chosen_directory)
{
    struct buffer id = BUFFER_OVER(run.id), assignment = BUFFER_OVER(run_assignment);
    put_number(&id, run.image);
    put_text(&id, "-");
    put_number(&id, (uint64_t)run.pid);
    choose_directory(environment, chosen_directory);

    struct stat status = {0};
    SYSCALL(SYS_fstat, STDERR_FILENO, &status);
    run.stderr_device = status.st_dev;
    run.stderr_inode = status.st_ino;
    run.began_on_this_host = true;
    run.command_reports = false;

    put_text(&assignment, TRACE_RUN_VARIABLE "=");
    put_text(&assignment, run.id);
    put_bytes(&assignment, (const char[]){',', TRACE_OWNER_PRELOAD, ','}, 3);
    const uint64_t numbers[] = {run.stderr_device, run.stderr_inode,
                                hash_text(0, chosen_directory)};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        put_number(&assignment, numbers[i]);
        put_text(&assignment, ",");
    }
    put_text(&assignment, run.host);
    put_text(&assignment, ",");
    put_text(&assignment, run.directory);
}

static void identify_run(char **environment)
{
    struct utsname names = {0};
    SYSCALL(SYS_uname, &names);
    put_text(&BUFFER_OVER(run.host), names.nodename);
    trace_clean_host_name(run.host);
    run.image = now_nanoseconds();
    run.pid = current_pid();
    run.parent = SYSCALL(SYS_getppid);
    read_settings(environment);

    const char *inherited = setting(environment, TRACE_RUN_VARIABLE);
    const char *chosen_directory = setting(environment, "CUDATRACE_DIR");
    if (!inherited || !join_run(inherited, chosen_directory))
        begin_run(environment, chosen_directory);

    const char *home = setting(environment, "HOME");
    const char *below_home = home ? trace_after_prefix(run.directory, home) : NULL;
    run.kept_length = below_home && *below_home == '/' ? text_length(home) : 0;
    run.may_fall_back = !chosen_directory;
}

bool run_ready(void)
{
    enum { UNREAD, READING, READY };
    static int state;
    int found = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    if (found != UNREAD || &cudatrace_untraced)
        return found == READY;
    if (!__atomic_compare_exchange_n(&state, &found, READING, false, __ATOMIC_ACQUIRE,
                                     __ATOMIC_ACQUIRE))
        return found == READY;

    if (environ) {
        identify_run(environ);
    } else { /* preinit functions run before libc sets environ */
        struct startup_environment startup = startup_environment_read();
        identify_run(startup.variables);
        startup_environment_free(startup);
    }
    __atomic_store_n(&state, READY, __ATOMIC_RELEASE);
    return true;
}

void run_publish(void)
{
    /* Not setenv: it allocates, and shells define their own, which must not run before main. */
    static char *small_environment[128];
    if (!run_assignment[0])
        return;
    size_t count = 0;
    for (; environ && environ[count]; count++) {
        if (variable_value(environ[count], TRACE_RUN_VARIABLE)) {
            environ[count] = run_assignment;
            return;
        }
    }
    size_t size = (count + 2) * sizeof(char *);
    char **extended = size <= sizeof small_environment ? small_environment : scratch_map(size);
    if (!extended)
        return;
    for (size_t i = 0; i < count; i++)
        extended[i] = environ[i];
    extended[count] = run_assignment;
    environ = extended;
}
