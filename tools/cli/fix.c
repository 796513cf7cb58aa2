/* One fault often hides the next, so each proved change is applied and the command run again. */
#include "base/progress.h"
#include "cli/launch.h"
#include "cli/output.h"
#include "cli/pipeline.h"

#include <sys/stat.h>
#include <unistd.h>

struct repair {
    const struct options *options;
    variable_list changes, earlier_changes;
    finding_list addressed;
    string_list tried;
    off_t input_position; /* -1 unless standard input can be read again from the start */
};

static void tell(const struct repair *repair, const char *text)
{
    if (repair->options->format == FORMAT_TEXT || repair->options->output)
        fprintf(stderr, "cudatrace: %s\n", printable(text));
}

static bool has_piped_input(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/* A change that fixes one fault and leaves another is still a step forward. */
static struct remedy *next_fix(struct repair *repair, finding_list findings)
{
    EACH (finding, findings) {
        EACH (fix, finding->fixes) {
            bool is_promising = fix->proof.outcome >= PROOF_PARTIAL || fix->needs_rerun;
            if (finding->severity > SEVERITY_NOTE && fix->changes.count && is_promising &&
                add_unique(&repair->tried,
                           command_for_changes(with_changes(repair->changes, fix->changes)))) {
                PUSH(repair->addressed, finding);
                return fix;
            }
        }
    }
    return NULL;
}

/* The last change is taken back if the run with it had the very same fault. */
static void drop_useless_change(struct repair *repair, finding_list remaining)
{
    const struct finding *addressed = LAST(repair->addressed);
    EACH (finding, remaining) {
        if (addressed && finding->cause == addressed->cause &&
            equal(finding->library, addressed->library) &&
            equal(finding->culprit, addressed->culprit)) {
            repair->addressed.count--;
            repair->changes = repair->earlier_changes;
            tell(repair,
                 "the last change did not reach the program, or did not help, and is left out");
            return;
        }
    }
}

/* A program that falls back to the CPU exits with 0 too. Only what is merely wrong on disk, and
 * was not what we set out to fix, may remain. */
static bool denies_success(const struct repair *repair, const struct finding *finding)
{
    bool has_happened = ANY(symptom, finding->symptoms,
                            symptom->quote || symptom->driver_error ||
                                !(symptom->kind & (SYMPTOM_FILE | SYMPTOM_CODE | SYMPTOM_LISTING)));
    return finding->severity > SEVERITY_NOTE &&
           (has_happened ||
            ANY(addressed, repair->addressed,
                finding->cause == addressed->cause && equal(finding->library, addressed->library)));
}

/* The faults that were met on the way, as notes, each with the whole change. */
static finding_list with_history(const struct repair *repair, finding_list remaining,
                                 bool has_succeeded)
{
    struct remedy *combined =
        NEW(struct remedy, REMEDY_ENVIRONMENT, "the whole change, for every fault that was met",
            .changes = repair->changes,
            .proof = {.level = has_succeeded ? PROOF_RERUN : PROOF_NONE,
                      .outcome = has_succeeded ? PROOF_FIXED : PROOF_PARTIAL,
                      .detail = "it fixes this fault, but another remains"});
    finding_list findings = {0};
    EACH (finding, remaining)
        if (finding->severity > SEVERITY_NOTE)
            PUSH(findings, finding);
    EACH (addressed, repair->addressed) {
        struct finding *finding = PUSH(findings, arena_copy(addressed, sizeof *addressed));
        finding->severity = SEVERITY_NOTE;
        finding->summary =
            format("%s: %s", has_succeeded ? "fixed" : "addressed", addressed->summary);
        finding->fixes.items = NULL, finding->fixes.count = 0;
        PUSH(finding->fixes, combined);
    }
    EACH (finding, remaining)
        if (finding->severity == SEVERITY_NOTE)
            PUSH(findings, finding);
    return findings;
}

static void tell_outcome(const struct repair *repair, const struct process_group *group,
                         bool has_succeeded)
{
    if (repair->options->format != FORMAT_TEXT && !repair->options->output)
        return;
    fprintf(stderr, "\ncudatrace: %s\n  %s\n",
            has_succeeded ? "the program succeeded with this change:"
                          : "this change fixed what it could; a fault remains:",
            command_for_changes(repair->changes));
    fact_list ways = ways_to_keep(group, repair->changes);
    EACH (way, ways)
        fprintf(stderr, "To keep it in %s:\n  %s\n", way->label, printable(way->text));
}

int fix_command(const struct options *options)
{
    if (!options->operands.count)
        fail("fix needs a program: cudatrace fix -- PROGRAM [ARGUMENTS]");
    check_output(options);
    struct repair repair = {options, .input_position = lseek(STDIN_FILENO, 0, SEEK_CUR)};
    if (!options->dry_run)
        tell(&repair, format("if a change to the environment can fix it, the command will be run "
                             "again, up to %ld times",
                             options->rounds));
    if (!options->dry_run && has_piped_input())
        tell(&repair, "standard input is a pipe, which cannot be replayed: a rerun gets only what "
                      "earlier runs left unread");

    struct launched result;
    finding_list findings;
    for (long round = 1;; round++) {
        struct launch request = {options->operands, repair.changes,
                                 options->format != FORMAT_TEXT && !options->output,
                                 .verifies = verification_is_requested()};
        result = launch(request);
        if (!result.snapshot)
            return pass_on_ending(result.ending);
        findings = findings_of(result.snapshot);
        const struct remedy *fix =
            options->dry_run || round > options->rounds || result.was_interrupted
                ? NULL
                : next_fix(&repair, findings);
        if (!fix)
            break;
        progress_end();
        const struct finding *addressed = repair.addressed.items[repair.addressed.count - 1];
        tell(&repair, format("%s: %s", code_of(addressed), addressed->summary));
        tell(&repair, format("running again (%ld of at most %ld) after: %s", round, options->rounds,
                             command_for_changes(fix->changes)));
        repair.earlier_changes = repair.changes;
        repair.changes = with_changes(repair.changes, fix->changes);
        if (repair.input_position >= 0)
            lseek(STDIN_FILENO, repair.input_position, SEEK_SET);
    }
    drop_useless_change(&repair, findings);
    bool has_succeeded =
        !ended_badly(result.ending) && !ANY(finding, findings, denies_success(&repair, finding));
    write_report(options,
                 report_of(result.snapshot, with_history(&repair, findings, has_succeeded)),
                 stderr);
    if (repair.changes.count)
        tell_outcome(&repair, repair.addressed.items[0]->group, has_succeeded);
    else if (!options->dry_run && !repair.tried.count)
        tell(&repair,
             worst_severity(findings) > SEVERITY_NOTE
                 ? "no change to the environment fixes this, so the command was not run again"
                 : "there is no fault to fix");
    return pass_on_ending(result.ending);
}
