/* Reads a running process that was not traced, and its descendants. */
#pragma once

#include "model/snapshot.h"
#include "system/root.h"

/* One process group by itself, with the root that it sees, which may be a container's. */
struct tree_part {
    struct root *root;
    struct snapshot *snapshot;
};

struct process_tree {
    struct snapshot *whole;
    LIST(struct tree_part) parts;
};

/* Ends the command if the process cannot be read. */
struct process_tree collect_process_tree(struct root *own_root, long pid);
/* The pid of a notebook's kernel, or of a user of CUDA, that started us and is no part of `latest`;
 * 0 if there is none. `latest` may be NULL. */
long untraced_caller(const struct snapshot *latest);
