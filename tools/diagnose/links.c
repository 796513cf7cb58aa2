#include "diagnose/links.h"

#include "diagnose/conflicts.h"
#include "diagnose/fates.h"
#include "diagnose/questions.h"
#include "diagnose/telling.h"

bool was_made_good(const struct symptom *symptom)
{
    return !symptom->fate && symptom->fault &&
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
    return cuda_status(told->status)->is_of_device_code;
}

/* By what the error is about, where it names no fault. */
static bool fits(const struct symptom *symptom, const struct heard *heard)
{
    const struct failure *failure = heard->failure;
    bool is_kernel_file = symptom->kind == SYMPTOM_CODE && !is_cuda_tool(symptom->subject);
    if (is_kernel_file && has_logged_lack_of_code(symptom->group))
        return false; /* the driver has said which file it was */
    if (heard->messages.count)
        return ANY(told, heard->messages,
                   is_of_library(symptom, told->subject) ||
                       (is_kernel_file && is_lack_of_code(told)) ||
                       (symptom->kind == SYMPTOM_FILE && (told->kind & SYMPTOM_UNBOUND) &&
                        same_component(told->fault->requester->name, symptom->subject)));
    bool is_of_driver = comes_with_driver(symptom->subject) || symptom->step;
    switch (failure->topic) {
    case TOPIC_CUDA:
        /* A library that answered with an error is not one that was missing. */
        if (symptom->fault && same_component(failure->library, symptom->subject))
            return !loaded_library(symptom->group, library_stem(symptom->subject));
        return is_of_driver || is_of_library(symptom, failure->library);
    case TOPIC_GPU:
        return is_of_driver || is_of_library(symptom, failure->library) ||
               (symptom->fault && concerns_cuda(symptom->fault, symptom->request)) ||
               (symptom->kind == SYMPTOM_CODE && !symptom->group->hears_driver);
    case TOPIC_LOADING:
        return symptom->fate == FATE_FATAL || symptom->kind == SYMPTOM_LOOKUP;
    case TOPIC_MUTE:
        return symptom->fate == FATE_FATAL && is_of_driver;
    default:
        return false;
    }
}

static enum link link_to(struct symptom *symptom, const struct heard *heard)
{
    const struct failure *failure = heard->failure;
    if (was_made_good(symptom) || !may_have_failed(symptom->group))
        return LINK_NONE;
    const char *line = line_with_word(failure->text, need_of(symptom));
    if (!line && symptom->kind == SYMPTOM_DRIVER && symptom->status)
        line = or_else(line_with_status(failure, symptom->status),
                       line_with_word(failure->text, "cuInit"));
    if (line) {
        symptom->quote = line;
        return LINK_NAMED;
    }
    /* Plain words that came before the last ones may be about something that was survived. */
    line = or_else(line_naming(symptom, failure->passage),
                   symptom->fate ? line_missing_extension(symptom, failure) : NULL);
    if (!line && symptom->kind == SYMPTOM_PIN)
        line = line_with_conflict(symptom->conflict, failure);
    if (line && (failure->type || symptom->fate >= FATE_UNKNOWN)) {
        symptom->quote = line;
        return LINK_MENTIONED;
    }
    if (failure->topic == TOPIC_MUTE && !failure->type && !heard->messages.count)
        return LINK_ORDER;
    if (!symptom->fate || !fits(symptom, heard))
        return LINK_NONE;
    symptom->quote = heard->messages.count || failure->topic == TOPIC_MUTE ? NULL : failure->clue;
    return LINK_FITS;
}

static enum fate fate_without_link(const struct symptom *symptom)
{
    const struct request *init = driver_init(symptom->group);
    if (symptom->fault)
        return fate_if_survived(symptom->fault, symptom->request);
    bool has_worked = symptom->kind == SYMPTOM_DRIVER && symptom->may_be_fine && init;
    return has_worked || symptom->kind == SYMPTOM_LOOKUP ? FATE_HARMLESS : FATE_SURVIVED;
}

static enum fate fate_with_link(const struct symptom *symptom)
{
    if (symptom->link == LINK_NAMED)
        return FATE_FATAL;
    if (symptom->link == LINK_NONE) {
        enum fate most = fate_without_link(symptom);
        return symptom->fate < most ? symptom->fate : most;
    }
    bool stays = symptom->fate >= FATE_UNKNOWN || symptom->link == LINK_ORDER ||
                 (symptom->link == LINK_FITS && symptom->fate < FATE_SURVIVED) ||
                 (symptom->fault && symptom->fault->is_lazy);
    return stays ? symptom->fate : FATE_UNKNOWN;
}

void link_to_failures(const struct hearing *hearing, symptom_list symptoms)
{
    const struct process_group *group = NULL;
    bool is_judged = false;
    for (size_t i = 0; i < symptoms.count; i++) {
        struct symptom *symptom = symptoms.items[i];
        if (symptom->group != group)
            is_judged = is_judged_by_words(hearing, group = symptom->group);
        const struct heard *own = cause_in(hearing, group);
        if (!is_judged) {
            symptom->link = symptom->driver_error ? symptom->link : LINK_ORDER;
            continue;
        }
        if (!own || !symptom->driver_error) { /* else telling_error has weighed the words */
            symptom->link = LINK_NONE;
            EACH (heard, hearing->causes)
                if (!symptom->link && (!own || heard == own))
                    symptom->link = link_to(symptom, heard);
            EACH (heard, hearing->bystanders)
                if (!symptom->link && heard->group == group && heard->failure->passage)
                    symptom->link = link_to(symptom, heard);
        }
        symptom->fate = fate_with_link(symptom);
    }
}
