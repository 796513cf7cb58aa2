/* Turns the problems that the loader model finds into the group's faults. */
#include "collect/faults.h"

#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "system/find_compilers.h"

#define MOST_FAULTS 2000
/* For each requester. Any further undefined symbol is counted with the last one examined. */
#define MOST_SYMBOLS_EXAMINED 12
#define MOST_SKIPPED_SYMBOLS_NAMED 4

static bool uses_cuda(const struct load *load)
{
    return ANY(edge, load->edges,
               is_cuda_library(edge->name) ||
                   (framework_with_library(edge->name) && contains(edge->name, "cuda"))) ||
           ANY(object, load->added, elf_section(object->file, ".nv_fatbin").size) ||
           ANY(problem, load->problems,
               problem->import && cuda_library_exporting(problem->import->name));
}

/* A preloaded library that wraps dlopen ahead of the shim seems to be the caller, and the real
 * caller's RUNPATH is not searched. If some object's own search finds the file, that happened. */
static void look_for_real_caller(const struct fault_context *context, struct fault *fault,
                                 const struct object *by)
{
    if (!fault->is_direct || by->found_at->rule != SEARCH_PRELOAD ||
        !elf_find_symbol_named(by->file, "dlopen", NULL))
        return;
    EACH (object, context->model->objects) {
        const struct place *place =
            search_for_library(context->model, &(struct edge){.name = fault->name, .by = object});
        if (place && !object->is_unloaded) {
            fault->kind = FAULT_REFUSED;
            fault->requester = describe_object(context->root, object);
            fault->found = describe_place(context->root, place, fault->name);
            return;
        }
    }
}

/* The file that stopped a failed search, or else the first that it passed over; or NULL. */
static const struct place *unusable_file_in(struct root *root, const struct edge *edge)
{
    if (edge->blocker)
        return edge->blocker;
    const struct place *found = NULL;
    EACH (place, edge->tried) {
        /* A closed directory denies every name, so a later file that does exist is preferred. */
        bool may_not_exist =
            !found || (found->file->state == FILE_DENIED && !path_exists(root, found->path));
        if (place->file->state != FILE_MISSING && may_not_exist)
            found = place;
    }
    return found;
}

static struct fault *fault_for(struct fault_context *context, const struct problem *problem)
{
    struct root *root = context->root;
    struct fault *fault =
        NEW(struct fault, .is_lazy = problem->is_lazy, .version = problem->version,
            .requester = describe_object(root, problem->by));
    if (problem->kind == PROBLEM_NO_LIBRARY) {
        const struct edge *edge = problem->edge;
        const struct place *unusable = unusable_file_in(root, edge);
        fault->kind = edge->blocker ? FAULT_BAD_FILE : FAULT_NOT_FOUND;
        fault->name = edge->name;
        fault->is_direct = edge->is_direct;
        fault->steps = describe_search(root, edge);
        fault->found = unusable ? describe_place(root, unusable, edge->name) : NULL;
        look_for_real_caller(context, fault, problem->by);
        return fault;
    }
    fault->kind = problem->import ? FAULT_NO_SYMBOL : FAULT_NO_VERSION;
    fault->symbol = problem->import ? problem->import->name : NULL;
    find_providers(context, fault, problem);
    EACH (edge, problem->by->needs)
        if (edge->to && !fault->name && !fault->providers.count)
            PUSH(fault->dependencies, describe_object(root, edge->to));
    return fault;
}

static bool blame_same_library(const struct fault *left, const struct fault *right)
{
    bool is_same =
        equal(left->name, right->name) && left->providers.count == right->providers.count;
    for (size_t i = 0; is_same && i < left->providers.count; i++)
        is_same = equal(left->providers.items[i]->name, right->providers.items[i]->name) &&
                  left->providers.items[i]->clues == right->providers.items[i]->clues;
    return is_same;
}

/* One of the group's faults, from index `first` on, that can stand for this one too; or NULL. */
static struct fault *equivalent_fault(const struct process_group *group, size_t first,
                                      const struct fault *fault)
{
    bool is_missing = fault->kind == FAULT_NOT_FOUND || fault->kind == FAULT_BAD_FILE;
    for (size_t i = first; i < group->faults.count; i++) {
        struct fault *other = group->faults.items[i];
        if (blame_same_library(other, fault) &&
            (is_missing || equal(other->requester->path, fault->requester->path)))
            return other;
    }
    return NULL;
}

/* True for an undefined symbol that is to be expected, and whose version names no loaded library:
 * a library of the load is missing, or a Python extension is checked without an interpreter.
 *
 * This choice is made here to bound the I/O: there may be thousands of such symbols, and the search
 * for a symbol's provider can open thousands of files. The request lists what was skipped. */
static bool is_expected_undefined(const struct load *load, const struct problem *problem)
{
    if (problem->kind != PROBLEM_NO_SYMBOL || (problem->edge && problem->edge->to))
        return false;
    if (load->problems.items[0]->kind == PROBLEM_NO_LIBRARY)
        return true;
    return !load->target->file->is_program && !load->target->needed_by &&
           matches_any(problem->import->name, "Py* _Py*");
}

/* The problems come in the order of their requesters. Those that one library explains, such as many
 * symbols that it lacks, become one fault, and its copies are looked for only once. */
