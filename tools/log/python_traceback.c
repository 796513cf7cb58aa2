/* Parses CPython's tracebacks. A new one replaces what was found before, unless it is chained to
 * the previous one, is part of that one's message, or was ignored. */
#include "log/exception.h"

#include "base/path.h"
#include "base/pattern.h"
#include "knowledge/python_modules.h"
#include "model/snapshot.h"

struct parser {
    struct exception *last;   /* the latest one that is whole */
    struct exception *open;   /* the one whose frames are being read */
    struct exception *before; /* the one that `open` replaced, if that came just before it */
    struct exception *member; /* of a group: the first that is not the program's own */
    const char *previous;     /* the line before this one */
    const char *link;         /* the line that chains the next traceback to `last` */
    string_list source;       /* the code that the latest frame quotes */
    const char *call;         /* the statement of the frame before that one */
    bool is_ignored;          /* as after "Exception ignored in": the traceback ended nothing */
    bool is_in_group;
};

static frame_list stack_of(const struct exception *exception)
{
    frame_list frames = {0};
    PUSH_ALL(frames, exception->outer_frames);
    PUSH_ALL(frames, exception->frames);
    return frames;
}

/* Begins a traceback that the last exception has in its message: a worker's, as a rule. */
static void begin_inner_traceback(struct parser *parser, bool keeps_message)
{
    enum { MOST_OUTER_FRAMES = 200 };
    const struct exception *outer = parser->last;
    parser->open =
        NEW(struct exception, .was_logged = outer->was_logged, .is_in_thread = outer->is_in_thread);
    if (outer->outer_frames.count < MOST_OUTER_FRAMES)
        parser->open->outer_frames = stack_of(outer);
    if (keeps_message) {
        parser->open->lines = outer->lines;
        parser->open->earlier = outer->earlier;
    }
}

/* True if the exception's message so far announces another traceback. */
static bool announces_traceback(const struct exception *exception)
{
    enum { LONGEST_PREAMBLE = 40 }; /* nbconvert quotes the whole cell */
    return exception && exception->lines_after < LONGEST_PREAMBLE &&
           has_match(exception->text, ": *$");
}

static void begin_traceback(struct parser *parser)
{
    struct exception *last = parser->last;
    const char *link = parser->link, *previous = parser->previous;
    parser->link = NULL;
    parser->before = NULL;
    if (has_match(previous, ignored_traceback_pattern) || (link && parser->is_ignored)) {
        parser->is_ignored = true;
        parser->open = NEW(struct exception, 0);
        return;
    }
    parser->is_ignored = false;
    if (link && last) {
        parser->open = NEW(struct exception, .was_logged = last->was_logged,
                           .is_in_thread = last->is_in_thread, .earlier = last,
                           .is_from_earlier = !first_capture(link, chained_pattern, "implicit"),
                           .outer_frames = last->outer_frames);
    } else if (announces_traceback(last)) {
        begin_inner_traceback(parser, false);
    } else {
        parser->before = last && !last->lines_after ? last : NULL;
        parser->last = NULL;
        parser->member = parser->is_in_group ? parser->member : NULL;
        parser->open =
            NEW(struct exception, .was_logged = has_match(previous, logged_traceback_pattern),
                .is_in_thread = has_match(previous, thread_traceback_pattern));
    }
}

/* A line of dashes stands before each member of an exception group, and after the last. */
static void read_group_separator(struct parser *parser, const char *line)
{
    struct exception *last = parser->last;
    if (parser->is_ignored)
        return;
    if (parser->is_in_group && last && !parser->member && !is_raised_by_program(last, last->text))
        parser->member = last;
    parser->is_in_group = first_capture(line, group_separator_pattern, "number");
    if (parser->is_in_group)
        parser->open = NEW(struct exception, 0);
    else if (parser->member)
        parser->last = parser->member;
}

static void read_frame(struct parser *parser, struct frame *frame)
{
    if (!parser->open && parser->last && !parser->is_ignored)
        begin_inner_traceback(parser, true);
    else if (!parser->open)
        parser->open = NEW(struct exception, 0);
    PUSH(parser->open->frames, frame);
    parser->call = FIRST(parser->source);
    parser->source = (string_list){0};
}

/* An error such as a KeyError says little by itself, and an AssertionError often has no message. So
 * the code that raised it is added. */
static void add_message(struct exception *exception, string_list source)
{
    const struct frame *innermost = LAST(exception->frames);
    if (innermost && has_match(innermost->file, gpu_tooling_pattern) &&
        has_match(exception->type, bug_type_pattern))
        PUSH(exception->lines, join(source, "\n"));
    PUSH(exception->lines, exception->text);
    const char *assertion = FIND(line, source, starts_with(line, "assert "));
    if (assertion)
        PUSH(exception->lines, assertion);
}

/* A module's own __getattr__ raises the error for a name that it lacks, in any words. */
static const char *module_that_refused(const struct exception *exception)
{
    const struct frame *frame = LAST(exception->frames);
    const char *site = frame ? site_packages_of(frame->file) : NULL;
    if (!site || !equal(exception->type, "AttributeError") ||
        !equal(frame->function, "__getattr__") || !ends_with(frame->file, "/__init__.py") ||
        contains(exception->text, " object has no "))
        return NULL;
    return replace_all(directory_of(frame->file + strlen(site) + 1), "/", ".");
}

