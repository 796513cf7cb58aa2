/* What the formats have in common. */
#include "report/report.h"

#include "cuda/libraries.h"
#include "diagnose/diagnose.h"
#include "diagnose/wording.h"
#include "support/map.h"

static int by_number(const void *left, const void *right)
{
    return (*(const long *)left > *(const long *)right) -
           (*(const long *)left < *(const long *)right);
}

rank_list ranks_of(const struct member *const *members, size_t count)
{
    rank_list all = {0}, distinct = {0};
    for (size_t i = 0; i < count; i++)
        if (members[i]->rank >= 0)
            PUSH(all, &members[i]->rank);
    SORT(all, by_number);
    EACH (rank, all)
        if (!distinct.count || *LAST(distinct) != *rank)
            PUSH(distinct, rank);
    return distinct;
}

const char *ranks_text(const struct member *const *members, size_t count)
{
    enum { MOST_RANGES = 8 };
    rank_list ranks = ranks_of(members, count);
    string_list ranges = {0};
    for (size_t start = 0, end; start < ranks.count; start = end) {
        for (end = start + 1; end < ranks.count && *ranks.items[end] - 1 == *ranks.items[end - 1];)
            end++;
        PUSH(ranges, end - start > 1 ? format("%ld-%ld", *ranks.items[start], *ranks.items[end - 1])
                                     : format("%ld", *ranks.items[start]));
    }
    if (ranges.count > MOST_RANGES)
        ranges.items[MOST_RANGES - 1] = format("... (%zu in all)", ranks.count),
                                   ranges.count = MOST_RANGES;
    struct map hosts = {0};
    const char *host = NULL;
    for (size_t i = 0; i < count; i++)
        if (members[i]->rank >= 0)
            map_add(&hosts, host = or_else(members[i]->host, "an unknown host"));
    return ranks.count ? format("rank%s %s on %s", ranks.count > 1 ? "s" : "", join(ranges, ", "),
                                hosts.count > 1 ? format("%zu hosts", hosts.count) : host)
                       : NULL;
}

struct rank {
    const struct member *member;
    struct group contents;
};

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct library *)left)->path, ((const struct library *)right)->path);
}

static int largest_first(const void *left_item, const void *right_item)
{
    const struct group *left = left_item, *right = right_item;
    if (left->members.count != right->members.count)
        return left->members.count > right->members.count ? -1 : 1;
    return (int)left->codes.count - (int)right->codes.count;
}

/* A rank is all the processes that carry its number: its shell, its workers, and the program. */
static void find_groups(struct report *report)
{
    struct map by_rank = {0}, by_contents = {0};
    LIST(struct rank) ranks = {0};
    EACH (stack, report->snapshot->stacks) {
        library_list cuda = {0};
        EACH (library, stack->libraries)
            if (is_cuda_library(library->name))
                PUSH(cuda, library);
        EACH (member, stack->members) {
            const char *key = format("%ld", member->rank);
            if (member->rank >= 0 && !map_get(&by_rank, key))
                map_put(&by_rank, key, PUSH(ranks, NEW(struct rank, member, {.stack = stack})));
            struct rank *rank = map_get(&by_rank, key);
            if (!rank || cuda.count <= rank->contents.libraries.count)
                continue;
            rank->contents = (struct group){.stack = stack};
            EACH (library, cuda)
                PUSH(rank->contents.libraries, library);
        }
    }
    EACH (finding, report->findings) {
        EACH (member, finding->members) {
            struct rank *rank = map_get(&by_rank, format("%ld", member->rank));
            if (rank && finding->severity > SEVERITY_NOTE)
                add_unique(&rank->contents.codes, finding->code);
        }
    }
    EACH (rank, ranks) {
        SORT(rank->contents.libraries, by_name);
        uint64_t hash = hash_string(hash_string(0, join(rank->contents.codes, " ")),
                                    rank->contents.stack->machine->module_version);
        EACH (library, rank->contents.libraries)
            hash = hash_string(hash_string(hash_string(hash, library->path), library->version),
                               library->build_id);
        const char *key = format("%lx", hash);
        if (!map_get(&by_contents, key))
            map_put(&by_contents, key, PUSH(report->groups, &rank->contents));
        PUSH(((struct group *)map_get(&by_contents, key))->members, rank->member);
    }
    SORT(report->groups, largest_first);
    if (ranks.count < 2)
        report->groups.count = 0;
}

