#include "query/run_errors.h"

#include "base/pattern.h"
#include "log/decode.h"
#include "log/failure.h"
#include "log/gpu_errors.h"
#include "log/symptoms.h"
#include "query/process.h"

#include <signal.h>

/* The loader's own words pass no hook, so what was heard is from before. */
static bool died_in_loader(const struct process_group *group)
{
    return ANY(request, group->requests, request->never_returned) ||
           (was_ended_by_loader(group) && ANY(fault, group->faults, fault->is_lazy));
}

/* What a process printed after its last load shows that it had survived that load. */
static const struct failure *interruption_of(const struct process_group *group)
{
    static const struct failure stopped = {"it was stopped", .topic = TOPIC_STOPPED};
    const struct failure *last = last_failure_in(group->output, !group->continued_after_output);
    bool was_at_work =
        last && (equal(last->type, "KeyboardInterrupt") ||
                 (last->topic == TOPIC_PROGRAM && !has_match(last->text, error_line_pattern)));
    return was_at_work ? &stopped : NULL;
}

const struct failure *failure_of(const struct process_group *group)
{
    if (group->is_excerpt || !group->output)
        return group->failure;
    if (died_in_loader(group))
        return NULL;
    if (was_stopped(group))
        return interruption_of(group);
    if (!ended_badly(group->ending) || group->lacks_end_of_output)
        return NULL;
    struct failure *failure = last_failure_in(group->output, !group->continued_after_output);
    /* A crash has no words, so it must not be put down to whatever was printed before it. */
    bool is_crash = group->ending.kind == ENDING_SIGNAL && group->ending.number != SIGABRT;
    if (!failure || (is_crash && (group->continued_after_output || failure->topic < TOPIC_LOADING)))
        return NULL;
    /* After a kernel's fault every call fails, each in its own words. */
    if (failure->topic == TOPIC_CUDA &&
        ANY(error, group->driver_errors, cuda_status(error->status)->is_kernel_bug)) {
        failure->topic = TOPIC_PROGRAM;
        failure->source = ERROR_SOURCE_KERNEL;
    }
    return failure;
}

/* The end of a log, with room for what normalize_log takes out. */
static const char *end_of(const char *log)
{
    enum { LONGEST_END = 256 << 10 };
    size_t length = strlen(log);
    return normalize_log(log + (length > LONGEST_END ? length - LONGEST_END : 0));
}

const struct failure *failure_of_log(const char *log)
{
    const char *end = end_of(log);
    const struct failure *last = last_failure_in(end, true);
    bool is_decisive =
        last && (last->type ? last->topic != TOPIC_OTHER_PROCESS && last->topic != TOPIC_UNSPECIFIED
                            : last->topic == TOPIC_PROGRAM && last->topic_line);
    if (is_decisive)
        return last;
    const char *line = first_gpu_error(end);
    line = line ? line : earlier_gpu_error(log, LONGEST_READ);
    if (line)
        return last_failure_in(line, true);
    return last && last->type ? last : NULL;
}

const char *last_words_of_log(const char *log)
{
    enum { MOST_LINES = 8 };
    string_list lines = split(end_of(log), "\n");
    for (size_t i = lines.count; i-- > 0 && i + MOST_LINES >= lines.count;) {
        const char *line = shortened_line(lines.items[i]);
        bool is_error =
            has_match(line, marked_error_pattern) && !has_match(line, harmless_line_pattern);
        if ((is_error || has_match(line, crash_line_pattern)) && !is_noise(lines.items[i]))
            return line;
    }
    return NULL;
}

/* By the first process's words, or by its status alone, as a shell does. */
static bool is_passed_on(const struct process_group *child, const struct process_error *relay)
{
    enum { SIGNAL_BASE = 128 };
    long status = child->ending.number + (child->ending.kind == ENDING_SIGNAL ? SIGNAL_BASE : 0);
    if (relay)
        return !relay->failure->child_status || relay->failure->child_status == status;
    return child->run_ending.kind == ENDING_EXIT && child->run_ending.number == status;
}

