#include "query/derived_fields.h"

#include "query/copies.h"

/* From the strongest evidence to the weakest. A provider must have all the clues of a row. */
static const long strongest_first[] = {
    CLUE_DEPENDENCY | CLUE_COPY_DEFINES,
    CLUE_DEPENDENCY | CLUE_FAMILY,
    CLUE_OTHER_ABI,
    CLUE_FAMILY | CLUE_DEFINED_NEARBY,
    CLUE_FAMILY,
    CLUE_DEFINED_NEARBY,
    CLUE_NEAR_SYMBOL,
    CLUE_FRAMEWORK,
    CLUE_PREFIX,
    CLUE_ALTERED,
    CLUE_DEFINED_IN_CACHE,
    CLUE_ONLY_NEED,
};

static const struct provider *likeliest_provider(const struct fault *fault)
{
    EACH_ROW (clues, strongest_first)
        EACH (provider, fault->providers)
            if ((provider->clues & *clues) == *clues)
                return provider;
    return NULL;
}

/* Whether a copy is the release of the library that was asked for. Any release is, if the name has
 * no version. A link under another major's name is the classic wrong fix, and is not. */
static bool is_release_named(const struct library *copy, const char *name)
{
    if (!library_suffix(name))
        return true;
    bool is_misnamed = copy->soname && !starts_with(name, copy->soname) &&
                       equal(library_stem(copy->soname), library_stem(name));
    return !is_misnamed && (equal(copy->name, name) || equal(copy->soname, name));
}

static void mark_suitable_copies(const struct fault *fault)
{
    library_list incomplete = {0};
    EACH (copy, fault->copies) {
        bool is_candidate = !copy->is_stub && is_release_named(copy, base_name(fault->name));
        copy->is_suitable =
            fault->kind == FAULT_NO_TOOL || (is_candidate && copy->symbol_check == SYMBOLS_PRESENT);
        if (is_candidate && copy->symbol_check == SYMBOLS_MISSING)
            PUSH(incomplete, copy);
    }
    /* Even an incomplete copy mends "not found". What it lacks would be the next fault. */
    if (fault->kind == FAULT_NOT_FOUND && !ANY(copy, fault->copies, copy->is_suitable))
        EACH (copy, incomplete)
            copy->is_suitable = true;
    EACH (copy, fault->requester->later_copies)
        copy->is_suitable = !copy->is_stub && copy->symbol_check == SYMBOLS_PRESENT;
}

static bool can_stand_in_for(const struct library *copy, const struct library *loaded)
{
    return loaded && is_real_library(copy) && equal(copy->name, soname_of(loaded));
}

void derive_fields(struct process_group *group)
{
    EACH (fault, group->faults) {
        const struct provider *provider = likeliest_provider(fault);
        if (provider)
            set_provider(fault, provider);
        mark_suitable_copies(fault);
    }
    EACH (copy, group->drivers)
        copy->is_suitable = can_stand_in_for(copy, driver_in_use(group)) ||
                            can_stand_in_for(copy, loaded_library(group, "libnvidia-ml"));
    if (group->toolchain)
        EACH (part, group->toolchain->parts)
            part->is_suitable = true;
}
