#include "collect/providers.h"

#include "base/demangle.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"

#include "system/library/describe.h"
#include "system/loader/ld_cache.h"
#include "system/packages/file_lists.h"

#include <ctype.h>

#define MOST_FILES_OPENED 3000
#define LANGUAGE_RUNTIMES                                                                          \
    "libc libm libdl librt libpthread libutil libresolv libmvec ld-linux* libgcc_s libstdc++ "     \
    "libgomp libpython*"

struct query {
    struct evidence *evidence;
    const struct fault *fault;
    provider_list providers;
    long clues; /* of them all */
    const struct object *by;
    LIST(const struct edge) edges; /* all that `by` depends on, its direct needs first */
};

static void gather_dependencies(struct query *query)
{
    struct map known = {0};
    EACH (edge, query->by->needs)
        if (edge->to && map_add(&known, edge->to->path))
            PUSH(query->edges, edge);
    EACH (reached, query->edges)
        EACH (edge, reached->to->needs)
            if (edge->to && edge->to != query->by && map_add(&known, edge->to->path))
                PUSH(query->edges, edge);
}

static const string_list *exports_of(struct elf_file *file)
{
    if (!file->exports) {
        string_list names = elf_exports(file);
        file->exports = arena_copy(&names, sizeof names);
    }
    return file->exports;
}

static bool defines(const struct query *query, const char *path)
{
    const struct elf_file *file = elf_open(query->evidence->model->root, path);
    return file->state == FILE_OK && !file->is_program &&
           elf_find_symbol_named(file, query->fault->symbol, NULL);
}

static bool is_language_runtime(const char *name)
{
    return matches_any(library_stem(name), LANGUAGE_RUNTIMES);
}

static bool has_copy_that_defines(const struct query *query, const struct edge *edge)
{
    directory_list directories = directories_for(query->evidence, edge->by);
    EACH (directory, directories)
        if (defines(query, path_join(directory->path, base_name(edge->name))))
            return true;
    return false;
}

static bool is_of_symbols_family(const struct query *query, const struct edge *edge)
{
    const struct cuda_library *family = cuda_library_exporting(query->fault->symbol);
    return family && cuda_library_named(edge->name) == family;
}

static bool has_other_abi(const struct query *query, const struct edge *edge)
{
    const char *symbol = query->fault->symbol;
    return starts_with(symbol, "_Z") &&
           differ_only_in_abi(symbol, nearest_symbol(symbol, *exports_of(edge->to->file)));
}

static bool has_near_symbol(const struct query *query, const struct edge *edge)
{
    const char *symbol = query->fault->symbol;
    return starts_with(symbol, "_Z") && nearest_symbol(symbol, *exports_of(edge->to->file));
}

static bool is_of_symbols_framework(const struct query *query, const struct edge *edge)
{
    const struct framework_kind *framework =
        framework_with_symbol(demangled_name(query->fault->symbol));
    return framework && framework_with_library(edge->name) == framework;
}

/* "foo_" of foo_open, "foo" of fooOpen, "_ZN3foo" of foo::open. */
static const char *prefix_of(const char *symbol)
{
    const char *rest = or_else(after(symbol, "_ZNK"), after(symbol, "_ZN"));
    if (starts_with(symbol, "_Z"))
        return rest && isdigit((unsigned char)*rest)
                   ? copy_text(rest, strnlen(rest, strspn(rest, "0123456789") +
                                                       (size_t)leading_number(rest)))
                   : NULL;
    size_t length = strspn(symbol, "_");
    while (symbol[length] && symbol[length] != '_' &&
           !(length && isupper((unsigned char)symbol[length]) &&
             islower((unsigned char)symbol[length - 1])))
        length++;
    return length >= 3 && symbol[length] ? copy_text(symbol, length + (symbol[length] == '_'))
                                         : NULL;
}

static bool shares_prefix(const struct query *query, const struct edge *edge)
{
    const char *prefix = prefix_of(query->fault->symbol);
    if (!prefix || is_language_runtime(edge->name))
        return false;
    const string_list *exports = exports_of(edge->to->file);
    EACH (name, *exports)
        if (contains(name, prefix) && equal(prefix_of(name), prefix))
            return true;
    return false;
}

static bool differs_from_its_package(const struct query *query, const struct edge *edge)
{

    for (const struct listed_file *listing =
             find_listed_file(query->evidence->model->root, edge->to->path);
         listing; listing = listing->next)
        if (listing->package->manager == MANAGER_PIP && listing->package->listed_size &&
            listing->package->listed_size != edge->to->file->status.st_size)
            return true;
    return false;
}

static void describe_provider(struct root *root, struct provider *provider, const struct edge *edge,
                              const char *symbol)
{
    provider->name = base_name(edge->name);
    provider->found = describe_object(root, edge->to);
    provider->was_reused = edge->is_reused;
    provider->steps = steps_of(root, edge);
    provider->nearest = symbol ? nearest_symbol(symbol, *exports_of(edge->to->file)) : NULL;
}

static void add_provider(struct query *query, const struct edge *edge, long clues)
{
    struct provider *provider = NULL;
    EACH (known, query->providers)
        if (!known->is_out_of_scope && equal(known->name, base_name(edge->name)))
            provider = known;
    if (!provider) {
        provider = PUSH(query->providers, NEW(struct provider, 0));
        describe_provider(query->evidence->model->root, provider, edge, query->fault->symbol);
    }
    provider->clues |= clues;
    query->clues |= clues;
}

