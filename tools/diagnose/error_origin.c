/* The error that a report quotes, and whose it is. */
#include "diagnose/verdict.h"

#include "base/pattern.h"
#include "diagnose/hidden_output.h"
#include "knowledge/libraries.h"
#include "log/paste/paste.h"
#include "query/audit.h"
#include "query/process.h"
#include "query/run_errors.h"
#include "query/symptoms.h"

/* No library that has kernels was loaded, so the one that faulted is the program's. */
static bool has_only_own_kernels(const struct process_group *group)
{
    return group && !group->python && !group->files_not_inspected && driver_in_use(group) &&
           !ANY(library, group->libraries,
                !equal(library->path, group->program) && !comes_with_driver(library->name) &&
                    !equal(library_stem(library->name), "libcudart") &&
                    (library->device_code.count || is_cuda_library(library->name)));
}

/* An uncaught exception ends Python, Java and Node with status 1, and a panic ends Go with 2 and
 * Rust with 101. With any other status, the program caught it. */
static bool exited_as_on_exception(const struct process_group *group, const struct failure *failure)
{
    long status = group->ending.number;
    return group->ending.kind == ENDING_EXIT &&
           (equal(failure->type, "panic") ? status == 2 || status == 101 : status == 1);
}

static bool may_have_led_to(const struct finding *finding, const struct failure *failure)
{
    return finding->severity > SEVERITY_NOTE &&
           (failure->may_follow_fault || (causes[finding->cause].is_machine_wide &&
                                          has_match(failure->type, gpu_check_type_pattern)));
}

/* A process that crashed, or a rank that failed, and whose error is not among the fatal ones. */
static bool failed_independently(const struct run_errors *errors, const struct process_group *group)
{
    if (!process_failed(group) || was_stopped(group) || fatal_error_of(errors, group) ||
        ANY(each, errors->secondary, each->group == group))
        return false;
    return group->ending.kind == ENDING_SIGNAL ||
           (job_step_of(group->variables) &&
            !ANY(each, errors->fatal, is_same_rank(group, each->group)));
}

/* A log does not show that a directory is installed, as a checkout of vLLM's sources may be. */
static bool is_in_checkout(const struct failure *failure)
{
    const struct frame *frame = raising_frame(failure);
    return frame && ANY(name, split(directory_of(frame->file), "/"),
                        known_module(name) && known_module(name)->is_for_gpu);
}

/* What shows that the error is the user's own; NULL if nothing does. That no rule matched the error
 * is no such evidence. `group` is NULL for a log. */
static const char *evidence_of_own(const struct failure *failure, const struct process_group *group,
                                   finding_list findings)
{
    bool has_asserted = group && ANY(error, group->driver_errors, error->status == STATUS_ASSERT);
    if (failure->source == ERROR_SOURCE_MISUSE ||
        (has_asserted && failure->topic == TOPIC_PROGRAM && failure->source != ERROR_SOURCE_FILE))
        return "only a program's own code or data causes this error";
    if (failure->source == ERROR_SOURCE_KERNEL && has_only_own_kernels(group))
        return "one of the program's own kernels failed";
    if (failure->source != ERROR_SOURCE_FILE ||
        (group && !exited_as_on_exception(group, failure)) ||
        (group && group->python && group->python->skipped_import) ||
        ANY(finding, findings, may_have_led_to(finding, failure)))
        return NULL;
    if (!group && is_in_checkout(failure))
        return NULL;
    const char *place = starts_with(failure->file, "<") ? "command" : failure->file;
    return format("the error was raised in your %s, line %ld",
                  equal(failure->file, NOTEBOOK_CELL) ? "notebook's cell" : place, failure->line);
}

/* True if the error may only be a consequence of the symptom: a vague error after another process
 * failed, or a time-out after one of this process's threads did. */
static bool may_follow_from(const struct process_error *fatal, const struct symptom *symptom)
{
    const char *type = fatal->failure->type;
    if (symptom->group != fatal->group)
        return process_failed(symptom->group) && (!type || has_match(type, vague_type_pattern));
    return symptom->quote && has_match(type, waiting_type_pattern);
}

/* If several ranks failed: an error that a finding explains, or else the earliest. */
static const struct process_error *choose_fatal_error(const struct run_errors *errors,
                                                      finding_list findings)
{
    const struct process_error *chosen =
        FIND(each, errors->fatal, is_explained(errors, each, findings));
    if (chosen)
        return chosen;
    EACH (each, errors->fatal)
        chosen = !chosen || each->group->end_order < chosen->group->end_order ? each : chosen;
    return chosen;
}

/* The file whose load or call failed, if a finding ties that to the error. */
static const char *library_that_failed(finding_list findings)
{
    EACH (finding, findings)
        EACH (symptom, finding->symptoms) {
            if (!is_tied_to_error(symptom) || symptom->impact < IMPACT_MAYBE_FATAL)
                continue;
            const char *path = symptom->fault          ? symptom->fault->requester->path
                               : symptom->driver_error ? symptom->driver_error->by
                                                       : NULL;
            if (path && is_library_name(path) && !is_interpreter_module(path))
                return path;
        }
    return NULL;
}

