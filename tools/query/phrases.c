#include "query/phrases.h"

#include "base/demangle.h"
#include "knowledge/libraries.h"

const char *rule_text(enum search_rule rule, long entry, const char *requester)
{
    switch (rule) {
    case SEARCH_RPATH:
        return "RPATH";
    case SEARCH_LD_LIBRARY_PATH:
        return format("LD_LIBRARY_PATH entry %ld", entry);
    case SEARCH_RUNPATH:
        return format("the RUNPATH of %s", requester ? library_title(requester) : "the requester");
    case SEARCH_FRAMEWORK:
        return "its framework's preloading";
    case SEARCH_CACHE:
        return "ld.so.cache";
    case SEARCH_DEFAULT:
        return "the default directories";
    case SEARCH_EXPLICIT_PATH:
        return "an explicit path";
    case SEARCH_PRELOAD:
        return "LD_PRELOAD";
    default:
        return "a search that was not recorded";
    }
}

const char *found_through_text(const struct library *library)
{
    return rule_text(library->rule, library->entry, library->needed_by);
}

const char *need_text(const struct fault *fault)
{
    if (fault->symbol)
        return demangle(fault->symbol);
    return fault->version ? format("version %s", fault->version)
                          : or_else(fault->name, "a library");
}

const char *requester_name(const struct symptom *symptom)
{
    const struct library *requester = symptom->fault->requester;
    /* A name such as _C.so says nothing, and the package is what one reinstalls. */
    bool is_extension =
        requester->owners.count == 1 && site_packages_of(requester->path) &&
        !is_cuda_library(requester->path) &&
        !(symptom->file && equal(package_text(symptom->file), package_text(requester)));
    return is_extension ? package_text(requester)
                        : base_name(or_else(requester->path, "the program"));
}

const char *driver_error_text(const struct driver_error *error)
{
    return format("%s returned %s", or_else(error->call, "a call"),
                  cuda_status_text(error->status));
}

const char *nvjitlink_release_of(const char *symbol)
{
    string_list parts = split(after(symbol, "__nvJitLink"), "_");
    return parts.count == 3 ? format("%s.%s", parts.items[1], parts.items[2]) : NULL;
}
