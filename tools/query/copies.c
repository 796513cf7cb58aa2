#include "query/copies.h"

#include "base/demangle.h"

const char *soname_of(const struct library *library)
{
    return or_else(library->soname, library->name);
}

bool is_real_library(const struct library *library)
{
    return library->state == FILE_OK && !library->is_stub;
}

bool is_requested_by_path(const struct symptom *symptom)
{
    return contains(symptom->subject, "/");
}

const struct library *best_copy(const char *name, library_list copies)
{
    library_list suitable =
        FILTER(copy, copies, copy->is_suitable && equal(copy->name, base_name(name)));
    return FIND(copy, suitable, !copy->is_replaceable) ?: FIRST(suitable);
}

const struct library *better_copy(const struct symptom *symptom)
{
    return best_copy(symptom->subject, symptom->copies);
}

bool is_gone(const struct library *library)
{
    return library->state == FILE_MISSING || library->state == FILE_DANGLING;
}

bool has_colliding_owners(const struct library *library)
{
    if (!library || library->owners.count < 2)
        return false;
    const struct package *first = library->owners.items[0], *second = library->owners.items[1];
    return !first->listed_hash || !equal(first->listed_hash, second->listed_hash);
}

bool differs_from_package_record(const struct library *library)
{
    const struct package *owner = library ? FIRST(library->owners) : NULL;
    return owner && owner->listed_size && owner->listed_size != library->size &&
           library->state != FILE_DENIED;
}

bool might_be_wrong_copy(const struct symptom *symptom)
{
    return !comes_with_driver(symptom->subject) && !framework_with_symbol(symptom->fault->symbol);
}

bool lacks_last_lookup(const struct symptom *symptom)
{
    return symptom->release &&
           compare_versions(symptom->file->driver_release, symptom->release) < 0;
}
