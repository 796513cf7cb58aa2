/* A symbol or a symbol version is missing. The loader blames the victim; these name the culprit. */
#include "base/demangle.h"
#include "diagnose/installing.h"
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/frameworks.h"
#include "knowledge/releases.h"

#define RULE(name)                                                                                 \
    static bool name(const struct process_group *group __attribute__((unused)),                    \
                     const struct fault *fault)

static bool is_unbound(const struct fault *fault)
{
    return (fault->kind == FAULT_NO_SYMBOL || fault->kind == FAULT_NO_VERSION) && fault->name;
}

/* The library that is in scope, and should have had it. */
static const struct library *provider(const struct fault *fault)
{
    return is_unbound(fault) && !fault->provider_is_out_of_scope ? fault->found : NULL;
}

static void say_provider(struct finding *finding, const struct fault *fault)
{
    finding->culprit = fault->found->path;
    say_need(finding, fault);
    say(finding, "loaded", "%s", library_text(fault->found));
}

RULE(needs_newer_glibc)
{
    return is_unbound(fault) && matches_any(fault->version, "GLIBC_[2-9]* GLIBC_ABI_*");
}

static bool both_need_glibc(const struct process_group *group, const struct fault *first,
                            const struct fault *other)
{
    return needs_newer_glibc(group, first) && needs_newer_glibc(group, other);
}

static void explain_old_glibc(struct finding *finding, const struct fault *fault)
{
    headline(finding, "%s was built for a newer system: it needs %s, and this one has glibc %s",
             base_name(fault->requester->path), fault->version,
             or_else(finding->group->machine->glibc, "of an older version"));
    say_need(finding, fault);
    finding->culprit = fault->requester->path;
    advise(finding, NULL,
           "use a build made for an older system, build it here, or run in a newer image; never "
           "replace glibc by hand");
}

RULE(bound_to_stub)
{
    return provider(fault) && fault->found->is_stub;
}

static void explain_bound_to_stub(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_stub(finding, fault->found, fault->copies);
}

RULE(bound_to_renamed)
{
    return provider(fault) && is_renamed(fault->found);
}

static void explain_bound_to_renamed(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_renaming(finding, fault->found, fault->copies);
}

RULE(bound_to_stale_compat)
{
    return provider(fault) && is_driver_library(fault->name) &&
           is_stale_compat(group, fault->found);
}

static void explain_bound_to_compat(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_compat(finding, fault->found, fault->copies);
}

/* The copy that the requester's own search would reach first, had the name been free. */
RULE(is_taken)
{
    const struct library *better =
        provider(fault) && fault->provider_was_reused ? best_copy(fault) : NULL;
    if (!better || equal(fault->found->rule, "preload"))
        return false;
    /* A path entry that comes before the better copy would have won this search as well. */
    bool would_win_again =
        equal(fault->found->rule, "ld_library_path") && !equal(better->rule, "rpath") &&
        !(equal(better->rule, "ld_library_path") && better->entry < fault->found->entry);
    return !would_win_again && (better->rule || !matches_any(fault->found->rule, "cache default"));
}

static void explain_taken(struct finding *finding, const struct fault *fault)
{
    const struct library *better = best_copy(fault),
                         *holder = fault->found->needed_by
                                       ? library_at(finding->group, fault->found->needed_by)
                                       : NULL;
    const char *first =
        equal(fault->found->rule, "path") ? "the program" : base_name(fault->found->needed_by);
    headline(finding, "%s had already loaded an older %s, and a process can hold only one", first,
             fault->name);
    say_provider(finding, fault);
    say(finding, "by", "%s, through %s",
        holder ? library_text(holder) : or_else(fault->found->needed_by, "the program"),
        rule_text(fault->found->rule, fault->found->entry, fault->found->needed_by));
    say(finding, "better", "%s", library_text(better));
    propose_preloading(finding, better);
    advise(finding, NULL, "make both use one version of %s; until then, load %s first",
           library_title(fault->name), base_name(fault->requester->path));
}

RULE(is_shadowed)
{
    return provider(fault) && best_copy(fault) && best_copy(fault)->rule;
}

void explain_shadowing(struct finding *finding, const struct library *winner,
                       const struct library *better)
{
    const char *route = rule_text(winner->rule, winner->entry, winner->needed_by);
    const char *title = library_title(winner->name), *user = library_title(finding->needed_by);
    if (finding->faults.count && finding->faults.items[0]->is_direct)
        user = "the program";
    else if (equal(user, title))
        user = base_name(finding->needed_by);
    bool is_older = !winner->version || !better->version ||
                    compare_versions(winner->version, better->version) < 0;
    finding->culprit = winner->path;
    headline(finding, "%s %s %s %s hides the one that %s needs", is_older ? "an older" : "another",
             title + (starts_with(title, "the ") ? strlen("the ") : 0),
             equal(winner->rule, "ld_library_path") ? "on" : "from",
             equal(winner->rule, "ld_library_path") ? "LD_LIBRARY_PATH" : route, user);
    say(finding, "loaded", "%s", library_text(winner));
    say(finding, "why", "%s %s before %s", route,
        equal(winner->rule, "preload") ? "is loaded" : "is searched",
        rule_text(better->rule, better->entry, finding->needed_by));
    say(finding, "better", "%s", library_text(better));
    propose_replacing(finding, winner, better);
}

