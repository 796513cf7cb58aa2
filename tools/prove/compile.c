#include "prove/compile.h"

#include "prove/prove.h"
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

static const char *why_withheld(struct root *root, const struct process_group *group,
                                const struct fix *proposal)
{
    variable_list after = with_changes(group->variables, proposal->changes);
    const char *goal = FIRST(proposal->expected);
    bool is_named = ANY(change, proposal->changes, equal(change->value, goal));
    const struct tool_kind *kind = is_named ? NULL : tool_kind_of(goal);
    if (proposal->link_directory && !make_links(root, proposal))
        return format("needs %s, which cannot be made private", proposal->link_directory);
    bool is_found =
        kind ? same_file(root, pick_tool(root, kind, after, group->directory), goal) ||
                   same_file(root,
                             find_on_path(root, base_name(goal),
                                          variable_of(proposal->changes, "PATH"), group->directory),
                             goal)
             : path_exists(root, goal);
    return is_found ? harm_of_path(root, group, after) : format("would not find %s", goal);
}

void try_building(struct root *root, const struct process_group *group, const struct fix *proposal,
                  enum proof_level deepest, struct proof *proof)
{
    proof->outcome = PROOF_WITHHELD;
    if ((proof->detail = why_withheld(root, group, proposal)))
        return;
    proof->outcome = PROOF_FIXED;
    proof->level = PROOF_RESOLVED;
    proof->detail = format("the search then finds %s", FIRST(proposal->expected));
    if (deepest < PROOF_LOADED || !proposal->build)
        return;
    const char *error = probe_build(root, group, proposal->changes, proposal->build);
    proof->outcome = error ? PROOF_PARTIAL : PROOF_FIXED;
    proof->level = error ? PROOF_NONE : PROOF_LOADED;
    proof->detail = error ? format("%s, but a small build still fails: %s", proof->detail, error)
                          : "a small build succeeds with this change";
}
