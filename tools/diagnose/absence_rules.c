/* A library or tool is not found, and no good copy is on disk. */
#include "diagnose/installing.h"
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/frameworks.h"

static bool is_absent(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return fault->kind == FAULT_NOT_FOUND && fault->name;
}

static bool lacks_driver(const struct process_group *group, const struct fault *fault)
{
    return is_absent(group, fault) && comes_with_driver(fault->name) && !driver_in_use(group);
}

static bool both_come_with_driver(const struct process_group *group, const struct fault *first,
                                  const struct fault *other)
{
    (void)group;
    return comes_with_driver(first->name) && comes_with_driver(other->name);
}

static void explain_no_driver(struct finding *finding, const struct fault *fault)
{
    const struct machine *machine = finding->group->machine;
    headline(finding,
             machine->container ? "this container has no NVIDIA driver: %s is nowhere in it"
                                : "no NVIDIA driver is installed: %s is nowhere on this machine",
             base_name(fault->name));
    say_need(finding, fault);
    say(finding, "kernel", "%s",
        machine->module_version
            ? format("the NVIDIA module %s is loaded; only the libraries are missing",
                     machine->module_version)
        : machine->has_nvidia_card ? "an NVIDIA card is present, but its module is not loaded"
                                   : "no NVIDIA module is loaded, and no NVIDIA card is visible");
    say_other_copies(finding, fault, NULL);
    say(finding, "note",
        "no CUDA toolkit or wheel provides the driver; the CUDA runtime reports its absence as "
        "error 35");
    advise_getting_driver(finding, machine);
}

static bool lacks_driver_part(const struct process_group *group, const struct fault *fault)
{
    return is_absent(group, fault) && comes_with_driver(fault->name) &&
           !is_driver_library(fault->name);
}

static void explain_incomplete_driver(struct finding *finding, const struct fault *fault)
{
    const struct library *driver = driver_in_use(finding->group);
    finding->culprit = driver->path;
    headline(finding, "the driver is incomplete: libcuda is here, but %s is not",
             join_prose(finding->libraries));
    say(finding, "driver", "%s", library_text(driver));
    say_other_copies(finding, fault, NULL);
    advise(finding, NULL,
           finding->group->machine->container
               ? "let the container runtime mount the whole driver, with "
                 "NVIDIA_DRIVER_CAPABILITIES=compute,utility, in place of single files"
               : "install all of the driver's libraries, in the version of libcuda");
}

static const struct framework *installed_framework(const struct process_group *group,
                                                   const struct fault *fault)
{
    const struct framework_kind *kind =
        is_absent(group, fault) ? framework_with_library(fault->name) : NULL;
    for (size_t i = 0; kind && group->python && i < group->python->frameworks.count; i++)
        if (equal(group->python->frameworks.items[i]->title, kind->title))
            return group->python->frameworks.items[i];
    return NULL;
}

static bool wants_other_framework_build(const struct process_group *group,
                                        const struct fault *fault)
{
    return installed_framework(group, fault) != NULL;
}

static bool want_same_framework(const struct process_group *group, const struct fault *first,
                                const struct fault *other)
{
    return installed_framework(group, first) == installed_framework(group, other);
}

static void explain_other_framework_build(struct finding *finding, const struct fault *fault)
{
    const struct framework *framework = installed_framework(finding->group, fault);
    say_need(finding, fault);
    if (framework->is_cpu_only && contains(fault->name, "cuda")) {
        finding->code = "cpu-only-build";
        explain_cpu_only(finding, framework);
        return;
    }
    finding->culprit = fault->requester->path;
    headline(finding, "%s was built for another %s: version %s has no %s",
             base_name(fault->requester->path), framework->title, framework->version, fault->name);
    advise_rebuilding(finding, fault->requester, framework->title);
}

static bool overlap(struct release_range left, struct release_range right)
{
    return !left.first || !right.first ||
           (compare_versions(left.first, right.last) <= 0 &&
            compare_versions(right.first, left.last) <= 0);
}

static bool want_same_release(const struct process_group *group, const struct fault *first,
                              const struct fault *other)
{
    (void)group;
    if (!is_cuda_library(first->name) || !is_cuda_library(other->name))
        return equal(library_stem(first->name), library_stem(other->name));
    return overlap(cuda_releases_of(first->name), cuda_releases_of(other->name)) ||
           equal(library_stem(first->name), library_stem(other->name));
}