static void explain_shadowed(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_shadowing(finding, fault->found, best_copy(fault));
    say_other_copies(finding, fault, best_copy(fault));
}

static bool shadowed_from_same_directory(const struct process_group *group,
                                         const struct fault *first, const struct fault *other)
{
    (void)group;
    return equal(first->name, other->name) ||
           (equal(first->found->rule, "ld_library_path") &&
            equal(directory_of(first->found->path), directory_of(other->found->path)));
}

/* The driver in scope, or with none in scope, the one that a correct link would have got. */
static const struct library *driver_lacking(const struct fault *fault)
{
    if (!is_unbound(fault) || !is_driver_library(fault->name) ||
        !release_of_driver_symbol(or_else(fault->symbol, "")))
        return provider(fault) && is_driver_library(fault->name) ? fault->found : NULL;
    EACH (copy, fault->copies)
        if (!fault->found && !best_copy(fault) && copy->rule && copy->state == FILE_OK &&
            !copy->is_stub)
            return copy;
    return provider(fault);
}

RULE(has_old_driver)
{
    return driver_lacking(fault) != NULL;
}

static void explain_symbol_from_newer_driver(struct finding *finding, const struct fault *fault)
{
    say_need(finding, fault);
    explain_old_driver(finding, driver_lacking(fault),
                       release_of_driver_symbol(or_else(fault->symbol, "")), false);
    if (fault->symbol && !release_of_driver_symbol(fault->symbol))
        say(finding, "note",
            "no driver that cudatrace knows has this function; it is a very new one, or else the "
            "file's own and missing from its build");
    if (best_copy(fault) && fault->found && !is_compat_driver(best_copy(fault))) {
        say(finding, "better", "%s", library_text(best_copy(fault)));
        propose_replacing(finding, fault->found, best_copy(fault));
    }
}

RULE(is_underlinked)
{
    return is_unbound(fault) && fault->provider_is_out_of_scope;
}

/* A copy for the CUDA that the process uses, or else one in its environment, or else any. */
static const struct library *fitting_copy(const struct process_group *group,
                                          const struct fault *fault)
{
    int major = leading_number(cuda_in_use(group, fault->requester)), best_fit = -1;
    const struct library *best = NULL;
    EACH (copy, fault->copies) {
        int fit = 2 * (major && cuda_major_of(or_else(copy->soname, copy->name)) == major) +
                  (copy->owners.count && matches_any(copy->owners.items[0]->manager, "pip conda"));
        if (copy->would_do && fit > best_fit)
            best = copy, best_fit = fit;
    }
    return best;
}

static void explain_underlinked(struct finding *finding, const struct fault *fault)
{
    const struct library *owner = fault->found ? fault->found : fitting_copy(finding->group, fault);
    const char *name = owner ? or_else(owner->soname, owner->name) : fault->name,
               *stem = library_stem(name);
    finding->culprit = fault->requester->path;
    finding->library = name;
    headline(finding, "%s uses %s, but was not linked to %s", base_name(fault->requester->path),
             need_text(fault), name);
    say_need(finding, fault);
    say(finding, "links", "%s",
        fault->requester->needs.count ? join(fault->requester->needs, ", ") : "no library at all");
    if (owner)
        say(finding, "has it", "%s", library_text(owner));
    else
        say(finding, "note",
            "no installed copy of %s has it, so that library must be installed as well", name);
    const char *release = release_of_driver_symbol(or_else(fault->symbol, ""));
    if (release && owner)
        say(finding, "note",
            "the function came with CUDA %s, and this driver has it; a newer driver would change "
            "nothing",
            release);
    if (owner)
        propose_preloading(finding, owner);
    advise(finding, NULL,
           "relink it with -l%s after its object files; with --as-needed, a library named before "
           "them is dropped",
           stem + (starts_with(stem, "lib") ? 3 : 0));
}

RULE(has_other_abi)
{
    return provider(fault) && differ_only_in_abi(fault->symbol, fault->nearest);
}

