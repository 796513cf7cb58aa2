/* One cause, its evidence and its fixes. */
#ifndef MODEL_FINDING_H
#define MODEL_FINDING_H

#include "model/snapshot.h"

enum severity { SEVERITY_NONE, SEVERITY_NOTE, SEVERITY_WARNING, SEVERITY_ERROR };

extern const char *const severity_names[];

struct fact {
    const char *label, *text;
};

struct fix {
    const char *summary, *command;
    variable_list changes; /* only where a change to the environment is the whole fix */
    enum proof_level proof;
    const char *detail;
};

/* A change to the environment that might fix a finding. It is shown only once it has been tried.
 */
struct proposal {
    const char *summary;
    variable_list changes;
    string_list expected;       /* files that must then load */
    const char *link_directory; /* to be filled with links to those, */
    string_list link_names;     /* under these names */
    bool may_move_cuda_libraries;
};

struct finding {
    const char *code, *summary, *library, *symbol, *needed_by, *culprit;
    enum severity severity;
    string_list libraries;  /* all that the cause broke */
    string_list candidates; /* codes, where the evidence cannot decide */
    LIST(struct fact) evidence;
    LIST(struct fix) fixes;
    LIST(struct proposal) proposals;
    bool prefers_own_fix; /* the environment change is only a stopgap */

    struct process_group *group;
    LIST(const struct fault) faults;
    LIST(const struct member) members;
    long likelihood; /* among findings of one severity, the highest comes first */
};
typedef LIST(struct finding) finding_list;

#define PRINTF_LIKE(position) __attribute__((format(printf, position, position + 1)))

void headline(struct finding *finding, const char *format, ...) PRINTF_LIKE(2);
void say(struct finding *finding, const char *label, const char *format, ...) PRINTF_LIKE(3);
/* `command` may be NULL. */
void advise(struct finding *finding, const char *command, const char *format, ...) PRINTF_LIKE(3);

/* One POSIX shell line. */
const char *command_for_changes(variable_list changes) NONNULL_RESULT;
bool same_changes(variable_list left, variable_list right);
enum severity worst_severity(finding_list findings);

#endif
