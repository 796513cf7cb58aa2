#include "diagnose/select.h"

#include "diagnose/rules.h"

#define MOST_FINDINGS 200 /* of one process group, beside the fatal ones */

/* A finding of the present group, which has yet to be put into words. */
struct draft {
    const struct rule *rule; /* NULL if no rule matched */
    struct finding *finding;
};

struct selection {
    finding_list *findings; /* of all groups so far */
    LIST(struct draft) drafts;
    size_t left_out; /* the findings past the limit */
};

/* `is_minor` keeps the symptom from making the finding more than a note. */
static void add_to_finding(struct finding *finding, struct symptom *symptom, bool is_minor)
{
    enum impact_level impact = is_minor ? IMPACT_MINOR : symptom->impact;
    PUSH(finding->symptoms, symptom);
    finding->impact = impact > finding->impact ? impact : finding->impact;
    if (symptom->group != finding->group)
        return;
    add_unique(&finding->libraries, symptom->subject ? base_name(symptom->subject) : NULL);
    /* A missing tool may have been sought by a child process, which is another group. */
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
    if (selection->drafts.count < MOST_FINDINGS || symptom->impact == IMPACT_FATAL)
        PUSH(selection->drafts, NEW(struct draft, rule, PUSH(*selection->findings, finding)));
    else
        selection->left_out++;
    return finding;
}

/* True if the symptom, which `rule` matches, belongs in the draft's finding. */
static bool belongs_in(const struct draft *draft, const struct rule *rule,
                       const struct symptom *symptom)
{
    const struct symptom *first = draft->finding->symptoms.items[0];
    if (!rule->shares_cause)
        return draft->rule == rule && same_subject(first, symptom);
    return (draft->rule->cause == rule->cause || draft->rule->explain == rule->explain) &&
           draft->rule->shares_cause == rule->shares_cause && rule->shares_cause(first, symptom);
}

static void add_by_rule(struct selection *selection, const struct rule *rule,
                        struct symptom *symptom)
{
    const struct draft *draft = FIND(each, selection->drafts, belongs_in(each, rule, symptom));
    struct finding *finding = draft ? draft->finding : new_finding(selection, rule, symptom);
    if (!draft)
        finding->support = support_for(rule, symptom);
    if (!draft || outranks(rule->cause, finding->cause))
        finding->cause = rule->cause;
    add_to_finding(finding, symptom, rule->is_minor && rule->is_minor(symptom));
}

/* Tries every rule, and keeps those that no other matching rule outranks. If one is left, it gets
 * the symptom. If several tie, or none matches, this returns false, and the symptom's suspects are
 * the causes that tied, or else those that might match. */
static bool apply_rules(struct selection *selection, rule_list rules, struct symptom *symptom)
{
    rule_list matching = {0}, best = {0};
    struct suspects possible = {0}, tied = {0};
    EACH (rule, rules) {
        enum support support = support_for(rule, symptom);
        if (support == SUPPORT_GUESS)
            add_suspect(&possible, rule->cause);
        else if (support)
            PUSH(matching, rule);
    }
    EACH (rule, matching)
        if (!is_suspect(&tied, rule->cause) &&
            !ANY(other, matching, outranks_for(symptom->kind, other->cause, rule->cause)))
            add_suspect(&tied, PUSH(best, rule)->cause);
    /* A file that loads may be wrong in several ways, but one failure has one cause. */
    if (best.count == 1 || symptom->may_be_fine) {
        EACH (rule, best)
            add_by_rule(selection, rule, symptom);
        return true;
    }
    if (best.count || count_suspects(&possible))
        symptom->suspects = best.count ? tied : possible;
    return false;
}

static bool is_undecided(const struct symptom *symptom)
{
    return count_suspects(&symptom->suspects) != 1 && !symptom->suspects.first_is_default;
}

/* A message such as "No CUDA GPUs are available" follows from any real fault in the CUDA stack. */
static bool follows_from(const struct symptom *symptom, const struct finding *finding)
{
    const struct symptom *first = finding->symptoms.items[0];
    bool is_about_cuda = is_cuda_library(finding->library) || first->status ||
                         (first->message && causes[finding->cause].is_machine_wide);
    return symptom->message && symptom->message->is_follow_on && is_about_cuda &&
           ANY(own, finding->symptoms, own->impact > IMPACT_MINOR);
}

/* If the driver cannot load one of its own parts, its next call fails with an unknown error. */
static bool reports_lost_driver_part(const struct symptom *symptom, const struct finding *finding)
{
    const struct fault *fault = finding->symptoms.items[0]->fault;
    return symptom->driver_error && is_undecided(symptom) && fault &&
           finding->impact >= IMPACT_MAYBE_FATAL && is_driver_library(fault->requester->name);
}

/* A framework says that it has no CUDA, and one of its builds has been written over another. */
static bool reports_overwritten_build(const struct symptom *symptom, const struct finding *finding)
{
    const struct library *file = finding->symptoms.items[0]->file;
    if (finding->cause != CAUSE_PACKAGE_COLLISION || !file || !symptom->message ||
        !is_suspect(&symptom->suspects, CAUSE_CPU_ONLY_BUILD))
        return false;
    return ANY(owner, file->owners, is_message_of_package(symptom, owner->name));
}

/* For a symptom that no rule decided: true if it needs no cause beside the finding's. That is so if
 * both are about the same library and the finding has one of the symptom's suspects, or if both are
 * undecided among the same causes. */
