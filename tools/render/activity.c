#include "render/activity.h"

#include "base/demangle.h"
#include "diagnose/gpu_usage.h"
#include "query/activity.h"

#define MOST_FRAMES_SHOWN 12
#define MOST_STACKS_SHOWN 4
#define MOST_WAITS_SHOWN 4

static const char *gpu_usage_text(const struct snapshot *snapshot)
{
    struct gpu_usage usage = gpu_usage_of(snapshot);
    bool is_running = ANY(group, snapshot->groups, group->ending.kind == ENDING_RUNNING);
    if (usage.answer == GPU_USED)
        return format("yes, a context on GPU%s %s", usage.gpus.count > 1 ? "s" : "",
                      join_prose(usage.gpus));
    if (usage.answer == GPU_NOT_USED)
        return is_running ? "none so far: it has made no context" : "none: it made no context";
    return usage.doubt ? format("unknown: %s", usage.doubt) : NULL;
}

static long first_pid_of(const struct process_group *group)
{
    return group->members.count ? group->members.items[0]->pid : 0;
}

void add_activity_facts(fact_list *facts, const struct snapshot *snapshot)
{
    if (!snapshot->framework_runs.count) /* each framework's row says it */
        add_fact(facts, "gpu use", gpu_usage_text(snapshot));
    size_t shown = 0;
    EACH (group, snapshot->groups)
        if (group->wait && !is_stall(group->wait) && shown++ < MOST_WAITS_SHOWN)
            add_fact(facts, "waiting",
                     format("process %ld %s waiting %s", first_pid_of(group),
                            group->ending.kind == ENDING_RUNNING ? "is" : "was",
                            wait_text(group->wait)));
}

struct shown_stack {
    const struct thread_stack *stack;
    long signal; /* of a crash, or 0 */
    size_t repeats;
};
typedef LIST(struct shown_stack) shown_list;

/* The crashes come first. A process that was stopped from outside in a run that went well, as a
 * pool's worker is, has nothing to show. */
static shown_list stacks_of(const struct snapshot *snapshot)
{
    shown_list stacks = {0};
    EACH (group, snapshot->groups)
        if (group->crash && group->crash->frames.count)
            PUSH(stacks, NEW(struct shown_stack,
                             NEW(struct thread_stack, first_pid_of(group), group->crash->thread,
                                 .frames = group->crash->frames),
                             .signal = group->crash->signal));
    EACH (group, snapshot->groups)
        EACH (thread, ended_well(group->run_ending) ? (thread_stack_list){0} : group->threads)
            PUSH(stacks, NEW(struct shown_stack, .stack = thread));
    return stacks;
}

static const char *heading_of(const struct shown_stack *shown)
{
    const struct thread_stack *stack = shown->stack;
    if (shown->signal)
        return format("process %ld, where it got signal %ld:", stack->pid, shown->signal);
    return format("process %ld, %s%s%s:", stack->pid,
                  stack->thread == stack->pid ? "main thread" : format("thread %ld", stack->thread),
                  if_known(" (", stack->name, ")"),
                  shown->repeats ? format(", and %zu more threads like it", shown->repeats) : "");
}

static shown_list without_repeats(shown_list stacks)
{
    struct map known = {0};
    shown_list distinct = {0};
    EACH (each, stacks) {
        const char *key =
            format("%ld %s", each->signal,
                   join(MAP_TO_STRINGS(call, each->stack->frames, frame_text(call)), "\n"));
        struct shown_stack *first = map_get(&known, key);
        if (first)
            first->repeats++;
        else
            map_put(&known, key, PUSH(distinct, each));
    }
    return distinct;
}

struct section section_of_stacks(const struct snapshot *snapshot, bool is_whole)
{
    struct section section = {0};
    size_t shown = 0, hidden = 0;
    EACH (each, without_repeats(stacks_of(snapshot))) {
        bool is_main = each->signal || each->stack->thread == each->stack->pid;
        if (!is_whole && (!is_main || shown++ >= MOST_STACKS_SHOWN)) {
            hidden++;
            continue;
        }
        native_frame_list frames = each->stack->frames;
        size_t count =
            is_whole || frames.count < MOST_FRAMES_SHOWN ? frames.count : MOST_FRAMES_SHOWN;
        PUSH(section.lines, heading_of(each));
        for (size_t i = 0; i < count; i++)
            PUSH(section.lines, format("#%zu %s", i, frame_text(frames.items[i])));
        if (count < frames.count)
            PUSH(section.lines, format("(--verbose shows %zu more frames)", frames.count - count));
    }
    if (hidden)
        PUSH(section.lines, format("(--verbose shows %zu more stacks)", hidden));
    section.title = section.lines.count ? "Stacks" : NULL;
    return section;
}

static json_t *number_or_null(long number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *gpu_usage_to_json(const struct snapshot *snapshot)
{
    struct gpu_usage usage = gpu_usage_of(snapshot);
    json_t *devices = usage.answer && usage.knows_numbers ? json_array() : json_null();
    EACH (gpu, usage.knows_numbers ? usage.gpus : (string_list){0})
        json_array_append_new(devices, json_integer(leading_number(gpu)));
    return json_pack("{s:o, s:o}", "used",
                     usage.answer ? json_boolean(usage.answer == GPU_USED) : json_null(), "devices",
                     devices);
}

static json_t *stack_to_json(const struct shown_stack *shown)
{
    json_t *frames = json_array();
    EACH (frame, shown->stack->frames)
        json_object_set_new(
            APPEND_OBJECT(frames, {"file", frame->file},
                          {"function", frame->function ? demangle(frame->function) : NULL}),
            "offset", frame->file ? json_integer(frame->offset) : json_null());
    return json_pack("{s:o, s:o, s:o, s:o, s:o}", "pid", number_or_null(shown->stack->pid),
                     "thread", number_or_null(shown->stack->thread), "name",
                     json_from_text(shown->stack->name), "signal", number_or_null(shown->signal),
                     "frames", frames);
}

void add_activity_to_json(json_t *json, const struct snapshot *snapshot)
{
    json_object_set_new(json, "gpu_use", gpu_usage_to_json(snapshot));
    json_t *waits = add_array(json, "waits"), *stacks = add_array(json, "stacks");
    EACH (group, snapshot->groups)
        EACH (member, group->wait ? group->members : (member_list){0})
            json_object_set_new(
                APPEND_OBJECT(waits, {"kind", wait_names[group->wait->kind]},
                              {"subject", group->wait->subject},
                              {"summary", format("waiting %s", wait_text(group->wait))}),
                "pid", json_integer(member->pid));
    EACH (shown, stacks_of(snapshot))
        json_array_append_new(stacks, stack_to_json(shown));
}
