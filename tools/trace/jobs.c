/* A job may have thousands of traces, so they are searched as text, and not parsed. */
#include "trace/jobs.h"

#include "base/files.h"
#include "knowledge/variables.h"

#include <stdlib.h>

#define MOST_VALUES 1024 /* of one variable in one trace */

static string_list recorded_values(struct bytes content, const char *name, size_t most)
{
    string_list values = {0};
    const char *marker = format("\"%s\":\"", name);
    while (values.count < most && (content = bytes_after(content, marker)).data) {
        const char *end = memchr(content.data, '"', content.size);
        if (end && end > content.data)
            add_unique(&values, copy_text(content.data, (size_t)(end - content.data)));
    }
    return values;
}

/* The value of the first of the variables in `names` that the trace has, or NULL. */
static const char *recorded_value(struct bytes content, const char *names)
{
    EACH (name, split(names, " ")) {
        string_list values = recorded_values(content, name, 1);
        if (values.count)
            return values.items[0];
    }
    return NULL;
}

/* When a trace began and when it was last written, in microseconds. */
struct period {
    int64_t start, end;
};

static struct period period_of(const char *trace_path)
{
    struct stat status;
    const char *name = base_name(trace_path); /* begins with the time, in nanoseconds */
    return (struct period){strtoll(until(name, "-"), NULL, 10) / 1000,
                           stat(trace_path, &status) == 0 ? modified_microseconds(&status)
                                                          : INT64_MAX};
}

struct rendezvous {
    string_list sizes;  /* an elastic launch may have had several */
    struct map periods; /* by rank: that of the first trace that had it */
};

/* The user chooses torchrun's --rdzv-id, so two launches may have one id. A trace is of another
 * launch if that had another number of ranks, or if it has a rank of this one at another time. */
static bool joins_rendezvous(struct rendezvous *rendezvous, struct bytes content, const char *path)
{
    string_list sizes = recorded_values(content, variables_with(ROLE_LAUNCH_SIZE), MOST_VALUES),
                ranks = recorded_values(content, "RANK", MOST_VALUES);
    struct period own = period_of(path);
    if (!rendezvous->sizes.count)
        rendezvous->sizes = sizes;
    if (sizes.count && !ANY(size, sizes, has_string(rendezvous->sizes, size)))
        return false;
    EACH (rank, ranks) {
        const struct period *other = map_get(&rendezvous->periods, rank);
        if (other && other->start != own.start &&
            (own.end < other->start || other->end < own.start))
            return false;
    }
    EACH (rank, ranks)
        if (!map_get(&rendezvous->periods, rank))
            map_put(&rendezvous->periods, rank, arena_copy(&own, sizeof own));
    return true;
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
        if (!map_get(&filter->rendezvous, step))
            map_put(&filter->rendezvous, step, NEW(struct rendezvous, 0));
        if (is_in && recorded_value(content, "TORCHELASTIC_RUN_ID"))
            is_in = joins_rendezvous(map_get(&filter->rendezvous, step), content, trace_path);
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
