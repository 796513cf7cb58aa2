/* The file is there, and cannot be loaded. */
#include "diagnose/installing.h"
#include "diagnose/proposals.h"
#include "diagnose/rules.h"
#include "diagnose/wording.h"

#include <signal.h>

static void say_file(struct finding *finding, const struct fault *fault)
{
    finding->culprit = fault->found->path;
    if (!fault->is_direct)
        say_need(finding, fault);
    say(finding, "file", "%s", library_text(fault->found));
    if (fault->kind == FAULT_REFUSED && fault->request_index)
        say(finding, "loader", "%s",
            or_else(loader_error(finding->group, fault), "it gave no reason"));
    else if (fault->found->detail)
        say(finding, "why", "%s", fault->found->detail);
}

/* True if there is a good copy to use in its place. */
static bool offer_good_copy(struct finding *finding, const struct fault *fault)
{
    const struct library *good = strchr(fault->name, '/') ? NULL : best_copy(fault);
    copy_list copies = {0};
    if (!good)
        return false;
    say(finding, "better", "%s", library_text(PUSH(copies, good)));
    if (fault->kind == FAULT_BAD_FILE)
        propose_replacing(finding, fault->found, good);
    else
        propose_reaching(finding, copies);
    return true;
}

static bool is_damaged(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return fault->name && fault->found &&
           (fault->kind == FAULT_BAD_FILE ||
            (fault->kind == FAULT_NOT_FOUND && fault->found->state == FILE_LINK_LOOP));
}

static void explain_damaged(struct finding *finding, const struct fault *fault)
{
    const struct library *file = fault->found;
    headline(finding, "%s cannot be loaded: %s", base_name(fault->name),
             until(or_else(file->detail, "it is damaged"), ":"));
    say_file(finding, fault);
    if (file->state == FILE_EMPTY && comes_with_driver(fault->name))
        say(finding, "note",
            "an empty driver file is a mount point left in an image that was committed with a GPU "
            "attached");
    if (offer_good_copy(finding, fault))
        advise(finding, NULL, "or delete the damaged file, which hides the good one");
    else if (comes_with_driver(fault->name))
        advise_getting_driver(finding, finding->group->machine);
    else
        advise(finding, reinstall_command(finding->group, FIRST(file->owners)), "%s",
               contains(file->detail, "LFS")
                   ? "fetch the real file, with git lfs pull"
                   : "fetch or copy the file again, keeping links as links");
}

static bool is_foreign(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    return fault->kind == FAULT_NOT_FOUND && fault->name && fault->found &&
           (fault->found->state == FILE_WRONG_CLASS || fault->found->state == FILE_WRONG_MACHINE);
}

static void explain_foreign(struct finding *finding, const struct fault *fault)
{
    headline(finding, "%s is for another architecture: %s", base_name(fault->name),
             fault->found->detail);
    say_file(finding, fault);
    offer_good_copy(finding, fault);
    advise(finding, NULL, "install the build of %s for this machine's architecture",
           library_title(fault->name));
}

static bool is_denied(const struct process_group *group, const struct fault *fault)
{
    (void)group;
    if (fault->kind != FAULT_NOT_FOUND || !fault->name || !fault->found ||
        fault->found->state != FILE_DENIED)
        return false;
    /* Behind a closed directory there may be nothing at all, so a copy in the open comes first. */
    return is_library_name(fault->found->closed_path) || !best_copy(fault);
}

static void explain_denied(struct finding *finding, const struct fault *fault)
{
    const char *closed = or_else(fault->found->closed_path, fault->found->path);
    bool is_file = is_library_name(closed);
    headline(finding,
             is_file ? "this user may not read %s"
                     : "this user may not enter a folder that is searched for %s",
             base_name(fault->name));
    say_file(finding, fault);
    if (!is_file)
        say(finding, "note", "whether the library is inside cannot be seen from outside");
    finding->culprit = closed;
    offer_good_copy(finding, fault);
    advise(finding, format("sudo chmod %s %s", is_file ? "a+r" : "a+rx", shell_word(closed)),
           "open it to this user, or join its group");
}

const struct fault_rule file_rules[] = {
    {"damaged-file", is_damaged, explain_damaged, NULL},
    {"wrong-architecture", is_foreign, explain_foreign, NULL},
    {"permission-denied", is_denied, explain_denied, NULL},
    {0},
};

static bool refused_with(const struct process_group *group, const struct fault *fault,
                         const char *text)
{
    return fault->kind == FAULT_REFUSED && fault->found &&
           contains(loader_error(group, fault), text);
}

static bool could_not_map(const struct process_group *group, const struct fault *fault)
{
    bool was_at_start = fault->kind == FAULT_REFUSED && fault->found && !fault->request_index;
    return was_at_start || refused_with(group, fault, "failed to map segment") ||
           refused_with(group, fault, "cannot map zero-fill") ||
           refused_with(group, fault, "Cannot allocate memory");
}

