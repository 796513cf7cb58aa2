/* The process crashed, and ptrace or a probe shows where. */
#include "diagnose/rules.h"
#include "query/activity.h"

#include <signal.h>

#define FOREIGN_CALLS "libffi* _ctypes* _cffi_backend*"

static const char *signal_text(const struct crash *crash)
{
    return format("signal %ld (%s)", crash->signal, strsignal((int)crash->signal));
}

static void show_path(struct finding *finding, const char *label, const char *path)
{
    const struct library *library =
        library_of_frame(finding->group, &(struct native_frame){.file = path});
    add_evidence(finding, label, "%s", library ? library_text(library) : path);
}

/* "triton" for a file of that Python package; otherwise NULL. */
static const char *module_of(const char *path)
{
    return until(after(path, "-packages/"), "/.");
}

static bool has_captured_symbols(const struct symptom *symptom)
{
    return symptom->group->crash->capture && symptom->group->crash->load;
}

static void advise_other_order(struct finding *finding, const struct crash *crash)
{
    const struct symbol_capture *capture = crash->capture;
    const char *later = module_of(crash->load), *earlier = module_of(capture->earlier_load);
    bool is_of_imports = later && earlier && !equal(later, earlier);
    later = is_of_imports ? later : base_name(crash->load);
    earlier = is_of_imports ? earlier : base_name(capture->earlier_load);
    if (capture->loads_in_other_order)
        advise(finding,
               NEW(struct fix, FIX_ADVICE,
                   .proof = {.level = PROOF_LOADED,
                             .outcome = PROOF_FIXED,
                             .detail = "both load in that order"}),
               is_of_imports ? "import %s before %s, as the first line of the program"
                             : "load %s before %s",
               later, earlier);
    else
        advise(finding, NULL, "use %s and %s in separate processes; the other order fails too",
               later, earlier);
    advise(finding, NULL,
           "or use a build of %s that keeps these symbols to itself, as -Wl,-Bsymbolic or "
           "-fvisibility=hidden does",
           later);
}

static void explain_captured_symbols(struct finding *finding, const struct symptom *symptom)
{
    const struct crash *crash = symptom->group->crash;
    const struct symbol_capture *capture = crash->capture;
    finding->library = PUSH(finding->libraries, base_name(capture->library));
    finding->needed_by = capture->library;
    finding->culprit = capture->captured_by;
    finding->symbol = FIRST(capture->symbols);
    headline(finding, "%s crashed while it loaded, because its own symbols were bound to %s",
             finding->library, base_name(capture->captured_by));
    show_path(finding, "crashed", capture->library);
    show_path(finding, "earlier", capture->captured_by);
    string_list names = MAP_TO_STRINGS(name, capture->symbols, shortened(demangled_name(name), 60));
    add_evidence(finding, "symbols", "%ld that both define%s%s", capture->count,
                 names.count ? ": " : "", join(names, ", "));
    add_evidence(finding, "why", "%s was loaded with RTLD_GLOBAL, so the loader looks there first",
                 base_name(capture->earlier_load));
    add_evidence(finding, "seen",
                 "in a probe, the same loads end with %s, and %s loads without the earlier file",
                 signal_text(crash), base_name(crash->load));
    advise_other_order(finding, crash);
}

static bool has_place_of_crash(const struct symptom *symptom)
{
    return !has_captured_symbols(symptom);
}

/* A library's inner functions often have no name. Then the call that entered it says the most. */
static const struct native_frame *named_frame_of(native_frame_list frames,
                                                 const struct native_frame *place)
{
    return FIND(frame, frames, equal(frame->file, place->file) && frame->function);
}

/* An interpreter only passes calls on. */
static const struct native_frame *caller_of(const struct process_group *group,
                                            const struct native_frame *place)
{
    native_frame_list others = FILTER(frame, group->crash->frames,
                                      !equal(frame->file, place->file) &&
                                          !matches_any(library_stem(frame->file), FOREIGN_CALLS));
    const struct native_frame *caller = first_frame_outside_runtime(others);
    return caller && matches_any(base_name(caller->file), "python* libpython*") ? NULL : caller;
}

