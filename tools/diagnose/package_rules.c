/* What the packages' own records say is wrong. */
#include "diagnose/installing.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/frameworks.h"

bool has_colliding_owners(const struct library *library)
{
    if (!library || library->owners.count < 2)
        return false;
    const struct package *first = library->owners.items[0], *second = library->owners.items[1];
    return !first->listed_hash || !equal(first->listed_hash, second->listed_hash);
}

bool differs_from_listing(const struct library *library)
{
    const struct package *owner = library ? FIRST(library->owners) : NULL;
    return owner && owner->listed_size && owner->listed_size != library->size &&
           library->state != FILE_DENIED;
}

void explain_collision(struct finding *finding, const struct library *library)
{
    string_list names = {0}, words = {0};
    EACH (owner, library->owners) {
        PUSH(names, format("%s %s", owner->name, owner->version));
        add_unique(&words, shell_word(owner->name));
    }
    /* Keep the one for the CUDA that the rest uses, or else the one with a CUDA backend. */
    const struct package *kept = library->owners.items[0];
    const char *cuda = version_fields(cuda_in_use(finding->group, &(struct library){0}), 1);
    EACH (owner, library->owners)
        if ((cuda && matches_any(owner->name, format("*-cu%s *-cuda%sx", cuda, cuda))) ||
            ends_with(owner->name, "-gpu"))
            kept = owner;
    finding->culprit = library->path;
    headline(finding, "%s install the same files, and one has overwritten the other",
             join_prose(names));
    say(finding, "file", "%s", library->path);
    const char *command = reinstall_command(finding->group, kept);
    if (equal(kept->manager, "pip"))
        command = format("%s && %s",
                         pip_command(finding->group, format("uninstall -y %s", join(words, " "))),
                         command);
    advise(finding, command,
           "uninstall all of them, then install only the one that you need; removing one alone "
           "deletes the other's files");
}

void explain_damaged_package(struct finding *finding, const struct library *library)
{
    const struct package *owner = library->owners.items[0];
    finding->culprit = library->path;
    bool is_gone = library->state == FILE_MISSING || library->state == FILE_DANGLING;
    headline(finding, "%s is damaged: its %s %s", package_text(library), library->name,
             is_gone ? "is gone" : "is not the file that it installed");
    say(finding, "file", "%s", library->path);
    if (is_gone)
        say(finding, "why",
            "the package still lists the file; uninstalling another package that shared it has "
            "this effect");
    else
        say(finding, "why", "it has %ld bytes, and the package lists %ld%s%s", library->size,
            owner->listed_size, library->detail ? "; " : "", or_else(library->detail, ""));
    advise(finding, reinstall_command(finding->group, owner), "reinstall %s", owner->name);
}

void explain_cpu_only(struct finding *finding, const struct framework *framework)
{
    const struct framework_kind *kind = framework_titled(framework->title);
    headline(finding, "%s %s is a build without CUDA, and can use only the CPU", framework->title,
             framework->version);
    say(finding, "package", "%s %s", framework->package, framework->version);
    const char *install =
        kind ? pip_command(finding->group, format("install %s", shell_word(kind->cuda_install)))
             : NULL;
    if (equal(framework->manager, "conda") || !kind)
        advise(finding, NULL,
               "install a CUDA build of it with conda; where no GPU is visible, conda picks one "
               "only with CONDA_OVERRIDE_CUDA set");
    else if (equal(kind->module, "jax"))
        advise(finding, install, "install its CUDA plug-in");
    else
        advise(finding,
               format("%s && %s",
                      pip_command(finding->group,
                                  format("uninstall -y %s", shell_word(framework->package))),
                      install),
               "replace it with the CUDA build");
}

static const struct library *vanished_file(const struct process_group *group,
                                           const struct fault *fault)
{
    EACH (library, group->packaged)
        if (fault->kind == FAULT_NOT_FOUND && library->state != FILE_OK && library->owners.count &&
            equal(library->name, base_name(fault->name)))
            return library;
    return NULL;
}

static bool has_vanished(const struct process_group *group, const struct fault *fault)
{
    return vanished_file(group, fault) != NULL;
}

