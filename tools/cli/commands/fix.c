/* `cudatrace fix` applies a fix and reruns the command, in rounds: one fault may hide another. */
#include "base/progress.h"
#include "cli/inputs.h"
#include "cli/output.h"
#include "prove/clone_run.h"
#include "prove/prove.h"
#include "render/facts.h"

#include <unistd.h>

struct round {
    struct launched result;
    struct snapshot *snapshot; /* NULL if the run left no trace */
    finding_list findings;
};

struct repair {
    const struct options *options;
    variable_list changes; /* those of all the applied fixes */
    finding_list addressed;
    string_list tried; /* as shell commands */
    struct clone_run clone_run;
    fix_list applied;     /* one for each that was addressed */
    off_t input_position; /* -1 unless standard input can be read again from the start */
};

static void tell(const struct repair *repair, const char *text)
{
    if (!repair->clone_run.is_quiet)
        tell_user(text);
}

static bool try_packages(struct repair *repair, const struct finding *finding,
                         const struct fix *fix)
{
    const char *line = or_else(command_for(finding->group, fix), fix->summary);
    if (!repair->options->packages || !add_unique(&repair->tried, line))
        return false;
    const char *trouble = why_clone_cannot_try(&repair->clone_run, finding->group, fix);
    if (!trouble) {
        tell(repair, format("trying in the clone: %s", fix->summary));
        trouble = install_in_clone(&repair->clone_run, finding->group, fix);
    }
    if (trouble)
        tell(repair, format("not proved, because %s: %s", trouble, line));
    return !trouble;
}

/* A change that fixes one fault and leaves another is still a step forward. */
static bool is_worth_a_run(struct repair *repair, const struct fix *fix)
{
    return fix->changes.count && (fix->proof.outcome >= PROOF_PARTIAL || fix->needs_rerun) &&
           add_unique(&repair->tried,
                      command_for_changes(with_changes(repair->changes, fix->changes)));
}

/* False if no fix is left to try. */
static bool apply_next_fix(struct repair *repair, finding_list findings, long round)
{
    progress_end();
    EACH (finding, findings) {
        EACH (fix, finding->fixes) {
            if (finding->severity <= SEVERITY_NOTE || repair->clone_run.was_interrupted ||
                !(fix->kind == FIX_PACKAGES ? try_packages(repair, finding, fix)
                                            : is_worth_a_run(repair, fix)))
                continue;
            PUSH(repair->addressed, finding);
            PUSH(repair->applied, fix);
            repair->changes = with_changes(repair->changes, fix->changes);
            tell(repair, format("%s: %s", code_of(finding), finding->summary));
            tell(repair, format("running again (%ld of at most %ld)%s after: %s", round,
                                repair->options->rounds,
                                repair->clone_run.steps.count ? ", in the clone," : "",
                                or_else(command_for(finding->group, fix), fix->summary)));
            return true;
        }
    }
    return false;
}

/* True if the run with the last change had the very same fault. */
static bool was_useless(const struct repair *repair, finding_list remaining)
{
    const struct finding *addressed = LAST(repair->addressed);
    return addressed &&
           ANY(finding, remaining,
               finding->cause == addressed->cause && finding->severity > SEVERITY_NOTE &&
                   equal(finding->library, addressed->library) &&
                   equal(finding->merge_key, addressed->merge_key) &&
                   equal(finding->culprit, addressed->culprit));
}

static void take_back(struct repair *repair, const char *reason)
{
    repair->addressed.count--;
    if (repair->applied.items[--repair->applied.count]->kind == FIX_PACKAGES)
        take_back_step(&repair->clone_run);
    repair->changes = (variable_list){0};
    EACH (fix, repair->applied)
        repair->changes = with_changes(repair->changes, fix->changes);
    tell(repair, format("the last change %s, and is left out", reason));
}

/* A program that falls back to the CPU exits with 0 too. Only what is merely wrong on disk, and
 * was not what we set out to fix, may remain. */
