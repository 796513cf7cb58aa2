#include "diagnose/symptoms/from_output.h"

#include "base/pattern.h"
#include "diagnose/impact/error_match.h"
#include "diagnose/symptoms/from_compilers.h"
#include "knowledge/libraries.h"
#include "log/gpu_errors.h"
#include "log/symptoms.h"
#include "query/driver_errors.h"
#include "query/process.h"

static bool is_same_event(const struct symptom *seen, const struct symptom *told)
{
    if (!seen->fault || !told->fault)
        return seen->status && seen->status == told->status &&
               (seen->kind == SYMPTOM_DRIVER || seen->driver_error);
    if (told->kind == SYMPTOM_NO_SYMBOL)
        return (seen->kind & SYMPTOM_UNDEFINED) &&
               (equal(seen->fault->symbol, told->fault->symbol) ||
                contains(seen->request->error, told->quote));
    return told->subject && equal(base_name(seen->subject), told->subject) &&
           !(seen->kind & SYMPTOM_UNDEFINED) == !(told->kind & SYMPTOM_UNDEFINED);
}

/* True if the trace saw what the message is about. A miss that the trace finds harmless matters
 * only if the program died with those words, and never got the library. */
static bool confirm(symptom_list symptoms, const struct symptom *told)
{
    bool was_seen = false;
    EACH (seen, symptoms) {
        if (!is_same_event(seen, told))
            continue;
        was_seen = true;
        seen->is_disguised |= told->is_disguised;
        if (!seen->quote || (told->impact == IMPACT_FATAL && seen->error_match <= MATCH_ORDER_ONLY))
            seen->quote = told->quote;
        bool is_linked = told->impact == IMPACT_FATAL ||
                         (told->kind == SYMPTOM_NO_TOOL && told->error_match > MATCH_ORDER_ONLY);
        if (is_linked && may_have_failed(seen->group) && !was_made_good(seen)) {
            seen->impact = told->impact > seen->impact ? told->impact : seen->impact;
            seen->error_match = MATCH_MAIN_LINE;
        }
    }
    return was_seen;
}

/* So that a CUDA error which no message or rule knows is never called "ok". */
static struct symptom *bare_error(struct process_group *group, const struct failure *failure)
{
    return NEW(struct symptom, SYMPTOM_MESSAGE, IMPACT_FATAL, group, group->machine,
               or_else(failure->library, DRIVER_SONAME), .files_not_inspected = true,
               .error_match = MATCH_MAIN_LINE, .failure = failure,
               .quote = or_else(failure->topic_line, failure->text));
}

static bool concerns_stack(const struct symptom *told)
{
    return !told->fault || is_cuda_library(told->subject) ||
           is_cuda_library(told->fault->requester->name);
}

/* For a message that is not among the last words of a process whose failure counts. */
static enum impact_level fate_of_aside(const struct symptom *told, const struct run_errors *errors)
{
    const struct process_error *heard = cause_in(errors, told->group);
    if (told->kind & SYMPTOM_COMPILING) /* programs try compilers, to learn what they can do */
        return failed_in_build(errors, told->group) ? IMPACT_MAYBE_FATAL : IMPACT_HARMLESS;
    bool may_be_cause = is_judged_by_words(errors, told->group)
                            ? heard && !heard->messages.count && concerns_stack(told) &&
                                  heard->failure->topic >= TOPIC_GPU
                            : run_failed(told->group);
    if (!may_be_cause && told->status == STATUS_OUT_OF_MEMORY &&
        !ANY(error, told->group->driver_errors, error->status == told->status))
        return IMPACT_HARMLESS;
    /* The trace has every load that failed, so of one that it lacks the line is only a quotation.
     */
    if (told->impact == IMPACT_MINOR || (!may_be_cause && told->fault))
        return IMPACT_HARMLESS;
    return may_be_cause ? IMPACT_MAYBE_FATAL : IMPACT_SURVIVED;
}

/* A CUDA error that the program printed and outlived. The driver must not deny it. */
static void add_survived_error(struct process_group *group, const char *output,
                               symptom_list *symptoms)
{
    const struct driver_error *error = last_unexpected_driver_error(group);
    bool is_backed = group->has_driver_log ? error && error->status != STATUS_OUT_OF_MEMORY &&
                                                 !cuda_status(error->status)->is_kernel_bug
                                           : driver_init(group) && !driver_init(group)->init_status;
    const char *line = is_backed ? first_cuda_error(output) : NULL;
    if (line &&
        !ANY(other, *symptoms,
             other->group == group && (other->driver_error || (other->message && !other->fault))))
        PUSH(*symptoms,
             NEW(struct symptom, SYMPTOM_MESSAGE, IMPACT_SURVIVED, group, group->machine,
                 DRIVER_SONAME, .files_not_inspected = true, .driver_error = error, .quote = line));
}

static bool has_words(const struct failure *failure, const struct symptom *told)
{
    symptom_list said = symptoms_in_output(failure->full_text, told->group);
    return ANY(last, said, equal(last->quote, told->quote));
}

