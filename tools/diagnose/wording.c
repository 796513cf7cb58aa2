#include "diagnose/wording.h"

#include "base/demangle.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"

#define MOST_COPIES_SHOWN 4

const char *library_text(const struct library *library)
{
    const char *text =
        library->version ? format("%s  %s", library->path, library->version) : library->path;
    return package_text(library) ? format("%s  (%s)", text, package_text(library)) : text;
}

const char *rule_text(const char *rule, long entry, const char *requester)
{
    static const char *const phrases[][2] = {{"cache", "ld.so.cache"},
                                             {"default", "the default folders"},
                                             {"path", "an explicit path"},
                                             {"preload", "LD_PRELOAD"},
                                             {"framework", "what its framework loads first"}};
    EACH_ROW (phrase, phrases)
        if (equal(rule, (*phrase)[0]))
            return (*phrase)[1];
    if (equal(rule, "ld_library_path"))
        return format("LD_LIBRARY_PATH entry %ld", entry);
    if (equal(rule, "runpath"))
        return format("the RUNPATH of %s", requester ? library_title(requester) : "its user");
    return equal(rule, "rpath") ? "RPATH" : "a route that was not seen";
}

const char *need_text(const struct fault *fault)
{
    if (fault->symbol)
        return demangle(fault->symbol);
    return fault->version ? format("version %s", fault->version)
                          : or_else(fault->name, "a library");
}

void say_need(struct finding *finding, const struct fault *fault)
{
    const char *text = need_text(fault);
    /* __nvJitLinkComplete_12_4 */
    string_list parts = split(after(fault->symbol, "__nvJitLink"), "_");
    if (parts.count == 3)
        text = format("%s (nvJitLink %s.%s or newer)", text, parts.items[1], parts.items[2]);
    long others = fault->symbol_count - (fault->symbol != NULL);
    if (others > 0)
        text = format("%s, and %ld %ssymbol%s", text, others, fault->symbol ? "more " : "",
                      others > 1 ? "s" : "");
    say(finding, "needs", "%s",
        finding->libraries.count > 1 && !fault->symbol && !fault->version
            ? join(finding->libraries, ", ")
            : text);
    bool is_stand_in = equal(fault->requester->name, "cudatrace"); /* for a program, under check */
    if (!is_stand_in && (!fault->is_direct || !strchr(or_else(fault->name, "/"), '/')))
        say(finding, "from", "%s", library_text(fault->requester));
    if (fault->is_lazy)
        say(finding, "note",
            "the symbol is bound lazily: its first call ends the program, with status 127");
}

void say_search(struct finding *finding, const struct fault *fault)
{
    string_list places = {0};
    EACH (step, fault->steps) {
        if (equal(step->rule, "ld_library_path"))
            add_unique(&places, "LD_LIBRARY_PATH");
        else if (!equal(step->rule, "path"))
            add_unique(&places, rule_text(step->rule, step->entry, fault->requester->path));
    }
    if (places.count)
        say(finding, "searched", "%s", join_prose(places));
}

static const char *why_no_help(const struct fault *fault, const struct library *copy)
{
    if (copy->state != FILE_OK)
        return or_else(copy->detail, "it cannot be loaded");
    if (copy->is_stub)
        return "a stub, for linking only";
    if (copy->would_do)
        return copy->rule ? "would do, but comes later in the search"
                          : "would do, but is not searched";
    if (copy->soname && !equal(copy->soname, base_name(fault->name)))
        return equal(copy->name, base_name(fault->name)) ? format("really %s", copy->soname)
                                                         : "another version";
    return "lacks what is needed";
}

void say_other_copies(struct finding *finding, const struct fault *fault,
                      const struct library *chosen)
{
    size_t shown = 0;
    EACH (copy, fault->copies)
        if (copy != chosen && !(fault->found && equal(copy->path, fault->found->path)) &&
            shown++ < MOST_COPIES_SHOWN)
            say(finding, "other", "%s: %s", library_text(copy), why_no_help(fault, copy));
}

const struct framework *framework_of(const struct process_group *group, const struct fault *fault)
{
    const struct framework_kind *kind = framework_owning_path(fault->requester->path);
    kind = kind ? kind : framework_owning_path(group->requests.items[fault->request_index]->name);
    for (size_t i = 0; kind && group->python && i < group->python->frameworks.count; i++)
        if (equal(group->python->frameworks.items[i]->title, kind->title))
            return group->python->frameworks.items[i];
    return NULL;
}

void say_framework_build(struct finding *finding, const struct fault *fault)
{
    const struct framework *framework = framework_of(finding->group, fault);
    struct release_range range = cuda_releases_of(fault->name);
    /* Someone may have built it for another release than the published one; the file knows. */
    bool agrees = framework && (!range.first ||
                                (leading_number(framework->cuda) >= leading_number(range.first) &&
                                 leading_number(framework->cuda) <= leading_number(range.last)));
    if (framework && framework->cuda && agrees)
        say(finding, "built", "%s %s was built for CUDA %s%s%s", framework->title,
            framework->version, framework->cuda, framework->cudnn ? " and cuDNN " : "",
            or_else(framework->cudnn, ""));
}

const struct library *best_copy(const struct fault *fault)
{
    const struct library *unsafe = NULL;
    EACH (copy, fault->copies) {
        if (!copy->would_do || !equal(copy->name, base_name(fault->name)))
            continue;
        if (!copy->is_replaceable)
            return copy;
        unsafe = unsafe ? unsafe : copy;
    }
    return unsafe;
}

const struct library *copy_missed_by(const struct fault *fault, const char *near_miss)
{
    EACH (copy, fault->copies)
        if (copy->would_do && equal(copy->near_miss, near_miss) && equal(copy->name, fault->name))
            return copy;
    return NULL;
}

const char *loader_error(const struct process_group *group, const struct fault *fault)
{
    return group->requests.items[fault->request_index]->error;
}
