#include "snapshot/providers.h"

#include "cuda/frameworks.h"
#include "cuda/libraries.h"
#include "cuda/releases.h"
#include "elf/demangle.h"
#include "host/describe.h"
#include "host/packages.h"
#include "loader/cache.h"

#include <ctype.h>

#define MOST_STRANGERS 3000
#define LANGUAGE_RUNTIMES                                                                          \
    "libc libm libdl librt libpthread libutil libresolv libmvec ld-linux* libgcc_s libstdc++ "     \
    "libgomp libpython*"

struct inquiry {
    struct evidence *evidence;
    struct fault *fault;
    const struct object *by;
    LIST(const struct edge) edges; /* all that `by` depends on, its direct needs first */
};

static void gather_dependencies(struct inquiry *inquiry)
{
    struct map known = {0};
    EACH (edge, inquiry->by->needs)
        if (edge->to && map_add(&known, edge->to->path))
            PUSH(inquiry->edges, edge);
    EACH (reached, inquiry->edges)
        EACH (edge, reached->to->needs)
            if (edge->to && edge->to != inquiry->by && map_add(&known, edge->to->path))
                PUSH(inquiry->edges, edge);
}

static const string_list *exports_of(const struct elf_file *file)
{
    static struct map exports;
    const char *key = format("%p", (const void *)file);
    if (!map_get(&exports, key)) {
        string_list names = elf_exports(file);
        map_put(&exports, key, arena_copy(&names, sizeof names));
    }
    return map_get(&exports, key);
}

static bool defines(const struct inquiry *inquiry, const char *path)
{
    const struct elf_file *file = elf_open(path);
    return file->state == FILE_OK && !file->is_program &&
           elf_find_named(file, inquiry->fault->symbol, NULL);
}

static bool is_language_runtime(const char *name)
{
    return matches_any(library_stem(name), LANGUAGE_RUNTIMES);
}

static bool has_copy_that_defines(const struct inquiry *inquiry, const struct edge *edge)
{
    folder_list folders = folders_for(inquiry->evidence, edge->by);
    EACH (folder, folders)
        if (defines(inquiry, path_join(folder->path, base_name(edge->name))))
            return true;
    return false;
}

static bool is_of_symbols_family(const struct inquiry *inquiry, const struct edge *edge)
{
    const struct cuda_library *family = cuda_library_exporting(inquiry->fault->symbol);
    return family && cuda_library_named(edge->name) == family;
}

static bool has_other_abi(const struct inquiry *inquiry, const struct edge *edge)
{
    const char *symbol = inquiry->fault->symbol;
    return starts_with(symbol, "_Z") &&
           differ_only_in_abi(symbol, nearest_symbol(symbol, *exports_of(edge->to->file)));
}

static bool has_near_symbol(const struct inquiry *inquiry, const struct edge *edge)
{
    const char *symbol = inquiry->fault->symbol;
    return starts_with(symbol, "_Z") && nearest_symbol(symbol, *exports_of(edge->to->file));
}