/* Sets what the exception says is missing. The __getattr__ of a module only answers the lookup, so
 * its frame is dropped, and `call` is then the failing statement. */
static void read_failed_lookup(struct exception *exception, const char *call)
{
    struct search search = search_for(failed_lookup_pattern, exception->text);
    const char *refusing = module_that_refused(exception);
    struct failed_lookup *lookup = NEW(struct failed_lookup, .module = refusing);
    if (find_next(&search)) {
        lookup->module = captured(&search, "module");
        lookup->name = captured(&search, "name");
        lookup->is_circular = captured(&search, "circular");
    } else if (refusing) {
        lookup->name = or_else(first_capture(exception->text, "\\.(?<name>\\w+)`", "name"), "");
    }
    if (!lookup->module)
        return;
    if (lookup->name && exception->frames.count > 1 &&
        equal(exception->frames.items[exception->frames.count - 1]->function, "__getattr__")) {
        exception->frames.count--;
        exception->statement = call;
    }
    const char *dot = strrchr(lookup->module, '.'),
               *word = or_else(lookup->name, dot ? dot + 1 : lookup->module);
    lookup->is_literal =
        has_match(exception->statement, "^(from|import) ") || contains(exception->statement, word);
    /* A namespace package has no file, and so no names but its submodules. */
    const char *submodule = format("%s.%s", lookup->module, or_else(lookup->name, ""));
    if (lookup->name && contains(exception->text, "(unknown location)") &&
        known_module(submodule) != known_module(lookup->module)) {
        lookup->module = submodule;
        lookup->name = NULL;
    }
    exception->lookup = lookup;
}

static void read_exception(struct parser *parser, const char *line, const char *type)
{
    struct exception *exception = parser->open, *last = parser->last;
    parser->open = NULL;
    if (parser->is_ignored)
        return;
    exception->type = type;
    exception->text = line;
    exception->statement = FIRST(parser->source);
    exception->is_python = true;
    /* A pool raises its worker's exception again, with the worker's traceback as the cause. */
    if (last && exception->is_from_earlier && equal(last->text, line)) {
        last->outer_frames = exception->frames;
        last->lines_after = 0;
        classify_python_frames(stack_of(last));
        return;
    }
    read_failed_lookup(exception, parser->call);
    classify_python_frames(stack_of(exception));
    struct frame *innermost = LAST(exception->frames);
    if (innermost && innermost->package && !innermost->function) /* a syntax error has none */
        innermost->function = MODULE_LEVEL;
    add_message(exception, parser->source);
    if (exception->earlier && has_match(exception->statement, "^raise\\b"))
        exception->is_from_earlier = true;
    /* An extension that fails to start may print the reason, and then raise without a message. */
    if (parser->before && equal(line, "ImportError")) {
        exception->earlier = parser->before;
        exception->is_from_earlier = true;
    }
    parser->source = (string_list){0};
    parser->last = exception;
}

/* It may follow a traceback, which then stays part of the error. */
static void read_cxx_exception(struct parser *parser, const char *type)
{
    struct exception *exception =
        NEW(struct exception, type, format("%s:", type), .earlier = parser->last);
    PUSH(exception->lines, exception->text);
    *parser = (struct parser){.last = exception};
}

static void read_other_line(struct parser *parser, const char *line)
{
    struct exception *last = parser->last;
    if (has_match(line, chained_pattern))
        parser->link = line;
    else if (!equal(line, "exception:")) /* where the terminal is narrow */
        parser->link = NULL;
    if (!last || parser->is_ignored || has_match(line, ignored_traceback_pattern))
        return;
    last->lines_after += equal(line, OUTPUT_GAP) ? MOST_LINES_AFTER_TRACEBACK + 1 : 1;
    if (!parser->link)
        PUSH(last->lines, line);
}

/* Lines have lost their indentation, and a statement such as "torch.Tensor" looks like an
 * exception. It is a statement if it follows a frame, and what comes next also belongs to the
 * traceback. */
static bool is_quoted_statement(const char *previous, const char *type, const char *next)
{
    return has_match(previous, frame_pattern) && !has_match(type, "(Error|Exception)$") &&
           (has_match(next, "^[~^]+$") || has_match(next, frame_pattern) ||
            has_match(next, "^[\\w.]+(Error|Exception)\\b"));
}

const struct exception *last_python_exception(string_list lines)
{
    struct parser parser = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *next = i + 1 < lines.count ? lines.items[i + 1] : NULL;
        struct frame *frame = frame_matching(line, frame_pattern);
        const char *thrown = first_capture(line, terminate_pattern, "type"),
                   *raised = parser.open ? first_capture(line, exception_pattern, "type") : NULL;
        if (has_match(line, traceback_pattern))
            begin_traceback(&parser);
        else if (frame)
            read_frame(&parser, frame);
        else if (has_match(line, group_separator_pattern))
            read_group_separator(&parser, line);
        else if (thrown)
            read_cxx_exception(&parser, thrown);
        else if (raised && !is_quoted_statement(parser.previous, raised, next))
            read_exception(&parser, line, raised);
        else if (parser.open)
            PUSH(parser.source, line);
        else
            read_other_line(&parser, line);
        parser.previous = line;
    }
    return parser.last;
}
