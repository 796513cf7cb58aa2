#include "prove/prove.h"

#include "base/progress.h"
#include "collect/collect.h"
#include "diagnose/diagnose.h"
#include "fix/overrides.h"
#include "prove/compile.h"
#include "prove/replay.h"
#include "prove/side_effects.h"
#include "query/phrases.h"
#include "system/elf/file.h"
#include "system/probe/probe.h"

#include <dlfcn.h>
#include <unistd.h>

#define MOST_HIDDEN_FAULTS 4
#define MOST_FINDINGS_PROVED 16
#define MOST_OTHER_GROUPS 64

struct attempt {
    struct proof *proof;
    const struct process_group *after;
};

bool make_links(struct root *root, const struct fix *proposal)
{
    if (!make_private_directories(proposal->link_directory) ||
        others_can_replace(root, path_join(proposal->link_directory, "any")))
        return false;
    for (size_t i = 0; i < proposal->link_names.count; i++) {
        const char *link = path_join(proposal->link_directory, proposal->link_names.items[i]),
                   *target = proposal->expected.items[i];
        const char *draft = format("%s.%d", link, getpid());
        if (!equal(link_target(root, link), target) &&
            (symlink(target, draft) != 0 || rename(draft, link) != 0))
            return false;
    }
    return true;
}

static bool is_loaded(struct root *root, const struct process_group *group, const char *path)
{
    EACH (library, group->libraries)
        if (same_file(root, library->path, path))
            return true;
    EACH (request, group->requests)
        if (request->kind == REQUEST_NEEDED && same_file(root, request->path, path))
            return true;
    return false;
}

static const char *why_not_fixed(struct root *root, const struct finding *finding,
                                 const struct fix *proposal, const struct process_group *after)
{
    EACH (fault, finding->faults)
        if (same_fault_in(after, finding->group, fault))
            return format("would not fix it: %s would still be missing", need_text(fault));
    EACH (library, after->libraries)
        if (proposal->unwanted && equal(library->name, proposal->unwanted))
            return format("would not fix it: %s would be opened instead", library->path);
    /* With no failed load to fix, the right file must be the one that loads. */
    EACH (path, proposal->expected)
        if (!finding->faults.count && !is_loaded(root, after, path))
            return format("would not make %s load", path);
    return NULL;
}

/* Every process inherits a preload, even a shell, which has no help in finding its needs. */
static const char *harm_to_shells(struct root *root, const struct process_group *group,
                                  variable_list changes)
{
    if (!variable_of(changes, "LD_PRELOAD") || elf_open(root, "/bin/sh")->state != FILE_OK)
        return NULL;
    struct process_group shell = {.program = real_path(root, "/bin/sh"),
                                  .directory = group->directory,
                                  .variables = group->variables,
                                  .machine = group->machine};
    const struct process_group *after = trial_of(root, &shell, changes);
    EACH (fault, after->faults)
        if (!fault->is_lazy)
            return format("would stop other programs from starting: %s needs %s",
                          fault->requester->name, need_text(fault));
    return NULL;
}

static bool would_inherit(const struct process_group *group, const struct finding *finding,
                          variable_list changes)
{
    return group != finding->group && !group->files_not_inspected &&
           !ANY(change, changes,
                !equal(variable_of(group->variables, change->name),
                       variable_of(finding->group->variables, change->name)));
}

static size_t count_inheritors(const struct snapshot *snapshot, const struct finding *finding,
                               variable_list changes)
{
    size_t count = 0;
    EACH (group, snapshot->groups)
        count += would_inherit(group, finding, changes);
    return count;
}

static const char *harm_to_other_processes(struct root *root, const struct snapshot *snapshot,
                                           const struct finding *finding,
                                           const struct fix *proposal, variable_list changes)
{
    size_t tried = 0;
    EACH (group, snapshot->groups) {
        const char *harm = would_inherit(group, finding, changes) && tried++ < MOST_OTHER_GROUPS
                               ? harm_done(root, trial_of(root, group, (variable_list){0}),
                                           trial_of(root, group, changes), finding, proposal)
                               : NULL;
        if (harm)
            return harm;
    }
    return harm_to_shells(root, finding->group, changes);
}

static bool is_in_same_load(const struct finding *finding, const struct process_group *group,
                            const struct fault *fault)
{
    EACH (own, finding->faults)
        if (equal(load_name(finding->group, own), load_name(group, fault)) &&
            (!fault->is_lazy || own->is_lazy))
            return true;
    return false;
}

