#include "model/failure.h"

const struct frame *raising_frame(const struct failure *failure)
{
    const struct frame *innermost = NULL;
    EACH (frame, failure->frames)
        innermost = frame->kind == FRAME_RUNTIME ? innermost : frame;
    return innermost;
}

bool is_compiled(const struct frame *frame)
{
    return frame->package && matches_any(frame->file, "[!/]*.pyx [!/]*.px[di]");
}

bool is_from_notebook(const struct failure *failure)
{
    return ANY(frame, failure->frames, equal(frame->file, NOTEBOOK_CELL));
}