static bool lies_on_noexec_mount(const struct process_group *group, const struct fault *fault)
{
    return could_not_map(group, fault) && fault->found->is_on_noexec_mount;
}

static void explain_noexec(struct finding *finding, const struct fault *fault)
{
    headline(finding, "%s is on a file system that is mounted noexec", fault->found->name);
    say_file(finding, fault);
    advise(finding, NULL,
           "move it to a file system that allows execution; if the program writes it there, set "
           "TMPDIR, XDG_CACHE_HOME or its own cache variable");
}

static bool hit_address_limit(const struct process_group *group, const struct fault *fault)
{
    return could_not_map(group, fault) && group->address_limit;
}

static void explain_address_limit(struct finding *finding, const struct fault *fault)
{
    headline(finding, "the address space is limited to %ld MB, too little to map %s",
             finding->group->address_limit >> 20, fault->found->name);
    say_file(finding, fault);
    advise(finding, "ulimit -v unlimited",
           "lift the limit; under a scheduler, ask for more virtual memory");
}

static bool needs_executable_stack(const struct process_group *group, const struct fault *fault)
{
    return refused_with(group, fault, "executable stack");
}

static void explain_executable_stack(struct finding *finding, const struct fault *fault)
{
    headline(finding, "%s asks for an executable stack, which this system refuses",
             fault->found->name);
    say_file(finding, fault);
    say(finding, "why",
        "glibc 2.41 and later refuse it in dlopen, as do some SELinux policies; this is glibc %s",
        or_else(finding->group->machine->glibc, "of an unknown version"));
    advise(finding, format("patchelf --clear-execstack %s", shell_word(fault->found->path)),
           "upgrade to a release built without the flag, or clear it");
}

static bool lacks_static_tls(const struct process_group *group, const struct fault *fault)
{
    return refused_with(group, fault, "static TLS");
}

static void explain_static_tls(struct finding *finding, const struct fault *fault)
{
    headline(finding,
             "%s needs static thread-local storage, and too little is left once the program runs",
             fault->found->name);
    say_file(finding, fault);
    propose_preloading(finding, fault->found);
}

static const struct library *interposer_in(const struct process_group *group)
{
    EACH (library, group->libraries)
        if (library->wraps_dlopen)
            return library;
    return NULL;
}

static bool lost_its_caller(const struct process_group *group, const struct fault *fault)
{
    return fault->kind == FAULT_REFUSED && fault->found && fault->is_direct &&
           interposer_in(group) && matches_any(fault->found->rule, "runpath rpath path") &&
           contains(or_else(loader_error(group, fault), "No such file"), "No such file");
}

static void explain_interposer(struct finding *finding, const struct fault *fault)
{
    const struct library *interposer = interposer_in(finding->group);
    finding->culprit = interposer->path;
    bool is_preloaded = equal(interposer->rule, "preload");
    headline(finding, "the %s %s wraps dlopen, which hides the search path of %s",
             is_preloaded ? "preloaded" : "linked", interposer->name,
             base_name(fault->requester->path));
    say_need(finding, fault);
    say(finding, "found", "%s, through %s", fault->found->path,
        rule_text(fault->found->rule, 0, fault->requester->path));
    say(finding, "why",
        "the loader takes RUNPATH from the caller of dlopen, and the caller is now %s",
        interposer->path);
    if (is_preloaded) {
        propose_dropping(finding, interposer);
        return;
    }
    copy_list copies = {0};
    PUSH(copies, fault->found);
    propose_reaching(finding, copies);
    advise(finding, NULL, "link the program with --disable-new-dtags, which gives it an RPATH");
}

static bool died_in_load(const struct process_group *group, const struct fault *fault)
{
    return fault->kind == FAULT_REFUSED && fault->found &&
           group->requests.items[fault->request_index]->never_returned;
}

static void explain_death_in_load(struct finding *finding, const struct fault *fault)
{
    headline(finding, "the program died of signal %ld while it was loading %s",
             finding->group->ending.number, fault->found->name);
    say(finding, "file", "%s", library_text(fault->found));
    say(finding, "why",
        "every library and symbol was found, so the start-up code of this file or of a dependency "
        "is the likely place");
    advise(finding, NULL,
           finding->group->ending.number == SIGILL
               ? "use a build for this processor; the signal means an instruction that it lacks, "
                 "such as AVX"
               : "run the program under gdb, whose backtrace names the library");
}

const struct fault_rule refusal_rules[] = {
    {"noexec-mount", lies_on_noexec_mount, explain_noexec, NULL},
    {"address-space-limit", hit_address_limit, explain_address_limit, NULL},
    {"executable-stack", needs_executable_stack, explain_executable_stack, NULL},
    {"static-tls", lacks_static_tls, explain_static_tls, NULL},
    {"unexplained", died_in_load, explain_death_in_load, NULL},
    {"foreign-interposer", lost_its_caller, explain_interposer, NULL},
    {0},
};
