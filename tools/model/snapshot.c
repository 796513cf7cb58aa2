#include "model/snapshot.h"

#include "knowledge/libraries.h"

const char *variable_of(variable_list variables, const char *name)
{
    EACH (variable, variables)
        if (equal(variable->name, name))
            return variable->value;
    return NULL;
}

void set_variable(variable_list *variables, const char *name, const char *value)
{
    /* Lists share their items, so the item is replaced and the old one left alone. */
    struct variable *fresh = NEW(struct variable, name, value);
    variable_list changed = {0};
    EACH (variable, *variables)
        PUSH(changed, equal(variable->name, name) ? fresh : variable);
    if (!CONTAINS(changed, fresh))
        PUSH(changed, fresh);
    *variables = changed;
}

variable_list with_changes(variable_list variables, variable_list changes)
{
    EACH (change, changes)
        set_variable(&variables, change->name, change->value);
    return variables;
}

const struct override *override_of(override_list overrides, const char *name)
{
    EACH (override, overrides)
        if (equal(override->name, name))
            return override;
    return NULL;
}

bool may_be_fatal_miss(const struct request *lookup)
{
    enum { MOST_NAMES_TRIED = 2 };
    return lookup->outcome == OUTCOME_FAILED && lookup->symbols.count &&
           lookup->symbols.count <= MOST_NAMES_TRIED && !is_cuda_library(lookup->by);
}

bool is_compat_driver(const struct library *library)
{
    return library->is_compat || contains(directory_of(library->path), "compat");
}

bool ended_badly(struct ending ending)
{
    return ending.kind == ENDING_SIGNAL || (ending.kind == ENDING_EXIT && ending.number != 0);
}

bool has_ended(struct ending ending)
{
    return ending.kind != ENDING_UNKNOWN && ending.kind != ENDING_RUNNING;
}

struct library *loaded_library(const struct process_group *group, const char *stems)
{
    EACH (library, group->libraries)
        if (matches_any(library_stem(library->name), stems))
            return library;
    return NULL;
}

struct library *library_at(const struct process_group *group, const char *path)
{
    EACH (library, group->libraries)
        if (equal(library->path, path))
            return library;
    return NULL;
}

const struct request *driver_init(const struct process_group *group)
{
    const struct request *chosen = NULL;
    EACH (request, group->requests)
        if (request->kind == REQUEST_INIT && !request->is_inherited)
            chosen = request;
    return chosen;
}

struct library *driver_in_use(const struct process_group *group)
{
    const struct request *init = driver_init(group);
    struct library *called = init && init->path ? library_at(group, init->path) : NULL;
    return called ? called : loaded_library(group, "libcuda");
}

const char *package_text(const struct library *library)
{
    const struct package *owner = library ? FIRST(library->owners) : NULL;
    return owner && owner->version ? format("%s %s", owner->name, owner->version)
           : owner                 ? owner->name
                                   : NULL;
}
