/* The symptoms in a pasted ticket: its messages, and the versions that it lists. */
#include "diagnose/symptoms/sources.h"

#include "base/pattern.h"
#include "diagnose/impact/impact.h"
#include "knowledge/dlls.h"
#include "knowledge/extensions.h"
#include "query/conflicts.h"
#include "query/gpu.h"
#include "query/packages.h"
#include "query/paste.h"
#include "query/run_errors.h"

static bool is_alarming(const struct symptom *message)
{
    return message->evidence.by_itself.level >= IMPACT_SURVIVED;
}

/* An error that no message knows may have any cause that stops CUDA as a whole. */
static bool may_come_from(const struct symptom *message, const struct symptom *listed,
                          enum cause cause)
{
    if (!is_alarming(message))
        return false;
    if (message->kind == SYMPTOM_IMPORT)
        return listed->conflict &&
               contains(message->failure->full_text, listed->conflict->need->by->name);
    if (cause == CAUSE_VERSION_CONFLICT)
        return is_suspect(&message->suspects, cause) ||
               is_suspect(&message->suspects, CAUSE_STALE_EXTENSION) ||
               (message->kind == SYMPTOM_NO_SYMBOL && !message->subject);
    if (message->failure)
        return cause != CAUSE_CPU_ONLY_BUILD || message->failure->topic == TOPIC_GPU;
    /* An extension for CUDA does not load without PyTorch's own CUDA libraries. */
    if (cause == CAUSE_CPU_ONLY_BUILD && equal(listed->framework->title, "PyTorch") &&
        (is_suspect(&message->suspects, CAUSE_STALE_EXTENSION) ||
         matches_any(message->subject, "libc10_cuda.so libtorch_cuda*")) &&
        !contains(message->quote, "_OpNamespace"))
        return true;
    /* Another package's word that it has no CUDA is not about the framework's build. */
    if (cause == CAUSE_CPU_ONLY_BUILD && message->message && !message->status &&
        message->message->counted != FAILED_NO_GPU &&
        !matches_any(until(message->message->source, ", "),
                     format("%s bitsandbytes", until(listed->framework->title, " "))))
        return false;
    return is_suspect(&message->suspects, cause) ||
           (cause != CAUSE_NO_KERNEL_IMAGE && message->status == STATUS_NO_DEVICE);
}

struct listing {
    struct process_group *group;
    symptom_list messages, explained, symptoms;
};

/* Adds a fault that the listed versions have. It takes the place of the messages that it explains,
 * and they decide how much it mattered. With no such message, `alone` decides. */
static void add_listed(struct listing *listing, struct symptom fields, enum cause cause,
                       struct impact alone)
{
    struct symptom *symptom = PUSH(listing->symptoms, arena_copy(&fields, sizeof fields));
    symptom->group = listing->group;
    symptom->machine = listing->group->machine;
    symptom->may_be_fine = true;
    symptom->evidence.by_itself = alone;
    if (alone.level > IMPACT_SURVIVED && ANY(message, listing->messages, is_alarming(message)))
        symptom->evidence.by_itself =
            IMPACT(SURVIVED, "the error in the text is about something else");
    EACH (message, listing->messages) {
        const char *package = symptom->conflict ? package_that_failed(message) : NULL;
        if (!may_come_from(message, symptom, cause) ||
            (package && !equal(package, symptom->conflict->need->by->name)))
            continue;
        if (!symptom->quote ||
            message->evidence.by_itself.level > symptom->evidence.by_itself.level) {
            symptom->evidence = message->evidence;
            symptom->quote = message->quote;
            symptom->pasted_finding = message->pasted_finding;
        }
        PUSH(listing->explained, message);
    }
}

#define UNCONFIRMED IMPACT(HARMLESS, "only a person states these versions, and no error fits them")

