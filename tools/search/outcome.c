/* Tells "the error is gone" from "it broke in another way". */
#include "search/searcher.h"

#include "base/pattern.h"
#include "diagnose/verdict.h"
#include "knowledge/libraries.h"
#include "knowledge/variables.h"
#include "query/run_errors.h"
#include "system/root.h"

#define LONGEST_ERROR 160
#define LOST_GPU "it went on without the GPU, or without a library"

/* A script such as `python train.py | tee log` exits with 0 whatever became of its Python. */
static const struct failure *hidden_failure(const struct run *run)
{
    if (!run->snapshot || ended_badly(run->result.ending) ||
        ANY(group, run->snapshot->groups, group->is_first && group->python))
        return NULL;
    const struct process_group *last =
        LAST(FILTER(group, run->snapshot->groups,
                    starts_with(base_name(group->program), "python") && !group->is_fork));
    const struct failure *failure = last ? failure_of(last) : NULL;
    return failure && failure->is_python ? failure : NULL;
}

bool has_failed(const struct run *run)
{
    return ended_badly(run->result.ending) || hidden_failure(run);
}

bool has_fault(const struct run *run)
{
    return has_failed(run) || warnings_and_errors(run->findings).count;
}

static const struct failure *fatal_failure(const struct run *run)
{
    const struct process_error *error =
        run->snapshot ? FIRST(find_run_errors(run->snapshot).fatal) : NULL;
    return error ? error->failure : hidden_failure(run);
}

const char *error_type_of(const struct run *run)
{
    const struct failure *failure = fatal_failure(run);
    if (failure && failure->type)
        return failure->type;
    if (ended_badly(run->result.ending))
        return format("it %s", ending_text(run->result.ending));
    return warnings_and_errors(run->findings).count
               ? code_of(FIRST(warnings_and_errors(run->findings)))
               : LOST_GPU;
}

const char *quoted_error_of(const struct run *run)
{
    return run->snapshot && ended_badly(run->result.ending)
               ? error_to_quote(run->snapshot, run->findings).text
               : NULL;
}

const char *error_of(const struct run *run)
{
    const char *text = quoted_error_of(run);
    if (hidden_failure(run))
        text = or_else(hidden_failure(run)->type, text);
    const struct finding *alarm = FIRST(warnings_and_errors(run->findings));
    if (!text && alarm)
        text = alarm->summary;
    return shortened(or_else(text, error_type_of(run)), LONGEST_ERROR);
}

/* How the run ended, and where its error was raised. */
static const char *place_of_error(const struct run *run)
{
    const struct failure *failure = fatal_failure(run);
    const struct frame *frame = failure ? raising_frame(failure) : NULL;
    return format("%s %s %s", ending_text(run->result.ending), failure ? failure->type : "",
                  frame ? or_else(after(frame->file, "-packages/"), base_name(frame->file)) : "");
}

static const char *words_of_error(const struct run *run)
{
    return fatal_failure(run) ? message_of(fatal_failure(run)) : "";
}

static long line_of_error(const struct run *run)
{
    const struct frame *frame = fatal_failure(run) ? raising_frame(fatal_failure(run)) : NULL;
    return frame ? frame->line : 0;
}

static bool differs_only_in_words(const struct run *first, const struct run *second)
{
    return equal(place_of_error(first), place_of_error(second)) &&
           line_of_error(first) == line_of_error(second) &&
           split(words_of_error(first), " ").count == split(words_of_error(second), " ").count;
}

/* Numbers and temporary names differ from run to run. A failed load counts too, since a package may
 * give one message for any of them. */
static const char *signature_of(const struct searcher *searcher, const struct run *run)
{
    if (searcher->has_varying_error && differs_only_in_words(&searcher->first->run, run))
        return searcher->first->signature;
    string_list parts = STRING_LIST(words_of_error(run));
    EACH (finding, warnings_and_errors(run->findings))
        if (!has_failed(run) || finding->faults.count)
            add_unique(&parts, format("%s %s %s", finding->library, finding->symbol,
                                      has_failed(run) ? "" : code_of(finding)));
    return format(
        "%s\n%s", place_of_error(run),
        replace_matches(join(parts, "\n"), "0x[0-9a-f]+|tmp\\w{6,}|cudatrace-cache-\\w+|\\d+", ""));
}

static bool has_started_gpu(const struct run *run)
{
    return ANY(group, run->snapshot->groups, has_started_driver(group));
}

static bool has_file_for(const char *directory, const char *name)
{
    return name && *name &&
           path_exists(&this_machine, path_join(*directory ? directory : ".", name));
}

/* A program may do without a library, and go on on the CPU. */
static const char *missed_library(const struct variable *entry, const struct run *run)
{
    EACH (group, run->snapshot->groups)
        EACH (fault, group->faults) {
            bool matters =
                is_driver_library(fault->name) ||
                ANY(finding, warnings_and_errors(run->findings), CONTAINS(finding->faults, fault));
            if (matters && fault->kind == FAULT_NOT_FOUND &&
                has_file_for(entry->value, fault->name))
                return fault->name;
        }
    return NULL;
}

