/* A snapshot to and from JSON. Fields that are empty are left out. */
#pragma once

#include "base/json.h"
#include "model/names.h"

json_t *snapshot_to_json(const struct snapshot *snapshot);
json_t *group_to_json(const struct process_group *group);
/* If the JSON is not a valid snapshot, returns NULL and sets `error` to the field that is wrong. */
struct snapshot *snapshot_from_json(const json_t *json, const char **error);
