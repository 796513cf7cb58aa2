/* Describes the loader model's objects and searches as the snapshot's libraries and steps. */
#include "collect/faults.h"

struct library *describe_object(struct root *root, const struct object *object)
{
    struct library *library = describe_library(root, object->name, object->path);
    library->rule = object->found_at->rule;
    library->entry = object->found_at->entry;
    library->needed_by = object->needed_by ? object->needed_by->path : NULL;
    return library;
}

struct library *describe_place(struct root *root, const struct place *place, const char *name)
{
    struct library *library = describe_library(root, name, tidy_path(root, place->path));
    library->rule = place->rule;
    library->entry = place->entry;
    if (library->state == FILE_OK && place->file->is_program) {
        library->state = FILE_NOT_A_LIBRARY;
        library->detail = "it is a program, not a library";
    }
    return library;
}

step_list describe_search(struct root *root, const struct edge *edge)
{
    step_list steps = {0};
    EACH (place, edge->tried)
        PUSH(steps, NEW(struct step, place->rule, place->path ? tidy_path(root, place->path) : NULL,
                        place->entry, place->file->state));
    return steps;
}
