/* `cudatrace fix --search` finds the cause by experiment. */
#include "base/child.h"
#include "bundle/storage.h"
#include "cli/fix_output.h"
#include "cli/output.h"
#include "search/search.h"
#include "trace/store.h"

/* So that `report` and `bundle` of the failed run show what was tried. */
static void save_log(const char *trace_path, struct search_log *log)
{
    struct snapshot *saved = load_snapshot_beside(trace_path);
    if (!saved)
        return;
    saved->search = log;
    save_snapshot_beside(saved, trace_path);
}

int fix_by_search(const struct options *options, struct runner *runner)
{
    tell(runner,
         format(
             "if the command fails, it will be run many times, up to %ld more, with changes to its "
             "environment and with its output hidden; Ctrl-C ends the search with what is known",
             options->rounds));
    announce_downloads(runner, options->packages);
    spool_input(runner);
    double start = monotonic_seconds();
    struct run first = run_once(runner, (variable_list){0}, false, 0);
    if (!first.snapshot)
        return pass_on_ending(first.result.ending);
    if (!has_fault(&first) || first.result.was_interrupted || has_lost_input()) {
        struct report *report = report_of(first.snapshot, first.findings);
        write_report(options, report, stderr);
        if (first.result.was_interrupted)
            tell(runner, "the first run was interrupted, so there was no search");
        else
            tell(runner, has_fault(&first)
                             ? "there was no search, because the input came late through a pipe, "
                               "and cannot be replayed; give the command a file"
                             : why_nothing_to_fix(report));
        return pass_on_ending(first.result.ending);
    }
    struct search_result result = search_for_cause(runner, first, first.result.ended_at - start,
                                                   options->rounds, options->packages);
    leave_clone(runner, fixes_of(result.findings));
    save_log(first.result.trace_path, result.log);
    if (result.fix)
        show_last_output(runner);
    struct snapshot *shown = arena_copy(result.snapshot, sizeof *shown);
    shown->search = result.log;
    write_report(options, report_of(shown, result.findings), stderr);
    tell_state_of_environment(runner);
    if (result.fix)
        tell_change(runner, result.group, result.fix,
                    worst_severity(result.findings) <= SEVERITY_NOTE);
    else
        tell(runner,
             "cudatrace bundle puts this run, and what was tried, into one file for a ticket");
    return pass_on_ending(result.ending);
}
