/* Gives each symptom to the cause that explains it best, and puts the findings in order. */
#include "base/map.h"
#include "diagnose/diagnose.h"
#include "diagnose/framework_runs.h"
#include "diagnose/rules.h"
#include "diagnose/symptoms/symptoms.h"
#include "diagnose/unexplained.h"

#define MOST_FINDINGS 200 /* of one process group, beside the fatal ones */

struct claim {
    const struct rule *rule; /* NULL where there are only suspects */
    struct finding *finding;
};

struct selection {
    rule_list rules;
    LIST(struct claim) claims; /* on the present group's symptoms */
    finding_list findings;
    size_t left_out; /* of the present group's findings */
};

static void add_symptom(struct finding *finding, struct symptom *symptom, enum impact_level impact)
{
    PUSH(finding->symptoms, symptom);
    finding->impact = impact > finding->impact ? impact : finding->impact;
    if (symptom->group != finding->group)
        return;
    add_unique(&finding->libraries, symptom->subject ? base_name(symptom->subject) : NULL);
    /* A tool may have been sought by a helper, which is another group. */
    if (symptom->fault && symptom->request->name &&
        (symptom->kind != SYMPTOM_NO_TOOL || CONTAINS(finding->group->requests, symptom->request)))
        PUSH(finding->faults, symptom->fault);
}

static struct finding *new_finding(struct selection *selection, const struct rule *rule,
                                   const struct symptom *symptom)
{
    struct finding *finding = NEW(struct finding, .group = symptom->group,
                                  .library = symptom->subject ? base_name(symptom->subject) : NULL,
                                  .symbol = symptom->symbol);
    if (symptom->fault) {
        finding->symbol = or_else(symptom->fault->symbol, symptom->fault->version);
        finding->needed_by = symptom->fault->requester->path;
        if (!finding->library && symptom->files_not_inspected && finding->needed_by)
            finding->library = PUSH(finding->libraries, base_name(finding->needed_by));
    } else if (symptom->file) {
        finding->needed_by = symptom->request ? symptom->request->by : symptom->file->needed_by;
        finding->culprit = symptom->file->path;
    }
    if (selection->claims.count < MOST_FINDINGS || symptom->impact == IMPACT_FATAL)
        PUSH(selection->claims, NEW(struct claim, rule, PUSH(selection->findings, finding)));
    else
        selection->left_out++;
    return finding;
}

static bool shares_cause(const struct claim *claim, const struct rule *rule,
                         const struct symptom *symptom)
{
    const struct symptom *first = claim->finding->symptoms.items[0];
    bool is_akin = claim->rule->cause == rule->cause || claim->rule->explain == rule->explain;
    if (!is_akin || claim->rule->shares_cause != rule->shares_cause)
        return false;
    if (rule->shares_cause)
        return rule->shares_cause(first, symptom);
    return claim->rule == rule && same_subject(first, symptom);
}

static void claim(struct selection *selection, const struct rule *rule, struct symptom *symptom)
{
    const struct claim *kin = FIND(known, selection->claims, shares_cause(known, rule, symptom));
    struct finding *finding = kin ? kin->finding : NULL;
    if (!finding) {
        finding = new_finding(selection, rule, symptom);
        finding->support = support_for(rule, symptom);
    }
    if (!finding->cause || outranks(rule->cause, finding->cause))
        finding->cause = rule->cause;
    bool is_minor = rule->is_minor && rule->is_minor(symptom);
    add_symptom(finding, symptom, is_minor ? IMPACT_MINOR : symptom->impact);
}

/* Runs every rule. True if that settles the symptom; otherwise it has its suspects. */
static bool apply_rules(struct selection *selection, struct symptom *symptom)
{
    rule_list holding = {0}, closest = {0};
    struct suspects guessed = {0}, backed = {0};
    EACH (rule, selection->rules) {
        enum support support = support_for(rule, symptom);
        if (support == SUPPORT_GUESS)
            add_suspect(&guessed, rule->cause);
        else if (support)
            PUSH(holding, rule);
    }
    EACH (rule, holding)
        if (!is_suspect(&backed, rule->cause) &&
            !ANY(other, holding, outranks_for(symptom->kind, other->cause, rule->cause)))
            add_suspect(&backed, PUSH(closest, rule)->cause);
    /* A file that loads may be wrong in several ways, but one failure has one cause. */
    if (closest.count == 1 || symptom->may_be_fine) {
        EACH (rule, closest)
            claim(selection, rule, symptom);
        return true;
    }
    if (closest.count || count_suspects(&guessed))
        symptom->suspects = closest.count ? backed : guessed;
    return false;
}

static bool is_undecided(const struct symptom *symptom)
{
    return count_suspects(&symptom->suspects) != 1 && !symptom->suspects.first_is_default;
}

static bool is_follow_on(const struct symptom *symptom)
{
    return symptom->message && symptom->message->is_follow_on;
}