static bool rules_out_success(const struct repair *repair, const struct finding *finding)
{
    bool has_happened = ANY(symptom, finding->symptoms,
                            symptom->quote || symptom->driver_error ||
                                !(symptom->kind & (SYMPTOM_LIBRARY_IN_USE | SYMPTOM_DEVICE_CODE |
                                                   SYMPTOM_PACKAGE_FILE)));
    return finding->severity > SEVERITY_NOTE &&
           (has_happened ||
            ANY(addressed, repair->addressed,
                finding->cause == addressed->cause && equal(finding->library, addressed->library)));
}

static struct fix *whole_change(const struct repair *repair, bool has_succeeded)
{
    struct fix *whole =
        NEW(struct fix, FIX_ENVIRONMENT, "the whole change, for every fault that was met",
            .changes = repair->changes,
            .proof = {.level = has_succeeded ? PROOF_RERUN : PROOF_NONE,
                      .outcome = has_succeeded ? PROOF_FIXED : PROOF_PARTIAL,
                      .detail = "it fixes this fault, but another remains"});
    PUSH_ALL(whole->earlier, repair->clone_run.steps);
    return whole;
}

/* The faults that were met on the way, as notes, each with the whole change. */
static finding_list with_earlier_findings(const struct repair *repair, finding_list remaining,
                                          bool has_succeeded)
{
    struct fix *combined = whole_change(repair, has_succeeded);
    finding_list findings = FILTER(finding, remaining, finding->severity > SEVERITY_NOTE);
    EACH (addressed, repair->addressed) {
        struct finding *finding = PUSH(findings, arena_copy(addressed, sizeof *addressed));
        finding->severity = SEVERITY_NOTE;
        finding->summary =
            format("%s: %s", has_succeeded ? "fixed" : "addressed", addressed->summary);
        finding->fixes = LIST_OF(fix_list, combined);
    }
    PUSH_ALL(findings, FILTER(finding, remaining, finding->severity == SEVERITY_NOTE));
    return findings;
}

/* The command may reach the real environment by a path that the clone does not replace. */
static void tell_state_of_environment(const struct repair *repair)
{
    const struct clone_run *clone_run = &repair->clone_run;
    if (!clone_run->real_files)
        return;
    const struct python_environment *python = clone_run->group->python;
    const char *changed = first_changed_file(clone_run->real_files, python);
    tell(repair, changed ? format("the clone is removed; the command, or another process, has "
                                  "changed %s in the real environment",
                                  changed)
                         : format("the clone is removed, and %s is as it was", python->prefix));
}

static void tell_outcome(const struct repair *repair, bool has_succeeded)
{
    const struct clone_run *clone_run = &repair->clone_run;
    const struct process_group *group =
        clone_run->steps.count ? clone_run->group : repair->addressed.items[0]->group;
    if (clone_run->is_quiet)
        return;
    fprintf(stderr, "\ncudatrace: %s\n  %s\n",
            has_succeeded ? "the program succeeded with this change:"
                          : "this change fixed what it could; a fault remains:",
            or_else(command_for(group, whole_change(repair, has_succeeded)), "the fixes above"));
    fact_list ways = repair->changes.count ? ways_to_keep(group, repair->changes) : (fact_list){0};
    EACH (way, ways)
        fprintf(stderr, "To keep it in %s:\n  %s\n", way->label, printable(way->text));
}

static void tell_no_change(const struct repair *repair, finding_list findings, struct ending ending)
{
    bool could_try_packages =
        !repair->options->packages &&
        ANY(finding, findings,
            finding->severity > SEVERITY_NOTE &&
                ANY(fix, finding->fixes,
                    fix->kind == FIX_PACKAGES &&
                        !why_clone_cannot_try(&repair->clone_run, finding->group, fix)));
    if (!repair->tried.count)
        tell(repair, worst_severity(findings) > SEVERITY_NOTE || ended_badly(ending)
                         ? "no change to the environment is known to fix this, so the command was "
                           "not run again"
                         : "there is no fault to fix");
    if (could_try_packages)
        tell(repair, "cudatrace fix --packages would try the package fix, in a clone");
}

static void announce(const struct repair *repair)
{
    tell(repair, format("if a change to the environment can fix it, the command will be run "
                        "again, up to %ld times",
                        repair->options->rounds));
    if (repair->options->packages)
        tell(repair, "to try a package fix, it will download the packages, perhaps gigabytes, into "
                     "a temporary copy of the environment, which is itself not changed");
    struct stat input;
    if (fstat(STDIN_FILENO, &input) == 0 && (S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)))
        tell(repair, "standard input is a pipe, which cannot be replayed: a rerun gets only what "
                     "earlier runs left unread");
}

