/* All that reads the forms which only earlier releases wrote. schema.c calls each function with a
 * record's JSON, after it has read the keys that it knows. */
#pragma once

#include "base/json.h"

void migrate_library(const json_t *json, void *record);
void migrate_framework(const json_t *json, void *record);
void migrate_python_environment(const json_t *json, void *record);
void migrate_proof(const json_t *json, void *record);
void migrate_snapshot(const json_t *json, void *record);
