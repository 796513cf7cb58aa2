#include "log/failure.h"

#include "base/pattern.h"
#include "log/scan.h"
#include "log/symptoms.h"
#include "log/traceback.h"

#include <ctype.h>

#define MOST_LINES_AFTER_TRACEBACK 100 /* with more, the program had gone on */
#define MOST_LAST_LINES 8

/* The state of a pass over the lines of an output. */
struct parser {
    struct failure found; /* `text` is NULL until an error is found */
    string_list passage;  /* the lines that make up that error's message */
    size_t lines_after;   /* how many lines have followed the last exception */
    const char *previous; /* the line before this one */
    string_list frames;   /* of the latest traceback */
    string_list source;   /* the code that the latest frame quotes */
    struct exception last;
    bool has_foreign_cause;  /* an earlier exception of the chain is not the program's own */
    bool is_in_frames;       /* between "Traceback" and the exception's line */
    bool is_ignored;         /* as after "Exception ignored in": the traceback ended nothing */
    bool is_in_tooling;      /* the latest frame is in code that builds kernels */
    bool passed_gpu_tooling; /* any frame was */
    bool was_logged;         /* a handler logged the traceback, so the program may have continued */
    bool is_in_thread;       /* the traceback ended only one thread */
    bool is_in_handler;      /* it was raised "during handling" of an earlier exception */
};

string_list last_lines_of(const char *output)
{
    string_list lines =
        MAP_TO_STRINGS(line, split(last_bytes(output, LONGEST_READ), "\n"),
                       replace_matches(copy_text(line, strnlen(line, LONGEST_LOG_LINE)),
                                       launcher_prefix_pattern, ""));
    return FILTER(line, lines, *line);
}

static void begin_traceback(struct parser *parser)
{
    if (has_match(parser->previous, ignored_traceback_pattern))
        parser->is_ignored = true;
    else if (!has_match(parser->previous, chained_pattern))
        *parser =
            (struct parser){.was_logged = has_match(parser->previous, logged_traceback_pattern),
                            .is_in_thread = has_match(parser->previous, thread_traceback_pattern)};
    else
        parser->is_in_handler = first_capture(parser->previous, chained_pattern, "implicit");
    parser->is_in_frames = true;
    parser->frames = (string_list){0};
}

static void read_frame(struct parser *parser, const char *line)
{
    parser->is_in_frames = true;
    if (parser->is_ignored)
        return;
    PUSH(parser->frames, line);
    add_unique(&parser->found.importing, first_capture(line, importing_pattern, "package"));
    parser->is_in_tooling = has_match(line, gpu_tooling_pattern);
    parser->passed_gpu_tooling |= parser->is_in_tooling;
    parser->source.count = 0;
}

static void read_exception(struct parser *parser, const char *line, const char *type)
{
    parser->is_in_frames = false;
    if (parser->is_ignored)
        return;
    if (parser->last.type && !is_raised_by_program(&parser->last))
        parser->has_foreign_cause = true;
    parser->last = (struct exception){type, line, parser->frames, FIRST(parser->source)};
    parser->frames = (string_list){0};
    if (parser->is_in_handler && has_match(type, bug_type_pattern))
        parser->passage.count = 0;
    /* An error such as a KeyError says little by itself, so the code that raised it is added. */
    if (parser->is_in_tooling && has_match(type, bug_type_pattern))
        PUSH(parser->passage, join(parser->source, "\n"));
    parser->found.type = type;
    parser->found.text = PUSH(parser->passage, line);
    parser->lines_after = 0;
}

static void read_other_line(struct parser *parser, const char *line)
{
    const char *text = parser->found.text;
    if (!text || parser->is_ignored || has_match(line, ignored_traceback_pattern))
        return;
    if (!parser->lines_after++ && has_match(text, "^[^ ]+: ?$")) /* its message begins here */
        parser->found.text =
            format("%s: %s", parser->found.type, replace_matches(line, "^what\\(\\): *", ""));
    if (equal(line, OUTPUT_GAP))
        parser->lines_after += MOST_LINES_AFTER_TRACEBACK;
    if (!has_match(line, chained_pattern))
        PUSH(parser->passage, line);
}

/* Finds the last Python traceback or uncaught C++ exception. A new traceback replaces what was
 * found before, unless Python says that it is chained to the previous one, or was ignored. */
static struct parser read_exceptions(string_list lines)
{
    struct parser parser = {0};
    const char *assertion = NULL;
    EACH (line, lines) {
        const char *thrown = first_capture(line, terminate_pattern, "type"),
                   *raised =
                       parser.is_in_frames ? first_capture(line, exception_pattern, "type") : NULL;
        if (has_match(line, traceback_pattern)) {
            begin_traceback(&parser);
        } else if (has_match(line, frame_pattern)) {
            read_frame(&parser, line);
            assertion = NULL;
        } else if (thrown) {
            parser.is_ignored = false; /* it may follow a traceback, which then stays the cause */
            read_exception(&parser, format("%s:", thrown), thrown);
        } else if (raised) {
            read_exception(&parser, line, raised);
            if (assertion && !parser.is_ignored) /* an AssertionError often has no message */
                PUSH(parser.passage, assertion);
        } else if (parser.is_in_frames) {
            assertion = starts_with(line, "assert ") ? line : assertion;
            PUSH(parser.source, line);
        } else {
            read_other_line(&parser, line);
        }
        parser.previous = line;
    }
    return parser;
}

