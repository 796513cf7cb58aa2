#include "query/distinct_libraries.h"

#include "base/map.h"
#include "knowledge/libraries.h"

static library_list list_libraries(const struct snapshot *snapshot, bool cuda_only)
{
    library_list libraries = {0};
    struct map known = {0};
    EACH (group, snapshot->groups) {
        if (snapshot->framework_runs.count && !group->framework_run)
            continue; /* doctor's audit, which opens every file of the environment */
        bool has_named_files = snapshot->source == SOURCE_FILES && !group->is_audit;
        EACH (library, group->libraries) {
            bool is_program = library->rule == SEARCH_PROGRAM;
            /* Our own executable stands in for a program where there is none. */
            bool is_stand_in =
                is_program && equal(library->name, "cudatrace") && group->requests.count > 1;
            bool is_cuda = is_cuda_library(library->name) ||
                           (library->device_code.count && (has_named_files || is_program));
            if ((is_cuda || !cuda_only) && !is_stand_in && !library->is_unmapped &&
                map_add(&known, format("%s %s", library->path, or_else(library->build_id, ""))))
                PUSH(libraries, library);
        }
    }
    return libraries;
}

library_list distinct_libraries(const struct snapshot *snapshot)
{
    return list_libraries(snapshot, false);
}

library_list distinct_cuda_libraries(const struct snapshot *snapshot)
{
    return list_libraries(snapshot, true);
}

const struct process_group *group_with_most_libraries(const struct snapshot *snapshot)
{
    const struct process_group *most = NULL;
    EACH (group, snapshot->groups)
        if (!most || group->libraries.count > most->libraries.count)
            most = group;
    return most;
}
