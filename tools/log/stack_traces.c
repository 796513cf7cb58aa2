/* Parses the failures of Java, Node, Rust, Go, C++ and compilers. All of these print the innermost
 * frame first. */
#include "log/exception.h"

#include "base/path.h"
#include "base/pattern.h"

#define LONGEST_MESSAGE 30 /* lines between an exception's first line and its frames */

static frame_list reversed(frame_list frames)
{
    frame_list outermost_first = {0};
    for (size_t i = frames.count; i-- > 0;)
        PUSH(outermost_first, frames.items[i]);
    return outermost_first;
}

struct frame *frame_matching(const char *line, const char *pattern)
{
    struct search search = search_for(pattern, line);
    if (!find_next(&search))
        return NULL;
    struct frame *frame = NEW(
        struct frame, FRAME_PROGRAM, replace_all(or_else(captured(&search, "file"), ""), "\\", "/"),
        captured(&search, "function"), .line = leading_number(captured(&search, "line")));
    frame->package = first_capture(frame->file, dependency_file_pattern, "package");
    if (frame->package)
        frame->kind = FRAME_PACKAGE;
    else if (has_match(frame->file, runtime_file_pattern))
        frame->kind = FRAME_RUNTIME;
    return frame;
}

/* "ai.djl" of "ai.djl.engine.Engine.getInstance"; "" for a class in no package. */
static const char *java_package_of(const struct frame *frame)
{
    return or_else(
        first_capture(frame->function, "^(?<name>[a-z]\\w*(\\.[a-z]\\w*(?=\\.))?)\\.", "name"), "");
}

/* A Java frame has no path. The program's classes are those in the package of its main(). */
static void classify_java_frames(frame_list frames)
{
    const struct frame *start = FIND(frame, frames,
                                     ends_with(frame->function, ".main") &&
                                         !has_match(frame->function, java_runtime_pattern));
    const char *own = start ? java_package_of(start) : NULL;
    EACH (frame, frames) {
        const char *package = java_package_of(frame);
        frame->kind = own ? FRAME_PACKAGE : FRAME_UNKNOWN;
        if (has_match(frame->function, java_runtime_pattern))
            frame->kind = FRAME_RUNTIME;
        else if (equal(package, own))
            frame->kind = FRAME_PROGRAM;
        frame->package = frame->kind == FRAME_PACKAGE && *package ? package : NULL;
    }
}

struct parser {
    struct exception *last; /* the latest one that has a frame, or is a panic */
    struct exception *open; /* a line that may begin an exception, if frames follow */
    frame_list frames;      /* of `last` and of those that it caused, the outermost first */
    frame_list own_frames;  /* of `last`, the innermost first */
    enum { JAVA, NODE, RUST, GO } language;
    const char *function; /* in Rust and Go, from the line before a frame's file */
};

static void begin(struct parser *parser, struct exception *exception, bool is_cause)
{
    if (is_cause && parser->last) {
        /* The root cause is the error that matters. Those that wrap it stay among its lines. */
        string_list lines = parser->last->lines;
        PUSH_ALL(lines, exception->lines);
        exception->lines = lines;
        exception->was_logged = parser->last->was_logged;
        exception->is_in_thread = parser->last->is_in_thread;
        PUSH_ALL(parser->frames, reversed(parser->own_frames));
    } else {
        parser->frames = (frame_list){0};
    }
    parser->own_frames = (frame_list){0};
    parser->last = exception;
    parser->open = NULL;
}

static struct exception *new_exception(const char *type, const char *text)
{
    return NEW(struct exception, type, text, .lines = STRING_LIST(text));
}

/* Returns false unless the line begins a panic. */
static bool read_panic(struct parser *parser, const char *line)
{
    struct frame *place = frame_matching(line, rust_panic_pattern);
    if (!place && !has_match(line, go_panic_pattern))
        return false;
    const char *message =
        first_capture(line, place ? rust_panic_pattern : go_panic_pattern, "text");
    begin(parser, new_exception("panic", format("panic: %s", or_else(message, ""))), false);
    parser->language = place ? RUST : GO;
    parser->last->is_in_thread = place && !contains(line, "thread 'main'");
    if (place)
        PUSH(parser->own_frames, place);
    return true;
}

/* Rust's first line has the place of the panic, so its backtrace adds nothing. Go may print every
 * goroutine, and the first is the one that failed. */
