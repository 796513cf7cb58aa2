#include "diagnose/impact/timeline.h"

#include "query/ffmpeg.h"
#include "query/process.h"

static bool shows_progress(const struct request *request)
{
    if (request->kind == REQUEST_DLOPEN)
        return request->outcome == OUTCOME_RESOLVED && !is_interpreter_module(request->name);
    return request->kind == REQUEST_INIT ||
           (request->kind == REQUEST_SYMBOL && request->outcome == OUTCOME_RESOLVED);
}

/* The same for all of one caller's tries for a library, such as libfoo.so.2 and /opt/libfoo.so. */
static const char *attempt_key(const struct request *request)
{
    bool is_conventional = starts_with(base_name(request->name), "lib");
    return format("%s\n%s", or_else(request->by, ""),
                  is_conventional ? library_stem(request->name) : request->name);
}

static void note_success(struct timeline *timeline, struct request *const *place)
{
    const struct request *request = *place;
    map_put(&timeline->last_successes, request->name, place);
    if (starts_with(base_name(request->path), "lib"))
        map_put(&timeline->last_successes, base_name(request->path), place);
    if (request->kind == REQUEST_DLOPEN)
        map_put(&timeline->last_successes, attempt_key(request), place);
}

static enum optionality *optionality_of_loads(const struct process_group *group)
{
    enum optionality *loads = arena_allocate(group->requests.count * sizeof *loads);
    EACH (fault, group->faults) {
        bool is_absent =
            fault->kind == FAULT_NOT_FOUND || (fault->kind == FAULT_REFUSED && !fault->found);
        if (!is_absent || !fault->request_index)
            continue;
        enum optionality own =
            optionality_of(fault->name, fault->requester->path, !fault->is_direct);
        if (own > loads[fault->request_index])
            loads[fault->request_index] = own;
    }
    return loads;
}

/* A package goes on to try the other majors of FFmpeg, even if it failed with the one that is
 * there. */
static bool is_needless_try(const struct process_group *group, long request_index)
{
    return ANY(fault, group->faults,
               fault->request_index == request_index && has_found_other_ffmpeg(group, fault));
}

struct timeline timeline_of(const struct snapshot *snapshot, const struct process_group *group)
{
    struct timeline timeline = {snapshot, group, .optionality = optionality_of_loads(group)};
    for (size_t i = 0; i < group->requests.count; i++) {
        const struct request *request = group->requests.items[i];
        bool is_dlopen = request->kind == REQUEST_DLOPEN;
        if (shows_progress(request))
            timeline.last_progress = (long)i;
        if (is_dlopen && request->outcome == OUTCOME_FAILED &&
            !is_interpreter_module(request->name) && !is_needless_try(group, (long)i))
            timeline.last_failed_dlopen = (long)i;
        if (is_dlopen)
            map_put(&timeline.last_attempts, request->name, request);
        if (request->outcome == OUTCOME_RESOLVED && (is_dlopen || request->kind == REQUEST_NEEDED))
            note_success(&timeline, &group->requests.items[i]);
    }
    return timeline;
}

bool came_last(const struct timeline *timeline, const struct fault *fault)
{
    return fault->request_index > timeline->last_progress || fault->request_index == 0;
}

bool is_in_last_failed_load(const struct timeline *timeline, const struct fault *fault)
{
    const struct process_group *group = timeline->group;
    return equal(attempt_key(group->requests.items[timeline->last_failed_dlopen]),
                 attempt_key(request_of(group, fault)));
}

/* Programs try several names and places for one library, and retry after preloading what it needs.
 * So a later success with the same library counts. Where a dlopen simply did not find its file, an
 * earlier success counts too, unless the process then failed. */
bool has_recovered(const struct timeline *timeline, const struct fault *fault)
{
    const struct process_group *group = timeline->group;
    const struct request *request = request_of(group, fault);
    bool is_plain_miss = fault->is_direct && fault->kind == FAULT_NOT_FOUND,
         made_progress = fault->request_index < timeline->last_progress,
         earlier_success_counts = is_plain_miss && (made_progress || !may_have_failed(group));
    const char *keys[] = {request->name,
                          timeline->snapshot->source == SOURCE_TRACE ? attempt_key(request) : NULL,
                          is_plain_miss ? base_name(request->name) : NULL};
    EACH_ROW (key, keys) {
        struct request **success = map_get(&timeline->last_successes, *key);
        if (success &&
            (success - group->requests.items > fault->request_index || earlier_success_counts))
            return true;
    }
    /* A name with no version, such as libcudart.so, was tried while a version of it is loaded. */
    return is_plain_miss && made_progress && !library_suffix(request->name) &&
           is_cuda_library(request->name) && loaded_library(group, library_stem(request->name));
}

/* Some programs correct their own search path, and start themselves again. */
bool has_recovered_after_exec(const struct timeline *timeline, const struct fault *fault)
{
    const struct member *own = FIRST(timeline->group->members);
    if (timeline->group->ending.kind != ENDING_EXEC || !own)
        return false;
    const struct process_group *next =
        FIND(other, timeline->snapshot->groups,
             other != timeline->group &&
                 ANY(member, other->members,
                     member->pid == own->pid && equal(member->host, own->host)) &&
                 ANY(library, other->libraries, equal(library->name, fault->name)));
    return next && !next->faults.count;
}
