/* The stage that looks for the newest release of a package with which the command works.
 *
 * The releases that work may lie between some that are too new and some that are too old. So it
 * halves the widest gap whose two ends fail differently, and only then the gaps between like ends.
 */
#include "search/searcher.h"

#include "base/versions.h"
#include "diagnose/changes.h"
#include "history/history.h"
#include "prove/list_releases.h"
#include "query/packages.h"
#include "system/python/environment.h"

#define MOST_SUSPECTS 3

struct release {
    const char *version;
    const struct rerun *rerun; /* NULL until it is tried */
    const struct candidate *candidate;
};

struct suspect {
    const struct lead *lead;
    const struct installed_package *package;
    LIST(struct release) releases; /* the newest first, with the installed one */
    bool accepts_complaints;
};

static void try_release(struct searcher *searcher, const struct suspect *suspect,
                        struct release *release)
{
    const struct installed_package *package = suspect->package;
    const struct process_group *group = group_of(&suspect->lead->rerun->run);
    bool is_conda = package->manager == MANAGER_CONDA;
    const char *pin = format("%s==%s", package->name, release->version);
    struct fix *fix =
        is_conda ? conda_fix(group->python->prefix, STRING_LIST(pin)) : pip_fix(STRING_LIST(pin));
    struct candidate *candidate = new_candidate(
        suspect->lead, CAUSE_VERSION_CONFLICT, pin,
        format("%s %s is too %s for this environment, and %s works", package->name,
               package->version,
               compare_package_versions(package->version, release->version) > 0 ? "new" : "old",
               release->version));
    candidate->fix = fix;
    hold_frameworks(candidate, fix);
    release->candidate = candidate;
    release->rerun = try_with(searcher, suspect->lead, candidate);
}

/* True also if the error is now another package's alone, which may be a second fault. */
static bool works(const struct suspect *suspect, const struct release *release)
{
    const struct rerun *rerun = release->rerun;
    if (rerun && rerun->outcome == RERUN_PASSED)
        return suspect->accepts_complaints ||
               !complains_of(&rerun->run, normal_package_name(suspect->package->name));
    if (!rerun || !release->candidate || rerun->outcome != RERUN_OTHER_ERROR)
        return false;
    const struct run *before = &suspect->lead->rerun->run;
    string_list earlier = packages_in_error(before->snapshot, before->findings),
                now = packages_in_error(rerun->run.snapshot, rerun->run.findings);
    return now.count && !has_string(earlier, now.items[0]) &&
           !has_string(now, normal_package_name(suspect->package->name));
}

/* The middle of the widest run of untried releases; NULL if there is none of the kind asked for. */
static struct release *next_release(const struct suspect *suspect, bool between_like_ends)
{
    struct release **releases = suspect->releases.items, *middle = NULL;
    size_t count = suspect->releases.count, widest = 0;
    if (!releases[0]->rerun)
        return releases[0];
    for (size_t start = 0, end = 1; start + 1 < count; start = end++) {
        while (end < count && !releases[end]->rerun)
            end++;
        bool are_alike = end < count &&
                         equal(releases[start]->rerun->signature, releases[end]->rerun->signature);
        if (end - start - 1 > widest && (between_like_ends || !are_alike)) {
            widest = end - start - 1;
            middle = releases[start + (end - start) / 2];
        }
    }
    return middle;
}

static const struct release *newest_that_works(struct searcher *searcher,
                                               const struct suspect *suspect)
{
    struct release **releases = suspect->releases.items;
    for (;;) {
        size_t good = 0, untried = 0;
        for (; !works(suspect, releases[good]); good++)
            untried = releases[good]->rerun ? 0 : untried + 1;
        if (!untried || must_stop(searcher))
            return releases[good];
        try_release(searcher, suspect, releases[good - (untried + 1) / 2]);
    }
}

/* A release may let the command succeed while its extension does not load. Such a one is the answer
 * only if no better one is found. Returns true if it found a release, within that many reruns. */
static bool search_releases(struct searcher *searcher, struct suspect *suspect, long reruns,
                            bool between_like_ends)
{
    long last_run = searcher->runner->runs + reruns;
    for (struct release *release; searcher->runner->runs < last_run && !must_stop(searcher) &&
                                  !ANY(each, suspect->releases, works(suspect, each)) &&
                                  (release = next_release(suspect, between_like_ends));)
        try_release(searcher, suspect, release);
    suspect->accepts_complaints =
        searcher->best && !ANY(each, suspect->releases, works(suspect, each));
    if (!ANY(each, suspect->releases, works(suspect, each)))
        return false;
    const struct release *newest = newest_that_works(searcher, suspect),
                         *newer = FIND(each, suspect->releases,
                                       each->rerun && each->rerun->outcome == RERUN_PASSED);
    if (newest->rerun->outcome != RERUN_PASSED)
        return searcher->best || add_lead(searcher, newest->rerun, newest->candidate, false);
    if (newer != newest)
        add_evidence(newest->candidate->finding, "newer",
                     "the command also succeeds with %s, but with a warning about that package",
                     newer->version);
    searcher->best = newest->rerun;
    return true;
}

