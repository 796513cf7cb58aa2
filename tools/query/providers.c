#include "query/providers.h"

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

void derive_fields(struct process_group *group)
{
    EACH (fault, group->faults) {
        const struct provider *provider = likeliest_provider(fault);
        if (provider)
            set_provider(fault, provider);
    }
}
