/* Replays a process group's loads in the model of the loader, under changed variables. */
#include "collect/replay.h"
#include "prove/trial.h"
#include "query/derived_fields.h"

struct process_group *replay_with_changes(struct root *root, const struct process_group *group,
                                          variable_list changes)
{
    struct process_group *replayed =
        NEW(struct process_group, .program = group->program, .directory = group->directory,
            .is_first = true, .variables = with_changes(group->variables, changes),
            .later_variables = group->later_variables, .overrides = group->overrides,
            .outer_variables = group->outer_variables, .is_secure = group->is_secure,
            .assumed_directories = group->assumed_directories, .python = group->python,
            .machine = group->machine, .requests = group->requests);
    replay(root, replayed, REPLAY_TRIAL, NULL);
    derive_fields(replayed);
    return replayed;
}

const char *load_name(const struct process_group *group, const struct fault *fault)
{
    return group->requests.items[fault->request_index]->name;
}

const struct fault *same_fault_in(const struct process_group *group,
                                  const struct process_group *origin, const struct fault *fault)
{
    bool is_about_file = !fault->symbol && !fault->version;
    return FIND(other, group->faults,
                equal(load_name(group, other), load_name(origin, fault)) &&
                    equal(other->symbol, fault->symbol) && equal(other->version, fault->version) &&
                    (is_about_file ? equal(other->name, fault->name)
                                   : equal(other->requester->name, fault->requester->name)));
}

bool has_loaded_file(struct root *root, const struct process_group *group, const char *path)
{
    return ANY(library, group->libraries, same_file(root, library->path, path));
}
