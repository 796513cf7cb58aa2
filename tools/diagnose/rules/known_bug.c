/* The version that loaded is documented to give wrong results on this GPU. */
#include "diagnose/rules.h"

static bool has_known_bug(const struct symptom *symptom)
{
    return version_with_fix(symptom->bug, symptom->file->version);
}

static bool is_same_bug(const struct symptom *first, const struct symptom *other)
{
    return first->bug == other->bug;
}

/* A patch release of the same series is the smallest change, and fits whatever used the old one. */
static void advise_upgrade(struct finding *finding, const struct library *file, const char *fixed)
{
    const struct package *owner = FIRST(file->owners);
    const char *minor = version_fields(fixed, 2),
               *next =
                   format("%d.%d", leading_number(minor), leading_number(after(minor, ".")) + 1);
    string_list wanted =
        owner ? STRING_LIST(format("%s>=%s,<%s", owner->name, fixed, next)) : (string_list){0};
    struct fix *fix = NULL;
    if (owner && owner->manager == MANAGER_PIP && is_nvidia_wheel(owner->name))
        fix = pip_fix(wanted);
    else if (owner && owner->manager == MANAGER_CONDA)
        fix = conda_fix(owner->root, STRING_LIST(format("%s>=%s,<%d", owner->name, fixed,
                                                        leading_number(fixed) + 1)));
    advise(finding, fix, "install %s %s, which has the fix%s", library_title(file->name), fixed,
           fix && owner->manager == MANAGER_PIP ? "; pip may warn that a framework pins the old one"
                                                : "");
}

static void explain_known_bug(struct finding *finding, const struct symptom *symptom)
{
    const struct known_bug *bug = symptom->bug;
    finding->merge_key = format("%s %s", bug->effect, symptom->file->version);
    headline(finding, "in %s %s%s, %s", library_title(symptom->subject), symptom->file->version,
             bug->first_gpu ? format(" on sm_%ld", symptom->gpu->capability) : "", bug->effect);
    show_culprit(finding, "loaded", symptom->file);
    add_evidence(finding, "source", "%s", bug->source);
    advise_upgrade(finding, symptom->file, version_with_fix(bug, symptom->file->version));
}

const struct rule known_bug_rules[] = {
    RULE(KNOWN_BAD_VERSION, SYMPTOM_KNOWN_BUG, has_known_bug, explain_known_bug, is_same_bug),
    {0},
};
