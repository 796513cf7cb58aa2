/* Hooks each function that writes to standard error. glibc's stdio does not reach the hook on
 * write, so each family of functions has its own. The real function always does the writing. */
#define __NO_INLINE__ 1 /* or the headers would define some of the hooks */
#include "stderr_hooks.h"

#include "next_definition.h"
#include "process.h"
#include "pytest_report.h"
#include "run.h"
#include "stderr_copy.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/uio.h>
#include <unistd.h>

#undef fwrite_unlocked
#undef putc

#define NOT_FORTIFIED (-1)
#define UNBUFFERED 0x2 /* among a FILE's flags */
#define LINE_SIZE 512  /* little enough for a signal's stack */

int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments);
int __vdprintf_chk(int descriptor, int level, const char *format, va_list arguments);
int __vsnprintf_chk(char *text, size_t size, int level, size_t room, const char *format,
                    va_list arguments);
_Noreturn void __assert_fail(const char *test, const char *file, unsigned line,
                             const char *function);

static enum { UNDECIDED, NOT_COPYING, COPYING } state;

static const FILE *copied_stream; /* a program may point stderr at a log of its own later */

/* C cannot pass a variable list on as it came. So entry.S jumps straight to `next`, unless the low
 * half of the first argument is that of `copied`. */
struct bypass {
    void *next;
    uintptr_t copied;
};
INTERNAL struct bypass bypass_fprintf, bypass___fprintf_chk, bypass_dprintf, bypass___dprintf_chk;

static void set_bypass(struct bypass *bypass, const char *name, uintptr_t copied)
{
    /* Another library's function of that name must get the very call that the program made. */
    void *next = find_next(name, false);
    bypass->copied = state == COPYING && !next_is_foreign(name) ? copied : UINTPTR_MAX;
    __atomic_store_n(&bypass->next, next ? next : (void *)missing_function, __ATOMIC_RELEASE);
}

void start_copying_stderr(void)
{
    if (state != UNDECIDED || !run_ready())
        return;
    if (run.keeps_output) {
        copied_stream = stderr;
        stderr_copy_begin();
    }
    state = run.keeps_output ? COPYING : NOT_COPYING;
    bypass_fprintf.next = bypass___fprintf_chk.next = NULL;
    bypass_dprintf.next = bypass___dprintf_chk.next = NULL;
}

/* entry.S calls this where it finds no `next`. */
INTERNAL void set_bypasses(void)
{
    start_copying_stderr();
    set_bypass(&bypass_fprintf, "fprintf", (uintptr_t)copied_stream);
    set_bypass(&bypass___fprintf_chk, "__fprintf_chk", (uintptr_t)copied_stream);
    set_bypass(&bypass_dprintf, "dprintf", STDERR_FILENO);
    set_bypass(&bypass___dprintf_chk, "__dprintf_chk", STDERR_FILENO);
}

static inline bool is_copying(void)
{
    if (__builtin_expect(state == UNDECIDED, 0))
        start_copying_stderr();
    return state == COPYING;
}

static inline bool is_copied(const FILE *stream)
{
    return is_copying() && stream == copied_stream;
}

static __attribute__((noinline)) ssize_t write_and_copy(const void *text, size_t length)
{
    ssize_t written = NEXT(write)(STDERR_FILENO, text, length);
    if (written > 0 && is_copying())
        stderr_copy_add(text, (size_t)written);
    return written;
}

static __attribute__((noinline)) ssize_t write_pytest_output(const void *text, size_t length)
{
    ssize_t written = NEXT(write)(STDOUT_FILENO, text, length);
    if (written > 0 && is_copying())
        pytest_report_add(text, (size_t)written);
    return written;
}

EXPORTED ssize_t write(int descriptor, const void *text, size_t length)
{
    if (descriptor == STDOUT_FILENO && is_pytest)
        return write_pytest_output(text, length);
    return descriptor == STDERR_FILENO ? write_and_copy(text, length)
                                       : NEXT(write)(descriptor, text, length);
}

