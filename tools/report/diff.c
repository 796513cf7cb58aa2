#include "report/diff.h"

#include "cuda/libraries.h"
#include "support/map.h"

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

#define NOISY_VARIABLES                                                                            \
    "HOME PATH SUDO_USER *RANK *PROCID *_ID *JOBID *jobid PMIX_NAMESPACE VIRTUAL_ENV CONDA_PREFIX"

struct difference {
    const char *kind, *name, *good, *bad;
    int weight;
};

struct side {
    const struct report *report;
    const struct stack *stack;
};

struct comparison {
    struct side good, bad;
    LIST(struct difference) differences;
};

static struct side side_of(const struct report *report)
{
    const struct finding *first = FIRST(report->findings);
    const struct stack *chosen = first && first->severity > SEVERITY_NOTE ? first->stack : NULL;
    EACH (stack, report->snapshot->stacks)
        if (!(first && chosen == first->stack) &&
            (!chosen || stack->libraries.count > chosen->libraries.count))
            chosen = stack;
    return (struct side){report,
                         chosen ? chosen : NEW(struct stack, .machine = NEW(struct machine, 0))};
}

/* Where an environment or a home lives is no difference. */
static const char *without_prefixes(struct side side, const char *text)
{
    const struct python_environment *python = side.stack->python;
    const char *const prefixes[][2] = {
        {python && !equal(python->kind, "system") ? python->prefix : NULL, "$ENV/"},
        {side.stack->folder, "./"},
        {variable_of(side.stack->variables, "HOME"), "$HOME/"}};
    EACH_ROW (prefix, prefixes)
        if (text && (*prefix)[0] && strlen((*prefix)[0]) > 1)
            text = replace_all(text, format("%s/", (*prefix)[0]), (*prefix)[1]);
    return text;
}

static void compare(struct comparison *comparison, const char *kind, const char *name,
                    const char *good, const char *bad, int weight)
{
    if (equal(without_prefixes(comparison->good, good), without_prefixes(comparison->bad, bad)) ||
        equal(good, bad))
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

/* The file that a failed load chose counts too: it is usually the difference. */
static struct map libraries_by_stem(struct side side, string_list *stems)
{
    library_list libraries = libraries_of(side.report->snapshot, false);
    EACH (finding, side.report->findings)
        EACH (fault, finding->faults) {
            if (fault->found && !fault->provider_is_out_of_scope)
                PUSH(libraries, fault->found);
            PUSH(libraries, fault->requester);
        }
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
                            or_else(library->rule, "?"))
                   : NULL;
}

static void compare_libraries(struct comparison *comparison)
{
    string_list stems = {0};
    struct map goods = libraries_by_stem(comparison->good, &stems),
               bads = libraries_by_stem(comparison->bad, &stems);
    EACH (stem, stems) {
        const struct library *good = map_get(&goods, stem), *bad = map_get(&bads, stem),
                             *either = bad ? bad : good;
        int weight = is_driver_library(either->name) ? DRIVER
                     : is_cuda_library(either->name) ? CUDA_LIBRARY
                                                     : OTHER_LIBRARY;
        if (!good || !bad) { /* a run that fails early loads less; only CUDA's absences are news */
            if (weight > OTHER_LIBRARY || bad)
                compare(comparison, "library", either->name, library_summary(good),
                        library_summary(bad), weight > OTHER_LIBRARY ? ABSENCE : MINOR);
            continue;
        }
        bool is_same_build = good->build_id && bad->build_id ? equal(good->build_id, bad->build_id)
                                                             : good->size == bad->size;
        if (is_same_build && equal(good->version, bad->version) && equal(good->rule, bad->rule))
            continue;
        const char *before = library_summary(good), *now = library_summary(bad);
        if (equal(without_prefixes(comparison->good, before),
                  without_prefixes(comparison->bad, now))) {
            before = format("%s  build %.12s, %ld bytes", before,
                            or_else(good->build_id, "unknown"), good->size);
            now = format("%s  build %.12s, %ld bytes", now, or_else(bad->build_id, "unknown"),
                         bad->size);
        }
        compare(comparison, "library", either->name, before, now,
                is_same_build ? weight - MINOR : weight);
    }
}

static const char *frameworks_text(const struct stack *stack)
{
    string_list names = {0};
    for (size_t i = 0; stack->python && i < stack->python->frameworks.count; i++)
        PUSH(names, format("%s %s", stack->python->frameworks.items[i]->package,
                           stack->python->frameworks.items[i]->version));
    return names.count ? join(names, ", ") : NULL;
}

static void compare_settings(struct comparison *comparison)
{
    const struct stack *good = comparison->good.stack, *bad = comparison->bad.stack;
    compare(comparison, "driver", "kernel module", good->machine->module_version,
            bad->machine->module_version, DRIVER);
    compare(comparison, "gpu", "GPUs", join(good->machine->gpu_models, ", "),
            join(bad->machine->gpu_models, ", "), SETTING);
    compare(comparison, "package", "frameworks", frameworks_text(good), frameworks_text(bad),
            SETTING);
    compare(comparison, "system", "glibc", good->machine->glibc, bad->machine->glibc, MINOR);
    compare(comparison, "system", "container", good->machine->container, bad->machine->container,
            MINOR);
    variable_list all = with_changes(good->variables, bad->variables);
    EACH (variable, all) {
        bool is_noise = matches_any(variable->name, NOISY_VARIABLES) &&
                        !(equal(variable->name, "PATH") && comparison->bad.report->findings.count &&
                          starts_with(comparison->bad.report->findings.items[0]->code, "tool-"));
        if (!is_noise)
            compare(comparison, "variable", variable->name,
                    variable_of(good->variables, variable->name),
                    variable_of(bad->variables, variable->name),
                    matches_any(variable->name, "LD_* CUDA_VISIBLE_DEVICES") ? SETTING : MINOR);
    }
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
                             findings_to_json(new_findings));
    EACH (difference, comparison->differences)
        json_array_append_new(json_object_get(json, "differences"),
                              json_pack("{s:s, s:o, s:o, s:o}", "kind", difference->kind, "name",
                                        json_from_text(difference->name), "good",
                                        json_from_text(difference->good), "bad",
                                        json_from_text(difference->bad)));
    json_dumpf(json, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(json);
}

static void write_row(FILE *out, enum report_format style, const char *title, const char *good,
                      const char *bad)
{
    good = or_else(good, "(none)"), bad = or_else(bad, "(none)");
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
            is_old |= equal(other->code, finding->code) && equal(other->library, finding->library);
        if (!is_old)
            PUSH(new_findings, finding);
    }
    compare_libraries(&comparison);
    compare_settings(&comparison);
    SORT(comparison.differences, likeliest_first);
    if (style == FORMAT_JSON) {
        write_json(out, &comparison, new_findings);
        return;
    }
    if (style == FORMAT_HTML)
        write_html_head(out, "cudatrace diff");
    EACH (difference, comparison.differences)
        write_row(out, style, format("%s %s", difference->kind, difference->name), difference->good,
                  difference->bad);
    EACH (finding, new_findings)
        write_row(out, style, format("finding %s", finding->code), NULL, finding->summary);
    if (!comparison.differences.count && !new_findings.count)
        fputs("No difference in libraries, variables or driver.\n", out);
    fputs(style == FORMAT_HTML ? "</body></html>\n" : "", out);
}