/* Runs in the clone if that has had a package fix, and sets `trouble` if it could not. */
static struct round run_command_once(struct repair *repair, const char **trouble)
{
    struct clone_run *clone_run = &repair->clone_run;
    struct launch request = {repair->options->operands, repair->changes, clone_run->is_quiet,
                             .typed = clone_run->typed};
    struct round round = {0};
    if (clone_run->steps.count && (*trouble = move_to_clone(clone_run, &request)))
        return round;
    round.result = launch(request);
    round.snapshot =
        snapshot_of_launch(round.result.trace_path, verification_is_requested(), false);
    if (!clone_run->steps.count || !round.snapshot)
        return round;
    /* `report` and `bundle` must go on showing the environment that the user has. */
    remove_trace(round.result.trace_path);
    if (!ran_in_clone(clone_run, round.snapshot))
        *trouble =
            "the command chose the real environment over the clone; name its python directly";
    round.snapshot = as_if_real(clone_run, round.snapshot);
    return round;
}

/* Returns the new round, or `before` if the last fix is taken back. Packages that did not help are
 * taken back at once, because the next ones would build on them. */
static struct round run_round(struct repair *repair, struct round before)
{
    const struct fix *last = LAST(repair->applied);
    const char *trouble = NULL;
    if (last && repair->input_position >= 0)
        lseek(STDIN_FILENO, repair->input_position, SEEK_SET);
    struct round round = run_command_once(repair, &trouble);
    if (round.snapshot)
        round.findings = findings_of(round.snapshot);
    repair->clone_run.was_interrupted |= round.result.was_interrupted;
    bool was_of_packages = last && last->kind == FIX_PACKAGES;
    if (last && trouble)
        take_back(repair, format("could not be tried (%s)", trouble));
    else if (was_of_packages && round.result.was_interrupted)
        take_back(repair, "was not run to its end");
    else if (was_of_packages && was_useless(repair, round.findings))
        take_back(repair, "did not help");
    else
        return round;
    if (round.result.was_interrupted)
        before.result.ending = round.result.ending;
    return before;
}

/* Removes the clone. Links that were made for it would dangle, so they are made again. */
static void leave_clone(const struct repair *repair, finding_list findings)
{
    fix_list shown = repair->applied;
    remove_clone();
    EACH (finding, findings)
        PUSH_ALL(shown, finding->fixes);
    EACH (fix, shown)
        if (repair->clone_run.group)
            make_links(new_root(NULL), fix);
}

int fix_command(const struct options *options)
{
    if (!options->operands.count)
        fail("fix needs a program: cudatrace fix -- PROGRAM [ARGUMENTS]");
    struct repair repair = {
        options, .input_position = lseek(STDIN_FILENO, 0, SEEK_CUR),
        .clone_run = {.typed = options->operands.items[0],
                      .is_quiet = options->format != FORMAT_TEXT && !options->output}};
    if (!options->dry_run)
        announce(&repair);

    struct round last = run_round(&repair, (struct round){0});
    for (long round = 1; !options->dry_run && round <= options->rounds &&
                         apply_next_fix(&repair, last.findings, round);
         round++)
        last = run_round(&repair, last);
    leave_clone(&repair, last.findings);
    if (!last.snapshot)
        return pass_on_ending(last.result.ending);

    if (was_useless(&repair, last.findings))
        take_back(&repair, "did not reach the program, or did not help");
    bool has_succeeded = !ended_badly(last.result.ending) &&
                         !ANY(finding, last.findings, rules_out_success(&repair, finding));
    finding_list findings = with_earlier_findings(&repair, last.findings, has_succeeded);
    write_report(options, report_of(last.snapshot, findings), stderr);
    tell_state_of_environment(&repair);
    if (repair.applied.count)
        tell_outcome(&repair, has_succeeded);
    else if (!options->dry_run)
        tell_no_change(&repair, last.findings, last.result.ending);
    return pass_on_ending(last.result.ending);
}