static struct process_error *heard_of(struct process_group *group, const struct failure *failure)
{
    struct process_error *heard = NEW(struct process_error, group, .failure = failure);
    symptom_list messages = symptoms_in_output(failure->full_text, group);
    EACH (told, messages) {
        /* Programs print the loader's error and go on; the trace knows whether this one did. */
        bool may_be_earlier = told->fault && told->kind != SYMPTOM_NO_TOOL && !failure->type &&
                              !contains(failure->text, told->quote);
        bool says_little =
            told->message->restates_fault || (told->message->is_follow_on && !told->status);
        if (told->impact > IMPACT_MINOR && !says_little && !may_be_earlier)
            PUSH(heard->messages, told);
    }
    return heard;
}

static bool is_stop(const struct process_error *heard)
{
    return heard && heard->failure->topic == TOPIC_STOPPED;
}

static bool is_relay(const struct process_error *heard)
{
    return heard && heard->failure->topic == TOPIC_OTHER_PROCESS && !heard->messages.count;
}

/* The tools that a rank runs have its number too. */
static bool was_outlived_by_rank(const struct process_error *heard, process_error_list ranks)
{
    return ANY(other, ranks,
               other->group->end_order > heard->group->end_order &&
                   is_same_rank(heard->group, other->group));
}

static process_error_list causes_of_ranks(process_error_list all)
{
    process_error_list ranks = {0}, kept = {0};
    EACH (heard, all)
        if (is_failing_rank(heard->group) && !is_relay(heard))
            PUSH(ranks, heard);
    EACH (heard, ranks)
        if (!was_outlived_by_rank(heard, ranks))
            PUSH(kept, heard);
    return kept;
}

static const struct process_error *heard_in(process_error_list list,
                                            const struct process_group *group)
{
    return FIND(heard, list, heard->group == group);
}

/* NULL if that child said nothing. */
static const struct process_error *last_child_to_fail(const struct snapshot *snapshot,
                                                      process_error_list all)
{
    const struct process_group *last = NULL;
    EACH (group, snapshot->groups) {
        const struct process_error *heard = heard_in(all, group);
        /* As nvcc does around its compilers, with no word and no trouble of its own. */
        bool passes_on =
            heard ? is_relay(heard)
                  : group->ending.kind == ENDING_EXIT &&
                        !ANY(request, group->requests, request->kind == REQUEST_DLOPEN) &&
                        !group->faults.count && !driver_in_use(group);
        if (!group->is_first && ended_badly(group->ending) && !passes_on &&
            (!last || group->end_order > last->end_order))
            last = group;
    }
    return heard_in(all, last);
}

struct run_errors find_run_errors(const struct snapshot *snapshot)
{
    process_error_list all = {0};
    EACH (group, snapshot->groups) {
        const struct failure *failure = run_failed(group) ? failure_of(group) : NULL;
        if (failure)
            PUSH(all, heard_of(group, failure));
    }
    const struct process_error *first = FIND(heard, all, heard->group->is_first && !is_stop(heard));
    struct run_errors errors = {causes_of_ranks(all), .relay = is_relay(first) ? first : NULL};
    EACH (heard, all)
        if (is_relay(heard) || is_stop(heard))
            PUSH(errors.bystanders, heard);
    if (errors.causes.count)
        return errors;
    errors.is_direct = first && !errors.relay;
    const struct process_error *cause =
        errors.is_direct ? first : last_child_to_fail(snapshot, all);
    if (cause && !is_stop(cause) && (errors.is_direct || is_passed_on(cause->group, first)))
        PUSH(errors.causes, cause);
    return errors;
}

const struct process_error *cause_in(const struct run_errors *errors,
                                     const struct process_group *group)
{
    return heard_in(errors->causes, group);
}

bool is_judged_by_words(const struct run_errors *errors, const struct process_group *group)
{
    /* The failure that was passed on may as well be that of a process which died without a word. */
    bool died_unheard =
        (process_failed(group) || (!has_ended(group->ending) && !has_rank(group))) &&
        !(has_rank(group) && was_stopped(group)) && !failure_of(group);
    return heard_in(errors->bystanders, group) ||
           (errors->causes.count && (errors->is_direct || !died_unheard));
}

bool is_explained(const struct run_errors *errors, const struct process_error *heard,
                  finding_list findings)
{
    EACH (finding, findings)
        EACH (symptom, finding->symptoms)
            if (symptom->error_match > MATCH_ORDER_ONLY && symptom->impact >= IMPACT_MAYBE_FATAL &&
                (symptom->group == heard->group || !cause_in(errors, symptom->group)))
                return true;
    return false;
}