static void explain_other_abi(struct finding *finding, const struct fault *fault)
{
    int provided = contains(fault->nearest, "cxx11");
    headline(finding, "%s and %s were built with different C++ string ABIs",
             base_name(fault->requester->path), fault->name);
    say_provider(finding, fault);
    say(finding, "nearest", "%s", demangle(fault->nearest));
    finding->culprit = fault->requester->path;
    advise(finding, NULL,
           "install the build of %s for %s's ABI, or rebuild it with -D_GLIBCXX_USE_CXX11_ABI=%d",
           base_name(fault->requester->path), fault->name, provided);
}

static const struct framework_kind *framework_lacking(const struct fault *fault)
{
    const struct framework_kind *kind =
        provider(fault) ? framework_with_library(fault->name) : NULL;
    if (!kind && provider(fault) && !is_cuda_library(fault->name))
        kind = framework_owning_path(fault->found->path);
    if (!kind && fault->kind == FAULT_NO_SYMBOL)
        kind = framework_with_symbol(demangled_name(fault->symbol));
    return kind;
}

RULE(is_stale_extension)
{
    return framework_lacking(fault) && !best_copy(fault);
}

static bool same_extension(const struct process_group *group, const struct fault *first,
                           const struct fault *other)
{
    (void)group;
    return equal(first->requester->path, other->requester->path);
}

static void explain_stale_extension(struct finding *finding, const struct fault *fault)
{
    const char *title = framework_lacking(fault)->title;
    headline(finding, "%s was built for another version of %s", base_name(fault->requester->path),
             title);
    if (fault->found)
        say_provider(finding, fault);
    else
        say_need(finding, fault);
    if (fault->nearest)
        say(finding, "nearest", "%s", demangle(fault->nearest));
    finding->culprit = fault->requester->path;
    advise_rebuilding(finding, fault->requester, title);
}

RULE(mixes_one_set)
{
    const struct cuda_library *user = cuda_library_named(fault->requester->name),
                              *used = cuda_library_named(fault->name);
    return provider(fault) && user && used && user->set && equal(user->set, used->set);
}

static void explain_mixed_set(struct finding *finding, const struct fault *fault)
{
    const char *set = cuda_library_named(fault->name)->set;
    headline(finding, "%s and %s are from different releases of %s", fault->requester->name,
             fault->name, set);
    say_provider(finding, fault);
    if (best_copy(fault)) {
        say(finding, "better", "%s", library_text(best_copy(fault)));
        propose_replacing(finding, fault->found, best_copy(fault));
    }
    advise(finding, reinstall_command(finding->group, FIRST(fault->requester->owners)),
           "keep one complete set of %s, from one package, and remove the other files", set);
}

RULE(has_old_provider)
{
    return provider(fault) != NULL;
}

static void explain_old_provider(struct finding *finding, const struct fault *fault)
{
    string_list parts = split(after(fault->symbol, "__nvJitLink"), "_");
    headline(finding, "%s is too old for %s: it lacks %s", library_title(fault->name),
             fault->is_direct ? "the program" : library_title(fault->requester->path),
             need_text(fault));
    say_provider(finding, fault);
    say(finding, "route", "%s",
        rule_text(fault->found->rule, fault->found->entry, fault->found->needed_by));
    if (fault->nearest)
        say(finding, "nearest", "%s", demangle(fault->nearest));
    if (!fault->version && !is_cuda_library(fault->name) && !best_copy(fault))
        say(finding, "note",
            "no installed library has the symbol; %s is named as the dependency that fits it best",
            fault->name);
    if (fault->is_direct)
        say(finding, "note",
            "this was the program's last look-up before it failed; it is the cause only if the "
            "program's own error names that function");
    say_other_copies(finding, fault, NULL);
    if (best_copy(fault))
        propose_replacing(finding, fault->found, best_copy(fault));
    advise_upgrading(finding, fault->found,
                     parts.count == 3 ? format("%s.%s", parts.items[1], parts.items[2]) : NULL);
}

const struct fault_rule symbol_rules[] = {
    {"glibc-too-old", needs_newer_glibc, explain_old_glibc, both_need_glibc},
    {"stub-driver", bound_to_stub, explain_bound_to_stub, NULL},
    {"renamed-library", bound_to_renamed, explain_bound_to_renamed, NULL},
    {"compat-mismatch", bound_to_stale_compat, explain_bound_to_compat, NULL},
    {"already-loaded", is_taken, explain_taken, NULL},
    {"shadowed-library", is_shadowed, explain_shadowed, shadowed_from_same_directory},
    {"driver-too-old", has_old_driver, explain_symbol_from_newer_driver, NULL},
    {"underlinked", is_underlinked, explain_underlinked, NULL},
    {"cxx-abi-mismatch", has_other_abi, explain_other_abi, same_extension},
    {"stale-extension", is_stale_extension, explain_stale_extension, same_extension},
    {"mixed-family", mixes_one_set, explain_mixed_set, NULL},
    {"library-too-old", has_old_provider, explain_old_provider, NULL},
    {0},
};
