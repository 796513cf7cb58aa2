#include "diagnose/differences.h"

#include "knowledge/libraries.h"
#include "knowledge/variables.h"
#include "model/names.h"
#include "query/distinct_libraries.h"
#include "query/packages.h"

/* The weights. */
enum {
    MINOR = 10,
    OTHER_LIBRARY = 20,
    ABSENCE = 30,
    PACKAGE = 40,
    SETTING = 50,
    CUDA_LIBRARY = 60,
    DRIVER = 70
};
#define NAMED_BOOST 45 /* added for a difference that a finding names */
#define MOST_ABSENCES_LISTED 3
#define PREFIX_KINDS 3

struct side {
    const struct snapshot *snapshot;
    finding_list findings;
    const struct process_group *group; /* the one at fault, or else the one that loaded most */
};

struct comparison {
    struct side good, bad;
    difference_list differences;
};

static struct side side_of(const struct snapshot *snapshot, finding_list findings)
{
    const struct finding *first = FIRST(findings);
    const struct process_group *group = first && first->severity > SEVERITY_NOTE
                                            ? first->group
                                            : group_with_most_libraries(snapshot);
    return (struct side){snapshot, findings,
                         group ?: NEW(struct process_group, .machine = NEW(struct machine, 0))};
}

/* Puts placeholders for the environment, working and home directories that `kinds` has bits for. */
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

/* True if the texts differ only in where those directories are. One may lie inside another on one
 * side alone, so every combination is tried. */
static bool reads_alike(const struct comparison *comparison, const char *good, const char *bad)
{
    for (unsigned kinds = 1; good && bad && kinds < 1U << PREFIX_KINDS; kinds++)
        if (equal(without_prefixes(comparison->good, good, kinds),
                  without_prefixes(comparison->bad, bad, kinds)))
            return true;
    return equal(good, bad);
}

/* Returns the new difference, or NULL if there is none. */
static struct difference *compare(struct comparison *comparison, const char *kind, const char *name,
                                  const char *good, const char *bad, int weight)
{
    if (reads_alike(comparison, good, bad))
        return NULL;
    if (ANY(finding, comparison->bad.findings,
            finding->severity > SEVERITY_NOTE &&
                (equal(library_stem(finding->library), library_stem(name)) ||
                 contains(finding->summary, name))))
        weight += NAMED_BOOST;
    return PUSH(comparison->differences,
                NEW(struct difference, kind, name, good, bad, .weight = weight));
}

/* The first of each name counts: the file that a failed load chose, which is usually the
 * difference; then those of the process in question; then those of the rest of its job. */
static struct map libraries_by_stem(struct side side, string_list *stems)
{
    library_list libraries = {0}, all = distinct_libraries(side.snapshot);
    EACH (finding, warnings_and_errors(side.findings))
        EACH (fault, finding->faults) {
            if (fault->found && !fault->provider_is_out_of_scope)
                PUSH(libraries, fault->found);
            PUSH(all, fault->requester);
            PUSH_ALL(all, fault->dependencies);
        }
    PUSH_ALL(libraries, side.group->libraries);
    PUSH_ALL(libraries, all);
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
    return format("%s  %s  [%s]", or_else(library->version, library->name), library->path,
                  or_else(rule_name(library), "?"));
}

static const char *summary_with_build(const struct library *library)
{
    return format("%s  build %.12s, %ld bytes", library_summary(library),
                  or_else(library->build_id, "unknown"), library->size);
}

static int weight_of(const struct library *library)
{
    if (is_driver_library(library->name))
        return DRIVER;
    return is_cuda_library(library->name) ? CUDA_LIBRARY : OTHER_LIBRARY;
}

static bool has_changed_owner(const struct comparison *comparison, const struct library *library)
{
    return ANY(owner, library->owners,
               ANY(known, comparison->differences,
                   (known->before || known->now) &&
                       equal(normal_package_name(known->name), normal_package_name(owner->name))));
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
        before = summary_with_build(good);
        now = summary_with_build(bad);
    }
    struct difference *difference = compare(comparison, "library", bad->name, before, now,
                                            weight_of(bad) - (is_same_build ? MINOR : 0));
    if (difference)
        difference->is_from_package =
            has_changed_owner(comparison, good) && has_changed_owner(comparison, bad);
}

