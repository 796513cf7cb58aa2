/* Prints each rule and its cause; with a bundle or a .txt ticket, only those that hold for one of
 * its symptoms. */
#include "bundle/storage.h"
#include "diagnose/rules.h"
#include "diagnose/symptoms/symptoms.h"
#include "log/decode.h"
#include "log/paste/paste.h"

static struct snapshot *snapshot_in(const char *path)
{
    const char *error = NULL;
    struct snapshot *snapshot = ends_with(path, ".txt")
                                    ? snapshot_of_paste(decode_log(map_file(path)))
                                    : bundle_parse(map_file(path), &error);
    if (!snapshot)
        fail("%s", error);
    return snapshot;
}

int main(int count, char **arguments)
{
    struct snapshot *snapshot = count > 1 ? snapshot_in(arguments[1]) : NULL;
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
