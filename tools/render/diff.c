#include "render/diff.h"

#include "base/map.h"
#include "bundle/redact.h"
#include "fix/environment.h"
#include "knowledge/libraries.h"
#include "knowledge/variables.h"
#include "model/names.h"

/* Higher is likelier. A thing that a finding names gets the boost as well. */
enum {
    MINOR = 10,
    OTHER_LIBRARY = 20,
    ABSENCE = 30,
    SETTING = 50,
    CUDA_LIBRARY = 60,
    DRIVER = 70,
    NAMED_BOOST = 45
};

#define MOST_ABSENCES_LISTED 3

struct difference {
    const char *kind, *name, *good, *bad;
    int weight;
};

struct side {
    const struct report *report;
    const struct process_group *group;
};

struct comparison {
    struct side good, bad;
    LIST(struct difference) differences;
};

static struct side side_of(const struct report *report)
{
    const struct finding *first = FIRST(report->findings);
    const struct process_group *chosen =
        first && first->severity > SEVERITY_NOTE ? first->group : NULL;
    EACH (group, report->snapshot->groups)
        if (!(first && chosen == first->group) &&
            (!chosen || group->libraries.count > chosen->libraries.count))
            chosen = group;
    return (struct side){
        report, chosen ? chosen : NEW(struct process_group, .machine = NEW(struct machine, 0))};
}

enum { PREFIX_KINDS = 3 };

/* `kinds` has a bit for each kind of prefix. */
static const char *without_prefixes(struct side side, const char *text, unsigned kinds)
{
    const struct python_environment *python = side.group->python;
    const char *const prefixes[PREFIX_KINDS][2] = {
        {python && python->kind != ENVIRONMENT_SYSTEM ? python->prefix : NULL, "$ENV/"},
        {side.group->directory, "./"},
        {variable_of(side.group->variables, "HOME"), "$HOME/"}};
    text = format("%s/", replace_all(text, ":", "/:"));
    for (unsigned i = 0; i < PREFIX_KINDS; i++)
        if ((kinds >> i & 1) && prefixes[i][0] && strlen(prefixes[i][0]) > 1)
            text = replace_all(text, format("%s/", prefixes[i][0]), prefixes[i][1]);
    return text;
}

/* Where an environment or a home lives is no difference. The prefixes may nest on one side alone.
 */
static bool reads_alike(const struct comparison *comparison, const char *good, const char *bad)
{
    for (unsigned kinds = 1; good && bad && kinds < 1U << PREFIX_KINDS; kinds++)
        if (equal(without_prefixes(comparison->good, good, kinds),
                  without_prefixes(comparison->bad, bad, kinds)))
            return true;
    return equal(good, bad);
}

static void compare(struct comparison *comparison, const char *kind, const char *name,
                    const char *good, const char *bad, int weight)
{
    if (reads_alike(comparison, good, bad))
        return;
    EACH (finding, comparison->bad.report->findings) {
        bool is_named = equal(library_stem(finding->library), library_stem(name)) ||
                        contains(finding->summary, name);
        if (finding->severity > SEVERITY_NOTE && is_named) {
            weight += NAMED_BOOST;
            break;
        }
    }
    PUSH(comparison->differences, NEW(struct difference, kind, name, good, bad, weight));
}

/* The first of each name counts: the file that a failed load chose, which is usually the
 * difference; then those of the process in question; then those of the rest of its job. */
static struct map libraries_by_stem(struct side side, string_list *stems)
{
    library_list libraries = {0}, all = distinct_libraries(side.report->snapshot);
    EACH (finding, side.report->findings) {
        for (size_t i = 0; finding->severity > SEVERITY_NOTE && i < finding->faults.count; i++) {
            const struct fault *fault = finding->faults.items[i];
            if (fault->found && !fault->provider_is_out_of_scope)
                PUSH(libraries, fault->found);
            PUSH(all, fault->requester);
            EACH (dependency, fault->dependencies)
                PUSH(all, dependency);
        }
    }
    EACH (library, side.group->libraries)
        PUSH(libraries, library);
    EACH (library, all)
        PUSH(libraries, library);
    struct map by_stem = {0};
    EACH (library, libraries) {
        const char *stem = until(library_stem(library->name), ".");
        if (!map_get(&by_stem, stem)) {
            map_put(&by_stem, stem, library);
            add_unique(stems, stem);
        }
    }
    return by_stem;
}

static const char *library_summary(const struct library *library)
{
    return library ? format("%s  %s  [%s]", or_else(library->version, library->name), library->path,
                            or_else(rule_name(library), "?"))
                   : NULL;
}