static void read_line_of_panic(struct parser *parser, const char *line)
{
    struct exception *panic = parser->last;
    struct frame *frame = parser->language == GO ? frame_matching(line, go_frame_pattern) : NULL;
    bool is_in_other_goroutine = parser->function && !*parser->function;
    if (frame && !is_in_other_goroutine) {
        frame->function = parser->function;
        if (has_match(frame->function, "^(runtime\\.|panic$)"))
            frame->kind = FRAME_RUNTIME;
        PUSH(parser->own_frames, frame);
    } else if (starts_with(line, "goroutine ")) {
        parser->function = parser->own_frames.count ? "" : "?";
    } else if (parser->language == GO && parser->function && !is_in_other_goroutine) {
        parser->function = replace_matches(line, "\\([^()]*+\\)$", "");
    } else if (!has_match(line, stack_line_pattern) && !has_match(line, footer_pattern) &&
               !is_in_other_goroutine) {
        PUSH(panic->lines, line);
        panic->lines_after++;
    }
}

/* Java and Node print an exception's line, the rest of its message, and frames that begin "at". */
static void read_line(struct parser *parser, const char *line)
{
    struct frame *java = frame_matching(line, java_frame_pattern),
                 *frame = java ?: frame_matching(line, node_frame_pattern);
    struct search header = search_for(thrown_pattern, line);
    if (frame && parser->open) {
        begin(parser, parser->open, parser->open->is_from_earlier);
        parser->language = java ? JAVA : NODE;
    }
    if (frame && parser->last && parser->language <= NODE) {
        PUSH(parser->own_frames, frame);
        parser->last->lines_after = 0;
        return;
    }
    if (find_next(&header)) {
        const char *thread = captured(&header, "thread");
        parser->open = new_exception(captured(&header, "type"), captured(&header, "text"));
        parser->open->is_from_earlier = captured(&header, "cause");
        parser->open->was_logged = !thread;
        parser->open->is_in_thread = thread && !equal(thread, "main");
    } else if (parser->open && parser->open->lines.count < LONGEST_MESSAGE) {
        PUSH(parser->open->lines, line);
    } else {
        parser->open = NULL;
    }
    if (!parser->last)
        return;
    if (parser->language >= RUST)
        read_line_of_panic(parser, line);
    else if (starts_with(line, "Node.js v")) /* it prints this after an uncaught error */
        parser->last->was_logged = false;
    else if (!has_match(line, stack_line_pattern) &&
             !(parser->language == NODE && has_match(line, node_property_pattern)))
        parser->last->lines_after++;
}

const struct exception *last_stack_trace(string_list lines)
{
    struct parser parser = {0};
    EACH (line, lines)
        if (!read_panic(&parser, line))
            read_line(&parser, line);
    /* "fatal error:" also begins other programs' messages. */
    if (!parser.last || !parser.own_frames.count)
        return NULL;
    PUSH_ALL(parser.frames, reversed(parser.own_frames));
    if (parser.language == JAVA)
        classify_java_frames(parser.frames);
    parser.last->frames = parser.frames;
    parser.last->is_from_earlier = false;
    return parser.last;
}

frame_list native_frames_in(string_list lines)
{
    frame_list frames = {0};
    EACH (line, lines) {
        struct frame *frame = frame_matching(line, c10_frame_pattern);
        if (frame)
            PUSH(frames, frame)->kind =
                matches_any(library_stem(frame->file), "libc10 libc10_cuda libc libstdc++")
                    ? FRAME_RUNTIME
                    : FRAME_LIBRARY;
    }
    return reversed(frames);
}

/* Later errors often follow from the first, and the last lines only count them. */
const struct exception *first_compiler_error(string_list lines)
{
    enum { MOST_LINES_AFTER = 8 };
    struct exception *first = NULL;
    size_t lines_after = 0;
    EACH (line, lines) {
        bool is_error = has_match(line, compiler_error_pattern);
        if (is_error && !first)
            first = new_exception(NULL, line);
        else if (is_error && first)
            PUSH(first->lines, line);
        lines_after = is_error || has_match(line, compiler_detail_pattern) ? 0 : lines_after + 1;
        /* An error of another kind is what the program failed with, after a trial compilation. */
        if (lines_after > MOST_LINES_AFTER ||
            (lines_after && has_match(line, "^\\S*(?i:error)\\b")))
            first = NULL;
    }
    struct frame *place = first ? frame_matching(first->text, compiler_error_pattern) : NULL;
    if (place && *place->file) {
        place->package = first_capture(place->file, python_package_pattern, "package");
        if (place->package)
            place->kind = FRAME_PACKAGE;
        else if (matches_any(place->file, "/usr/* /opt/* /tmp/* */.cache/* */include/*"))
            place->kind = FRAME_UNKNOWN;
        PUSH(first->frames, place);
    }
    return first;
}
