/* Describes the machine's processor, GPUs, compilers and packages, as facts and as JSON. */
#include "render/facts.h"

#include "knowledge/variables.h"
#include "knowledge/wheels.h"

#define WIDEST_LIST 100

static const struct inventory *inventory_of(const struct snapshot *snapshot)
{
    static const struct inventory none;
    return snapshot->inventory ? snapshot->inventory : &none;
}

/* From NVML, or else the driver, or else the kernel module. Each has a model. */
static gpu_use_list gpus_known(const struct snapshot *snapshot, const struct process_group *group)
{
    gpu_use_list listed = inventory_of(snapshot)->gpus;
    gpu_use_list gpus = FILTER(use, listed.count ? listed : group->gpu_uses, use->model);
    if (!gpus.count && group->driver)
        EACH (gpu, group->driver->gpus)
            PUSH(gpus, NEW(struct gpu_use, .model = gpu));
    if (!gpus.count)
        EACH (name, group->machine->gpu_models)
            PUSH(gpus, NEW(struct gpu_use, .model = NEW(struct gpu, .name = name)));
    return gpus;
}

static const char *compute_mode_text(const struct gpu_use *gpu)
{
    if (gpu->compute_mode == COMPUTE_MODE_SHARED)
        return "default";
    return gpu->compute_mode == COMPUTE_MODE_PROHIBITED ? "prohibited" : "exclusive";
}

static const char *describe_gpu(const struct gpu_use *gpu)
{
    string_list details = {0};
    if (gpu->model->capability)
        PUSH(details, format("sm_%ld", gpu->model->capability));
    if (gpu->total_megabytes)
        PUSH(details, format("%ld MiB, %s mode", gpu->total_megabytes, compute_mode_text(gpu)));
    return format("%s%s", gpu->model->name,
                  details.count ? format(" (%s)", join(details, ", ")) : "");
}

const char *gpus_text(const struct snapshot *snapshot, const struct process_group *group)
{
    string_list all = MAP_TO_STRINGS(gpu, gpus_known(snapshot, group), describe_gpu(gpu));
    string_list counted = {0};
    EACH (text, all) {
        size_t count = FILTER(other, all, equal(other, text)).count;
        add_unique(&counted, count > 1 ? format("%zu x %s", count, text) : text);
    }
    return join(counted, ", ");
}

static bool is_worth_listing(const struct distribution *package)
{
    return is_asked_for_in_tickets(package->name) ||
           (package->has_libraries &&
            ANY(wanted, package->requirements, is_stack_package(wanted->name)));
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct variable *)left)->name, ((const struct variable *)right)->name);
}

/* Names and versions. conda lists a package a second time, after its dist-info. */
static variable_list packages_of(const struct python_environment *python)
{
    variable_list packages = {0};
    EACH (package, python->distributions)
        if (is_worth_listing(package) && !variable_of(packages, package->name))
            PUSH(packages, NEW(struct variable, package->name, version_with_tag(package)));
    SORT(packages, by_name);
    return packages;
}

static void add_wrapped(fact_list *facts, const char *label, string_list items)
{
    string_list line = {0};
    EACH (item, items) {
        if (line.count && strlen(join(line, ", ")) + strlen(item) > WIDEST_LIST) {
            add_fact(facts, label, join(line, ", "));
            line.count = 0;
        }
        PUSH(line, item);
    }
    add_fact(facts, label, join(line, ", "));
}

void add_inventory(fact_list *facts, const struct snapshot *snapshot)
{
    const struct inventory *inventory = inventory_of(snapshot);
    const struct process_group *group = main_group(snapshot);
    if (inventory->cpu_count)
        add_fact(facts, "cpu",
                 format("%s, %ld processors, %ld MiB of memory", or_else(inventory->cpu, "unknown"),
                        inventory->cpu_count, inventory->memory_megabytes));
    string_list compilers = MAP_TO_STRINGS(
        tool, inventory->compilers, format("%s %s", tool->name, or_else(tool->version, "?")));
    add_fact(facts, "compilers",
             inventory->has_tools && !compilers.count ? "none" : join(compilers, ", "));
    if (!group)
        return;
    if (group->python)
        add_wrapped(facts, "packages",
                    MAP_TO_STRINGS(package, packages_of(group->python),
                                   format("%s %s", package->name, package->value)));
    EACH (variable, group->variables)
        if (variable->value && has_role(variable->name, ROLE_TUNING))
            add_fact(facts, "variable", format("%s=%s", variable->name, variable->value));
}

static json_t *number_or_null(long number)
{
    return number ? json_integer(number) : json_null();
}

json_t *inventory_to_json(const struct snapshot *snapshot)
{
    const struct inventory *inventory = inventory_of(snapshot);
    const struct process_group *group =
        main_group(snapshot) ?: NEW(struct process_group, .machine = NEW(struct machine, 0));
    const struct python_environment *python = group->python ?: NEW(struct python_environment, 0);
    json_t *json = APPEND_OBJECT(NULL, {"os", inventory->os}, {"kernel", group->machine->kernel},
                                 {"glibc", group->machine->glibc}, {"cpu", inventory->cpu},
                                 {"driver", group->machine->module_version},
                                 {"python", or_else(python->full_version, python->version)},
                                 {"prefix", python->prefix});
    json_object_set_new(json, "cpu_count", number_or_null(inventory->cpu_count));
    json_object_set_new(json, "memory_mib", number_or_null(inventory->memory_megabytes));
    json_t *compilers = add_array(json, "compilers"), *packages = add_array(json, "packages"),
           *gpus = add_array(json, "gpus"), *variables = json_object();
    EACH (compiler, inventory->compilers)
        APPEND_OBJECT(compilers, {"name", compiler->name}, {"version", compiler->version},
                      {"path", compiler->path});
    EACH (package, packages_of(python))
        APPEND_OBJECT(packages, {"name", package->name}, {"version", package->value});
    EACH (gpu, gpus_known(snapshot, group)) {
        json_t *object = APPEND_OBJECT(gpus, {"name", gpu->model->name});
        json_object_set_new(object, "capability", number_or_null(gpu->model->capability));
        json_object_set_new(object, "memory_mib", number_or_null(gpu->total_megabytes));
        json_set_text(object, "compute_mode", gpu->total_megabytes ? compute_mode_text(gpu) : NULL);
    }
    EACH (variable, group->variables)
        if (has_role(variable->name, ROLE_LOADING | ROLE_TUNING))
            json_set_text(variables, variable->name, variable->value);
    json_object_set_new(json, "variables", variables);
    json_object_set_new(
        json, "from_text",
        group->paste
            ? json_pack("{s:o, s:o, s:o}", "sources", json_from_strings(group->paste->sources),
                        "unconfirmed", json_from_strings(group->paste->unconfirmed), "other_vendor",
                        json_from_text(
                            group->paste->other_vendor ? group->paste->other_vendor->vendor : NULL))
            : json_null());
    return json;
}
