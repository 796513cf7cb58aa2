/* Work that a run did out of sight, so that finding no fault in it proves nothing. */
#ifndef DIAGNOSE_BLIND_SPOTS_H
#define DIAGNOSE_BLIND_SPOTS_H

#include "model/snapshot.h"

/* What went unseen, and how to see it; NULL if nothing that matters did. */
const char *blind_spot_of(const struct snapshot *snapshot);

#endif