/* True if the file defines the symbol. Where it is another version of a dependency, the clue is
 * to that dependency. */
static bool add_if_defining(struct query *query, const char *path, long clues)
{
    if (!defines(query, path))
        return false;
    EACH (edge, query->edges) {
        if (equal(library_stem(edge->name), library_stem(path))) {
            add_provider(query, edge, clues);
            return true;
        }
    }
    struct root *root = query->evidence->model->root;
    const char *name = base_name(or_else(elf_open(root, path)->soname, path));
    PUSH(query->providers, NEW(struct provider, name, .clues = clues, .is_out_of_scope = true,
                               .found = describe_library(root, name, path)));
    return true;
}

static bool find_definition_nearby(struct query *query)
{
    EACH (object, query->evidence->model->objects)
        if (!object->is_unloaded && object != query->by &&
            add_if_defining(query, object->path, CLUE_DEFINED_NEARBY))
            return true;
    size_t opened = 0;
    directory_list directories = directories_for(query->evidence, query->by);
    EACH (directory, directories) {
        bool is_system = matches_any(directory->path, "/lib* /usr/lib* /usr/local/cuda*");
        const string_list *names = library_names_in(query->evidence->model->root, directory->path);
        EACH (name, *names)
            if (!is_system && starts_with(name, "lib") && opened++ < MOST_FILES_OPENED &&
                add_if_defining(query, path_join(directory->path, name), CLUE_DEFINED_NEARBY))
                return true;
    }
    return false;
}

static bool find_definition_in_cache(struct query *query)
{
    size_t opened = 0;
    EACH (entry, ld_cache_of(query->evidence->model->root, query->evidence->model->config)->entries)
        if (library_suffix(entry->name) && opened++ < MOST_FILES_OPENED &&
            !matches_any(entry->name, "lib?san* libhwasan*") &&
            add_if_defining(query, entry->path, CLUE_DEFINED_IN_CACHE))
            return true;
    return false;
}

/* A CUDA function's name tells its library, whether or not the requester links to it. */
static void add_family(struct query *query, const struct cuda_library *family)
{
    EACH (object, query->evidence->model->objects)
        if (cuda_library_named(object->name) == family && family->origin != FROM_DRIVER &&
            !object->is_unloaded && object != query->by &&
            add_if_defining(query, object->path, CLUE_FAMILY | CLUE_DEFINED_NEARBY))
            return;
    EACH (object, query->evidence->model->global_scope)
        if (cuda_library_named(object->name) == family && object != query->by &&
            !defines(query, object->path))
            add_provider(query, &(struct edge){.name = object->name, .to = object}, CLUE_FAMILY);
    if (!(query->clues & CLUE_FAMILY))
        PUSH(query->providers, NEW(struct provider, usual_name_of(family), .clues = CLUE_FAMILY,
                                   .is_out_of_scope = true));
}

static const struct edge *only_dependency(const struct query *query)
{
    const struct edge *only = NULL;
    EACH (edge, query->by->needs) {
        if (is_language_runtime(edge->name) || !edge->to)
            continue;
        if (only)
            return NULL;
        only = edge;
    }
    /* The names of CUDA's and the frameworks' symbols are known, and this is none of them. */
    return only && !is_cuda_library(only->name) && !framework_with_library(only->name) ? only
                                                                                       : NULL;
}

static const struct {
    enum clue clue;
    bool (*holds)(const struct query *, const struct edge *);
} dependency_tests[] = {
    {CLUE_COPY_DEFINES, has_copy_that_defines},
    {CLUE_FAMILY, is_of_symbols_family},
    {CLUE_OTHER_ABI, has_other_abi},
    {CLUE_NEAR_SYMBOL, has_near_symbol},
    {CLUE_FRAMEWORK, is_of_symbols_framework},
    {CLUE_PREFIX, shares_prefix},
    {CLUE_ALTERED, differs_from_its_package},
};

static provider_list candidates_for(struct query *query)
{
    gather_dependencies(query);
    EACH (edge, query->edges)
        EACH_ROW (test, dependency_tests)
            if (test->holds(query, edge))
                add_provider(query, edge, CLUE_DEPENDENCY | test->clue);
    if (only_dependency(query))
        add_provider(query, only_dependency(query), CLUE_DEPENDENCY | CLUE_ONLY_NEED);
    const struct cuda_library *family = library_known_to_export(query->fault->symbol);
    if (family)
        add_family(query, family);
    /* These open thousands of files, so they stop at one definition, and are for a symbol that
     * nothing has placed yet. */
    bool is_placed = family || (query->clues & (CLUE_COPY_DEFINES | CLUE_OTHER_ABI));
    if (!is_placed && !find_definition_nearby(query) &&
        !(query->clues & ~(CLUE_DEPENDENCY | CLUE_ONLY_NEED)))
        find_definition_in_cache(query);
    return query->providers;
}

void find_providers(struct evidence *evidence, struct fault *fault, const struct problem *problem)
{
    if (problem->edge && problem->edge->to) {
        struct provider named = {0};
        describe_provider(evidence->model->root, &named, problem->edge, fault->symbol);
        set_provider(fault, &named);
    } else if (fault->symbol) {
        fault->providers = candidates_for(&(struct query){evidence, fault, .by = problem->by});
    }
}
