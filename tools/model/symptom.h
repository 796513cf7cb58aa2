/* One thing that went wrong, or may have, whichever source shows it. */
#ifndef MODEL_SYMPTOM_H
#define MODEL_SYMPTOM_H

#include "base/map.h"
#include "knowledge/messages.h"
#include "model/snapshot.h"

enum impact_level {
    IMPACT_HARMLESS, /* gets no finding */
    IMPACT_MINOR,
    IMPACT_SURVIVED,
    IMPACT_MAYBE_FATAL, /* it may be why the program failed */
    IMPACT_FATAL,
};

/* What ties a symptom to the failure of the run. */
enum error_match {
    MATCH_NONE,
    MATCH_ORDER_ONLY, /* no error was heard, so only the order of events can */
    MATCH_TOPIC,      /* the error is about such things */
    MATCH_OTHER_LINE, /* one of its lines names it */
    MATCH_MAIN_LINE,  /* its main line does */
};

/* Packages that disagree. */
struct conflict {
    const struct dependency *need;
    const struct dependency *blocker; /* what meeting the need would break */
    bool is_of_cuda;       /* the versions agree, but the two were built for different CUDAs */
    const char *built_for; /* in that case; NULL for the CPU alone */
};

struct symptom {
    enum symptom_kind kind;
    enum impact_level impact;
    struct process_group *group;   /* a log has one of its own, with few facts */
    const struct machine *machine; /* the group's */
    const char *subject;           /* the name or path that was asked for */
    const struct library *file;    /* what answered to that name, or stopped the search */
    library_list copies;           /* others that might have */
    size_t position;               /* among all symptoms, in the order of the run or the log */
    bool files_not_inspected;      /* no file was looked at; a message is all that there is */
    bool may_be_fine;              /* unless a rule finds fault with it */

    enum error_match error_match;

    const struct fault *fault; /* these two are there for every failed load */
    const struct request *request;
    long symbol_count;
    long status;
    const char *symbol, *release; /* what was asked of the driver */
    const char *caller;           /* the file that asked */
    const struct driver_error *driver_error;
    bool is_disguised; /* memory ran out, and the program was told something else */
    const struct gpu *gpu;
    const struct framework *framework;
    const struct conflict *conflict; /* that accounts for it */
    const struct verification_step *step;

    const struct failure *failure; /* which a failed call led to */
    const struct message *message;
    const char *quote, *summary; /* the log's words, and the row's */
    const char *path;            /* of the subject, as the message gives it */
    bool is_warning;             /* in the log's own words */
    struct map captures;
    struct suspects suspects;
};
typedef LIST(struct symptom) symptom_list;

#endif
