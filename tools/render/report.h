/* A report, and a renderer for each format. */
#ifndef RENDER_REPORT_H
#define RENDER_REPORT_H

#include "base/json.h"
#include "diagnose/rank_groups.h"
#include "diagnose/verdict.h"
#include "query/distinct_libraries.h"
#include "render/shell_commands.h"

enum report_format { FORMAT_TEXT, FORMAT_JSON, FORMAT_MARKDOWN, FORMAT_HTML };

enum fact_kind {
    FACT_PLAIN,
    FACT_DETAIL, /* left out of the short text report of a run that had no fault */
    FACT_ERROR,  /* the program's error, which text and HTML show in a section of its own */
    FACT_HINT,   /* advice, which text shows above the verdict */
};

/* A row of a two-column table. */
struct fact {
    const char *label, *text;
    enum fact_kind kind;
};
typedef LIST(struct fact) fact_list;

struct report {
    const struct snapshot *snapshot;
    finding_list findings;
    struct verdict verdict;
    bool is_verbose;
    bool is_for_ticket; /* so even the text has all of the environment */
    rank_group_list rank_groups;
};

struct report *report_of(const struct snapshot *snapshot, finding_list findings) NONNULL_RESULT;
const char *verdict_of(const struct report *report) NONNULL_RESULT;
/* The same, with a warning if the run is not the one that the user is likely to mean. */
const char *verdict_heading(const struct report *report) NONNULL_RESULT;
/* NULL under `explain`, whose reader has the log, and may not know what secrets it holds. */
const char *attached_log(const struct snapshot *snapshot);
const char *verdict_summary(const struct report *report) NONNULL_RESULT;
const char *with_age_of_run(const struct snapshot *snapshot, const char *text) NONNULL_RESULT;
long untraced_caller_of(const struct snapshot *snapshot);
/* All of a finding's evidence but what is only for --verbose, unless `is_verbose`. */
evidence_list evidence_shown(const struct finding *finding, bool is_verbose);
const char *proof_text(const struct fix *fix);
/* "ranks 0-2, 4 on 2 hosts"; NULL outside a job. */
const char *ranks_text(member_list members);
/* Sorted, each once, as `long` values. */
typedef LIST(const long) rank_list;
rank_list ranks_of(member_list members);

/* Label and text: the program, its ending, the machine and the variables. */
fact_list circumstances_of(const struct report *report);
/* The rest of what issue templates ask for. */
fact_list environment_of(const struct report *report);
json_t *environment_to_json(const struct snapshot *snapshot);
/* Under `doctor`: each framework, and where it computed and why. */
fact_list framework_lines(const struct report *report);
const char *age_text(long seconds) NONNULL_RESULT;
const char *latest_command(const struct snapshot *snapshot) NONNULL_RESULT;
/* "train.py, 3 days ago"; NULL for a run that the user named. */
const char *latest_run_text(const struct snapshot *snapshot);
bool is_load(const struct request *request);
/* Label and text: who asked, each place that was tried, and the copies that lost. */
fact_list search_of(const struct process_group *group, const struct request *request);
driver_error_list driver_errors_of(const struct snapshot *snapshot);
/* Label and command: how to make a change to the environment last. */
fact_list ways_to_keep(const struct process_group *group, variable_list changes);

void write_text(FILE *out, const struct report *report, bool in_colour);
void write_finding_text(FILE *out, const struct finding *finding, bool is_verbose, bool in_colour);
json_t *report_to_json(const struct report *report);
json_t *ending_to_json(const struct snapshot *snapshot);
json_t *findings_to_json(finding_list findings, bool is_verbose);
void write_markdown(FILE *out, const struct report *report);
void write_html(FILE *out, const struct report *report);

/* Text that stays text. */
const char *markdown_code(const char *text) NONNULL_RESULT;
const char *html_text(const char *text) NONNULL_RESULT;
void write_html_head(FILE *out, const char *title);
void write_html_graph(FILE *out, const struct report *report, const struct process_group *group);

#endif
