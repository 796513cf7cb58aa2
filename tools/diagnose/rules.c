#include "diagnose/rules.h"

rule_list all_rules(void)
{
    const struct rule *const tables[] = {RULE_TABLES};
    rule_list rules = {0};
    EACH_ROW (table, tables)
        for (const struct rule *rule = *table; rule->name; rule++)
            PUSH(rules, rule);
    return rules;
}

enum support support_for(const struct rule *rule, const struct symptom *symptom)
{
    if (!(rule->kinds & symptom->kind))
        return SUPPORT_NONE;
    if (rule->matches(symptom))
        return symptom->files_not_inspected || symptom->may_be_fine ? SUPPORT_CONSISTENT
                                                                    : SUPPORT_OBSERVED;
    bool is_cause_unknown = symptom->files_not_inspected && !count_suspects(&symptom->suspects);
    return is_cause_unknown && rule->might_match && rule->might_match(symptom) ? SUPPORT_GUESS
                                                                               : SUPPORT_NONE;
}

bool always_same_cause(const struct symptom *first, const struct symptom *other)
{
    return first && other;
}
