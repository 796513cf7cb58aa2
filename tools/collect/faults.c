#include "collect/faults.h"

#include "collect/providers.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "system/find_compilers.h"
#include "system/library/describe.h"
#include "system/loader/binding.h"
#include "system/loader/search.h"
#include "system/packages/file_lists.h"

/* Each further symbol is counted with the last one traced. */
#define MOST_SYMBOLS_TRACED 12
#define MOST_FAULTS 2000

struct library *describe_object(struct root *root, const struct object *object)
{
    struct library *library = describe_library(root, object->name, object->path);
    library->rule = object->found_at->rule;
    library->entry = object->found_at->entry;
    library->needed_by = object->needed_by ? object->needed_by->path : NULL;
    return library;
}

step_list steps_of(struct root *root, const struct edge *edge)
{
    step_list steps = {0};
    EACH (place, edge->tried)
        PUSH(steps, NEW(struct step, place->rule, place->path ? tidy_path(root, place->path) : NULL,
                        place->entry, place->file->state));
    return steps;
}

directory_list directories_for(struct evidence *evidence, const struct object *by)
{
    if (!map_get(&evidence->directories, by->path)) {
        directory_list directories = candidate_directories(evidence->group, evidence->model, by);
        map_put(&evidence->directories, by->path, arena_copy(&directories, sizeof directories));
    }
    return *(directory_list *)map_get(&evidence->directories, by->path);
}

/* True if the file has what `by` asks of that library, and all that the present copy gives it. */
static bool serves(struct root *root, const struct elf_file *file, const struct object *by,
                   const struct fault *fault)
{
    EACH (need, by->file->version_needs)
        if (!need->weak && equal(need->provider, fault->name) && !elf_has_version(file, need->name))
            return false;
    if (fault->symbol && !elf_find_symbol_named(file, fault->symbol, fault->version))
        return false;
    const struct elf_file *present = fault->found ? elf_open(root, fault->found->path) : NULL;
    const struct import_list *imports = elf_imports(by->file);
    for (const struct import *import = imports->items; import < imports->items + imports->count;
         import++) {
        bool is_its = import->version ? equal(import->version->provider, fault->name)
                                      : present && elf_find_symbol(present, import);
        if (is_its && !import->weak && !elf_find_symbol(file, import))
            return false;
    }
    return true;
}

static void add_copies(struct evidence *evidence, struct fault *fault, const struct object *by)
{
    if (!fault->name)
        return;
    library_list copies =
        find_library_copies(evidence->model, directories_for(evidence, by), fault->name);
    EACH (copy, copies) {
        const struct elf_file *file = elf_open(evidence->model->root, copy->path);
        if (fault->found && !fault->provider_is_out_of_scope &&
            file == elf_open(evidence->model->root, fault->found->path))
            continue;
        if (file->state == FILE_OK && !file->is_program)
            copy->symbol_check =
                serves(evidence->model->root, file, by, fault) ? SYMBOLS_PRESENT : SYMBOLS_MISSING;
        PUSH(fault->copies, copy);
    }
}

static bool suits_glibc(const struct model *model, const struct elf_file *file)
{
    EACH (need, file->version_needs) {
        const struct object *provider = model_object_named(model, need->provider);
        if (!need->weak && starts_with(need->name, "GLIBC_") && provider &&
            !elf_has_version(provider->file, need->name))
            return false;
    }
    return file->state == FILE_OK;
}

/* No other glibc can be had, but another copy of the file that wants one may. */
static void add_requesters_copies(struct evidence *evidence, const struct fault *fault,
                                  const struct object *by)
{
    if (!starts_with(fault->version, "GLIBC_") || !by->needed_by || strchr(by->name, '/'))
        return;
    library_list copies =
        find_library_copies(evidence->model, directories_for(evidence, by->needed_by), by->name);
    EACH (copy, copies)
        if (equal(copy->name, by->name) && !copy->is_stub &&
            suits_glibc(evidence->model, elf_open(evidence->model->root, copy->path)))
            PUSH(fault->requester->later_copies, copy)->symbol_check = SYMBOLS_PRESENT;
}

