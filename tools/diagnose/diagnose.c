#include "diagnose/diagnose.h"

#include "base/map.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "explain/explain.h"
#include "remedy/overrides.h"

#define MOST_FINDINGS 200

/* The loader's own words are all that there is; they decide some causes by themselves. */
static void explain_by_text(struct finding *finding, const struct fault *fault)
{
    const char *error = loader_error(finding->group, fault);
    finding_list found =
        fault->kind == FAULT_REFUSED && error ? explain_text(error) : (finding_list){0};
    const struct finding *told = FIRST(found);
    bool is_gone = !finding->group->is_unread && !fault->found;
    bool is_contradicted = !finding->group->is_unread && told &&
                           matches_any(told->code, is_gone ? "no-driver" : "unexplained no-driver");
    if (told && (!is_contradicted || has_string(told->candidates, "address-space-limit"))) {
        finding->code = told->code;
        finding->library = or_else(told->library, finding->library);
        finding->summary = told->summary;
        finding->symbol = told->symbol;
        finding->candidates = told->candidates;
        EACH (fact, told->evidence)
            PUSH(finding->evidence, fact);
        if (is_gone)
            advise(finding, NULL,
                   "%s is gone, so its searches cannot be replayed; keep it, and run cudatrace "
                   "check on it",
                   fault->name);
        EACH (fix, told->fixes)
            if (finding->group->is_unread || !contains(fix->summary, "cudatrace run"))
                PUSH(finding->fixes, fix);
        return;
    }
    if (fault->kind == FAULT_REFUSED)
        headline(finding, "%s failed to load, and the files as they are now do not show why",
                 base_name(fault->name));
    else
        headline(finding, "%s needs %s, and no library found here has it",
                 base_name(fault->requester->path), need_text(fault));
    say_need(finding, fault);
    if (error)
        say(finding, "loader", "%s", error);
    if (fault->kind == FAULT_REFUSED && !finding->group->is_unread)
        say(finding, "note",
            "the trace and the loader model disagree here, and the trace wins; a file may have "
            "changed since the run");
    else if (fault->symbol)
        say(finding, "links", "%s",
            fault->requester->needs.count ? join(fault->requester->needs, ", ")
                                          : "no library at all");
    advise(finding, NULL,
           fault->symbol
               ? "find out which library or host program should define it, and in which version; "
                 "if it is this file's own, a source file was left out of its build"
               : "run the program again under cudatrace run");
}

static const struct fault_rule *rule_for(const struct process_group *group,
                                         const struct fault *fault)
{
    static const struct fault_rule unexplained = {"unexplained", NULL, explain_by_text, NULL};
    const struct fault_rule *const tables[] = {refusal_rules, package_rules, file_rules,
                                               search_rules,  absence_rules, symbol_rules};
    EACH_ROW (table, tables)
        for (const struct fault_rule *rule = *table; rule->code; rule++)
            if (rule->applies(group, fault))
                return rule;
    return &unexplained;
}

struct finding *add_finding(finding_list *findings, const struct blame *blame, const char *code,
                            enum severity severity, const struct library *subject)
{
    struct finding *finding =
        PUSH(*findings, NEW(struct finding, .code = code, .severity = severity,
                            .group = (struct process_group *)blame->group));
    if (subject) {
        finding->library = subject->name;
        finding->needed_by = subject->needed_by;
        finding->culprit = subject->path;
        PUSH(finding->libraries, subject->name);
    }
    return finding;
}

bool has_finding(finding_list findings, const char *codes)
{
    EACH (finding, findings)
        if (matches_any(finding->code, codes))
            return true;
    return false;
}

