/* What issue templates ask for. */
#include "render/environment.h"

#include "knowledge/variables.h"
#include "knowledge/wheels.h"

#define WIDEST_LIST 100

void add_typed_fact(fact_list *facts, enum fact_kind kind, const char *label, const char *text)
{
    if (text && *text)
        PUSH(*facts, NEW(struct fact, label, text, kind));
}

static const struct inventory *inventory_of(const struct snapshot *snapshot)
{
    static const struct inventory none;
    return snapshot->inventory ? snapshot->inventory : &none;
}

gpu_use_list gpus_known(const struct snapshot *snapshot, const struct process_group *group)
{
    gpu_use_list gpus = {0}, uses = inventory_of(snapshot)->gpus.count
                                        ? inventory_of(snapshot)->gpus
                                        : group->gpu_uses;
    EACH (use, uses)
        if (use->model)
            PUSH(gpus, use);
    if (!gpus.count && group->driver)
        EACH (gpu, group->driver->gpus)
            PUSH(gpus, NEW(struct gpu_use, .model = gpu));
    if (!gpus.count)
        EACH (name, group->machine->gpu_models)
            PUSH(gpus, NEW(struct gpu_use, .model = NEW(struct gpu, .name = name)));
    return gpus;
}

const char *compute_mode_text(const struct gpu_use *gpu)
{
    if (gpu->compute_mode == COMPUTE_MODE_SHARED)
        return "default";
    return gpu->compute_mode == COMPUTE_MODE_PROHIBITED ? "prohibited" : "exclusive";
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
    for (size_t i = 0; python && i < python->distributions.count; i++) {
        const struct distribution *package = python->distributions.items[i];
        if (is_worth_listing(package) && !variable_of(packages, package->name))
            PUSH(packages, NEW(struct variable, package->name, version_with_tag(package)));
    }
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

fact_list environment_of(const struct report *report)
{
    fact_list facts = {0};
    const struct inventory *inventory = inventory_of(report->snapshot);
    const struct process_group *group = main_group(report->snapshot);
    string_list compilers = {0}, names = {0};
    if (inventory->cpu_count)
        add_fact(&facts, "cpu",
                 format("%s, %ld processors, %ld MiB of memory", or_else(inventory->cpu, "unknown"),
                        inventory->cpu_count, inventory->memory_megabytes));
    EACH (compiler, inventory->compilers)
        PUSH(compilers, format("%s %s", compiler->name, or_else(compiler->version, "?")));
    add_fact(&facts, "compilers",
             inventory->has_tools && !compilers.count ? "none" : join(compilers, ", "));
    variable_list packages = packages_of(group ? group->python : NULL);
    EACH (package, packages)
        PUSH(names, format("%s %s", package->name, package->value));
    add_wrapped(&facts, "packages", names);
    for (size_t i = 0; group && i < group->variables.count; i++) {
        const struct variable *variable = group->variables.items[i];
        if (variable->value && has_role(variable->name, ROLE_TUNING))
            add_fact(&facts, "variable", format("%s=%s", variable->name, variable->value));
    }
    return facts;
}

static json_t *number_or_null(long number)
{
    return number ? json_integer(number) : json_null();
}

static void add_lists(json_t *json, const struct snapshot *snapshot,
                      const struct process_group *group)
{
    json_t *compilers = json_array(), *packages = json_array(), *gpus = json_array(),
           *variables = json_object();
    EACH (compiler, inventory_of(snapshot)->compilers)
        json_array_append_new(compilers,
                              json_pack("{s:o, s:o, s:o}", "name", json_from_text(compiler->name),
                                        "version", json_from_text(compiler->version), "path",
                                        json_from_text(compiler->path)));
    variable_list installed = packages_of(group->python);
    EACH (package, installed)
        json_array_append_new(packages,
                              json_pack("{s:o, s:o}", "name", json_from_text(package->name),
                                        "version", json_from_text(package->value)));
    gpu_use_list known = gpus_known(snapshot, group);
    EACH (gpu, known)
        json_array_append_new(
            gpus, json_pack("{s:o, s:o, s:o, s:o}", "name", json_from_text(gpu->model->name),
                            "capability", number_or_null(gpu->model->capability), "memory_mib",
                            number_or_null(gpu->total_megabytes), "compute_mode",
                            json_from_text(gpu->total_megabytes ? compute_mode_text(gpu) : NULL)));
    EACH (variable, group->variables)
        if (has_role(variable->name, ROLE_LOADING | ROLE_TUNING))
            json_set_text(variables, variable->name, variable->value);
    json_object_set_new(json, "compilers", compilers);
    json_object_set_new(json, "packages", packages);
    json_object_set_new(json, "gpus", gpus);
    json_object_set_new(json, "variables", variables);
}

json_t *environment_to_json(const struct snapshot *snapshot)
{
    const struct inventory *inventory = inventory_of(snapshot);
    const struct process_group *group =
        main_group(snapshot) ?: NEW(struct process_group, .machine = NEW(struct machine, 0));
    const struct python_environment *python = group->python ?: NEW(struct python_environment, 0);
    const char *const texts[][2] = {{"os", inventory->os},
                                    {"kernel", group->machine->kernel},
                                    {"glibc", group->machine->glibc},
                                    {"cpu", inventory->cpu},
                                    {"driver", group->machine->module_version},
                                    {"python", or_else(python->full_version, python->version)},
                                    {"prefix", python->prefix}};
    json_t *json = json_object();
    EACH_ROW (text, texts)
        json_set_text(json, (*text)[0], (*text)[1]);
    json_object_set_new(json, "cpu_count", number_or_null(inventory->cpu_count));
    json_object_set_new(json, "memory_mib", number_or_null(inventory->memory_megabytes));
    add_lists(json, snapshot, group);
    return json;
}
