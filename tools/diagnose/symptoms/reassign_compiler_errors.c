/* Gives the errors of compilers, which are child processes, to the process that ran them. */
#include "diagnose/symptoms/sources.h"

#include "diagnose/impact/impact.h"

void reassign_compiler_errors(const struct snapshot *snapshot, const struct run_errors *errors,
                              symptom_list *symptoms)
{
    struct process_group *builder = FIND(group, snapshot->groups, group->toolchain);
    symptom_list others = {0}, of_compilers = {0};
    if (!builder)
        return;
    EACH (symptom, *symptoms) {
        bool is_of_child = builder->python && !symptom->group->python;
        if (!(symptom->kind & SYMPTOM_COMPILING) || !(symptom->message || is_of_child) ||
            decide_impact(symptom).level == IMPACT_HARMLESS) {
            PUSH(others, symptom);
            continue;
        }
        if (!symptom->group->toolchain) {
            symptom->group = builder;
            symptom->machine = builder->machine;
        }
        PUSH(of_compilers, symptom);
    }
    PUSH_ALL(others, of_compilers);
    /* An nvcc that failed with no known message may still be the wrong one. */
    const struct library *nvcc =
        FIND(tool, builder->tools, tool->has_failed && equal(tool->name, "nvcc"));
    if (nvcc && !of_compilers.count &&
        (errors->about_child || may_have_failed_compiling(errors, builder)))
        PUSH(others,
             NEW(struct symptom, SYMPTOM_WRONG_COMPILER, builder, builder->machine, "nvcc",
                 .file = nvcc, .may_be_fine = true,
                 .evidence.by_itself = IMPACT(SURVIVED, "nvcc failed, with no known message")));
    *symptoms = others;
}
