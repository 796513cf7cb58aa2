/* The trace format: all that the shim and the command share. docs/formats.md lists the records.
 * Nothing here may call libc, because the shim includes it. */
#ifndef CUDATRACE_TRACE_H
#define CUDATRACE_TRACE_H

#include "libraries.h"
#include "variables.h"

#include <stdbool.h>
#include <stddef.h>

#define TRACE_FORMAT 1
#define TRACE_SUFFIX ".jsonl"
#define TRACE_DEFAULT_MAX_BYTES (64UL << 20)
#define TRACE_FALLBACK_PREFIX "/tmp/cudatrace-" /* and the user id; for a home that is unusable */
/* In that directory, TRACE.pending has the records that are yet to be moved to a slow trace.
 * Whoever writes or moves them holds an flock on it. */
#define TRACE_PENDING_SUFFIX ".pending"
/* In this directory, TRACE.PID has a JIT's latest records, up to a NUL. That process holds an flock
 * on it while it lives. */
#define TRACE_BATCH_PREFIX "/dev/shm/cudatrace-" /* and the user id */
#define TRACE_REPORT_DEADLINE_SECONDS 20
/* Tells the report at exit where in the trace its process begins. */
#define TRACE_OFFSET_VARIABLE "CUDATRACE_OFFSET"

#define TRACE_RUNS_KEPT 50
#define TRACE_PRUNE_SLACK 10 /* so that most runs prune nothing, and read nothing to decide */
/* Where more traces than that had to be kept, the size of this file is their number. */
#define TRACE_KEPT_FILE ".cudatrace-kept"

/* Its value is "ID,OWNER,STDERR_DEVICE,STDERR_INODE,SETTING_HASH,HOST,DIRECTORY". The hash may be
 * followed by "/ROOT", the device of the run's root directory plus its inode. */
#define TRACE_RUN_VARIABLE "CUDATRACE_RUN"
#define TRACE_OWNER_PRELOAD 'p'
#define TRACE_OWNER_COMMAND 'c'
#define TRACE_OWNER_QUIET_COMMAND 'q' /* stderr is kept for a JSON, Markdown or HTML report */

/* JSON holds only Unicode, so a byte B that is not part of UTF-8 text is stored as U+F700 + B. */
#define TRACE_RAW_BYTE_BASE 0xF700U

/* The only variables that reach a trace or a bundle. Each name ends in a NUL. */
#define TRACE_VARIABLES TRACE_VARIABLE_TABLE(TRACE_NAMES_OF_ROW, TRACE_NAMES_OF_ROW, "\0")
#define TRACE_NAMES_OF_ROW(names, roles) names "\0"

/* Those of them whose changes inside a process are recorded, as the elements of an array. */
#define TRACE_WATCHED_VARIABLES TRACE_VARIABLE_TABLE(TRACE_SKIP_ROW, TRACE_ELEMENT_OF_ROW, "")
#define TRACE_SKIP_ROW(names, roles)
#define TRACE_ELEMENT_OF_ROW(name, roles) name,

/* What follows "lib" in the name of a CUDA library. A final '*' admits the library's parts. */
#define TRACE_CUDA_STEMS TRACE_LIBRARIES(TRACE_STEMS_OF_ROW, TRACE_STEM)
#define TRACE_STEMS_OF_ROW(stems, ...) stems
#define TRACE_STEM(stem) stem "\0"

static inline const char *trace_next_name(const char *name)
{
    while (*name)
        name++;
    return name + 1;
}

static inline const char *trace_after_prefix(const char *text, const char *prefix)
{
    for (; *prefix; prefix++, text++)
        if (*text != *prefix)
            return NULL;
    return text;
}

/* Skips the "-1a2b3c4d" that auditwheel adds to the libraries that it copies into a wheel. */
static inline const char *trace_after_wheel_hash(const char *text)
{
    if (*text != '-')
        return text;
    for (int i = 1; i <= 8; i++)
        if (!((text[i] >= '0' && text[i] <= '9') || (text[i] >= 'a' && text[i] <= 'f')))
            return text;
    return text + 9;
}

/* True if `name` starts with the file name of a CUDA library. */
static inline bool trace_is_cuda_name(const char *name)
{
    name = trace_after_prefix(name, "lib");
    if (!name)
        return false;
    for (const char *stem = TRACE_CUDA_STEMS; *stem; stem = trace_next_name(stem)) {
        const char *rest = name, *wanted = stem;
        while (*wanted && *wanted == *rest)
            wanted++, rest++;
        if (*wanted == '*')
            while (*rest && *rest != '.' && *rest != '/' && *rest != ' ')
                rest++;
        else if (*wanted)
            continue;
        rest = trace_after_wheel_hash(rest);
        if (trace_after_prefix(rest, ".so") || trace_after_prefix(rest, ".alt.so"))
            return true;
    }
    return false;
}

static inline unsigned trace_code_point(const char *text, size_t length)
{
    unsigned point = (unsigned char)*text & (length > 1 ? 0xFFU >> (length + 1) : 0xFFU);
    for (size_t i = 1; i < length; i++)
        point = point << 6 | ((unsigned char)text[i] & 0x3FU);
    return point;
}

/* The length of the character at `text`, or 0 if its first byte must be stored as a raw byte. */
static inline size_t trace_utf8_length(const char *text)
{
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC2 || bytes[0] > 0xF4)
        return 0;
    size_t length = bytes[0] < 0xE0 ? 2 : bytes[0] < 0xF0 ? 3 : 4;
    for (size_t i = 1; i < length; i++)
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
    unsigned point = trace_code_point(text, length);
    bool overlong = (length == 3 && point < 0x800) || (length == 4 && point < 0x10000);
    bool reserved = (point >= 0xD800 && point <= 0xDFFF) || point > 0x10FFFF ||
                    (point >= TRACE_RAW_BYTE_BASE + 0x80 && point <= TRACE_RAW_BYTE_BASE + 0xFF);
    return overlong || reserved ? 0 : length;
}

/* The same, but also 0 for a control, a line separator or a mark that changes the direction of
 * writing: those must not reach a terminal or a page. */
static inline size_t trace_printable_length(const char *text)
{
    size_t length = trace_utf8_length(text);
    unsigned point = trace_code_point(text, length);
    bool is_control = point < ' ' || (point >= 0x7F && point < 0xA0);
    bool moves_text = point == 0x061C || point == 0x200E || point == 0x200F ||
                      (point >= 0x2028 && point <= 0x202E) || (point >= 0x2066 && point <= 0x2069);
    return is_control || moves_text ? 0 : length;
}

/* A context maps /dev/nvidia-uvm, and its GPU's /dev/nvidiaN, shared and for reading and writing.
 * cuInit alone maps neither in that way (measured with driver 580). For such a line of
 * /proc/PID/maps, this returns what follows "/dev/nvidia"; otherwise NULL. */
#define TRACE_UNIFIED_MEMORY "-uvm"
static inline const char *trace_context_mapping(const char *line)
{
    while (*line && *line != ' ')
        line++;
    if (!trace_after_prefix(line, " rw-s "))
        return NULL;
    while (*line && *line != '/')
        line++;
    return trace_after_prefix(line, "/dev/nvidia");
}

/* Host names become part of a file name. */
static inline void trace_clean_host_name(char *name)
{
    for (; *name; name++)
        if (*name <= ' ' || *name == '/' || *name == ',' || *name == '"' || *name == '\\')
            *name = '_';
}

#endif
