#include "prove/side_effects.h"

#include "collect/collect.h"
#include "knowledge/libraries.h"
#include "knowledge/statuses.h"
#include "prove/replay.h"
#include "system/probe/probe.h"

#include <dlfcn.h>

/* The one that the process loads, or else would get if it asked. */
static const struct library *driver_of(struct root *root, const struct process_group *trial)
{
    if (driver_in_use(trial))
        return driver_in_use(trial);
    struct process_group asking = *trial;
    asking.requests = (request_list){0};
    add_dlopen(&asking.requests, DRIVER_SONAME, RTLD_NOW);
    return driver_in_use(trial_of(root, &asking, (variable_list){0}));
}

static bool is_new(struct root *root, const struct process_group *before,
                   const struct library *library)
{
    return !ANY(old, before->libraries, same_file(root, old->path, library->path));
}

static bool is_compat_file(struct root *root, const struct library *library)
{
    return is_in_compat_directory(real_path(root, library->path));
}

/* The driver's libraries work only with those of the same release. */
static bool is_of_other_driver(struct root *root, const struct library *part,
                               const struct library *driver)
{
    if (matches_any(part->version, "[0-9][0-9][0-9].*") && driver->version)
        return !equal(part->version, driver->version) && !is_compat_file(root, driver);
    return is_compat_file(root, part) && !is_compat_file(root, driver);
}

const char *harm_to_driver(struct root *root, const struct finding *finding,
                           const struct process_group *before, const struct process_group *after)
{
    const struct library *old = driver_of(root, before), *next = driver_of(root, after);
    bool is_meant = ANY(name, finding->libraries, is_driver_library(name));
    const char *module = finding->group->machine->module_version;
    if (old && !next && !is_meant)
        return format("would also hide the driver, %s", old->path);
    if (!next)
        return NULL;
    bool has_moved = !old || !same_file(root, old->path, next->path);
    if (has_moved && old && !is_meant && !old->is_stub)
        return format("would also load %s in place of %s", next->path, old->path);
    if (has_moved && is_compat_driver(next) && next->version && module &&
        compare_versions(next->version, module) < 0)
        return format("would load %s, which is older than the installed driver %s and cannot start",
                      next->path, module);
    EACH (part, after->libraries)
        if (comes_with_driver(part->name) && !is_driver_library(part->name) &&
            is_new(root, before, part) && is_of_other_driver(root, part, next))
            return format("would load %s, which belongs to another driver than %s", part->path,
                          next->path);
    return NULL;
}

const char *why_driver_would_not_start(struct root *root, const struct process_group *before,
                                       const struct process_group *after)
{
    const struct library *driver = driver_in_use(after);
    if (!driver || !ANY(library, after->libraries,
                        comes_with_driver(library->name) && is_new(root, before, library)))
        return NULL;
    const struct driver_answer *answer = probe_driver(root, after);
    return answer && answer->status
               ? format("%s loads with this change, but does not start: error %s", driver->path,
                        cuda_status_text(answer->status))
               : NULL;
}