static bool is_in_any(struct root *root, directory_list directories, const char *name)
{
    EACH (directory, directories)
        if (elf_open(root, path_join(directory->path, name))->state == FILE_OK)
            return true;
    return false;
}

/* An import stops at its first extension; the package's others would fail next. */
static void add_missing_in_package(struct evidence *evidence, struct fault *fault,
                                   const struct object *by)
{
    const struct listed_file *own = find_listed_file(evidence->model->root, by->path);
    if (!own || fault->kind != FAULT_NOT_FOUND || !cuda_releases_of(fault->name).first)
        return;
    const struct package *package = own->package;
    const struct package_index *index = package->manager == MANAGER_CONDA
                                            ? conda_index(evidence->model->root, package->root)
                                            : pip_index(evidence->model->root, package->root);
    EACH (listed, index->libraries) {
        string_list needs = equal(listed->package->name, package->name)
                                ? elf_open(evidence->model->root, listed->path)->needed
                                : (string_list){0};
        EACH (name, needs)
            if (cuda_releases_of(name).first && !has_string(fault->also_missing, name) &&
                !is_in_any(evidence->model->root, directories_for(evidence, by), name))
                PUSH(fault->also_missing, name);
    }
}

static bool uses_cuda(const struct load *load)
{
    EACH (edge, load->edges)
        if (is_cuda_library(edge->name) ||
            (framework_with_library(edge->name) && contains(edge->name, "cuda")))
            return true;
    EACH (object, load->added)
        if (elf_section(object->file, ".nv_fatbin").size)
            return true;
    EACH (problem, load->problems)
        if (problem->import && cuda_library_exporting(problem->import->name))
            return true;
    return false;
}

static struct library *describe_place(struct root *root, const struct place *place,
                                      const char *name)
{
    struct library *library = describe_library(root, name, tidy_path(root, place->path));
    library->rule = place->rule;
    library->entry = place->entry;
    if (library->state == FILE_OK && place->file->is_program) {
        library->state = FILE_NOT_A_LIBRARY;
        library->detail = "it is a program, not a library";
    }
    return library;
}

/* A preload that wraps dlopen, and comes before the shim, hides the real caller from us too. */
static void look_behind_interposer(const struct evidence *evidence, struct fault *fault,
                                   const struct object *by)
{
    if (!fault->is_direct || by->found_at->rule != SEARCH_PRELOAD ||
        !elf_find_symbol_named(by->file, "dlopen", NULL))
        return;
    EACH (object, evidence->model->objects) {
        const struct place *place =
            search_for_library(evidence->model, &(struct edge){.name = fault->name, .by = object});
        if (place && !object->is_unloaded) {
            fault->kind = FAULT_REFUSED;
            fault->requester = describe_object(evidence->model->root, object);
            fault->found = describe_place(evidence->model->root, place, fault->name);
            return;
        }
    }
}

static void describe_missing(struct evidence *evidence, struct fault *fault,
                             const struct problem *problem)
{
    const struct edge *edge = problem->edge;
    fault->kind = edge->blocker ? FAULT_BAD_FILE : FAULT_NOT_FOUND;
    fault->name = edge->name;
    fault->is_direct = edge->is_direct;
    fault->steps = steps_of(evidence->model->root, edge);
    const struct place *telling = edge->blocker;
    EACH (place, edge->tried) {
        /* A closed directory denies every name, so a file that is known to be there says more. */
        bool says_more = !telling || (!edge->blocker && telling->file->state == FILE_DENIED &&
                                      !path_exists(evidence->model->root, telling->path));
        if (place->file->state != FILE_MISSING && says_more)
            telling = place;
    }
    fault->found = telling ? describe_place(evidence->model->root, telling, edge->name) : NULL;
    look_behind_interposer(evidence, fault, problem->by);
}

static void add_providers_copies(struct evidence *evidence, const struct fault *fault,
                                 const struct object *by)
{
    EACH (provider, fault->providers) {
        struct fault supposed = *fault;
        set_provider(&supposed, provider);
        add_copies(evidence, &supposed, by);
        provider->copies = supposed.copies;
    }
}