EXPORTED ssize_t writev(int descriptor, const struct iovec *parts, int count)
{
    if (descriptor != STDERR_FILENO || !is_copying())
        return NEXT(writev)(descriptor, parts, count);
    ssize_t written = NEXT(writev)(descriptor, parts, count);
    for (size_t left = written > 0 ? (size_t)written : 0; left && count--; parts++) {
        size_t length = parts->iov_len < left ? parts->iov_len : left;
        if (length)
            stderr_copy_add(parts->iov_base, length);
        left -= length;
    }
    return written;
}

#define DEFINE_PUTS(name)                                                                          \
    EXPORTED int name(const char *text, FILE *stream)                                              \
    {                                                                                              \
        if (is_copied(stream) && *text)                                                            \
            stderr_copy_add(text, GLIBC(strlen)(text));                                            \
        return NEXT(name)(text, stream);                                                           \
    }

#define DEFINE_WRITE(name)                                                                         \
    EXPORTED size_t name(const void *items, size_t size, size_t count, FILE *stream)               \
    {                                                                                              \
        if (!is_copied(stream))                                                                    \
            return NEXT(name)(items, size, count, stream);                                         \
        size_t written = NEXT(name)(items, size, count, stream);                                   \
        if (written && size)                                                                       \
            stderr_copy_add(items, size *written);                                                 \
        return written;                                                                            \
    }

static __attribute__((noinline)) void keep_letter(int letter)
{
    stderr_copy_add(&(char){(char)letter}, 1);
}

#define DEFINE_PUTC(name)                                                                          \
    EXPORTED int name(int letter, FILE *stream)                                                    \
    {                                                                                              \
        if (is_copied(stream))                                                                     \
            keep_letter(letter);                                                                   \
        return NEXT(name)(letter, stream);                                                         \
    }

int _IO_putc(int letter, FILE *stream); /* putc, before glibc 2.28 */

DEFINE_PUTS(fputs)
DEFINE_PUTS(fputs_unlocked)
DEFINE_WRITE(fwrite)
DEFINE_WRITE(fwrite_unlocked)
DEFINE_PUTC(fputc)
DEFINE_PUTC(putc)
DEFINE_PUTC(_IO_putc)
DEFINE_PUTC(fputc_unlocked)
DEFINE_PUTC(putc_unlocked)

/* The inline putc_unlocked calls this for an unbuffered stream. */
EXPORTED int __overflow(FILE *stream, int letter)
{
    if (is_copied(stream) && letter != EOF)
        keep_letter(letter);
    return NEXT(__overflow)(stream, letter);
}

/* As vsnprintf, but leaves the arguments and errno as they were, for the real call. */
static int format_into(char *text, size_t size, int level, const char *format, va_list arguments)
{
    int saved_errno = errno;
    va_list copy;
    va_copy(copy, arguments);
    int length = level == NOT_FORTIFIED
                     ? GLIBC(vsnprintf)(text, size, format, copy)
                     : GLIBC(__vsnprintf_chk)(text, size, level, size, format, copy);
    va_end(copy);
    errno = saved_errno;
    return length;
}

/* Formats into mapped memory, for a line that may be too long for the stack. */
static void keep_formatted(int level, const char *format, va_list arguments)
{
    int length = format_into(NULL, 0, level, format, arguments);
    size_t size = (size_t)length + 1;
    char *text = length > 0 ? scratch_map(size) : NULL;
    if (text && format_into(text, size, level, format, arguments) == length)
        stderr_copy_add(text, (size_t)length);
    scratch_unmap(text, size);
}

static bool stdio_is_glibcs(void)
{
    static enum { UNKNOWN, NO, YES } answer;
    if (answer == UNKNOWN)
        answer = next_is_foreign("vfprintf") || next_is_foreign("__vfprintf_chk") ||
                         next_is_foreign("fwrite")
                     ? NO
                     : YES;
    return answer == YES;
}

