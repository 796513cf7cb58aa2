/* Prints each rule and its cause; with a bundle, only those that hold for one of its symptoms. */
#include "bundle/storage.h"
#include "diagnose/rules.h"
#include "diagnose/symptoms/symptoms.h"

int main(int count, char **arguments)
{
    const char *error = NULL;
    struct snapshot *snapshot = count > 1 ? bundle_parse(map_file(arguments[1]), &error) : NULL;
    if (count > 1 && !snapshot)
        fail("%s", error);
    symptom_list symptoms = snapshot ? symptoms_of(snapshot) : (symptom_list){0};
    rule_list rules = all_rules();
    EACH (rule, rules) {
        bool holds = !snapshot;
        EACH (symptom, symptoms)
            holds |= symptom->impact && support_for(rule, symptom) > SUPPORT_GUESS;
        if (holds)
            printf("%s %s\n", rule->name, causes[rule->cause].code);
    }
    return 0;
}
