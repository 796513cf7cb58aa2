#include "diagnose/package_origin.h"

#include "base/pattern.h"
#include "diagnose/evidence.h"
#include "knowledge/extensions.h"
#include "query/audit.h"
#include "query/copies.h"
#include "query/packages.h"
#include "query/phrases.h"

#define MOST_FAULTS_SHOWN 3

/* Compares the package that the error names with the raiser; or else all in the traceback. */
static void show_last_installed(struct finding *finding, const struct audit *audit)
{
    distribution_list packages = audit->involved;
    if (audit->raiser && audit->named) {
        packages = LIST_OF(distribution_list, audit->raiser);
        PUSH(packages, audit->named);
    }
    const struct distribution *last = NULL, *before = NULL;
    EACH (package, FILTER(each, packages, each->installed_at && !is_conda_record(each))) {
        if (!last || package->installed_at > last->installed_at) {
            before = last;
            last = package;
        } else if (package != last && (!before || package->installed_at > before->installed_at)) {
            before = package;
        }
    }
    if (before && before->installed_at < last->installed_at)
        add_evidence(finding, "changed", "%s was installed last, %s after %s", last->name,
                     duration_text((last->installed_at - before->installed_at) / 1000000),
                     before->name);
}

void show_origin(struct finding *finding, const struct audit *audit)
{
    if (audit->raiser)
        add_evidence(finding, "raised", "in %s, line %ld", audit->frame->file, audit->frame->line);
    if (audit->named && audit->named != audit->raiser)
        add_evidence(finding, "names", "%s", distribution_text(audit->named));
    show_last_installed(finding, audit);
}

void show_caller(struct finding *finding, const struct audit *audit)
{
    const struct frame *caller = NULL;
    EACH (frame, audit->failure->frames)
        caller = frame->kind == FRAME_PROGRAM && *frame->file != '<' ? frame : caller;
    if (caller)
        add_evidence(finding, "called", "from your %s, line %ld", base_name(caller->file),
                     caller->line);
}

/* The faults that the error does not point at. */
static void show_audit(struct finding *finding, const struct audit *audit)
{
    struct python_environment *python = finding->group->python;
    size_t faults = 0;
    EACH (need, dependencies_in(python))
        if (CONTAINS(audit->involved, need->by) && !need->is_optional && has_wrong_version(need) &&
            faults++ < MOST_FAULTS_SHOWN)
            show_requirement(finding, need);
    EACH (file, python->damaged_files)
        if (faults++ < MOST_FAULTS_SHOWN)
            add_evidence(finding, "file", "%s %s", file->path,
                         is_gone(file) ? "is gone" : "is not as its package lists it");
    if (!faults)
        add_evidence(
            finding, "checked",
            "no requirement of these packages is broken, and none of their code is missing");
}

void advise_doctor(struct finding *finding)
{
    const struct process_group *group = finding->group;
    string_list titles =
        MAP_TO_STRINGS(each, frameworks_in(group), each->is_used ? each->title : NULL);
    if (titles.count && !group->framework_run && !group->is_audit && group->python->interpreter &&
        !is_windows(group->machine))
        advise(finding, COMMAND("cudatrace doctor {}", group->python->interpreter),
               "see whether a small computation with %s works here, without the program",
               join_prose(titles));
}

/* The package whose import was the last to begin, or NULL. */
static const char *imported_package(const struct process_group *group, const struct audit *audit)
{
    const struct distribution *package = NULL;
    EACH (frame, audit->is_import_failure ? audit->failure->frames : (frame_list){0})
        if (equal(frame->function, MODULE_LEVEL))
            package = distribution_of_frame(group, frame) ?: package;
    if (!package)
        return NULL;
    return package == audit->raiser ? "it" : distribution_text(package);
}

static void describe_skipped_import(struct finding *finding, const struct audit *audit)
{
    const struct python_environment *python = finding->group->python;
    finding->merge_key = python->skipped_import;
    headline(finding, "%s uses %s, which is installed, but whose import failed or did not run",
             distribution_text(audit->raiser), python->skipped_import);
    show_origin(finding, audit);
    advise(finding,
           COMMAND("cudatrace run -- {} -c {}",
                   or_else(python->interpreter, finding->group->program),
                   format("import %s", python->skipped_import)),
           "import it alone, to see whether that fails, and why");
}

/* A package may load a name only when it is asked for. If that fails with an AttributeError,
 * `from ... import` hides the error, and says only that the name is not there. */
static void advise_attribute_access(struct finding *finding, const struct failure *failure)
{
    const struct failed_lookup *lookup = failure->lookup;
    if (!lookup || !lookup->name || !equal(failure->type, "ImportError"))
        return;
    const char *name = format("%s.%s", lookup->module, lookup->name);
    if (has_match(name, "^[\\w.]+\\z"))
        advise(finding,
               COMMAND("cudatrace run -- {} -c {}",
                       or_else(finding->group->python->interpreter, finding->group->program),
                       format("import %s; %s", lookup->module, name)),
               "if the name is right, ask for it in this way, which shows an error that from ... "
               "import may have hidden");
}

void describe_python_error(struct finding *finding, const struct audit *audit)
{
    if (finding->group->python->skipped_import && audit->named) {
        describe_skipped_import(finding, audit);
        return;
    }
    const struct distribution *raiser = audit->raiser, *named = audit->named;
    finding->merge_key = distribution_text(raiser ?: named);
    if (!raiser)
        headline(finding, "the program asks %s for a name that it does not have",
                 distribution_text(named));
    else
        headline(finding, "the error was raised in %s%s, and cudatrace found no cause",
                 distribution_text(raiser),
                 if_known(" while ", imported_package(finding->group, audit), " was imported"));
    show_caller(finding, audit);
    show_origin(finding, audit);
    show_audit(finding, audit);
    bool is_held_by_search = named && is_framework_or_companion(named->name);
    if (!raiser)
        advise_attribute_access(finding, audit->failure);
    if (!raiser)
        advise(finding, NULL, "check the name's spelling, and which release of %s has it%s",
               named->name,
               is_held_by_search ? "" : "; " SEARCH_WITH_PACKAGES " looks for that release");
    else if (named && named != raiser)
        advise(finding, NULL,
               "if this worked before, undo the last change to %s or %s; " SEARCH_WITH_PACKAGES
               " looks for releases of the two that work together",
               raiser->name, named->name);
    else if (audit->is_import_failure)
        advise(finding, NULL,
               "follow the error's own advice, if it has any; otherwise " SEARCH_WITH_PACKAGES
               " tries other settings, and other releases of %s",
               raiser->name);
    if (raiser)
        advise_doctor(finding);
    if (raiser && !finding->fixes.count)
        advise(finding, NULL, "check what the program passes to %s", raiser->name);
}