struct report *report_of(const struct snapshot *snapshot, finding_list findings)
{
    struct report *report = NEW(struct report, .snapshot = snapshot, .findings = findings);
    find_groups(report);
    return report;
}

static const struct library *namesake_in(const struct group *group, const struct library *library)
{
    EACH (other, group->libraries)
        if (equal(library_stem(other->name), library_stem(library->name)))
            return other;
    return NULL;
}

string_list group_differences(const struct report *report, const struct group *group)
{
    static const char *const variables[] = {"LD_LIBRARY_PATH", "LD_PRELOAD"};
    const struct group *usual = report->groups.items[0];
    string_list differences = {0}, absent = {0};
    EACH (library, group->libraries) {
        const struct library *other = namesake_in(usual, library);
        if (!other || !equal(other->path, library->path) ||
            !equal(other->version, library->version) || !equal(other->build_id, library->build_id))
            PUSH(differences, format("loads %s", library_text(library)));
    }
    EACH (library, usual->libraries)
        if (!namesake_in(group, library))
            PUSH(absent, library->name);
    if (absent.count)
        PUSH(differences, absent.count > 3 ? format("did not load %s and %zu more", absent.items[0],
                                                    absent.count - 1)
                                           : format("did not load %s", join_prose(absent)));
    if (!equal(group->stack->machine->module_version, usual->stack->machine->module_version))
        PUSH(differences,
             format("has driver %s", or_else(group->stack->machine->module_version, "none")));
    EACH_ROW (name, variables)
        if (!equal(variable_of(group->stack->variables, *name),
                   variable_of(usual->stack->variables, *name)))
            PUSH(differences,
                 format("has %s %s", *name,
                        or_else(variable_of(group->stack->variables, *name), "unset")));
    return differences;
}

const char *verdict_of(const struct report *report)
{
    enum severity worst = worst_severity(report->findings);
    return worst == SEVERITY_ERROR ? "failed" : worst == SEVERITY_WARNING ? "degraded" : "ok";
}

const char *ending_text(struct ending ending)
{
    switch (ending.kind) {
    case ENDING_EXIT:
        return format("exited with status %ld", ending.number);
    case ENDING_SIGNAL:
        return format("was ended by signal %ld (%s)", ending.number, strsignal((int)ending.number));
    case ENDING_RUNNING:
        return "is still running";
    default:
        return "ended in a way that was not recorded";
    }
}

const char *verdict_text(const struct report *report)
{
    const struct finding *first = FIRST(report->findings);
    const struct stack *stack = FIRST(report->snapshot->stacks);
    if (first && first->severity > SEVERITY_NOTE)
        return first->summary;
    if (report->snapshot->source == SOURCE_LOG)
        return first ? "the log shows only harmless messages"
                     : "the log has no CUDA or loader error that cudatrace knows";
    if (report->snapshot->source != SOURCE_TRACE)
        return stack && stack->verification.count ? "no fault found" : "no load would fail";
    if (stack && ended_badly(stack->run_ending))
        return format("no fault in loading or in the driver, though the program %s",
                      ending_text(stack->run_ending));
    return libraries_of(report->snapshot, true).count
               ? "no fault found"
               : "no CUDA library was loaded, and no fault found";
}

bool verification_passed(const struct snapshot *snapshot)
{
    bool launched = false, was_asked = false;
    EACH (stack, snapshot->stacks) {
        EACH (step, stack->verification) {
            if (step->status == STEP_FAILED)
                return false;
            was_asked = true;
            launched |= step->status == STEP_PASSED && equal(step->step, "kernel");
        }
    }
    return launched || !was_asked;
}

