#include "model/activity.h"

#include "base/path.h"

#define LOADER "ld-linux* ld-[0-9]* ld"
/* A fault in one of these nearly always comes from what their caller passed. */
#define RUNTIME_LIBRARIES                                                                          \
    LOADER " libc libc-[0-9]* libm libm-[0-9]* libdl* libpthread* libstdc++ libc++* libgcc_s "     \
           "libcudatrace"
#define RENDEZVOUS_FUNCTIONS                                                                       \
    "ncclCommInit* ncclCommSplit* *bootstrapInit* _ZN4c10d8TCPStore* _ZN4c10d6detail9TCPClient*"

const struct native_frame *first_frame_outside_runtime(native_frame_list frames)
{
    return FIND(frame, frames,
                frame->file && !matches_any(library_stem(frame->file), RUNTIME_LIBRARIES));
}

/* The file whose constructor the loader is running; NULL if the loader itself is at work. */
static const char *file_being_started(native_frame_list frames)
{
    const char *file = NULL;
    EACH (frame, frames) {
        if (matches_any(library_stem(frame->file), LOADER))
            return file;
        if (frame->file && !matches_any(library_stem(frame->file), RUNTIME_LIBRARIES))
            file = frame->file;
    }
    return NULL;
}

struct wait *wait_in_interrupted(native_frame_list frames)
{
    const struct native_frame *outermost =
        LAST(FILTER(frame, frames, matches_any(frame->function, RENDEZVOUS_FUNCTIONS)));
    return outermost ? NEW(struct wait, WAIT_RANKS, .subject = outermost->function) : NULL;
}

struct wait *wait_in_frames(native_frame_list frames)
{
    if (ANY(frame, frames, equal(frame->function, "cuInit")))
        return NEW(struct wait, .kind = WAIT_INIT);
    if (ANY(frame, frames, equal(library_stem(frame->file), PTX_COMPILER)))
        return NEW(struct wait, .kind = WAIT_PTX);
    if (ANY(frame, frames, matches_any(frame->function, "dlopen dlmopen")))
        return NEW(struct wait, WAIT_LOAD, .subject = file_being_started(frames));
    const struct native_frame *outermost =
        LAST(FILTER(frame, frames, equal(library_stem(frame->file), "libnccl")));
    return outermost ? NEW(struct wait, WAIT_RANKS, .subject = outermost->function)
                     : wait_in_interrupted(frames);
}

bool is_stall(const struct wait *wait)
{
    return (wait->kind == WAIT_STALE_LOCK && wait->subject) || wait->kind == WAIT_LOAD ||
           wait->kind == WAIT_INIT || wait->kind == WAIT_RANKS;
}
