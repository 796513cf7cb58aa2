#include "query/driver_errors.h"

#include "base/pattern.h"
#include "knowledge/libraries.h"
#include "query/process.h"
#include "query/symptoms.h"

#include <ctype.h>

#define SMALLEST_DISTINCTIVE_STATUS 34 /* a lower number is as likely a line or an errno */
#define STATUS_NUMBER                                                                              \
    "(?i)(\\b(status|error|code|returned|failed|failure)\\W{1,3}|^[\\w.]+: "                       \
    "(?=\\d+$))(?<number>\\d+)\\b"

static bool is_in_word(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

static bool has_word(const char *line, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = line; length && (at = strstr(at, word)); at++)
        if ((at == line || !is_in_word(at[-1])) &&
            !(is_in_word(word[length - 1]) && is_in_word(at[length])) &&
            !(at[length] == '.' && isdigit((unsigned char)at[length + 1])))
            return true;
    return false;
}

const char *line_with_word(const char *text, const char *word)
{
    return contains(text, word) ? FIND(line, split(text, "\n"), has_word(line, word)) : NULL;
}

const char *line_with_status(const struct failure *failure, long status)
{
    const char *meaning = cuda_status(status)->meaning;
    bool may_be_cuda_status = failure->topic != TOPIC_PROGRAM ||
                              (meaning && contains(failure->text, meaning)) ||
                              (status >= SMALLEST_DISTINCTIVE_STATUS && !failure->type);
    bool has_status =
        may_be_cuda_status && ANY(number, all_captures(failure->text, STATUS_NUMBER, "number"),
                                  leading_number(number) == status);
    return has_status ? failure->text : NULL;
}

/* NVIDIA's libraries ask for every kernel that they have, those of other GPUs too. */
static bool is_routine(const struct driver_error *error)
{
    const struct cuda_status *status = cuda_status(error->status);
    return !error->status || status->is_routine ||
           (status->is_device_code_error && is_cuda_library(error->by));
}

static const struct driver_error *last_error(const struct process_group *group,
                                             bool (*counts)(const struct driver_error *))
{
    const struct driver_error *last = NULL;
    EACH (error, group->driver_errors)
        last = counts(error) ? error : last;
    return last;
}

static bool is_refusal(const struct driver_error *error)
{
    return error->status &&
           (equal(error->call, "cuInit") || error->status == STATUS_INSUFFICIENT_DRIVER);
}

static bool is_unexpected(const struct driver_error *error)
{
    return !is_routine(error) && !is_refusal(error);
}

static bool shows_lack_of_code(const struct driver_error *error)
{
    return is_unexpected(error) && cuda_status(error->status)->is_device_code_error;
}

const struct driver_error *last_unexpected_driver_error(const struct process_group *group)
{
    return last_error(group, is_unexpected);
}

const struct driver_error *logged_refusal(const struct process_group *group)
{
    return last_error(group, is_refusal);
}

bool has_logged_lack_of_code(const struct process_group *group)
{
    const struct driver_error *error = last_error(group, shows_lack_of_code);
    return error && error->by;
}

static bool denies_context(const struct driver_error *error)
{
    return is_unexpected(error) &&
           matches_any(error->call, "cuDevicePrimaryCtxRetain* cuCtxCreate*");
}

/* True if the program's error gives this status; or, if it printed none, its exit status does. */
static bool is_named(const struct driver_error *error, const struct process_group *group,
                     const struct process_error *own)
{
    if (!error->status || is_refusal(error))
        return false;
    if (!own) /* an exit status has eight bits */
        return group->ending.kind == ENDING_EXIT && error->status >= SMALLEST_DISTINCTIVE_STATUS &&
               group->ending.number == error->status % 256 &&
               !cuda_status(error->status)->is_routine;
    return ANY(message, own->messages, message->status == error->status) ||
           line_with_status(own->failure, error->status);
}

static bool may_be_disguised(const struct driver_error *error, const struct process_error *own)
{
    return error->status == STATUS_OUT_OF_MEMORY &&
           (is_cuda_library(error->by) ||
            (own && has_match(own->failure->full_text, hidden_out_of_memory_pattern)));
}

/* For a program whose error gives no status: true if that error could follow from this call. It
 * could if it names the library that made the call, or if the program loaded nothing afterwards. */
static bool could_lead_to_failure(const struct driver_error *error, const struct process_error *own)
{
    if (!own || own->failure->topic == TOPIC_UNSPECIFIED)
        return !error->has_later_load;
    const struct failure *failure = own->failure;
    if (!failure->type && !own->messages.count && denies_context(error))
        return !error->has_later_load;
    if (failure->topic < TOPIC_GPU || own->messages.count)
        return false;
    if (failure->library && same_component(failure->library, error->by))
        return true;
    return !error->has_later_load && (!failure->library || may_be_disguised(error, own));
}

/* For a process that failed: the last error that it names, or else the last unexpected one if that
 * fits its failure. A bug in a kernel is the program's own, and does not count. Failing those, an
 * error that it survived but that kept it off the GPU: no context, or no code for the GPU. */
struct decisive_error decisive_driver_error(const struct process_group *group,
                                            const struct process_error *own)
{
    const struct driver_error *named = NULL, *last = last_unexpected_driver_error(group);
    bool has_failed = run_failed(group) && ended_badly(group->ending) && !was_stopped(group);
    EACH (error, group->driver_errors)
        if (has_failed && is_named(error, group, own) &&
            (!named || is_routine(named) || !is_routine(error)))
            named = error;
    if (named && !cuda_status(named->status)->is_kernel_bug)
        return (struct decisive_error){named, .match = MATCH_MAIN_LINE};
    if (!named && last && has_failed && !cuda_status(last->status)->is_kernel_bug &&
        could_lead_to_failure(last, own))
        return (struct decisive_error){last, MATCH_TOPIC,
                                       .is_disguised = may_be_disguised(last, own)};
    const struct driver_error *denial = last_error(group, denies_context);
    if (denial)
        return (struct decisive_error){denial, MATCH_NONE, .is_disguised = true,
                                       .denies_context = true};
    return (struct decisive_error){last_error(group, shows_lack_of_code), .match = MATCH_NONE};
}