static bool has_same_providers(const struct fault *left, const struct fault *right)
{
    bool is_same =
        equal(left->name, right->name) && left->providers.count == right->providers.count;
    for (size_t i = 0; is_same && i < left->providers.count; i++)
        is_same = equal(left->providers.items[i]->name, right->providers.items[i]->name) &&
                  left->providers.items[i]->clues == right->providers.items[i]->clues;
    return is_same;
}

static struct fault *twin_of(const struct process_group *group, size_t first,
                             const struct fault *fault)
{
    for (size_t i = first; i < group->faults.count; i++) {
        struct fault *other = group->faults.items[i];
        bool is_missing = fault->kind == FAULT_NOT_FOUND || fault->kind == FAULT_BAD_FILE;
        if (has_same_providers(other, fault) &&
            (is_missing || equal(other->requester->path, fault->requester->path)))
            return other;
    }
    return NULL;
}

/* With a library missing, an undefined symbol says nothing, unless its version names another. */
static bool is_mere_consequence(const struct load *load, const struct problem *problem)
{
    if (problem->kind != PROBLEM_NO_SYMBOL || (problem->edge && problem->edge->to))
        return false;
    const struct problem *first = load->problems.items[0];
    /* A Python extension checked on its own has no interpreter around it. */
    return first->kind == PROBLEM_NO_LIBRARY ||
           (!load->target->file->is_program && !load->target->needed_by &&
            matches_any(problem->import->name, "Py* _Py*"));
}

void add_faults(struct evidence *evidence, const struct load *load, long index, bool with_lazy)
{
    struct process_group *group = evidence->group;
    size_t first = group->faults.count, traced = 0;
    struct fault *last = NULL;
    const struct object *last_by = NULL;
    bool is_cuda_user = load->problems.count && uses_cuda(load);
    EACH (problem, load->problems) {
        if ((problem->is_lazy && !with_lazy) || is_mere_consequence(load, problem) ||
            group->faults.count >= MOST_FAULTS)
            continue;
        traced = last_by && problem->by == last_by ? traced + (problem->import != NULL) : 0;
        last_by = problem->by;
        if (problem->import && last && traced >= MOST_SYMBOLS_TRACED) {
            last->symbol_count++;
            continue;
        }
        struct fault *fault = NEW(
            struct fault, .request_index = index, .is_lazy = problem->is_lazy,
            .version = problem->version, .is_in_cuda_user = is_cuda_user,
            .is_in_kernel_file = load->target && elf_section(load->target->file, ".nv_fatbin").size,
            .requester = describe_object(evidence->model->root, problem->by));
        if (problem->kind == PROBLEM_NO_LIBRARY) {
            describe_missing(evidence, fault, problem);
        } else {
            fault->kind = problem->import ? FAULT_NO_SYMBOL : FAULT_NO_VERSION;
            fault->symbol = problem->import ? problem->import->name : NULL;
            find_providers(evidence, fault, problem);
            EACH (edge, problem->by->needs)
                if (edge->to && !fault->name && !fault->providers.count)
                    PUSH(fault->dependencies, describe_object(evidence->model->root, edge->to));
        }
        if (!(last = twin_of(group, first, fault))) {
            last = PUSH(group->faults, fault);
            add_copies(evidence, fault, problem->by);
            add_providers_copies(evidence, fault, problem->by);
            add_missing_in_package(evidence, fault, problem->by);
            add_requesters_copies(evidence, fault, problem->by);
        } else if (fault->kind == FAULT_NO_VERSION &&
                   compare_versions(after(fault->version, "_"), after(last->version, "_")) > 0) {
            last->version = fault->version; /* the newest is the one to install */
        }
        last->symbol_count += problem->import != NULL;
        last->is_lazy &= problem->is_lazy;
    }
}

