/* One cause, the symptoms that it explains, its evidence and its fixes. */
#ifndef MODEL_FINDING_H
#define MODEL_FINDING_H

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

struct fact {
    const char *label, *text;
};

struct finding {
    enum cause cause;
    struct suspects candidates; /* where the evidence cannot decide */
    enum support support;
    enum impact_level impact; /* the worst of its symptoms' */
    enum severity severity;
    struct process_group *group;
    symptom_list symptoms;
    LIST(const struct fault) faults; /* those of its symptoms that are loads of `group` */
    LIST(const struct member) members;
    LIST(const struct framework_run) framework_runs; /* which it kept from the GPU */

    const char *summary, *library, *symbol, *needed_by, *culprit;
    const char *package;   /* if the fault is a whole package's */
    string_list libraries; /* all that the cause broke */
    LIST(struct fact) evidence;
    fix_list proposals; /* changes to the environment; the plan moves one to the fixes */
    fix_list fixes;
    bool is_ignored;      /* by --ignore */
    bool prefers_own_fix; /* the environment change is only a stopgap */
};
typedef LIST(struct finding) finding_list;

#define PRINTF_LIKE(position) __attribute__((format(printf, position, position + 1)))

void headline(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void add_evidence(struct finding *finding, const char *label, const char *format, ...)
    PRINTF_LIKE(3);
/* Gives the remedy its summary. NULL is for advice in words alone. */
void advise(struct finding *finding, struct fix *fix, const char *format, ...) PRINTF_LIKE(3);

const char *code_of(const struct finding *finding) NONNULL_RESULT;
string_list candidate_codes(const struct finding *finding);
/* A proof's key is the finding's code and library, and the changes that were proposed. */
struct proof proof_key(const struct finding *finding, const struct fix *proposal);
bool has_same_key(const struct proof *left, const struct proof *right);
bool is_withheld(const struct proof *proof);
const struct proof *proof_of(const struct finding *finding, const struct fix *proposal);
enum severity worst_severity(finding_list findings);
void show_file(struct finding *finding, const char *label, const struct library *library);

#endif