static int newest_first(const void *left, const void *right)
{
    return compare_package_versions(((const struct release *)right)->version,
                                    ((const struct release *)left)->version);
}

static long reruns_left(const struct searcher *searcher)
{
    return searcher->most_reruns + 1 - searcher->runner->runs;
}

/* Leaves out the releases that another installed package does not allow. NULL if none is left. */
static struct suspect *with_releases(struct searcher *searcher, const struct lead *lead,
                                     const struct installed_package *package)
{
    const struct process_group *group = group_of(&searcher->first->run);
    struct suspect *suspect = NEW(struct suspect, lead, .package = package);
    string_list bounds = specifiers_on(new_root(NULL), group, package->name, false);
    PUSH_ALL(bounds,
             MAP_TO_STRINGS(need, dependencies_in(group->python),
                            equal(need->name, package->name) && !need->is_optional ? need->specifier
                                                                                   : NULL));
    if (ANY(bound, bounds, pin_of(bound) && admits(bound, package->version)))
        return NULL;
    struct listed_releases listed = list_releases(&searcher->runner->clone_run, group, package);
    EACH (version, listed.versions)
        if (compare_package_versions(version, package->version) &&
            !ANY(bound, bounds, !admits(bound, version)))
            PUSH(suspect->releases, NEW(struct release, .version = version));
    add_unique(&searcher->log->not_tried, must_stop(searcher) ? NULL : listed.limit);
    note_package(searcher, package->name);
    if (!suspect->releases.count)
        return NULL;
    long count = (long)suspect->releases.count,
         most = count < reruns_left(searcher) ? count : reruns_left(searcher),
         bytes = installed_bytes(group, package->name);
    tell(searcher->runner,
         format("%s has %ld other release%s; the search will download at most %ld%s, and what they "
                "require",
                package->name, count, count == 1 ? "" : "s", most,
                bytes ? format(", up to about %s in all", size_text(bytes * most)) : ""));
    PUSH(suspect->releases, NEW(struct release, package->version, .rerun = lead->rerun));
    SORT(suspect->releases, newest_first);
    return suspect;
}

static bool was_searched(const struct searcher *searcher, const struct installed_package *package)
{
    return ANY(lead, searcher->leads,
               lead->candidate &&
                   starts_with(lead->candidate->name, format("%s==", package->name)));
}

/* True for a framework, whose release the search keeps. The exception is one that is installed
 * beside a framework like PyTorch, which pins NVIDIA's wheels for both. */
static bool is_held(const struct process_group *group, const char *package)
{
    const struct framework *own = FIND(each, frameworks_in(group), equal(each->package, package));
    return own && (pins_wheels(group, own) || !other_pinning_framework(group, own));
}

/* The packages in the error, and before them any that is also among the latest installs. The
 * frameworks are held, and the user's own packages have no releases to list. */
static installed_list packages_to_search(const struct searcher *searcher, const struct lead *lead)
{
    const struct run *run = &lead->rerun->run;
    const struct process_group *group = group_of(&searcher->first->run);
    installed_list all = installed_packages(new_root(NULL), group, true),
                   latest = latest_installs(all, CLEAR_PAUSE), in_error = {0};
    EACH (name, packages_in_error(run->snapshot, run->findings))
        PUSH_ALL(in_error, FILTER(each, all, equal(normal_package_name(each->name), name)));
    installed_list ordered =
        FILTER(each, in_error, CONTAINS(latest, each) && latest.count <= MOST_SUSPECTS);
    PUSH_ALL(ordered, FILTER(each, in_error, !CONTAINS(ordered, each)));
    PUSH_ALL(ordered,
             FILTER(each, latest, latest.count <= MOST_SUSPECTS && !CONTAINS(ordered, each)));
    return FILTER(each, ordered,
                  !each->is_from_url && !was_searched(searcher, each) &&
                      !is_held(group, each->name));
}

void try_releases(struct searcher *searcher, const struct lead *lead)
{
    if (!may_try_packages(searcher, lead) || !group_of(&searcher->first->run)->python)
        return;
    installed_list packages = packages_to_search(searcher, lead);
    LIST(struct suspect) suspects = {0};
    EACH (package, packages) {
        struct suspect *suspect = suspects.count < MOST_SUSPECTS && !must_stop(searcher)
                                      ? with_releases(searcher, lead, package)
                                      : NULL;
        long share = package == LAST(packages) ? reruns_left(searcher) : reruns_left(searcher) / 2;
        if (suspect && search_releases(searcher, PUSH(suspects, suspect), share, false))
            return;
    }
    if (suspects.count)
        search_releases(searcher, suspects.items[0], reruns_left(searcher), true);
}
