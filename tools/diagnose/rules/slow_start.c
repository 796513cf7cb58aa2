/* The driver had to compile a file's PTX before its kernels could run. */
#include "diagnose/rules.h"

static bool has_only_ptx(const struct symptom *symptom)
{
    return lacks_native_code(symptom->group, symptom->file, symptom->gpu);
}

static void advise_cache(struct finding *finding)
{
    const struct process_group *group = finding->group;
    const char *reason = why_jit_cache_is_off(group), *variable = until(reason, "=");
    if (!reason)
        return;
    add_evidence(finding, "why", "it does so at every start, since %s", reason);
    if (starts_with(reason, "CUDA_CACHE_"))
        advise(finding, variable_fix(variable, NULL),
               "or let the driver keep what it compiles: unset %s", variable);
    else
        advise(finding, NULL,
               "or set CUDA_CACHE_PATH to a directory that can be written to, and that is kept");
}

static void explain_slow_start(struct finding *finding, const struct symptom *symptom)
{
    long gpu = symptom->gpu->capability;
    string_list paths = {0};
    EACH (each, finding->symptoms)
        if (add_unique(&paths, each->file->path) && paths.count <= MOST_FILES_SHOWN)
            add_evidence(finding, "code", "%s has %s", each->file->path,
                         join(each->file->device_code, ", "));
    headline(finding, "the driver compiled PTX in this run: %s%s no native code for %s (sm_%ld)",
             symptom->subject,
             paths.count > 1 ? format(" and %zu more files have", paths.count - 1) : " has",
             symptom->gpu->name, gpu);
    advise(finding, NULL,
           "use a build for sm_%ld, or compile with -gencode arch=compute_%ld,code=sm_%ld", gpu,
           gpu, gpu);
    advise_cache(finding);
}

const struct rule slow_start_rules[] = {
    RULE(SLOW_START, SYMPTOM_PTX_COMPILED, has_only_ptx, explain_slow_start, always_same_cause),
    {0},
};
