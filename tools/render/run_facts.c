/* The program and the machine, as the top of a report has them. */
#include "fix/driver.h"
#include "knowledge/variables.h"
#include "model/names.h"
#include "render/environment.h"

#define MOST_PIDS_SHOWN 8

static const char *command_text(const struct process_group *group)
{
    return format("%s%s", group->program, if_known(" ", group->script, ""));
}

const char *age_text(long seconds)
{
    static const struct {
        const char *name;
        long seconds;
    } units[] = {{"day", 86400}, {"hour", 3600}, {"minute", 60}, {"second", 1}};
    EACH_ROW (unit, units)
        if (seconds >= 2 * unit->seconds)
            return format("%ld %ss ago", seconds / unit->seconds, unit->name);
    return "a second ago";
}

const char *latest_run_text(const struct snapshot *snapshot)
{
    if (!snapshot->recency)
        return NULL;
    return format("%s, %s", latest_command(snapshot), age_text(snapshot->recency->age_seconds));
}

const char *latest_command(const struct snapshot *snapshot)
{
    const struct process_group *first =
        FIND(group, snapshot->groups, group->is_first) ?: FIRST(snapshot->groups);
    if (snapshot->source != SOURCE_TRACE)
        return "cudatrace doctor";
    return first ? command_text(first) : "a program that loaded nothing";
}

static void add_processes(fact_list *facts, const struct snapshot *snapshot)
{
    EACH (group, snapshot->groups) {
        string_list pids = {0};
        EACH (member, group->members)
            add_unique(&pids, pids.count < MOST_PIDS_SHOWN ? format("%ld", member->pid) : "...");
        add_fact(facts, group == snapshot->groups.items[0] ? "process" : "child",
                 format("%s: %s%s", join(pids, ", "), command_text(group),
                        group->is_mapping_gpu ? ", which has started the GPU" : ""));
    }
}

static void add_python(fact_list *facts, const struct python_environment *python)
{
    add_fact(facts, "python",
             format("%s in %s (%s)", or_else(or_else(python->full_version, python->version), "?"),
                    python->prefix, environment_names[python->kind]));
    EACH (framework, python->frameworks)
        if (framework->is_used)
            add_fact(facts, "framework",
                     format("%s %s%s", framework->title, framework->version,
                            if_known(", built for CUDA ", framework->cuda, "")));
}

static const char *system_text(const struct snapshot *snapshot, const struct machine *machine)
{
    string_list parts = {0};
    add_unique(&parts, snapshot->inventory ? snapshot->inventory->os : NULL);
    if (machine->kernel)
        PUSH(parts, format("Linux %s", machine->kernel));
    if (machine->kernel || machine->glibc)
        PUSH(parts, format("glibc %s", or_else(machine->glibc, "unknown")));
    add_unique(&parts, machine->is_wsl ? "WSL" : NULL);
    if (machine->container && !machine->is_image)
        PUSH(parts, format("in %s", container_names[machine->container]));
    return join(parts, ", ");
}

static const char *driver_text(const struct machine *machine)
{
    if (machine->has_assumed_driver)
        return format("%s, as --driver says", machine->module_version);
    if (machine->module_version)
        return format("kernel module %s", machine->module_version);
    return machine->kernel && !machine->is_wsl && !machine->is_tegra
               ? "no NVIDIA kernel module is loaded"
               : NULL;
}

static const char *gpus_text(const struct snapshot *snapshot, const struct process_group *group)
{
    string_list all = {0}, distinct = {0}, counted = {0};
    gpu_use_list gpus = gpus_known(snapshot, group);
    EACH (gpu, gpus) {
        string_list details = {0};
        add_unique(&details,
                   gpu->model->capability ? format("sm_%ld", gpu->model->capability) : NULL);
        if (gpu->total_megabytes)
            PUSH(details, format("%ld MiB, %s mode", gpu->total_megabytes, compute_mode_text(gpu)));
        PUSH(all, format("%s%s", gpu->model->name,
                         if_known(" (", details.count ? join(details, ", ") : NULL, ")")));
    }
    EACH (text, all) {
        size_t count = 0;
        EACH (other, all)
            count += equal(other, text);
        if (add_unique(&distinct, text))
            PUSH(counted, count > 1 ? format("%zu x %s", count, text) : text);
    }
    return join(counted, ", ");
}

static void add_variables(fact_list *facts, const struct process_group *group)
{
    EACH (variable, group->variables)
        if (has_role(variable->name, ROLE_LOADING) && variable->value)
            add_typed_fact(facts, FACT_DETAIL, "variable",
                           format("%s=%s", variable->name, variable->value));
    EACH (variable, group->later_variables)
        add_typed_fact(facts, FACT_DETAIL, "variable",
                       format("%s was later %s%s", variable->name,
                              variable->value ? "set to " : "unset", or_else(variable->value, "")));
}

/* Under `fix`, the first finding may be that of an earlier run. */
static const struct process_group *group_in_question(const struct report *report)
{
    const struct snapshot *snapshot = report->snapshot;
    const struct finding *first = FIRST(report->findings);
    if (snapshot->source != SOURCE_TRACE && (snapshot->framework_runs.count || !first))
        return main_group(snapshot);
    return first && first->group->program && CONTAINS(snapshot->groups, first->group)
               ? first->group
               : FIRST(snapshot->groups);
}

fact_list circumstances_of(const struct report *report)
{
    fact_list facts = {0};
    const struct snapshot *snapshot = report->snapshot;
    const struct process_group *group = group_in_question(report);
    add_fact(&facts, "latest", latest_run_text(snapshot));
    if (snapshot->recency && snapshot->recency->untraced_caller)
        add_typed_fact(&facts, FACT_HINT, "not this",
                       format("for the process that you are in: cudatrace report --pid %ld",
                              snapshot->recency->untraced_caller));
    if (!group)
        return facts;
    if (snapshot->source == SOURCE_TRACE)
        add_fact(&facts, "program",
                 format("%s, which %s", command_text(group),
                        failed_to_start(group) ? "could not start" : ending_text(group->ending)));
    if (snapshot->pid)
        add_processes(&facts, snapshot);
    add_fact(&facts, "image", snapshot->image);
    add_typed_fact(&facts, FACT_ERROR, "error",
                   snapshot->framework_runs.count ? NULL : report->verdict.error.text);
    const struct python_environment *python =
        group->python ? group->python : main_group(snapshot)->python;
    if (python)
        add_python(&facts, python);
    add_fact(&facts, "system", system_text(snapshot, group->machine));
    library_list libraries = distinct_cuda_libraries(snapshot);
    const char *module = group->machine->module_version;
    bool is_among_libraries = module && ANY(library, libraries, equal(library->version, module));
    add_typed_fact(&facts, is_among_libraries ? FACT_DETAIL : FACT_PLAIN, "driver",
                   driver_text(group->machine));
    add_fact(&facts, "gpus", gpus_text(snapshot, group));
    string_list effects = compat_driver_effects(snapshot);
    EACH (effect, effects)
        add_fact(&facts, "compat", effect);
    EACH (toolkit, group->machine->toolkits)
        add_fact(&facts, "toolkit", toolkit);
    add_variables(&facts, group);
    return facts;
}
