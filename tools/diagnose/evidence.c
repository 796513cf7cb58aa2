#include "diagnose/evidence.h"

#include "diagnose/rules.h"
#include "fix/modules.h"

#define MOST_QUOTES 3

static void show_failed_call(struct finding *finding, const struct symptom *symptom)
{
    const struct driver_error *error = symptom->driver_error;
    bool called_init = driver_init(symptom->group) ||
                       ANY(each, symptom->group->driver_errors, equal(each->call, "cuInit"));
    if (error) {
        const struct library *caller = library_at(finding->group, error->by);
        add_evidence(finding, "driver", "%s%s", driver_error_text(error),
                     error->count > 1 ? format(", %ld times", error->count) : "");
        if (error->kernel || error->reason)
            add_evidence(finding, error->kernel ? "kernel" : "reason", "%s",
                         shortened_line(or_else(error->kernel, error->reason)));
        if (error->by)
            add_evidence(finding, "from", "%s", caller ? library_text(caller) : error->by);
    } else if (symptom->step) {
        add_evidence(finding, "result", "%s", symptom->step->detail);
    } else if (symptom->status && symptom->kind == SYMPTOM_DRIVER) {
        add_evidence(finding, "cuInit", "returned %s%s", cuda_status_text(symptom->status),
                     called_init ? "" : ", when cudatrace called it");
    }
}

void show_need(struct finding *finding, const struct symptom *symptom)
{
    const struct fault *fault = symptom->fault;
    show_failed_call(finding, symptom);
    if (symptom->symbol)
        add_evidence(finding, "needs", "%s, the last function that the program looked up",
                     symptom->symbol);
    if (!fault || (symptom->kind == SYMPTOM_NO_TOOL && !is_cuda_tool(symptom->subject)))
        return;
    const char *text = need_text(fault), *linker = nvjitlink_release_of(fault->symbol);
    if (linker)
        text = format("%s (nvJitLink %s or newer)", text, linker);
    long others = symptom->symbol_count - (fault->symbol ? 1 : 0);
    if (others > 0)
        text = format("%s, and %ld %ssymbol%s", text, others, fault->symbol ? "more " : "",
                      others > 1 ? "s" : "");
    if (finding->libraries.count > 1 && !fault->symbol && !fault->version)
        text = join(finding->libraries, ", ");
    add_evidence(finding, "needs", "%s", text);
    /* Under check, cudatrace itself takes the place of the program. */
    bool is_cudatrace = equal(fault->requester->name, "cudatrace");
    if (fault->requester->path && !is_cudatrace &&
        (!fault->is_direct || !strchr(or_else(fault->name, "/"), '/')))
        show_file(finding, "from", fault->requester);
    if (fault->is_lazy)
        add_evidence(
            finding, "note",
            "the symbol is bound lazily: its first call ends the program, with status 127");
}

void prepend_need(struct finding *finding)
{
    evidence_list rest = finding->evidence;
    finding->evidence = (evidence_list){0};
    show_need(finding, finding->symptoms.items[0]);
    EACH (symptom, finding->symptoms)
        if (symptom->status)
            show_need(finding, symptom);
    PUSH_ALL(finding->evidence, rest);
}

void show_culprit(struct finding *finding, const char *label, const struct library *file)
{
    if (file) {
        finding->culprit = file->path;
        show_file(finding, label, file);
    }
}

void show_links(struct finding *finding, const struct symptom *symptom)
{
    string_list needs = symptom->fault->requester->needs;
    add_evidence(finding, "links", "%s", needs.count ? join(needs, ", ") : "no library at all");
}

void show_search(struct finding *finding, const struct symptom *symptom)
{
    const struct fault *fault = symptom->fault;
    string_list places = {0};
    EACH (step, fault->steps)
        if (step->rule == SEARCH_LD_LIBRARY_PATH)
            add_unique(&places, "LD_LIBRARY_PATH");
        else if (step->rule != SEARCH_EXPLICIT_PATH)
            add_unique(&places, rule_text(step->rule, step->entry, fault->requester->path));
    if (places.count)
        add_evidence(finding, "searched", "%s", join_prose(places));
}

