#include "model/finding.h"

const char *const severity_names[] = {"none", "note", "warning", "error"};

void add_evidence_text(struct finding *finding, enum evidence_kind kind, const char *label,
                       const char *text)
{
    if (!ANY(line, finding->evidence, equal(line->text, text) && equal(line->label, label)))
        PUSH(finding->evidence, NEW(struct evidence_line, kind, label, text));
}

void add_fix_with_summary(struct finding *finding, struct fix *fix, const char *summary)
{
    PUSH(finding->fixes, fix ? fix : NEW(struct fix, .kind = FIX_ADVICE))->summary = summary;
}

const char *code_of(const struct finding *finding)
{
    return causes[finding->cause].code;
}

string_list candidate_codes(const struct finding *finding)
{
    string_list codes = {0};
    EACH_CAUSE (cause, finding->candidates.causes)
        PUSH(codes, causes[*cause].code);
    return codes;
}

struct proof proof_key(const struct finding *finding, const struct fix *proposal)
{
    variable_list proposed = proposal->changes;
    EACH (arguments, proposal->module_commands) /* a module may fail where the same path works */
        proposed = with_changes(
            proposed,
            LIST_OF(variable_list, NEW(struct variable, "LOADEDMODULES", join(*arguments, " "))));
    return (struct proof){code_of(finding), finding->library, .proposed = proposed};
}

bool has_same_key(const struct proof *left, const struct proof *right)
{
    return equal(left->code, right->code) && equal(left->library, right->library) &&
           same_changes(left->proposed, right->proposed);
}

bool is_withheld(const struct proof *proof)
{
    return proof->outcome == PROOF_WITHHELD;
}

const struct proof *proof_of(const struct finding *finding, const struct fix *proposal)
{
    struct proof key = proof_key(finding, proposal);
    return FIND(proof, finding->group->proofs, has_same_key(proof, &key));
}

enum severity worst_severity(finding_list findings)
{
    enum severity worst = SEVERITY_NONE;
    EACH (finding, findings)
        worst = finding->severity > worst ? finding->severity : worst;
    return worst;
}

void show_file(struct finding *finding, const char *label, const struct library *library)
{
    add_evidence_text(finding, EVIDENCE_PLAIN, label, library_text(library));
}

void show_usable_copy(struct finding *finding, const char *label, const struct library *library)
{
    add_evidence_text(finding, EVIDENCE_USABLE_COPY, label, library_text(library));
}

size_t count_earlier_with_label(evidence_list evidence, const struct evidence_line *line)
{
    size_t count = 0;
    for (size_t i = 0; evidence.items[i] != line; i++)
        if (equal(evidence.items[i]->label, line->label))
            count++;
    return count;
}

finding_list warnings_and_errors(finding_list findings)
{
    return FILTER(finding, findings, finding->severity > SEVERITY_NOTE);
}

fix_list fixes_of(finding_list findings)
{
    fix_list fixes = {0};
    EACH (finding, findings)
        PUSH_ALL(fixes, finding->fixes);
    return fixes;
}

const char *or_prefix(const struct finding *finding)
{
    return finding->fixes.count ? "or " : "";
}