static int weight_of(const struct library *library)
{
    return is_driver_library(library->name) ? DRIVER
           : is_cuda_library(library->name) ? CUDA_LIBRARY
                                            : OTHER_LIBRARY;
}

static bool is_partly_unread(const struct comparison *comparison)
{
    return comparison->good.group->files_not_inspected ||
           comparison->bad.group->files_not_inspected;
}

static void compare_copies(struct comparison *comparison, const struct library *good,
                           const struct library *bad)
{
    bool is_same_build = good->build_id && bad->build_id ? equal(good->build_id, bad->build_id)
                                                         : good->size == bad->size;
    bool is_same_route = !good->rule || !bad->rule || good->rule == bad->rule;
    /* A version may come from a package's record, which one side alone has. */
    bool is_same_version = !good->version || !bad->version || equal(good->version, bad->version);
    if (is_same_build && is_same_route && is_same_version)
        return;
    const char *before = library_summary(good), *now = library_summary(bad);
    if (reads_alike(comparison, before, now)) {
        before = format("%s  build %.12s, %ld bytes", before, or_else(good->build_id, "unknown"),
                        good->size);
        now =
            format("%s  build %.12s, %ld bytes", now, or_else(bad->build_id, "unknown"), bad->size);
    }
    compare(comparison, "library", bad->name, before, now,
            weight_of(bad) - (is_same_build ? MINOR : 0));
}

static bool is_missed(struct side side, const char *name)
{
    EACH (finding, side.report->findings)
        EACH (library, finding->libraries)
            if (equal(library_stem(library), library_stem(name)))
                return true;
    return false;
}

static void compare_libraries(struct comparison *comparison)
{
    string_list stems = {0}, names = {0};
    library_list unreached = {0};
    struct map goods = libraries_by_stem(comparison->good, &stems),
               bads = libraries_by_stem(comparison->bad, &stems);
    EACH (stem, stems) {
        struct library *good = map_get(&goods, stem), *bad = map_get(&bads, stem);
        if (!good && !bad)
            continue;
        if (good && bad)
            compare_copies(comparison, good, bad);
        else if (bad)
            compare(comparison, "library", bad->name, NULL, library_summary(bad),
                    weight_of(bad) > OTHER_LIBRARY ? ABSENCE : MINOR);
        else if (is_missed(comparison->bad, good->name))
            compare(comparison, "library", good->name, library_summary(good), NULL, CUDA_LIBRARY);
        else if (weight_of(good) > OTHER_LIBRARY)
            PUSH(names, PUSH(unreached, good)->name);
    }
    /* A run that fails early loads less, and that is one difference. */
    if (unreached.count > MOST_ABSENCES_LISTED) {
        compare(comparison, "libraries", "that only the good run loaded", join(names, ", "), NULL,
                ABSENCE);
        return;
    }
    EACH (good, unreached)
        compare(comparison, "library", good->name, library_summary(good), NULL, ABSENCE);
}

static const char *frameworks_text(const struct process_group *group)
{
    string_list names = {0};
    for (size_t i = 0; group->python && i < group->python->frameworks.count; i++)
        PUSH(names, format("%s %s", group->python->frameworks.items[i]->package,
                           group->python->frameworks.items[i]->version));
    return names.count ? join(names, ", ") : NULL;
}

static const char *models_text(const struct process_group *group)
{
    return group->machine->gpu_models.count ? join(group->machine->gpu_models, ", ") : NULL;
}

static const char *init_status(const struct process_group *group)
{
    return format("status %ld", driver_init(group)->init_status);
}

static void compare_machines(struct comparison *comparison)
{
    const struct process_group *good = comparison->good.group, *bad = comparison->bad.group;
    if (driver_init(good) && driver_init(bad))
        compare(comparison, "driver", "cuInit", init_status(good), init_status(bad), ABSENCE);
    if (is_partly_unread(comparison))
        return;
    compare(comparison, "driver", "kernel module", good->machine->module_version,
            bad->machine->module_version, DRIVER);
    compare(comparison, "gpu", "GPUs", models_text(good), models_text(bad), SETTING);
    compare(comparison, "package", "frameworks", frameworks_text(good), frameworks_text(bad),
            SETTING);
    compare(comparison, "system", "glibc", good->machine->glibc, bad->machine->glibc, MINOR);
    compare(comparison, "system", "container",
            name_of_value(container_names, good->machine->container),
            name_of_value(container_names, bad->machine->container), MINOR);
}

static bool is_redacted(struct side side)
{
    return equal(variable_of(side.group->variables, "HOME"), REDACTED_HOME);
}

