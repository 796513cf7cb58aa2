/* Finds the variables that each process's ancestors changed after the run began. */
#include "collect/trace_steps.h"

#include "knowledge/variables.h"

bool has_shim(const struct traced_process *process)
{
    return contains(variable_of(process->variables, "LD_PRELOAD"), "libcudatrace.so");
}

/* Compares a process's variables with those of the run's first. A change is put down to `parent`
 * (the image that forked or exec'ed it), unless that had inherited the same value. */
static override_list overrides_for(const struct traced_process *first,
                                   const struct traced_process *parent,
                                   const struct traced_process *process)
{
    override_list overrides = {0};
    const char *setter =
        base_name(or_else(parent->script, or_else(parent->invoked, parent->program)));
    variable_list own = without_shim(process->variables),
                  originals = without_shim(first->variables),
                  parents = without_shim(parent->variables);
    EACH (name, split(variables_with(ROLE_FIXABLE), " ")) {
        const char *value = variable_of(own, name), *original = variable_of(originals, name);
        /* Whoever dropped the shim would drop any other preload too. */
        bool lost_shim = equal(name, "LD_PRELOAD") && has_shim(first) && !has_shim(process);
        if (equal(value, original) && !lost_shim)
            continue;
        const struct override *inherited =
            equal(value, variable_of(parents, name)) ? override_of(parent->overrides, name) : NULL;
        PUSH(overrides, NEW(struct override, name, original, inherited ? inherited->by : setter));
    }
    return overrides;
}

void set_overrides(struct trace *trace, long first_pid)
{
    struct map latest = {0}; /* the latest program image of each pid */
    const struct traced_process *first = NULL;
    EACH (process, trace->processes) {
        process->overrides = (override_list){0};
        bool is_known = process->is_exec_only || process->program;
        if (!is_known || (!first && process->pid != first_pid))
            continue;
        first = first ? first : process;
        const struct traced_process *parent = map_get(&latest, format("%ld", process->pid));
        if (!parent || parent->ending.kind != ENDING_EXEC)
            parent = map_get(&latest, format("%ld", process->parent));
        if (process != first) /* a subshell leaves no record, so the parent may be unknown */
            process->overrides = overrides_for(first, parent ? parent : first, process);
        map_put(&latest, format("%ld", process->pid), process);
    }
}
