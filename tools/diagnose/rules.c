#include "diagnose/rules.h"

rule_list all_rules(void)
{
    const struct rule *const tables[] = {
        absence_rules,      search_rules,   file_rules, symbol_rules, mix_rules,
        wrong_driver_rules, driver_rules,   gpu_rules,  memory_rules, setting_rules,
        package_rules,      conflict_rules, tool_rules, part_rules,   compiler_rules,
        backend_rules,      running_rules,  gap_rules};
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
    if (rule->holds(symptom))
        return symptom->files_not_inspected || symptom->may_be_fine ? SUPPORT_CONSISTENT
                                                                    : SUPPORT_OBSERVED;
    bool is_open = symptom->files_not_inspected && !count_suspects(&symptom->suspects);
    return is_open && rule->might && rule->might(symptom) ? SUPPORT_GUESS : SUPPORT_NONE;
}

bool always(const struct symptom *first, const struct symptom *other)
{
    return first && other;
}
