#include "fix/from_paste.h"

#include "base/pattern.h"
#include "base/versions.h"
#include "fix/install_library.h"
#include "fix/switch_build.h"
#include "knowledge/dlls.h"
#include "knowledge/extensions.h"
#include "knowledge/releases.h"
#include "knowledge/wheels.h"
#include "query/paste.h"

#define USUAL_CUDA_MAJOR 12

const char *python_of(const struct process_group *group)
{
    return or_else(group->python ? group->python->interpreter : NULL, "python");
}

static const char *path_variable(const struct process_group *group)
{
    return is_windows(group->machine) ? "PATH" : "LD_LIBRARY_PATH";
}

/* The CUDA major that a library is wanted for. cuDNN's soname does not say. */
static int cuda_major_for(const struct process_group *group, const char *soname)
{
    int major = cuda_major_of(soname) ?: leading_number(cuda_of_stack(group));
    if (major)
        return major;
    major = leading_number(driver_cuda_version(group));
    return major && major < USUAL_CUDA_MAJOR ? major : USUAL_CUDA_MAJOR;
}

/* The wheels go into a directory of their own, since nothing shows what they would break in the
 * environment: PyTorch, for one, needs its own release of cuDNN. */
bool advise_getting_libraries(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *first = missing_cuda_library(symptom);
    if (!first)
        return false;
    string_list sonames = MAP_TO_STRINGS(each, finding->symptoms, missing_cuda_library(each));
    const char *release = release_to_install(release_wanted_by(sonames), NULL);
    int major = leading_number(release) ?: cuda_major_for(group, first);
    string_list wheels = {0}, titles = {0};
    EACH (soname, sonames) {
        const char *wheel = wheel_for(soname, major);
        if (!wheel || equal(cuda_library_named(soname)->title, "TensorRT")) {
            advise_installing(finding, sonames, release);
            return true;
        }
        add_unique(&wheels, wheel);
        add_unique(&titles, format("%s%s", library_title(soname),
                                   if_known(" ",
                                            cuda_major_of(soname)
                                                ? NULL
                                                : version_fields(library_suffix(soname), 1),
                                            "")));
    }
    advise(finding, own_directory_fix(group, wheels, major),
           "install %s for CUDA %d into a directory of its own, and put that on %s",
           join_prose(titles), major, path_variable(group));
    return true;
}

struct fix *search_path_fix(const char *directory)
{
    return NEW(struct fix, FIX_ENVIRONMENT, .search_directories = STRING_LIST(directory));
}

/* `in_wheel` is the library's directory in NVIDIA's wheel; or NULL. */
static void advise_path_on_windows(struct finding *finding, const struct symptom *symptom,
                                   const char *in_wheel)
{
    const struct process_group *group = finding->group;
    const char *soname = missing_cuda_library(symptom);
    const struct shown_release *own =
        soname ? FIND(each, releases_shown(group, soname), each->fits && each->is_in_python) : NULL;
    const char *below = own && starts_with(own->source, "torch") ? "torch\\lib" : in_wheel;
    struct fix *fix = COMMAND("where.exe /R C:\\ {}", symptom->subject);
    if (own && below && group->python->prefix)
        fix = search_path_fix(format("%s\\Lib\\site-packages\\%s", group->python->prefix, below));
    advise(finding, fix,
           "add the directory of %s%s to PATH; for a Python extension, give it to "
           "os.add_dll_directory() too",
           symptom->subject, if_known(", such as site-packages\\", below, ","));
}

bool advise_search_path(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *listed = listed_copy(symptom), *soname = missing_cuda_library(symptom),
               *variable = path_variable(group);
    int major = soname ? cuda_major_for(group, soname) : 0;
    const char *wheel = soname ? wheel_for(soname, major) : NULL,
               *in_wheel = wheel ? directory_in_wheel(group, wheel, major) : NULL;
    if (listed) {
        const char *directory = replace_matches(listed, "[/\\\\][^/\\\\]*$", "");
        advise(finding, search_path_fix(directory), "add %s to %s", directory, variable);
    } else if (is_windows(group->machine)) {
        advise_path_on_windows(finding, symptom, in_wheel);
    } else if (in_wheel && (group->python->prefix || group->python->distributions.count ||
                            frameworks_in(group).count)) {
        advise(
            finding,
            COMMAND("d=$({} -c 'import glob, nvidia; print(*(d for p in nvidia.__path__ for d in "
                    "glob.glob(p + \"/*/lib\")), sep=\":\")') && export "
                    "LD_LIBRARY_PATH=\"$d${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}\"",
                    python_of(group)),
            "add site-packages/%s and the other directories of NVIDIA's wheels to %s", in_wheel,
            variable);
    } else if (symptom->subject) {
        advise(finding, COMMAND("find / -name {} 2>/dev/null", format("%s*", symptom->subject)),
               "add the directory of %s to %s", symptom->subject, variable);
    }
    return symptom->subject;
}

