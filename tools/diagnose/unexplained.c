/* Writes the findings that no rule matched, such as those from a message in a log. */
#include "diagnose/select.h"

#include "diagnose/package_origin.h"
#include "diagnose/rules.h"
#include "fix/from_paste.h"
#include "fix/remedies.h"
#include "fix/restore_pins.h"
#include "knowledge/dlls.h"
#include "log/symptoms.h"
#include "model/names.h"
#include "query/paste.h"
#include "query/symptoms.h"

#include <signal.h>

static void describe_not_found_in_log(struct finding *finding, const struct symptom *symptom)
{
    const char *name = symptom->subject;
    if (comes_with_driver(soname_for(name))) {
        headline(finding,
                 "%s, which only the NVIDIA driver provides, is not visible to the program", name);
        finding->candidates.how_to_decide =
            "ldconfig -p | grep libcuda, run inside the program's own container or job";
        if (finding->cause == CAUSE_NO_DRIVER)
            add_evidence(finding, "note",
                         "if nvidia-smi works where the program ran, the driver is installed but "
                         "not on the library path (not-on-path)");
        return;
    }
    struct release_range range =
        release_wanted_by(MAP_TO_STRINGS(each, finding->libraries, soname_for(each)));
    const struct framework_kind *framework = framework_titled(symptom->group->framework_in_log);
    headline(finding,
             "%s%s%s was not found: either it is not installed, or it is not on the library path",
             join_prose(finding->libraries),
             range.first ? format(" (CUDA %s)", release_range_text(range)) : "",
             is_windows(symptom->machine) ? ", or a DLL that it needs," : "");
    struct release_range needing = framework_releases_for(framework, range.first);
    if (needing.first)
        add_evidence(finding, "built", "%s %s to %s need%s CUDA %s", framework->title,
                     needing.first, needing.last, equal(needing.first, needing.last) ? "s" : "",
                     release_range_text(range));
    if (symptom->group->nvcc_in_log)
        add_evidence(finding, "toolkit",
                     "the log shows nvcc %s, though another release may be installed beside it",
                     symptom->group->nvcc_in_log);
}

static void describe_undefined_in_log(struct finding *finding, const struct symptom *symptom)
{
    const struct fault *fault = symptom->fault;
    const char *release = release_of_driver_symbol(fault->symbol), *user = requester_name(symptom),
               *need = need_text(fault), *how_to_decide;

    if (symptom->kind == SYMPTOM_NO_VERSION) {
        headline(finding, "%s lacks %s, which %s needs", symptom->path, need, user);
        how_to_decide = "see whether a newer copy is installed, as conda's libstdc++ often is";
    } else if (fault->is_direct) {
        headline(finding, "the program looked for %s in %s, which does not have it", need,
                 symptom->path);
        how_to_decide = comes_with_driver(symptom->subject)
                            ? "if that file belongs to the installed driver, it is driver-too-old"
                            : "see whether a newer copy of that file is installed";
    } else if (release) {
        if (driver_cuda_version_in_log(symptom))
            headline(finding,
                     "the driver has %s, so %s is not linked to libcuda, or loads another copy",
                     need, user);
        else
            headline(finding,
                     "%s is undefined: the driver is older than CUDA %s, or %s was not linked to "
                     "libcuda",
                     need, release, user);
        how_to_decide = format("readelf -d %s | grep libcuda: no line means underlinked; "
                               "otherwise read the version in /proc/driver/nvidia/version",
                               shell_word(fault->requester->path));
    } else {
        const char *linker = nvjitlink_release_of(fault->symbol);
        headline(finding, "%s needs %s, and %s", user,
                 linker ? format("nvJitLink %s or newer", linker) : need,
                 symptom->subject ? format("the copy of %s that loaded does not have it",
                                           library_title(symptom->subject))
                                  : "no library that loaded has it");
        how_to_decide = "if it works with LD_LIBRARY_PATH unset, it is shadowed-library; if it "
                        "works when imported first, already-loaded";
    }
    finding->candidates.how_to_decide = how_to_decide;
    show_need(finding, symptom);
    if (release)
        add_evidence(finding, "symbol", "%s was added in CUDA %s%s", need, release,
                     if_known(" (driver ", driver_for_release(release), ")"));
}

