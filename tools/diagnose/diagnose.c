#include "diagnose/diagnose.h"

#include "diagnose/evidence.h"
#include "diagnose/gpu_usage.h"
#include "diagnose/select.h"
#include "diagnose/symptoms/symptoms.h"
#include "query/process.h"
#include "query/symptoms.h"

/* Among notes, the one that describes the program's error counts as named by it. */
static bool has_named_symptom(const struct finding *finding)
{
    return ANY(symptom, finding->symptoms,
               is_named_by_error(symptom) ||
                   (finding->impact == IMPACT_MINOR && symptom->audit && symptom->audit->failure));
}

/* The order of findings. The first key that differs decides, and the higher value wins. */
static int likeliest_first(const void *left_item, const void *right_item)
{
    const struct finding *left = left_item, *right = right_item;
    const long keys[][2] = {
        {left->impact, right->impact},
        {is_failing_rank(left->group), is_failing_rank(right->group)},
        {left->cause != CAUSE_CRASH, right->cause != CAUSE_CRASH}, /* a fault may be its reason */
        {has_named_symptom(left), has_named_symptom(right)},
        {left->support, right->support},
        {(long)left->symptoms.count, (long)right->symptoms.count},
        {-(long)left->symptoms.items[0]->position, -(long)right->symptoms.items[0]->position},
    };
    EACH_ROW (key, keys)
        if ((*key)[0] != (*key)[1])
            return (*key)[0] > (*key)[1] ? -1 : 1;
    return 0;
}

static int highest_impact_first(const void *left, const void *right)
{
    return (int)((const struct finding *)right)->impact -
           (int)((const struct finding *)left)->impact;
}

/* Adds what every finding has, whichever rule made it. */
static void complete_finding(struct finding *finding, const struct snapshot *snapshot)
{
    static const enum severity severities[] = {[IMPACT_MINOR] = SEVERITY_NOTE,
                                               [IMPACT_SURVIVED] = SEVERITY_WARNING,
                                               [IMPACT_MAYBE_FATAL] = SEVERITY_ERROR,
                                               [IMPACT_FATAL] = SEVERITY_ERROR};
    static const char *const impact_names[] = {"harmless", "minor", "survived", "may be fatal",
                                               "fatal"};
    const char *step = job_step_of(finding->group->variables);
    const struct symptom *decisive = FIND(each, finding->symptoms, each->impact == finding->impact);
    finding->severity = severities[finding->impact];
    offer_workaround(finding);
    show_context(finding);
    if (step && ANY(other, snapshot->groups, !equal(job_step_of(other->variables), step)))
        add_evidence(finding, "job", "%s", step);
    add_typed_evidence(finding, EVIDENCE_VERBOSE, "impact", "%s: %s", impact_names[finding->impact],
                       decisive ? decisive->impact_reason : "this cause gets only a note here");
    EACH (proposal, finding->proposals) {
        const struct proof *proof = proof_of(finding, proposal);
        if (proof && proof->outcome == PROOF_FIXED)
            finding->support = SUPPORT_PROVED;
    }
}

static finding_list diagnose_run(const struct snapshot *snapshot)
{
    finding_list findings = {0};
    symptom_list symptoms = symptoms_of(snapshot);
    for (size_t start = 0, end = 0; start < symptoms.count; start = end) {
        while (end < symptoms.count && symptoms.items[end]->group == symptoms.items[start]->group)
            end++;
        select_causes((symptom_list){symptoms.items + start, .count = end - start}, &findings);
    }
    EACH (finding, findings)
        complete_finding(finding, snapshot);
    SORT(findings, likeliest_first);
    return findings;
}

/* Under `doctor`, the first part is the audit, and each of the others is one framework's run. What
 * a run showed comes before what the audit predicts. */
finding_list diagnose_each_group(const struct snapshot *snapshot)
{
    snapshot_list parts = split_by_framework_run(snapshot);
    finding_list all = {0};
    for (size_t i = 1; i < parts.count; i++) {
        finding_list findings = diagnose_run(parts.items[i]);
        explain_framework_run(snapshot->framework_runs.items[i - 1],
                              FIRST(parts.items[i]->groups) ?: FIRST(snapshot->groups), &findings);
        PUSH_ALL(all, findings);
    }
    PUSH_ALL(all, diagnose_run(parts.items[0]));
    add_unused_gpu(snapshot, &all);
    SORT(all, highest_impact_first);
    return all;
}

/* One cause may show in many processes or files. Findings with the same key are reported as one. */
static const char *cause_key(const struct finding *finding)
{
    if (causes[finding->cause].is_machine_wide || finding->merge_key)
        return format("%d %s", finding->cause, finding->merge_key);
    return format("%d %s\n%s\n%s", finding->cause, join(candidate_codes(finding), " "),
                  or_else(finding->library, finding->needed_by), finding->culprit);
}

finding_list diagnose(const struct snapshot *snapshot)
{
    finding_list all = diagnose_each_group(snapshot), merged = {0};
    struct map by_key = {0};
    EACH (finding, all) {
        const char *key = cause_key(finding);
        struct finding *first = map_get(&by_key, key);
        if (!first)
            map_put(&by_key, key, first = PUSH(merged, finding));
        add_reinstall(first, FIRST(first->fixes), FIRST(finding->fixes));
        first->needed_by = or_else(first->needed_by, finding->needed_by);
        EACH (library, finding->libraries)
            add_unique(&first->libraries, library);
        PUSH_ALL(first->members, finding->group->members);
        if (first != finding)
            PUSH_ALL(first->framework_runs, finding->framework_runs);
    }
    return merged;
}

string_list harmless_misses(const struct snapshot *snapshot)
{
    string_list names = {0};
    struct map excluded = {0};
    symptom_list misses = {0};
    EACH (part, split_by_framework_run(snapshot)) {
        symptom_list symptoms =
            part->groups.count && !paste_of(part) ? symptoms_of(part) : (symptom_list){0};
        EACH (symptom, symptoms) {
            if (symptom->fault && symptom->impact != IMPACT_HARMLESS)
                map_add(&excluded, base_name(symptom->subject));
            else if (symptom->fault && symptom->subject && !symptom->fault->is_lazy)
                PUSH(misses, symptom);
        }
    }
    EACH (miss, misses)
        if (map_add(&excluded, base_name(miss->subject)))
            PUSH(names, base_name(miss->subject));
    return names;
}