static bool accounts_for(const struct finding *finding, const struct symptom *symptom)
{
    const struct symptom *first = finding->symptoms.items[0];
    if (first->kind & SYMPTOM_WITHOUT_ERROR)
        return false;
    if (follows_from(symptom, finding) || reports_lost_driver_part(symptom, finding) ||
        reports_overwritten_build(symptom, finding))
        return true;
    bool has_same_subject =
        symptom->fault ? ANY(own, finding->symptoms, same_subject(own, symptom))
                       : !symptom->subject || ANY(own, finding->symptoms,
                                                  same_component(own->subject, symptom->subject));
    bool has_like_message =
        symptom->message &&
        (symptom->fault ? both_miss_cuda(first, symptom) : first->message == symptom->message);
    bool may_share_candidates =
        is_undecided(symptom) &&
        (has_like_message ||
         (has_same_subject &&
          (symptom->subject || (symptom->message && symptom->message->is_vague))));
    EACH_CAUSE (suspect, symptom->suspects.causes) {
        bool is_its_cause = finding->cause == *suspect ||
                            ((symptom->subject || finding->cause == CAUSE_SHADOWED_PACKAGE) &&
                             outranks(finding->cause, *suspect));
        if ((has_same_subject && is_its_cause) ||
            (may_share_candidates && is_suspect(&finding->candidates, *suspect)))
            return true;
    }
    /* Any call may fail in a library that is known to be wrong. A missing copy gets no calls. */
    return !symptom->fault && symptom->subject && has_same_subject &&
           !count_suspects(&symptom->suspects) && !has_loaded_other_copy(first);
}

static void add_without_rule(struct selection *selection, struct symptom *symptom)
{
    const finding_list all = *selection->findings;
    const struct draft *draft = FIND(each, selection->drafts, accounts_for(each->finding, symptom));
    struct finding *finding = draft ? draft->finding : NULL;
    /* A message may be about any process, but is most likely about the one that printed it. */
    if (!finding && symptom->quote && symptom->files_not_inspected)
        finding = FIND(own, all, own->group == symptom->group && accounts_for(own, symptom))
                      ?: FIND(other, all, accounts_for(other, symptom));
    if (!finding) {
        finding = new_finding(selection, NULL, symptom);
        finding->cause = is_undecided(symptom) ? CAUSE_UNEXPLAINED : symptom->suspects.causes[0];
        finding->support = is_undecided(symptom) ? SUPPORT_GUESS : SUPPORT_CONSISTENT;
        finding->candidates = is_undecided(symptom) ? symptom->suspects : (struct suspects){0};
    }
    add_to_finding(finding, symptom, false);
}

/* Lower for a symptom that says more: one with fewer suspects; then one that only restates a fault;
 * and last one that follows from any fault. */
static int vagueness(const struct symptom *symptom)
{
    const struct message *message = symptom->message;
    int score = (int)count_suspects(&symptom->suspects) ?: MOST_CAUSES_LISTED;
    if (message && (message->is_vague || message->restates_fault))
        score += MOST_CAUSES_LISTED;
    if (message && message->is_follow_on)
        score += 2 * MOST_CAUSES_LISTED;
    return score;
}

static int clearest_first(const void *left, const void *right)
{
    return vagueness(left) - vagueness(right);
}

/* A finding is worded from its first fault, which should be the one that the user saw. */
static int named_fault_first(const void *left_item, const void *right_item)
{
    const struct symptom *left = left_item, *right = right_item;
    return (right->fault && is_named_by_error(right)) - (left->fault && is_named_by_error(left));
}

/* The rules go first. The symptoms that they leave undecided follow, the clearest first, so that
 * each can join a finding that is already there. */
void select_causes(symptom_list symptoms, finding_list *findings)
{
    const rule_list rules = all_rules();
    struct selection selection = {.findings = findings};
    symptom_list undecided = {0};
    SORT(symptoms, named_fault_first);
    EACH (symptom, symptoms)
        if (symptom->impact != IMPACT_HARMLESS && !apply_rules(&selection, rules, symptom))
            PUSH(undecided, symptom);
    EACH (draft, selection.drafts) {
        draft->rule->explain(draft->finding, draft->finding->symptoms.items[0]);
        prepend_need(draft->finding);
    }
    SORT(undecided, clearest_first);
    EACH (symptom, undecided)
        add_without_rule(&selection, symptom);
    EACH (draft, selection.drafts)
        if (!draft->rule)
            explain_without_rule(draft->finding, draft->finding->symptoms.items[0]);
    if (selection.left_out)
        add_evidence(selection.drafts.items[0]->finding, "limit",
                     "%zu more faults of this process, past the limit of %d, were left out",
                     selection.left_out, MOST_FINDINGS);
}

finding_list findings_for_candidates(const struct finding *undecided)
{
    finding_list findings = {0};
    struct symptom *symptom = FIRST(undecided->symptoms);
    EACH (rule, symptom ? all_rules() : (rule_list){0}) {
        if (!is_suspect(&undecided->candidates, rule->cause) ||
            support_for(rule, symptom) <= SUPPORT_GUESS)
            continue;
        struct finding *finding =
            new_finding(&(struct selection){.findings = &findings}, rule, symptom);
        finding->cause = rule->cause;
        add_to_finding(finding, symptom, false);
        rule->explain(finding, symptom);
        finding->severity = undecided->severity;
    }
    return findings;
}
