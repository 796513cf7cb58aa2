#include "log/failure.h"

#include "base/pattern.h"
#include "log/scan.h"
#include "log/symptoms.h"
#include "log/traceback.h"

#define MOST_LINES_AFTER_TRACEBACK 100 /* with more, the program had gone on */
#define MOST_LAST_WORDS 8              /* lines */

struct reading {
    struct failure found;
    string_list passage;
    const char *previous;
    string_list frames; /* of the latest traceback */
    struct exception last;
    bool has_foreign_cause; /* an earlier exception of the chain is not the program's own */
    string_list source;     /* that the latest frame quotes */
    bool is_in_frames, is_ignored, is_in_tooling, passed_gpu_tooling;
    bool was_logged; /* by a handler, so that the program may have gone on */
    bool is_of_thread;
    bool is_in_handler; /* of the exceptions before, which it does not say that it comes from */
    size_t lines_since;
};

string_list last_lines_of(const char *output)
{
    size_t length = strlen(output);
    string_list all = split(output + (length > LONGEST_READ ? length - LONGEST_READ : 0), "\n"),
                lines = {0};
    EACH (line, all) {
        const char *bare = replace_matches(copy_text(line, strnlen(line, LONGEST_LOG_LINE)),
                                           launcher_prefix_pattern, "");
        if (*bare)
            PUSH(lines, bare);
    }
    return lines;
}

static void begin_traceback(struct reading *reading)
{
    if (has_match(reading->previous, ignored_traceback_pattern))
        reading->is_ignored = true;
    else if (!has_match(reading->previous, chained_pattern))
        *reading = (struct reading){
            .was_logged = has_match(reading->previous, logged_traceback_pattern),
            .is_of_thread = has_match(reading->previous, thread_traceback_pattern)};
    else
        reading->is_in_handler = first_capture(reading->previous, chained_pattern, "implicit");
    reading->is_in_frames = true;
    reading->frames = (string_list){0};
}

static void read_frame(struct reading *reading, const char *line)
{
    reading->is_in_frames = true;
    if (reading->is_ignored)
        return;
    PUSH(reading->frames, line);
    add_unique(&reading->found.importing, first_capture(line, importing_pattern, "package"));
    reading->is_in_tooling = has_match(line, gpu_tooling_pattern);
    reading->passed_gpu_tooling |= reading->is_in_tooling;
    reading->source.count = 0;
}

static void read_exception(struct reading *reading, const char *line, const char *type)
{
    reading->is_in_frames = false;
    if (reading->is_ignored)
        return;
    if (reading->last.type && !is_raised_by_program(&reading->last))
        reading->has_foreign_cause = true;
    reading->last = (struct exception){type, line, reading->frames, FIRST(reading->source)};
    reading->frames = (string_list){0};
    if (reading->is_in_handler && has_match(type, bug_type_pattern))
        reading->passage.count = 0;
    if (reading->is_in_tooling && has_match(type, bug_type_pattern)) /* which says nothing itself */
        PUSH(reading->passage, join(reading->source, "\n"));
    reading->found.type = type;
    reading->found.text = PUSH(reading->passage, line);
    reading->lines_since = 0;
}

static void read_other_line(struct reading *reading, const char *line)
{
    const char *text = reading->found.text;
    if (!text || reading->is_ignored || has_match(line, ignored_traceback_pattern))
        return;
    if (!reading->lines_since++ && has_match(text, "^[^ ]+: ?$")) /* its message begins here */
        reading->found.text =
            format("%s: %s", reading->found.type, replace_matches(line, "^what\\(\\): *", ""));
    if (equal(line, OUTPUT_GAP))
        reading->lines_since += MOST_LINES_AFTER_TRACEBACK;
    if (!has_match(line, chained_pattern))
        PUSH(reading->passage, line);
}

static struct reading read_exceptions(string_list lines)
{
    struct reading reading = {0};
    const char *assertion = NULL;
    EACH (line, lines) {
        const char *thrown = first_capture(line, terminate_pattern, "type"),
                   *raised =
                       reading.is_in_frames ? first_capture(line, exception_pattern, "type") : NULL;
        if (has_match(line, traceback_pattern)) {
            begin_traceback(&reading);
        } else if (has_match(line, frame_pattern)) {
            read_frame(&reading, line);
            assertion = NULL;
        } else if (thrown) {
            reading.is_ignored = false; /* it may follow a traceback, which then stays the cause */
            read_exception(&reading, format("%s:", thrown), thrown);
        } else if (raised) {
            read_exception(&reading, line, raised);
            if (assertion && !reading.is_ignored) /* often all that there is to read */
                PUSH(reading.passage, assertion);
        } else if (reading.is_in_frames) {
            assertion = starts_with(line, "assert ") ? line : assertion;
            PUSH(reading.source, line);
        } else {
            read_other_line(&reading, line);
        }
        reading.previous = line;
    }
    return reading;
}

