/* Whether two symptoms are about the same thing. */
#ifndef QUERY_SYMPTOMS_H
#define QUERY_SYMPTOMS_H

#include "model/symptom.h"

bool same_subject(const struct symptom *first, const struct symptom *other);
/* Two names of one CUDA library, or of the driver's parts, or else one name. */
bool same_component(const char *left, const char *right);
bool both_miss_cuda(const struct symptom *first, const struct symptom *other);

#endif
