/* Makes a snapshot safe to send, by replacing the names of users and hosts, and what looks like a
 * credential. A snapshot never has arguments, or a variable that TRACE_VARIABLES does not name. */
#pragma once

#include "model/snapshot.h"

struct redaction {
    struct snapshot *snapshot;
    /* User and host names that are also words which the diagnosis reads, such as "stubs". They are
     * replaced as a home directory and as a process's host, and nowhere else. */
    string_list spared_names;
};

/* `conclusions_of` gives a text that redacting must not change. */
struct redaction redact(const struct snapshot *snapshot,
                        const char *(*conclusions_of)(const struct snapshot *));
/* A copy that keeps only the lines of output that findings quote. Of an error that no finding
 * explains, it keeps only the type. The copy gives the same findings. */
struct snapshot *with_excerpts(const struct snapshot *snapshot) NONNULL_RESULT;

/* The steps that these share with history.c. */
const char *sendable_value(const char *name, const char *value);
struct history *sendable_history(const struct snapshot *snapshot);
/* True for a package of the GPU stack, a well-known one, or one that the snapshot names anyway. */
bool may_send_package(const struct snapshot *snapshot, const char *package);
struct search_log *sendable_search(const struct search_log *search);