/* The user's own file is the origin only if no finding explains the error: any program fails at
 * the line that imports a broken package. `group` is NULL for a log. */
static struct error_origin origin_of(const struct failure *failure,
                                     const struct process_group *group, finding_list findings,
                                     bool is_related)
{
    const struct frame *frame = raising_frame(failure);
    const struct distribution *package =
        group && failure->is_python ? distribution_of_frame(group, frame) : NULL;
    const char *library = is_related ? library_that_failed(findings) : NULL,
               *file = frame && group && failure->is_python ? path_of_frame(group, frame) : NULL;
    if (frame && (package || frame->kind == FRAME_PACKAGE))
        return (struct error_origin){RAISED_IN_PACKAGE, package ? package->name : frame->package,
                                     or_else(file, frame->file), frame->line};
    library = frame && frame->kind == FRAME_LIBRARY ? frame->file : library;
    if (library) {
        const struct library *loaded = group ? library_at(group, library) : NULL;
        return (struct error_origin){
            RAISED_IN_LIBRARY,
            loaded && loaded->owners.count ? loaded->owners.items[0]->name : NULL, .file = library};
    }
    if (frame && frame->kind == FRAME_PROGRAM && !is_related)
        return (struct error_origin){RAISED_IN_PROGRAM, .file = or_else(file, frame->file),
                                     frame->line};
    return (struct error_origin){0};
}

/* An exception without a message is quoted with its place. */
static const char *with_place_if_bare(const char *text, const struct failure *failure)
{
    const struct frame *frame = raising_frame(failure);
    if (!frame || !equal(text, failure->type))
        return text;
    return format("%s, raised in %s, line %ld", text,
                  or_else(after(frame->file, "-packages/"), base_name(frame->file)), frame->line);
}

static struct quoted_error error_in_log(const char *log, finding_list findings)
{
    const struct failure *failure = log ? failure_of_log(log) : NULL;
    if (!failure)
        return (struct quoted_error){0};
    bool is_related =
        ANY(finding, findings, ANY(symptom, finding->symptoms, is_tied_to_error(symptom)));
    return (struct quoted_error){with_place_if_bare(shortened_line(failure->text), failure),
                                 is_related, evidence_of_own(failure, NULL, findings),
                                 failure->source == ERROR_SOURCE_KERNEL,
                                 origin_of(failure, NULL, findings, is_related)};
}

/* The error is the user's only if that holds for every process that failed by itself, and no fault
 * can have led to it. */
static const char *evidence_in_run(const struct snapshot *snapshot, const struct run_errors *errors,
                                   const struct process_error *fatal, finding_list findings)
{
    bool has_doubt =
        ANY(each, errors->fatal,
            each->messages.count || !evidence_of_own(each->failure, each->group, findings)) ||
        ANY(group, snapshot->groups, failed_independently(errors, group)) ||
        errors->earlier.count ||
        (errors->about_child && errors->about_child->failure->involves_gpu) ||
        ANY(finding, findings, ANY(symptom, finding->symptoms, may_follow_from(fatal, symptom)));
    return has_doubt ? NULL : evidence_of_own(fatal->failure, fatal->group, findings);
}

/* Quotes the fatal error, and the first process's too if that only reports a failed child. */
struct quoted_error error_to_quote(const struct snapshot *snapshot, finding_list findings)
{
    snapshot_list parts = split_by_framework_run(snapshot);
    snapshot = FIND(part, parts, part->has_failed) ?: parts.items[0];
    const struct run_errors errors = find_run_errors(snapshot);
    const struct process_error *fatal = choose_fatal_error(&errors, findings),
                               *parent = errors.about_child;
    const char *parent_text =
        parent ? quotable_error(snapshot, parent->group, parent->failure) : NULL;
    if (!fatal)
        return parent ? (struct quoted_error){parent_text, .is_related = worst_severity(findings) ==
                                                                         SEVERITY_ERROR}
                      : error_in_log(output_in_log(snapshot), findings);
    struct quoted_error error = {quotable_error(snapshot, fatal->group, fatal->failure),
                                 is_explained(&errors, fatal, findings),
                                 .is_kernel_fault = fatal->failure->source == ERROR_SOURCE_KERNEL};
    error.text = with_place_if_bare(error.text, fatal->failure);
    error.origin =
        origin_of(fatal->failure, group_that_raised(snapshot, fatal->group, fatal->failure),
                  findings, error.is_related);
    if (parent && !has_rank(fatal->group))
        error.text =
            format("%s (%s said: %s)", parent_text, base_name(fatal->group->program), error.text);
    if (!error.is_related)
        error.evidence_of_own = evidence_in_run(snapshot, &errors, fatal, findings);
    return error;
}
