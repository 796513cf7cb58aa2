/* What the files that start a probe share. */
#pragma once

#include "base/child.h"
#include "model/snapshot.h"

/* The start of the child's arguments. */
string_list probe_command(const char *verb);
struct child start_probe(const struct process_group *group, string_list arguments);
/* "it crashed: Aborted, after printing: ..." */
const char *how_it_died(struct child_result result);
