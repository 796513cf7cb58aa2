#include "collect/changed_variables.h"

#include "collect/group.h"
#include "knowledge/variables.h"

static const char *key_of(const struct traced_process *process)
{
    return format("%p", (const void *)process);
}

bool has_shim(const struct traced_process *process)
{
    return contains(variable_of(process->variables, "LD_PRELOAD"), "libcudatrace.so");
}

override_list overrides_of(const struct map *all, const struct traced_process *process)
{
    const override_list *found = map_get(all, key_of(process));
    return found ? *found : (override_list){0};
}

/* Compares a process's variables with those of the run's first. A change is put down to `parent`
 * (the image that forked or exec'ed it), unless that had inherited the same value. */
static override_list overrides_for(const struct map *all, const struct traced_process *first,
                                   const struct traced_process *parent,
                                   const struct traced_process *process)
{
    override_list earlier = overrides_of(all, parent), overrides = {0};
    const char *setter =
        base_name(or_else(parent->script, or_else(parent->invoked, parent->program)));
    variable_list own = without_shim(process->variables),
                  originals = without_shim(first->variables),
                  parents = without_shim(parent->variables);
    string_list names = split(variables_with(ROLE_FIXABLE), " ");
    EACH (name, names) {
        const char *value = variable_of(own, name), *original = variable_of(originals, name);
        /* Whoever dropped the shim would drop any other preload too. */
        bool lost_shim = equal(name, "LD_PRELOAD") && has_shim(first) && !has_shim(process);
        if (equal(value, original) && !lost_shim)
            continue;
        const struct override *inherited =
            equal(value, variable_of(parents, name)) ? override_of(earlier, name) : NULL;
        PUSH(overrides, NEW(struct override, name, original, inherited ? inherited->by : setter));
    }
    return overrides;
}

struct map find_overrides(const struct trace *trace, long first_pid)
{
    struct map all = {0};
    struct map latest = {0}; /* the latest program image of each pid */
    const struct traced_process *first = NULL;
    EACH (process, trace->processes) {
        bool is_known = process->is_exec_only || process->program;
        if (!is_known || (!first && process->pid != first_pid))
            continue;
        first = first ? first : process;
        const struct traced_process *parent = map_get(&latest, format("%ld", process->pid));
        if (!parent || parent->ending.kind != ENDING_EXEC)
            parent = map_get(&latest, format("%ld", process->parent));
        if (process != first) { /* a subshell leaves no record, so the parent may be unknown */
            override_list overrides = overrides_for(&all, first, parent ? parent : first, process);
            map_put(&all, key_of(process), arena_copy(&overrides, sizeof overrides));
        }
        map_put(&latest, format("%ld", process->pid), process);
    }
    return all;
}
