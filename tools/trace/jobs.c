/* A job may have thousands of traces, so they are searched as text, and not parsed. */
#include "trace/jobs.h"

#include "base/files.h"
#include "knowledge/variables.h"

static const char *recorded_value(struct bytes content, const char *names)
{
    string_list list = split(names, " ");
    EACH (name, list) {
        const char *key = format("\"%s\":\"", name),
                   *found = memmem(content.data, content.size, key, strlen(key));
        const char *value = found ? found + strlen(key) : NULL,
                   *end = found ? memchr(value, '"', content.size - (size_t)(value - content.data))
                                : NULL;
        if (end && end > value)
            return copy_text(value, (size_t)(end - value));
    }
    return NULL;
}

static const char *key_of_step(const char *task, const char *step)
{
    return format("%s.%s", task, step);
}

struct job_filter job_filter_for(const struct trace *trace)
{
    struct job_filter filter = {0};
    string_list names = split(variables_with(ROLE_JOB | ROLE_LAUNCH), " ");
    EACH (name, names) {
        EACH (process, trace->processes) {
            variable_list variables = process->variables;
            const char *id = variable_of(variables, name);
            if (!id || !*id || equal(id, "none") ||
                !first_variable_of(variables, variables_with(ROLE_RANK | ROLE_TASK)))
                continue;
            filter.mark = format("\"%s\":\"%s\"", name, id);
            is_in_job(&filter, trace->path);
            return filter;
        }
    }
    return filter;
}

bool is_in_job(struct job_filter *filter, const char *trace_path)
{
    struct bytes content = filter->mark ? map_file(trace_path) : (struct bytes){0};
    bool is_in =
        content.size && memmem(content.data, content.size, filter->mark, strlen(filter->mark));
    if (is_in) {
        const char *step = key_of_step(recorded_value(content, variables_with(ROLE_TASK)),
                                       recorded_value(content, variables_with(ROLE_STEP))),
                   *launch = or_else(recorded_value(content, variables_with(ROLE_LAUNCH)), "");
        if (!map_get(&filter->launches, step))
            map_put(&filter->launches, step, launch);
        is_in = equal(map_get(&filter->launches, step), launch);
    }
    unmap_file(content);
    return is_in;
}
