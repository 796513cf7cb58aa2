/* Finds the libraries that should have had an undefined symbol or version. */
#include "collect/faults.h"

#include "base/demangle.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "system/loader/ld_cache.h"
#include "system/packages/file_lists.h"

#include <ctype.h>

#define MOST_FILES_OPENED 3000

/* The search for the providers of one unversioned symbol. */
struct query {
    struct fault_context *context;
    struct root *root;
    const struct model *model;
    const char *symbol;
    const struct object *by;       /* the file that needs the symbol */
    LIST(const struct edge) edges; /* all that `by` depends on, its direct needs first */
    provider_list providers;
    long clues; /* those of all the dependencies among the providers */
};

static void gather_dependencies(struct query *query)
{
    struct map known = {0};
    EACH (edge, query->by->needs)
        if (edge->to && map_add(&known, edge->to->path))
            PUSH(query->edges, edge);
    for (size_t i = 0; i < query->edges.count; i++)
        EACH (edge, query->edges.items[i]->to->needs)
            if (edge->to && edge->to != query->by && map_add(&known, edge->to->path))
                PUSH(query->edges, edge);
}

static string_list exports_of(struct elf_file *file)
{
    if (!file->exports) {
        string_list names = elf_exports(file);
        file->exports = arena_copy(&names, sizeof names);
    }
    return *file->exports;
}

static bool defines(const struct query *query, const char *path)
{
    const struct elf_file *file = elf_open(query->root, path);
    return file->state == FILE_OK && !file->is_program &&
           elf_find_symbol_named(file, query->symbol, NULL);
}

/* "foo_" of foo_open, "foo" of fooOpen, "3foo" of the mangled foo::open; or NULL. */
static const char *prefix_of(const char *symbol)
{
    if (starts_with(symbol, "_Z")) {
        const char *scope = or_else(after(symbol, "_ZNK"), after(symbol, "_ZN"));
        if (!scope || !isdigit((unsigned char)*scope))
            return NULL;
        size_t length = strspn(scope, "0123456789") + (size_t)leading_number(scope);
        return copy_text(scope, strnlen(scope, length));
    }
    size_t length = strspn(symbol, "_");
    while (symbol[length] && symbol[length] != '_' &&
           !(length && isupper((unsigned char)symbol[length]) &&
             islower((unsigned char)symbol[length - 1])))
        length++;
    if (length < 3 || !symbol[length])
        return NULL;
    return copy_text(symbol, symbol[length] == '_' ? length + 1 : length);
}

static bool shares_prefix(const struct query *query, const struct edge *edge)
{
    const char *prefix = prefix_of(query->symbol);
    return prefix && !is_language_runtime(edge->name) &&
           ANY(name, exports_of(edge->to->file),
               contains(name, prefix) && equal(prefix_of(name), prefix));
}

static bool differs_from_its_package(const struct query *query, const struct edge *edge)
{
    for (const struct listed_file *listing = find_listed_file(query->root, edge->to->path); listing;
         listing = listing->next)
        if (listing->package->manager == MANAGER_PIP && listing->package->listed_size &&
            listing->package->listed_size != edge->to->file->status.st_size)
            return true;
    return false;
}

static struct provider *describe_provider(struct root *root, const struct edge *edge,
                                          const char *symbol)
{
    return NEW(struct provider, base_name(edge->name), .was_reused = edge->is_reused,
               .nearest = symbol ? nearest_symbol(symbol, exports_of(edge->to->file)) : NULL,
               .found = describe_object(root, edge->to), .steps = describe_search(root, edge));
}

static void add_clues(struct query *query, const struct edge *edge, long clues)
{
    struct provider *provider =
        FIND(known, query->providers,
             !known->is_out_of_scope && equal(known->name, base_name(edge->name)));
    if (!provider)
        provider = PUSH(query->providers, describe_provider(query->root, edge, query->symbol));
    provider->clues |= clues;
    query->clues |= clues;
}

/* If the file defines the symbol, adds it as a provider and returns true. If the file is another
 * version of a dependency, that dependency gets the clues instead. */
static bool add_if_defining(struct query *query, const char *path, long clues)
{
    if (!defines(query, path))
        return false;
    const struct edge *edge =
        FIND(each, query->edges, equal(library_stem(each->name), library_stem(path)));
    const char *name = base_name(or_else(elf_open(query->root, path)->soname, path));
    if (edge)
        add_clues(query, edge, clues);
    else
        PUSH(query->providers, NEW(struct provider, name, .clues = clues, .is_out_of_scope = true,
                                   .found = describe_library(query->root, name, path)));
    return true;
}

/* Looks in the loaded files, then in the requester's directories that are not the system's. */
static bool add_definition_nearby(struct query *query)
{
    EACH (object, query->model->objects)
        if (!object->is_unloaded && object != query->by &&
            add_if_defining(query, object->path, CLUE_DEFINED_NEARBY))
            return true;
    size_t opened = 0;
    EACH (directory, directories_for(query->context, query->by)) {
        bool is_system = matches_any(directory->path, "/lib* /usr/lib* /usr/local/cuda*");
        EACH (name, library_names_in(query->root, directory->path))
            if (!is_system && starts_with(name, "lib") && opened++ < MOST_FILES_OPENED &&
                add_if_defining(query, path_join(directory->path, name), CLUE_DEFINED_NEARBY))
                return true;
    }
    return false;
}

