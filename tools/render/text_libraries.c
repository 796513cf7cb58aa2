/* The libraries and searches of the text report. */
#include "diagnose/diagnose.h"
#include "knowledge/libraries.h"
#include "render/text.h"

#define MOST_FAMILIES_WITH_LINES 6
#define MOST_MISSES_NAMED 3
#define PRINCIPAL_STEMS "libcuda libcudart libcublas libcudnn"

/* Files of one library and version, in one directory. */
struct family {
    const struct library *head; /* the one that is named: a principal one, or the shortest name */
    size_t count;
};

struct directory {
    const char *path;
    LIST(struct family) families;
};
typedef LIST(struct directory) listed_directories;

static const char *family_name(const struct library *library)
{
    const struct cuda_library *kind = cuda_library_named(library->name);
    if (!kind)
        return library->path;
    return comes_with_driver(library->name) ? "driver" : or_else(kind->pip, kind->title);
}

static void add_to_directory(struct directory *directory, const struct library *library)
{
    struct family *family = FIND(each, directory->families,
                                 equal(family_name(each->head), family_name(library)) &&
                                     equal(version_or_stub(each->head), version_or_stub(library)));
    family = family ? family : PUSH(directory->families, NEW(struct family, .head = library));
    family->count++;
    if (strlen(library_stem(library->name)) < strlen(library_stem(family->head->name)) &&
        !matches_any(library_stem(family->head->name), PRINCIPAL_STEMS))
        family->head = library;
}

static listed_directories by_directory(library_list libraries)
{
    listed_directories directories = {0};
    struct map known = {0};
    EACH (library, libraries) {
        /* Each wheel has a directory of its own, so they are shown together under site-packages. */
        const char *path = or_else(site_packages_of(library->path), directory_of(library->path));
        if (!map_get(&known, path))
            map_put(&known, path, PUSH(directories, NEW(struct directory, .path = path)));
        add_to_directory(map_get(&known, path), library);
    }
    return directories;
}

static void write_library(FILE *out, const struct library *library, int name_width,
                          const char *remark)
{
    const char *line =
        format("%-*s  %-11s  [%s]%s", name_width, library->name,
               or_else(version_or_stub(library), "?"), or_else(rule_name(library), "?"), remark);
    write_wrapped(out, "  ", line, 4);
}

static void write_family(FILE *out, const struct report *report, const struct family *family)
{
    const struct library *head = family->head;
    const struct cuda_library *kind = cuda_library_named(head->name);
    const char *count =
        kind && family->count > 1 ? format("  %s (%zu libraries)", kind->title, family->count) : "";
    const char *owner = or_else(package_text(head), name_of_value(file_change_names, head->change));
    write_library(out, head, 18,
                  format("%s%s", report->snapshot->pid ? if_known("  ", owner, "") : "", count));
    if (report->snapshot->source == SOURCE_FILES && head->device_code.count &&
        !report->snapshot->framework_runs.count)
        write_wrapped(out, "    device code: ", join(head->device_code, " "), 6);
}

/* In a crowded report, only the principal libraries get a line each. */
static void write_directory(FILE *out, const struct report *report,
                            const struct directory *directory, bool is_crowded)
{
    string_list others = {0};
    EACH (family, directory->families) {
        const struct library *head = family->head;
        if (!is_crowded || matches_any(library_stem(head->name), PRINCIPAL_STEMS) ||
            (report->snapshot->source == SOURCE_FILES && head->rule == SEARCH_PROGRAM))
            write_family(out, report, family);
        else if (is_cuda_library(head->name))
            add_unique(&others, format("%s%s", library_stem(head->name) + strlen("lib"),
                                       if_known(" ", version_or_stub(head), "")));
    }
    if (others.count)
        write_wrapped(out, "  also ", join(others, ", "), 7);
}

static void write_misses(FILE *out, const struct report *report)
{
    string_list misses = harmless_misses(report->snapshot);
    size_t count = misses.count;
    if (!report->is_verbose && count > MOST_MISSES_NAMED)
        misses.count = MOST_MISSES_NAMED;
    const char *text = format("%zu harmless miss%s: %s%s", count, count > 1 ? "es" : "",
                              join(misses, ", "), count > misses.count ? ", ..." : "");
    if (count)
        write_wrapped(out, "  ", report->is_verbose ? text : cut_to_fit(text, 2), 4);
}

void write_folded_libraries(FILE *out, const struct report *report)
{
    const struct rank_group *most_ranks = FIRST(report->rank_groups);
    listed_directories directories = by_directory(
        most_ranks ? most_ranks->libraries : distinct_cuda_libraries(report->snapshot));
    bool has_run = report->snapshot->source == SOURCE_TRACE || report->snapshot->pid ||
                   report->snapshot->framework_runs.count;
    const char *title = has_run ? "CUDA libraries loaded from " : "CUDA libraries in ";
    if (report->rank_groups.count > 1)
        title = "CUDA libraries of most ranks, in ";
    size_t families = 0;
    EACH (directory, directories)
        families += directory->families.count;
    fputs(directories.count ? "\n" : "", out);
    EACH (directory, directories) {
        write_wrapped(out, title, directory->path, 2);
        title = has_run ? "and from " : "and in ";
        write_directory(out, report, directory, families > MOST_FAMILIES_WITH_LINES);
    }
    write_misses(out, report);
}

void write_all_libraries(FILE *out, const struct report *report)
{
    library_list libraries = distinct_libraries(report->snapshot);
    fputs(libraries.count ? "\nLibraries\n" : "", out);
    EACH (library, libraries) {
        write_library(out, library, 24, if_known("  ", package_text(library), ""));
        write_wrapped(out, "    ", library->path, 4);
        if (library->device_code.count)
            write_wrapped(out, "    device code: ", join(library->device_code, " "), 6);
    }
    write_misses(out, report);
}

void write_searches(FILE *out, const struct report *report)
{
    struct map known = {0};
    EACH (group, report->snapshot->groups) {
        EACH (request, group->requests) {
            const char *line = format("%s %s: %s", request_kind_names[request->kind], request->name,
                                      outcome_names[request->outcome]);
            if (!is_load(request) ||
                !map_add(&known, format("%s\n%s\n%s", line, request->by, request->path)))
                continue;
            fputs(known.count == 1 ? "\nSearches, in order\n" : "", out);
            write_wrapped(out, "  ", line, 6);
            EACH (detail, labelled_lines(facts_of_search(group, request)))
                write_wrapped(out, "    ", detail, 6);
        }
    }
}
