#include "run.h"

#include "next_definition.h"
#include "syscalls.h"
#include "text.h"

#include <sys/utsname.h>
#include <unistd.h>

/* The smaller size is tried first, because touching a large mapping may cost a huge page. */
#define USUAL_ENVIRONMENT_SIZE (256UL << 10)
#define LARGEST_ENVIRONMENT_SIZE (2UL << 20)
#define ENVIRONMENT_MAX_COUNT 16384
#define VARIABLES_SIZE (ENVIRONMENT_MAX_COUNT * sizeof(char *))

/* Exported by the cudatrace command alone. */
extern const char cudatrace_untraced __attribute__((weak, visibility("default")));

struct run run;
static char run_assignment[RUN_PATH_SIZE + 192]; /* empty where the run was inherited */

static struct startup_environment read_environment(size_t text_size)
{
    struct startup_environment read = {environ, scratch_map(text_size + VARIABLES_SIZE),
                                       text_size + VARIABLES_SIZE};
    char *text = read.memory;
    size_t length = text ? read_small_file("/proc/self/environ", text, text_size) : 0;
    if (length == text_size - 2 && text_size < LARGEST_ENVIRONMENT_SIZE) {
        startup_environment_free(read);
        return read_environment(LARGEST_ENVIRONMENT_SIZE);
    }
    if (length)
        read.variables = (char **)(text + text_size);
    for (size_t at = 0, count = 0; at < length && count < ENVIRONMENT_MAX_COUNT - 1;
         at += text_length(text + at) + 1)
        read.variables[count++] = text + at;
    return read;
}

struct startup_environment startup_environment_read(void)
{
    return read_environment(USUAL_ENVIRONMENT_SIZE);
}

void startup_environment_free(struct startup_environment environment)
{
    scratch_unmap(environment.memory, environment.size);
}

static const char *setting(char **environment, const char *name)
{
    const char *value = variable_in(environment, name);
    return value && *value ? value : NULL;
}

static bool is_switched_on(char **environment, const char *name)
{
    const char *value = setting(environment, name);
    return !value || !text_equal(value, "0");
}

static void read_settings(char **environment)
{
    static const char level_names[][8] = {"off", "summary", "live", "all"};
    const char *log = setting(environment, "CUDATRACE_LOG");
    run.log = LOG_LIVE;
    for (enum log_level level = LOG_OFF; log && level <= LOG_ALL; level++)
        if (text_equal(log, level_names[level]))
            run.log = level;

    run.wraps_driver = is_switched_on(environment, "CUDATRACE_DRIVER_CALLS");
    run.keeps_output = is_switched_on(environment, "CUDATRACE_OUTPUT");

    for (const char *name = TRACE_RANK_VARIABLES("\0") "\0"; *name; name = trace_next_name(name))
        run.is_rank = run.is_rank || setting(environment, name);

    const char *limit = setting(environment, "CUDATRACE_MAX_BYTES");
    run.max_bytes = limit ? parse_number(&limit, 10) : 0;
    if (!run.max_bytes)
        run.max_bytes = TRACE_DEFAULT_MAX_BYTES;
}

bool is_original_stderr(const struct stat *status)
{
    return run.began_on_this_host && status->st_dev == run.stderr_device &&
           status->st_ino == run.stderr_inode;
}

uint64_t root_identity(void)
{
    struct stat status;
    stat_path("/", &status, 0);
    return status.st_dev + status.st_ino;
}

static uint64_t take_field_number(const char **cursor)
{
    uint64_t number = parse_number(cursor, 10);
    *cursor += **cursor == ',';
    return number;
}

/* Parses an inherited CUDATRACE_RUN, whose fields trace.h lists. Returns false if the process
 * should begin a run of its own. */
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
    bool has_root = *cursor == '/';
    cursor += has_root;
    uint64_t root = has_root ? take_field_number(&cursor) : 0;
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
    run.root = run.began_on_this_host ? root : 0;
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

/* Makes this process the first of a run, and prepares the CUDATRACE_RUN that its children
 * inherit. */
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
    run.root = root_identity();

    put_text(&assignment, TRACE_RUN_VARIABLE "=");
    put_text(&assignment, run.id);
    put_bytes(&assignment, (const char[]){',', TRACE_OWNER_PRELOAD, ','}, 3);
    const uint64_t numbers[] = {run.stderr_device, run.stderr_inode, hash_text(0, chosen_directory),
                                run.root};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        put_number(&assignment, numbers[i]);
        put_bytes(&assignment, &",,/,"[i], 1);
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
    run.home_length = below_home && *below_home == '/' ? text_length(home) : 0;
    run.may_fall_back = !chosen_directory;
    const char *pid_in_id = text_find(run.id, "-");
    if (pid_in_id++ && run.began_on_this_host && !run.command_reports)
        run.first_pid = (long)parse_number(&pid_in_id, 10);
}

bool run_ready(void)
{
    enum { UNREAD, READING, READY };
    static int state;
    int found = __atomic_load_n(&state, __ATOMIC_ACQUIRE);
    if (found != UNREAD || !is_relocated() || !runs_on_glibc() || &cudatrace_untraced)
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

/* Counts the words from the end of the environment to the end of the auxiliary vector. */
static size_t words_behind(char **end)
{
    char **word = end;
    while (!*word) /* each variable that was unset has left a NULL */
        word++;
    while (*word)
        word += 2;
    return (size_t)(word + 2 - end);
}

void run_publish(int count, char **arguments)
{
    /* Not setenv: it allocates, and shells define their own, which must not run before main. */
    static char *small_block[192];
    if (!run_assignment[0])
        return;
    size_t variables = 0;
    for (; environ && environ[variables]; variables++) {
        if (variable_value(environ[variables], TRACE_RUN_VARIABLE)) {
            environ[variables] = run_assignment;
            return;
        }
    }
    /* Programs step from the environment to the arguments before it and the auxiliary vector behind
     * it, so the kernel's whole block is copied. */
    bool is_kernels = environ && environ == arguments + count + 1;
    size_t before = is_kernels ? (size_t)count + 2 : 0,
           behind = is_kernels ? words_behind(environ + variables) : 0;
    size_t size = (before + variables + 2 + behind) * sizeof(char *);
    char **block = size <= sizeof small_block ? small_block : scratch_map(size);
    if (!block)
        return;
    for (size_t i = 0; i < before + variables + behind; i++)
        block[i + (i >= before + variables)] = (environ - before)[i];
    block[before + variables] = run_assignment;
    environ = block + before;
}
