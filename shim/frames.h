/* One step up the stack, by the unwind tables. Whatever is unusual ends the walk. */
#ifndef SHIM_FRAMES_H
#define SHIM_FRAMES_H

#include "system.h"

struct frame {
    uint64_t address, stack_pointer, frame_pointer;
};

/* In entry.S. */
INTERNAL void frame_of_caller(struct frame *frame);
/* `memory` is from memory_open. `index` is the .eh_frame_hdr of the file that has the frame's
 * address. */
bool step_to_caller(long memory, struct frame *frame, const uint8_t *index);

#endif
