#include "system/loader/binding.h"

static bool serves(const struct object *object, const struct object *by,
                   const struct import *import)
{
    return !object->is_unloaded && !(import->is_copied && object == by) &&
           elf_find_symbol(object->file, import);
}

static struct object *definer_of(const struct model *model, const struct object *by,
                                 const struct import *import)
{
    EACH (object, model->global_scope)
        if (serves(object, by, import))
            return object;
    EACH (load, by->loads)
        EACH (object, load->scope)
            if (load->target && !load->target->is_unloaded && serves(object, by, import))
                return object;
    return NULL;
}

bool import_resolves(const struct model *model, const struct object *by,
                     const struct import *import)
{
    return definer_of(model, by, import);
}

const struct edge *edge_named(const struct object *by, const char *name)
{
    EACH (edge, by->needs)
        if (equal(edge->name, name))
            return edge;
    EACH (edge, by->needs)
        if (edge->to && equal(edge->to->file->soname, name))
            return edge;
    return NULL;
}

static void check_versions(struct load *load, struct object *object)
{
    EACH (need, object->file->version_needs) {
        const struct edge *edge = edge_named(object, need->provider);
        if (!need->weak && edge && edge->to && !elf_has_version(edge->to->file, need->name))
            PUSH(load->problems,
                 NEW(struct problem, PROBLEM_NO_VERSION, object, edge, .version = need->name));
    }
}

static bool any_serves(object_list objects, const struct object *by, const struct import *import)
{
    EACH (object, objects)
        if (serves(object, by, import))
            return true;
    return false;
}

static void check_symbols(const struct model *model, struct load *load, struct object *object)
{
    const struct import_list *imports = elf_imports(object->file);
    if (imports->is_over_limit) {
        set_root_error(
            model->root,
            format(
                "cannot read %s: the names of the symbols that it needs pass the limit of 64 MiB",
                object->file->path));
        return;
    }
    /* Any definer will do, and a few define nearly all. */
    object_list definers = {0};
    for (size_t i = 0; i < imports->count; i++) {
        const struct import *import = &imports->items[i];
        if (import->weak || any_serves(definers, object, import))
            continue;
        struct object *definer = definer_of(model, object, import);
        if (definer) {
            PUSH(definers, definer);
            continue;
        }
        const struct symbol_version *version = import->version;
        PUSH(load->problems,
             NEW(struct problem, PROBLEM_NO_SYMBOL, object,
                 version && version->provider ? edge_named(object, version->provider) : NULL,
                 version ? version->name : NULL, import, import->lazy && !load->binds_now));
    }
}

void check_bindings(const struct model *model, struct load *load)
{
    EACH (object, load->added)
        check_versions(load, object);
    /* Dependencies are relocated first, so theirs is the error that the program sees. */
    for (size_t i = load->added.count; i-- > 0;)
        if (load->added.items[i] != model->interpreter)
            check_symbols(model, load, load->added.items[i]);
}
