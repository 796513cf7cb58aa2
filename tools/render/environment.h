/* What the top of a report shares with its list of the environment. */
#ifndef RENDER_ENVIRONMENT_H
#define RENDER_ENVIRONMENT_H

#include "render/report.h"

/* Leaves out an empty text. */
void add_typed_fact(fact_list *facts, enum fact_kind kind, const char *label, const char *text);
#define add_fact(facts, label, text) add_typed_fact(facts, FACT_PLAIN, label, text)
/* From NVML, or else the driver, or else the kernel module. Each has a model. */
gpu_use_list gpus_known(const struct snapshot *snapshot, const struct process_group *group);
const char *compute_mode_text(const struct gpu_use *gpu) NONNULL_RESULT;

#endif
