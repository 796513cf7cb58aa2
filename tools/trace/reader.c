#include "trace/reader.h"

#include "trace/records.h"

#include <cudatrace/trace.h>
#include <errno.h>

#define LARGEST_TRACE (1UL << 30)
#define RECORD_START "{\"v\":"

bool looks_like_trace(struct bytes content)
{
    return content.size >= strlen(RECORD_START) &&
           memcmp(content.data, RECORD_START, strlen(RECORD_START)) == 0;
}

struct trace *trace_parse(struct bytes content)
{
    struct reader reader = {.trace = NEW(struct trace, .size = (long)content.size)};
    bool has_record = false;
    for (const char *line = content.data, *end = line + content.size, *stop; line < end;
         line = stop + 1) {
        stop = or_else(memchr(line, '\n', (size_t)(end - line)), end);
        if (stop == line)
            continue;
        /* After a full disk, the next record follows half of one on the same line. */
        for (const char *next; (next = memmem(line + 1, (size_t)(stop - line - 1), RECORD_START,
                                              strlen(RECORD_START)));
             line = next)
            reader.trace->damaged_lines++;
        long version = read_record(&reader, line, (size_t)(stop - line));
        if (version > TRACE_FORMAT)
            return NEW(struct trace,
                       .error = format(
                           "it has trace format %ld, and this cudatrace reads up to %d; upgrade it",
                           version, TRACE_FORMAT));
        if (version > 0)
            has_record = true;
        else
            reader.trace->damaged_lines++;
    }
    const char *error = content.size ? "it is not a cudatrace trace" : "it is empty";
    return has_record ? reader.trace : NEW(struct trace, .error = error);
}

struct trace *trace_try_reading(const char *path, size_t offset)
{
    struct bytes content = map_file(path);
    if (!content.data)
        return NEW(struct trace, path, .error = strerror(errno));
    offset = offset < content.size ? offset : 0;
    struct trace *trace =
        content.size > LARGEST_TRACE
            ? NEW(struct trace, .error = "it is larger than the limit of 1 GiB")
            : trace_parse((struct bytes){content.data + offset, content.size - offset});
    unmap_file(content);
    trace->path = path;
    trace->first_pid = leading_number(after(base_name(path), "-"));
    return trace;
}

struct trace *trace_read(const char *path, size_t offset)
{
    struct trace *trace = trace_try_reading(path, offset);
    if (trace->error)
        fail("cannot read %s: %s", path, trace->error);
    return trace;
}
