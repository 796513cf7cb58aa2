#include "diagnose/rank_groups.h"

#include "knowledge/libraries.h"

#define MOST_GROUPS_TRIED 8 /* for a rank that is partly known; keeps the time linear */

struct rank {
    struct member *member;
    struct rank_group contents;
};
typedef LIST(struct rank) job_ranks;

static int by_path(const void *left, const void *right)
{
    return strcmp(((const struct library *)left)->path, ((const struct library *)right)->path);
}

/* A rank is all the processes that carry its number: its shell, its workers, and the program. */
static job_ranks ranks_in(const struct snapshot *snapshot, finding_list findings)
{
    struct map by_number = {0};
    job_ranks ranks = {0};
    EACH (group, snapshot->groups) {
        struct rank_group contents = {.group = group,
                                      .has_failed = process_failed(group) && !was_stopped(group)};
        contents.libraries = FILTER(library, group->libraries, is_cuda_library(library->name));
        SORT(contents.libraries, by_path);
        EACH (member, group->members) {
            const char *key = format("%ld", member->rank);
            struct rank *rank = map_get(&by_number, key);
            if (member->rank >= 0 && !rank)
                map_put(&by_number, key, PUSH(ranks, NEW(struct rank, member, contents)));
            else if (rank && contents.libraries.count > rank->contents.libraries.count)
                *rank = (struct rank){member, contents};
        }
    }
    EACH (finding, findings) {
        EACH (member, finding->members) {
            struct rank *rank = map_get(&by_number, format("%ld", member->rank));
            if (rank && finding->severity > SEVERITY_NOTE)
                add_unique(&rank->contents.codes, code_of(finding));
        }
    }
    return ranks;
}

static bool was_stopped_early(const struct rank_group *contents)
{
    return !contents->codes.count && was_stopped(contents->group);
}

static int best_known_first(const void *left_item, const void *right_item)
{
    const struct rank_group *left = &((const struct rank *)left_item)->contents,
                            *right = &((const struct rank *)right_item)->contents;
    if (left->group->files_not_inspected != right->group->files_not_inspected)
        return left->group->files_not_inspected ? 1 : -1;
    return (int)right->libraries.count - (int)left->libraries.count;
}

/* Of a process that no host read, only the paths and sizes are known. */
static bool is_same_file(const struct rank_group *left_group, const struct library *left,
                         const struct rank_group *right_group, const struct library *right)
{
    if (left_group->group->files_not_inspected || right_group->group->files_not_inspected)
        return equal(collapse_path(left->path), collapse_path(right->path)) &&
               left->size == right->size;
    return equal(left->path, right->path) && equal(left->version, right->version) &&
           equal(left->build_id, right->build_id);
}

static bool has_same_file(const struct rank_group *rank_group, const struct rank_group *owner,
                          const struct library *library)
{
    return ANY(other, rank_group->libraries, is_same_file(rank_group, other, owner, library));
}

static bool has_other_driver(const struct rank_group *left, const struct rank_group *right)
{
    return !left->group->files_not_inspected && !right->group->files_not_inspected &&
           !equal(left->group->machine->module_version, right->group->machine->module_version);
}

/* True if nothing that is known of the rank sets it apart from the group. */
static bool fits(const struct rank_group *rank_group, const struct rank_group *rank)
{
    return !ANY(library, rank->libraries, !has_same_file(rank_group, rank, library)) &&
           (was_stopped_early(rank) || rank->libraries.count == rank_group->libraries.count) &&
           equal(join(rank_group->codes, " "), join(rank->codes, " ")) &&
           !has_other_driver(rank_group, rank);
}

static const char *contents_key(const struct rank_group *contents)
{
    uint64_t hash = hash_string(hash_string(0, join(contents->codes, " ")),
                                contents->group->machine->module_version);
    EACH (library, contents->libraries)
        hash = hash_string(hash_string(hash_string(hash + (uint64_t)library->size, library->path),
                                       library->version),
                           library->build_id);
    return format("%lx %d", hash, was_stopped_early(contents));
}

static int largest_first(const void *left_item, const void *right_item)
{
    const struct rank_group *left = left_item, *right = right_item;
    if (left->members.count != right->members.count)
        return left->members.count > right->members.count ? -1 : 1;
    return (int)left->codes.count - (int)right->codes.count;
}

/* The best-known ranks start the groups. A rank that was stopped early, or whose files were not
 * read, then joins the first group that it fits. */
rank_group_list find_rank_groups(const struct snapshot *snapshot, finding_list findings)
{
    rank_group_list groups = {0};
    struct map by_contents = {0};
    job_ranks ranks = ranks_in(snapshot, findings);
    if (ranks.count < 2)
        return groups;

    SORT(ranks, best_known_first);
    EACH (rank, ranks) {
        const char *key = contents_key(&rank->contents);
        struct rank_group *matching = map_get(&by_contents, key);
        for (size_t i = 0; !matching && i < groups.count && i < MOST_GROUPS_TRIED; i++)
            if (fits(groups.items[i], &rank->contents))
                matching = groups.items[i];
        matching = matching ? matching : PUSH(groups, &rank->contents);
        map_put(&by_contents, key, matching);
        matching->has_failed |= rank->contents.has_failed;
        PUSH(matching->members, rank->member);
    }
    SORT(groups, largest_first);
    EACH (group, groups)
        group->is_outlier =
            group != groups.items[0] &&
            (group->members.count < groups.items[0]->members.count || group->codes.count);
    return groups;
}

const char *rank_outcome_text(const struct rank_group *rank_group)
{
    if (rank_group->codes.count)
        return join(rank_group->codes, ", ");
    return rank_group->has_failed ? "no finding" : "ok";
}

string_list rank_group_differences(rank_group_list groups, const struct rank_group *rank_group)
{
    static const char *const variables[] = {"LD_LIBRARY_PATH", "LD_PRELOAD"};
    const struct rank_group *usual = groups.items[0];
    string_list differences = {0}, absent = {0};
    EACH (library, rank_group->libraries)
        if (!has_same_file(usual, rank_group, library))
            PUSH(differences, format("loads %s", library_text(library)));
    EACH (library, usual->libraries) {
        if (was_stopped_early(rank_group) ||
            ANY(other, rank_group->libraries,
                equal(library_stem(other->name), library_stem(library->name))))
            continue;
        const struct fault *failed = FIND(fault, rank_group->group->faults,
                                          fault->found && equal(fault->name, library->name));
        if (failed && !is_same_file(rank_group, failed->found, usual, library))
            PUSH(differences, format("finds %s", library_text(failed->found)));
        else
            PUSH(absent, library->name);
    }
    if (absent.count)
        PUSH(differences, absent.count > 3 ? format("did not load %s and %zu more", absent.items[0],
                                                    absent.count - 1)
                                           : format("did not load %s", join_prose(absent)));
    if (has_other_driver(rank_group, usual))
        PUSH(differences,
             format("has driver %s", or_else(rank_group->group->machine->module_version, "none")));
    EACH_ROW (name, variables)
        if (!equal(variable_of(rank_group->group->variables, *name),
                   variable_of(usual->group->variables, *name)))
            PUSH(differences,
                 format("has %s %s", *name,
                        or_else(variable_of(rank_group->group->variables, *name), "unset")));
    return differences;
}
