/* One cause, the symptoms that it explains, its evidence and its fixes. */
#pragma once

#include "model/fix.h"
#include "model/symptom.h"

enum severity { SEVERITY_NONE, SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

extern const char *const severity_names[];

enum support {
    SUPPORT_NONE,
    SUPPORT_GUESS,      /* nothing rules it out */
    SUPPORT_CONSISTENT, /* it follows from a message, or from versions */
    SUPPORT_OBSERVED,   /* the failure was seen, and the files show why */
    SUPPORT_PROVED,     /* and its fix was tried */
};

/* The kind of a line of evidence decides whether the short text report shows it. */
enum evidence_kind {
    EVIDENCE_PLAIN,         /* shown, up to two lines with one label */
    EVIDENCE_USABLE_COPY,   /* a file that would work; shown like a plain line */
    EVIDENCE_REJECTED_COPY, /* a file that would not; hidden if there is a usable one */
    EVIDENCE_QUOTE,         /* program output; hidden if the report quotes it elsewhere */
    EVIDENCE_VERBOSE,       /* shown only under --verbose, in every format */
};

struct evidence_line {
    enum evidence_kind kind;
    const char *label, *text;
};
typedef LIST(struct evidence_line) evidence_list;

struct finding {
    enum cause cause;
    struct suspects candidates; /* the possible causes, if the evidence cannot decide */
    enum support support;
    enum impact_level impact; /* the worst impact among its symptoms */
    enum severity severity;
    struct process_group *group;
    symptom_list symptoms;
    LIST(const struct fault) faults; /* the failed loads of `group` among its symptoms */
    member_list members;             /* every process that shows the cause */
    LIST(const struct framework_run) framework_runs; /* those that it kept from the GPU */
    /* Findings with the same cause and key are reported as one, even if they are about different
     * files. NULL where the files tell them apart. The key is never shown. */
    const char *merge_key;

    const char *summary;   /* the headline */
    const char *library;   /* the name of the library that the finding is mainly about */
    string_list libraries; /* the names of all that the cause broke */
    const char *symbol;    /* the symbol, or symbol version, that was missing */
    const char *needed_by; /* the path of the file that asked for the library or symbol */
    const char *culprit;   /* the path of the file to blame */
    evidence_list evidence;
    fix_list proposals; /* changes to variables; the plan moves one that was proved to `fixes` */
    fix_list fixes;
    bool prefers_own_fix; /* a proved proposal is only a stopgap, and goes after the first fix */
    bool is_ignored;      /* --ignore names it */
};
typedef LIST(struct finding) finding_list;

/* Adds a line of evidence, unless the finding has it already. */
void add_evidence_text(struct finding *finding, enum evidence_kind kind, const char *label,
                       const char *text);
/* `fix` is NULL for advice in words alone. */
void add_fix_with_summary(struct finding *finding, struct fix *fix, const char *summary);
/* These end with the arguments of format(). */
#define headline(finding, ...) ((finding)->summary = format(__VA_ARGS__))
#define add_typed_evidence(finding, kind, label, ...)                                              \
    add_evidence_text(finding, kind, label, format(__VA_ARGS__))
#define add_evidence(finding, ...) add_typed_evidence(finding, EVIDENCE_PLAIN, __VA_ARGS__)
#define advise(finding, fix, ...) add_fix_with_summary(finding, fix, format(__VA_ARGS__))
/* "or " if the finding already has a fix, for the start of the next one. */
const char *or_prefix(const struct finding *finding);
/* These add a file's path and version as evidence. */
void show_file(struct finding *finding, const char *label, const struct library *library);
void show_usable_copy(struct finding *finding, const char *label, const struct library *library);

const char *code_of(const struct finding *finding) NONNULL_RESULT;
string_list candidate_codes(const struct finding *finding);
/* A proof's key is the finding's code and library, and the changes that were proposed. */
struct proof proof_key(const struct finding *finding, const struct fix *proposal);
bool has_same_key(const struct proof *left, const struct proof *right);
bool is_withheld(const struct proof *proof);
const struct proof *proof_of(const struct finding *finding, const struct fix *proposal);
enum severity worst_severity(finding_list findings);
finding_list warnings_and_errors(finding_list findings);
fix_list fixes_of(finding_list findings);
/* How many lines before `line` have its label. */
size_t count_earlier_with_label(evidence_list evidence, const struct evidence_line *line);
