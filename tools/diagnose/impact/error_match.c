#include "diagnose/impact/error_match.h"

#include "diagnose/impact/failed_loads.h"
#include "diagnose/symptoms/from_packages.h"
#include "knowledge/libraries.h"
#include "query/driver_errors.h"
#include "query/process.h"
#include "query/symptoms.h"

bool was_made_good(const struct symptom *symptom)
{
    return !symptom->impact && symptom->fault &&
           (symptom->fault->was_run_later ||
            (symptom->kind == SYMPTOM_NOT_FOUND &&
             loaded_library(symptom->group, library_stem(symptom->subject))));
}

static const char *need_of(const struct symptom *symptom)
{
    if (!symptom->fault)
        return is_cuda_tool(symptom->subject) ? base_name(symptom->subject) : symptom->symbol;
    return or_else(symptom->fault->symbol,
                   or_else(symptom->fault->version, base_name(symptom->subject)));
}

/* The line of the text that names what the symptom is about. */
static const char *line_naming(const struct symptom *symptom, const char *text)
{
    const char *line = line_with_word(text, need_of(symptom));
    if (line || !symptom->fault)
        return line;
    return symptom->request->error ? line_with_word(text, symptom->request->error)
                                   : line_with_word(text, base_name(symptom->request->name));
}

/* A package swallows the error of its extension, and then fails for the lack of it. */
static const char *line_missing_extension(const struct symptom *symptom,
                                          const struct failure *failure)
{
    const char *path = symptom->fault ? symptom->request->name : NULL;
    if (!contains(path, "/"))
        return NULL;
    const char *package = until(after(path, "-packages/"), "/.");
    if (package && has_string(failure->importing, package))
        return failure->text;
    const char *module = until(base_name(path), ".");
    return or_else(package ? line_with_word(failure->text, format("%s::", package)) : NULL,
                   package || strlen(module) > 3 ? line_with_word(failure->text, module) : NULL);
}

static bool is_of_library(const struct symptom *symptom, const char *library)
{
    return library &&
           (same_component(library, symptom->subject) ||
            (symptom->fault && same_component(library, symptom->fault->requester->name)));
}

static bool is_lack_of_code(const struct symptom *told)
{
    return cuda_status(told->status)->is_device_code_error;
}

/* By what the error is about, where it names no fault. */
static bool fits(const struct symptom *symptom, const struct process_error *heard)
{
    const struct failure *failure = heard->failure;
    bool is_kernel_file = symptom->kind == SYMPTOM_DEVICE_CODE && !is_cuda_tool(symptom->subject);
    if (is_kernel_file && has_logged_lack_of_code(symptom->group))
        return false; /* the driver has said which file it was */
    if (heard->messages.count)
        return ANY(
            told, heard->messages,
            is_of_library(symptom, told->subject) || (is_kernel_file && is_lack_of_code(told)) ||
                (symptom->kind == SYMPTOM_LIBRARY_IN_USE && (told->kind & SYMPTOM_UNDEFINED) &&
                 same_component(told->fault->requester->name, symptom->subject)));
    bool is_driver_wide = comes_with_driver(symptom->subject) || symptom->step;
    switch (failure->topic) {
    case TOPIC_CUDA:
        /* A library that answered with an error is not one that was missing. */
        if (symptom->fault && same_component(failure->library, symptom->subject))
            return !loaded_library(symptom->group, library_stem(symptom->subject));
        return is_driver_wide || is_of_library(symptom, failure->library);
    case TOPIC_GPU:
        return is_driver_wide || is_of_library(symptom, failure->library) ||
               (symptom->fault && concerns_cuda(symptom->fault, symptom->request)) ||
               (symptom->kind == SYMPTOM_DEVICE_CODE && !symptom->group->has_driver_log);
    case TOPIC_LOADING:
        return symptom->impact == IMPACT_FATAL || symptom->kind == SYMPTOM_DRIVER_LOOKUP;
    case TOPIC_UNSPECIFIED:
        return symptom->impact == IMPACT_FATAL && is_driver_wide;
    default:
        return false;
    }
}

