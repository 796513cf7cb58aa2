#include "log/symptoms.h"

#include "base/pattern.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "log/scan.h"

static const struct framework_kind *framework_in(const char *text)
{
    for (const struct framework_kind *kind = framework_kinds;
         kind < framework_kinds + framework_kind_count; kind++)
        if (contains(text, format("%s/", kind->module)) ||
            contains(text, format("import %s", kind->module)))
            return kind;
    return NULL;
}

static struct process_group *group_of_scan(const struct scan *scan,
                                           const struct process_group *traced)
{
    struct machine *machine =
        traced ? arena_copy(traced->machine, sizeof *machine) : NEW(struct machine, 0);
    const struct framework_kind *framework = scan->mentions.count ? framework_in(scan->flat) : NULL;
    struct process_group *group = NEW(struct process_group, .is_unread = true, .machine = machine,
                                      .python = traced ? traced->python : NULL,
                                      .framework_in_log = framework ? framework->title : NULL);
    EACH (mention, scan->mentions) {
        machine->module_version =
            or_else(machine->module_version, map_get(&mention->captures, "driver"));
        group->nvcc_in_log = or_else(group->nvcc_in_log, map_get(&mention->captures, "nvcc"));
    }
    return group;
}

static const char *filled(const char *text, const struct map *captures)
{
    const char *name = first_capture(text, "\\{(?<name>\\w+)}", "name");
    if (!name)
        return text;
    const char *rest = after(text, format("{%s}", name));
    return format("%.*s%s%s", (int)(strlen(text) - strlen(rest) - strlen(name) - 2), text,
                  or_else(map_get(captures, name), "?"), filled(rest, captures));
}

/* The library that should have had a symbol, where its version or its name tells. */
static const char *provider_named_by(const char *symbol, const char *version)
{
    const struct cuda_library *family = cuda_library_known_for(symbol);
    if (is_library_name(version))
        return version;
    return family ? usual_name_of(family) : NULL;
}

static void add_fault(struct symptom *symptom, const struct map *captures)
{
    static const struct request unknown_request;
    const char *user = map_get(captures, "user"), *symbol = map_get(captures, "symbol"),
               *version = map_get(captures, "version");
    symptom->subject = or_else(symptom->subject, provider_named_by(symbol, version));
    symptom->request = &unknown_request;
    symptom->fault = NEW(
        struct fault, .name = symptom->subject, .symbol = symbol, .version = version,
        .is_direct = !user,
        .requester = NEW(struct library, base_name(or_else(user, "the program")), .path = user));
}

static bool is_known_plugin(const struct symptom *symptom)
{
    const struct framework_kind *framework = framework_titled(symptom->group->framework_in_log);
    const char *user = framework ? format("/%s/", framework->module) : "";
    return symptom->kind == SYMPTOM_NOT_FOUND &&
           optionality_of(symptom->subject, user, false) == OPTIONAL_PLUGIN;
}

static struct symptom *symptom_of(const struct mention *mention, struct process_group *group)
{
    const struct message *message = mention->message;
    const struct cuda_status *status = cuda_status(message->status);
    const char *path = map_get(&mention->captures, "library");
    const char *name = or_else(path, filled(message->library, &mention->captures));
    struct symptom *symptom =
        NEW(struct symptom, message->shows, .group = group, group->machine, .is_unread = true,
            .status = message->status, .is_disguised = message->is_disguise, .quote = mention->text,
            .path = path);
    if (name || status->is_of_driver)
        symptom->subject = base_name(or_else(name, DRIVER_SONAME));
    if (!(symptom->kind & (SYMPTOM_STATUS | SYMPTOM_COMPLAINT)))
        add_fault(symptom, &mention->captures);
    symptom->message = message = is_known_plugin(symptom) ? &optional_miss : message;
    symptom->summary = filled(message->summary, &mention->captures);
    symptom->suspects = message->suspects.causes[0] ? message->suspects : status->suspects;
    return symptom;
}

static enum fate fate_of(const struct symptom *symptom, enum tone tone, bool has_fatal)
{
    if (symptom->message->is_harmless)
        return FATE_MINOR;
    if (tone != TONE_WARNING)
        return tone == TONE_FATAL ? FATE_FATAL : FATE_UNKNOWN;
    if (symptom->kind == SYMPTOM_NOT_FOUND && !is_cuda_library(symptom->subject))
        return FATE_MINOR;
    /* Frameworks only warn as they fall back to the CPU, and that may be why the log was pasted. */
    return symptom->kind == SYMPTOM_NO_SYMBOL || has_fatal ? FATE_SURVIVED : FATE_UNKNOWN;
}

static symptom_list symptoms_in(struct scan scan, struct process_group *group)
{
    symptom_list symptoms = {0};
    bool has_fatal =
        ANY(said, scan.mentions,
            said->tone == TONE_FATAL && said->message->shows && !said->message->is_harmless);
    EACH (mention, scan.mentions) {
        struct symptom *symptom = mention->message->shows ? symptom_of(mention, group) : NULL;
        if (symptom && (symptom->kind != SYMPTOM_NOT_FOUND || is_library_name(symptom->subject) ||
                        mention->tone == TONE_FATAL))
            PUSH(symptoms, symptom)->fate = fate_of(symptom, mention->tone, has_fatal);
    }
    return symptoms;
}

struct process_group *group_of_log(const char *log, const struct process_group *traced)
{
    struct scan scan = scan_log(log);
    return group_of_scan(&scan, traced);
}

symptom_list symptoms_in_log(const char *log, const struct process_group *traced)
{
    struct scan scan = scan_log(log);
    return symptoms_in(scan, group_of_scan(&scan, traced));
}

symptom_list symptoms_in_output(const char *output, struct process_group *group)
{
    return output ? symptoms_in(scan_log(output), group) : (symptom_list){0};
}
