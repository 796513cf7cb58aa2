/* Whether a run used a GPU, which is to say that it made a CUDA context. */
#pragma once

#include "model/finding.h"

enum gpu_answer { GPU_USE_UNKNOWN, GPU_USED, GPU_NOT_USED };

struct gpu_usage {
    enum gpu_answer answer;
    string_list gpus;   /* their numbers, in order; a device file stands for one that is unknown */
    bool knows_numbers; /* `gpus` has no device file */
    const char *doubt;  /* why the answer is unknown; NULL where there was no run */
};

struct gpu_usage gpu_usage_of(const struct snapshot *snapshot);
/* Adds `gpu-not-used`, where a run that succeeded should have used a GPU, or could have. Under
 * --require-gpu, the findings that say why it did not are errors too. */
void add_unused_gpu(const struct snapshot *snapshot, finding_list *findings);
/* True if the finding could be why a program computed on the CPU. */
bool says_why_on_cpu(const struct finding *finding);
