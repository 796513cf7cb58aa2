#include "query/toolchain.h"

#include "knowledge/releases.h"
#include "query/gpu.h"
#include "query/packages.h"

struct toolkit_constraints toolkit_constraints_of(const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct framework *torch = installed_framework(group, framework_titled("PyTorch"));
    gpu_list gpus = gpus_of(group);
    long capability = gpus.count ? gpus.items[0]->capability : 0;
    const char *cuda = map_get(&symptom->captures, "cuda"), *sm = map_get(&symptom->captures, "sm");
    return (struct toolkit_constraints){
        .cuda = or_else(cuda, torch && torch->is_used ? torch->cuda : NULL),
        .target = or_else(sm, capability ? format("%ld", capability) : NULL)};
}

bool release_fits(const char *release, struct toolkit_constraints wanted)
{
    const char *first = first_release_for_target(wanted.target);
    return release && (!wanted.cuda || leading_number(release) == leading_number(wanted.cuda)) &&
           (!first || compare_versions(release, first) >= 0) &&
           (!wanted.newest || compare_versions(version_fields(release, 2), wanted.newest) <= 0) &&
           !release_has_dropped_gpu(release, leading_number(wanted.target));
}

static bool is_copy_of(const struct library *part, const char *name)
{
    if (tool_kind_of(name))
        return tool_kind_of(part->name) == tool_kind_of(name);
    return is_cuda_library(name) ? equal(library_stem(part->name), library_stem(name))
                                 : ends_with(part->path, format("/%s", name));
}

library_list toolchain_copies(const struct symptom *symptom, const char *name)
{
    const struct toolchain *toolchain = symptom->group->toolchain;
    return FILTER(part, toolchain ? toolchain->parts : symptom->copies, is_copy_of(part, name));
}

const struct library *tool_in_use(const struct symptom *symptom, const char *name)
{
    library_list ran = FILTER(tool, symptom->group->tools, is_copy_of(tool, name));
    if (ran.count)
        return FIND(tool, ran, tool->has_failed) ?: ran.items[0];
    library_list copies = toolchain_copies(symptom, name);
    const struct library *named = FIND(copy, copies, copy->variable);
    return named ? named : FIND(copy, copies, copy->rule == SEARCH_TOOL_ON_PATH);
}

bool is_triton_ptxas(const struct library *tool)
{
    return tool && starts_with(tool->name, "ptxas") &&
           (equal(tool->variable, "TRITON_PTXAS_PATH") || contains(tool->path, "/triton/"));
}

struct toolkit_constraints constraints_for_tool(const struct symptom *symptom, const char *name)
{
    const struct distribution *triton = distribution_named(symptom->group->python, "triton", false);
    struct toolkit_constraints wanted = toolkit_constraints_of(symptom);
    wanted.cuda = equal(name, "nvcc") ? wanted.cuda : NULL;
    if (is_triton_ptxas(tool_in_use(symptom, name)))
        wanted.newest = newest_ptxas_for_triton(triton ? triton->version : NULL);
    return wanted;
}

/* A script in /usr/bin that starts the real tool has no toolkit around it. */
static bool is_wrapper(const struct library *tool)
{
    return tool->state != FILE_OK &&
           matches_any(directory_of(tool->path), "/usr/bin /usr/local/bin");
}

/* Higher is better: first a copy that no other user can replace, then a real tool before a wrapper,
 * and then the framework's exact release. */
static int preference_for(const struct library *tool, const char *cuda)
{
    return (tool->is_replaceable ? 0 : 4) + (is_wrapper(tool) ? 0 : 2) +
           (cuda && equal(version_fields(tool->version, 2), cuda) ? 1 : 0);
}

const struct library *fitting_tool(const struct symptom *symptom, const char *name)
{
    struct toolkit_constraints wanted = constraints_for_tool(symptom, name);
    const struct library *used =
        symptom->kind == SYMPTOM_NO_TOOL ? NULL : tool_in_use(symptom, name);
    const struct library *best = NULL;
    EACH (copy, toolchain_copies(symptom, name)) {
        bool is_same =
            used && (equal(copy->version, used->version) || equal(copy->path, used->path));
        bool fits = copy->version ? release_fits(copy->version, wanted) : !used;
        if (fits && !is_same &&
            (!best || preference_for(copy, wanted.cuda) > preference_for(best, wanted.cuda)))
            best = copy;
    }
    return best;
}
