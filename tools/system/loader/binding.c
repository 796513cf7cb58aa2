/* Checks that the symbols and symbol versions which a load needs would be found. */
#include "base/threads.h"
#include "system/loader/process_model.h"

#define LEAST_RELOCATION_BYTES_FOR_THREADS (512UL << 10)

static bool defines_import(const struct object *object, const struct object *by,
                           const struct import *import)
{
    return !object->is_unloaded && !(import->is_copied && object == by) &&
           elf_find_symbol(object->file, import);
}

/* Searches the global scope, and then the scope of each load that includes `by`. */
static struct object *definer_of(const struct model *model, const struct object *by,
                                 const struct import *import)
{
    struct object *definer = FIND(object, model->global_scope, defines_import(object, by, import));
    EACH (load, by->loads)
        if (!definer && load->target && !load->target->is_unloaded)
            definer = FIND(object, load->scope, defines_import(object, by, import));
    return definer;
}

/* The dependency that a version requirement names, by its DT_NEEDED name or else its soname. */
static const struct edge *dependency_named(const struct object *by, const char *name)
{
    const struct edge *named = FIND(edge, by->needs, equal(edge->name, name));
    return named ? named : FIND(edge, by->needs, edge->to && equal(edge->to->file->soname, name));
}

static void check_versions(struct load *load, struct object *object)
{
    EACH (need, object->file->version_needs) {
        const struct edge *edge = dependency_named(object, need->provider);
        if (!need->weak && edge && edge->to && !elf_has_version(edge->to->file, need->name))
            PUSH(load->problems,
                 NEW(struct problem, PROBLEM_NO_VERSION, object, edge, .version = need->name));
    }
}

struct symbol_checks {
    const struct model *model;
    const struct load *load;
    problem_list *problems; /* one list for each added object */
};

/* It changes nothing but the object's own list and file, so several may run at once. */
static void check_symbols(void *context, size_t index)
{
    const struct symbol_checks *checks = context;
    const struct model *model = checks->model;
    const struct load *load = checks->load;
    struct object *object = load->added.items[index];
    const struct import_list *imports =
        object == model->interpreter ? NULL : elf_imports(object->file);
    if (!imports || imports->is_over_limit)
        return;
    /* Only whether a symbol is defined matters here, and a few objects define nearly all of them,
     * so those are tried first. */
    object_list definers = {0};
    for (size_t i = 0; i < imports->count; i++) {
        const struct import *import = &imports->items[i];
        if (import->weak || ANY(prefix, object->sure_prefixes, starts_with(import->name, prefix)) ||
            ANY(known, definers, defines_import(known, object, import)))
            continue;
        struct object *definer = definer_of(model, object, import);
        if (definer) {
            PUSH(definers, definer);
            continue;
        }
        const struct symbol_version *version = import->version;
        PUSH(checks->problems[index],
             NEW(struct problem, PROBLEM_NO_SYMBOL, object,
                 version && version->provider ? dependency_named(object, version->provider) : NULL,
                 version ? version->name : NULL, import, import->lazy && !load->binds_now));
    }
}

/* The table of an assumed driver's symbols is filled on first use, which threads must not do. */
static bool is_worth_threads(const struct model *model, const struct load *load)
{
    size_t bytes = 0;
    EACH (object, load->added)
        bytes += object->file->relocations.size + object->file->plt_relocations.size;
    return bytes >= LEAST_RELOCATION_BYTES_FOR_THREADS && !model->root->assumed_driver;
}

void check_bindings(const struct model *model, struct load *load)
{
    size_t count = load->added.count;
    struct symbol_checks checks = {model, load, arena_allocate(count * sizeof(problem_list))};
    EACH (object, load->added)
        check_versions(load, object);
    if (is_worth_threads(model, load))
        for_each_in_parallel(count, check_symbols, &checks);
    else
        for (size_t i = 0; i < count; i++)
            check_symbols(&checks, i);
    /* Dependencies are relocated first, so theirs is the error that the program sees. */
    for (size_t i = count; i-- > 0;) {
        const struct elf_file *file = load->added.items[i]->file;
        PUSH_ALL(load->problems, checks.problems[i]);
        if (file->imports && file->imports->is_over_limit)
            set_root_error(model->root, format("cannot read %s: the names of the symbols that it "
                                               "needs exceed the limit of 64 MiB",
                                               file->path));
    }
}