const char *what_is_missed(const struct candidate *candidate, const struct run *run)
{
    const struct failure *failure = fatal_failure(run);
    const struct variable *entry = candidate->entry;
    if (entry && run->snapshot && equal(entry->name, "LD_LIBRARY_PATH"))
        return missed_library(entry, run);
    if (entry && failure && failure->lookup && !failure->lookup->name) {
        const char *module = until(failure->lookup->module, ".");
        return has_file_for(entry->value, module) ||
                       has_file_for(entry->value, format("%s.py", module))
                   ? module
                   : NULL;
    }
    if (!failure || !candidate->fix || candidate->is_from_rule)
        return NULL;
    string_list words = all_captures(message_of(failure), "(?<word>\\w++)", "word");
    return FIRST(
        MAP_TO_STRINGS(change, candidate->fix->changes,
                       !change->value && has_string(words, change->name) ? change->name : NULL));
}

static bool is_about_package(const struct symptom *symptom, const char *package)
{
    const struct library *file = symptom->fault ? symptom->fault->requester : symptom->file;
    return file && !comes_with_driver(symptom->subject) &&
           ANY(owner, file->owners, equal(normal_package_name(owner->name), package));
}

bool complains_of(const struct run *run, const char *package)
{
    EACH (group, run->snapshot->groups)
        EACH (line, split(group->output, "\n"))
            if (has_match(line, "(?i)\\b(?:in|not )compatible\\b") && names_package(line, package))
                return true;
    return ANY(finding, warnings_and_errors(run->findings),
               ANY(symptom, finding->symptoms, is_about_package(symptom, package)));
}

static bool is_same_cause(const struct finding *left, const struct finding *right)
{
    /* Two findings that name neither a cause nor a library need have nothing in common. */
    return left->cause == right->cause && equal(left->library, right->library) &&
           (left->cause != CAUSE_UNEXPLAINED || left->library ||
            equal(left->summary, right->summary));
}

bool went_without_gpu(const struct run *first, const struct run *run)
{
    return !has_started_gpu(run) && fatal_failure(first) &&
           fatal_failure(first)->topic >= TOPIC_GPU;
}

static bool has_tried_gpu(const struct run *run)
{
    return ANY(group, run->snapshot->groups,
               driver_init(group) || ANY(fault, group->faults, is_driver_library(fault->name)));
}

/* Another release or copy of a library may mend an error even where there is no GPU. */
static bool may_switch_gpu_off(const struct candidate *candidate)
{
    const struct fix *fix = candidate->fix;
    return fix && (fix->kind == FIX_PACKAGES
                       ? fix->packages.remove.count && !fix->packages.reinstall.count
                       : ANY(change, fix->changes, !has_role(change->name, ROLE_PATH_LIST)));
}

/* Exit status 0 is not enough, since a change may send the program to the CPU. A warning that is
 * new may only have come into view if the first run failed before it started the GPU. */
static bool has_passed(const struct run *first, const struct rerun *rerun)
{
    const struct run *run = &rerun->run;
    bool was_cut_short = has_failed(first) && !has_started_gpu(first);
    bool has_fallen_back = (has_started_gpu(first) && !has_started_gpu(run)) ||
                           (went_without_gpu(first, run) && has_tried_gpu(run) &&
                            ANY(each, rerun->candidates, may_switch_gpu_off(each)));
    if (ended_badly(run->result.ending) ||
        (!ended_badly(first->result.ending) && hidden_failure(run)) || has_fallen_back ||
        ANY(candidate, rerun->candidates, what_is_missed(candidate, run)))
        return false;
    EACH (finding, run->findings) {
        const struct finding *old =
            FIND(each, warnings_and_errors(first->findings), is_same_cause(each, finding));
        bool was_the_fault = old && (old->severity == SEVERITY_ERROR || !has_failed(first));
        if (was_the_fault || (!old && finding->severity > SEVERITY_NOTE && !was_cut_short))
            return false;
    }
    return true;
}

void judge(struct searcher *searcher, struct rerun *rerun)
{
    struct run *run = &rerun->run;
    const struct rerun *first = searcher->first;
    if (run->result.was_interrupted)
        run->trouble = "it was interrupted";
    else if (!run->trouble && !run->snapshot)
        run->trouble = "it could not start, or left no trace";
    if (run->result.timed_out || run->trouble) {
        rerun->outcome = run->result.timed_out ? RERUN_TIMED_OUT : RERUN_NOT_RUN;
        rerun->signature = run->result.timed_out ? "timed out" : "not run";
        return;
    }
    if (rerun != first && has_passed(&first->run, rerun)) {
        rerun->outcome = RERUN_PASSED;
        rerun->signature = "passed";
        return;
    }
    rerun->signature = signature_of(searcher, run);
    bool is_repeat = rerun != first && !searcher->log->experiments.count;
    if (is_repeat && !equal(rerun->signature, first->signature) && fatal_failure(run) &&
        differs_only_in_words(&first->run, run)) {
        searcher->has_varying_error = true;
        rerun->signature = first->signature;
    }
    rerun->outcome =
        equal(rerun->signature, first->signature) ? RERUN_SAME_ERROR : RERUN_OTHER_ERROR;
}
