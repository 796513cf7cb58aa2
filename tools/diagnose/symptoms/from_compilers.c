#include "diagnose/symptoms/from_compilers.h"

#include "query/process.h"

static bool may_stand_for_build(const struct process_error *heard)
{
    enum topic topic = heard->failure->topic;
    return !heard->messages.count && topic != TOPIC_CUDA &&
           (heard->failure->involves_gpu || topic >= TOPIC_LOADING);
}

bool failed_in_build(const struct run_errors *errors, const struct process_group *group)
{
    if (!errors->causes.count)
        return errors->relay && run_failed(group);
    return ANY(heard, errors->causes,
               may_stand_for_build(heard) ||
                   (!heard->messages.count && heard->group == group && !errors->is_direct));
}

void gather_builds(const struct snapshot *snapshot, const struct run_errors *errors,
                   symptom_list *symptoms)
{
    struct process_group *builder = FIND(group, snapshot->groups, group->toolchain);
    symptom_list others = {0}, builds = {0};
    if (!builder)
        return;
    EACH (symptom, *symptoms) {
        bool is_helpers = builder->python && !symptom->group->python,
             is_of_build = (symptom->kind & SYMPTOM_COMPILING) && symptom->impact &&
                           (symptom->message || is_helpers);
        if (is_of_build && !symptom->group->toolchain)
            symptom->group = builder, symptom->machine = builder->machine;
        PUSH(*(is_of_build ? &builds : &others), symptom);
    }
    /* An nvcc that failed without a known word may still be the wrong one. */
    const struct library *nvcc =
        FIND(tool, builder->tools, tool->has_failed && equal(tool->name, "nvcc"));
    if (nvcc && !builds.count && (errors->relay || failed_in_build(errors, builder)))
        PUSH(builds, NEW(struct symptom, SYMPTOM_WRONG_COMPILER, IMPACT_SURVIVED, builder,
                         builder->machine, "nvcc", .file = nvcc, .may_be_fine = true));
    EACH (symptom, builds)
        PUSH(others, symptom);
    *symptoms = others;
}