/* For output without a traceback: takes the last line that looks like an error, or the last. */
static struct parser read_last_lines(string_list lines, bool ends_in_prompt)
{
    struct parser parser = {0};
    for (size_t i = lines.count > MOST_LAST_LINES ? lines.count - MOST_LAST_LINES : 0;
         i < lines.count; i++) {
        const char *line = lines.items[i];
        bool is_warnings_source = i && has_match(lines.items[i - 1], ":\\d+: \\w*Warning: ");
        if (has_match(line, harmless_line_pattern) || is_warnings_source)
            continue;
        PUSH(parser.passage, line);
        if (has_match(line, error_line_pattern) ||
            (!parser.found.text && i == lines.count - 1 && !ends_in_prompt))
            parser.found.text = line;
    }
    return parser;
}

const struct topic_row *topic_of(string_list lines)
{
    for (const struct topic_row *row = topic_rows; row < topic_rows + topic_row_count; row++)
        if (ANY(line, lines, has_match(line, row->pattern)))
            return row;
    return NULL;
}

/* True if the program ran on after the traceback. A few lines after it do not show that: they may
 * be the rest of its message, as they often are for a CUDA error. */
static bool program_continued(const struct parser *parser)
{
    const struct topic_row *row = topic_of(parser->passage);
    return parser->lines_after > MOST_LINES_AFTER_TRACEBACK ||
           (parser->was_logged && parser->lines_after && !(row && row->topic >= TOPIC_GPU));
}

/* Sets `source` if there is evidence that the error is in the user's own code. */
static void find_source(struct failure *failure, struct parser *parser)
{
    parser->last.text = failure->text; /* the message may have begun on the next line */
    if (failure->topic == TOPIC_PROGRAM && has_match(failure->topic_line, misuse_pattern)) {
        failure->source = ERROR_SOURCE_MISUSE;
    } else if (failure->topic == TOPIC_PROGRAM &&
               has_match(failure->topic_line, kernel_fault_pattern)) {
        failure->source = ERROR_SOURCE_KERNEL;
    } else if (failure->type && (failure->topic == TOPIC_UNSPECIFIED || !failure->topic_line) &&
               !failure->involves_gpu && !parser->has_foreign_cause && !parser->was_logged &&
               !parser->is_in_thread && is_raised_by_program(&parser->last)) {
        const char *frame = LAST(parser->last.frames);
        failure->source = ERROR_SOURCE_FILE;
        failure->file = base_name(file_of_frame(frame));
        failure->line = leading_number(first_capture(frame, frame_place_pattern, "line"));
        failure->may_follow_fault =
            has_match(failure->text, follow_on_pattern) || failure->topic == TOPIC_UNSPECIFIED;
    }
}

struct failure *last_failure_in(const char *output, bool is_last_act)
{
    string_list lines = last_lines_of(output);
    struct parser parser = read_exceptions(lines);
    if (parser.found.text && program_continued(&parser)) {
        size_t later = parser.lines_after < lines.count ? parser.lines_after : lines.count;
        lines = (string_list){lines.items + lines.count - later, .count = later};
        parser.found.text = NULL;
    }
    if (!parser.found.text)
        parser = read_last_lines(is_last_act ? lines : (string_list){0}, ends_with(output, " "));
    if (!parser.found.text)
        return NULL;
    struct failure *failure = arena_copy(&parser.found, sizeof *failure);
    failure->full_text = join(parser.passage, "\n");
    /* Without a traceback, earlier lines may describe an error that the program recovered from. */
    string_list message = failure->type ? parser.passage : LIST_OF(string_list, failure->text);
    const struct topic_row *row = topic_of(message);
    failure->topic_line = row ? FIND(line, message, has_match(line, row->pattern)) : NULL;
    failure->topic = row ? row->topic : TOPIC_PROGRAM;
    failure->involves_gpu =
        parser.passed_gpu_tooling || (!row && has_match(failure->text, gpu_word_pattern));
    failure->child_status =
        leading_number(first_capture(failure->text, exit_status_pattern, "status"));
    char *name = (char *)first_capture(failure->topic_line, named_library_pattern, "library");
    for (char *letter = name; letter && *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    failure->library =
        name ? format("lib%s.so", equal(name, "nvjitlink") ? "nvJitLink" : name) : NULL;
    find_source(failure, &parser);
    return failure;
}

bool is_noise(const char *line)
{
    return ANY(each, symptoms_in_log(line, NULL),
               is_routine_message(each) || (each->is_warning && each->kind == SYMPTOM_NO_SYMBOL));
}

const char *error_signature_of(const struct process_group *group)
{
    const struct failure *failure = group->failure;
    if (group->output && !group->is_excerpt && ended_badly(group->ending))
        failure = last_failure_in(group->output, !group->continued_after_output);
    string_list parts = LIST_OF(string_list, failure ? failure->text : "");
    if (group->output)
        PUSH_ALL(parts, MAP_TO_STRINGS(match, scan_log(group->output).matches, match->text));
    string_list statuses = {0};
    EACH (error, group->driver_errors)
        add_unique(&statuses, format("%ld %s", error->status, error->by));
    return format("%s\n%s", replace_matches(join(parts, "\n"), "0x[0-9a-f]+|\\d+", ""),
                  join(statuses, "\n"));
}
