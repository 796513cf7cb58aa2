/* What a conflict between packages suggests by itself. */
#include "diagnose/impact/by_itself.h"

#include "base/versions.h"
#include "diagnose/impact/impact.h"
#include "knowledge/wheels.h"
#include "query/conflicts.h"
#include "query/packages.h"

/* Compares the installed version with the lowest one allowed: 1 field is the major, 2 the minor. */
static bool differs_within(const struct dependency *need, int fields)
{
    return compare_versions(version_fields(need->installed->version, fields),
                            version_fields(lower_bound_of(need->tolerance), fields)) != 0;
}

static struct impact impact_of_nvidia_wheel(const struct dependency *need)
{
    const struct cuda_library *library = library_packaged_as(need->name);
    if (library && library->is_packaged_by_soname && differs_within(need, is_behind(need) ? 2 : 1))
        return IMPACT(MAYBE_FATAL, "a framework refuses another major of it, or an older minor");
    if (is_behind(need) || differs_within(need, 1))
        return IMPACT(SURVIVED, "the library is older than required, or of another major");
    return IMPACT(MINOR, "people install a newer NCCL or cuDNN on purpose");
}

struct impact impact_of_conflict(const struct conflict *conflict)
{
    const struct dependency *need = conflict->need;
    if (conflict->built_for)
        return IMPACT(MAYBE_FATAL, "the package refuses a framework for another CUDA");
    if (conflict->is_of_cuda)
        return IMPACT(SURVIVED, "the package is a CPU-only build beside a CUDA one");
    if (!affects_cuda(need))
        return IMPACT(HARMLESS, "the requirement has nothing to do with CUDA");
    if (!lower_bound_of(need->tolerance))
        return IMPACT(SURVIVED, "the version is above the highest that is allowed");
    if (is_nvidia_wheel(need->name))
        return impact_of_nvidia_wheel(need);
    if (!differs_within(need, 3))
        return IMPACT(MINOR, "the versions differ only in a suffix");
    bool is_pinned = framework_with_package(need->name) && pin_of(need->specifier);
    if (is_pinned && (differs_within(need, 2) || !is_dependency_on_framework(need)))
        return IMPACT(MAYBE_FATAL,
                      "the package works only with the framework release that it pins");
    return IMPACT(SURVIVED, "the version is outside the required range, and may still work");
}