static struct release_range wanted_release(const struct finding *finding)
{
    struct release_range wanted = {0};
    EACH (fault, finding->faults) {
        struct release_range range = cuda_releases_of(fault->name);
        if (!range.first || !overlap(wanted, range))
            continue;
        wanted.first = !wanted.first || compare_versions(range.first, wanted.first) > 0
                           ? range.first
                           : wanted.first;
        wanted.last = !wanted.last || compare_versions(range.last, wanted.last) < 0 ? range.last
                                                                                    : wanted.last;
    }
    return wanted;
}

/* The release to install: the only one that fits, or the major that the rest of the stack has. */
static const char *release_to_install(const struct finding *finding, const struct fault *fault,
                                      struct release_range wanted)
{
    const struct framework *framework = framework_of(finding->group, fault);
    const char *known = framework && framework->cuda
                            ? framework->cuda
                            : cuda_in_use(finding->group, fault->requester);
    if (!wanted.first)
        return leading_number(known) >= 12 ? version_fields(known, 1) : known;
    if (leading_number(wanted.first) != leading_number(wanted.last))
        return leading_number(known) >= leading_number(wanted.first) &&
                       leading_number(known) <= leading_number(wanted.last)
                   ? version_fields(known, 1)
                   : NULL;
    return leading_number(wanted.first) >= 12 && !equal(wanted.first, wanted.last)
               ? version_fields(wanted.first, 1)
               : wanted.last;
}

/* Only the runtime's and conda's toolkit's versions are also CUDA's. */
static const char *release_of_copy(const struct library *copy)
{
    if (copy->owners.count && equal(copy->owners.items[0]->name, "cudatoolkit"))
        return version_fields(copy->owners.items[0]->version, 2);
    if (copy->version && equal(library_stem(copy->name), "libcudart"))
        return version_fields(copy->version, 2);
    return release_range_text(cuda_releases_of(or_else(copy->soname, copy->name)));
}

static int oldest_first(const void *left, const void *right)
{
    return compare_versions(left, right);
}

static void advise_other_framework_build(struct finding *finding, const struct fault *fault,
                                         string_list present)
{
    const struct framework *framework = framework_of(finding->group, fault);
    const char *first, *last;
    EACH (release, present) {
        if (framework &&
            framework_releases_for(framework->title, until(release, " "), &first, &last)) {
            advise(finding, NULL,
                   "or install a build for the CUDA that is here: %s %s%s has one for CUDA %s",
                   framework->title, first, equal(first, last) ? "" : format(" to %s", last),
                   release);
            return;
        }
    }
    advise(finding, NULL, "or install a build of %s for the version that is here",
           framework ? framework->title
                     : or_else(!fault->is_direct && fault->requester->owners.count
                                   ? fault->requester->owners.items[0]->name
                                   : NULL,
                               "the program"));
}

static void explain_absence(struct finding *finding, const struct fault *first)
{
    struct release_range wanted = wanted_release(finding);
    EACH (name, first->also_missing)
        if (overlap(wanted, cuda_releases_of(name)))
            add_unique(&finding->libraries, name);
    string_list present = {0}, other_versions = {0}, sonames = finding->libraries;
    const struct fault *with_others = NULL;
    EACH (fault, finding->faults) {
        EACH (copy, fault->copies) {
            const char *soname = or_else(copy->soname, copy->name);
            if (copy->state != FILE_OK || copy->is_stub || equal(soname, base_name(fault->name)))
                continue;
            with_others = with_others ? with_others : fault;
            if (with_others == fault)
                add_unique(&other_versions, soname);
            if (with_others == fault && cuda_releases_of(soname).first)
                add_unique(&present, release_of_copy(copy));
        }
    }
    SORT(present, oldest_first);
    finding->code = with_others ? "version-not-installed" : "not-installed";
    const char *what = sonames.count == 1
                           ? first->name
                           : format("%s and %zu more", first->name, sonames.count - 1);
    if (wanted.first && present.count)
        headline(finding, "CUDA %s is needed (%s), and only CUDA %s %s installed",
                 release_range_text(wanted), what, join_prose(present),
                 present.count > 1 ? "are" : "is");
    else if (with_others)
        headline(finding, "%s is needed, and only %s %s installed", with_others->name,
                 join_prose(other_versions), other_versions.count > 1 ? "are" : "is");
    else
        headline(finding, "%s %s not installed%s", what, sonames.count == 1 ? "is" : "are",
                 wanted.first ? format(" (CUDA %s)", release_range_text(wanted)) : "");
    say_need(finding, first);
    say_framework_build(finding, first);
    say_search(finding, first);
    if (first->found)
        say(finding, "file", "%s: %s", first->found->path, first->found->detail);
    say_other_copies(finding, with_others ? with_others : first, NULL);
    if (is_cuda_library(first->name) &&
        equal(library_title(first->name), library_title(first->requester->name)))
        say(finding, "why", "%s comes as a set of files, and only some of them are in %s",
            library_title(first->name), directory_of(first->requester->path));

    if (strchr(first->name, '/'))
        advise(finding, NULL,
               "the program asks for this very path, so LD_LIBRARY_PATH has no say: put the file "
               "there, or correct the setting that the path comes from");
    else if (is_cuda_library(first->name))
        advise_installing(finding, sonames, release_to_install(finding, first, wanted));
    else if (framework_with_library(first->name))
        advise(finding,
               pip_command(finding->group,
                           format("install %s", framework_with_library(first->name)->module)),
               "install %s, and import it first", framework_with_library(first->name)->title);
    else
        advise(finding, NULL, "install the package that provides %s", base_name(first->name));
    if (with_others)
        advise_other_framework_build(finding, first, present);
}

