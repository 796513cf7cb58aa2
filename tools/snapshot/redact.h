/* Makes a snapshot safe to send. Only named variables, and no arguments, ever enter one; this
 * takes out who and where the user is, and what looks like a credential. */
#ifndef SNAPSHOT_REDACT_H
#define SNAPSHOT_REDACT_H

#include "snapshot/snapshot.h"

struct snapshot *redacted(const struct snapshot *snapshot) NONNULL_RESULT;

#endif
