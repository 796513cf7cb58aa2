/* Makes a crashed process's loads again, in a probe. If they crash there too, it tries them without
 * the file that captured the last one's symbols, and with the last one before that file. */
#include "collect/trace_steps.h"

#include "system/probe/probe.h"

#include <dlfcn.h>

#define MOST_CAPTURES_TRIED 3

/* The loads before the last one, as probe_load takes them. */
static string_list earlier_loads(const struct process_group *group, long last)
{
    string_list paths = {0};
    for (long i = 0; i < last; i++)
        add_unique(&paths, probe_load_argument(group, group->requests.items[i]));
    return paths;
}

static bool is_in_same_package(const char *left, const char *right)
{
    const char *package = until(after(left, "-packages/"), "/");
    return package ? equal(package, until(after(right, "-packages/"), "/")) : equal(left, right);
}

static bool has_loaded(const struct load_trial *trial, const char *path)
{
    return !trial->signal && has_string(trial->loaded, path);
}

/* An import loads several files, so a package's loads are left out, or moved, together. */
static void try_other_orders(const struct process_group *group, string_list earlier,
                             const char *last, struct symbol_capture *capture)
{
    string_list without = {0}, reordered = {0};
    EACH (load, earlier) {
        if (is_in_same_package(capture->earlier_load, load + 1))
            add_unique(&reordered, last);
        else
            PUSH(without, load);
        PUSH(reordered, load);
    }
    PUSH(without, last);
    const struct load_trial *other_order = probe_load_for_crash(group, reordered);
    capture->loads_in_other_order =
        has_loaded(other_order, last + 1) && has_loaded(other_order, capture->earlier_load);
    capture->loads_without_it =
        capture->loads_in_other_order || has_loaded(probe_load_for_crash(group, without), last + 1);
}

static int most_symbols_first(const void *left, const void *right)
{
    long first = ((const struct symbol_capture *)left)->count,
         second = ((const struct symbol_capture *)right)->count;
    return (first < second) - (first > second);
}

/* The capture without which the load succeeds, or NULL. Those in the crash's stack come first. */
static struct symbol_capture *guilty_capture(const struct process_group *group, string_list earlier,
                                             const char *last, symbol_capture_list captures)
{
    SORT(captures, most_symbols_first);
    symbol_capture_list likely = FILTER(
        each, captures,
        ANY(frame, group->crash->frames, same_file(&this_machine, frame->file, each->captured_by)));
    PUSH_ALL(likely, captures);
    string_list tried = {0};
    EACH (capture, likely) {
        if (tried.count == MOST_CAPTURES_TRIED || !add_unique(&tried, capture->earlier_load))
            continue;
        try_other_orders(group, earlier, last, capture);
        if (capture->loads_without_it)
            return capture;
    }
    return NULL;
}

void examine_unfinished_load(struct process_group *group, const struct mapped_files *mapped)
{
    const char *path = mapped->last_load_path;
    const struct wait *place = group->crash ? wait_in_frames(group->crash->frames) : NULL;
    bool is_in_load = place && place->kind == WAIT_LOAD;
    /* A process that waited in the load would only make the probe wait. */
    if (!path || group->wait || (group->crash && !is_in_load))
        return;
    if (group->crash)
        group->crash->load = path;
    string_list earlier = earlier_loads(group, mapped->last_load_index), all = {0};
    const char *last =
        format("%c%s", mapped->last_load->dlopen_flags & RTLD_GLOBAL ? '+' : '-', path);
    PUSH_ALL(all, earlier);
    PUSH(all, last);
    const struct load_trial *trial = probe_load_for_crash(group, all);
    if (!is_crash_signal(trial->signal) || !equal(trial->last_begun, path))
        return;
    group->crash = group->crash ?: NEW(struct crash, trial->signal, .frames = trial->frames, path);
    group->crash->was_replayed = true;
    group->crash->capture = guilty_capture(group, earlier, last, mapped->captures);
}