static enum error_match link_to(struct symptom *symptom, const struct process_error *heard)
{
    const struct failure *failure = heard->failure;
    if (was_made_good(symptom) || !may_have_failed(symptom->group))
        return MATCH_NONE;
    const char *line = line_with_word(failure->text, need_of(symptom));
    if (!line && symptom->kind == SYMPTOM_DRIVER && symptom->status)
        line = or_else(line_with_status(failure, symptom->status),
                       line_with_word(failure->text, "cuInit"));
    if (line) {
        symptom->quote = line;
        return MATCH_MAIN_LINE;
    }
    /* Plain words that came before the last ones may be about something that was survived. */
    line = or_else(line_naming(symptom, failure->full_text),
                   symptom->impact ? line_missing_extension(symptom, failure) : NULL);
    if (!line && symptom->kind == SYMPTOM_REQUIREMENT)
        line = line_with_conflict(symptom->conflict, failure);
    if (line && (failure->type || symptom->impact >= IMPACT_MAYBE_FATAL)) {
        symptom->quote = line;
        return MATCH_OTHER_LINE;
    }
    if (failure->topic == TOPIC_UNSPECIFIED && !failure->type && !heard->messages.count)
        return MATCH_ORDER_ONLY;
    if (!symptom->impact || !fits(symptom, heard))
        return MATCH_NONE;
    symptom->quote =
        heard->messages.count || failure->topic == TOPIC_UNSPECIFIED ? NULL : failure->topic_line;
    return MATCH_TOPIC;
}

static enum impact_level fate_without_link(const struct symptom *symptom)
{
    const struct request *init = driver_init(symptom->group);
    if (symptom->fault)
        return fate_if_survived(symptom->fault, symptom->request);
    bool has_worked = symptom->kind == SYMPTOM_DRIVER && symptom->may_be_fine && init;
    return has_worked || symptom->kind == SYMPTOM_DRIVER_LOOKUP ? IMPACT_HARMLESS : IMPACT_SURVIVED;
}

static enum impact_level fate_with_link(const struct symptom *symptom)
{
    if (symptom->error_match == MATCH_MAIN_LINE)
        return IMPACT_FATAL;
    if (symptom->error_match == MATCH_NONE) {
        enum impact_level most = fate_without_link(symptom);
        return symptom->impact < most ? symptom->impact : most;
    }
    bool stays = symptom->impact >= IMPACT_MAYBE_FATAL ||
                 symptom->error_match == MATCH_ORDER_ONLY ||
                 (symptom->error_match == MATCH_TOPIC && symptom->impact < IMPACT_SURVIVED) ||
                 (symptom->fault && symptom->fault->is_lazy);
    return stays ? symptom->impact : IMPACT_MAYBE_FATAL;
}

void link_to_failures(const struct run_errors *errors, symptom_list symptoms)
{
    const struct process_group *group = NULL;
    bool is_judged = false;
    for (size_t i = 0; i < symptoms.count; i++) {
        struct symptom *symptom = symptoms.items[i];
        if (symptom->group != group)
            is_judged = is_judged_by_words(errors, group = symptom->group);
        const struct process_error *own = cause_in(errors, group);
        if (!is_judged) {
            symptom->error_match = symptom->driver_error ? symptom->error_match : MATCH_ORDER_ONLY;
            continue;
        }
        if (!own || !symptom->driver_error) { /* else decisive_driver_error has weighed the words */
            symptom->error_match = MATCH_NONE;
            EACH (heard, errors->causes)
                if (!symptom->error_match && (!own || heard == own))
                    symptom->error_match = link_to(symptom, heard);
            EACH (heard, errors->bystanders)
                if (!symptom->error_match && heard->group == group && heard->failure->full_text)
                    symptom->error_match = link_to(symptom, heard);
        }
        symptom->impact = fate_with_link(symptom);
    }
}