static bool is_in_a_finding(struct side side, const char *name)
{
    return ANY(finding, side.findings,
               ANY(library, finding->libraries, equal(library_stem(library), library_stem(name))));
}

static void compare_libraries(struct comparison *comparison)
{
    string_list stems = {0};
    library_list unreached = {0};
    struct map goods = libraries_by_stem(comparison->good, &stems),
               bads = libraries_by_stem(comparison->bad, &stems);
    EACH (stem, stems) {
        struct library *good = map_get(&goods, stem), *bad = map_get(&bads, stem);
        if (good && bad)
            compare_copies(comparison, good, bad);
        else if (bad)
            compare(comparison, "library", bad->name, NULL, library_summary(bad),
                    weight_of(bad) > OTHER_LIBRARY ? ABSENCE : MINOR);
        else if (good && is_in_a_finding(comparison->bad, good->name))
            compare(comparison, "library", good->name, library_summary(good), NULL, CUDA_LIBRARY);
        else if (good && weight_of(good) > OTHER_LIBRARY)
            PUSH(unreached, good);
    }
    /* A run that fails early loads less, and that is one difference. */
    if (unreached.count > MOST_ABSENCES_LISTED)
        compare(comparison, "libraries", "that only the good run loaded",
                join(MAP_TO_STRINGS(good, unreached, good->name), ", "), NULL, ABSENCE);
    else
        EACH (good, unreached)
            compare(comparison, "library", good->name, library_summary(good), NULL, ABSENCE);
}

/* A record lists every package. A snapshot has only some, whose absence therefore shows nothing. */
static installed_list packages_of(const struct process_group *group)
{
    installed_list packages = {0};
    if (!group->python || group->python->installed.count)
        return group->python ? group->python->installed : packages;
    EACH (each, group->python->distributions)
        if (each->origin != ORIGIN_CONDA &&
            !ANY(framework, frameworks_in(group), equal(framework->package, each->name)))
            PUSH(packages, NEW(struct installed_package, each->name, .version = each->version));
    return packages;
}

static struct map by_name(installed_list packages)
{
    struct map map = {0};
    EACH (package, packages)
        map_put(&map, normal_package_name(package->name), package);
    return map;
}

static const char *version_in(const struct installed_package *package, bool with_build)
{
    return package ? format("%s%s", package->version,
                            with_build ? if_known(" ", package->build, "") : "")
                   : NULL;
}

static void compare_package(struct comparison *comparison, struct installed_package *good,
                            struct installed_package *bad, const char *name)
{
    bool is_same_version = good && bad && equal(good->version, bad->version);
    struct difference *difference =
        compare(comparison, "package", name, version_in(good, is_same_version),
                version_in(bad, is_same_version), good && bad ? PACKAGE : ABSENCE);
    if (difference) {
        difference->before = good;
        difference->now = bad;
    }
}

static void compare_packages(struct comparison *comparison)
{
    const struct python_environment *python = comparison->good.group->python;
    installed_list goods = packages_of(comparison->good.group),
                   bads = packages_of(comparison->bad.group);
    struct map good_by_name = by_name(goods), bad_by_name = by_name(bads);
    bool are_whole = python && python->installed.count;
    EACH (bad, bads) {
        const char *name = normal_package_name(bad->name);
        if (map_get(&bad_by_name, name) == bad && (are_whole || map_get(&good_by_name, name)))
            compare_package(comparison, map_get(&good_by_name, name), bad, bad->name);
    }
    EACH (good, goods)
        if (are_whole && !map_get(&bad_by_name, normal_package_name(good->name)))
            compare_package(comparison, good, NULL, good->name);
}

static const char *frameworks_text(const struct process_group *group)
{
    string_list names = MAP_TO_STRINGS(framework, frameworks_in(group),
                                       format("%s %s", framework->package, framework->version));
    return names.count ? join(names, ", ") : NULL;
}

static const char *models_text(const struct process_group *group)
{
    return group->machine->gpu_models.count ? join(group->machine->gpu_models, ", ") : NULL;
}

