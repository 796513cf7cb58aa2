/* Work that a run did untraced, so that finding no fault in it proves nothing. */
#pragma once

#include "model/snapshot.h"

/* What went unseen, and how to see it; NULL if nothing that matters did. */
const char *blind_spot_of(const struct snapshot *snapshot);
