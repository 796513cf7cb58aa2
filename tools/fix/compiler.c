#include "fix/compiler.h"

#include "fix/environment.h"
#include "fix/install_library.h"
#include "knowledge/releases.h"

#define DEFAULT_PATH "/usr/bin:/bin"

static const char *path_of(const struct process_group *group)
{
    return or_else(variable_of(group->variables, "PATH"), DEFAULT_PATH);
}

struct fix *propose_for_build(struct finding *finding, const char *variable, const char *value,
                              const struct library *goal, const char *summary)
{
    const struct process_group *group = finding->group;
    bool is_own_doing =
        !equal(latest_variable_of(group, variable), variable_of(group->variables, variable));
    if (is_own_doing)
        advise(finding, NULL, "the program sets %s itself, so change it there: %s", variable,
               summary);
    if (is_own_doing || !is_safe_to_offer(finding, goal) || strchr(goal->path, ':'))
        return NEW(struct fix, 0);
    struct fix *proposal = propose(finding, variable, value, summary);
    PUSH(proposal->expected, goal->path);
    return proposal;
}

struct fix *propose_appending(struct finding *finding, const char *variable, const char *directory,
                              const struct library *goal)
{
    string_list entries = variable_entries(finding->group, variable);
    if (equal(variable, "PATH") && !variable_of(finding->group->variables, "PATH"))
        entries = split(DEFAULT_PATH, ":");
    add_unique(&entries, directory);
    return propose_for_build(finding, variable, join(entries, ":"), goal,
                             format("add %s to %s", directory, variable));
}

const char *xla_flags_with_toolkit(const char *xla_flags, const char *toolkit)
{
    return format("%s--xla_gpu_cuda_data_dir=%s", if_known("", xla_flags, " "), toolkit);
}

void propose_toolkit(struct finding *finding, const struct library *tool, const char *target)
{
    const char *bin = directory_of(tool->path), *top = directory_of(bin);
    const struct test_build *build =
        equal(tool->name, "nvcc") ? NEW(struct test_build, "nvcc", .target = target) : NULL;
    struct fix *both =
        propose_for_build(finding, "CUDA_HOME", top, tool, format("use the toolkit in %s", top));
    set_variable(&both->changes, "PATH", format("%s:%s", bin, path_of(finding->group)));
    both->build = build;
    if (both->expected.count)
        propose_for_build(finding, "CUDA_HOME", top, tool, format("point CUDA_HOME at %s", top))
            ->build = build;
}

static const char *release_for(struct toolkit_constraints wanted)
{
    const char *last = last_release_for_gpu(leading_number(wanted.target)),
               *first = first_release_for_target(wanted.target);
    if (wanted.cuda && release_fits(wanted.cuda, wanted))
        return wanted.cuda;
    if (last || !first)
        return last;
    return compare_versions(first, "12.0") < 0 ? "12.0" : first;
}

static void point_at(const struct finding *finding, struct fix *fix, const char *top,
                     const char *variable)
{
    const char *path = path_of(finding->group),
               *flags = variable_of(finding->group->variables, "XLA_FLAGS");
    if (!top || *top != '/' || strpbrk(top, ": "))
        return;
    if (equal(variable, "XLA_FLAGS")) {
        set_variable(&fix->changes, variable, xla_flags_with_toolkit(flags, top));
    } else if (variable) {
        set_variable(&fix->changes, variable, format("%s/bin/ptxas", top));
    } else {
        set_variable(&fix->changes, "CUDA_HOME", top);
        if (!starts_with(path, format("%s/bin:", top)))
            set_variable(&fix->changes, "PATH", format("%s/bin:%s", top, path));
    }
}

/* nvcc rejects the headers of another minor release, and its wheel does not pin its own parts.
 * Before CUDA 13 that wheel held only ptxas and libdevice, and conda-forge has no compiler before
 * 12. */
void advise_installing_compiler(struct finding *finding, const char *cuda, const char *variable,
                                const char *part)
{
    const struct python_environment *python = finding->group->python;
    const struct distribution *headers = distribution_named(python, "nvidia-cuda-runtime", false);
    const char *release =
                   version_fields(headers && leading_number(headers->version) ==
                                                 leading_number(or_else(cuda, headers->version))
                                      ? headers->version
                                      : cuda,
                                  2),
               *site = python ? FIRST(python->sites) : NULL,
               *home = variable_of(finding->group->variables, "HOME"), *top;
    int major = leading_number(release);
    string_list packages =
        split(format("cuda-nvcc%s", if_known(" cuda-version=", release, "")), " ");
    struct fix *fix;
    if (major && major < 12) {
        advise(finding, NULL,
               "install the toolkit of CUDA %s from NVIDIA's archive, point CUDA_HOME at it, and "
               "put its bin directory on PATH",
               release);
        return;
    }
    if (python && python->kind == ENVIRONMENT_CONDA) {
        fix = package_fix(PACKAGES_INSTALL, MANAGER_CONDA, python->prefix, packages);
        top = python->prefix;
    } else if (python && major >= 13 && major <= newest_known_cuda_major() &&
               contains(release, ".")) {
        const char *wheels = "nvidia-cuda-nvcc@ nvidia-nvvm@ nvidia-cuda-crt@";
        fix = package_fix(PACKAGES_INSTALL, MANAGER_PIP, NULL,
                          split(replace_all(wheels, "@", format("==%s.*", release)), " "));
        top = if_known("", site, format("/nvidia/cu%d", major));
    } else if (python && major == 12 && matches_any(part, "ptxas " LIBDEVICE)) {
        fix = package_fix(PACKAGES_INSTALL, MANAGER_PIP, NULL,
                          LIST_OF(string_list, format("nvidia-cuda-nvcc-cu12==%s.*", release)));
        top = if_known("", site, "/nvidia/cuda_nvcc");
    } else {
        fix = new_prefix_fix(packages);
        top = home ? path_join(home, fix->packages.prefix) : NULL;
    }
    point_at(finding, fix, top, variable);
    advise(finding, fix,
           "install the compiler of CUDA%s, from NVIDIA's toolkit or as below, and point the "
           "program at it",
           if_known(" ", release, ""));
}

void offer_fitting_tool(struct finding *finding, const struct symptom *symptom, const char *name)
{
    const struct library *better = fitting_tool(symptom, name), *used = tool_in_use(symptom, name);
    struct toolkit_constraints wanted = constraints_for_tool(symptom, name);
    const char *release = release_for(wanted), *variable = NULL;
    if (is_triton_ptxas(used))
        variable =
            contains(used->name, "blackwell") ? "TRITON_PTXAS_BLACKWELL_PATH" : "TRITON_PTXAS_PATH";
    if (better && symptom->kind != SYMPTOM_NO_TOOL)
        show_usable_copy(finding, "better", better);
    if (better && variable)
        propose_for_build(finding, variable, better->path, better,
                          format("have Triton use %s", better->path));
    else if (better)
        propose_toolkit(finding, better, wanted.target);
    else if (!release || release_fits(release, wanted))
        advise_installing_compiler(finding, or_else(release, cuda_of_stack(symptom->group)),
                                   variable, name);
    else if (!variable)
        advise(finding, NULL,
               "no nvcc serves both CUDA %s and sm_%s: install a build of the framework for CUDA "
               "%s, with its toolkit",
               wanted.cuda, wanted.target, release);
    if (variable)
        advise(finding, NULL, "%supgrade PyTorch, whose Triton has its own ptxas",
               better || finding->fixes.count ? "or " : "");
}
