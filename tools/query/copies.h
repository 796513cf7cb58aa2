/* What several rules ask of a snapshot. */
#ifndef QUERY_COPIES_H
#define QUERY_COPIES_H

#include "knowledge/build_tools.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "model/symptom.h"

/* The first copy that would do and goes by the name asked for; one that is safe to use first. */
const struct library *best_copy(const char *name, library_list copies);
const struct library *better_copy(const struct symptom *symptom);
bool is_shadowed(const struct symptom *symptom);
/* An earlier load holds the name, and the requester's own search would reach a better copy. */
bool is_soname_taken(const struct symptom *symptom);

/* Without a file to look at: another version of a library may have what is missing. */
bool might_be_wrong_copy(const struct symptom *symptom);

bool is_gone(const struct library *library);
bool has_colliding_owners(const struct library *library);
bool differs_from_package_record(const struct library *library);
/* The last function that the program asked the driver for came with a later CUDA release. */
bool lacks_last_lookup(const struct symptom *symptom);

#endif