static void say_context(struct finding *finding, const struct fault *fault)
{
    const struct process_group *group = finding->group;
    const char *path = fault->requester->path, *site = site_packages_of(path);
    if (site && group->python && contains(path, "/.local/lib/") &&
        !has_string(group->python->sites, site))
        say(finding, "note",
            "%s comes from the user site, outside this environment; PYTHONNOUSERSITE=1 leaves that "
            "out",
            base_name(path));
    /* Nothing in a trace tells a fatal dlopen from an optional one just before another failure. */
    bool may_be_optional =
        !is_cuda_library(fault->name) || optionality_of(fault->name, path, false);
    if (fault->kind == FAULT_NOT_FOUND && fault->is_direct && may_be_optional &&
        finding->severity == SEVERITY_ERROR && group->ending.kind == ENDING_EXIT)
        say(finding, "note",
            "this was the last load to fail before the program did; if the program's own error is "
            "about something else, it may not need this library");
    const struct override *override = override_of(group->overrides, "LD_LIBRARY_PATH");
    if (override)
        say(finding, "note", "%s changed LD_LIBRARY_PATH for this process, from %s to %s",
            override->by, or_else(override->original, "unset"),
            or_else(variable_of(group->variables, "LD_LIBRARY_PATH"), "unset"));
    if (fault->kind == FAULT_NOT_FOUND && variable_of(group->variables, "SUDO_USER") &&
        !variable_of(group->variables, "LD_LIBRARY_PATH"))
        say(finding, "note",
            "this ran under sudo, which drops LD_LIBRARY_PATH; pass it on with sudo env "
            "LD_LIBRARY_PATH=... COMMAND");
}

struct cluster {
    const struct fault_rule *rule;
    struct finding *finding;
};

static bool joins(const struct cluster *cluster, const struct fault_rule *rule,
                  const struct fault *fault)
{
    const struct fault *first = cluster->finding->faults.items[0];
    if (cluster->rule != rule)
        return false;
    if (rule->shares_cause)
        return rule->shares_cause(cluster->finding->group, first, fault);
    return fault->name ? equal(first->name, fault->name)
                       : !first->name && equal(first->requester->path, fault->requester->path);
}

/* The last load that failed comes first, and within it the fault that the loader met first. */
static long likelihood_of(const struct blame *blame, size_t position)
{
    const struct fault *fault = blame->group->faults.items[position];
    const char *error = loader_error(blame->group, fault);
    bool is_quoted = contains(error, fault->symbol    ? fault->symbol
                                     : fault->version ? fault->version
                                                      : fault->name);
    bool was_last = blame->snapshot->source == SOURCE_TRACE &&
                    (fault->request_index > blame->last_progress || !fault->request_index);
    return 2 + is_quoted + (was_last ? 2 + 2 * fault->request_index : 0);
}

static void diagnose_faults(const struct blame *blame, finding_list *findings)
{
    const struct process_group *group = blame->group;
    LIST(struct cluster) clusters = {0};
    for (size_t i = 0; i < group->faults.count; i++) {
        const struct fault *fault = group->faults.items[i];
        const struct fault_rule *rule = blame->severities[i] ? rule_for(group, fault) : NULL;
        if (!rule)
            continue;
        struct cluster *home = NULL;
        EACH (cluster, clusters)
            if (!home && joins(cluster, rule, fault))
                home = cluster;
        /* In an environment, a plug-in may get such a symbol from whatever loads it. */
        bool is_inconclusive = group->is_audit && fault->kind == FAULT_NO_SYMBOL &&
                               !fault->version && !is_cuda_library(fault->name) &&
                               (framework_of(group, fault) ||
                                matches_any(rule->code, "unexplained underlinked library-too-old"));
        if (is_inconclusive || (!home && clusters.count >= MOST_FINDINGS))
            continue;
        if (!home)
            home =
                PUSH(clusters, NEW(struct cluster, rule,
                                   add_finding(findings, blame, rule->code, SEVERITY_NONE, NULL)));
        struct finding *finding = home->finding;
        PUSH(finding->faults, fault);
        add_unique(&finding->libraries, fault->name ? base_name(fault->name) : NULL);
        finding->severity =
            blame->severities[i] > finding->severity ? blame->severities[i] : finding->severity;
        finding->likelihood = likelihood_of(blame, i) > finding->likelihood
                                  ? likelihood_of(blame, i)
                                  : finding->likelihood;
    }
    EACH (cluster, clusters) {
        struct finding *finding = cluster->finding;
        const struct fault *first = finding->faults.items[0];
        finding->library = FIRST(finding->libraries);
        finding->symbol = or_else(first->symbol, first->version);
        finding->needed_by = first->requester->path;
        cluster->rule->explain(finding, first);
        say_context(finding, first);
    }
}

static int likeliest_first(const void *left_item, const void *right_item)
{
    const struct finding *left = left_item, *right = right_item;
    if (left->severity != right->severity)
        return left->severity > right->severity ? -1 : 1;
    bool is_left_vague = equal(left->code, "unexplained"),
         is_right_vague = equal(right->code, "unexplained");
    if (left->group != right->group && is_left_vague != is_right_vague)
        return is_left_vague ? 1 : -1;
    return left->likelihood == right->likelihood  ? 0
           : left->likelihood > right->likelihood ? -1
                                                  : 1;
}

