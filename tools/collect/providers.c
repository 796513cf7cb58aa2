#include "collect/providers.h"

#include "base/demangle.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "knowledge/releases.h"
#include "system/describe.h"
#include "system/loader/cache.h"
#include "system/packages.h"

#include <ctype.h>

#define MOST_FILES_OPENED 3000
#define LANGUAGE_RUNTIMES                                                                          \
    "libc libm libdl librt libpthread libutil libresolv libmvec ld-linux* libgcc_s libstdc++ "     \
    "libgomp libpython*"

struct query {
    struct evidence *evidence;
    struct fault *fault;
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
           elf_find_named(file, query->fault->symbol, NULL);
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
    (void)query;
    for (const struct listed_file *listing =
             listings_of(query->evidence->model->root, edge->to->path);
         listing; listing = listing->next)
        if (equal(listing->package->manager, "pip") && listing->package->listed_size &&
            listing->package->listed_size != edge->to->file->status.st_size)
            return true;
    return false;
}

static const struct edge *first_edge(const struct query *query,
                                     bool (*test)(const struct query *, const struct edge *))
{
    EACH (edge, query->edges)
        if (test(query, edge))
            return edge;
    return NULL;
}

static void blame(struct query *query, const struct edge *edge)
{
    struct fault *fault = query->fault;
    fault->name = base_name(edge->name);
    fault->found = describe_object(query->evidence->model->root, edge->to);
    fault->provider_was_reused = edge->is_reused;
    fault->steps = steps_of(query->evidence->model->root, edge);
    if (fault->symbol)
        fault->nearest = nearest_symbol(fault->symbol, *exports_of(edge->to->file));
}

/* Another version of a dependency is no stranger: the dependency is what is too old. */
static bool blame_stranger(struct query *query, const char *path)
{
    if (!defines(query, path))
        return false;
    const struct elf_file *file = elf_open(query->evidence->model->root, path);
    EACH (edge, query->edges) {
        if (equal(library_stem(edge->name), library_stem(path))) {
            blame(query, edge);
            return true;
        }
    }
    query->fault->name = base_name(or_else(file->soname, path));
    query->fault->found = describe_library(query->evidence->model->root, query->fault->name, path);
    query->fault->provider_is_out_of_scope = true;
    return true;
}

static bool find_stranger_nearby(struct query *query)
{
    EACH (object, query->evidence->model->objects)
        if (!object->is_gone && object != query->by && blame_stranger(query, object->path))
            return true;
    size_t opened = 0;
    directory_list directories = directories_for(query->evidence, query->by);
    EACH (directory, directories) {
        bool is_system = matches_any(directory->path, "/lib* /usr/lib* /usr/local/cuda*");
        const string_list *names = libraries_in(query->evidence->model->root, directory->path);
        EACH (name, *names)
            if (!is_system && starts_with(name, "lib") && opened++ < MOST_FILES_OPENED &&
                blame_stranger(query, path_join(directory->path, name)))
                return true;
    }
    return false;
}

static bool find_stranger_in_cache(struct query *query)
{
    size_t opened = 0;
    EACH (entry,
          ld_cache_of(query->evidence->model->root, query->evidence->model->profile)->entries)
        if (library_suffix(entry->name) && opened++ < MOST_FILES_OPENED &&
            !matches_any(entry->name, "lib?san* libhwasan*") && blame_stranger(query, entry->path))
            return true;
    return false;
}

/* A CUDA function's name tells its library, whether or not the requester links to it. */
static bool blame_family(struct query *query)
{
    const struct cuda_library *family = cuda_library_exporting(query->fault->symbol);
    /* Programs name their own functions cuSomething too. */
    if (!family ||
        (equal(family->stems, "libcuda") && !release_of_driver_symbol(query->fault->symbol)))
        return false;
    EACH (object, query->evidence->model->objects)
        if (cuda_library_named(object->name) == family && family->origin != FROM_DRIVER &&
            !object->is_gone && object != query->by && blame_stranger(query, object->path))
            return true;
    EACH (object, query->evidence->model->global_scope) {
        if (cuda_library_named(object->name) == family && object != query->by &&
            !defines(query, object->path)) {
            blame(query, &(struct edge){.name = object->name, .to = object});
            return true;
        }
    }
    query->fault->name = family->origin == FROM_DRIVER
                             ? format("%s.so.1", until(family->stems, " "))
                             : format("%s.so", until(family->stems, " "));
    query->fault->provider_is_out_of_scope = true;
    return true;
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

void find_provider(struct evidence *evidence, struct fault *fault, const struct problem *problem)
{
    struct query query = {.evidence = evidence, .fault = fault, .by = problem->by};
    const struct edge *edge = problem->edge && problem->edge->to ? problem->edge : NULL;
    if (!edge && !fault->symbol)
        return;
    gather_dependencies(&query);
    /* From the strongest evidence to the weakest. */
    edge = edge ?: first_edge(&query, has_copy_that_defines);
    edge = edge ?: first_edge(&query, is_of_symbols_family);
    edge = edge ?: first_edge(&query, has_other_abi);
    if (!edge && (blame_family(&query) || find_stranger_nearby(&query)))
        return;
    edge = edge ?: first_edge(&query, has_near_symbol);
    edge = edge ?: first_edge(&query, is_of_symbols_framework);
    edge = edge ?: first_edge(&query, shares_prefix);
    edge = edge ?: first_edge(&query, differs_from_its_package);
    if (!edge && !find_stranger_in_cache(&query))
        edge = only_dependency(&query);
    if (edge)
        blame(&query, edge);
}
