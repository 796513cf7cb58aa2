#include "collect/changed_variables.h"

#include "collect/collect.h"
#include "knowledge/variables.h"

static const char *key_of(const struct traced_process *process)
{
    return format("%p", (const void *)process);
}

bool has_shim(const struct traced_process *process)
{
    return contains(variable_of(process->variables, "LD_PRELOAD"), "libcudatrace.so");
}

override_list overrides_of(const struct lineage *lineage, const struct traced_process *process)
{
    const override_list *found = map_get(&lineage->overrides, key_of(process));
    return found ? *found : (override_list){0};
}

static override_list inherit(const struct lineage *lineage, const struct traced_process *first,
                             const struct traced_process *elder,
                             const struct traced_process *process)
{
    override_list earlier = overrides_of(lineage, elder), overrides = {0};
    const char *setter = base_name(or_else(elder->script, or_else(elder->invoked, elder->program)));
    variable_list own = without_shim(process->variables), firsts = without_shim(first->variables),
                  elders = without_shim(elder->variables);
    string_list names = split(variables_with(ROLE_FIXABLE), " ");
    EACH (name, names) {
        const char *value = variable_of(own, name), *original = variable_of(firsts, name);
        /* Whoever dropped the shim would drop any other preload too. */
        bool lost_shim = equal(name, "LD_PRELOAD") && has_shim(first) && !has_shim(process);
        if (equal(value, original) && !lost_shim)
            continue;
        const struct override *passed_on =
            equal(value, variable_of(elders, name)) ? override_of(earlier, name) : NULL;
        PUSH(overrides, NEW(struct override, name, original, passed_on ? passed_on->by : setter));
    }
    return overrides;
}

struct lineage lineage_of(const struct trace *trace, long first_pid)
{
    struct lineage lineage = {0};
    struct map latest = {0}; /* by pid */
    const struct traced_process *first = NULL;
    EACH (process, trace->processes) {
        bool is_known = process->is_exec_only || process->program;
        if (!is_known || (!first && process->pid != first_pid))
            continue;
        first = first ? first : process;
        const struct traced_process *elder = map_get(&latest, format("%ld", process->pid));
        if (!elder || elder->ending.kind != ENDING_EXEC)
            elder = map_get(&latest, format("%ld", process->parent));
        if (process != first) { /* a subshell leaves no record, and so may leave no elder */
            override_list overrides = inherit(&lineage, first, elder ? elder : first, process);
            map_put(&lineage.overrides, key_of(process), arena_copy(&overrides, sizeof overrides));
        }
        map_put(&latest, format("%ld", process->pid), process);
    }
    return lineage;
}