finding_list diagnose_group(const struct snapshot *snapshot, struct process_group *group)
{
    finding_list findings = {0};
    const struct blame *blame = assign_blame(snapshot, group);
    diagnose_faults(blame, &findings);
    diagnose_driver(blame, &findings);
    diagnose_mixes(blame, &findings);
    diagnose_device_code(blame, &findings);
    diagnose_packages(blame, &findings);
    diagnose_verification(blame, &findings);
    SORT(findings, likeliest_first);
    return findings;
}

const struct proof *proof_of(const struct finding *finding, const struct proposal *proposal)
{
    EACH (proof, finding->group->proofs)
        if (equal(proof->code, finding->code) && equal(proof->library, finding->library) &&
            same_changes(proof->proposed, proposal->changes))
            return proof;
    return NULL;
}

static void adopt_best_proposal(struct finding *finding)
{
    struct fix *best = NULL;
    bool has_advised_editing = false;
    EACH (proposal, finding->proposals) {
        const struct proof *proof = proof_of(finding, proposal);
        if (proof && proof->is_withheld)
            say(finding, "withheld", "to %s %s", proposal->summary, proof->detail);
        if (best || (proof ? proof->is_withheld : proposal->link_directory != NULL))
            continue;
        variable_list changes = proof && proof->changes.count ? proof->changes : proposal->changes;
        const char *summary =
            same_changes(changes, proposal->changes)
                ? proposal->summary
                : format("%s, with what the next fault behind this one needs", proposal->summary);
        const struct override *override = override_undoing(finding->group, changes);
        if (override && !has_advised_editing)
            advise(finding, NULL, "%s sets %s itself, so change it there: %s", override->by,
                   override->name, summary);
        has_advised_editing |= override != NULL;
        if (override)
            continue;
        changes = changes_before_run(finding->group, changes);
        best = NEW(struct fix, summary, command_for_changes(changes), changes,
                   proof ? proof->level : PROOF_NONE, proof ? proof->detail : NULL);
    }
    if (!best)
        return;
    PUSH(finding->fixes, best);
    for (size_t i = finding->fixes.count - 1; i > finding->prefers_own_fix; i--) {
        finding->fixes.items[i] = finding->fixes.items[i - 1];
        finding->fixes.items[i - 1] = best;
    }
}

/* One cause shows in many processes, and under `check` in many files. */
static const char *cause_key(const struct finding *finding)
{
    bool is_of_machine = matches_any(
        finding->code, "no-driver no-device devices-hidden device-access fork-after-init");
    if (is_of_machine || matches_any(finding->code, "package-* cpu-only-build"))
        return is_of_machine ? finding->code : until(finding->summary, ":");
    return format("%s\n%s\n%s", finding->code, finding->library, finding->culprit);
}

finding_list diagnose(const struct snapshot *snapshot)
{
    finding_list all = {0}, merged = {0};
    struct map causes = {0};
    EACH (group, snapshot->groups) {
        finding_list findings = diagnose_group(snapshot, group);
        EACH (finding, findings)
            PUSH(all, finding);
    }
    SORT(all, likeliest_first);
    EACH (finding, all) {
        struct finding *first = map_get(&causes, cause_key(finding));
        if (!first) {
            map_put(&causes, cause_key(finding), first = PUSH(merged, finding));
            adopt_best_proposal(finding);
        }
        EACH (library, finding->libraries)
            add_unique(&first->libraries, library);
        EACH (member, finding->group->members)
            PUSH(first->members, member);
    }
    return merged;
}

string_list harmless_misses(const struct snapshot *snapshot, const struct process_group *group)
{
    string_list names = {0};
    struct map known = {0};
    const struct blame *blame = assign_blame(snapshot, group);
    for (size_t i = 0; i < group->faults.count; i++)
        if (blame->severities[i])
            map_add(&known, base_name(group->faults.items[i]->name));
    EACH (fault, group->faults)
        if (fault->name && !fault->is_lazy && map_add(&known, base_name(fault->name)))
            PUSH(names, base_name(fault->name));
    return names;
}
