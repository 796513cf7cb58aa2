#include "diagnose/installing.h"

#include "knowledge/libraries.h"

const char *pip_command(const struct process_group *group, const char *words)
{
    const struct python_environment *python = group ? group->python : NULL;
    const char *interpreter =
        python && python->interpreter ? shell_word(python->interpreter) : "python";
    if (python && equal(python->kind, "uv"))
        return format("uv pip %s --python %s", replace_all(words, " -y ", " "), interpreter);
    return format("%s -m pip %s%s", interpreter, words,
                  python && python->is_externally_managed ? " --break-system-packages" : "");
}

static const char *conda_command(const struct process_group *group, const char *prefix,
                                 const char *words)
{
    const char *command = group && group->python ? group->python->conda_command : NULL;
    return format("%s install%s%s -c conda-forge %s", shell_word(or_else(command, "conda")),
                  prefix ? " -p " : "", prefix ? shell_word(prefix) : "", words);
}

const char *cuda_in_use(const struct process_group *group, const struct library *requester)
{
    EACH (name, requester->needs)
        if (cuda_major_of(name))
            return format("%d", cuda_major_of(name));
    const char *suffix = after(package_text(requester), "-cu");
    if (leading_number(suffix))
        return version_fields(suffix, 1);
    for (size_t i = 0; group->python && i < group->python->frameworks.count; i++)
        if (group->python->frameworks.items[i]->is_used && group->python->frameworks.items[i]->cuda)
            return group->python->frameworks.items[i]->cuda;
    EACH (library, group->libraries)
        if (cuda_major_of(library->name))
            return format("%d", cuda_major_of(library->name));
    return NULL;
}

const char *missing_requirement_for(const struct process_group *group, const char *soname)
{
    const struct cuda_library *kind = cuda_library_named(soname);
    if (!kind || !kind->pip || !group || !group->python)
        return NULL;
    EACH (framework, group->python->frameworks)
        EACH (requirement, framework->missing_requirements)
            if (matches_any(requirement, format("%s==* %s-cu[0-9][0-9]==*", kind->pip, kind->pip)))
                return requirement;
    return NULL;
}

/* One package name serves several sonames only for libraries with releases of their own. */
static const char *series_of(const char *soname)
{
    const struct cuda_library *library = cuda_library_named(soname);
    bool is_by_soname = library && matches_any(library->title, "cuDNN TensorRT cuTENSOR");
    return is_by_soname ? version_fields(library_suffix(soname), 1) : NULL;
}

static const char *pip_words(string_list sonames, const char *cuda)
{
    string_list words = {0};
    EACH (soname, sonames) {
        const char *package = pip_package_for(soname, leading_number(cuda)),
                   *series = series_of(soname);
        bool name_lacks_major = package && !contains(package, "-cu1") && cuda_major_of(soname) &&
                                equal(library_suffix(soname), version_fields(cuda, 1));
        if (name_lacks_major || starts_with(base_name(soname), "libnvrtc-builtins"))
            series = library_suffix(soname);
        if (!package || (starts_with(package, "nvidia-cudnn") && leading_number(series) < 8))
            return NULL;
        add_unique(&words, shell_word(series ? format("%s==%s.*", package, series) : package));
    }
    return join(words, " ");
}

static const char *conda_words(string_list sonames, const char *cuda)
{
    string_list words = {0};
    int major = leading_number(cuda);
    EACH (soname, sonames) {
        const char *package = conda_package_for(soname, major),
                   *series = equal(package, "cudatoolkit") ? cuda : series_of(soname);
        if (!package)
            return NULL;
        add_unique(&words, shell_word(series ? format("%s=%s", package, series) : package));
    }
    if (major)
        add_unique(&words,
                   shell_word(format(major >= 12 ? "cuda-version=%s" : "cudatoolkit=%s", cuda)));
    return major && compare_versions(cuda, "9.2") < 0 ? NULL
                                                      : join(words, " "); /* conda-forge's oldest */
}