static const char *why_not_used(const struct symptom *symptom, const struct library *copy)
{
    if (copy->state != FILE_OK)
        return or_else(copy->detail, "it cannot be loaded");
    if (copy->is_stub)
        return "a stub, for linking only";
    if (copy->is_suitable)
        return copy->rule ? "suitable, but later in the search"
                          : "suitable, but its directory is not searched";
    if (copy->soname && !equal(copy->soname, base_name(symptom->subject)))
        return equal(copy->name, base_name(symptom->subject)) ? format("really %s", copy->soname)
                                                              : "another version";
    return "lacks what is needed";
}

void show_other_copies(struct finding *finding, const struct symptom *symptom,
                       const struct library *chosen)
{
    size_t shown = 0;
    EACH (copy, symptom->copies)
        if (copy != chosen && !(symptom->file && equal(copy->path, symptom->file->path)) &&
            shown++ < MOST_FILES_SHOWN)
            add_typed_evidence(finding, EVIDENCE_REJECTED_COPY, "other", "%s: %s",
                               library_text(copy), why_not_used(symptom, copy));
}

void show_framework_build(struct finding *finding, const struct symptom *symptom)
{
    const struct framework *framework = framework_of_symptom(symptom);
    struct release_range range = cuda_releases_of(symptom->subject);
    /* A framework that was built from source may be for another CUDA than the published build. The
     * soname that it asks for shows that. */
    int major = framework ? leading_number(framework->cuda) : 0;
    bool agrees = major >= leading_number(range.first) && major <= leading_number(range.last);
    if (framework && framework->cuda && (!range.first || agrees))
        add_evidence(finding, "built", "%s %s was built for CUDA %s%s", framework->title,
                     framework->version, framework->cuda,
                     if_known(" and cuDNN ", framework->cudnn, ""));
}

void show_shadowing(struct finding *finding, const struct symptom *symptom,
                    const struct library *better)
{
    const struct library *winner = symptom->file;
    const char *winning_rule = found_through_text(winner);
    const char *title = library_title(winner->name), *user = library_title(finding->needed_by);
    if (symptom->fault && symptom->fault->is_direct)
        user = "the program";
    else if (equal(user, title))
        user = base_name(finding->needed_by);
    bool is_older = !winner->version || !better->version ||
                    compare_versions(winner->version, better->version) < 0;
    const char *place = winner->rule == SEARCH_LD_LIBRARY_PATH ? "on LD_LIBRARY_PATH"
                                                               : format("from %s", winning_rule);
    headline(finding, "%s %s %s hides the one that %s needs", is_older ? "an older" : "another",
             title + (starts_with(title, "the ") ? strlen("the ") : 0), place, user);
    show_culprit(finding, "loaded", winner);
    add_evidence(finding, "why", "%s %s before %s", winning_rule,
                 winner->rule == SEARCH_PRELOAD ? "is loaded" : "is searched",
                 rule_text(better->rule, better->entry, finding->needed_by));
    offer_better(finding, winner, better);
}

static void show_context_of_load(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = finding->group;
    const char *path = symptom->fault->requester->path, *site = site_packages_of(path),
               *library_path = variable_of(group->variables, "LD_LIBRARY_PATH");
    if (site && group->python && contains(path, "/.local/lib/") &&
        !has_string(group->python->sites, site) && finding->cause != CAUSE_SHADOWED_PACKAGE)
        add_evidence(finding, "note",
                     "%s comes from the user site, outside this environment; PYTHONNOUSERSITE=1 "
                     "makes Python ignore it",
                     base_name(path));
    const struct override *override = override_of(group->overrides, "LD_LIBRARY_PATH");
    if (override)
        add_evidence(finding, "note", "%s changed LD_LIBRARY_PATH for this process, from %s to %s",
                     override->by, or_else(override->original, "unset"),
                     or_else(library_path, "unset"));
    if (symptom->kind == SYMPTOM_NOT_FOUND && variable_of(group->variables, "SUDO_USER") &&
        !library_path)
        add_evidence(finding, "note",
                     "this ran under sudo, which drops LD_LIBRARY_PATH; pass it on with sudo env "
                     "LD_LIBRARY_PATH=... COMMAND");
}