void add_refusal(struct evidence *evidence, const struct load *load, long index, const char *error)
{
    const struct edge *direct = load->edges.items[0];
    const struct object *subject = load->target;
    const char *named = base_name(until(error, ":"));
    EACH (object, load->scope)
        if (equal(base_name(object->name), named) || equal(base_name(object->path), named))
            subject = object;
    struct fault *fault =
        NEW(struct fault, FAULT_REFUSED, index, subject ? base_name(subject->name) : direct->name,
            .is_direct = subject == load->target, .is_in_cuda_user = uses_cuda(load),
            .steps = steps_of(evidence->model->root, direct));
    fault->requester = describe_object(
        evidence->model->root,
        subject && !fault->is_direct && subject->needed_by ? subject->needed_by : direct->by);
    fault->found = subject ? describe_object(evidence->model->root, subject) : NULL;
    /* The loader names the file that it was asked for, even when one of its needs is to blame. */
    EACH (object, load->added)
        if (contains(error, "executable stack") && object->file->has_executable_stack &&
            !(fault->found && fault->found->has_executable_stack))
            fault->found = describe_object(evidence->model->root, object);
    if (fault->found)
        fault->found->is_replaceable =
            others_can_replace(evidence->model->root, fault->found->path);
    PUSH(evidence->group->faults, fault);
}

static uint64_t mapped_size(const struct elf_file *file)
{
    uint64_t size = 0;
    EACH (segment, file->segments)
        size += segment->p_memsz;
    return size;
}

bool add_unmappable(struct evidence *evidence, const struct load *load)
{
    const struct object *largest = NULL, *refused = NULL;
    uint64_t total = 0, limit = (uint64_t)evidence->group->address_limit;
    EACH (object, load->added) {
        total += mapped_size(object->file);
        if (!object->needed_by)
            continue;
        if (!largest || mapped_size(object->file) > mapped_size(largest->file))
            largest = object;
        if (!refused && is_on_noexec_mount(evidence->model->root, object->path))
            refused = object;
    }
    if (!refused && limit && total > limit)
        refused = largest;
    if (refused)
        PUSH(evidence->group->faults,
             NEW(struct fault, FAULT_REFUSED, 0, base_name(refused->name),
                 .is_in_cuda_user = uses_cuda(load),
                 .requester = describe_object(evidence->model->root, refused->needed_by),
                 .found = describe_object(evidence->model->root, refused)));
    return refused != NULL;
}

void add_failed_lookup(struct evidence *evidence, const struct object *by,
                       const struct object *library, const char *symbol, long index)
{
    struct fault *fault = NEW(struct fault, FAULT_NO_SYMBOL, index, base_name(library->name),
                              symbol, .symbol_count = 1, .is_direct = true,
                              .requester = describe_object(evidence->model->root, by),
                              .found = describe_object(evidence->model->root, library));
    if (fault->found->rule != SEARCH_EXPLICIT_PATH) /* no other copy can take the place of a path */
        add_copies(evidence, fault, by);
    PUSH(evidence->group->faults, fault);
}

void add_missing_tool(struct evidence *evidence, const struct request *request, long index)
{
    const struct process_group *group = evidence->group;
    struct fault *fault =
        NEW(struct fault, FAULT_NO_TOOL, index, request->name, .is_direct = true,
            .requester = describe_library(evidence->model->root, group->program, group->program));
    fault->copies = find_toolchain_files(evidence->model->root, group, base_name(request->name));
    PUSH(evidence->group->faults, fault);
}

void add_drivers(struct evidence *evidence)
{
    struct process_group *group = evidence->group;
    const struct library *driver = driver_in_use(group),
                         *management = loaded_library(group, "libnvidia-ml");
    const struct request *init = driver_init(group);
    bool works = init && init->outcome == OUTCOME_RESOLVED;
    const struct library *subjects[] = {works ? NULL : driver,
                                        management && management->is_stub ? management : NULL};
    EACH_ROW (subject, subjects) {
        if (!*subject)
            continue;
        const struct object *by =
            (*subject)->needed_by
                ? model_object_for(evidence->model,
                                   elf_open(evidence->model->root, (*subject)->needed_by))
                : NULL;
        struct fault search = {.name = or_else((*subject)->soname, (*subject)->name),
                               .found = (struct library *)*subject};
        add_copies(evidence, &search, by ? by : evidence->model->program);
        EACH (copy, search.copies)
            PUSH(group->drivers, copy);
    }
}
