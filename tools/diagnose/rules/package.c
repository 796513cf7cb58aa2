/* What the packages' own records say is wrong. */
#include "diagnose/rules.h"

#define ANY_FILE (SYMPTOM_NOT_FOUND | SYMPTOM_BAD_FILE | SYMPTOM_UNBOUND | SYMPTOM_LISTING)

static const struct library *collided_file(const struct symptom *symptom)
{
    if (symptom->fault && (comes_with_driver(symptom->subject) || better_copy(symptom)))
        return NULL;
    if (symptom->fault && has_colliding_owners(symptom->fault->requester))
        return symptom->fault->requester;
    return has_colliding_owners(symptom->file) ? symptom->file : NULL;
}

static bool involves_collision(const struct symptom *symptom)
{
    return collided_file(symptom) != NULL;
}

static bool involve_same_packages(const struct symptom *first, const struct symptom *other)
{
    return equal(package_text(collided_file(first)), package_text(collided_file(other)));
}

static void explain_collision(struct finding *finding, const struct symptom *symptom)
{
    const struct library *library = collided_file(symptom);
    string_list owners = {0}, names = {0};
    /* Keep the one for the CUDA that the rest uses, or else the one with a CUDA backend. */
    const struct package *kept = library->owners.items[0];
    const char *cuda = version_fields(cuda_in_use(finding->group, &(struct library){0}), 1);
    EACH (owner, library->owners) {
        PUSH(owners, format("%s %s", owner->name, owner->version));
        add_unique(&names, owner->name);
        if ((cuda && matches_any(owner->name, format("*-cu%s *-cuda%sx", cuda, cuda))) ||
            ends_with(owner->name, "-gpu"))
            kept = owner;
    }
    finding->culprit = library->path;
    finding->package = join_prose(owners);
    headline(finding, "%s install the same files, and one has overwritten the other",
             finding->package);
    say(finding, "file", "%s", library->path);
    struct remedy *remedy = reinstalling(kept);
    remedy->packages.remove = names;
    advise(finding, remedy,
           "uninstall all of them, then install only the one that you need; removing one alone "
           "deletes the other's files");
}

static const struct library *damaged_file(const struct symptom *symptom)
{
    EACH (library, symptom->group->packaged)
        if (symptom->kind == SYMPTOM_NOT_FOUND && library->state != FILE_OK &&
            library->owners.count && equal(library->name, base_name(symptom->subject)))
            return library;
    bool differs = symptom->kind == SYMPTOM_LISTING || differs_from_listing(symptom->file);
    return differs && !has_colliding_owners(symptom->file) ? symptom->file : NULL;
}

static bool involves_damage(const struct symptom *symptom)
{
    return damaged_file(symptom) != NULL;
}

static bool involve_same_package(const struct symptom *first, const struct symptom *other)
{
    return equal(package_text(damaged_file(first)), package_text(damaged_file(other)));
}

static void explain_damage(struct finding *finding, const struct symptom *symptom)
{
    const struct library *library = damaged_file(symptom);
    const struct package *owner = library->owners.items[0];
    finding->culprit = library->path;
    finding->package = package_text(library);
    headline(finding, "%s is damaged: its %s %s", finding->package, library->name,
             is_gone(library) ? "is gone" : "is not the file that it installed");
    say(finding, "file", "%s", library->path);
    if (is_gone(library))
        say(finding, "why",
            "the package still lists the file; uninstalling another package that shared it has "
            "this effect");
    else
        say(finding, "why", "it has %ld bytes, and the package lists %ld%s", library->size,
            owner->listed_size, if_known("; ", library->detail, ""));
    advise(finding, reinstalling(owner), "reinstall %s", owner->name);
}

static const struct framework *cpu_build(const struct symptom *symptom)
{
    const struct framework *framework =
        contains(symptom->subject, "cuda")
            ? installed_framework(symptom->group, framework_with_library(symptom->subject))
            : symptom->framework;
    return framework && framework->is_cpu_only ? framework : NULL;
}

static bool is_cpu_build(const struct symptom *symptom)
{
    return cpu_build(symptom) != NULL;
}

static bool are_one_cpu_build(const struct symptom *first, const struct symptom *other)
{
    return cpu_build(first) == cpu_build(other);
}

static void explain_cpu_build(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = cpu_build(symptom);
    const struct framework_kind *kind = framework_titled(framework->title);
    finding->package = format("%s %s", framework->package, framework->version);
    headline(finding, "%s %s is a build without CUDA, and can use only the CPU", framework->title,
             framework->version);
    say(finding, "package", "%s", finding->package);
    if (symptom->framework && symptom->fate > FATE_MINOR)
        say(finding, "gpu", "this machine has one: %s",
            or_else(FIRST(symptom->machine->gpu_models), "the driver reports it"));
    if (equal(framework->manager, "conda") || !kind || !kind->cuda_install) {
        advise(finding, NULL,
               "install a CUDA build of it with conda; where no GPU is visible, conda picks one "
               "only with CONDA_OVERRIDE_CUDA set");
        return;
    }
    struct remedy *remedy =
        with_packages(PACKAGES_INSTALL, "pip", NULL, split(kind->cuda_install, ""));
    if (!kind->has_cuda_plugin)
        PUSH(remedy->packages.remove, framework->package);
    advise(finding, remedy,
           kind->has_cuda_plugin ? "install its CUDA plug-in" : "replace it with the CUDA build");
}

const struct rule package_rules[] = {
    RULE(PACKAGE_COLLISION, ANY_FILE, involves_collision, explain_collision, involve_same_packages),
    RULE(PACKAGE_DAMAGED, ANY_FILE, involves_damage, explain_damage, involve_same_package),
    RULE(CPU_ONLY_BUILD, SYMPTOM_NOT_FOUND | SYMPTOM_CPU_BUILD, is_cpu_build, explain_cpu_build,
         are_one_cpu_build, is_frameworks_file),
    {0},
};
