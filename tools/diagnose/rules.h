/* A rule asks about one symptom, and words a finding. It opens no file, and sees no other rule. */
#ifndef DIAGNOSE_RULES_H
#define DIAGNOSE_RULES_H

#include "diagnose/evidence.h"
#include "fix/driver.h"
#include "fix/environment.h"
#include "fix/install_library.h"
#include "fix/restore_pins.h"
#include "fix/switch_build.h"
#include "knowledge/priorities.h"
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
    bool (*matches)(const struct symptom *);
    /* The finding has all the symptoms that share the cause; this is the first. */
    void (*explain)(struct finding *, const struct symptom *);
    /* By default, two symptoms do if they have one subject. */
    bool (*shares_cause)(const struct symptom *first, const struct symptom *other);
    /* For an unread symptom that names no suspects: could it be this cause? */
    bool (*might_match)(const struct symptom *);
    /* Where that holds, the finding is a note, whatever became of the run. */
    bool (*is_minor)(const struct symptom *);
};

/* Each table ends in an empty row. Order means nothing: where two rules hold for one symptom,
 * knowledge/causes.def says which cause refines the other. */
#define RULE(cause, kinds, holds, ...)                                                             \
    {                                                                                              \
#holds, CAUSE_##cause, kinds, holds, .explain = __VA_ARGS__                                \
    }
extern const struct rule bad_variable_rules[], cpu_only_rules[], device_code_rules[],
    driver_init_rules[], gpu_busy_rules[], incomplete_trace_rules[], missing_build_file_rules[],
    missing_driver_rules[], missing_tool_rules[], mixed_releases_rules[], not_installed_rules[],
    not_on_path_rules[], old_driver_rules[], package_files_rules[], replaced_files_rules[],
    two_runtimes_rules[], undefined_symbol_rules[], unloadable_file_rules[],
    version_conflict_rules[], wrong_compiler_rules[], wrong_copy_rules[], wrong_driver_rules[];

typedef LIST(const struct rule) rule_list;
rule_list all_rules(void);
enum support support_for(const struct rule *rule, const struct symptom *symptom);

bool always_same_cause(const struct symptom *first, const struct symptom *other);

#endif
