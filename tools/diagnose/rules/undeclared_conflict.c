/* Two packages do not work together, though no requirement says so. */
#include "diagnose/package_origin.h"
#include "diagnose/rules.h"
#include "knowledge/framework_builds.h"
#include "query/audit.h"
#include "query/conflicts.h"

#define LAST_NUMPY_1 "1.26.4"
#define NUMPY_WITHOUT_ALIASES                                                                      \
    "1.24" /* it removed np.float and the like, which its error does not say */

static bool is_built_for_numpy1(const struct symptom *symptom)
{
    return symptom->audit->numpy1_extension &&
           distribution_named(symptom->group->python, "numpy", false);
}

/* True if another package allows it only up to some release, so that an upgrade may not resolve. */
static bool is_capped(const struct process_group *group, const struct distribution *package)
{
    return ANY(need, dependencies_in(group->python),
               need->installed == package && !need->is_optional &&
                   !specifiers_overlap(need->tolerance,
                                       format(">=%d", leading_number(package->version) + 1)));
}

static void explain_numpy1(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const struct library *file = symptom->audit->numpy1_extension;
    const struct distribution *numpy = distribution_named(group->python, "numpy", false);
    const char *owner = or_else(package_text(file), file->name);
    const struct dependency *blocker =
        conflicting_dependency(group, dependency_on(group, NULL, "numpy<2", false));
    finding->merge_key = "NumPy 1";
    finding->culprit = file->path;
    headline(finding, "%s is built for NumPy 1, and NumPy %s is installed", owner, numpy->version);
    add_evidence(finding, "file", "%s", file->path);
    EACH (other, finding->symptoms)
        if (!equal(package_text(other->audit->numpy1_extension), package_text(file)))
            add_evidence(finding, "also", "%s", package_text(other->audit->numpy1_extension));
    const struct distribution *package = distribution_owning(group, file);
    dependency_list outdated =
        FILTER(need, dependencies_in(group->python),
               package && need->installed == package && !need->is_optional && is_behind(need));
    if (outdated.count) {
        show_requirement(finding, outdated.items[0]);
        advise_restoring(finding, outdated);
    }
    const char *upgrade = format("upgrade %s to a release that is built for NumPy 2",
                                 file->owners.count ? file->owners.items[0]->name : file->name);
    bool prefers_upgrade = blocker && package && !is_capped(group, package);
    if (blocker)
        show_requirement(finding, blocker);
    if (prefers_upgrade && !outdated.count)
        advise(finding, upgrade_package_fix(group, package), "%s", upgrade);
    struct fix *fix = change_package_fix(group, numpy, "<2");
    /* The others' bounds add nothing if they all admit the last release of NumPy 1. */
    if (fix && admits(specifier_in(fix->packages.install.items[0]), LAST_NUMPY_1))
        fix->packages.install.items[0] = "numpy<2";
    if (blocker && framework_of_package(group, blocker->by))
        fix = NULL; /* its plug-ins would have to follow */
    advise(finding, fix, "%sgo back to NumPy 1%s", or_prefix(finding),
           if_known(", with a release of ", blocker ? blocker->by->name : NULL, " that allows it"));
    if (!prefers_upgrade && !outdated.count)
        advise(finding, NULL, "or %s", upgrade);
}

static bool asks_for_missing_name(const struct symptom *symptom)
{
    return symptom->audit->api_mismatch && !symptom->conflict;
}

/* Plug-ins and extensions must follow, so the build comes from the tables. NULL if none fits. */
static struct fix *earlier_framework_fix(const struct process_group *group,
                                         const struct distribution *package, const char *specifier)
{
    const struct framework *framework = framework_of_package(group, package);
    if (!framework || is_companion(package->name))
        return NULL;
    if (is_cpu_only(framework))
        return has_tagged_builds(package->name) ? NULL
                                                : change_package_fix(group, package, specifier);
    struct build_constraints wanted = {.cuda_major = leading_number(framework->cuda),
                                       .specifier = specifier};
    const struct framework_build *build = fitting_build(group, framework, wanted);
    return build ? switch_build_fix(group, framework, build) : NULL;
}

/* The release that the error says removed the name, or else the installed minor release. */
static void advise_earlier_release(struct finding *finding, const struct audit *audit)
{
    const struct distribution *named = audit->api_mismatch->provider;
    const char *said = removing_release(audit->failure, named);
    if (contains(audit->failure->full_text, "deprecated in NumPy 1.20"))
        said = NUMPY_WITHOUT_ALIASES;
    if (contains(audit->failure->full_text, NUMPY_2_GUIDE))
        said = "2";
    const char *limit = or_else(said, version_fields(named->version, 2));
    bool moves_others = is_framework_or_companion(named->name);
    const char *specifier = format("<%s", limit);
    struct fix *fix = moves_others ? NULL : change_package_fix(finding->group, named, specifier);
    if (moves_others && said)
        fix = earlier_framework_fix(finding->group, named, specifier);
    advise(finding, fix, "%sgo back to a release of %s before %s%s", or_prefix(finding),
           named->name, limit, said ? "" : ", and further if that does not help");
}

static bool is_pinned(const struct process_group *group, const struct distribution *package)
{
    return ANY(need, dependencies_in(group->python),
               need->installed == package && !need->is_optional && pin_of(need->specifier));
}

