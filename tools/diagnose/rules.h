/* A rule asks about one symptom, and words a finding. It opens no file, and sees no other rule. */
#ifndef DIAGNOSE_RULES_H
#define DIAGNOSE_RULES_H

#include "diagnose/evidence.h"
#include "fix/driver.h"
#include "fix/environment.h"
#include "fix/install_library.h"
#include "fix/restore_pins.h"
#include "fix/switch_build.h"
#include "knowledge/releases.h"
#include "query/copies.h"
#include "query/gpu.h"
#include "query/packages.h"
#include "query/phrases.h"
#include "query/process.h"
#include "query/symptoms.h"

struct rule {
    const char *name;
    enum cause cause;
    enum symptom_kind kinds;
    bool (*holds)(const struct symptom *);
    /* The finding has all the symptoms that share the cause; this is the first. */
    void (*explain)(struct finding *, const struct symptom *);
    /* By default, two symptoms do if they have one subject. */
    bool (*shares_cause)(const struct symptom *first, const struct symptom *other);
    /* For an unread symptom that names no suspects: could it be this cause? */
    bool (*might)(const struct symptom *);
    /* Where that holds, the finding is a note, whatever became of the run. */
    bool (*is_minor)(const struct symptom *);
};

/* Each table ends in an empty row. Order means nothing: where two rules hold for one symptom,
 * knowledge/causes.def says which cause refines the other. */
#define RULE(cause, kinds, holds, ...)                                                             \
    {                                                                                              \
#holds, CAUSE_##cause, kinds, holds, .explain = __VA_ARGS__                                \
    }
extern const struct rule absence_rules[], search_rules[], file_rules[], symbol_rules[], mix_rules[],
    wrong_driver_rules[], driver_rules[], gpu_rules[], memory_rules[], setting_rules[],
    package_rules[], conflict_rules[], tool_rules[], part_rules[], compiler_rules[],
    backend_rules[], running_rules[], gap_rules[];

typedef LIST(const struct rule) rule_list;
rule_list all_rules(void);
enum support support_for(const struct rule *rule, const struct symptom *symptom);

bool always(const struct symptom *first, const struct symptom *other);

#endif