/* The finding that would be next, were the change made. */
static struct finding *fault_behind(struct root *root, const struct finding *finding,
                                    struct process_group *after)
{
    struct process_group rest = *after;
    rest.faults.items = NULL, rest.faults.count = rest.faults.capacity = 0;
    EACH (fault, after->faults)
        if (is_in_same_load(finding, after, fault) ||
            (fault->request_index == 0 && !fault->is_lazy))
            PUSH(rest.faults, fault);
    if (!rest.faults.count)
        return NULL;
    finish_group(root, after);
    struct snapshot *files = NEW(struct snapshot, .source = SOURCE_FILES);
    PUSH(files->groups, arena_copy(&rest, sizeof rest));
    finding_list findings = diagnose_each_group(files);
    struct finding *unfixable = NULL;
    EACH (next, findings) {
        if (next->faults.count && next->proposals.count)
            return next;
        unfixable = unfixable || !next->faults.count ? unfixable : next;
    }
    return unfixable;
}

static struct proof *new_proof(const struct finding *finding, const struct fix *proposal,
                               enum proof_outcome outcome)
{
    struct proof proof = proof_key(finding, proposal);
    proof.changes = proposal->changes;
    proof.outcome = outcome;
    return arena_copy(&proof, sizeof proof);
}

static struct attempt try_in_model(struct root *root, const struct finding *finding,
                                   const struct fix *proposal, const struct process_group *before,
                                   int depth)
{
    struct attempt attempt = {new_proof(finding, proposal, PROOF_WITHHELD), NULL};
    if (proposal->link_directory && !make_links(root, proposal)) {
        attempt.proof->detail =
            format("needs %s, which cannot be made private", proposal->link_directory);
        return attempt;
    }
    struct process_group *after = trial_of(root, finding->group, proposal->changes);
    attempt.after = after;
    if ((attempt.proof->detail = or_else(harm_done(root, before, after, finding, proposal),
                                         why_not_fixed(root, finding, proposal, after))))
        return attempt;

    const struct finding *next = fault_behind(root, finding, after);
    attempt.proof->outcome = next ? PROOF_PARTIAL : PROOF_FIXED;
    if (!next) {
        attempt.proof->level = PROOF_RESOLVED;
        return attempt;
    }
    attempt.proof->detail = format("it fixes this fault, but another remains: %s", next->summary);
    for (size_t i = 0; depth < MOST_HIDDEN_FAULTS && i < next->proposals.count; i++) {
        struct attempt further =
            try_in_model(root, next, next->proposals.items[i], after, depth + 1);
        if (is_withheld(further.proof))
            continue;
        attempt.proof->changes = with_changes(proposal->changes, further.proof->changes);
        attempt.proof->level = further.proof->level;
        attempt.proof->outcome = further.proof->outcome;
        attempt.proof->detail = further.proof->detail;
        attempt.after = further.after;
        break;
    }
    return attempt;
}

/* What the program had opened before, then the object that failed. A program cannot be opened, so
 * its libraries stand in for it. */
static string_list paths_to_load(struct root *root, const struct finding *finding,
                                 const struct fix *proposal, const struct process_group *after)
{
    string_list paths = {0};
    const struct fault *fault = FIRST(finding->faults);
    const char *goal = fault && fault->request_index ? load_name(finding->group, fault) : NULL;
    EACH (request, after->requests) {
        bool is_startup_need = request->kind == REQUEST_NEEDED &&
                               equal(request->by, after->program) &&
                               !starts_with(request->name, "ld-linux");
        if (!request->path || (request->kind != REQUEST_DLOPEN && !is_startup_need))
            continue;
        PUSH(paths,
             format("%c%s", is_startup_need || (request->dlopen_flags & RTLD_GLOBAL) ? '+' : '-',
                    request->path));
        if (request->kind == REQUEST_DLOPEN && equal(request->name, goal))
            return paths;
    }
    const char *last = NULL, *subject = !fault || equal(fault->requester->path, after->program)
                                            ? finding->library
                                            : fault->requester->name;
    EACH (library, after->libraries)
        if (equal(library->name, subject) ||
            (!fault && same_file(root, library->path, FIRST(proposal->expected))))
            last = library->path;
    if (last)
        PUSH(paths, format("-%s", last));
    return last ? paths : (string_list){0};
}

