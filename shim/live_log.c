#include "live_log.h"

#include "record.h"
#include "seen.h"
#include "system.h"
#include "trace_file.h"

#include <unistd.h>

bool stderr_is_the_users(void)
{
    struct stat status = {0};
    return run.began_on_this_host && SYSCALL(SYS_fstat, STDERR_FILENO, &status) == 0 &&
           status.st_dev == run.stderr_device && status.st_ino == run.stderr_inode;
}

void put_report_command(struct buffer *line, char *path)
{
    put_text(line, "cudatrace report '");
    for (char *part = path, *end = path; part; end++) {
        char letter = *end;
        if (letter && letter != '\'')
            continue;
        *end = '\0';
        put_printable(line, part);
        *end = letter;
        put_text(line, letter ? "'\\''" : "'\n");
        part = letter ? end + 1 : NULL;
    }
}

static void put_greeting(struct buffer *line)
{
    char path[RUN_PATH_SIZE];
    if (!trace_find_path(path)) {
        put_text(line,
                 "cudatrace: no trace can be written; set CUDATRACE_DIR to a writable directory\n");
        return;
    }
    put_text(line, "cudatrace: read this trace later with: ");
    put_report_command(line, path);
}

/* `parts` ends in NULL. */
static void print_line(enum log_level level, const char *const *parts)
{
    static bool greeted;
    if (run.log < level || !stderr_is_the_users())
        return;
    struct buffer line = records_open();
    if (level >= LOG_LIVE && !__atomic_exchange_n(&greeted, true, __ATOMIC_RELAXED))
        put_greeting(&line);
    put_text(&line, "cudatrace: ");
    for (; *parts; parts++)
        put_printable(&line, *parts);
    put_text(&line, "\n");
    if (!line.overflowed)
        write_to_stderr(line.data, line.length);
    records_discard(&line);
}

void log_asked(const char *name)
{
    print_line(LOG_LIVE, (const char *[]){"opening ", name, NULL});
}

void log_loaded(const char *path)
{
    /* "libcublas.so.12" names an interface; only a longer name, "12.4.5.8", gives a version. */
    const char *suffix = text_find(file_name_of(path), ".so.");
    const char *dot = suffix ? text_find(suffix + 4, ".") : NULL;
    bool has_version = dot && text_find(dot + 1, ".");
    print_line(LOG_LIVE, (const char *[]){"loaded ", path, has_version ? " (version " : NULL,
                                          has_version ? suffix + 4 : NULL, ")", NULL});
}

void log_failed(const char *error)
{
    if (see_event(hash_text('e', error)) == SEEN_FIRST)
        print_line(LOG_LIVE, (const char *[]){"failed ", error, NULL});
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
