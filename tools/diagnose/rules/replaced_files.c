/* A library was replaced or deleted on disk while a process still uses it. */
#include "diagnose/rules.h"
#include "model/names.h"

static bool was_replaced(const struct symptom *symptom)
{
    return symptom->file->has_changed;
}

static int highest_impact_first(const void *left, const void *right)
{
    return (int)((const struct symptom *)right)->impact -
           (int)((const struct symptom *)left)->impact;
}

static void explain_replaced(struct finding *finding, const struct symptom *symptom)
{
    SORT(finding->symptoms, highest_impact_first);
    symptom = finding->symptoms.items[0];
    size_t count = finding->symptoms.count;
    finding->library = symptom->subject;
    finding->culprit = symptom->file->path;
    headline(finding, "%s was %s after the process loaded it%s", symptom->subject,
             or_else(name_of_value(file_change_names, symptom->file->change), "changed"),
             count > 1 ? format(", and so %s %zu more", count > 2 ? "were" : "was", count - 1)
                       : "");
    for (size_t i = 0; i < count && i < MOST_FILES_SHOWN; i++) {
        const struct library *file = finding->symptoms.items[i]->file;
        add_evidence(finding, "file", "%s: %s", file->path,
                     or_else(name_of_value(file_change_names, file->change), "changed"));
    }
    add_evidence(finding, "why",
                 "the process keeps the old code, but anything that it loads from now on comes "
                 "from the new files");
    advise(finding, NULL, "restart the process; in a notebook, restart the kernel");
}

const struct rule replaced_files_rules[] = {
    RULE(FILES_REPLACED, SYMPTOM_REPLACED, was_replaced, explain_replaced, always_same_cause),
    {0},
};
