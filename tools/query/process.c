#include "query/process.h"

bool may_have_failed(const struct process_group *group)
{
    return (!ended_well(group->ending) || group->has_passed_error_on) &&
           !ended_well(group->run_ending);
}

bool run_failed(const struct process_group *group)
{
    return may_have_failed(group) && (process_failed(group) || ended_badly(group->run_ending));
}

bool is_failing_rank(const struct process_group *group)
{
    return has_rank(group) && !was_stopped(group);
}

bool is_same_rank(const struct process_group *left, const struct process_group *right)
{
    return has_rank(left) && has_rank(right) &&
           equal(job_step_of(left->variables), job_step_of(right->variables)) &&
           ANY(member, right->members, member->rank == left->members.items[0]->rank);
}
