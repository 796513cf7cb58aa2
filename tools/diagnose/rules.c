#include "diagnose/rules.h"

rule_list all_rules(void)
{
    const struct rule *const tables[] = {
        bad_variable_rules,       cpu_only_rules,         device_code_rules,
        driver_init_rules,        gpu_busy_rules,         incomplete_trace_rules,
        missing_build_file_rules, missing_driver_rules,   missing_tool_rules,
        mixed_releases_rules,     not_installed_rules,    not_on_path_rules,
        old_driver_rules,         package_files_rules,    replaced_files_rules,
        two_runtimes_rules,       undefined_symbol_rules, unloadable_file_rules,
        version_conflict_rules,   wrong_compiler_rules,   wrong_copy_rules,
        wrong_driver_rules};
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
