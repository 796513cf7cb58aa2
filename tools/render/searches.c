/* A run's loads and the driver's errors, for the formats that list them. */
#include "model/schema.h"
#include "query/phrases.h"
#include "render/environment.h"

bool is_load(const struct request *request)
{
    return request->kind == REQUEST_DLOPEN || request->kind == REQUEST_NEEDED ||
           request->kind == REQUEST_EXEC;
}

fact_list search_of(const struct process_group *group, const struct request *request)
{
    fact_list facts = {0};
    add_fact(&facts, "asked by", request->by);
    EACH (step, request->steps)
        add_fact(&facts, rule_text(step->rule, step->entry, request->by),
                 format("%s: %s", or_else(step->path, "no entry"),
                        step->state == FILE_OK ? "chosen" : file_state_names[step->state]));
    const struct library *library = request->path ? library_at(group, request->path) : NULL;
    if (request->path && !request->steps.count)
        add_fact(&facts,
                 library && equal(library->needed_by, request->by)
                     ? rule_text(library->rule, library->entry, request->by)
                     : "already loaded",
                 request->path);
    for (size_t i = 0; library && request->steps.count && i < library->later_copies.count; i++)
        add_fact(
            &facts,
            rule_text(library->later_copies.items[i]->rule, library->later_copies.items[i]->entry,
                      request->by),
            format("%s: lost, as it comes later", library_text(library->later_copies.items[i])));
    if (request->error)
        add_fact(&facts, "error", request->error);
    return facts;
}

driver_error_list driver_errors_of(const struct snapshot *snapshot)
{
    driver_error_list errors = {0};
    EACH (group, snapshot->groups)
        EACH (error, group->driver_errors)
            merge_driver_error(&errors, arena_copy(error, sizeof *error));
    return errors;
}
