/* The installation is sound, but an environment variable keeps it from working. */
#include "diagnose/rules.h"

static void offer_unsetting(struct finding *finding, const char *name)
{
    const struct process_group *group = finding->group;
    finding->culprit = NULL;
    if (!equal(latest_variable_of(group, name), variable_of(group->variables, name)))
        advise(finding, NULL, "the program sets %s itself; remove that from its code", name);
    else
        propose(finding, name, NULL, format("run without %s", name))->needs_rerun = true;
}

/* The variable that can lead to the symptom's status. */
static const char *ptx_variable(const struct symptom *symptom)
{
    return symptom->status == STATUS_JIT_DISABLED ? "CUDA_DISABLE_PTX_JIT" : "CUDA_FORCE_PTX_JIT";
}

static bool forces_or_forbids_ptx(const struct symptom *symptom)
{
    return cuda_status(symptom->status)->is_device_code_error &&
           leading_number(latest_variable_of(symptom->group, ptx_variable(symptom)));
}

static void explain_ptx_setting(struct finding *finding, const struct symptom *symptom)
{
    headline(finding,
             symptom->status == STATUS_JIT_DISABLED
                 ? "%s forbids compiling PTX, which is all that %s has for this GPU"
                 : "%s makes the driver ignore compiled kernels, and %s has no PTX that it can use",
             ptx_variable(symptom), or_else(symptom->subject, "the program"));
    offer_unsetting(finding, ptx_variable(symptom));
}

/* NCCL_SOCKET_IFNAME lists prefixes; after "=", whole names; after "^", those to leave out. */
static bool selects_interface(const char *setting, const char *interface)
{
    bool excludes = *setting == '^';
    const char *list = excludes ? setting + 1 : setting;
    bool is_exact = *list == '=';
    return excludes !=
           ANY(name, split(is_exact ? list + 1 : list, ","),
               *name && (is_exact ? equal(interface, name) : starts_with(interface, name)));
}

static bool names_no_interface(const struct symptom *symptom)
{
    const char *setting = latest_variable_of(symptom->group, "NCCL_SOCKET_IFNAME");
    string_list interfaces = symptom->machine->interfaces;
    return equal(library_stem(symptom->subject), "libnccl") && setting && *setting &&
           interfaces.count && !ANY(name, interfaces, selects_interface(setting, name));
}

static void explain_interface(struct finding *finding, const struct symptom *symptom)
{
    headline(finding, "NCCL_SOCKET_IFNAME=%s names no network interface of this machine",
             shell_word(latest_variable_of(symptom->group, "NCCL_SOCKET_IFNAME")));
    add_evidence(finding, "has", "%s", join(symptom->machine->interfaces, ", "));
    offer_unsetting(finding, "NCCL_SOCKET_IFNAME");
}

static bool keeps_jax_on_cpu(const struct symptom *symptom)
{
    const struct framework *jax = installed_framework(symptom->group, framework_titled("JAX"));
    return jax && jax->is_used && equal(latest_variable_of(symptom->group, "JAX_PLATFORMS"), "cpu");
}

static void explain_jax_on_cpu(struct finding *finding, const struct symptom *symptom UNUSED)
{
    headline(finding, "JAX_PLATFORMS=cpu keeps JAX off the GPU");
    offer_unsetting(finding, "JAX_PLATFORMS");
}

/* The value may also make the package look for a library that it would not need otherwise. */
static bool has_refused_value(const struct symptom *symptom)
{
    if (symptom->audit)
        return symptom->audit->refused_variable != NULL;
    return symptom->group->python && symptom->group->python->refused_variable &&
           is_named_by_error(symptom) && !is_cuda_library(symptom->subject);
}

static void explain_refused_value(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *name =
        symptom->audit ? symptom->audit->refused_variable : group->python->refused_variable;
    finding->merge_key = name;
    if (equal(name, "PYTHONHOME"))
        headline(finding, "PYTHONHOME makes Python look for its modules in %s, and not in %s",
                 variable_of(group->variables, name), group->python->prefix);
    else
        headline(finding, "the error is about the value of %s", name);
    offer_unsetting(finding, name);
}

const struct rule bad_variable_rules[] = {
    RULE(BAD_SETTING, SYMPTOM_PYTHON | SYMPTOM_NOT_FOUND, has_refused_value, explain_refused_value),
    RULE(BAD_SETTING, SYMPTOM_DEVICE_CODE | SYMPTOM_STATUS, forces_or_forbids_ptx,
         explain_ptx_setting, always_same_cause),
    RULE(BAD_SETTING, SYMPTOM_MESSAGE, names_no_interface, explain_interface),
    RULE(BAD_SETTING, SYMPTOM_SETTING, keeps_jax_on_cpu, explain_jax_on_cpu),
    {0},
};
