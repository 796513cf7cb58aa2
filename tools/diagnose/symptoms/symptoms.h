/* Finds every symptom in a snapshot, each with its impact. */
#pragma once

#include "model/symptom.h"

/* The symptoms of each process group in turn, and then those of the log. A message about an event
 * that the trace shows too is no symptom of its own, but becomes part of that event's. */
symptom_list symptoms_of(const struct snapshot *snapshot);