void add_load_faults(struct fault_context *context, const struct load *load, bool with_lazy)
{
    struct process_group *group = context->group;
    struct request *request = group->requests.items[load->request_index];
    size_t first = group->faults.count, symbols_examined = 0;
    struct fault *last = NULL;
    const struct object *last_requester = NULL;
    bool is_cuda_user = load->problems.count && uses_cuda(load);
    EACH (problem, load->problems) {
        if ((problem->is_lazy && !with_lazy) || group->faults.count >= MOST_FAULTS)
            continue;
        if (is_expected_undefined(load, problem)) {
            if (request->skipped_symbol_count++ < MOST_SKIPPED_SYMBOLS_NAMED)
                PUSH(request->skipped_symbols, problem->import->name);
            continue;
        }
        if (!last_requester || problem->by != last_requester)
            symbols_examined = 0;
        else if (problem->import)
            symbols_examined++;
        last_requester = problem->by;
        if (problem->import && last && symbols_examined >= MOST_SYMBOLS_EXAMINED) {
            last->symbol_count++;
            continue;
        }
        struct fault *fault = fault_for(context, problem);
        last = equivalent_fault(group, first, fault);
        if (!last) {
            last = PUSH(group->faults, fault);
            fault->request_index = load->request_index;
            fault->is_in_cuda_user = is_cuda_user;
            fault->is_in_kernel_file =
                load->target && elf_section(load->target->file, ".nv_fatbin").size;
            add_copies(context, fault, problem->by);
        } else if (fault->kind == FAULT_NO_VERSION &&
                   compare_versions(after(fault->version, "_"), after(last->version, "_")) > 0) {
            last->version = fault->version; /* the newest is the one to install */
        }
        if (problem->import)
            last->symbol_count++;
        last->is_lazy &= problem->is_lazy;
    }
}

void add_refused_load(struct fault_context *context, const struct load *load, const char *error)
{
    struct root *root = context->root;
    const struct edge *opened = load->edges.items[0];
    /* The loader's error begins with the name of the file that it refused. */
    const char *named = base_name(until(error, ":"));
    const struct object *refused = load->target;
    EACH (object, load->scope)
        if (equal(base_name(object->name), named) || equal(base_name(object->path), named))
            refused = object;
    bool is_direct = refused == load->target;
    const struct object *by =
        refused && !is_direct && refused->needed_by ? refused->needed_by : opened->by;
    struct fault *fault =
        NEW(struct fault, FAULT_REFUSED, load->request_index, describe_object(root, by),
            .name = refused ? base_name(refused->name) : opened->name, .is_direct = is_direct,
            .is_in_cuda_user = uses_cuda(load), .steps = describe_search(root, opened));
    /* This error names the file that was opened, even when one of its dependencies is to blame. */
    if (contains(error, "executable stack") && !(refused && refused->file->has_executable_stack))
        refused = FIND(object, load->added, object->file->has_executable_stack) ?: refused;
    if (refused) {
        fault->found = describe_object(root, refused);
        fault->found->is_replaceable = others_can_replace(root, refused->path);
    }
    PUSH(context->group->faults, fault);
}

static uint64_t mapped_size(const struct elf_file *file)
{
    uint64_t size = 0;
    EACH (segment, file->segments)
        size += segment->p_memsz;
    return size;
}

/* Blames a library on a noexec mount; or, if all of them exceed the address limit, the largest. */
bool add_unmappable_start(struct fault_context *context, const struct load *load)
{
    const struct object *largest = NULL, *refused = NULL;
    uint64_t total = 0, limit = (uint64_t)context->group->address_limit;
    EACH (object, load->added) {
        total += mapped_size(object->file);
        if (!object->needed_by)
            continue;
        if (!largest || mapped_size(object->file) > mapped_size(largest->file))
            largest = object;
        if (!refused && is_on_noexec_mount(context->root, object->path))
            refused = object;
    }
    if (!refused && limit && total > limit)
        refused = largest;
    if (refused)
        PUSH(context->group->faults,
             NEW(struct fault, FAULT_REFUSED, 0, describe_object(context->root, refused->needed_by),
                 .name = base_name(refused->name), .is_in_cuda_user = uses_cuda(load),
                 .found = describe_object(context->root, refused)));
    return refused != NULL;
}

void add_failed_lookup(struct fault_context *context, const struct object *by,
                       const struct object *library, const char *symbol, long index)
{
    struct fault *fault =
        NEW(struct fault, FAULT_NO_SYMBOL, index, describe_object(context->root, by), symbol,
            .symbol_count = 1, .is_direct = true, .name = base_name(library->name),
            .found = describe_object(context->root, library));
    if (fault->found->rule != SEARCH_EXPLICIT_PATH) /* no other copy can take the place of a path */
        add_copies(context, fault, by);
    PUSH(context->group->faults, fault);
}

void add_missing_tool(struct fault_context *context, long index)
{
    struct process_group *group = context->group;
    const char *name = group->requests.items[index]->name;
    PUSH(group->faults,
         NEW(struct fault, FAULT_NO_TOOL, index,
             describe_library(context->root, group->program, group->program), .is_direct = true,
             .name = name, .copies = find_toolchain_files(context->root, group, base_name(name))));
}
