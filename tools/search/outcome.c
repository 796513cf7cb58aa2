/* Tells "the error is gone" from "it broke in another way". */
#include "search/searcher.h"

#include "base/pattern.h"
#include "diagnose/verdict.h"
#include "knowledge/libraries.h"
#include "query/run_errors.h"
#include "system/root.h"

#define LONGEST_ERROR 160
#define LOST_GPU "it no longer starts the GPU"

static finding_list alarms_of(const struct run *run)
{
    return FILTER(finding, run->findings, finding->severity > SEVERITY_NOTE);
}

bool has_fault(const struct run *run)
{
    return ended_badly(run->result.ending) || alarms_of(run).count;
}

static const struct failure *fatal_failure(const struct run *run)
{
    const struct process_error *error =
        run->snapshot ? FIRST(find_run_errors(run->snapshot).fatal) : NULL;
    return error ? error->failure : NULL;
}

const char *error_type_of(const struct run *run)
{
    const struct failure *failure = fatal_failure(run);
    if (failure && failure->type)
        return failure->type;
    if (ended_badly(run->result.ending))
        return format("it %s", ending_text(run->result.ending));
    return alarms_of(run).count ? code_of(FIRST(alarms_of(run))) : LOST_GPU;
}

const char *error_of(const struct run *run)
{
    const char *text = run->snapshot && ended_badly(run->result.ending)
                           ? error_to_quote(run->snapshot, run->findings).text
                           : NULL;
    if (!text && alarms_of(run).count)
        text = FIRST(alarms_of(run))->summary;
    return shortened(or_else(text, error_type_of(run)), LONGEST_ERROR);
}

/* Numbers and temporary names differ from run to run. A failed load counts too, since a package may
 * give one message for any of them. */
static const char *signature_of(const struct run *run)
{
    const struct failure *failure = fatal_failure(run);
    const struct frame *frame = failure ? raising_frame(failure) : NULL;
    string_list parts =
        STRING_LIST(failure ? message_of(failure) : "", frame ? base_name(frame->file) : "");
    EACH (finding, alarms_of(run))
        if (!ended_badly(run->result.ending) || finding->faults.count)
            add_unique(&parts, format("%s %s %s", finding->library, finding->symbol,
                                      ended_badly(run->result.ending) ? "" : code_of(finding)));
    return format(
        "%s\n%s", ending_text(run->result.ending),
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
static bool is_library_missed(const struct variable *entry, const struct run *run)
{
    EACH (group, run->snapshot->groups)
        EACH (fault, group->faults) {
            bool matters = is_driver_library(fault->name) ||
                           ANY(finding, alarms_of(run), CONTAINS(finding->faults, fault));
            if (matters && fault->kind == FAULT_NOT_FOUND &&
                has_file_for(entry->value, fault->name))
                return true;
        }
    return false;
}

bool is_missed(const struct candidate *candidate, const struct run *run)
{
    const struct failure *failure = fatal_failure(run);
    const struct variable *entry = candidate->entry;
    if (entry && run->snapshot && equal(entry->name, "LD_LIBRARY_PATH"))
        return is_library_missed(entry, run);
    if (!failure)
        return false;
    if (entry) {
        const char *module =
            failure->lookup && !failure->lookup->name ? until(failure->lookup->module, ".") : NULL;
        return module && (has_file_for(entry->value, module) ||
                          has_file_for(entry->value, format("%s.py", module)));
    }
    string_list words = all_captures(message_of(failure), "(?<word>\\w++)", "word");
    return candidate->fix && !candidate->is_from_rule &&
           ANY(change, candidate->fix->changes, !change->value && has_string(words, change->name));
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
    return ANY(finding, alarms_of(run),
               ANY(symptom, finding->symptoms, is_about_package(symptom, package)));
}

static bool is_same_cause(const struct finding *left, const struct finding *right)
{
    return left->cause == right->cause && equal(left->library, right->library);
}

/* Exit status 0 is not enough, since a change may send the program to the CPU. A warning that is
 * new may only have come into view if the first run failed before it started the GPU. */
static bool has_passed(const struct run *first, const struct rerun *rerun)
{
    const struct run *run = &rerun->run;
    bool was_cut_short = ended_badly(first->result.ending) && !has_started_gpu(first);
    if (ended_badly(run->result.ending) || (has_started_gpu(first) && !has_started_gpu(run)) ||
        ANY(candidate, rerun->candidates, is_missed(candidate, run)))
        return false;
    EACH (finding, run->findings) {
        const struct finding *old = FIND(each, alarms_of(first), is_same_cause(each, finding));
        bool was_the_fault =
            old && (old->severity == SEVERITY_ERROR || !ended_badly(first->result.ending));
        if (was_the_fault || (!old && finding->severity > SEVERITY_NOTE && !was_cut_short))
            return false;
    }
    return true;
}

void judge(const struct searcher *searcher, struct rerun *rerun)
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
    rerun->signature = signature_of(run);
    if (equal(rerun->signature, searcher->second_signature))
        rerun->signature = first->signature;
    rerun->outcome =
        equal(rerun->signature, first->signature) ? RERUN_SAME_ERROR : RERUN_OTHER_ERROR;
}
