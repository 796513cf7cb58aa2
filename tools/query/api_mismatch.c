/* Finds two packages that do not fit together, where no requirement says so. */
#include "query/audit.h"

#include "base/pattern.h"
#include "base/versions.h"
#include "knowledge/python_modules.h"

/* An import does not depend on the program's input. So if a package's import calls another package,
 * which answers that it has changed, the two do not fit. */
static const struct api_mismatch *refused_call(const struct process_group *group,
                                               const struct audit *audit)
{
    const struct frame *importing = NULL;
    EACH (frame, audit->failure->frames)
        importing = equal(frame->function, MODULE_LEVEL) ? frame : importing;
    const struct distribution *user = distribution_of_frame(group, importing);
    bool has_changed = audit->is_import_failure && user && user != audit->raiser &&
                       has_match(audit->failure->full_text, change_word_pattern);
    return has_changed ? NEW(struct api_mismatch, user, .provider = audit->raiser) : NULL;
}

/* NumPy's compiled code has no frame, so the innermost is that of the package that called it. */
static const struct api_mismatch *refused_by_numpy2(const struct process_group *group,
                                                    const struct audit *audit)
{
    const struct distribution *numpy = distribution_named(group->python, "numpy", false);
    return numpy && numpy != audit->raiser && contains(audit->failure->full_text, NUMPY_2_GUIDE)
               ? NEW(struct api_mismatch, audit->raiser, .provider = numpy)
               : NULL;
}

/* True if Python itself refused the package's import, and is newer than any that the package lists.
 */
static bool is_for_older_python(const struct python_environment *python, const struct audit *audit)
{
    const struct frame *innermost = LAST(audit->failure->frames);
    return audit->is_import_failure && audit->raiser->newest_python && python->version &&
           compare_versions(audit->raiser->newest_python, python->version) < 0 &&
           (equal(audit->failure->type, "SyntaxError") ||
            (innermost->kind == FRAME_RUNTIME &&
             matches_any(audit->failure->type, "TypeError ValueError AttributeError")));
}

/* A package that has an extension for each release of a framework looks for this release's. */
static const struct api_mismatch *absent_build(const struct process_group *group,
                                               const struct audit *audit)
{
    const char *file = absent_library_of(audit->failure);
    if (!file || distribution_with_file(group->python, file) != audit->raiser)
        return NULL;
    const struct framework *framework =
        FIND(each, group->python->frameworks,
             each->version && contains(base_name(file), public_version(each->version)));
    const struct distribution *provider =
        framework ? distribution_named(group->python, framework->package, false) : NULL;
    return provider && provider != audit->raiser
               ? NEW(struct api_mismatch, audit->raiser, provider, .absent_build = base_name(file))
               : NULL;
}

const char *removing_release(const struct failure *failure, const struct distribution *package)
{
    struct search search = search_for(removal_pattern, message_of(failure));
    if (!package || !find_next(&search))
        return NULL;
    const char *project = captured(&search, "project"), *release = captured(&search, "release");
    bool is_own = !project || equal(project, "version") || names_package(project, package->name);
    return is_own && compare_package_versions(release, package->version) <= 0 ? release : NULL;
}

/* The package says which of its releases removed what its caller uses, so that is no typo. */
static const struct api_mismatch *removed_interface(const struct process_group *group,
                                                    const struct audit *audit)
{
    const struct distribution *provider = audit->raiser ?: audit->named, *user = NULL;
    if (!removing_release(audit->failure, provider))
        return NULL;
    EACH (frame, audit->failure->frames)
        if (frame->kind != FRAME_RUNTIME && distribution_of_frame(group, frame) != provider)
            user = distribution_of_frame(group, frame);
    return NEW(struct api_mismatch, user, .provider = provider);
}

static const struct api_mismatch *mismatch_of_raiser(const struct process_group *group,
                                                     const struct audit *audit)
{
    const struct failed_lookup *use = group->python->failed_use,
                               *lookup = use ?: audit->failure->lookup;
    if (audit->is_in_source_tree && !has_match(audit->failure->full_text, change_word_pattern))
        return NULL; /* the name may be mistyped */
    if (!lookup && is_for_older_python(group->python, audit))
        return NEW(struct api_mismatch, .user = audit->raiser);
    if (!lookup)
        return refused_call(group, audit) ?: absent_build(group, audit) ?: refused_by_numpy2(group, audit);
    const struct module_copy *copy = FIRST(copies_of_module(group->python, lookup->module));
    bool is_of_other = audit->named ? audit->named != audit->raiser
                                    : copy && copy->source == PATH_STANDARD_LIBRARY;
    if (!is_of_other || !lookup->is_literal || lookup->is_circular)
        return NULL;
    const char *name = lookup->name && *lookup->name ? format("%s.%s", lookup->module, lookup->name)
                                                     : lookup->module;
    return NEW(struct api_mismatch, audit->raiser, audit->named,
               .name = lookup == use ? use->name : name);
}

const struct api_mismatch *api_mismatch(const struct process_group *group,
                                        const struct audit *audit)
{
    if (!group->python->is_audited)
        return NULL;
    return (audit->raiser ? mismatch_of_raiser(group, audit) : NULL)
               ?: removed_interface(group, audit);
}
