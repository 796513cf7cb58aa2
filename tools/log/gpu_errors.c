#include "log/gpu_errors.h"

#include "base/pattern.h"
#include "log/decode.h"
#include "log/failure.h"
#include "log/scan.h"

/* True if the words that give the line its topic are only in code that a traceback quotes. The line
 * is at `offset` in `text`. */
static bool has_topic_in_source(const char *text, size_t offset, const char *line)
{
    const struct topic_row *row = topic_of(STRING_LIST(line));
    struct search search = search_for(row ? row->pattern : "", line);
    return row && find_next(&search) &&
           is_quoted_source(text, offset + search.start, offset + search.end);
}

/* The last lines of the output, without the source code that a traceback quotes. */
static string_list lines_without_source(const char *output)
{
    string_list lines = last_lines_of(output), kept = {0};
    const char *previous = NULL, *text = join(lines, "\n");
    size_t offset = 0;
    EACH (line, lines) {
        bool follows_frame =
            has_match(previous, frame_pattern) && !has_match(line, exception_pattern);
        if (!follows_frame && !has_topic_in_source(text, offset, line))
            PUSH(kept, line);
        offset += strlen(line) + 1;
        previous = line;
    }
    return kept;
}

static bool is_about(const char *line, enum topic topic)
{
    const struct topic_row *row = topic_of(STRING_LIST(line));
    return row && row->topic == topic;
}

const char *first_cuda_error(const char *output)
{
    return FIND(line, lines_without_source(output), is_about(line, TOPIC_CUDA));
}

/* The lines that report an error of CUDA's, and then those of any other error about the GPU. None
 * if a kernel has faulted, after which every call fails. */
static string_list errors_about_gpu(const char *output)
{
    string_list lines = lines_without_source(output);
    if (ANY(line, lines, is_about(line, TOPIC_PROGRAM)))
        return (string_list){0};
    string_list errors = FILTER(line, lines, is_about(line, TOPIC_CUDA));
    EACH (line, lines)
        if (is_about(line, TOPIC_GPU) && has_match(line, marked_error_pattern))
            PUSH(errors, line);
    return FILTER(error, errors, !has_match(error, harmless_line_pattern));
}

const char *first_gpu_error(const char *output)
{
    return FIND(error, errors_about_gpu(output), !is_noise(error));
}

/* A log may be huge, so this looks only at lines with a word such as "error" and a word about the
 * GPU, and skips those that differ only in digits from an earlier one. Each line that is left is
 * judged together with the lines around it. */
const char *earlier_gpu_error(const char *log, size_t size_of_end)
{
    /* Enough around a line to tell whether a traceback only quotes it. */
    enum { CONTEXT = 2 << 10 };
    size_t length = strlen(log), end = length > size_of_end ? length - size_of_end + CONTEXT : 0;
    end = end < length ? end : length;
    struct map seen = {0};
    char without_digits[LONGEST_LOG_LINE + 1];
    for (struct search search = {error_word_pattern, log, .length = end};
         end && find_next(&search);) {
        size_t start = line_start(log, search.start, LONGEST_LOG_LINE / 2), used = 0;
        for (search.end = start;
             search.end < end && log[search.end] != '\n' && search.end - start < LONGEST_LOG_LINE;
             search.end++)
            if (log[search.end] < '0' || log[search.end] > '9')
                without_digits[used++] = log[search.end];
        without_digits[used] = '\0';
        if (!has_match(without_digits, gpu_subject_pattern) || map_get(&seen, without_digits))
            continue;
        map_add(&seen, copy_text(without_digits, used));
        size_t from = start > CONTEXT ? line_start(log, start - CONTEXT / 2, CONTEXT / 2) : 0;
        size_t size = search.end - from + strnlen(log + search.end, CONTEXT);
        string_list errors = errors_about_gpu(normalize_log(copy_text(log + from, size)));
        const char *own = normalize_log(copy_text(log + start, search.end - start)),
                   *error = FIND(each, errors, contains(own, each) && !is_noise(each));
        if (error)
            return error;
    }
    return NULL;
}

const char *recognised_part(const char *line)
{
    string_list parts = MAP_TO_STRINGS(match, scan_log(line).matches, match->text);
    if (parts.count)
        return join(parts, " ... ");
    const struct topic_row *row = topic_of(STRING_LIST(line));
    struct search search = search_for(row ? row->pattern : "", line);
    if (!row || (row->topic != TOPIC_CUDA && row->topic != TOPIC_PROGRAM) || !find_next(&search))
        return NULL;
    /* Adds the words that describe the status, up to the first that is not prose. */
    return format(
        "%s%s", copy_text(line + search.start, search.end - search.start),
        first_capture(line + search.end, "^(?<rest>\\w*(:( [a-z]+\\b(?![=:]))*)?)", "rest"));
}
