/* The process can open two major versions of the CUDA runtime, and a library refuses that. */
#include "diagnose/rules.h"

/* The libcudart that a capture of the message names, even if the program has closed it again. */
static const struct library *runtime_named(const struct symptom *symptom, const char *capture)
{
    const char *name = map_get(&symptom->captures, capture);
    return FIND(library, symptom->group->libraries, name && equal(soname_of(library), name));
}

static bool opens_two_runtimes(const struct symptom *symptom)
{
    return is_suspect(&symptom->suspects, CAUSE_TWO_RUNTIMES) && runtime_named(symptom, "one") &&
           runtime_named(symptom, "other");
}

static void explain_two_runtimes(struct finding *finding, const struct symptom *symptom)
{
    const struct library *kept = runtime_named(symptom, "one"),
                         *extra = runtime_named(symptom, "other");
    int wanted = leading_number(cuda_of_stack(finding->group));
    if (cuda_major_of(extra->name) == wanted) {
        extra = kept;
        kept = runtime_named(symptom, "other");
    }
    finding->culprit = extra->path;
    headline(finding, "%s", symptom->summary);
    show_file(finding, "in use", kept);
    show_file(finding, "other", extra);
    add_evidence(finding, "why", "the other came through %s", found_through_text(extra));
    struct fix *dropping = propose_dropping(finding, extra);
    if (dropping)
        dropping->unwanted = extra->name;
    if (extra->rule == SEARCH_CACHE)
        advise(finding, NULL,
               "take %s out of /etc/ld.so.conf.d, and run ldconfig; programs that need it must "
               "then name it in LD_LIBRARY_PATH",
               directory_of(extra->path));
    advise(finding, NULL, "%suninstall %s, or use an image that has only CUDA %d",
           or_prefix(finding), or_else(package_text(extra), extra->path),
           cuda_major_of(kept->name));
}

const struct rule two_runtimes_rules[] = {
    RULE(TWO_RUNTIMES, SYMPTOM_MESSAGE, opens_two_runtimes, explain_two_runtimes),
    {0},
};
