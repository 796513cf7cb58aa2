/* A rule asks the snapshot questions and fills in a finding. It opens no file. */
#ifndef DIAGNOSE_RULES_H
#define DIAGNOSE_RULES_H

#include "diagnose/blame.h"
#include "knowledge/libraries.h"

/* For one kind of failed load. The first rule that applies to a fault has it. */
struct fault_rule {
    const char *code;
    bool (*applies)(const struct process_group *, const struct fault *);
    void (*explain)(struct finding *, const struct fault *first);
    /* Whether another fault has the same cause. By default, if it names the same library. */
    bool (*shares_cause)(const struct process_group *, const struct fault *first,
                         const struct fault *other);
};

/* Each table ends in a NULL code. */
extern const struct fault_rule refusal_rules[], package_rules[], file_rules[], search_rules[],
    absence_rules[], symbol_rules[];

/* For trouble that fails no load. These add to `findings`, which holds the failed loads' already.
 */
void diagnose_mixes(const struct blame *blame, finding_list *findings);
void diagnose_packages(const struct blame *blame, finding_list *findings);
void diagnose_driver(const struct blame *blame, finding_list *findings);
void diagnose_device_code(const struct blame *blame, finding_list *findings);
void diagnose_verification(const struct blame *blame, finding_list *findings);

struct finding *add_finding(finding_list *findings, const struct blame *blame, const char *code,
                            enum severity severity, const struct library *subject) NONNULL_RESULT;
bool has_finding(finding_list findings, const char *codes);

/* Causes that both a failed load and a quiet one can have. */
void explain_stub(struct finding *finding, const struct library *stub, library_list copies);
void explain_old_driver(struct finding *finding, const struct library *driver,
                        const char *needed_release, bool for_runtime);
void explain_compat(struct finding *finding, const struct library *driver, library_list copies);
void explain_shadowing(struct finding *finding, const struct library *winner,
                       const struct library *better);
void explain_renaming(struct finding *finding, const struct library *library, library_list copies);
void explain_damaged_package(struct finding *finding, const struct library *library);
void explain_collision(struct finding *finding, const struct library *library);
void explain_cpu_only(struct finding *finding, const struct framework *framework);
void advise_getting_driver(struct finding *finding, const struct machine *machine);
bool is_renamed(const struct library *library);
bool is_stale_compat(const struct process_group *group, const struct library *driver);
bool has_colliding_owners(const struct library *library);
bool differs_from_listing(const struct library *library);

#endif