static bool is_noise(const struct comparison *comparison, const char *name)
{
    const struct finding *first = FIRST(comparison->bad.report->findings);
    if (equal(name, "PATH"))
        return !first || !starts_with(code_of(first), "tool-");
    if (starts_with(name, "PYTHON")) /* a bundle leaves these out */
        return is_redacted(comparison->good) || is_redacted(comparison->bad);
    return has_role(name,
                    ROLE_LOCATION | ROLE_RANK | ROLE_LAUNCH | ROLE_JOB | ROLE_TASK | ROLE_STEP);
}

/* A program's own LD_LIBRARY_PATH comes too late to count; its CUDA_VISIBLE_DEVICES does not. */
static variable_list variables_in_effect(const struct process_group *group)
{
    variable_list variables = group->variables;
    EACH (later, group->later_variables)
        if (!starts_with(later->name, "LD_"))
            set_variable(&variables, later->name, later->value);
    return variables;
}

static void compare_variables(struct comparison *comparison)
{
    variable_list good = variables_in_effect(comparison->good.group),
                  bad = variables_in_effect(comparison->bad.group), all = with_changes(good, bad);
    EACH (variable, all)
        if (!is_noise(comparison, variable->name))
            compare(comparison, "variable", variable->name, variable_of(good, variable->name),
                    variable_of(bad, variable->name),
                    has_role(variable->name, ROLE_LIKELY_CAUSE) ? SETTING : MINOR);
}

static int likeliest_first(const void *left, const void *right)
{
    return ((const struct difference *)right)->weight - ((const struct difference *)left)->weight;
}

static void write_json(FILE *out, const struct comparison *comparison, finding_list new_findings)
{
    json_t *json = json_pack("{s:i, s:s, s:s, s:[], s:o}", "schema", 1, "good_verdict",
                             verdict_of(comparison->good.report), "bad_verdict",
                             verdict_of(comparison->bad.report), "differences", "findings",
                             findings_to_json(new_findings, false));
    EACH (difference, comparison->differences)
        json_array_append_new(json_object_get(json, "differences"),
                              json_pack("{s:s, s:o, s:o, s:o}", "kind", difference->kind, "name",
                                        json_from_text(difference->name), "good",
                                        json_from_text(difference->good), "bad",
                                        json_from_text(difference->bad)));
    fputs(json_line(json, JSON_INDENT(1)), out);
}

static const char *shown_value(const char *value)
{
    return !value ? "(none)" : *value ? value : "(empty)";
}

static void write_row(FILE *out, enum report_format style, const char *title, const char *good,
                      const char *bad)
{
    good = shown_value(good), bad = shown_value(bad);
    if (style == FORMAT_HTML)
        fprintf(out,
                "<h2>%s</h2><table><tr><th>good</th><td>%s</td></tr><tr><th>bad</th><td>%s</td></"
                "tr></table>\n",
                html_text(title), html_text(good), html_text(bad));
    else if (style == FORMAT_MARKDOWN)
        fprintf(out, "- %s\n  - good: %s\n  - bad: %s\n", markdown_code(title), markdown_code(good),
                markdown_code(bad));
    else
        fprintf(out, "%s\n  good  %s\n  bad   %s\n", printable(title), printable(good),
                printable(bad));
}

void write_diff(FILE *out, const struct report *good, const struct report *bad,
                enum report_format style)
{
    struct comparison comparison = {.good = side_of(good), .bad = side_of(bad)};
    finding_list new_findings = {0};
    EACH (finding, bad->findings) {
        bool is_old = finding->severity == SEVERITY_NOTE;
        EACH (other, good->findings)
            is_old |= other->cause == finding->cause && equal(other->library, finding->library);
        if (!is_old)
            PUSH(new_findings, finding);
    }
    compare_libraries(&comparison);
    compare_machines(&comparison);
    compare_variables(&comparison);
    SORT(comparison.differences, likeliest_first);
    if (style == FORMAT_JSON) {
        write_json(out, &comparison, new_findings);
        return;
    }
    if (style == FORMAT_HTML) {
        write_html_head(out, "cudatrace diff");
        fputs("<h1>What differs, the likeliest cause first</h1>\n", out);
    }
    EACH (difference, comparison.differences)
        write_row(out, style, format("%s %s", difference->kind, difference->name), difference->good,
                  difference->bad);
    EACH (finding, new_findings)
        write_row(out, style, format("finding %s", code_of(finding)), NULL, finding->summary);
    if (!comparison.differences.count && !new_findings.count)
        fputs("No difference in libraries, variables or driver.\n", out);
    fputs(style == FORMAT_HTML ? "</body></html>\n" : "", out);
}
