#include "system/loader/process_model.h"

#include <dlfcn.h>

#define MOST_OBJECTS 100000

static struct object *if_loaded(struct object *object)
{
    return object && !object->is_unloaded ? object : NULL;
}

struct object *model_object_named(const struct model *model, const char *name)
{
    return if_loaded(map_get(&model->by_name, name));
}

struct object *model_object_for(const struct model *model, const struct elf_file *file)
{
    return if_loaded(map_get(&model->by_file, file->path));
}

static void add_name(struct model *model, struct object *object, const char *name)
{
    if (name && !model_object_named(model, name))
        map_put(&model->by_name, name, object);
}

static struct object *add_object(struct model *model, const struct place *place, const char *name)
{
    struct object *object =
        NEW(struct object, .file = place->file, .name = name, .found_at = place,
            .path = tidy_path(model->root, place->path), .origin = directory_of(place->path));
    map_put(&model->by_file, or_else(place->file->path, place->path), object);
    add_name(model, object, place->path);
    add_name(model, object, place->file->soname);
    return PUSH(model->objects, object);
}

static const struct place *place_at(struct root *root, enum search_rule rule, const char *path)
{
    return NEW(struct place, rule, 0, path, elf_open(root, path));
}

struct object *model_add_loaded(struct model *model, const char *path)
{
    struct object *object =
        add_object(model, place_at(model->root, SEARCH_NONE, path), base_name(path));
    object->is_directly_loaded = true;
    return object;
}

/* Sets edge->to as _dl_map_object would: to a loaded object of that name, or else to the file that
 * the search finds, which may turn out to be loaded under another name. */
static void resolve(struct model *model, struct load *load, struct edge *edge)
{
    const char *expanded_name = or_else(edge->expanded_name, edge->name);
    edge->to = model_object_named(model, expanded_name);
    edge->is_reused = edge->to != NULL;
    if (edge->to)
        return;
    if (model->objects.count >= MOST_OBJECTS) {
        set_root_error(model->root, format("more than %d libraries in one process", MOST_OBJECTS));
        return;
    }
    const struct place *place = search_for_library(model, edge);
    model->places_tried += edge->tried.count;
    const char *true_path =
        model->overrule ? model->overrule(model->context, edge, place ? place->file : NULL) : NULL;
    if (true_path)
        place = place_at(model->root, SEARCH_NONE, true_path);
    if (!place)
        return;
    edge->to = model_object_for(model, place->file);
    if (!edge->to) {
        edge->to = PUSH(load->added, add_object(model, place, edge->name));
        edge->to->needed_by = edge->by;
        edge->to->rpath_parent = edge->is_direct ? NULL : edge->by;
    }
    add_name(model, edge->to, expanded_name);
}

static struct edge *new_needed_edge(const struct model *model, struct object *by, const char *name)
{
    return NEW(struct edge, name, expand_tokens(model, by, name), .by = by);
}

static struct edge *resolve_required(struct model *model, struct load *load, struct edge *edge)
{
    resolve(model, load, PUSH(load->edges, edge));
    if (!edge->to)
        PUSH(load->problems, NEW(struct problem, PROBLEM_NO_LIBRARY, .by = edge->by, .edge = edge));
    return edge;
}

static void resolve_needed(struct model *model, struct load *load, struct object *object)
{
    EACH (name, object->file->needed)
        PUSH(object->needs, resolve_required(model, load, new_needed_edge(model, object, name)));
    EACH (name, object->file->filtees)
        PUSH(object->needs, resolve_required(model, load, new_needed_edge(model, object, name)));
    EACH (name, object->file->optional_filtees) {
        struct edge *edge = new_needed_edge(model, object, name);
        resolve(model, load, edge);
        if (edge->to)
            PUSH(object->needs, PUSH(load->edges, edge));
    }
}

static void add_to_scope(const struct model *model, struct load *load, struct object *object)
{
    if (object && object->mark != model->last_mark) {
        object->mark = model->last_mark;
        PUSH(load->scope, object);
    }
}