/* The sanitizers' libraries are left out, since they define the functions of many others. */
static void add_definition_in_cache(struct query *query)
{
    size_t opened = 0;
    EACH (entry, ld_cache_of(query->root, query->model->config)->entries)
        if (library_suffix(entry->name) && opened++ < MOST_FILES_OPENED &&
            !matches_any(entry->name, "lib?san* libhwasan*") &&
            add_if_defining(query, entry->path, CLUE_DEFINED_IN_CACHE))
            return;
}

/* A CUDA function's name gives its library, whether or not the requester links to it. This adds a
 * loaded copy that has the symbol; or else the global ones that lack it; or else just the name. */
static void add_cuda_library(struct query *query, const struct cuda_library *family)
{
    EACH (object, query->model->objects)
        if (cuda_library_named(object->name) == family && family->origin != FROM_DRIVER &&
            !object->is_unloaded && object != query->by &&
            add_if_defining(query, object->path, CLUE_FAMILY | CLUE_DEFINED_NEARBY))
            return;
    EACH (object, query->model->global_scope)
        if (cuda_library_named(object->name) == family && object != query->by &&
            !defines(query, object->path))
            add_clues(query, &(struct edge){.name = object->name, .to = object}, CLUE_FAMILY);
    if (!(query->clues & CLUE_FAMILY))
        PUSH(query->providers, NEW(struct provider, usual_name_of(family), .clues = CLUE_FAMILY,
                                   .is_out_of_scope = true));
}

/* The requester's one dependency apart from language runtimes, if it has just one; or NULL. */
static const struct edge *only_dependency(const struct query *query)
{
    __auto_type needs =
        FILTER(edge, query->by->needs, edge->to && !is_language_runtime(edge->name));
    const struct edge *only = needs.count == 1 ? needs.items[0] : NULL;
    /* The names of CUDA's and the frameworks' symbols are known, and this is none of them. */
    return only && !is_cuda_library(only->name) && !framework_with_library(only->name) ? only
                                                                                       : NULL;
}

/* The signs that this dependency should have had the symbol, as bits of enum clue. */
static long clues_about(const struct query *query, const struct edge *edge)
{
    const char *symbol = query->symbol;
    const char *nearest =
        starts_with(symbol, "_Z") ? nearest_symbol(symbol, exports_of(edge->to->file)) : NULL;
    const struct cuda_library *family = cuda_library_exporting(symbol);
    const struct framework_kind *framework = framework_with_symbol(symbol);
    long clues = 0;
    if (ANY(directory, directories_for(query->context, edge->by),
            defines(query, path_join(directory->path, base_name(edge->name)))))
        clues |= CLUE_COPY_DEFINES;
    if (family && cuda_library_named(edge->name) == family)
        clues |= CLUE_FAMILY;
    if (nearest)
        clues |= CLUE_NEAR_SYMBOL | (differ_only_in_abi(symbol, nearest) ? CLUE_OTHER_ABI : 0);
    if (framework && framework_with_library(edge->name) == framework)
        clues |= CLUE_FRAMEWORK;
    if (shares_prefix(query, edge))
        clues |= CLUE_PREFIX;
    if (differs_from_its_package(query, edge))
        clues |= CLUE_ALTERED;
    return clues;
}

/* Tests each dependency for each clue. If that gives no strong one, looks for a file that defines
 * the symbol. That can open thousands of files, so it stops at the first definition. */
static provider_list candidates_for(struct query *query)
{
    gather_dependencies(query);
    EACH (edge, query->edges) {
        long clues = clues_about(query, edge);
        if (clues)
            add_clues(query, edge, CLUE_DEPENDENCY | clues);
    }
    if (only_dependency(query))
        add_clues(query, only_dependency(query), CLUE_DEPENDENCY | CLUE_ONLY_NEED);
    const struct cuda_library *family = library_known_to_export(query->symbol);
    if (family)
        add_cuda_library(query, family);
    bool has_strong_clue = family || (query->clues & (CLUE_COPY_DEFINES | CLUE_OTHER_ABI));
    if (!has_strong_clue && !add_definition_nearby(query) &&
        !(query->clues & ~(CLUE_DEPENDENCY | CLUE_ONLY_NEED)))
        add_definition_in_cache(query);
    return query->providers;
}

void find_providers(struct fault_context *context, struct fault *fault,
                    const struct problem *problem)
{
    if (problem->edge && problem->edge->to)
        set_provider(fault, describe_provider(context->root, problem->edge, fault->symbol));
    else if (fault->symbol)
        fault->providers = candidates_for(&(struct query){
            context, context->root, context->model, .symbol = fault->symbol, .by = problem->by});
}