const char *proof_text(const struct fix *fix)
{
    static const char *const meanings[] = {
        "not tried", "checked: replaying the searches finds no fault after it",
        "checked in a probe", "checked: the program succeeded with this change"};
    if (!fix->changes.count)
        return NULL;
    if (!fix->detail || fix->proof == PROOF_RERUN)
        return meanings[fix->proof];
    return format("%s: %s",
                  fix->proof == PROOF_LOADED ? meanings[PROOF_LOADED]
                  : fix->proof               ? "checked by replay"
                                             : "not enough by itself",
                  fix->detail);
}

library_list libraries_of(const struct snapshot *snapshot, bool cuda_only)
{
    library_list libraries = {0};
    struct map known = {0};
    EACH (stack, snapshot->stacks) {
        EACH (library, stack->libraries) {
            /* Our own executable stands in for a program where there is none. */
            bool is_stand_in = equal(library->rule, "program") &&
                               equal(library->name, "cudatrace") && stack->requests.count > 1;
            bool is_cuda = is_cuda_library(library->name) ||
                           (library->device_code.count &&
                            ((snapshot->source == SOURCE_FILES && !stack->is_audit) ||
                             equal(library->rule, "program")));
            if ((is_cuda || !cuda_only) && !is_stand_in &&
                map_add(&known, format("%s %s", library->path, or_else(library->build_id, ""))))
                PUSH(libraries, library);
        }
    }
    return libraries;
}

string_list all_harmless_misses(const struct snapshot *snapshot)
{
    string_list names = {0};
    struct map known = {0};
    EACH (stack, snapshot->stacks) {
        string_list own = harmless_misses(snapshot, stack);
        EACH (name, own)
            if (map_add(&known, name))
                PUSH(names, name);
    }
    return names;
}

static void add_fact(fact_list *facts, const char *label, const char *text)
{
    if (text && *text)
        PUSH(*facts, NEW(struct fact, label, text));
}

fact_list circumstances_of(const struct report *report)
{
    fact_list facts = {0};
    const struct stack *stack = report->findings.count && report->findings.items[0]->stack
                                    ? report->findings.items[0]->stack
                                    : FIRST(report->snapshot->stacks);
    if (!stack)
        return facts;
    const struct machine *machine = stack->machine;
    if (report->snapshot->source == SOURCE_TRACE)
        add_fact(&facts, "program",
                 format("%s%s%s, which %s", stack->program, stack->script ? " " : "",
                        or_else(stack->script, ""), ending_text(stack->ending)));
    for (size_t i = 0; stack->python && i < stack->python->frameworks.count; i++) {
        const struct framework *framework = stack->python->frameworks.items[i];
        if (framework->is_used)
            add_fact(&facts, "framework",
                     format("%s %s%s%s", framework->title, framework->version,
                            framework->cuda ? ", built for CUDA " : "",
                            or_else(framework->cuda, "")));
    }
    add_fact(&facts, "system",
             machine->kernel
                 ? format("Linux %s, glibc %s%s%s%s", machine->kernel,
                          or_else(machine->glibc, "unknown"), machine->is_wsl ? ", WSL" : "",
                          machine->container ? ", in " : "", or_else(machine->container, ""))
                 : NULL);
    add_fact(&facts, "driver",
             machine->module_version ? format("kernel module %s", machine->module_version)
             : machine->kernel       ? "no NVIDIA kernel module is loaded"
                                     : NULL);
    string_list gpus = {0};
    for (size_t i = 0; stack->driver && i < stack->driver->gpus.count; i++)
        PUSH(gpus, format("%s (sm_%ld)", stack->driver->gpus.items[i]->name,
                          stack->driver->gpus.items[i]->capability));
    add_fact(&facts, "gpus", join(gpus.count ? gpus : machine->gpu_models, ", "));
    EACH (toolkit, machine->toolkits)
        add_fact(&facts, "toolkit", toolkit);
    EACH (variable, stack->variables)
        if (matches_any(variable->name, "LD_* CUDA_*") && variable->value)
            add_fact(&facts, "variable", format("%s=%s", variable->name, variable->value));
    EACH (variable, stack->later_variables)
        add_fact(&facts, "variable",
                 format("%s was later %s%s", variable->name, variable->value ? "set to " : "unset",
                        or_else(variable->value, "")));
    return facts;
}
