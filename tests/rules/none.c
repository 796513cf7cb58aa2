/* Linked first, this takes the place of all_rules(), to measure `fix --search` with no rules. */
#include "diagnose/rules.h"

rule_list all_rules(void)
{
    return (rule_list){0};
}
