#include "query/activity.h"

#include "base/demangle.h"
#include "query/phrases.h"

const char *frame_text(const struct native_frame *frame)
{
    if (!frame->file)
        return "code that was made at run time";
    if (!frame->function)
        return format("%s+0x%lx", base_name(frame->file), frame->offset);
    return format("%s in %s", shortened(demangled_name(frame->function), 70),
                  base_name(frame->file));
}

const struct library *library_of_frame(const struct process_group *group,
                                       const struct native_frame *frame)
{
    /* libfoo.so.1 is usually a link to libfoo.so.1.2.3. */
    return library_at(group, frame->file)
               ?: FIND(library, group->libraries,
                       starts_with(base_name(frame->file), base_name(library->path)) &&
                           equal(library_stem(frame->file), library_stem(library->path)));
}

const char *wait_text(const struct wait *wait)
{
    switch (wait->kind) {
    case WAIT_STALE_LOCK:
        return "for a build lock that no process here holds";
    case WAIT_HELD_LOCK:
        return format("for the build in %s, whose lock process %ld has held for %s",
                      directory_of(wait->subject), wait->other_pid, duration_text(wait->seconds));
    case WAIT_COMPILER:
        return format("for %s (process %ld), which has been compiling for %s", wait->subject,
                      wait->other_pid, duration_text(wait->seconds));
    case WAIT_PTX:
        return wait->is_inferred ? "perhaps for the driver to compile PTX, whose compiler it "
                                   "loaded last; --backtrace would show"
                                 : "for the driver to compile PTX";
    case WAIT_LOAD:
        return format("inside the load of %s",
                      wait->subject ? base_name(wait->subject) : "a library");
    case WAIT_INIT:
        return "inside cuInit";
    case WAIT_RANKS:
        return "for the job's other ranks";
    default:
        return "for something that this release does not know";
    }
}