/* No error message ties the symptom to the failure. A process that cannot start, or that dies
 * inside a load, needs none. */
static bool is_blamed_by_order_alone(const struct symptom *symptom)
{
    return symptom->evidence.error_match == MATCH_ORDER_ONLY &&
           symptom->impact >= IMPACT_MAYBE_FATAL && !symptom->step &&
           !(symptom->fault && symptom->request->name &&
             (!symptom->fault->request_index || symptom->fault->is_lazy ||
              symptom->request->never_returned));
}

/* A program's message may say that the driver is too old, and not which driver that is. */
static void show_installed_driver(struct finding *finding)
{
    const char *version = installed_driver_version(finding->group);
    if (finding->cause == CAUSE_DRIVER_TOO_OLD && version && !contains(finding->summary, version) &&
        !ANY(line, finding->evidence, equal(line->label, "driver")))
        add_evidence(finding, "driver", "the machine has driver %s", version);
}

void show_context(struct finding *finding)
{
    const struct symptom *first = finding->symptoms.items[0];
    const char *script = finding->group->activation_script;
    size_t quotes = 0;
    show_installed_driver(finding);
    EACH (symptom, finding->symptoms)
        if (symptom->quote && quotes++ < MOST_QUOTES)
            add_typed_evidence(finding, EVIDENCE_QUOTE, "log", "%s",
                               shortened_line(symptom->quote));
    if (script && first->file && first->file->rule == SEARCH_LD_LIBRARY_PATH)
        add_evidence(finding, "note",
                     "%s sets LD_LIBRARY_PATH each time the environment is activated", script);
    const char *path = or_else(finding->culprit, first->file ? first->file->path : NULL);
    const struct environment_module *module = module_with(finding->group, path);
    if (module && module->is_loaded)
        add_evidence(finding, "module", "%s is loaded, and puts %s on the path", module->name,
                     directory_of(path));
    if (first->fault && first->request->name)
        show_context_of_load(finding, first);
    if (ANY(symptom, finding->symptoms, is_blamed_by_order_alone(symptom)) &&
        !ANY(symptom, finding->symptoms, is_tied_to_error(symptom)))
        add_evidence(finding, "note",
                     "no recorded error gives a reason, so only the order of events links this to "
                     "the failure");
}

void show_tool(struct finding *finding, const char *label, const struct library *tool)
{
    if (!tool)
        return;
    show_file(finding, label, tool);
    if (tool->rule == SEARCH_TOOL_ON_PATH)
        add_evidence(finding, "why", "it is the first %s on PATH, in entry %ld", tool->name,
                     tool->entry);
    else if (tool->rule == SEARCH_TOOL_IN_PACKAGE)
        add_evidence(finding, "why", "it comes with a Python package");
    else if (tool->variable)
        add_evidence(finding, "why", "%s points at it", tool->variable);
    else
        add_evidence(finding, "why", "no variable selects it; the program chose this path itself");
}

void show_requirement(struct finding *finding, const struct dependency *need)
{
    add_evidence(finding, "pin", "%s asks for %s; %s is installed", distribution_text(need->by),
                 specification_of(need), need->installed->version);
}

void add_reinstall(struct finding *finding, struct fix *fix, const struct fix *other)
{
    if (!use_same_package_manager(fix, other))
        return;
    const char *package = FIRST(other->packages.reinstall);
    if (package && !has_string(fix->packages.reinstall, package)) {
        add_evidence(finding, "also", "%s", package);
        merge_package_change(&fix->packages, &other->packages);
    }
}
