/* Compares the symptoms of a trace with the error that the run failed with. */
#include "diagnose/impact/impact.h"

#include "base/pattern.h"
#include "diagnose/impact/by_itself.h"
#include "query/conflicts.h"
#include "query/driver_errors.h"
#include "query/process.h"
#include "query/symptoms.h"

bool was_found_later(const struct symptom *symptom)
{
    return symptom->evidence.by_itself.level == IMPACT_HARMLESS && symptom->fault &&
           (symptom->fault->was_run_later || has_loaded_other_copy(symptom));
}

/* The error's main line, if that names what is missing or what the driver returned. */
static const char *matching_main_line(const struct symptom *symptom, const struct failure *failure)
{
    if (symptom->kind != SYMPTOM_DRIVER || !symptom->status)
        return line_with_word(failure->text, missing_name(symptom));
    return or_else(line_with_status(failure, symptom->status),
                   line_with_word(failure->text, "cuInit"));
}

/* The program checked whether the package has its native code, in a statement or a message that
 * names the package. */
static const char *line_that_checks(const char *package, const struct failure *failure)
{
    return FIND(line, split(failure->full_text, "\n"),
                !contains(line, "-packages/") && line_with_word(line, package) &&
                    has_match(line, feature_check_pattern));
}

/* A package may hide the error of its extension module, and then fail for the lack of it. */
static const char *line_about_extension(const char *path, const struct failure *failure)
{
    if (!contains(path, "/"))
        return NULL;
    const char *package = until(after(path, "-packages/"), "/."),
               *module = until(base_name(path), ".");
    if (!package)
        return strlen(module) > 3 ? line_with_word(failure->text, module) : NULL;
    if (has_string(failure->importing, package))
        return failure->text;
    const char *line = or_else(line_with_word(failure->text, format("%s::", package)),
                               line_with_word(failure->text, module));
    return line ?: line_that_checks(package, failure);
}

/* Any line of the error that names what is missing, the file that failed, or the conflict. */
static const char *matching_other_line(const struct symptom *symptom, const struct failure *failure)
{
    if (symptom->kind == SYMPTOM_REQUIREMENT)
        return line_with_conflict(symptom->conflict, failure);
    const char *line = line_with_word(failure->full_text, missing_name(symptom));
    if (line || !symptom->fault)
        return line;
    const struct request *request = symptom->request;
    line = line_with_word(failure->full_text, or_else(request->error, base_name(request->name)));
    /* PyTorch lacks an operator, and the extension that has its namespace did not load. */
    const char *namespace = first_capture(failure->text, unknown_operator_pattern, "namespace");
    if (!line && namespace && (symptom->kind & SYMPTOM_UNDEFINED) &&
        contains(after(request->name, "-packages/"), namespace))
        return failure->text;
    if (line || symptom->evidence.by_itself.level == IMPACT_HARMLESS)
        return line;
    return line_about_extension(request->name, failure);
}

static bool involves_library(const struct symptom *symptom, const char *library)
{
    return same_component(library, symptom->subject) ||
           (symptom->fault && same_component(library, symptom->fault->requester->name));
}

static bool fits_message(const struct symptom *symptom, const struct symptom *message)
{
    if (involves_library(symptom, message->subject))
        return true;
    if (symptom->kind == SYMPTOM_DEVICE_CODE)
        return !is_cuda_tool(symptom->subject) &&
               cuda_status(message->status)->is_device_code_error;
    return symptom->kind == SYMPTOM_LIBRARY_IN_USE && (message->kind & SYMPTOM_UNDEFINED) &&
           same_component(message->fault->requester->name, symptom->subject);
}

/* For an error that names no fault: true if the symptom could produce an error on that topic. */
static bool fits_topic(const struct symptom *symptom, const struct process_error *error)
{
    const struct failure *failure = error->failure;
    if (symptom->kind == SYMPTOM_DEVICE_CODE && !is_cuda_tool(symptom->subject) &&
        has_logged_lack_of_code(symptom->group))
        return false; /* the driver has said which file lacks code */
    if (error->messages.count)
        return ANY(message, error->messages, fits_message(symptom, message));
    bool is_about_driver = comes_with_driver(symptom->subject) || symptom->step,
         came_last = symptom->evidence.by_itself.level == IMPACT_FATAL;
    switch (failure->topic) {
    case TOPIC_CUDA:
        /* A library that returned an error is not one that was missing. */
        if (symptom->fault && same_component(failure->library, symptom->subject))
            return !loaded_library(symptom->group, library_stem(symptom->subject));
        return is_about_driver || involves_library(symptom, failure->library);
    case TOPIC_GPU:
        return is_about_driver || involves_library(symptom, failure->library) ||
               (symptom->fault && concerns_cuda(symptom->fault, symptom->request)) ||
               (symptom->kind == SYMPTOM_DEVICE_CODE && !symptom->group->has_driver_log);
    case TOPIC_LOADING:
        return came_last || symptom->kind == SYMPTOM_DRIVER_LOOKUP;
    case TOPIC_UNSPECIFIED:
        return came_last && is_about_driver;
    default:
        return false;
    }
}