/* Nothing says which of the two is the newer. A framework stays, since much else depends on it. */
static void advise_either_upgrade(struct finding *finding, const struct distribution *user,
                                  const struct distribution *named)
{
    struct fix *fix = change_package_fix(finding->group, user, ""),
               *other = change_package_fix(finding->group, named, "");
    if (is_framework_or_companion(named->name) || is_pinned(finding->group, named) ||
        !use_same_package_manager(fix, other)) {
        advise(finding, upgrade_package_fix(finding->group, user),
               "%supgrade %s, if it is the older of the two", or_prefix(finding), user->name);
        advise(finding, NULL,
               "or, if it is the newer, upgrade %s, or let " SEARCH_WITH_PACKAGES
               " find the release that works",
               named->name);
        return;
    }
    merge_package_change(&fix->packages, &other->packages);
    fix->packages.action = PACKAGES_UPGRADE;
    advise(finding, fix, "%supgrade both, so that they are from the same time", or_prefix(finding));
}

/* The newest release of the framework that the package has a library for. */
static void advise_supported_framework(struct finding *finding, const struct distribution *user,
                                       const struct distribution *provider)
{
    const struct process_group *group = finding->group;
    const struct framework *framework = framework_of_package(group, provider);
    const struct framework_build *newest = NULL;
    EACH (version, framework ? user->other_builds : (string_list){0}) {
        const struct framework_build *build =
            fitting_build(group, framework, (struct build_constraints){.version = version});
        if (build && (!newest || compare_package_versions(build->version, newest->version) > 0))
            newest = build;
    }
    if (!newest)
        return;
    struct fix *fix = switch_build_fix(group, framework, newest);
    fix->packages.warnings =
        FILTER(each, fix->packages.warnings, !starts_with(each, distribution_text(user)));
    advise(finding, fix, "%sinstall %s, the newest that %s has a library for", or_prefix(finding),
           plan_text(group, framework, newest), distribution_text(user));
}

static const char *mismatch_text(const struct api_mismatch *mismatch, const char *installed)
{
    if (mismatch->absent_build)
        return format("it has no %s, which %s would need", mismatch->absent_build, installed);
    return mismatch->name ? format("it uses %s, which %s does not have", mismatch->name, installed)
                          : format("%s refuses one of its calls", installed);
}

static bool is_outdated_program(const struct symptom *symptom)
{
    return asks_for_missing_name(symptom) && !symptom->audit->api_mismatch->user;
}

static void explain_outdated_program(struct finding *finding, const struct symptom *symptom)
{
    const struct audit *audit = symptom->audit;
    const struct distribution *provider = audit->api_mismatch->provider;
    finding->merge_key = distribution_text(provider);
    headline(finding, "the program uses something that %s %s removed, and %s is installed",
             provider->name, removing_release(audit->failure, provider), provider->version);
    show_caller(finding, audit);
    advise(finding, NULL, "change the program for this release; the error may say how");
    advise_earlier_release(finding, audit);
}

static bool is_outdated_package(const struct symptom *symptom)
{
    return asks_for_missing_name(symptom) && symptom->audit->api_mismatch->user;
}

static void explain_missing_name(struct finding *finding, const struct symptom *symptom)
{
    const struct audit *audit = symptom->audit;
    const struct process_group *group = finding->group;
    const struct distribution *user = audit->api_mismatch->user,
                              *provider = audit->api_mismatch->provider;
    const char *name = audit->api_mismatch->name,
               *installed = provider ? distribution_text(provider)
                                     : format("Python %s", group->python->version);
    finding->merge_key = format("%s %s", distribution_text(user), installed);
    headline(finding, "%s is made for another release of %s: %s", distribution_text(user),
             provider ? provider->name : "Python", mismatch_text(audit->api_mismatch, installed));
    if (!provider && user->newest_python)
        add_evidence(finding, "package", "%s lists Python up to %s", user->name,
                     user->newest_python);
    show_origin(finding, audit);
    const struct dependency *unmet = FIND(need, dependencies_in(group->python),
                                          provider && need->installed == provider &&
                                              !need->is_optional && has_wrong_version(need));
    if (unmet) {
        show_requirement(finding, unmet);
        advise_restoring(finding, LIST_OF(dependency_list, unmet));
    }
    if (provider && equal(provider->name, "torch") && !unmet)
        advise_fitting_release(finding, user);
    if (audit->api_mismatch->absent_build)
        advise_supported_framework(finding, user, provider);
    bool is_numpy = provider && equal(provider->name, "numpy");
    if (is_numpy)
        advise_earlier_release(finding, audit);
    if (provider && !is_numpy && name)
        advise_either_upgrade(finding, user, provider);
    else
        advise(finding, upgrade_package_fix(group, user), "%supgrade %s", or_prefix(finding),
               user->name);
    if (provider && !is_numpy && !user->other_builds.count)
        advise_earlier_release(finding, audit);
}

const struct rule undeclared_conflict_rules[] = {
    RULE(VERSION_CONFLICT, SYMPTOM_PYTHON, is_built_for_numpy1, explain_numpy1, always_same_cause),
    RULE(VERSION_CONFLICT, SYMPTOM_PYTHON, is_outdated_package, explain_missing_name),
    RULE(VERSION_CONFLICT, SYMPTOM_PYTHON, is_outdated_program, explain_outdated_program),
    {0},
};