static bool is_at_wrong_path(const struct process_group *group, const struct fault *fault)
{
    return is_absent(group, fault) && strchr(fault->name, '/') && best_copy(fault);
}

static void explain_wrong_path(struct finding *finding, const struct fault *fault)
{
    finding->culprit = best_copy(fault)->path;
    headline(finding, "the program asks for %s by a path where it is not", base_name(fault->name));
    say(finding, "needs", "%s", fault->name);
    say(finding, "found", "%s", library_text(best_copy(fault)));
    advise(finding, NULL,
           "correct the setting that the program builds this path from, such as CUDA_HOME; "
           "LD_LIBRARY_PATH has no say in it");
}

static bool lacks_tool(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return fault->kind == FAULT_NO_TOOL && fault->name;
}

static void explain_missing_tool(struct finding *finding, const struct fault *fault)
{
    const struct request *request = finding->group->requests.items[fault->request_index];
    const struct library *copy = FIRST(fault->copies);
    const char *name = base_name(fault->name),
               *own_path = variable_of(finding->group->variables, "PATH");
    bool by_path = strchr(fault->name, '/') &&
                   !has_string(split(request->setting, ":"), directory_of(fault->name));
    headline(finding, "the program could not run %s: %s", name,
             by_path ? format("it is not at %s", fault->name)
                     : "it is not on the PATH that the process had");
    say(finding, "PATH", "%s", or_else(request->setting, "unset"));
    say(finding, "error", "%s", or_else(request->error, "unknown"));
    EACH (other, fault->copies)
        say(finding, "found", "%s", library_text(other));
    if (!copy) {
        advise_installing_compiler(finding, cuda_in_use(finding->group, fault->requester));
    } else if (by_path) {
        advise(finding, NULL,
               "point the setting that the program builds this path from, such as CUDA_HOME, at %s",
               directory_of(directory_of(copy->path)));
    } else if (!equal(request->setting, own_path)) {
        advise(finding, NULL,
               "add %s to the PATH that the program gives its child; that is not the PATH it was "
               "started with",
               directory_of(copy->path));
    } else if (is_safe_to_offer(finding, copy) && !strchr(copy->path, ':')) {
        struct proposal *proposal =
            propose(finding, "PATH",
                    format("%s:%s", or_else(own_path, "/usr/bin:/bin"), directory_of(copy->path)),
                    format("add %s to PATH", directory_of(copy->path)));
        PUSH(proposal->expected, copy->path);
    }
}

const struct fault_rule absence_rules[] = {
    {"tool-not-found", lacks_tool, explain_missing_tool, NULL},
    {"no-driver", lacks_driver, explain_no_driver, both_come_with_driver},
    {"driver-incomplete", lacks_driver_part, explain_incomplete_driver, both_come_with_driver},
    {"stale-extension", wants_other_framework_build, explain_other_framework_build,
     want_same_framework},
    {"not-on-path", is_at_wrong_path, explain_wrong_path, NULL},
    {"not-installed", is_absent, explain_absence, want_same_release},
    {0},
};
