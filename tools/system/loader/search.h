/* Searches for one library in the places where glibc's loader does, and in its order. */
#pragma once

#include "system/loader/process_model.h"

/* Every place that could serve `name`, in order, including those after the first that does. */
place_list search_places(const struct model *model, const struct object *by, const char *name);
/* The place that serves `edge`, or NULL; fills in what was tried and what stopped the search. */
const struct place *search_for_library(const struct model *model, struct edge *edge);
/* With $ORIGIN, $LIB and $PLATFORM filled in; NULL if the loader would drop the text. */
const char *expand_tokens(const struct model *model, const struct object *owner, const char *text);