/* Breadth first, which is both the order of loading and the order of symbol lookup. */
static void load_dependencies(struct model *model, struct load *load)
{
    for (size_t i = 0; i < load->scope.count; i++) {
        struct object *object = load->scope.items[i];
        if (!object->needs.count)
            resolve_needed(model, load, object);
        EACH (edge, object->needs)
            add_to_scope(model, load, edge->to);
        PUSH(object->loads, load);
    }
}

static string_list system_preloads(struct root *root)
{
    string_list lines = split(read_text(root, "/etc/ld.so.preload"), "\n");
    return split(join(MAP_TO_STRINGS(line, lines, until(line, "#")), " "), ": \t");
}

static void load_preloads(struct model *model, struct load *load, string_list names)
{
    EACH (name, names) {
        if (!*name || starts_with(base_name(name), "libcudatrace.so"))
            continue;
        /* The loader warns of a preload that it cannot open, and goes on. */
        struct edge *edge = NEW(struct edge, .name = name, .by = model->program);
        size_t loaded = load->added.count;
        resolve(model, load, edge);
        if (load->added.count > loaded)
            edge->to->found_at =
                NEW(struct place, SEARCH_PRELOAD, 0, edge->to->path, edge->to->file);
        add_to_scope(model, load, edge->to);
    }
}

struct load *model_start_program(struct model *model, const char *path)
{
    struct load *load = NEW(struct load, .binds_now = model->binds_now);
    struct object *program =
        add_object(model, place_at(model->root, SEARCH_PROGRAM, path), base_name(path));
    if (program->file->interpreter) /* the loader asks the kernel where the program really is */
        program->origin = directory_of(or_else(real_path(model->root, path), path));
    model->program = load->target = PUSH(load->added, program);

    bool is_static = program->file->is_program && !program->file->interpreter;
    const char *interpreter = or_else(program->file->interpreter, default_loader_path(model->root));
    const struct place *loader =
        interpreter && !is_static ? place_at(model->root, SEARCH_INTERPRETER, interpreter) : NULL;
    if (loader && loader->file->state == FILE_OK && loader->file != program->file)
        model->interpreter = PUSH(load->added, add_object(model, loader, interpreter));

    model->last_mark++;
    add_to_scope(model, load, program);
    if (!is_static) {
        load_preloads(model, load, split(model->is_secure ? NULL : model->preload, ": "));
        load_preloads(model, load, system_preloads(model->root));
    }
    load_dependencies(model, load);
    model_keep_load(model, load, RTLD_GLOBAL);
    EACH (object, load->added)
        object->is_directly_loaded = true;
    return load;
}

struct load *model_dlopen(struct model *model, const char *name, int flags, struct object *caller)
{
    struct load *load = NEW(struct load, .binds_now = model->binds_now || (flags & RTLD_NOW));
    struct edge *edge = NEW(struct edge, .name = name, .by = caller, .is_direct = true);
    load->target = resolve_required(model, load, edge)->to;
    model->last_mark++;
    add_to_scope(model, load, load->target);
    load_dependencies(model, load);
    return load;
}

void model_keep_load(struct model *model, struct load *load, int flags)
{
    if (load->target)
        load->target->is_directly_loaded = true;
    EACH (object, load->scope)
        if ((flags & RTLD_GLOBAL) && !object->is_global)
            PUSH(model->global_scope, object)->is_global = true;
}

void model_discard_load(struct load *load)
{
    EACH (object, load->added)
        object->is_unloaded = true;
}

/* Marks what is still reachable from the directly loaded objects, and unloads the rest. */
void model_unload(struct model *model, struct object *unloaded)
{
    struct load reachable = {0};
    unloaded->is_unloaded = true;
    model->last_mark++;
    EACH (object, model->objects)
        if (object->is_directly_loaded || object->file->is_nodelete)
            add_to_scope(model, &reachable, if_loaded(object));
    for (size_t i = 0; i < reachable.scope.count; i++)
        EACH (edge, reachable.scope.items[i]->needs)
            add_to_scope(model, &reachable, if_loaded(edge->to));
    EACH (object, model->objects)
        object->is_unloaded = object->mark != model->last_mark;
}

bool load_fails(const struct load *load)
{
    return ANY(problem, load->problems, !problem->is_lazy);
}