void advise_installing(struct finding *finding, string_list sonames, const char *cuda)
{
    const struct python_environment *python = finding->group ? finding->group->python : NULL;
    const char *pip = pip_words(sonames, cuda), *conda = conda_words(sonames, cuda);
    string_list titles = {0};
    EACH (soname, sonames)
        add_unique(&titles, series_of(soname)
                                ? format("%s %s", library_title(soname), series_of(soname))
                                : library_title(soname));
    const char *what =
        cuda ? format("%s for CUDA %s", join_prose(titles), cuda) : join_prose(titles);
    const char *afterwards =
        "if the program still does not find it, run cudatrace again for the path";
    if (python && equal(python->kind, "conda") && conda)
        advise(finding, conda_command(finding->group, python->prefix, conda), "install %s", what);
    else if (pip && (python || !finding->group))
        advise(finding, pip_command(finding->group, format("install %s", pip)), "install %s; %s",
               what, afterwards);
    else if (conda)
        advise(finding, format("conda create -p ./cuda -c conda-forge %s", conda),
               "install %s, from NVIDIA's archive or as below, and add its lib folder to "
               "LD_LIBRARY_PATH",
               what);
    else
        advise(finding, NULL,
               "install %s from NVIDIA's archive, beside any other release, and add its lib64 "
               "folder to LD_LIBRARY_PATH",
               what);
}

static const char *system_command(const struct process_group *group, const char *verb,
                                  const char *package)
{
    const char *tool = until(group->machine->system_installer, " ");
    bool is_apt = equal(tool, "apt-get");
    const char *words = equal(verb, "upgrade") ? (is_apt ? "install --only-upgrade" : "update")
                        : is_apt               ? "install --reinstall"
                                               : "reinstall";
    return tool ? format("sudo %s %s %s", shell_word(tool), words, shell_word(package)) : NULL;
}

void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least)
{
    const struct package *owner = FIRST(library->owners);
    const char *requirement = missing_requirement_for(finding->group, library->name);
    if (requirement && !(owner && equal(owner->manager, "pip"))) {
        advise(finding, pip_command(finding->group, format("install %s", shell_word(requirement))),
               "install the wheel that the framework requires; without it, %s stands in",
               library->path);
        return;
    }
    const char *goal = at_least ? format(" to %s or newer", at_least) : "";
    if (!owner) {
        advise(finding, NULL, "upgrade %s%s; no package owns %s", library_title(library->name),
               goal, library->path);
        return;
    }
    const char *wanted = shell_word(at_least ? format("%s>=%s", owner->name, at_least)
                                             : format("%s>%s", owner->name, owner->version));
    const char *command = equal(owner->manager, "pip")
                              ? pip_command(finding->group, format("install --upgrade %s", wanted))
                          : equal(owner->manager, "conda")
                              ? conda_command(finding->group, owner->root, wanted)
                              : system_command(finding->group, "upgrade", owner->name);
    advise(finding, command, "upgrade %s%s", owner->name, goal);
}

const char *reinstall_command(const struct process_group *group, const struct package *package)
{
    if (!package)
        return NULL;
    if (equal(package->manager, "pip"))
        return pip_command(group,
                           format("install --force-reinstall --no-deps %s",
                                  shell_word(format("%s==%s", package->name, package->version))));
    if (equal(package->manager, "conda"))
        return conda_command(group, package->root,
                             format("--force-reinstall %s",
                                    shell_word(format("%s=%s", package->name, package->version))));
    return system_command(group, "reinstall", package->name);
}

void advise_rebuilding(struct finding *finding, const struct library *extension,
                       const char *against)
{
    const struct package *owner = FIRST(extension->owners);
    const char *command = NULL;
    if (owner && equal(owner->manager, "pip")) {
        bool is_uv =
            finding->group && finding->group->python && equal(finding->group->python->kind, "uv");
        const char *name = shell_word(owner->name);
        command = pip_command(
            finding->group,
            format("install --force-reinstall --no-deps %s --no-build-isolation --no-binary %s %s",
                   is_uv ? "--no-cache" : "--no-cache-dir", name, name));
    }
    advise(finding, command,
           "rebuild %s against the installed %s, without any cached build, or install the release "
           "made for it",
           owner ? owner->name : base_name(extension->path), against);
}

/* Before CUDA 13 the compiler's wheel held ptxas alone. */
void advise_installing_compiler(struct finding *finding, const char *cuda)
{
    const struct python_environment *python = finding->group ? finding->group->python : NULL;
    const char *words = leading_number(cuda) >= 12
                            ? format("cuda-nvcc cuda-version=%d", leading_number(cuda))
                            : "cuda-nvcc";
    if (python && !equal(python->kind, "conda") && leading_number(cuda) == 13)
        advise(finding, pip_command(finding->group, "install 'nvidia-cuda-nvcc==13.*'"),
               "install the CUDA compiler, then run cudatrace again for the PATH");
    else
        advise(finding,
               conda_command(finding->group,
                             python && equal(python->kind, "conda") ? python->prefix : NULL, words),
               "install the CUDA compiler, from NVIDIA's toolkit or as below, and put its bin "
               "folder on PATH");
}
