/* A rank asked for a GPU that is not there, or for one that another rank has. */
#include "diagnose/rules.h"

static long ranks_on_host(const struct process_group *group)
{
    return leading_number(first_variable_of(group->variables, variables_with(ROLE_LOCAL_SIZE)))
               ?: group->ranks_on_host;
}

/* 0 if that is unknown. */
static long visible_gpu_count(const struct process_group *group)
{
    return (long)(gpus_of(group).count ?: FILTER(use, group->gpu_uses, use->visible_number).count);
}

static void show_visible_devices(struct finding *finding)
{
    const char *visible = latest_variable_of(finding->group, "CUDA_VISIBLE_DEVICES");
    if (visible)
        add_evidence(finding, "visible", "CUDA_VISIBLE_DEVICES=%s", visible);
}

static bool has_more_ranks_than_gpus(const struct symptom *symptom)
{
    return visible_gpu_count(symptom->group) &&
           ranks_on_host(symptom->group) > visible_gpu_count(symptom->group);
}

static void explain_more_ranks(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    long gpus = visible_gpu_count(group);
    headline(finding, "the job has %ld ranks on this host, and they see %ld GPU%s",
             ranks_on_host(group), gpus, gpus > 1 ? "s" : "");
    show_visible_devices(finding);
    const char *option = NULL;
    if (variable_of(group->variables, "TORCHELASTIC_RUN_ID"))
        option = "--nproc-per-node {}";
    else if (variable_of(group->variables, "OMPI_COMM_WORLD_LOCAL_SIZE"))
        option = "-N {}";
    else if (variable_of(group->variables, "SLURM_STEP_ID"))
        option = "--ntasks-per-node {}";
    advise(finding, NULL, "start %ld rank%s on this host%s", gpus, gpus > 1 ? "s" : "",
           option ? format(", with %s", replace_all(option, "{}", format("%ld", gpus))) : "");
    if (latest_variable_of(group, "CUDA_VISIBLE_DEVICES"))
        advise(finding, NULL,
               "or, if the job has more GPUs, name them all in CUDA_VISIBLE_DEVICES; where the "
               "launcher gives each rank its own, use device 0 in every rank");
}

static bool shares_gpu_needlessly(const struct symptom *symptom)
{
    return has_match(symptom->quote, shared_gpu_pattern) && !has_more_ranks_than_gpus(symptom);
}

static void explain_shared_gpu(struct finding *finding, const struct symptom *symptom)
{
    const struct context *context = FIRST(symptom->group->contexts);
    headline(finding, "two ranks use %s, which NCCL refuses",
             context && !context->device_file ? format("GPU %ld", context->gpu) : "one GPU");
    show_visible_devices(finding);
    advise(finding, NULL,
           "have each rank choose the GPU of its local rank before its first collective; in "
           "PyTorch: torch.cuda.set_device(int(os.environ[\"LOCAL_RANK\"]))");
}

const struct rule too_few_gpus_rules[] = {
    RULE(TOO_FEW_GPUS, SYMPTOM_RANK, has_more_ranks_than_gpus, explain_more_ranks),
    RULE(TOO_FEW_GPUS, SYMPTOM_RANK, shares_gpu_needlessly, explain_shared_gpu),
    {0},
};
