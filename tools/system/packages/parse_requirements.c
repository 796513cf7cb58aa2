#include "system/packages/parse_requirements.h"

#include "base/json.h"
#include "base/pattern.h"
#include "base/versions.h"

#define LONGEST_LINE 4096
#define DEEPEST_MARKER 32
#define FIELD_NAME "Requires-Dist:"

/* In this order, "and" is the least of its parts, and "or" the greatest. */
enum truth { NO, UNKNOWN, YES };

/* A marker of PEP 508, as it is being read. */
struct marker {
    const char *rest;
    struct platform platform;
    const char *extra;
    int depth;
};

/* Skips spaces, and then the word if it comes next. */
static bool take(struct marker *marker, const char *word)
{
    marker->rest += strspn(marker->rest, " \t");
    bool is_there = starts_with(marker->rest, word);
    marker->rest += is_there ? strlen(word) : 0;
    return is_there;
}

static const char *take_span(struct marker *marker, size_t length)
{
    marker->rest += length;
    return copy_text(marker->rest - length, length);
}

/* NULL for a variable whose value is not known. */
static const char *take_value(struct marker *marker)
{
    if (take(marker, "'") || take(marker, "\"")) {
        const char *quote = copy_text(marker->rest - 1, 1),
                   *text = take_span(marker, strcspn(marker->rest, quote));
        return take(marker, quote) ? text : NULL;
    }
    const char *const variables[][2] = {{"os_name", "posix"},
                                        {"sys_platform", "linux"},
                                        {"platform_system", "Linux"},
                                        {"implementation_name", "cpython"},
                                        {"platform_python_implementation", "CPython"},
                                        {"platform_machine", marker->platform.machine},
                                        {"python_version", marker->platform.python_version},
                                        {"python_full_version", marker->platform.python_version},
                                        {"extra", marker->extra}};
    const char *name = take_span(marker, strspn(marker->rest, "abcdefghijklmnopqrstuvwxyz_."));
    EACH_ROW (variable, variables)
        if (equal((*variable)[0], name))
            return (*variable)[1];
    return NULL;
}

static enum truth take_comparison(struct marker *marker)
{
    const char *left = take_value(marker);
    bool is_negated = take(marker, "not"), is_membership = take(marker, "in");
    const char *sign = take_span(marker, strspn(marker->rest, "<>=!~")),
               *right = take_value(marker);
    if (!left || !right)
        return UNKNOWN;
    if (is_membership)
        return contains(right, left) != is_negated ? YES : NO;
    if (starts_with(right, format("%s.", left)) && !ends_with(right, "*") && leading_number(left))
        return UNKNOWN; /* Python's patch release is not known */
    if (leading_number(left) && leading_number(right))
        return admits(format("%s%s", sign, right), left) ? YES : NO;
    if (!matches_any(sign, "== !="))
        return UNKNOWN;
    return equal(left, right) == equal(sign, "==") ? YES : NO;
}

/* Evaluates "A and B or C", where each part is a comparison or an expression in parentheses. */
static enum truth take_expression(struct marker *marker)
{
    enum truth any = NO;
    if (++marker->depth > DEEPEST_MARKER)
        return UNKNOWN;
    do {
        enum truth all = YES;
        do {
            bool is_group = take(marker, "(");
            enum truth part = is_group ? take_expression(marker) : take_comparison(marker);
            part = is_group && !take(marker, ")") ? UNKNOWN : part;
            all = part < all ? part : all;
        } while (take(marker, "and"));
        any = all > any ? all : any;
    } while (take(marker, "or"));
    marker->depth--;
    return any;
}

static bool marker_holds(const char *text, struct platform platform, const char *extra)
{
    struct marker marker = {text, platform, .extra = extra};
    return take_expression(&marker) == YES && !*marker.rest;
}

/* The line is "name[extras] (specifier) ; marker". If the marker holds only under extras, the
 * requirement is added once for each of them. */
static void add_requirement(requirement_list *found, const char *line, struct platform platform)
{
    const char *marker = after(line, ";");
    /* A shortcut, since most lines are for an extra. With an "or", one may hold anyway. */
    if (platform.skips_extras && contains(marker, "extra == ") && !contains(marker, " or"))
        return;
    const char *head = replace_all(until(line, ";"), " ", ""), *bounds = strpbrk(head, "<>=!~@");
    struct requirement requirement = {normal_package_name(head),
                                      bounds && *bounds != '@' ? until(bounds, ")") : NULL,
                                      .extras = until(after(head, "["), "]")};
    if (!*requirement.name)
        return;
    if (!marker || marker_holds(marker, platform, "")) {
        PUSH(*found, arena_copy(&requirement, sizeof requirement));
        return;
    }
    EACH (extra, all_captures(marker, "extra *== *['\"](?<extra>[\\w.-]+)", "extra")) {
        requirement.under_extra = normal_package_name(extra);
        if (marker_holds(marker, platform, extra))
            PUSH(*found, arena_copy(&requirement, sizeof requirement));
    }
}

/* Stops at the empty line that ends the headers, since the description may quote a header. */
requirement_list parse_pip_requirements(struct bytes text, struct platform platform)
{
    requirement_list found = {0};
    while (text.size && *text.data != '\n' && *text.data != '\r') {
        const char *end = memchr(text.data, '\n', text.size);
        size_t length = end ? (size_t)(end - text.data) + 1 : text.size;
        if (length > strlen(FIELD_NAME) && length < LONGEST_LINE &&
            strncasecmp(text.data, FIELD_NAME, strlen(FIELD_NAME)) == 0)
            add_requirement(
                &found, until(copy_text(text.data, length) + strlen(FIELD_NAME), "\r\n"), platform);
        text = (struct bytes){text.data + length, text.size - length};
    }
    return found;
}

/* These files run to megabytes, so only one array is parsed. Its entries: "NAME VERSION BUILD". */
static void add_conda_array(requirement_list *found, struct bytes text, const char *key)
{
    struct bytes rest = bytes_after(text, key);
    if (!rest.size)
        return;
    json_t *array = json_loadb(rest.data, rest.size, JSON_DISABLE_EOF_CHECK, NULL), *entry;
    size_t index;
    json_array_foreach (array, index, entry) {
        const char *words = or_else(text_of_json(entry), ""), *name = normal_package_name(words),
                   *bounds = words + strlen(name);
        if (*name && *bounds != '[')
            PUSH(*found, NEW(struct requirement, name, until(bounds + strspn(bounds, " "), " "),
                             .is_constraint = contains(key, "constrains")));
    }
    json_decref(array);
}

requirement_list parse_conda_requirements(struct bytes text)
{
    requirement_list found = {0};
    add_conda_array(&found, text, "\"depends\":");
    add_conda_array(&found, text, "\"constrains\":");
    return found;
}
