#include "query/conflicts.h"

#include "base/versions.h"
#include "knowledge/framework_builds.h"
#include "knowledge/wheels.h"
#include "query/driver_errors.h"
#include "query/packages.h"

bool is_behind(const struct dependency *need)
{
    return need->installed &&
           compare_package_versions(need->installed->version, lower_bound_of(need->tolerance)) < 0;
}

bool affects_cuda(const struct dependency *need)
{
    /* conda's cuda-version only repeats what the libraries' own versions say. */
    return is_stack_package(need->name) && !equal(need->name, "cuda-version") &&
           (is_stack_package(need->by->name) || need->by->has_libraries);
}

const struct conflict *version_conflict(const struct process_group *group,
                                        const struct dependency *need)
{
    return NEW(struct conflict, need, .blocker = conflicting_dependency(group, need));
}

/* torchvision refuses a torch of another CUDA major; a torchaudio that pins its torch, one of
 * another minor release too. */
static const struct conflict *cuda_build_conflict(const struct process_group *group,
                                                  const struct dependency *need)
{
    const struct framework *framework = framework_of_package(group, need->installed);
    const char *tag = need->by->build_tag, *cuda = cuda_in_name(tag);
    if (!is_dependency_on_framework(need) || !has_tagged_builds(need->by->name) || !framework ||
        !framework->cuda || (!cuda && !equal(tag, "cpu")))
        return NULL;
    int fields = equal(need->by->name, "torchaudio") && pin_of(need->specifier) ? 2 : 1;
    bool agrees = equal(version_fields(cuda, fields), version_fields(framework->cuda, fields));
    return agrees ? NULL : NEW(struct conflict, need, .is_of_cuda = true, .built_for = cuda);
}

const struct conflict *conflict_in(const struct process_group *group, const struct dependency *need)
{
    if (!need->installed || !affects_cuda(need))
        return NULL;
    return has_wrong_version(need) ? version_conflict(group, need)
                                   : cuda_build_conflict(group, need);
}

/* An error shows a conflict over a framework if it broke off the import of the package that has the
 * requirement, or names one of that package's own operators, such as torchvision::nms. */
const char *line_with_conflict(const struct conflict *conflict, const struct failure *failure)
{
    const struct dependency *need = conflict->need;
    if (!framework_with_package(need->name) || !affects_cuda(need))
        return NULL;
    bool was_importing = ANY(name, failure->importing, has_top_level_module(need->by, name));
    bool shows = was_importing
                     ? !equal(failure->type, "ModuleNotFoundError")
                     : ANY(module, need->by->modules,
                           line_with_word(failure->text, format("%s::", until(module, "."))));
    return shows ? failure->text : NULL;
}
