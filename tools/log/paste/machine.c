#include "log/paste/readers.h"

#include "base/pattern.h"
#include "knowledge/gpu_models.h"
#include "knowledge/releases.h"
#include "knowledge/variables.h"

#define MOST_MODELS 16

static size_t count_matches(const char *text, const char *pattern)
{
    size_t count = 0;
    for (struct search search = search_for(pattern, text); find_next(&search);)
        count++;
    return count;
}

/* A ticket from WSL has the signs of both systems, and more of Linux's. */
static void read_system(struct machine *machine, struct paste *paste, statement_list statements,
                        const char *text)
{
    size_t of_linux = count_matches(text, linux_pattern);
    if (count_matches(text, windows_pattern) > of_linux)
        machine->shell = has_match(text, powershell_pattern) ? SHELL_POWERSHELL : SHELL_CMD;
    paste->is_linux = of_linux && !is_windows(machine);
    paste->mentions_container = is_stated(statements, "container");
    machine->is_wsl = paste->is_linux && has_match(text, wsl_pattern);
    machine->is_tegra = has_match(text, jetson_pattern);
    machine->glibc = value_of(statements, "glibc", NULL, paste);
    const char *kernel = value_of(statements, "kernel", NULL, paste);
    machine->kernel =
        kernel ? replace_matches(kernel, "-(?=x86_64$|aarch64$|ppc64le$)", " ") : NULL;
}

/* The GPUs that a tool lists, or whose architecture a program gives. */
static gpu_list listed_gpus(struct paste *paste, statement_list statements)
{
    string_list names = values_of(statements, "gpu", paste);
    const char *number = or_else(value_of(statements, "sm", NULL, paste),
                                 value_of(statements, "capability", NULL, paste));
    long stated = number ? leading_number(replace_all(number, ".", "")) : 0;
    gpu_list gpus = {0};
    EACH (name, names)
        if (gpus.count < MOST_MODELS)
            PUSH(gpus, NEW(struct gpu, name,
                           names.count == 1 && stated ? stated : capability_of_model(name)));
    if (!names.count && stated)
        PUSH(gpus, NEW(struct gpu, "the GPU", stated));
    return gpus;
}

/* The models that are named anywhere, one of each architecture. */
static gpu_list mentioned_gpus(const char *text)
{
    gpu_list gpus = {0};
    for (const struct gpu_model *row = gpu_models; row < gpu_models + gpu_model_count; row++) {
        struct search search = search_for(row->pattern, text);
        const char *name =
            find_next(&search) ? copy_text(text + search.start, search.end - search.start) : NULL;
        if (name && capability_of_model(name) == row->capability)
            PUSH(gpus, NEW(struct gpu, name, row->capability));
    }
    return gpus;
}

/* Someone who names several models may be comparing machines, so then none of them is used. */
static void read_gpus(struct process_group *group, struct paste *paste, statement_list statements,
                      const char *text)
{
    gpu_list gpus = listed_gpus(paste, statements);
    bool is_listed = ANY(gpu, gpus, gpu->capability);
    if (!is_listed && mentioned_gpus(text).count) {
        gpus = mentioned_gpus(text);
        PUSH(paste->unconfirmed, "GPU");
    }
    group->machine->gpu_models = MAP_TO_STRINGS(gpu, gpus, gpu->name);
    if (is_listed || gpus.count == 1)
        group->driver->gpus = FILTER(gpu, gpus, gpu->capability);
}

static void read_driver(struct process_group *group, struct paste *paste, statement_list statements)
{
    const char *api = value_of(statements, "driver_api", "driver", paste);
    group->machine->module_version = value_of(statements, "driver", api ? NULL : "driver", paste);
    group->driver->release = or_else(value_of(statements, "driver_cuda", "driver", paste),
                                     release_of_api_version(leading_number(api)));
    if (api && !is_stated(statements, "driver_cuda") && is_stated(statements, "nvml"))
        group->driver->release = NULL; /* the message may be about another libcuda */
    paste->nvml_works = is_stated(statements, "nvml");
    paste->cuda_works = is_stated(statements, "available");
}

static const struct vendor_row *other_vendor_in(const struct process_group *group,
                                                const struct paste *paste, const char *text)
{
    const struct machine *machine = group->machine;
    if (paste->nvml_works || (capability_of_model(or_else(FIRST(machine->gpu_models), "")) &&
                              !has_string(paste->unconfirmed, "GPU")))
        return NULL;
    for (const struct vendor_row *row = vendor_rows; row < vendor_rows + vendor_row_count; row++) {
        /* Where a person names both makers' GPUs, only a program's words decide. A Mac may only be
         * where they log in from. */
        bool needs_output =
            machine->gpu_models.count ||
            (equal(row->vendor, "Apple") && has_match(paste->output, "\\.so\\.\\d|/home/|\\.dll"));
        if (has_match(needs_output ? paste->output : text, row->pattern))
            return row;
    }
    return NULL;
}

/* The maker that is named first, since an error may list others. */
static const struct vendor_row *mentioned_vendor_in(const struct machine *machine, const char *text)
{
    const struct vendor_row *first = NULL;
    size_t earliest = SIZE_MAX;
    if (machine->gpu_models.count || machine->module_version)
        return NULL;
    for (const struct vendor_row *row = vendor_rows; row < vendor_rows + vendor_row_count; row++) {
        struct search search = search_for(row->mention, text);
        if (!(equal(row->vendor, "Apple") && is_windows(machine)) && find_next(&search) &&
            search.start < earliest) {
            first = row;
            earliest = search.start;
        }
    }
    return first;
}

void read_machine(struct process_group *group, struct paste *paste, statement_list statements,
                  const char *text)
{
    group->machine = NEW(struct machine, 0);
    group->driver = NEW(struct driver_answer, 0);
    read_system(group->machine, paste, statements, text);
    read_driver(group, paste, statements);
    read_gpus(group, paste, statements, text);
    paste->other_vendor = other_vendor_in(group, paste, text);
    paste->mentioned_vendor = mentioned_vendor_in(group->machine, text);
    if (paste->other_vendor) {
        *group->driver = (struct driver_answer){0};
        group->machine->gpu_models.count = 0;
        group->machine->module_version = NULL;
    }
    group->nvcc_in_log = value_of(statements, "nvcc", NULL, paste);
    paste->files = values_of(statements, "file", paste);
    paste->cuda_stated = values_of(statements, "cuda", paste);
    paste->cudnn_stated = values_of(statements, "cudnn", paste);
    /* Only these variables are read, since the others may be secrets. */
    EACH (each, statements) {
        const char *name = map_get(&each->captures, "variable");
        if (name && has_role(name, ROLE_LOADING | ROLE_TUNING)) {
            set_variable(&group->variables, name, map_get(&each->captures, "value"));
            add_unique(&paste->sources, each->row->source);
        }
    }
}