static void add_build_faults(struct listing *listing, const struct framework *framework)
{
    const struct process_group *group = listing->group;
    const struct paste *paste = group->paste;
    bool is_certain = is_confirmed(group, framework->package);
    if (is_cpu_only(framework)) {
        bool wants_gpu = group->machine->gpu_models.count || paste->has_complaint;
        struct impact alone =
            wants_gpu && FILTER(each, frameworks_in(group), each->is_used).count == 1
                ? IMPACT(SURVIVED, "the machine has a GPU that this build cannot use")
                : IMPACT(MINOR, "the text shows no GPU, or another framework");
        add_listed(listing, (struct symptom){SYMPTOM_CPU_BUILD, .framework = framework},
                   CAUSE_CPU_ONLY_BUILD,
                   is_certain || ends_with(framework->version, "+cpu") ? alone : UNCONFIRMED);
        return;
    }
    /* A compat driver may stand in for the one that nvidia-smi shows. */
    if (is_too_new_for_driver(group, framework) && !paste->cuda_works)
        add_listed(
            listing,
            (struct symptom){SYMPTOM_BUILD, .subject = DRIVER_SONAME, .framework = framework},
            CAUSE_DRIVER_TOO_OLD,
            is_certain && is_confirmed(group, "driver")
                ? IMPACT(MAYBE_FATAL, "a program could not use the GPU with this driver")
                : UNCONFIRMED);
    const struct gpu *gpu = FIND(each, gpus_of(group), lacks_code_for(framework, each));
    if (gpu)
        add_listed(listing, (struct symptom){SYMPTOM_BUILD, .framework = framework, .gpu = gpu},
                   CAUSE_NO_KERNEL_IMAGE,
                   is_certain && is_confirmed(group, "GPU")
                       ? IMPACT(MAYBE_FATAL, "the framework's kernels could not run on this GPU")
                       : UNCONFIRMED);
    if (is_windows(group->machine) && equal(framework->title, "TensorFlow") &&
        compare_versions(framework->version, "2.11") >= 0)
        add_listed(listing, (struct symptom){SYMPTOM_BUILD, .framework = framework},
                   CAUSE_CPU_ONLY_BUILD, IMPACT(SURVIVED, "this build cannot use a GPU"));
}

static void add_listed_conflicts(struct listing *listing)
{
    const struct process_group *group = listing->group;
    EACH (need, dependencies_in(group->python)) {
        const struct conflict *conflict = conflict_in(group, need);
        if (!conflict)
            continue;
        /* A ticket is about one fault, and its environment may have others that never matter. */
        bool may_be_unused = group->paste->has_author && !equal(need->by->name, "torchvision");
        bool would_fail = impact_of_conflict(conflict).level == IMPACT_MAYBE_FATAL &&
                          is_confirmed(group, need->name) && is_confirmed(group, need->by->name);
        add_listed(listing, (struct symptom){SYMPTOM_REQUIREMENT, .conflict = conflict},
                   CAUSE_VERSION_CONFLICT,
                   !would_fail ? UNCONFIRMED
                   : may_be_unused
                       ? IMPACT(MINOR, "nothing shows that the program imports the package")
                       : IMPACT(SURVIVED, "the package would fail if it were imported"));
    }
}

/* Another maker's runtime copies CUDA's names and messages, so on its GPU these say nothing of
 * CUDA. The loader's errors about other files hold on any machine. */
static bool is_about_cuda(const struct symptom *message)
{
    return !message->fault || is_cuda_library(soname_for(message->subject)) ||
           is_named_as_cuda_backend(message->fault->requester->path);
}

static bool finds_no_gpu(const struct symptom *message)
{
    if (!message->message)
        return message->failure && message->failure->topic == TOPIC_GPU;
    return is_suspect(&message->suspects, CAUSE_NO_DRIVER) ||
           is_suspect(&message->suspects, CAUSE_NO_DEVICE) ||
           is_suspect(&message->suspects, CAUSE_CPU_ONLY_BUILD);
}

static bool asks_for_nvidia(const struct symptom *message)
{
    if (!is_alarming(message) || message->is_warning)
        return false;
    if (message->fault)
        return is_cuda_library(soname_for(message->subject)) || is_cuda_tool(message->subject);
    if (message->kind == SYMPTOM_NO_BUILD_FILE)
        return contains(message->quote, "cuda");
    return finds_no_gpu(message) && has_match(message->quote, "(?i)cuda|nvidia|able to use GPU");
}

static symptom_list on_other_vendors_gpu(struct process_group *group, symptom_list messages)
{
    const struct symptom *demand = FIND(message, messages, asks_for_nvidia(message));
    symptom_list symptoms = FILTER(message, messages, !is_about_cuda(message));
    struct symptom *platform = PUSH(
        symptoms, NEW(struct symptom, SYMPTOM_BUILD, group, group->machine, .may_be_fine = true,
                      .evidence.by_itself = IMPACT(MINOR, "nothing in the text asks for CUDA")));
    if (demand) {
        platform->evidence = demand->evidence;
        platform->quote = demand->quote;
    }
    return symptoms;
}

static struct symptom *symptom_of_own_finding(struct process_group *group,
                                              const struct pasted_finding *finding)
{
    return NEW(struct symptom, SYMPTOM_MESSAGE, group, group->machine, .files_not_inspected = true,
               .suspects = {.causes = {finding->cause}}, .summary = finding->summary,
               .pasted_finding = finding,
               .evidence.by_itself =
                   finding->is_error ? IMPACT(FATAL, "the pasted report has it as an error")
                                     : IMPACT(SURVIVED, "the pasted report has it as a warning"));
}

