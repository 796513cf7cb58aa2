/* The program uses a build that has no CUDA backend. */
#include "diagnose/rules.h"

/* The CPU-only framework that the symptom is about, or whose CUDA library is missing; or NULL. */
static const struct framework *cpu_build(const struct symptom *symptom)
{
    const struct framework *framework =
        contains(symptom->subject, "cuda")
            ? installed_framework(symptom->group, framework_with_library(symptom->subject))
            : symptom->framework;
    return framework && is_cpu_only(framework) ? framework : NULL;
}

static bool is_cpu_build(const struct symptom *symptom)
{
    return cpu_build(symptom) && !conda_framework_under_wheel(symptom);
}

static bool are_one_cpu_build(const struct symptom *first, const struct symptom *other)
{
    return cpu_build(first) == cpu_build(other);
}

static void explain_cpu_build(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = cpu_build(symptom);
    finding->merge_key = framework_text(framework);
    headline(finding, "%s%s is a build without CUDA, and can use only the CPU", framework->title,
             if_known(" ", framework->version, ""));
    add_evidence(finding, "package", "%s", framework_text(framework));
    if (symptom->framework && symptom->impact > IMPACT_MINOR &&
        (!symptom->group->paste || symptom->machine->gpu_models.count))
        add_evidence(finding, "gpu", "this machine has one: %s",
                     or_else(FIRST(symptom->machine->gpu_models), "the driver reports it"));
    advise_fitting_build(finding, framework);
}

static bool has_only_cpu_backend(const struct symptom *symptom)
{
    return is_ggml_cpu_backend(symptom->subject);
}

static void explain_cpu_backend(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "ggml loaded only its CPU backend, though the machine has a GPU");
    show_file(finding, "loaded", symptom->file);
    add_evidence(finding, "why", "the program never tried to load libggml-cuda.so");
    advise(finding, NULL,
           "install the package that has its CUDA backend, such as ollama-cuda, or build it with "
           "-DGGML_CUDA=ON");
}

const struct rule cpu_only_rules[] = {
    RULE(CPU_ONLY_BUILD, SYMPTOM_NOT_FOUND | SYMPTOM_CPU_BUILD, is_cpu_build, explain_cpu_build,
         are_one_cpu_build, is_about_framework_library),
    RULE(CPU_ONLY_BUILD, SYMPTOM_CPU_BACKEND, has_only_cpu_backend, explain_cpu_backend),
    {0},
};