static void compare_machines(struct comparison *comparison)
{
    const struct process_group *good = comparison->good.group, *bad = comparison->bad.group;
    if (driver_init(good) && driver_init(bad))
        compare(comparison, "driver", "cuInit",
                format("status %ld", driver_init(good)->init_status),
                format("status %ld", driver_init(bad)->init_status), ABSENCE);
    if (good->files_not_inspected || bad->files_not_inspected)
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

static bool is_noise(const struct comparison *comparison, const char *name)
{
    const struct finding *first = FIRST(comparison->bad.findings);
    enum cause cause = first ? first->cause : NO_CAUSE;
    if (equal(name, "PATH"))
        return cause != CAUSE_TOOL_NOT_FOUND && cause != CAUSE_TOOL_TOO_OLD;
    if (starts_with(name, "PYTHON")) /* a bundle leaves these out */
        return equal(variable_of(comparison->good.group->variables, "HOME"), REDACTED_HOME) ||
               equal(variable_of(comparison->bad.group->variables, "HOME"), REDACTED_HOME);
    return has_role(name, ROLE_LOCATION | ROLE_RANK | ROLE_LAUNCH | ROLE_LAUNCH_SIZE |
                              ROLE_LOCAL_SIZE | ROLE_JOB | ROLE_TASK | ROLE_STEP);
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
                  bad = variables_in_effect(comparison->bad.group);
    EACH (variable, with_changes(good, bad))
        if (!is_noise(comparison, variable->name))
            compare(comparison, "variable", variable->name, variable_of(good, variable->name),
                    variable_of(bad, variable->name),
                    has_role(variable->name, ROLE_LIKELY_CAUSE) ? SETTING : MINOR);
}

static int likeliest_first(const void *left, const void *right)
{
    return ((const struct difference *)right)->weight - ((const struct difference *)left)->weight;
}

static difference_list compare_sides(struct side good, struct side bad)
{
    struct comparison comparison = {.good = good, .bad = bad};
    compare_packages(&comparison);
    compare_libraries(&comparison);
    compare_machines(&comparison);
    compare_variables(&comparison);
    SORT(comparison.differences, likeliest_first);
    return comparison.differences;
}

difference_list find_differences(const struct snapshot *good, finding_list good_findings,
                                 const struct snapshot *bad, finding_list bad_findings)
{
    return compare_sides(side_of(good, good_findings), side_of(bad, bad_findings));
}

/* A run that fails early loads less, which is no change; nor is a file that came with a package. */
static bool is_change(const struct difference *difference, struct side bad)
{
    if (equal(difference->kind, "library"))
        return difference->good && !difference->is_from_package &&
               (difference->bad || is_in_a_finding(bad, difference->name));

    return matches_any(difference->kind, "package variable driver gpu");
}

change_list find_changes(const struct snapshot *record, const struct snapshot *state,
                         finding_list findings)
{
    struct side good = {record, .group = record->groups.items[0]},
                bad = {state, findings, state->groups.items[0]};
    change_list changes = {0};
    EACH (each, compare_sides(good, bad)) {
        enum change_kind kind = equal(each->kind, "gpu")
                                    ? CHANGED_DRIVER
                                    : value_of_name(change_kind_names, each->kind);
        if (is_change(each, bad))
            PUSH(changes, NEW(struct change, kind, each->name, each->good, each->bad, each->before,
                              .now = each->now));
    }
    return changes;
}

static const struct snapshot *state_with(installed_list packages)
{
    struct snapshot *state = NEW(struct snapshot, .source = SOURCE_TRACE);
    PUSH(state->groups, NEW(struct process_group, .machine = NEW(struct machine, 0),
                            .python = NEW(struct python_environment, .installed = packages)));
    return state;
}

change_list find_package_changes(installed_list before, installed_list now)
{
    return find_changes(state_with(before), state_with(now), (finding_list){0});
}

finding_list findings_only_in(finding_list bad, finding_list good)
{
    return FILTER(
        own, bad,
        own->severity > SEVERITY_NOTE &&
            !ANY(other, good, other->cause == own->cause && equal(other->library, own->library)));
}