/* Without a traceback, the last line that reads like an error, or else the very last. */
static struct reading read_last_words(string_list lines, bool ends_in_prompt)
{
    struct reading reading = {0};
    for (size_t i = lines.count > MOST_LAST_WORDS ? lines.count - MOST_LAST_WORDS : 0;
         i < lines.count; i++) {
        const char *line = lines.items[i];
        if (has_match(line, harmless_line_pattern) ||
            (i &&
             has_match(lines.items[i - 1], ":\\d+: \\w*Warning: "))) /* Python quotes the source */
            continue;
        PUSH(reading.passage, line);
        if (has_match(line, error_line_pattern) ||
            (!reading.found.text && i == lines.count - 1 && !ends_in_prompt))
            reading.found.text = line;
    }
    return reading;
}

const struct topic_row *topic_of(string_list lines, const char **clue)
{
    for (const struct topic_row *row = topic_rows; row < topic_rows + topic_row_count; row++)
        if ((*clue = FIND(line, lines, has_match(line, row->pattern))))
            return row;
    return NULL;
}

/* The lines after a traceback may be the rest of its message, which a CUDA error's often are. */
static bool went_on(const struct reading *reading)
{
    const char *clue;
    const struct topic_row *row = topic_of(reading->passage, &clue);
    return reading->lines_since > MOST_LINES_AFTER_TRACEBACK ||
           (reading->was_logged && reading->lines_since && !(row && row->topic >= TOPIC_GPU));
}

static void find_source(struct failure *failure, struct reading *reading)
{
    reading->last.text = failure->text; /* whose message may have begun on the next line */
    if (failure->topic == TOPIC_PROGRAM && has_match(failure->topic_line, misuse_pattern)) {
        failure->source = ERROR_SOURCE_MISUSE;
    } else if (failure->topic == TOPIC_PROGRAM &&
               has_match(failure->topic_line, kernel_fault_pattern)) {
        failure->source = ERROR_SOURCE_KERNEL;
    } else if (failure->type && (failure->topic == TOPIC_UNSPECIFIED || !failure->topic_line) &&
               !failure->involves_gpu && !reading->has_foreign_cause && !reading->was_logged &&
               !reading->is_of_thread && is_raised_by_program(&reading->last)) {
        failure->source = ERROR_SOURCE_FILE;
        failure->file = base_name(file_raised_in(&reading->last));
        failure->line = line_raised_at(&reading->last);
        failure->may_follow_fault =
            has_match(failure->text, follow_on_pattern) || failure->topic == TOPIC_UNSPECIFIED;
    }
}

struct failure *last_failure_in(const char *output, bool is_last_act)
{
    string_list lines = last_lines_of(output);
    struct reading reading = read_exceptions(lines);
    if (reading.found.text && went_on(&reading)) {
        size_t later = reading.lines_since < lines.count ? reading.lines_since : lines.count;
        lines = (string_list){lines.items + lines.count - later, .count = later};
        reading.found.text = NULL;
    }
    if (!reading.found.text)
        reading = read_last_words(is_last_act ? lines : (string_list){0}, ends_with(output, " "));
    if (!reading.found.text)
        return NULL;
    struct failure *failure = arena_copy(&reading.found, sizeof *failure);
    failure->full_text = join(reading.passage, "\n");
    /* Lines that only came before the last words need not be part of them. */
    string_list words = failure->type ? reading.passage : LIST_OF(string_list, failure->text);
    const struct topic_row *row = topic_of(words, &failure->topic_line);
    failure->topic = row ? row->topic : TOPIC_PROGRAM;
    failure->involves_gpu =
        reading.passed_gpu_tooling || (!row && has_match(failure->text, gpu_word_pattern));
    failure->child_status =
        leading_number(first_capture(failure->text, exit_status_pattern, "status"));
    char *name = (char *)first_capture(failure->topic_line, named_library_pattern, "library");
    for (char *letter = name; letter && *letter; letter++)
        *letter |= 'a' ^ 'A';
    failure->library =
        name ? format("lib%s.so", equal(name, "nvjitlink") ? "nvJitLink" : name) : NULL;
    find_source(failure, &reading);
    return failure;
}

bool is_noise(const char *line)
{
    symptom_list messages = symptoms_in_log(line, NULL);
    return ANY(each, messages,
               is_routine_message(each) || (each->is_warning && each->kind == SYMPTOM_NO_SYMBOL));
}

const char *error_signature_of(const struct process_group *group)
{
    const struct failure *failure = group->failure;
    if (group->output && !group->is_excerpt && ended_badly(group->ending))
        failure = last_failure_in(group->output, !group->continued_after_output);
    string_list parts = LIST_OF(string_list, failure ? failure->text : "");
    struct scan scan = group->output ? scan_log(group->output) : (struct scan){0};
    EACH (match, scan.matches)
        PUSH(parts, match->text);
    string_list statuses = {0};
    EACH (error, group->driver_errors)
        add_unique(&statuses, format("%ld %s", error->status, error->by));
    return format("%s\n%s", replace_matches(join(parts, "\n"), "0x[0-9a-f]+|\\d+", ""),
                  join(statuses, "\n"));
}