static bool is_vague(const struct symptom *symptom)
{
    return symptom->message && symptom->message->is_vague;
}

/* True if the symptom, which no rule claims, needs no cause beside this one. */
static bool accounts_for(const struct finding *finding, const struct symptom *symptom)
{
    const struct symptom *first = finding->symptoms.items[0];
    bool is_of_cuda = is_cuda_library(finding->library) || first->status ||
                      (first->message && causes[finding->cause].is_machine_wide);
    if (is_follow_on(symptom) && is_of_cuda &&
        ANY(own, finding->symptoms, own->impact > IMPACT_MINOR))
        return true;
    bool is_about_it =
        symptom->fault ? ANY(own, finding->symptoms, same_subject(own, symptom))
                       : !symptom->subject || ANY(own, finding->symptoms,
                                                  same_component(own->subject, symptom->subject));
    bool is_alike = symptom->message && (symptom->fault ? both_miss_cuda(first, symptom)
                                                        : first->message == symptom->message);
    EACH_CAUSE (suspect, symptom->suspects.causes) {
        if (is_about_it && (finding->cause == *suspect ||
                            (symptom->subject && outranks(finding->cause, *suspect))))
            return true;
        if (is_undecided(symptom) && is_suspect(&finding->candidates, *suspect) &&
            (is_alike || (is_about_it && (symptom->subject || is_vague(symptom)))))
            return true;
    }
    /* Every call fails in a library that is known to be wrong. */
    return !symptom->fault && symptom->subject && is_about_it &&
           !count_suspects(&symptom->suspects);
}

static void guess(struct selection *selection, struct symptom *symptom, size_t first_finding)
{
    struct finding *finding = NULL;
    for (size_t i = first_finding; !finding && i < selection->findings.count; i++)
        if (accounts_for(selection->findings.items[i], symptom))
            finding = selection->findings.items[i];
    /* Words may be about any process, but are most likely about the one that said them. */
    for (int is_any = 0; symptom->quote && symptom->files_not_inspected && is_any < 2; is_any++)
        finding = finding ? finding
                          : FIND(other, selection->findings,
                                 (is_any || other->group == symptom->group) &&
                                     accounts_for(other, symptom));
    if (!finding) {
        finding = new_finding(selection, NULL, symptom);
        finding->cause = is_undecided(symptom) ? CAUSE_UNEXPLAINED : symptom->suspects.causes[0];
        finding->support = is_undecided(symptom) ? SUPPORT_GUESS : SUPPORT_CONSISTENT;
        finding->candidates = is_undecided(symptom) ? symptom->suspects : (struct suspects){0};
    }
    add_symptom(finding, symptom, symptom->impact);
}

/* The more a symptom tells, the sooner it gets a finding, which the vaguer ones may then join. */
static int vagueness(const struct symptom *symptom)
{
    size_t count = count_suspects(&symptom->suspects);
    bool is_secondhand =
        symptom->message && (symptom->message->is_vague || symptom->message->restates_fault);
    return (int)(count ? count : MOST_CAUSES_LISTED) +
           MOST_CAUSES_LISTED * (is_secondhand + 2 * is_follow_on(symptom));
}

static int clearest_first(const void *left, const void *right)
{
    return vagueness(left) - vagueness(right);
}

static void select_in_group(struct selection *selection, symptom_list symptoms)
{
    size_t first_finding = selection->findings.count;
    symptom_list unclaimed = {0};
    selection->claims.count = selection->left_out = 0;
    EACH (symptom, symptoms)
        if (symptom->impact && !apply_rules(selection, symptom))
            PUSH(unclaimed, symptom);
    EACH (known, selection->claims) {
        known->rule->explain(known->finding, known->finding->symptoms.items[0]);
        prepend_need(known->finding);
    }
    SORT(unclaimed, clearest_first);
    EACH (symptom, unclaimed)
        guess(selection, symptom, first_finding);
    EACH (known, selection->claims)
        if (!known->rule)
            explain_without_rule(known->finding, known->finding->symptoms.items[0]);
    if (selection->left_out)
        add_evidence(selection->findings.items[first_finding], "limit",
                     "%zu more faults of this process, past the limit of %d, were left out",
                     selection->left_out, MOST_FINDINGS);
}

/* The one order of findings. */
static int likeliest_first(const void *left_item, const void *right_item)
{
    const struct finding *left = left_item, *right = right_item;
    const size_t keys[][2] = {
        /* the higher wins */
        {left->impact, right->impact},
        {is_failing_rank(left->group), is_failing_rank(right->group)},
        {left->support, right->support},
        {left->symptoms.count, right->symptoms.count},
        {~left->symptoms.items[0]->position, ~right->symptoms.items[0]->position},
    };
    EACH_ROW (key, keys)
        if ((*key)[0] != (*key)[1])
            return (*key)[0] > (*key)[1] ? -1 : 1;
    return 0;
}