static const struct framework *torch_in(const struct process_group *group)
{
    return installed_framework(group, framework_with_package("torch"));
}

bool advise_build_for_libraries(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *soname = missing_cuda_library(symptom);
    if (!soname)
        return false;
    if (extension_packaged_as(package_that_failed(symptom)) && torch_in(group))
        return advise_matching_extension(finding, symptom);
    /* PyTorch brings its own libraries, so it is another framework that misses one. */
    const struct framework *user =
        FIND(each, frameworks_in(group), each->is_used && each != torch_in(group));
    const struct shown_release *present = FIND(each, releases_shown(group, soname), !each->fits);
    bool is_cudnn = !cuda_releases_of(soname).first;
    int major =
        present && !is_cudnn ? leading_number(present->release) : cuda_major_for(group, NULL);
    const struct framework_build *build =
        user ? fitting_build(group, user, (struct build_constraints){.cuda_major = major}) : NULL;
    if (!build || (is_cudnn ? leading_number(build->cudnn) == leading_number(library_suffix(soname))
                            : cuda_major_of(soname) == major))
        return false;
    advise(finding, switch_build_fix(group, user, build), "install %s, which does not need %s",
           build_text(build), symptom->subject);
    return true;
}

bool advise_version_asked_for(struct finding *finding, const struct symptom *symptom)
{
    const char *needed = version_asked_for(symptom);
    const struct cuda_library *library = cuda_library_named(symptom->subject);
    if (!needed || !library)
        return false;
    int major = library->origin == FROM_TOOLKIT ? leading_number(needed)
                                                : cuda_major_for(finding->group, NULL);
    const char *wheel = wheel_for(usual_name_of(library), major),
               *bounds = format(">=%s,<%d", needed, leading_number(needed) + 1);
    advise(finding,
           wheel ? pip_fix(STRING_LIST(format("%s%s", normal_package_name(wheel), bounds))) : NULL,
           "upgrade %s to %s or newer (with conda, %s%s)", library->title, needed, library->conda,
           bounds);
    return true;
}

/* Without PyTorch's version, both are replaced by releases that are made for each other. */
static void advise_matching_set(struct finding *finding, const struct framework *torch,
                                const char *name)
{
    struct build_constraints constraints = {.with_extension = name, .may_move_dependents = true};
    torch = torch ?: NEW(struct framework, "PyTorch", "torch", .manager = MANAGER_PIP);
    const struct framework_build *build = fitting_build(finding->group, torch, constraints);
    struct fix *fix = build ? switch_build_fix(finding->group, torch, build) : NULL;
    if (fix && !ANY(each, fix->packages.install, equal(normal_package_name(each), name)))
        PUSH(fix->packages.install,
             format("%s==%s", name,
                    release_for_torch(finding->group, name, build->version, build->cuda)->version));
    advise(finding, fix, "install torch and %s together, from one index, so that they match", name);
}

bool advise_matching_extension(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *name = package_that_failed(symptom);
    const struct extension *extension = extension_packaged_as(name);
    const struct framework *torch = torch_in(group);
    const struct distribution *installed =
        distribution_named(group->python, name, false) ?: NEW(struct distribution, .name = name);
    const char *target =
        format("%s%s", torch && torch->version ? framework_text(torch) : "the installed PyTorch",
               if_known(" and CUDA ", torch ? torch->cuda : NULL, ""));
    if (!name)
        return false;
    if (!extension || extension->source == FROM_MAKER ||
        (extension->source == FROM_SOURCE && is_windows(group->machine)))
        advise(
            finding, NULL,
            "install the wheel of %s that its makers built for %s, or build it again from source",
            name, target);
    else if (extension->source == FROM_SOURCE)
        advise(finding, package_fix(PACKAGES_REBUILD, MANAGER_PIP, NULL, STRING_LIST(name)),
               "rebuild %s for %s, without any cached build", name, target);
    else if (extension->source == WITH_OWN_TORCH)
        advise(finding,
               pip_fix(STRING_LIST(
                   format("%s%s", name, if_known("==", public_version(installed->version), "")))),
               "let %s bring back the PyTorch that it was built for; or rebuild it for %s", name,
               target);
    else if (release_for_framework(group, name, torch))
        advise(finding,
               match_extensions_fix(
                   group, torch, LIST_OF(dependency_list, NEW(struct dependency, .by = installed))),
               "install the %s that is made for %s", name, target);
    else
        advise_matching_set(finding, torch, name);
    return true;
}

bool advise_framework_for_machine(struct finding *finding)
{
    const struct framework *framework = framework_in_error(finding->group);
    if (!framework || !fitting_build(finding->group, framework,
                                     (struct build_constraints){.may_move_dependents = true}))
        return false;
    advise_fitting_build(finding, framework);
    return true;
}
