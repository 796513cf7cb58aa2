#include "bundle/merge.h"

#include "knowledge/variables.h"
#include "log/failure.h"
#include "model/schema.h"

#include <stdlib.h>

#define MOST_LIMITS 100

static variable_list without_rank_and_gpu(variable_list variables)
{
    return FILTER(variable, variables,
                  !has_role(variable->name, ROLE_RANK) &&
                      !(ends_with(variable->name, "_VISIBLE_DEVICES") &&
                        matches_any(variable->value, "[0-9]* GPU-* MIG-*")));
}

/* A hash of the group without what differs between ranks that did the same: their number, the GPU
 * that they were given, how long a step took, and the times and counts in their errors. */
static const char *group_key(const struct process_group *group)
{
    struct process_group bare = *group;
    bare.members.count = 0;
    bare.output = error_signature_of(group);
    bare.failure = NULL;
    bare.end_order = 0;
    bare.contexts.count = bare.threads.count = 0;
    if (group->wait)
        bare.wait = NEW(struct wait, group->wait->kind, .subject = group->wait->subject);
    bare.driver_errors.count = 0;
    bare.variables = without_rank_and_gpu(group->variables);
    bare.later_variables = without_rank_and_gpu(group->later_variables);
    bare.requests = (request_list){0};
    EACH (request, group->requests) {
        struct request *copy = PUSH(bare.requests, arena_copy(request, sizeof *request));
        if (copy->kind == REQUEST_INIT && copy->outcome == OUTCOME_RESOLVED)
            copy->visible_devices = NULL;
    }
    bare.verification = (__typeof__(bare.verification)){0};
    EACH (step, group->verification)
        PUSH(bare.verification, arena_copy(step, sizeof *step))->microseconds = 0;
    json_t *json = group_to_json(&bare);
    char *text = check_allocation(json_dumps(json, JSON_COMPACT));
    uint64_t hash = hash_string(0, text);
    free(text);
    json_decref(json);
    return format("%lx", hash);
}

static bool is_ranked(const struct process_group *group)
{
    return has_rank(group) || job_step_of(group->variables);
}

/* The rank, host and job step of each process that has a rank or a job step. */
static string_list rank_keys(const struct snapshot *snapshot)
{
    string_list keys = {0};
    EACH (group, snapshot->groups)
        EACH (member, group->members)
            if (is_ranked(group))
                PUSH(keys, format("%ld %s %s", member->rank, member->host,
                                  job_step_of(group->variables)));
    return keys;
}

/* NULL in a redacted bundle, which says only that the variable was set. */
static const char *job_id_of(const struct process_group *group)
{
    const char *id = first_variable_of(group->variables, variables_with(ROLE_JOB | ROLE_LAUNCH));
    return matches_any(id, "set none") ? NULL : id;
}

static bool is_same_command(const struct process_group *left, const struct process_group *right)
{
    return equal(base_name(left->program), base_name(right->program)) &&
           equal(base_name(left->script), base_name(right->script));
}

bool belongs_to_job(const struct merger *merger, const struct snapshot *snapshot)
{
    if (!merger->merged)
        return true;
    const struct process_group *ours = FIND(group, snapshot->groups, is_ranked(group)),
                               *theirs = FIND(group, merger->merged->groups, is_ranked(group));
    if (!ours || !theirs || ANY(key, rank_keys(snapshot), map_get(&merger->ranks, key)))
        return false;
    if (job_id_of(ours) && job_id_of(theirs))
        return equal(job_id_of(ours), job_id_of(theirs));
    bool are_both_scheduled = first_variable_of(ours->variables, variables_with(ROLE_SCHEDULER)) &&
                              first_variable_of(theirs->variables, variables_with(ROLE_SCHEDULER));
    return are_both_scheduled || ANY(group, merger->merged->groups, is_same_command(group, ours));
}

/* A key takes milliseconds to compute. Most runs have one group, so the first gets its key late. */
static void add_group(struct merger *merger, struct process_group *group)
{
    struct process_group *first = FIRST(merger->merged->groups);
    if (!first) {
        PUSH(merger->merged->groups, group);
        return;
    }
    if (!merger->groups.count)
        map_put(&merger->groups, group_key(first), first);
    const char *key = group_key(group);
    struct process_group *same = map_get(&merger->groups, key);
    if (!same) {
        map_put(&merger->groups, key, PUSH(merger->merged->groups, group));
        return;
    }
    PUSH_ALL(same->members, group->members);
    PUSH_ALL(same->threads, group->threads);
    EACH (context, group->contexts)
        add_context(&same->contexts, context);
}

void merge_snapshot(struct merger *merger, struct snapshot *snapshot, bool is_rerun_possible)
{
    string_list ranks = rank_keys(snapshot);
    string_list new_ranks = FILTER(key, ranks, map_add(&merger->ranks, key));
    if (is_rerun_possible && ranks.count && !new_ranks.count)
        return;
    if (!merger->merged)
        merger->merged = NEW(struct snapshot, snapshot->source, .proved_to = snapshot->proved_to,
                             .image = snapshot->image, .pid = snapshot->pid);
    struct snapshot *merged = merger->merged;
    merged->has_failed |= snapshot->has_failed;
    if (!ended_badly(merged->ending) && has_ended(snapshot->ending))
        merged->ending = snapshot->ending;
    merged->requires_gpu |= snapshot->requires_gpu;
    merged->is_received |= snapshot->is_received;
    merged->blind_spot = or_else(merged->blind_spot, snapshot->blind_spot);
    EACH (program, snapshot->untraced)
        if (!ANY(known, merged->untraced,
                 known->reason == program->reason && equal(known->path, program->path)))
            PUSH(merged->untraced, program);
    merged->history = merged->history ?: snapshot->history;
    merged->search = merged->search ?: snapshot->search;
    merged->log = or_else(merged->log, snapshot->log);
    merged->inventory = merged->inventory ? merged->inventory : snapshot->inventory;
    long earlier_runs = (long)merged->framework_runs.count;
    PUSH_ALL(merged->framework_runs, snapshot->framework_runs);
    EACH (limit, snapshot->limits)
        if (merged->limits.count < MOST_LIMITS)
            add_unique(&merged->limits, limit);
    EACH (group, snapshot->groups) {
        group->framework_run += group->framework_run ? earlier_runs : 0;
        add_group(merger, group);
    }
}