static void try_loading(struct root *root, const struct finding *finding,
                        const struct fix *proposal, struct attempt attempt)
{
    string_list paths = paths_to_load(root, finding, proposal, attempt.after);
    if (!paths.count)
        return;
    const char *error = probe_load(attempt.after, paths);
    if (!error) {
        attempt.proof->level = PROOF_LOADED;
        attempt.proof->detail = format("%s loads with this change", base_name(LAST(paths)));
    } else { /* the probe lacks the program's own symbols and RPATH, so this is no refutation */
        attempt.proof->detail =
            format("the searches succeed with this change, but a probe could not load %s: %s",
                   base_name(LAST(paths)), error);
    }
}

static void try_in_probe(struct root *root, const struct finding *finding,
                         const struct fix *proposal, const struct process_group *before,
                         struct attempt attempt)
{
    const char *refusal = why_driver_would_not_start(root, before, attempt.after);
    if (!refusal) {
        try_loading(root, finding, proposal, attempt);
        return;
    }
    attempt.proof->level = PROOF_NONE;
    attempt.proof->outcome = PROOF_PARTIAL;
    attempt.proof->detail = refusal;
}

/* For the variables that the loader does not read. */
static struct proof *try_without_model(struct root *root, const struct finding *finding,
                                       const struct fix *proposal, enum proof_level deepest)
{
    struct proof *proof = new_proof(finding, proposal, PROOF_UNTRIED);
    const struct process_group *group = finding->group;
    if (proposal->expected.count) {
        try_building(root, group, proposal, deepest, proof);
    } else if (deepest >= PROOF_LOADED && !proposal->needs_rerun) {
        struct process_group changed = {.variables =
                                            with_changes(group->variables, proposal->changes),
                                        .directory = group->directory,
                                        .libraries = group->libraries};
        const struct driver_answer *answer = probe_driver(root, &changed);
        bool works = answer && !answer->status;
        proof->outcome = works ? PROOF_FIXED : PROOF_NO_HELP;
        proof->level = works ? PROOF_LOADED : PROOF_NONE;
        proof->detail = works ? "the driver starts with this change"
                              : "the driver finds no GPU even with this change";
    }
    return proof;
}

static void prove_finding(struct root *root, const struct snapshot *snapshot,
                          const struct finding *finding, enum proof_level deepest)
{
    const struct process_group *before = NULL;
    EACH (proposal, finding->proposals) {
        struct proof *proof;
        if (!starts_with(proposal->changes.items[0]->name, "LD_")) {
            proof = try_without_model(root, finding, proposal, deepest);
        } else {
            before = before ? before : trial_of(root, finding->group, (variable_list){0});
            struct attempt attempt = try_in_model(root, finding, proposal, before, 0);
            proof = attempt.proof;
            const char *harm = is_withheld(proof)
                                   ? NULL
                                   : or_else(harm_to_driver(root, finding, before, attempt.after),
                                             harm_to_other_processes(root, snapshot, finding,
                                                                     proposal, proof->changes));
            const char *trouble = take_root_error(root);
            if (harm || trouble) {
                proof = new_proof(finding, proposal, PROOF_WITHHELD);
                proof->detail = trouble ? format("could not be tried: %s", trouble) : harm;
            }
            if (proof->level &&
                count_inheritors(snapshot, finding, proof->changes) > MOST_OTHER_GROUPS) {
                proof->level = PROOF_NONE;
                proof->detail = format(
                    "it fixes this fault, but was replayed in only %d of the run's other programs",
                    MOST_OTHER_GROUPS);
            }
            if (proof->level && attempt.after && deepest >= PROOF_LOADED)
                try_in_probe(root, finding, proposal, before, attempt);
        }
        PUSH(finding->group->proofs, proof);
        if (!is_withheld(proof) && !override_undoing(finding->group, proof->changes))
            return;
    }
}

void prove(struct root *root, struct snapshot *snapshot, enum proof_level deepest)
{
    size_t proved = 0;
    finding_list findings = diagnose_each_group(snapshot);
    EACH (finding, findings) {
        bool has_files = finding->group->program && !finding->group->files_not_inspected;
        if (has_files && finding->proposals.count &&
            !proof_of(finding, finding->proposals.items[0]) && proved++ < MOST_FINDINGS_PROVED) {
            progress("trying fixes");
            prove_finding(root, snapshot, finding, deepest);
        }
    }
    snapshot->proved_to = snapshot->proved_to ? snapshot->proved_to : deepest;
}
