/* A library is not found, though a good copy is on disk. */
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"
#include "knowledge/frameworks.h"

static bool is_missed(const struct fault *fault)
{
    return fault->kind == FAULT_NOT_FOUND && fault->name && !strchr(fault->name, '/');
}

static bool always(const struct process_group *group, const struct fault *first,
                   const struct fault *other)
{
    (void)group, (void)first, (void)other;
    return true;
}

static copy_list best_copies(struct finding *finding)
{
    copy_list copies = {0};
    EACH (fault, finding->faults) {
        const struct library *copy = best_copy(fault);
        /* One toolkit's directory is better than a file from each of two. */
        EACH (chosen, copies)
            EACH (other, fault->copies)
                if (other->would_do && equal(other->name, fault->name) &&
                    equal(directory_of(other->path), directory_of(chosen->path)))
                    copy = other;
        if (copy && !CONTAINS(copies, copy))
            say(finding, "found", "%s", library_text(PUSH(copies, copy)));
    }
    return copies;
}

static bool is_secure_execution(const struct process_group *group, const struct fault *fault)
{
    return group->is_secure && is_missed(fault) && copy_missed_by(fault, "secure");
}

static void explain_secure_execution(struct finding *finding, const struct fault *fault)
{
    const char *directory = directory_of(copy_missed_by(fault, "secure")->path);
    finding->culprit = finding->group->program;
    headline(
        finding,
        "%s is setuid or has file capabilities, so the loader ignores LD_LIBRARY_PATH and $ORIGIN",
        base_name(finding->culprit));
    say_need(finding, fault);
    best_copies(finding);
    advise(
        finding,
        format("printf '%%s\\n' %s | sudo tee /etc/ld.so.conf.d/cuda-extra.conf && sudo ldconfig",
               shell_quote(directory)),
        "make the folder known to the system, or link the program with an absolute RUNPATH; "
        "exporting the variable again changes nothing");
}

static bool is_set_too_late(const struct process_group *group, const struct fault *fault)
{
    return is_missed(fault) && copy_missed_by(fault, "late") &&
           group->requests.items[fault->request_index]->setting;
}

static void explain_set_too_late(struct finding *finding, const struct fault *fault)
{
    copy_list copies = {0};
    headline(finding, "the program set LD_LIBRARY_PATH after it had started, and the loader reads "
                      "it only at the start");
    say_need(finding, fault);
    say(finding, "start", "LD_LIBRARY_PATH was %s",
        or_else(variable_of(finding->group->variables, "LD_LIBRARY_PATH"), "unset"));
    say(finding, "later", "LD_LIBRARY_PATH became %s",
        finding->group->requests.items[fault->request_index]->setting);
    EACH (each, finding->faults)
        say(finding, "found", "%s", library_text(PUSH(copies, copy_missed_by(each, "late"))));
    propose_reaching(finding, copies);
    advise(finding, NULL,
           "set the variable before the program starts; os.environ and setenv reach only its "
           "children");
}

static bool is_malformed(const struct process_group *group, const struct fault *fault)
{
    const struct library *copy = is_missed(fault) ? copy_missed_by(fault, "malformed") : NULL;
    return copy && (size_t)copy->entry - 1 < entries_of(group, "LD_LIBRARY_PATH").count;
}

static const char *flaw_of(const struct process_group *group, const char *entry,
                           const char *directory)
{
    static const char *const flaws[][2] = {{"*[\"']*", "has quotes in it"},
                                           {"*$*", "has a variable that was never expanded"},
                                           {"*~*", "has a ~ that was never expanded"},
                                           {"*,/*", "has a comma where a colon belongs"}};
    EACH_ROW (flaw, flaws)
        if (matches_any(entry, (*flaw)[0]))
            return (*flaw)[1];
    if (is_library_name(entry))
        return "names a file, not its folder";
    if (*entry != '/' && equal(collapse_path(absolute_path(group->directory, entry)), directory))
        return "is relative, and the program had changed its working folder";
    if (equal(format("/%s", entry), directory))
        return "lacks its first slash";
    return "is not the folder's exact name";
}

static void explain_malformed(struct finding *finding, const struct fault *first)
{
    string_list entries = entries_of(finding->group, "LD_LIBRARY_PATH"),
                written = entries_of(finding->group, "LD_LIBRARY_PATH"), paths = {0};
    bool is_safe = true;
    say_need(finding, first);
    EACH (fault, finding->faults) {
        const struct library *copy = copy_missed_by(fault, "malformed");
        const char *entry = written.items[copy->entry - 1];
        if (fault == first)
            headline(finding, "LD_LIBRARY_PATH entry %ld %s", copy->entry,
                     flaw_of(finding->group, entry, directory_of(copy->path)));
        say(finding, "entry", "%s", entry);
        say(finding, "found", "%s", library_text(copy));
        entries.items[copy->entry - 1] = directory_of(PUSH(paths, copy->path));
        is_safe &= is_safe_to_offer(finding, copy);
    }
    /* Quotes around the whole value leave one at each end. */
    for (size_t i = 0; i < entries.count; i++)
        if (strchr(variable_of(finding->group->variables, "LD_LIBRARY_PATH"), '"'))
            entries.items[i] = replace_all(entries.items[i], "\"", "");
    if (is_safe)
        propose(finding, "LD_LIBRARY_PATH", join(entries, ":"), "correct that entry")->expected =
            paths;
}

