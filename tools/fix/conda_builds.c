#include "fix/conda_builds.h"

#include "base/versions.h"
#include "fix/platform.h"
#include "knowledge/releases.h"
#include "query/packages.h"

/* conda's PyTorch is compiled differently from pip's, so only conda's extensions fit it. */
struct fix *conda_companions_fix(const struct process_group *group,
                                 const struct framework *framework, dependency_list stale)
{
    struct fix *fix = conda_fix(group->python->prefix, (string_list){0});
    EACH (dependency, stale) {
        add_unique(&fix->packages.install, dependency->by->name);
        add_unique(&fix->packages.remove,
                   dependency->by->origin < ORIGIN_CONDA ? dependency->by->name : NULL);
    }
    PUSH(fix->packages.install, format("%s=%s", framework_titled(framework->title)->conda_package,
                                       version_fields(framework->version, 3)));
    return fix;
}

static struct fix *with_conda_build(const struct process_group *group,
                                    const struct framework *framework, const char *release,
                                    const char *bound, const char *cuda)
{
    const char *package = framework_titled(framework->title)->conda_package;
    string_list wanted = split(package ? format("%s=%s=*cuda*", package, release) : NULL, "");
    PUSH(wanted, bound);
    struct fix *fix = conda_fix(group->python->prefix, wanted);
    fix->packages.replaces = framework->title;
    fix->packages.cuda_to_declare = cuda;
    fix->packages.has_no_driver = !driver_cuda_version(group) || group->machine->has_assumed_driver;
    /* These have no files, and only hold the solver to a CPU build. */
    EACH (name, STRING_LIST(format("%s-cpu", package), "cpuonly"))
        if (distribution_named(group->python, name, true))
            PUSH(fix->packages.remove_from_conda, name);
    return fix;
}

void advise_conda_build(struct finding *finding, const struct framework *framework)
{
    const struct process_group *group = finding->group;
    const char *package = framework_titled(framework->title)->conda_package,
               *driver_cuda = driver_cuda_version(group),
               *last = last_release_for_gpu(oldest_gpu(group)),
               *first = first_release_for_gpu(oldest_gpu(group));
    const char *condition = "";
    if (!driver_cuda) {
        driver_cuda = format("%d", OLDEST_CUDA_IN_WIDE_USE);
        condition =
            format("; it needs driver %s or newer", minimum_driver_for_runtime(driver_cuda));
    }
    int major =
        leading_number(last && compare_versions(last, driver_cuda) < 0 ? last : driver_cuda);
    const char *bound = format("cuda-version>=%s,<%d", or_else(first, "11"), major + 1),
               *release = version_fields(framework->version, 2);
    /* The minor release stays, and its patch may change, since not every patch has each build. */
    bool may_keep = package && is_cpu_only(framework);
    if (may_keep)
        advise(finding,
               with_conda_build(group, framework, format("%s.*", release), bound, driver_cuda),
               "install conda's build of %s %s for CUDA %d%s", framework->title, release, major,
               condition);
    advise(finding, with_conda_build(group, framework, "*", bound, driver_cuda),
           "%slet conda choose a release of %s for CUDA %d%s", may_keep ? "or " : "",
           framework->title, major, may_keep ? "" : condition);
}