static int gravest_first(const void *left, const void *right)
{
    return (int)((const struct finding *)right)->impact -
           (int)((const struct finding *)left)->impact;
}

/* Only where the report has several. */
static void say_job_step(struct finding *finding, const struct snapshot *snapshot)
{
    const char *step = job_step_of(finding->group->variables);
    if (step && ANY(other, snapshot->groups, !equal(job_step_of(other->variables), step)))
        add_evidence(finding, "job", "%s", step);
}

static finding_list diagnose_part(const struct snapshot *snapshot)
{
    static const enum severity severities[] = {[IMPACT_MINOR] = SEVERITY_NOTE,
                                               [IMPACT_SURVIVED] = SEVERITY_WARNING,
                                               [IMPACT_MAYBE_FATAL] = SEVERITY_ERROR,
                                               [IMPACT_FATAL] = SEVERITY_ERROR};
    struct selection selection = {.rules = all_rules()};
    symptom_list symptoms = symptoms_of(snapshot);
    for (size_t start = 0, end = 0; start < symptoms.count; start = end) {
        while (end < symptoms.count && symptoms.items[end]->group == symptoms.items[start]->group)
            end++;
        select_in_group(&selection, (symptom_list){symptoms.items + start, .count = end - start});
    }
    EACH (finding, selection.findings) {
        finding->severity = severities[finding->impact];
        offer_workaround(finding);
        show_context(finding);
        say_job_step(finding, snapshot);
        EACH (proposal, finding->proposals) {
            const struct proof *proof = proof_of(finding, proposal);
            if (proof && proof->outcome >= PROOF_PARTIAL)
                finding->support = SUPPORT_PROVED;
        }
    }
    SORT(selection.findings, likeliest_first);
    return selection.findings;
}

finding_list diagnose_each_group(const struct snapshot *snapshot)
{
    snapshot_list parts = split_by_framework_run(snapshot);
    finding_list all = {0};
    /* What a run showed comes before what an audit foresaw. */
    for (size_t i = 1; i <= parts.count; i++) {
        const struct snapshot *part = parts.items[i % parts.count];
        finding_list findings = diagnose_part(part);
        if (i < parts.count)
            account_for_run(snapshot->framework_runs.items[i - 1], part, FIRST(snapshot->groups),
                            &findings);
        EACH (finding, findings)
            PUSH(all, finding);
    }
    SORT(all, gravest_first);
    return all;
}

/* One cause shows in many processes, and under `check` in many files. */
static const char *cause_key(const struct finding *finding)
{
    if (causes[finding->cause].is_machine_wide || finding->merge_key)
        return format("%d %s", finding->cause, finding->merge_key);
    return format("%d %s\n%s\n%s", finding->cause, join(candidate_codes(finding), " "),
                  or_else(finding->library, finding->needed_by), finding->culprit);
}

/* Where one cause has spoiled several packages, its fix reinstalls them all. */
static void add_reinstalls(struct finding *first, const struct finding *other)
{
    struct fix *ours = FIRST(first->fixes), *theirs = FIRST(other->fixes);
    if (!use_same_package_manager(ours, theirs))
        return;
    const char *package = FIRST(theirs->packages.reinstall);
    if (package && !has_string(ours->packages.reinstall, package)) {
        add_evidence(first, "also", "%s", package);
        merge_package_change(&ours->packages, &theirs->packages);
    }
}

finding_list diagnose(const struct snapshot *snapshot)
{
    finding_list all = diagnose_each_group(snapshot), merged = {0};
    struct map firsts = {0};
    EACH (finding, all) {
        struct finding *first = map_get(&firsts, cause_key(finding));
        if (!first)
            map_put(&firsts, cause_key(finding), first = PUSH(merged, finding));
        add_reinstalls(first, finding);
        first->needed_by = or_else(first->needed_by, finding->needed_by);
        EACH (library, finding->libraries)
            add_unique(&first->libraries, library);
        EACH (member, finding->group->members)
            PUSH(first->members, member);
        for (size_t i = 0; first != finding && i < finding->framework_runs.count; i++)
            PUSH(first->framework_runs, finding->framework_runs.items[i]);
    }
    return merged;
}

string_list harmless_misses(const struct snapshot *snapshot)
{
    string_list names = {0};
    struct map known = {0};
    snapshot_list parts = split_by_framework_run(snapshot);
    symptom_list symptoms = {0};
    EACH (part, parts) {
        symptom_list more = part->groups.count ? symptoms_of(part) : (symptom_list){0};
        EACH (symptom, more)
            PUSH(symptoms, symptom);
    }
    EACH (symptom, symptoms)
        if (symptom->fault && symptom->impact)
            map_add(&known, base_name(symptom->subject));
    EACH (symptom, symptoms)
        if (symptom->fault && symptom->subject && !symptom->fault->is_lazy &&
            map_add(&known, base_name(symptom->subject)))
            PUSH(names, base_name(symptom->subject));
    return names;
}