struct match {
    enum error_match kind;
    const char *line; /* of the error, to quote; may be NULL */
};

/* Tries each kind of match, the strongest first. */
static struct match match_error(const struct symptom *symptom, const struct process_error *error)
{
    const struct failure *failure = error->failure;
    const enum impact_level level = symptom->evidence.by_itself.level;
    if (was_found_later(symptom) || !may_have_failed(symptom->group))
        return (struct match){.kind = MATCH_NONE};
    const char *line = matching_main_line(symptom, failure);
    if (line)
        return (struct match){MATCH_MAIN_LINE, line};
    /* Outside a traceback, earlier lines may describe an error that the program recovered from. */
    if ((failure->type || level >= IMPACT_MAYBE_FATAL) &&
        (line = matching_other_line(symptom, failure)))
        return (struct match){MATCH_OTHER_LINE, line};
    if (failure->topic == TOPIC_UNSPECIFIED && !failure->type && !error->messages.count)
        return (struct match){.kind = MATCH_ORDER_ONLY};
    if (level == IMPACT_HARMLESS || !fits_topic(symptom, error))
        return (struct match){.kind = MATCH_NONE};
    bool has_line_on_topic = !error->messages.count && failure->topic != TOPIC_UNSPECIFIED;
    return (struct match){MATCH_TOPIC, has_line_on_topic ? failure->topic_line : NULL};
}

/* A process whose own error ended the run is compared with that alone. Any other is compared with
 * each error that ended the run, and then with its own. */
static struct match match_any_error(const struct symptom *symptom, const struct run_errors *errors)
{
    const struct process_error *own = fatal_error_of(errors, symptom->group);
    if (own)
        return match_error(symptom, own);
    struct match match = {.kind = MATCH_NONE};
    EACH (error, errors->fatal)
        if (match.kind == MATCH_NONE)
            match = match_error(symptom, error);
    EACH (error, errors->secondary)
        if (match.kind == MATCH_NONE && error->group == symptom->group && error->failure->full_text)
            match = match_error(symptom, error);
    return match;
}

static bool is_named_failed_load(const struct symptom *symptom)
{
    return symptom->fault && symptom->evidence.error_match >= MATCH_OTHER_LINE;
}

/* If a vague error names one failed load, other loads no longer match it by its topic alone. */
static void prefer_named_loads(const struct run_errors *errors, symptom_list symptoms)
{
    symptom_list named = FILTER(each, symptoms, is_named_failed_load(each));
    EACH (symptom, symptoms) {
        if (symptom->evidence.error_match != MATCH_TOPIC || !symptom->fault ||
            !ANY(each, named, each->group == symptom->group))
            continue;
        const struct process_error *error = fatal_error_of(errors, symptom->group);
        if (error && !error->messages.count &&
            (error->failure->topic == TOPIC_LOADING ||
             error->failure->topic == TOPIC_UNSPECIFIED)) {
            symptom->evidence.error_match = MATCH_NONE;
            symptom->quote = NULL;
        }
    }
}

void match_symptoms_to_errors(const struct run_errors *errors, symptom_list symptoms)
{
    const struct process_group *group = NULL;
    bool has_error = false;
    EACH (symptom, symptoms) {
        if (symptom->group != group) {
            group = symptom->group;
            has_error = has_error_to_match(errors, group);
        }
        if (symptom->driver_error && (!has_error || fatal_error_of(errors, group)))
            continue; /* decisive_driver_error has compared it with the process's own ending */
        struct match match = {.kind = MATCH_ORDER_ONLY};
        if (has_error && !(symptom->kind & SYMPTOM_WITHOUT_ERROR))
            match = match_any_error(symptom, errors);
        symptom->evidence.error_match = match.kind;
        symptom->quote = or_else(match.line, symptom->quote);
    }
    prefer_named_loads(errors, symptoms);
}
