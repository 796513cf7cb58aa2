/* Unwinds one stack frame, using .eh_frame. Anything unusual in the tables ends the walk. */
#pragma once

#include "syscalls.h"

struct frame {
    uint64_t address, stack_pointer, frame_pointer;
};

/* In entry.S. */
INTERNAL void frame_of_caller(struct frame *frame);
/* `memory` is from memory_open. `header` is the .eh_frame_hdr of the file that has the frame's
 * address. */
bool step_to_caller(long memory, struct frame *frame, const uint8_t *header);
