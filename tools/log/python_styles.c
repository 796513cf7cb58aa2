/* IPython, rich and pytest each print a traceback in a style of their own. Each rewriter here
 * passes on the lines that it does not know. A pasted log may have lost its box-drawing bars, its
 * runs of spaces and a leading ">", so none of those is required. */
#include "log/exception.h"

#include "base/pattern.h"

#define HEADER "Traceback (most recent call last):"
#define GROUP_MEMBER "+---- 1 ----"
#define GROUP_END "+----"

/* A frame without a file is in a cell. */
static const char *frame_line(const struct frame *frame, const char *usual_function)
{
    return format("File \"%s\", line %ld, in %s", *frame->file ? frame->file : NOTEBOOK_CELL,
                  frame->line, or_else(frame->function, usual_function));
}

/* A frame is followed by numbered lines of source, of which an arrow marks one. Older releases give
 * the line's number only there. */
static string_list from_ipython(string_list lines)
{
    string_list rewritten = {0};
    struct frame *frame = NULL;
    size_t frame_position = 0;
    bool is_in_frames = false;
    EACH (line, lines) {
        struct frame *next = frame_matching(line, ipython_frame_pattern);
        if (!next && is_in_frames)
            next = frame_matching(line, old_ipython_frame_pattern);
        if (has_match(line, ipython_header_pattern)) {
            PUSH(rewritten, HEADER);
            is_in_frames = true;
            frame = NULL;
        } else if (next) {
            frame = next;
            frame_position = rewritten.count;
            PUSH(rewritten, frame_line(frame, MODULE_LEVEL));
            is_in_frames = true;
        } else if (is_in_frames && frame && has_match(line, ipython_arrow_pattern)) {
            frame->line = leading_number(first_capture(line, ipython_arrow_pattern, "line"));
            rewritten.items[frame_position] = frame_line(frame, MODULE_LEVEL);
            PUSH(rewritten, or_else(first_capture(line, ipython_arrow_pattern, "code"), ""));
        } else if (!is_in_frames || has_match(line, exception_pattern)) {
            PUSH(rewritten, line);
            is_in_frames = false;
        }
    }
    return rewritten;
}

struct rich_box {
    int depth;         /* a frame's local variables are in a box of their own */
    const char *place; /* the part of a frame's line that has been read, if that is folded */
};

static void read_line_in_box(struct rich_box *box, const char *line, string_list *rewritten)
{
    enum { LONGEST_PLACE = 1000 };
    line = replace_matches(line, rich_border_pattern, "");
    box->depth += has_match(line, rich_top_pattern) - has_match(line, rich_bottom_pattern);
    if (box->depth != 1 || !*line) {
        box->place = NULL;
    } else if (has_match(line, rich_arrow_pattern)) {
        box->place = NULL;
        PUSH(*rewritten, or_else(first_capture(line, rich_arrow_pattern, "code"), ""));
    } else if (box->place || has_match(line, rich_place_start_pattern)) {
        box->place = format("%s%s", or_else(box->place, ""), line);
        const struct frame *frame = frame_matching(box->place, rich_frame_pattern);
        if (frame)
            PUSH(*rewritten, frame_line(frame, MODULE_LEVEL));
        if (frame || strlen(box->place) > LONGEST_PLACE)
            box->place = NULL;
    }
}

/* The frames are in a box. The message follows, and a line of it that was wrapped ends in a space.
 */
static string_list from_rich(string_list lines)
{
    enum { MOST_WRAPS = 20 };
    string_list rewritten = {0};
    struct rich_box box = {0};
    int wraps_left = 0;
    EACH (line, lines) {
        const char *last = LAST(rewritten);
        if (has_match(line, rich_header_pattern)) {
            box = (struct rich_box){.depth = 1};
            wraps_left = MOST_WRAPS;
            PUSH(rewritten, HEADER);
        } else if (box.depth > 0) {
            read_line_in_box(&box, line, &rewritten);
        } else if (wraps_left > 0 && wraps_left-- && ends_with(last, " ")) {
            rewritten.items[rewritten.count - 1] = format("%s%s", last, line);
        } else {
            PUSH(rewritten, line);
        }
    }
    return rewritten;
}

struct pytest_report {
    string_list frames;    /* since the last exception */
    const char *statement; /* the last line that may be source */
    bool has_begun;        /* an exception was found, so other lines are the report's own */
    bool is_new_test;
};

/* The position of the frame that follows the local variables which begin at `start`, if any do. */
static size_t after_locals(string_list lines, size_t start)
{
    size_t end = start;
    while (end < lines.count && has_match(lines.items[start], pytest_local_pattern) &&
           !has_match(lines.items[end], pytest_frame_pattern) &&
           !has_match(lines.items[end], pytest_heading_pattern) &&
           !has_match(lines.items[end], pytest_message_pattern))
        end++;
    return end;
}

/* Rewrites the exception whose lines begin at `start`. Returns the position after it. In the long
 * style, the innermost frame comes after the message. */
static size_t read_pytest_exception(struct pytest_report *report, string_list lines, size_t start,
                                    string_list *rewritten)
{
    string_list message = {0};
    size_t end = start;
    for (; end < lines.count && has_match(lines.items[end], pytest_message_pattern); end++)
        PUSH(message, replace_matches(lines.items[end], pytest_message_pattern, ""));
    size_t place = after_locals(lines, end);
    const struct frame *last =
        place < lines.count ? frame_matching(lines.items[place], pytest_frame_pattern) : NULL;
    if (last && !last->function) {
        PUSH(report->frames, frame_line(last, "?"));
        end = place + 1;
    }
    if (!report->frames.count || !message.count) {
        PUSH_ALL(*rewritten, ((string_list){lines.items + start, .count = end - start}));
        return end;
    }
    if (report->is_new_test)
        PUSH(*rewritten, GROUP_MEMBER);
    PUSH(*rewritten, HEADER);
    PUSH_ALL(*rewritten, report->frames);
    if (report->statement)
        PUSH(*rewritten, replace_matches(report->statement, "^> +", ""));
    if (starts_with(message.items[0], "assert "))
        message.items[0] = format("AssertionError: %s", message.items[0]);
    PUSH_ALL(*rewritten, FILTER(line, message, *line));
    *report = (struct pytest_report){.has_begun = true};
    return end;
}

/* The failed tests become the members of an exception group, of which the first that is not the
 * program's own counts. */
static string_list from_pytest(string_list lines)
{
    string_list rewritten = {0};
    struct pytest_report report = {0};
    for (size_t i = 0; i < lines.count;) {
        const char *line = lines.items[i];
        if (has_match(line, pytest_message_pattern)) {
            i = read_pytest_exception(&report, lines, i, &rewritten);
            continue;
        }
        const struct frame *frame = frame_matching(line, pytest_frame_pattern);
        if (frame)
            PUSH(report.frames, frame_line(frame, "?"));
        else if (has_match(line, pytest_heading_pattern))
            report = (struct pytest_report){.has_begun = report.has_begun, .is_new_test = true};
        if (!has_match(line, decoration_pattern))
            report.statement = frame ? NULL : line;
        if (!report.has_begun || has_match(line, chained_pattern))
            PUSH(rewritten, line);
        if (report.has_begun && has_match(line, pytest_footer_pattern)) {
            PUSH(rewritten, GROUP_END);
            report.has_begun = false;
        }
        i++;
    }
    if (report.has_begun)
        PUSH(rewritten, GROUP_END);
    return rewritten;
}

string_list with_standard_tracebacks(string_list lines)
{
    return from_pytest(from_ipython(from_rich(lines)));
}