static bool is_of_symbols_framework(const struct inquiry *inquiry, const struct edge *edge)
{
    const struct framework_kind *framework =
        framework_with_symbol(demangled_name(inquiry->fault->symbol));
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

static bool shares_prefix(const struct inquiry *inquiry, const struct edge *edge)
{
    const char *prefix = prefix_of(inquiry->fault->symbol);
    if (!prefix || is_language_runtime(edge->name))
        return false;
    const string_list *exports = exports_of(edge->to->file);
    EACH (name, *exports)
        if (contains(name, prefix) && equal(prefix_of(name), prefix))
            return true;
    return false;
}

static bool differs_from_its_package(const struct inquiry *inquiry, const struct edge *edge)
{
    (void)inquiry;
    for (const struct listed_file *listing = listings_of(edge->to->path); listing;
         listing = listing->next)
        if (equal(listing->package->manager, "pip") && listing->package->listed_size &&
            listing->package->listed_size != edge->to->file->status.st_size)
            return true;
    return false;
}

static const struct edge *first_edge(const struct inquiry *inquiry,
                                     bool (*test)(const struct inquiry *, const struct edge *))
{
    EACH (edge, inquiry->edges)
        if (test(inquiry, edge))
            return edge;
    return NULL;
}

static void blame(struct inquiry *inquiry, const struct edge *edge)
{
    struct fault *fault = inquiry->fault;
    fault->name = base_name(edge->name);
    fault->found = describe_object(edge->to);
    fault->provider_was_reused = edge->is_reused;
    fault->steps = steps_of(edge);
    if (fault->symbol)
        fault->nearest = nearest_symbol(fault->symbol, *exports_of(edge->to->file));
}

/* Another version of a dependency is no stranger: the dependency is what is too old. */
static bool blame_stranger(struct inquiry *inquiry, const char *path)
{
    if (!defines(inquiry, path))
        return false;
    const struct elf_file *file = elf_open(path);
    EACH (edge, inquiry->edges) {
        if (equal(library_stem(edge->name), library_stem(path))) {
            blame(inquiry, edge);
            return true;
        }
    }
    inquiry->fault->name = base_name(or_else(file->soname, path));
    inquiry->fault->found = describe_library(inquiry->fault->name, path);
    inquiry->fault->provider_is_out_of_scope = true;
    return true;
}

static bool find_stranger_nearby(struct inquiry *inquiry)
{
    EACH (object, inquiry->evidence->model->objects)
        if (!object->is_gone && object != inquiry->by && blame_stranger(inquiry, object->path))
            return true;
    size_t opened = 0;
    folder_list folders = folders_for(inquiry->evidence, inquiry->by);
    EACH (folder, folders) {
        bool is_system = matches_any(folder->path, "/lib* /usr/lib* /usr/local/cuda*");
        const string_list *names = libraries_in(folder->path);
        EACH (name, *names)
            if (!is_system && starts_with(name, "lib") && opened++ < MOST_STRANGERS &&
                blame_stranger(inquiry, path_join(folder->path, name)))
                return true;
    }
    return false;
}

static bool find_stranger_in_cache(struct inquiry *inquiry)
{
    size_t opened = 0;
    EACH (entry, ld_cache_of(inquiry->evidence->model->profile)->entries)
        if (library_suffix(entry->name) && opened++ < MOST_STRANGERS &&
            !matches_any(entry->name, "lib?san* libhwasan*") &&
            blame_stranger(inquiry, entry->path))
            return true;
    return false;
}

/* A CUDA function's name tells its library, whether or not the requester links to it. */
static bool blame_family(struct inquiry *inquiry)
{
    const struct cuda_library *family = cuda_library_exporting(inquiry->fault->symbol);
    /* Programs name their own functions cuSomething too. */
    if (!family ||
        (equal(family->stems, "libcuda") && !release_of_driver_symbol(inquiry->fault->symbol)))
        return false;
    EACH (object, inquiry->evidence->model->objects)
        if (cuda_library_named(object->name) == family && family->origin != FROM_DRIVER &&
            !object->is_gone && object != inquiry->by && blame_stranger(inquiry, object->path))
            return true;
    EACH (object, inquiry->evidence->model->global_scope) {
        if (cuda_library_named(object->name) == family && object != inquiry->by &&
            !defines(inquiry, object->path)) {
            blame(inquiry, &(struct edge){.name = object->name, .to = object});
            return true;
        }
    }
    inquiry->fault->name = family->origin == FROM_DRIVER
                               ? format("%s.so.1", until(family->stems, " "))
                               : format("%s.so", until(family->stems, " "));
    inquiry->fault->provider_is_out_of_scope = true;
    return true;
}

static const struct edge *only_dependency(const struct inquiry *inquiry)
{
    const struct edge *only = NULL;
    EACH (edge, inquiry->by->needs) {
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
    struct inquiry inquiry = {.evidence = evidence, .fault = fault, .by = problem->by};
    const struct edge *edge = problem->edge && problem->edge->to ? problem->edge : NULL;
    if (!edge && !fault->symbol)
        return;
    gather_dependencies(&inquiry);
    /* From the strongest evidence to the weakest. */
    edge = edge ?: first_edge(&inquiry, has_copy_that_defines);
    edge = edge ?: first_edge(&inquiry, is_of_symbols_family);
    edge = edge ?: first_edge(&inquiry, has_other_abi);
    if (!edge && (blame_family(&inquiry) || find_stranger_nearby(&inquiry)))
        return;
    edge = edge ?: first_edge(&inquiry, has_near_symbol);
    edge = edge ?: first_edge(&inquiry, is_of_symbols_framework);
    edge = edge ?: first_edge(&inquiry, shares_prefix);
    edge = edge ?: first_edge(&inquiry, differs_from_its_package);
    if (!edge && !find_stranger_in_cache(&inquiry))
        edge = only_dependency(&inquiry);
    if (edge)
        blame(&inquiry, edge);
}