/* An extension's start-up code calls its framework, and may crash in it if it is made for another
 * release. So the package that was being loaded is the one to change. */
static void advise_after_crash_in_load(struct finding *finding, const struct crash *crash,
                                       const char *owner)
{
    const struct python_environment *python = finding->group->python;
    const struct distribution *loading =
        python ? distribution_with_file(python, crash->load) : NULL;
    if (loading && framework_owning_path(finding->culprit)) {
        advise_fitting_release(finding, loading);
        owner = loading->name;
    }
    advise(finding, NULL, "%stry another release of %s, and send this report to its makers",
           or_prefix(finding), owner);
}

static void advise_after_crash(struct finding *finding, const struct crash *crash,
                               const char *owner)
{
    if (crash->signal == SIGILL)
        advise(finding, NULL,
               "use a build for this processor; SIGILL usually means an instruction that it lacks, "
               "such as AVX");
    else if (crash->signal == SIGBUS)
        advise(finding, NULL,
               "see whether /dev/shm or the disk is full, or a mapped file was cut short; those "
               "raise SIGBUS");
    else if (crash->load)
        advise_after_crash_in_load(finding, crash, owner);
    else if (equal(finding->culprit, finding->group->program) && !finding->group->python)
        advise(finding, NULL, "run it under gdb, which shows the line and the variables");
    else
        advise(finding, NULL,
               "check the handles, pointers and sizes that are passed to it; if they are right, "
               "try another release of %s, and send this report to its makers",
               owner);
    if (!crash->load && finding->group->python)
        advise(finding, NULL,
               "for the line of Python that made the call, run it with PYTHONFAULTHANDLER=1");
}

static void explain_crash(struct finding *finding, const struct symptom *symptom)
{
    const struct process_group *group = symptom->group;
    const struct crash *crash = group->crash;
    const struct native_frame *place = first_frame_outside_runtime(crash->frames);
    /* In a load, what lies beyond the loader only asked for it. */
    const struct wait *load = crash->load ? wait_in_frames(crash->frames) : NULL;
    if (crash->load && !(load && load->subject))
        place = NEW(struct native_frame, .file = crash->load);
    place = place ?: crash->frames.items[0];
    const struct library *library = library_of_frame(group, place);
    const struct native_frame *named = named_frame_of(crash->frames, place),
                              *caller = crash->load ? NULL : caller_of(group, place);
    const char *name = library ? library->name : or_else(place->file, frame_text(place)),
               *package = library ? package_text(library) : NULL;
    finding->culprit = library ? library->path : place->file;
    finding->library = PUSH(finding->libraries, base_name(name));
    finding->symbol = named ? named->function : NULL;
    finding->needed_by = caller ? caller->file : NULL;
    headline(finding, "%s crashed with %s in %s%s%s%s",
             group->is_first ? "the program" : format("a child, %s,", base_name(group->program)),
             signal_text(crash), finding->library,
             if_known(", in ", named ? demangled_name(named->function) : NULL, ""),
             if_known(" (", package, ")"),
             if_known(", while it loaded ", crash->load ? base_name(crash->load) : NULL, ""));
    if (place->file)
        show_path(finding, "file", place->file);
    if (caller)
        add_evidence(finding, "from", "%s", frame_text(caller));
    if (crash->was_replayed)
        add_evidence(finding, "seen",
                     "the same loads crash in a probe, with none of the program's own code");
    else
        add_evidence(finding, "note",
                     "this is where it crashed; the bug may be in a caller, or in earlier code");
    advise_after_crash(finding, crash,
                       library && library->owners.count ? library->owners.items[0]->name
                                                        : finding->library);
}

const struct rule crash_rules[] = {
    RULE(SYMBOL_CLASH, SYMPTOM_CRASH, has_captured_symbols, explain_captured_symbols),
    RULE(CRASH, SYMPTOM_CRASH, has_place_of_crash, explain_crash),
    {0},
};
