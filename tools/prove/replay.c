#include "prove/replay.h"

#include "base/map.h"
#include "collect/replay.h"
#include "knowledge/libraries.h"
#include "query/derived_fields.h"
#include "query/phrases.h"

struct process_group *trial_of(struct root *root, const struct process_group *group,
                               variable_list changes)
{
    struct process_group *trial =
        NEW(struct process_group, .program = group->program, .directory = group->directory,
            .is_first = true, .variables = with_changes(group->variables, changes),
            .later_variables = group->later_variables, .overrides = group->overrides,
            .outer_variables = group->outer_variables, .is_secure = group->is_secure,
            .assumed_directories = group->assumed_directories, .python = group->python,
            .machine = group->machine);
    replay(root, trial, group->requests, (struct replay_options){.mode = REPLAY_TRIAL});
    derive_fields(trial);
    return trial;
}

/* Indexes shift between replays, so a load goes by what it asked for. */
const char *load_name(const struct process_group *group, const struct fault *fault)
{
    return group->requests.items[fault->request_index]->name;
}

const struct fault *same_fault_in(const struct process_group *group,
                                  const struct process_group *origin, const struct fault *fault)
{
    bool is_about_file = !fault->symbol && !fault->version;
    EACH (other, group->faults) {
        if (!equal(load_name(group, other), load_name(origin, fault)))
            continue;
        if (is_about_file
                ? !other->symbol && !other->version && equal(other->name, fault->name)
                : equal(other->requester->name, fault->requester->name) &&
                      equal(other->symbol, fault->symbol) && equal(other->version, fault->version))
            return other;
    }
    return NULL;
}

/* The file that first served each name, failed loads included. */
static struct map files_by_name(const struct process_group *group)
{
    struct map files = {0};
    EACH (library, group->libraries)
        if (!map_get(&files, library->name))
            map_put(&files, library->name, library->path);
    EACH (request, group->requests)
        if (request->kind == REQUEST_NEEDED && request->path &&
            !map_get(&files, base_name(request->name)))
            map_put(&files, base_name(request->name), request->path);
    return files;
}

static bool is_meant_to_move(const char *name, const struct finding *finding,
                             const struct fix *proposal)
{
    const struct cuda_library *kind = cuda_library_named(name);
    EACH (target, finding->libraries) {
        const struct cuda_library *target_kind = cuda_library_named(target);
        if (equal(library_stem(target), library_stem(name)) ||
            (kind && target_kind && kind->set && equal(kind->set, target_kind->set)) ||
            (comes_with_driver(name) && is_driver_library(target)))
            return true;
    }
    return proposal->may_move_cuda_libraries && kind && !comes_with_driver(name);
}

static bool load_had_fault(const struct process_group *group, const char *name)
{
    EACH (fault, group->faults)
        if (!fault->is_lazy && equal(load_name(group, fault), name))
            return true;
    return false;
}

static const char *new_fault(struct root *root, const struct process_group *before,
                             const struct process_group *after, const struct map *files,
                             const struct finding *finding, const char *unwanted)
{
    EACH (fault, after->faults) {
        bool is_intended = unwanted && fault->is_direct && equal(fault->name, unwanted);
        if (fault->is_lazy || is_intended || same_fault_in(before, after, fault))
            continue;
        /* In a load that failed anyway, a fault may only have come into view. */
        const char *old_file = fault->name ? map_get(files, base_name(fault->name)) : NULL;
        bool lost_its_file = old_file &&
                             !(fault->found && same_file(root, old_file, fault->found->path)) &&
                             !has_string(finding->libraries, fault->name);
        if (lost_its_file || !load_had_fault(before, load_name(after, fault)))
            return format("would break %s, which needs %s", base_name(fault->requester->path),
                          need_text(fault));
    }
    return NULL;
}

const char *harm_done(struct root *root, const struct process_group *before,
                      const struct process_group *after, const struct finding *finding,
                      const struct fix *proposal)
{
    struct map old_files = files_by_name(before), new_files = files_by_name(after);
    const char *harm = new_fault(root, before, after, &old_files, finding, proposal->unwanted);
    EACH (request, after->requests) {
        const char *name = base_name(request->name), *old_file = map_get(&old_files, name),
                   *new_file = map_get(&new_files, name);
        if (!harm && old_file && new_file && !same_file(root, old_file, new_file) &&
            !is_meant_to_move(name, finding, proposal))
            harm = format("would also load %s in place of %s", new_file, old_file);
    }
    return harm;
}
