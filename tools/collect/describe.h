/* Describes the loader model's objects and searches as the snapshot's libraries and steps. */
#pragma once

#include "system/library/describe.h"
#include "system/loader/process_model.h"

struct library *describe_object(struct root *root, const struct object *object) NONNULL_RESULT;
/* The file that a search for `name` meets in that place. */
struct library *describe_place(struct root *root, const struct place *place,
                               const char *name) NONNULL_RESULT;
step_list describe_search(struct root *root, const struct edge *edge);