static int print(FILE *stream, int level, const char *format, va_list arguments)
{
    if (is_copied(stream)) {
        /* glibc does the same for an unbuffered stream: it formats first, and writes once. */
        char line[LINE_SIZE];
        int length = format_into(line, sizeof line, level, format, arguments);
        bool fits = length > 0 && length < LINE_SIZE;
        if (fits)
            stderr_copy_add(line, (size_t)length);
        else if (length > 0)
            keep_formatted(level, format, arguments);
        if (fits && (stream->_flags & UNBUFFERED) && stdio_is_glibcs())
            return NEXT(fwrite)(line, (size_t)length, 1, stream) ? length : -1;
    }
    return level == NOT_FORTIFIED ? NEXT(vfprintf)(stream, format, arguments)
                                  : NEXT(__vfprintf_chk)(stream, level, format, arguments);
}

static int print_to_descriptor(int descriptor, int level, const char *format, va_list arguments)
{
    if (descriptor == STDERR_FILENO && is_copying())
        keep_formatted(level, format, arguments);
    return level == NOT_FORTIFIED ? NEXT(vdprintf)(descriptor, format, arguments)
                                  : NEXT(__vdprintf_chk)(descriptor, level, format, arguments);
}

/* `copying_NAME` is where entry.S sends a call that it does not pass on. */
#define DEFINE_PRINTF(name, list_name, print, target_type, level, ...)                             \
    EXPORTED int list_name(target_type target, __VA_ARGS__, va_list arguments)                     \
    {                                                                                              \
        return print(target, level, format, arguments);                                            \
    }                                                                                              \
    INTERNAL int copying_##name(target_type target, __VA_ARGS__, ...)                              \
    {                                                                                              \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        int result = print(target, level, format, arguments);                                      \
        va_end(arguments);                                                                         \
        return result;                                                                             \
    }

DEFINE_PRINTF(fprintf, vfprintf, print, FILE *, NOT_FORTIFIED, const char *format)
DEFINE_PRINTF(__fprintf_chk, __vfprintf_chk, print, FILE *, level, int level, const char *format)
DEFINE_PRINTF(dprintf, vdprintf, print_to_descriptor, int, NOT_FORTIFIED, const char *format)
DEFINE_PRINTF(__dprintf_chk, __vdprintf_chk, print_to_descriptor, int, level, int level,
              const char *format)

static void keep_message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    keep_formatted(NOT_FORTIFIED, format, arguments);
    va_end(arguments);
}

EXPORTED void perror(const char *subject)
{
    if (is_copying())
        keep_message("%s%s%m\n", subject ? subject : "", subject && *subject ? ": " : "");
    NEXT(perror)(subject);
}

/* glibc prints and aborts from here without passing another hook. */
EXPORTED void __assert_fail(const char *test, const char *file, unsigned line, const char *function)
{
    if (is_copying()) {
        keep_message("%s:%u: %s: Assertion `%s' failed.\n", file, line, function, test);
        if (process_is_registered() ||
            (stderr_copy_is_pending() && process_register(PRIORITY_MEDIUM)))
            process_flush();
    }
    NEXT(__assert_fail)(test, file, line, function);
    __builtin_unreachable();
}

/* A program sets these two options before it installs a seccomp filter. The filter may allow write,
 * but kill for the shim's own system calls, so copying stops here. */
EXPORTED int prctl(int option, ...)
{
    va_list rest;
    unsigned long words[4];
    va_start(rest, option);
    for (size_t i = 0; i < 4; i++)
        words[i] = va_arg(rest, unsigned long);
    va_end(rest);
    if ((option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) && is_copying() &&
        stderr_copy_end())
        state = NOT_COPYING;
    return NEXT(prctl)(option, words[0], words[1], words[2], words[3]);
}