/* People often paste an exception's line alone, or cut its traceback short. */
static const struct failure *python_error_in(const struct paste *paste)
{
    const struct failure *failure = failure_of_log(paste->output_to_error);
    if (failure && (failure->is_python || failure->topic == TOPIC_CUDA))
        return failure->is_python ? failure : NULL;
    const char *line =
        LAST(all_captures(paste->output_to_error, bare_import_error_pattern, "error"));
    struct search search =
        search_for(failed_lookup_pattern,
                   starts_with(line, "No ") ? format("ImportError: %s", line) : or_else(line, ""));
    if (!find_next(&search))
        return NULL;
    return NEW(struct failure, line, .full_text = line,
               .lookup =
                   NEW(struct failed_lookup, captured(&search, "module"), captured(&search, "name"),
                       .is_circular = captured(&search, "circular")));
}

static bool is_gpu_module(const char *module)
{
    return module && ((known_module(module) && known_module(module)->is_for_gpu) ||
                      extension_with_module(until(module, ".")));
}

/* Python did not find a GPU package or a name in one, or failed while it imported one. In the
 * user's own file, a name may only be misspelt. */
static void add_failed_import(struct process_group *group, symptom_list *messages)
{
    const struct failure *failure = python_error_in(group->paste);
    if (!failure || ANY(message, *messages, contains(message->quote, failure->text)))
        return;
    const struct frame *frame = raising_frame(failure);
    bool is_in_package = frame && frame->kind == FRAME_PACKAGE;
    const char *module = failure->lookup ? until(failure->lookup->module, ".") : NULL;
    if (!is_gpu_module(module) && is_in_package)
        module = is_gpu_module(frame->package)
                     ? frame->package
                     : FIND(name, failure->importing, is_gpu_module(name));
    if (is_gpu_module(module))
        PUSH(*messages,
             NEW(struct symptom, SYMPTOM_IMPORT, group, group->machine, .files_not_inspected = true,
                 .may_be_fine = !failure->lookup || (frame && !is_in_package), .failure = failure,
                 .quote = failure->text,
                 .summary = format("%s does not fit the code that uses it or the packages that it "
                                   "uses, or is incomplete",
                                   module),
                 ONE_OF(NULL, CAUSE_VERSION_CONFLICT, CAUSE_PACKAGE_DAMAGED,
                        CAUSE_PACKAGE_COLLISION, CAUSE_SHADOWED_PACKAGE),
                 .evidence = {IMPACT(FATAL, "it is the error that the program failed with"),
                              .error_match = MATCH_MAIN_LINE}));
}

/* A person's word raises no alarm, and still gets the things to try. */
static void add_complaint(struct listing *listing)
{
    struct process_group *group = listing->group;
    if (group->paste->has_complaint && !group->paste->cuda_works &&
        !ANY(symptom, listing->symptoms, is_alarming(symptom)))
        PUSH(listing->symptoms,
             NEW(struct symptom, SYMPTOM_MESSAGE, group, group->machine,
                 .files_not_inspected = true, .message = &complaint_message,
                 .suspects = complaint_message.suspects, .summary = complaint_message.summary,
                 .evidence.by_itself = IMPACT(MINOR, "only a person says so")));
}

symptom_list symptoms_of_paste(const struct snapshot *snapshot)
{
    struct listing listing = {.group = snapshot->groups.items[0]};
    const struct paste *paste = listing.group->paste;
    /* cudatrace saw the machine itself, so its pasted findings stand, and the log adds nothing. */
    EACH (finding, paste->findings)
        PUSH(listing.messages, symptom_of_own_finding(listing.group, finding));
    if (!paste->findings.count)
        add_log_symptoms(snapshot, &listing.messages);
    if (!paste->findings.count &&
        !ANY(message, listing.messages, message->evidence.by_itself.level == IMPACT_FATAL))
        add_failed_import(listing.group, &listing.messages);
    if (paste->other_vendor ||
        (paste->mentioned_vendor &&
         ANY(message, listing.messages, asks_for_nvidia(message) || finds_no_gpu(message))))
        return on_other_vendors_gpu(listing.group, listing.messages);
    EACH (framework, frameworks_in(listing.group))
        if (framework->is_used)
            add_build_faults(&listing, framework);
    add_listed_conflicts(&listing);
    PUSH_ALL(listing.symptoms,
             FILTER(message, listing.messages, !CONTAINS(listing.explained, message)));
    add_complaint(&listing);
    return listing.symptoms;
}
