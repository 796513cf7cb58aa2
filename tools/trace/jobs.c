/* A job may have thousands of traces, so they are searched as text, and not parsed. */
#include "trace/jobs.h"

#include "base/files.h"
#include "knowledge/variables.h"

/* The value of the first of the variables in `names` that the trace has, or NULL. */
static const char *recorded_value(struct bytes content, const char *names)
{
    EACH (name, split(names, " ")) {
        struct bytes rest = bytes_after(content, format("\"%s\":\"", name));
        const char *end = rest.data ? memchr(rest.data, '"', rest.size) : NULL;
        if (end && end > rest.data)
            return copy_text(rest.data, (size_t)(end - rest.data));
    }
    return NULL;
}

struct job_filter job_filter_for(const struct trace *trace)
{
    struct job_filter filter = {0};
    EACH (name, split(variables_with(ROLE_JOB | ROLE_LAUNCH), " "))
        EACH (process, trace->processes) {
            const char *id = variable_of(process->variables, name);
            if (!id || !*id || equal(id, "none") ||
                !first_variable_of(process->variables, variables_with(ROLE_RANK | ROLE_TASK)))
                continue;
            filter.id_text = format("\"%s\":\"%s\"", name, id);
            is_in_job(&filter, trace->path); /* so that its launch is the one that counts */
            return filter;
        }
    return filter;
}

bool is_in_job(struct job_filter *filter, const char *trace_path)
{
    struct bytes content = filter->id_text ? map_file(trace_path) : (struct bytes){0};
    bool is_in = content.size && bytes_after(content, filter->id_text).data;
    if (is_in) {
        const char *step = format("%s.%s", recorded_value(content, variables_with(ROLE_TASK)),
                                  recorded_value(content, variables_with(ROLE_STEP))),
                   *launch = or_else(recorded_value(content, variables_with(ROLE_LAUNCH)), "");
        if (!map_get(&filter->launches, step))
            map_put(&filter->launches, step, launch);
        is_in = equal(map_get(&filter->launches, step), launch);
    }
    unmap_file(content);
    return is_in;
}

static bool is_number_in(variable_list variables, const char *name)
{
    return matches_any(variable_of(variables, name), "[0-9]*");
}

long rank_of(variable_list variables)
{
    const char *name =
        FIND(each, split(variables_with(ROLE_RANK), " "), is_number_in(variables, each));
    return name ? leading_number(variable_of(variables, name)) : -1;
}

void keep_innermost_ranks(struct snapshot *snapshot, const struct trace *trace)
{
    struct map ranked = {0};
    const char *innermost =
        FIND(name, split(variables_with(ROLE_RANK), " "),
             ANY(process, trace->processes, is_number_in(process->variables, name)));
    EACH (process, trace->processes)
        if (is_number_in(process->variables, innermost))
            map_add(&ranked, format("%ld %ld", process->pid, rank_of(process->variables)));
    EACH (group, snapshot->groups)
        EACH (member, group->members)
            if (!map_get(&ranked, format("%ld %ld", member->pid, member->rank)))
                member->rank = -1;
}