static void describe_crash_in_load(struct finding *finding, const struct symptom *symptom)
{
    long signal = symptom->group->ending.number;
    headline(finding, "the program died of signal %ld while it was loading %s", signal,
             symptom->file->name);
    show_file(finding, "file", symptom->file);
    add_evidence(finding, "why",
                 "every library and symbol was found, so it probably crashed in the start-up code "
                 "of this file or of a dependency");
    advise(finding, NULL,
           signal == SIGILL ? "use a build for this processor; SIGILL means that the code uses an "
                              "instruction that it lacks, such as AVX"
                            : "run it with cudatrace run --backtrace, which names the library");
}

static void describe_failed_load(struct finding *finding, const struct symptom *symptom)
{
    if (count_suspects(&finding->candidates))
        headline(finding, "%s could not get %s, and the evidence fits more than one cause",
                 requester_name(symptom), need_text(symptom->fault));
    else if (symptom->kind & SYMPTOM_UNDEFINED)
        headline(finding, "%s needs %s, and no library found here has it", requester_name(symptom),
                 need_text(symptom->fault));
    else
        headline(finding, "%s failed to load, and the files as they are now do not show why",
                 base_name(symptom->subject));
    show_need(finding, symptom);
    if (symptom->fault->symbol) {
        show_links(finding, symptom);
        advise(finding, NULL,
               "find out which library or host program should define it, and in which version; if "
               "it is this file's own, a source file was left out of its build");
    }
}

static void describe_cuda_error(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct driver_error *error = symptom->driver_error;
    const char *library = symptom->failure ? symptom->failure->library : NULL;
    if (finding->cause == CAUSE_UNEXPLAINED)
        finding->culprit = NULL;
    if (error && finding->cause != CAUSE_UNEXPLAINED)
        headline(finding, "%s got error %s", base_name(or_else(error->by, "the program")),
                 cuda_status_text(error->status));
    else
        headline(finding, "%s, and cudatrace found no cause: %s",
                 !error && symptom->failure && symptom->failure->topic == TOPIC_GPU
                     ? "the program could not use the GPU"
                     : "a CUDA call failed",
                 symptom->quote || !error ? shortened_line(or_else(symptom->quote, ""))
                                          : driver_error_text(error));
    finding->needed_by = error ? error->by : NULL;
    show_need(finding, symptom);
    EACH (file, group->libraries)
        if (matches_any(library_stem(file->name), "libcuda libcudart") ||
            (library && same_component(library, file->name) &&
             !contains(library_stem(file->name), "_")))
            show_file(finding, "loaded", file);
    EACH (framework, frameworks_in(group))
        if (framework->is_used && framework->cuda)
            add_evidence(finding, "built", "%s %s was built for CUDA %s", framework->title,
                         framework->version, framework->cuda);
    if (finding->cause == CAUSE_UNEXPLAINED && !group->files_not_inspected)
        advise(finding, NULL,
               "run it again with cudatrace run --verify: if that passes, suspect the program's "
               "own call, which CUDA_LAUNCH_BLOCKING=1 helps to find");
}

static void describe_failed_step(struct finding *finding, const struct symptom *symptom)
{
    const char *step = verification_names[symptom->step->kind];
    finding->library = symptom->file ? symptom->file->name : step;
    headline(finding, "the %s step of the verification failed%s", step,
             finding->cause == CAUSE_NO_DRIVER ? ": no NVIDIA driver is installed" : "");
    show_need(finding, symptom);
    if (symptom->step->library)
        add_evidence(finding, "library", "%s", symptom->step->library);
}

