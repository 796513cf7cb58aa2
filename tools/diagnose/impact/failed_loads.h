/* What a failed load suggests by itself: by its place in the run, or by what is missing. */
#pragma once

#include "diagnose/impact/timeline.h"
#include "model/symptom.h"

/* The fault that the process ended on, as far as the order of its loads shows; or NULL. */
const struct fault *find_final_fault(const struct timeline *timeline);
struct impact impact_of_failed_load(const struct timeline *timeline, const struct fault *fault,
                                    const struct fault *final_fault);
/* For a fault that is known not to be why the run failed. */
struct impact impact_if_survived(const struct fault *fault, const struct request *request);
bool concerns_cuda(const struct fault *fault, const struct request *request);