static bool vanished_from_same_package(const struct process_group *group, const struct fault *first,
                                       const struct fault *other)
{
    return equal(package_text(vanished_file(group, first)),
                 package_text(vanished_file(group, other)));
}

static void explain_vanished(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_damaged_package(finding, vanished_file(finding->group, fault));
}

static const struct library *collided_file(const struct fault *fault)
{
    const struct library *suspects[] = {fault->requester,
                                        fault->provider_is_out_of_scope ? NULL : fault->found};
    EACH_ROW (suspect, suspects)
        if (has_colliding_owners(*suspect) && !comes_with_driver(fault->name) && !best_copy(fault))
            return *suspect;
    return NULL;
}

static bool involves_collision(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return collided_file(fault) != NULL;
}

static bool involve_same_packages(const struct process_group *group, const struct fault *first,
                                  const struct fault *other)
{
    (void)group;
    return equal(package_text(collided_file(first)), package_text(collided_file(other)));
}

static void explain_involved_collision(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_collision(finding, collided_file(fault));
}

static bool found_altered_file(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return differs_from_listing(fault->found) && !fault->provider_is_out_of_scope &&
           !has_colliding_owners(fault->found);
}

static void explain_altered_file(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_damaged_package(finding, fault->found);
}

const struct fault_rule package_rules[] = {
    {"package-damaged", has_vanished, explain_vanished, vanished_from_same_package},
    {"package-damaged", found_altered_file, explain_altered_file, NULL},
    {"package-collision", involves_collision, explain_involved_collision, involve_same_packages},
    {0},
};

static void check_listing(const struct blame *blame, finding_list *findings,
                          const struct library *library, string_list *reported)
{
    bool is_gone = library->state == FILE_MISSING || library->state == FILE_DANGLING;
    bool collides = has_colliding_owners(library);
    if (!library->owners.count || (!collides && !is_gone && !differs_from_listing(library)) ||
        !add_unique(reported, package_text(library)))
        return;
    EACH (owner, library->owners)
        add_unique(reported, format("%s %s", owner->name, owner->version));
    if (collides) {
        explain_collision(
            add_finding(findings, blame, "package-collision", SEVERITY_WARNING, library), library);
        return;
    }
    /* People patch an RPATH or strip a file on purpose; while it loads, that is only worth a note.
     */
    enum severity severity = library->state == FILE_OK ? SEVERITY_NOTE
                             : blame->group->is_audit  ? SEVERITY_ERROR
                                                       : SEVERITY_NONE;
    if (severity)
        explain_damaged_package(add_finding(findings, blame, "package-damaged", severity, library),
                                library);
}

static void check_frameworks(const struct blame *blame, finding_list *findings)
{
    const struct process_group *group = blame->group;
    bool has_gpu = group->machine->gpu_models.count ||
                   (group->driver && group->driver->gpus.count) || blame->snapshot->assumed_gpu;
    /* A CPU-only helper beside a framework that has CUDA is usually a choice. */
    EACH (framework, group->python->frameworks)
        has_gpu &= !framework->is_used || framework->is_cpu_only;
    EACH (framework, group->python->frameworks) {
        if (!framework->is_used || !framework->is_cpu_only ||
            has_finding(*findings, "cpu-only-build"))
            continue;
        struct finding *finding = add_finding(findings, blame, "cpu-only-build",
                                              has_gpu ? SEVERITY_WARNING : SEVERITY_NOTE, NULL);
        explain_cpu_only(finding, framework);
        if (has_gpu)
            say(finding, "gpu", "this machine has one: %s",
                or_else(FIRST(group->machine->gpu_models), "the driver reports it"));
    }
}

void diagnose_packages(const struct blame *blame, finding_list *findings)
{
    const struct process_group *group = blame->group;
    string_list reported = {0};
    if (!has_finding(*findings, "package-*")) {
        EACH (library, group->packaged)
            check_listing(blame, findings, library, &reported);
        EACH (library, group->libraries)
            if (!group->is_audit &&
                (is_cuda_library(library->name) || framework_owning_path(library->path)))
                check_listing(blame, findings, library, &reported);
    }
    if (group->python)
        check_frameworks(blame, findings);
}