/* Writes the headline and the evidence of what happened. */
static void describe(struct finding *finding, const struct symptom *symptom)
{
    if (symptom->summary) {
        headline(finding, "%s", symptom->summary);
    } else if (symptom->driver_error || symptom->kind == SYMPTOM_MESSAGE) {
        describe_cuda_error(finding, symptom);
    } else if (symptom->step) {
        describe_failed_step(finding, symptom);
    } else if (symptom->kind == SYMPTOM_DRIVER) {
        finding->culprit = NULL;
        headline(finding, "the driver would not start, and cudatrace found no cause");
        show_need(finding, symptom);
        show_file(finding, "driver", symptom->file);
        advise(finding, HOST_COMMAND("sudo dmesg | grep NVRM"), "read the kernel's log");
    } else if (symptom->kind == SYMPTOM_UNCHECKED) {
        headline(finding, "%s could not be checked: %s", symptom->subject,
                 symptom->file->unchecked_reason);
        show_file(finding, "file", symptom->file);
        advise(finding, NULL, "if the program uses this file, reinstall the package that has it");
    } else if (!symptom->fault) {
        headline(finding, "the log shows an error: %s", symptom->quote);
    } else if (symptom->files_not_inspected && symptom->kind == SYMPTOM_NOT_FOUND) {
        describe_not_found_in_log(finding, symptom);
    } else if (symptom->files_not_inspected && (symptom->kind & SYMPTOM_UNDEFINED)) {
        describe_undefined_in_log(finding, symptom);
    } else if (symptom->file && symptom->request->never_returned) {
        describe_crash_in_load(finding, symptom);
    } else {
        describe_failed_load(finding, symptom);
    }
}

/* The files were inspected, and the rules of several causes matched. */
static bool is_tie(const struct finding *finding, const struct symptom *symptom)
{
    return !symptom->files_not_inspected && count_suspects(&finding->candidates);
}

static bool is_unaccounted_load(const struct finding *finding, const struct symptom *symptom)
{
    return symptom->fault && symptom->fault->kind != FAULT_NO_SYMBOL && !is_tie(finding, symptom);
}

static void show_loader_and_driver(struct finding *finding, const struct symptom *symptom)
{
    bool is_log = symptom->group->files_not_inspected;
    if (symptom->fault && symptom->request->error)
        add_evidence(finding, "loader", "%s", symptom->request->error);
    if (!is_log && !symptom->files_not_inspected && is_unaccounted_load(finding, symptom) &&
        !symptom->request->never_returned)
        add_evidence(finding, "note",
                     "this load failed in the run, but should work with the files as they are now; "
                     "one may have changed since");
    if (is_log && comes_with_driver(symptom->subject) && symptom->machine->module_version)
        add_evidence(finding, "driver", "the machine has driver %s",
                     symptom->machine->module_version);
}

/* The tables' advice is for Linux, unless its row is for Windows. */
static bool suits_system(const struct finding *finding, const char *advice)
{
    return advice &&
           !(is_windows(finding->group->machine) &&
             has_match(advice, "LD_LIBRARY_PATH|ldconfig|readelf|/(dev|usr)/|\\bsudo\\b|find "
                               "/|ulimit|-devel\\b|build-essential|under cudatrace"));
}

static void show_candidates(struct finding *finding, const struct symptom *symptom)
{
    struct suspects open = {.how_to_decide = finding->candidates.how_to_decide};
    EACH_CAUSE (suspect, finding->candidates.causes)
        if (!is_ruled_out(finding->group, *suspect))
            add_suspect(&open, *suspect);
    finding->candidates = open;
    if (count_suspects(&open) && suits_system(finding, open.how_to_decide))
        add_evidence(finding, "to tell", "%s", open.how_to_decide);
    if (symptom->suspects.first_is_default &&
        suits_system(finding, symptom->suspects.how_to_decide))
        add_evidence(finding, "unless", "%s", symptom->suspects.how_to_decide);
}

/* With no known cause, the advice is what to try, or how to learn more. */
static void advise_next_step(struct finding *finding, const struct symptom *symptom)
{
    if (symptom->group->files_not_inspected || (symptom->files_not_inspected && !symptom->fault))
        advise_things_to_try(finding, symptom);
    else if (is_unaccounted_load(finding, symptom) && !symptom->file && symptom->request->name)
        advise(finding, NULL,
               "%s was deleted, so what it needs cannot be checked; keep the file next time, and "
               "run cudatrace check on it",
               symptom->request->name);
    else if (symptom->fault && is_tie(finding, symptom))
        EACH_CAUSE (suspect, finding->candidates.causes)
            advise(finding, NULL, "if it is %s: %s", causes[*suspect].code, causes[*suspect].fix);
    else if (symptom->fault && !finding->fixes.count)
        advise(finding, NULL, "run the program again under cudatrace run");
}

