/* Lists the other copies of a library that is at fault, and checks each one's symbols. Which of
 * them is suitable is decided later, in query/derived_fields.c. */
#include "collect/faults.h"

#include "knowledge/libraries.h"
#include "system/packages/file_lists.h"

directory_list directories_for(struct fault_context *context, const struct object *by)
{
    if (!map_get(&context->directories, by->path)) {
        directory_list directories = candidate_directories(context->group, context->model, by);
        map_put(&context->directories, by->path, arena_copy(&directories, sizeof directories));
    }
    return *(directory_list *)map_get(&context->directories, by->path);
}

/* True if `copy` has the fault's symbol, every version and symbol that `by` asks of that library by
 * name, and every unversioned symbol that `by` gets from `present`, the file that loaded. */
static bool has_needed_symbols(const struct elf_file *copy, const struct elf_file *present,
                               const struct object *by, const struct fault *fault)
{
    EACH (need, by->file->version_needs)
        if (!need->weak && equal(need->provider, fault->name) && !elf_has_version(copy, need->name))
            return false;
    if (fault->symbol && !elf_find_symbol_named(copy, fault->symbol, fault->version))
        return false;
    const struct import_list *imports = elf_imports(by->file);
    for (size_t i = 0; i < imports->count; i++) {
        const struct import *import = &imports->items[i];
        bool is_from_this_library = import->version ? equal(import->version->provider, fault->name)
                                                    : present && elf_find_symbol(present, import);
        if (is_from_this_library && !import->weak && !elf_find_symbol(copy, import))
            return false;
    }
    return true;
}

/* The copies of the fault's library, apart from the file that loaded. */
static library_list other_copies(struct fault_context *context, const struct fault *fault,
                                 const struct object *by)
{
    library_list others = {0};
    if (!fault->name)
        return others;
    const struct elf_file *present =
        fault->found ? elf_open(context->root, fault->found->path) : NULL;
    EACH (copy, find_library_copies(context->model, directories_for(context, by), fault->name)) {
        const struct elf_file *file = elf_open(context->root, copy->path);
        if (present && file == present && !fault->provider_is_out_of_scope)
            continue;
        if (file->state == FILE_OK && !file->is_program)
            copy->symbol_check =
                has_needed_symbols(file, present, by, fault) ? SYMBOLS_PRESENT : SYMBOLS_MISSING;
        PUSH(others, copy);
    }
    return others;
}

static bool needs_newer_glibc(const struct model *model, const struct elf_file *file)
{
    EACH (need, file->version_needs) {
        const struct object *provider = model_object_named(model, need->provider);
        if (!need->weak && starts_with(need->name, "GLIBC_") && provider &&
            !elf_has_version(provider->file, need->name))
            return true;
    }
    return false;
}

/* glibc cannot be swapped for a newer one, but the file that needs that may have an older copy. */
static void add_copies_of_requester(struct fault_context *context, const struct fault *fault,
                                    const struct object *by)
{
    if (!starts_with(fault->version, "GLIBC_") || !by->needed_by || strchr(by->name, '/'))
        return;
    EACH (copy,
          find_library_copies(context->model, directories_for(context, by->needed_by), by->name)) {
        const struct elf_file *file = elf_open(context->root, copy->path);
        if (!equal(copy->name, by->name) || file == by->file || file->state != FILE_OK)
            continue;
        copy->symbol_check =
            needs_newer_glibc(context->model, file) ? SYMBOLS_MISSING : SYMBOLS_PRESENT;
        PUSH(fault->requester->later_copies, copy);
    }
}

/* An import stops at the first extension that fails, but the package's others would fail next. */
static void add_missing_in_package(struct fault_context *context, struct fault *fault,
                                   const struct object *by)
{
    struct root *root = context->root;
    const struct listed_file *own = find_listed_file(root, by->path);
    if (!own || fault->kind != FAULT_NOT_FOUND || !cuda_releases_of(fault->name).first)
        return;
    const struct package *package = own->package;
    const struct package_index *index = package->manager == MANAGER_CONDA
                                            ? conda_index(root, package->root)
                                            : pip_index(root, package->root);
    directory_list directories = directories_for(context, by);
    EACH (listed, index->libraries) {
        if (!equal(listed->package->name, package->name))
            continue;
        const struct elf_file *file = elf_open(root, listed->path);
        EACH (name, file->needed)
            if (cuda_releases_of(name).first && !has_string(fault->also_missing, name) &&
                !ANY(directory, directories,
                     elf_open(root, path_join(directory->path, name))->state == FILE_OK))
                PUSH(fault->also_missing, name);
    }
}

void add_copies(struct fault_context *context, struct fault *fault, const struct object *by)
{
    fault->copies = other_copies(context, fault, by);
    EACH (provider, fault->providers) {
        struct fault with_provider = *fault;
        set_provider(&with_provider, provider);
        provider->copies = other_copies(context, &with_provider, by);
    }
    add_missing_in_package(context, fault, by);
    add_copies_of_requester(context, fault, by);
}

static void add_copies_of_driver_library(struct fault_context *context, struct library *loaded)
{
    const struct object *by =
        loaded->needed_by
            ? model_object_for(context->model, elf_open(context->root, loaded->needed_by))
            : NULL;
    struct fault fault = {.name = or_else(loaded->soname, loaded->name), .found = loaded};
    PUSH_ALL(context->group->drivers,
             other_copies(context, &fault, by ? by : context->model->program));
}

void add_driver_copies(struct fault_context *context)
{
    struct library *driver = driver_in_use(context->group),
                   *nvml = loaded_library(context->group, "libnvidia-ml");
    if (driver && !has_started_driver(context->group))
        add_copies_of_driver_library(context, driver);
    if (nvml && nvml->is_stub)
        add_copies_of_driver_library(context, nvml);
    /* Whether libcuda is on disk tells an incomplete driver from none. */
    if (!driver && ANY(fault, context->group->faults,
                       fault->kind == FAULT_NOT_FOUND && comes_with_driver(fault->name) &&
                           !is_driver_library(fault->name)))
        PUSH_ALL(
            context->group->drivers,
            other_copies(context, &(struct fault){.name = DRIVER_SONAME}, context->model->program));
}