/* True if the trace has a fault of the kind that the paraphrase may be about, and as grave. */
static bool is_shown_better(const struct symptom *told, symptom_list seen, bool has_failed)
{
    enum impact_level least =
        has_failed && told->impact >= IMPACT_MAYBE_FATAL ? IMPACT_MAYBE_FATAL : IMPACT_SURVIVED;
    bool is_of_packages = is_suspect(&told->suspects, CAUSE_STALE_EXTENSION) ||
                          is_suspect(&told->suspects, CAUSE_VERSION_CONFLICT);
    return ANY(symptom, seen,
               symptom->group == told->group && symptom->impact >= least &&
                   (symptom->fault || (symptom->conflict && is_of_packages)));
}

static void add_output(struct process_group *group, const struct run_errors *errors,
                       symptom_list seen, symptom_list *symptoms)
{
    const struct process_error *heard = cause_in(errors, group);
    const char *output = replace_matches(or_else(group->output, ""), info_line_pattern, "");
    symptom_list messages = symptoms_in_output(heard ? group->output : output, group);
    bool is_known =
        heard &&
        ANY(symptom, seen,
            (symptom->error_match >= MATCH_OTHER_LINE && !symptom->may_be_fine) ||
                (symptom->error_match && symptom->driver_error && symptom->group == group));
    const bool is_known_to_trace = is_known;
    EACH (told, messages) {
        bool is_last =
            heard && (ANY(last, heard->messages, equal(last->quote, told->quote)) ||
                      (told->message->restates_fault && has_words(heard->failure, told)));
        told->impact = is_last ? IMPACT_FATAL : fate_of_aside(told, errors);
        if (told->message->restates_fault &&
            (is_known_to_trace || is_shown_better(told, seen, heard)))
            continue;
        if (told->impact >= IMPACT_MAYBE_FATAL)
            told->error_match =
                heard || (told->kind & SYMPTOM_COMPILING) ? MATCH_OTHER_LINE : MATCH_ORDER_ONLY;
        is_known |= is_last;
        if (!confirm(seen, told) && told->impact)
            PUSH(*symptoms, told);
    }
    if (heard && heard->failure->topic == TOPIC_CUDA && !is_known)
        PUSH(*symptoms, bare_error(group, heard->failure));
    else if (!is_known)
        add_survived_error(group, output, symptoms);
}

void add_outputs(const struct snapshot *snapshot, const struct run_errors *errors,
                 symptom_list *symptoms)
{
    const symptom_list seen = *symptoms;
    EACH (group, snapshot->groups)
        if (group->output || group->failure)
            add_output(group, errors, seen, symptoms);
    gather_builds(snapshot, errors, symptoms);
}

static bool is_part_of(const struct failure *failure, const struct symptom *told)
{
    return contains(replace_all(failure->full_text, "\n", " "), told->quote);
}

static bool is_programs_own(const struct failure *failure, symptom_list messages)
{
    return failure->type && failure->topic == TOPIC_PROGRAM && !failure->involves_gpu &&
           !ANY(told, messages, is_part_of(failure, told));
}

/* An earlier fault of the stack accounts for whatever error follows; a warning about a build or
 * about memory does not. */
static bool may_lead_to(const struct symptom *told, const struct failure *failure)
{
    bool is_aside = (told->kind & SYMPTOM_COMPILING)
                        ? failure->topic == TOPIC_CUDA && told->impact < IMPACT_FATAL
                        : told->status == STATUS_OUT_OF_MEMORY && told->is_warning;
    return told->impact >= IMPACT_MAYBE_FATAL && (!is_aside || is_part_of(failure, told));
}

/* Where the run was traced too, the trace judges an error that is only about the GPU. */
static bool is_unknown_error(const struct failure *failure, symptom_list messages, bool was_traced)
{
    bool is_bug = has_match(or_else(failure->type, until(failure->text, ":")), bug_type_pattern);
    return (failure->topic == TOPIC_CUDA ||
            (failure->topic == TOPIC_GPU && !was_traced && !is_bug)) &&
           !ANY(told, messages, may_lead_to(told, failure));
}

void add_log(const struct snapshot *snapshot, symptom_list *symptoms)
{
    const struct process_group *traced = FIRST(snapshot->groups);
    symptom_list seen = *symptoms, messages = symptoms_in_log(snapshot->log, traced);
    bool may_be_fatal = !traced || ANY(group, snapshot->groups, may_have_failed(group)),
         has_fatal = false;
    const struct failure *failure = may_be_fatal ? failure_of_log(snapshot->log) : NULL;
    bool ends_otherwise = failure && is_programs_own(failure, messages);
    EACH (told, messages) {
        bool was_outlived =
            !may_be_fatal ||
            (ends_otherwise && (told->is_warning || (told->kind & SYMPTOM_COMPILING)));
        told->impact =
            was_outlived && told->impact > IMPACT_SURVIVED ? IMPACT_SURVIVED : told->impact;
        has_fatal |= told->impact == IMPACT_FATAL;
    }
    if (failure && is_unknown_error(failure, messages, traced))
        PUSH(*symptoms, bare_error(messages.count ? messages.items[0]->group
                                                  : group_of_log(snapshot->log, traced),
                                   failure));
    /* The trace knows only what failed last; the log knows what the program died of. */
    EACH (symptom, seen)
        if (has_fatal && symptom->impact == IMPACT_FATAL)
            symptom->impact = IMPACT_MAYBE_FATAL;
    EACH (told, messages) {
        told->error_match =
            failure && told->impact >= IMPACT_MAYBE_FATAL ? MATCH_MAIN_LINE : MATCH_NONE;
        if (!confirm(seen, told))
            PUSH(*symptoms, told);
    }
}