/* What the installer does to follow the message's first advice, or NULL. */
static struct fix *fix_of_message(const struct symptom *symptom)
{
    const struct distribution *outdated =
        distribution_named(symptom->group->python, symptom->message->outdated, false);
    if (outdated && !symptom->group->paste)
        return upgrade_package_fix(symptom->group, outdated);
    string_list words = split(filled(symptom->message->packages, &symptom->captures), " ");
    if (!words.count || !symptom->group->paste)
        return NULL;
    struct fix *fix = pip_fix(FILTER(word, words, *word != '-'));
    fix->packages.remove = MAP_TO_STRINGS(word, words, *word == '-' ? word + 1 : NULL);
    return fix;
}

static bool advise_as_message_does(struct finding *finding, const struct symptom *symptom)
{
    const struct python_environment *python = finding->group->python;
    size_t before = finding->fixes.count;
    for (size_t i = 0; symptom->message && i < COUNT(symptom->message->advice); i++)
        if (suits_system(finding, symptom->message->advice[i]))
            advise(
                finding, i ? NULL : fix_of_message(symptom), "%s",
                replace_all(filled(symptom->message->advice[i], &symptom->captures), "python3.X",
                            format("python%s", or_else(python ? python->version : NULL, "3.X"))));
    return finding->fixes.count > before;
}

/* The message says that a package has no CUDA, and pip has written over conda's build of it. */
static bool advise_restoring_conda_build(struct finding *finding, const struct symptom *symptom)
{
    const struct python_environment *python = finding->group->python;
    if (finding->cause != CAUSE_CPU_ONLY_BUILD || !symptom->message || !python)
        return false;
    const struct distribution *replaced = FIND(
        each, python->distributions,
        ends_with(each->replaced_by, "-cpu") && is_message_of_package(symptom, each->replaced_by));
    if (replaced)
        advise(finding, restore_conda_fix(replaced),
               "remove pip's %s, which was written over conda's %s, and restore that",
               replaced->replaced_by, replaced->name);
    return replaced != NULL;
}

/* An exact command is the most specific, then the message's own advice, and then the cause's. */
static void advise_without_rule(struct finding *finding, const struct symptom *symptom)
{
    const struct cause_row *cause = &causes[finding->cause];
    if (advise_exact_fix(finding, symptom) || advise_restoring_conda_build(finding, symptom))
        return;
    bool has_own_advice = advise_as_message_does(finding, symptom);
    if (finding->cause == CAUSE_UNEXPLAINED) {
        advise_next_step(finding, symptom);
    } else if (finding->cause == CAUSE_NO_DRIVER && !symptom->group->files_not_inspected &&
               !has_own_advice) {
        advise_getting_driver(finding);
    } else if (!has_own_advice) {
        advise(finding, NULL, "%s", cause->fix);
        if (cause->wrong_advice)
            add_evidence(finding, "no help", "%s", cause->wrong_advice);
    }
    if (!finding->fixes.count && symptom->group->files_not_inspected)
        advise(finding, NULL,
               "run the program as cudatrace run -- COMMAND on that machine, which shows more");
}

void explain_without_rule(struct finding *finding, const struct symptom *first)
{
    if (first->audit) {
        describe_python_error(finding, first->audit);
        return;
    }
    if (first->fault && !(first->kind & (SYMPTOM_NOT_FOUND | SYMPTOM_NO_TOOL)))
        finding->culprit = first->path;
    describe(finding, first);
    show_loader_and_driver(finding, first);
    show_candidates(finding, first);
    /* Anyone can write such a report, so its commands are not repeated as cudatrace's own. */
    if (first->pasted_finding)
        add_evidence(finding, "source", "the pasted report, whose own fix is for that machine");
    bool needs_no_fix = first->message && first->message->is_harmless && !first->message->advice[0];
    if (!needs_no_fix)
        advise_without_rule(finding, first);
    if (finding->cause == CAUSE_UNEXPLAINED)
        advise_doctor(finding);
}

void offer_workaround(struct finding *finding)
{
    const struct symptom *with_workaround =
        FIND(symptom, finding->symptoms, symptom->message && symptom->message->has_workaround);
    if (with_workaround && with_workaround != finding->symptoms.items[0])
        advise(finding, NULL, "or, %s", with_workaround->message->advice[0]);
}
