#include "log/paste/paste.h"

#include "base/pattern.h"
#include "knowledge/frameworks.h"
#include "log/decode.h"
#include "log/paste/prose.h"
#include "log/paste/readers.h"
#include "log/scan.h"

#define LIMIT_OF_TICKET "versions were sought only in the first and last 256 KiB of the text"

static void read_own_findings(struct paste *paste, const char *text)
{
    for (struct search search = search_for(own_report_pattern, text); find_next(&search);) {
        enum cause cause = cause_with_code(captured(&search, "code"));
        if (cause && !equal(captured(&search, "severity"), "note") &&
            !ANY(known, paste->findings, known->cause == cause))
            PUSH(paste->findings,
                 NEW(struct pasted_finding, cause, equal(captured(&search, "severity"), "error"),
                     captured(&search, "summary"), captured(&search, "fingerprint")));
    }
}

struct snapshot *snapshot_of_paste(const char *whole)
{
    /* A very long text is a log, which has its versions at the start or at the end. */
    const char *ends = ends_of_log(whole, "\n");
    bool is_cut = ends != whole;
    const char *text = normalize_log(replace_matches(ends, wrapped_headline_pattern, " "));
    struct paste *paste = NEW(struct paste, 0);
    struct snapshot *snapshot = NEW(struct snapshot, SOURCE_LOG, .log = whole);
    read_own_findings(paste, text);
    /* The words of cudatrace's own advice are neither facts nor errors. */
    if (has_match(text, own_report_pattern) && !is_cut)
        snapshot->log = text = replace_matches(text, own_report_pattern, "");
    separate_output(paste, text);
    if (is_cut)
        paste->output_to_error = whole;

    statement_list statements = statements_in(text);
    const struct framework_kind *framework = last_framework_in(paste->output);
    struct process_group *group = PUSH(
        snapshot->groups, NEW(struct process_group, .files_not_inspected = true, .paste = paste,
                              .framework_in_log = framework ? framework->title : NULL));
    read_machine(group, paste, statements, text);
    read_packages(group, paste, statements);
    snapshot->inventory = NEW(struct inventory, .os = value_of(statements, "os", NULL, paste));
    if (group->nvcc_in_log)
        PUSH(snapshot->inventory->compilers,
             NEW(struct library, "nvcc", .version = group->nvcc_in_log));
    paste->is_long = is_cut;
    if (is_cut)
        PUSH(snapshot->limits, LIMIT_OF_TICKET);
    return snapshot;
}

struct process_group *group_of_attached_log(const char *log, const struct process_group *traced)
{
    const struct process_group *pasted = snapshot_of_paste(log)->groups.items[0];
    struct machine *machine =
        traced ? arena_copy(traced->machine, sizeof *machine) : NEW(struct machine, 0);
    if (!has_string(pasted->paste->unconfirmed, "driver"))
        machine->module_version = or_else(machine->module_version, pasted->machine->module_version);
    return NEW(struct process_group, .files_not_inspected = true, .machine = machine,
               .python = traced ? traced->python : NULL,
               .framework_in_log = pasted->framework_in_log, .nvcc_in_log = pasted->nvcc_in_log);
}

const char *output_in_log(const struct snapshot *snapshot)
{
    return paste_of(snapshot) ? paste_of(snapshot)->output_to_error : snapshot->log;
}
