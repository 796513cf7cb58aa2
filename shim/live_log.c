#include "live_log.h"

#include "record.h"
#include "seen_hashes.h"
#include "syscalls.h"
#include "trace_file.h"
#include "wheel_version.h"

#include <unistd.h>

#define LINES_FOR_ANY_LIBRARY 3
#define WIDEST_LINE 120

bool stderr_is_original(void)
{
    struct stat status = {0};
    return SYSCALL(SYS_fstat, STDERR_FILENO, &status) == 0 && is_original_stderr(&status);
}

void put_report_command(struct buffer *line, const char *path)
{
    put_text(line, "cudatrace report ");
    put_shell_quoted(line, path);
    put_text(line, "\n");
}

static void put_trace_notice(struct buffer *line)
{
    char path[RUN_PATH_SIZE];
    if (!trace_find_path(path)) {
        put_text(line, "cudatrace: no trace can be written; set CUDATRACE_DIR to ");
        put_text(line, trace_has_other_owner(path)
                           ? "a file system that does not give your files another owner\n"
                           : "a writable directory\n");
        return;
    }
    static const char usual[] = "cudatrace: read this trace later with: ",
                      terse[] = "cudatrace: later: ";
    size_t command = text_length("cudatrace report ''") + text_length(path);
    bool must_be_terse =
        command + sizeof usual - 1 > WIDEST_LINE && command + sizeof terse - 1 <= WIDEST_LINE;
    put_text(line, must_be_terse ? terse : usual);
    put_report_command(line, path);
}

/* Prints the command that reads the trace, once for each program. */
static void name_trace(void)
{
    static bool is_done;
    if (run.log < LOG_LIVE || __atomic_load_n(&is_done, __ATOMIC_RELAXED) ||
        !stderr_is_original() || __atomic_exchange_n(&is_done, true, __ATOMIC_RELAXED))
        return;
    struct buffer line = records_open();
    put_trace_notice(&line);
    if (!line.overflowed)
        write_to_stderr(line.data, line.length);
    records_discard(&line);
}

/* `parts` ends in NULL. */
static void print_line(enum log_level level, const char *const *parts)
{
    if (run.log < level || !stderr_is_original())
        return;
    if (level >= LOG_LIVE)
        name_trace();
    struct buffer line = records_open();
    put_text(&line, "cudatrace: ");
    for (; *parts; parts++)
        put_printable(&line, *parts);
    put_text(&line, "\n");
    if (!line.overflowed)
        write_to_stderr(line.data, line.length);
    records_discard(&line);
}

/* Only the libraries that bug reports ask about always get a line. A framework loads twenty more,
 * which the report lists. */
static bool is_main_library(const char *path)
{
    static const char names[][16] = {"libcuda.so", "libcudart.so", "libcublas.so", "libcudnn.so"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (trace_after_prefix(file_name_of(path), names[i]))
            return true;
    return false;
}

static bool is_sublibrary(const char *path)
{
    return text_find(file_name_of(path), "libcudnn_") ||
           text_find(file_name_of(path), "libcublasLt");
}

/* The log level at which a library gets a line. The first few lines may be about any CUDA
 * library. */
static enum log_level level_for(const char *path)
{
    static unsigned lines;
    if (!is_main_library(path) &&
        (is_sublibrary(path) || __atomic_load_n(&lines, __ATOMIC_RELAXED) >= LINES_FOR_ANY_LIBRARY))
        return LOG_ALL;
    __atomic_add_fetch(&lines, 1, __ATOMIC_RELAXED);
    return LOG_LIVE;
}

/* Shortens a path to begin at site-packages. The report says which environment that is. */
static const char *from_site_packages(const char *path)
{
    const char *site = text_find(path, "/site-packages/");
    return site ? site + 1 : path;
}

/* A load gets one live line, when it has loaded or failed. If it never returns, the trace has its
 * name, so the command that reads the trace is printed before the load begins. */
void log_requested(const char *name)
{
    name_trace();
    print_line(LOG_ALL, (const char *[]){"opening ", from_site_packages(name), NULL});
}

void log_loaded(const char *path)
{
    enum log_level level = level_for(path);
    if (run.log < level)
        return;
    /* "libcublas.so.12" names an interface; only a longer name, "12.4.5.8", gives a version. */
    const char *suffix = text_find(file_name_of(path), ".so.");
    const char *dot = suffix ? text_find(suffix + 4, ".") : NULL;
    char text[32] = "";
    struct buffer version = BUFFER_OVER(text);
    if (dot && text_find(dot + 1, "."))
        put_text(&version, suffix + 4);
    else
        put_wheel_version(&version, path);
    print_line(level, (const char *[]){"loaded ", from_site_packages(path),
                                       *text ? " (version " : NULL, text, ")", NULL});
}

/* Healthy programs have these failures: cuDNN first asks for each sublibrary by its full version,
 * and NCCL looks for plug-ins. */
static bool is_routine_miss(const char *error)
{
    const char *suffix = trace_after_prefix(error, "libcudnn_") ? text_find(error, ".so.") : NULL;
    if (suffix) {
        suffix += 4;
        parse_number(&suffix, 10);
    }
    return (suffix && *suffix == '.') || trace_after_prefix(error, "libnccl-");
}

void log_failed(const char *error)
{
    if (dedup_event(hash_text('e', error)) == SEEN_FIRST)
        print_line(is_routine_miss(error) ? LOG_ALL : LOG_LIVE,
                   (const char *[]){"failed ", error, NULL});
}

/* Each runtime in a process calls cuInit, and the driver's log reports the same call again. */
void log_failed_init(int status)
{
    enum { NO_DEVICE = 100 };
    if (dedup_event(hash_number('I', (uint64_t)status)) != SEEN_FIRST)
        return;
    char number[24];
    put_number(&BUFFER_OVER(number), (unsigned)status);
    print_line(LOG_LIVE, (const char *[]){"failed cuInit: error ", number,
                                          status == NO_DEVICE ? " (no device)" : "",
                                          ", so this process cannot use a GPU", NULL});
}

void log_lookup(const char *library, const char *symbol, bool found)
{
    print_line(LOG_ALL,
               (const char *[]){found ? "found  " : "missed ", symbol, " in ", library, NULL});
}

void log_notice(const char *message)
{
    print_line(LOG_SUMMARY, (const char *[]){message, NULL});
}