static bool has_stale_cache(const struct process_group *group, const struct fault *fault)
{
    const struct library *copy = is_missed(fault) ? best_copy(fault) : NULL;
    (void)group;
    return copy && copy->is_configured && !copy->rule && equal(copy->soname, fault->name);
}

static void explain_stale_cache(struct finding *finding, const struct fault *fault)
{
    headline(finding, "%s is in a folder that ld.so.conf names, but ld.so.cache is out of date",
             fault->name);
    finding->culprit = "/etc/ld.so.cache";
    say_need(finding, fault);
    propose_reaching(finding, best_copies(finding));
    advise(finding, "sudo ldconfig", "rebuild the cache");
    finding->prefers_own_fix = true;
}

/* The file itself, where the name that was asked for is absent or dangling. */
static const struct library *unlinked_copy(const struct fault *fault)
{
    const struct library *elsewhere = NULL;
    const char *name = base_name(fault->name);
    EACH (copy, fault->copies) {
        bool is_there = strchr(fault->name, '/') ? equal(directory_of(copy->path),
                                                         directory_of(collapse_path(fault->name)))
                                                 : copy->rule != NULL;
        if (copy->would_do && !equal(copy->name, name) && is_there)
            return copy;
        if (copy->would_do && !equal(copy->name, name) && !elsewhere)
            elsewhere = copy;
    }
    return best_copy(fault) || strchr(fault->name, '/') ? NULL : elsewhere;
}

static bool lacks_link(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return fault->kind == FAULT_NOT_FOUND && fault->name && unlinked_copy(fault);
}

static void explain_missing_link(struct finding *finding, const struct fault *fault)
{
    const struct library *copy = unlinked_copy(fault);
    const char *name = base_name(fault->name), *link = path_join(directory_of(copy->path), name);
    finding->culprit = link;
    headline(finding, "%s is installed, but the link named %s is %s", copy->name, name,
             fault->found ? "broken" : "missing");
    say_need(finding, fault);
    if (fault->found)
        say(finding, "link", "%s: %s", fault->found->path, fault->found->detail);
    say(finding, "found", "%s", library_text(copy));
    say_other_copies(finding, fault, copy);
    if (!strchr(fault->name, '/'))
        propose_link(finding, name, copy);
    bool is_systems = matches_any(link, "/usr/* /lib* /opt/*");
    if (copy->is_replaceable)
        return;
    advise(finding,
           format("%sln -sfn %s %s%s", is_systems ? "sudo " : "", shell_word(copy->name),
                  shell_word(link), is_systems ? " && sudo ldconfig" : ""),
           "make the link%s",
           copy->rule || is_systems || strchr(fault->name, '/')
               ? ""
               : ", and add its folder to LD_LIBRARY_PATH");
    finding->prefers_own_fix = copy->rule && !is_systems;
}

static bool is_off_path(const struct process_group *group, const struct fault *fault)
{
    const struct library *copy = is_missed(fault) ? best_copy(fault) : NULL;
    /* A compat driver is no use without a kernel module, and is not what a machine with one lacks.
     */
    return copy && !(comes_with_driver(fault->name) && is_compat_driver(copy) &&
                     !group->machine->module_version);
}

static bool shares_directory_or_load(const struct process_group *group, const struct fault *first,
                                     const struct fault *other)
{
    return equal(group->requests.items[first->request_index]->name,
                 group->requests.items[other->request_index]->name) ||
           equal(directory_of(best_copy(first)->path), directory_of(best_copy(other)->path)) ||
           (is_cuda_library(first->name) && is_cuda_library(other->name) && first->is_direct &&
            other->is_direct);
}

static void explain_off_path(struct finding *finding, const struct fault *fault)
{
    size_t others = finding->libraries.count - 1;
    headline(finding, "%s%s installed, but not where %s looks", fault->name,
             others ? format(" and %zu more are", others) : " is",
             fault->is_direct ? "the program" : base_name(fault->requester->path));
    say_need(finding, fault);
    say_framework_build(finding, fault);
    say_search(finding, fault);
    copy_list copies = best_copies(finding);
    finding->culprit = best_copy(fault)->path;
    say_other_copies(finding, fault, best_copy(fault));
    propose_reaching(finding, copies);
    const struct framework_kind *framework = framework_with_library(fault->name);
    if (framework)
        advise(finding, NULL, "import %s before the extension; that loads %s", framework->module,
               fault->name);
}

const struct fault_rule search_rules[] = {
    {"secure-execution", is_secure_execution, explain_secure_execution, always},
    {"path-set-too-late", is_set_too_late, explain_set_too_late, always},
    {"malformed-search-path", is_malformed, explain_malformed, always},
    {"stale-ld-cache", has_stale_cache, explain_stale_cache, always},
    {"missing-link", lacks_link, explain_missing_link, NULL},
    {"not-on-path", is_off_path, explain_off_path, shares_directory_or_load},
    {0},
};
