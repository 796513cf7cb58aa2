/* What a conflict between packages suggests by itself. */
#pragma once

#include "model/symptom.h"

/* IMPACT_MAYBE_FATAL where the package that has the requirement is sure to fail. */
struct impact impact_of_conflict(const struct conflict *conflict);
