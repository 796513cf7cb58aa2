/* Tries a change to the build tools, by a search and then by a small build. */
#include "prove/prove.h"
#include "prove/trial.h"
#include "system/find_compilers.h"
#include "system/probe/run_compilers.h"

/* A directory that goes first in PATH for its compiler may have a Python too. */
static const char *harm_of_path(struct root *root, const struct process_group *group,
                                variable_list after)
{
    const char *names[] = {"python", "python3", "pip"};
    EACH_ROW (name, names) {
        const char *old = find_on_path(root, *name, variable_of(group->variables, "PATH"),
                                       group->directory),
                   *new = find_on_path(root, *name, variable_of(after, "PATH"), group->directory);
        if (old && !equal(old, new))
            return format("would also run %s in place of %s", or_else(new, "nothing"), old);
    }
    return NULL;
}

/* NULL if, after the change, the build would find the tool or file that the proposal expects. */
static const char *why_withheld(struct root *root, const struct process_group *group,
                                const struct fix *proposal)
{
    variable_list after = with_changes(group->variables, proposal->changes);
    const char *goal = FIRST(proposal->expected);
    const struct tool_kind *kind = tool_kind_of(goal);
    bool is_found = path_exists(root, goal);
    bool is_named = ANY(change, proposal->changes, equal(change->value, goal));
    if (kind && !is_named) { /* it must be searched for */
        const char *on_new_path = find_on_path(
            root, base_name(goal), variable_of(proposal->changes, "PATH"), group->directory);
        is_found = same_file(root, pick_tool(root, kind, after, group->directory), goal) ||
                   same_file(root, on_new_path, goal);
    }
    return is_found ? harm_of_path(root, group, after) : format("would not find %s", goal);
}

void try_building(struct trial *trial, enum proof_level deepest)
{
    const struct process_group *group = trial->finding->group;
    const struct fix *proposal = trial->proposal;
    const char *objection =
        make_links(trial->root, proposal) ?: why_withheld(trial->root, group, proposal);
    if (objection) {
        set_result(trial, PROOF_WITHHELD, PROOF_NONE, objection);
        return;
    }
    const char *found = format("the search then finds %s", FIRST(proposal->expected));
    set_result(trial, PROOF_FIXED, PROOF_RESOLVED, found);
    if (deepest < PROOF_LOADED || !proposal->build)
        return;
    const char *error = probe_build(trial->root, group, proposal->changes, proposal->build);
    if (error)
        set_result(trial, PROOF_PARTIAL, PROOF_NONE,
                   format("%s, but a small build still fails: %s", found, error));
    else
        set_result(trial, PROOF_FIXED, PROOF_LOADED, "a small build succeeds with this change");
}
