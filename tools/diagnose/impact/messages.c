/* What a known message suggests by itself: by its wording, and by where the program printed it. */
#include "diagnose/impact/by_itself.h"

#include "base/pattern.h"
#include "diagnose/impact/impact.h"
#include "knowledge/libraries.h"
#include "knowledge/pasted_facts.h"
#include "log/paste/paste.h"
#include "log/symptoms.h"
#include "query/process.h"

/* In the whole output, a match may begin in the line of source that a traceback quotes. */
static bool is_same_message(const struct symptom *in_output, const struct symptom *in_error)
{
    return ends_with(in_output->quote, in_error->quote);
}

static bool is_in_final_error(const struct process_error *error, const struct symptom *message)
{
    if (ANY(last, error->messages, is_same_message(message, last)))
        return true;
    if (!message->message->restates_fault) /* which `error->messages` leaves out */
        return false;
    return ANY(last, symptoms_in_output(error->failure->full_text, message->group),
               is_same_message(message, last));
}

/* Where the process ended with an error, an earlier message can be its cause only if that error is
 * about the GPU, and has no known message of its own. */
static bool may_explain_failure(const struct run_errors *errors, const struct symptom *message)
{
    if (!has_error_to_match(errors, message->group))
        return run_failed(message->group);
    const struct process_error *error = fatal_error_of(errors, message->group);
    bool is_about_cuda = !message->fault || is_cuda_library(message->subject) ||
                         is_cuda_library(message->fault->requester->name);
    return error && !error->messages.count && error->failure->topic >= TOPIC_GPU && is_about_cuda;
}

struct impact impact_in_output(const struct run_errors *errors, const struct symptom *message)
{
    const struct process_group *group = message->group;
    const struct process_error *error = fatal_error_of(errors, group);
    if (error && is_in_final_error(error, message))
        return IMPACT(FATAL, "it is part of the error that the program failed with");
    if (message->kind & SYMPTOM_COMPILING)
        return may_have_failed_compiling(errors, group)
                   ? IMPACT(MAYBE_FATAL, "a compiler printed it, and the run then failed")
                   : IMPACT(HARMLESS, "programs try compilers, to learn what they can do");
    if (is_routine_message(message))
        return IMPACT(HARMLESS, "healthy programs print it too");
    if (may_explain_failure(errors, message))
        return IMPACT(MAYBE_FATAL, "the program printed it, and later failed");
    if (message->fault)
        return IMPACT(HARMLESS, "the trace shows whether that load failed, and what followed");
    if (message->status == STATUS_OUT_OF_MEMORY &&
        !ANY(logged, group->driver_errors, logged->status == STATUS_OUT_OF_MEMORY))
        return IMPACT(HARMLESS, "the driver's log shows no lack of memory");
    return IMPACT(SURVIVED, "the program printed it, and went on");
}

bool is_part_of_error(const struct symptom *message, const struct failure *failure)
{
    return contains(replace_all(failure->full_text, "\n", " "), message->quote);
}

/* A person may quote a message, within a sentence or as a line of its own. But a short match of
 * plain words may be that person's own wording, and so does not count. */
static bool is_from_program(const struct symptom *message, const char *flat_output,
                            string_list sentences)
{
    enum { SHORTEST_QUOTATION = 20 };
    size_t length = strlen(message->quote);
    if (contains(flat_output, message->quote))
        return true;
    if (message->status == STATUS_OUT_OF_MEMORY)
        return false;
    return has_match(message->quote, identifier_pattern) ||
           ANY(line, sentences, contains(line, format("`%s", message->quote))) ||
           (length >= SHORTEST_QUOTATION &&
            (!message->message->is_vague ||
             ANY(line, sentences, contains(line, message->quote) && 2 * length >= strlen(line))));
}

struct log_outcome outcome_of_log(const struct snapshot *snapshot)
{
    const struct paste *paste = paste_of(snapshot);
    struct process_group *group =
        paste ? snapshot->groups.items[0]
              : group_of_attached_log(snapshot->log, FIRST(snapshot->groups));
    struct log_outcome log = {group, symptoms_in_log(snapshot->log, group),
                              .may_have_failed =
                                  !snapshot->groups.count ||
                                  ANY(each, snapshot->groups, may_have_failed(each))};
    if (paste && !paste->is_long) {
        const char *flat_output = replace_all(paste->output, "\n", " ");
        string_list sentences = split(paste->prose, "\n");
        log.messages =
            FILTER(message, log.messages, is_from_program(message, flat_output, sentences));
    }
    const struct failure *failure = log.failure =
        log.may_have_failed ? failure_of_log(output_in_log(snapshot)) : NULL;
    log.has_fatal_message = ANY(each, log.messages,
                                each->is_fatal && !each->message->is_harmless &&
                                    !each->message->is_follow_on && !each->message->is_vague);
    log.ends_in_own_error = failure && failure->type && failure->topic == TOPIC_PROGRAM &&
                            !failure->involves_gpu &&
                            !ANY(each, log.messages, is_part_of_error(each, failure));
    return log;
}

/* TensorFlow looks for the runtime whenever it is imported, and for the other libraries only when
 * it is asked for a GPU. */
static bool is_noise_of_tensorflow_import(const struct symptom *message)
{
    const struct paste *paste = message->group->paste;
    return paste && paste->has_author && contains(message->subject, "cudart") &&
           contains(paste->output, "Ignore above cudart dlerror") &&
           !contains(paste->output, "Cannot dlopen some GPU") &&
           !contains(paste->prose, "cudart") && !paste->has_complaint;
}

static bool is_passing_remark(const struct symptom *message)
{
    const struct paste *paste = message->group->paste;
    return paste && paste->has_author && !message->is_fatal && !paste->has_complaint &&
           !contains(paste->prose, message->quote) &&
           has_match(FIND(line, split(paste->output, "\n"), contains(line, message->quote)),
                     passing_remark_pattern);
}

struct impact impact_in_log(const struct log_outcome *log, const struct symptom *message)
{
    if (is_noise_of_tensorflow_import(message))
        return IMPACT(MINOR,
                      "TensorFlow was only imported, and the ticket is about something else");
    if (log->failure && is_passing_remark(message))
        return IMPACT(MINOR, "the program went on, and the ticket is about a later error");
    if (is_routine_message(message))
        return IMPACT(MINOR, "healthy programs print it too");
    if (!log->may_have_failed)
        return IMPACT(SURVIVED, "the trace shows that the run succeeded");
    if (log->ends_in_own_error && (message->is_warning || (message->kind & SYMPTOM_COMPILING)))
        return IMPACT(SURVIVED, "the log goes on, and ends with an unrelated error");
    if (message->is_fatal)
        return IMPACT(FATAL, "the log marks it as fatal");
    if (!message->is_warning)
        return IMPACT(MAYBE_FATAL, "the log does not show whether the program went on");
    if (message->kind == SYMPTOM_NO_SYMBOL || log->has_fatal_message)
        return IMPACT(SURVIVED, "the log marks it as a warning");
    return IMPACT(MAYBE_FATAL, "frameworks only warn when they fall back to the CPU");
}
