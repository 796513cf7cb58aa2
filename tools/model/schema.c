/* One table for each struct of the snapshot lists its members, their types and their keys. The
 * functions at the end walk those tables to write and read JSON. */
#include "model/schema.h"

#include "base/map.h"

#include <sys/param.h>

#define DEEPEST_NESTING 8
/* Diagnosis compares each library, and each fault, with every other in its list. */
#define MOST_LIBRARIES 20000
#define MOST_FAULTS 10000
/* No real number comes near, and arithmetic on one that is no larger cannot overflow. */
#define LARGEST_NUMBER (1L << 53)

enum field_type {
    TEXT,     /* const char * */
    NUMBER,   /* long */
    FLAG,     /* bool */
    CHOICE,   /* an enum, stored by name */
    TEXTS,    /* string_list */
    EMBEDDED, /* a struct */
    POINTER,  /* a pointer to a struct */
    RECORDS,  /* a list of structs */
};

struct field {
    const char *name;
    enum field_type type;
    size_t offset;
    bool is_required;
    bool (*applies)(const void *record); /* NULL means always */
    const void *detail;                  /* a choice's names, or a record's layout_function */
};

struct layout {
    size_t size;
    void (*migrate)(const json_t *json, void *record); /* may be NULL */
    const struct field *fields;
};
typedef struct layout layout_function(void);

typedef LIST(char) any_list; /* all lists are laid out alike */

// clang-format off
/* Defines a function for a field's `applies`. */
#define CONDITION(name, type, test) \
    static bool name(const void *pointer) { const struct type *type = pointer; return test; }
CONDITION(is_dlopen, request, request->kind == REQUEST_DLOPEN)
CONDITION(is_init, request, request->kind == REQUEST_INIT)
CONDITION(is_exec, request, request->kind == REQUEST_EXEC)
CONDITION(is_named_by_variable, library, library->rule == SEARCH_TOOL_VARIABLE)
CONDITION(has_changed, library, library->has_changed)
CONDITION(has_bad_state, library, library->state != FILE_OK)
CONDITION(has_no_file_problem, library, library->state == FILE_OK && !library->has_changed)
CONDITION(has_no_providers, fault, !fault->providers.count)

/* A row has a type, a member and, if the type needs one, a `detail`. STORED_AS is for a member
 * whose key is not its name. A row with _IF is read and written only if `applies` holds, which may
 * look at the members of earlier rows. */
#define ROW(key, required, condition, type, member, ...) \
    {key, type, offsetof(owner, member), .is_required = required, condition, __VA_ARGS__}
#define STORED_IF(applies, key, ...) ROW(key, false, applies, __VA_ARGS__)
#define STORED_AS(key, ...) STORED_IF(NULL, key, __VA_ARGS__)
#define FIELD_IF(applies, type, member, ...) STORED_IF(applies, #member, type, member, __VA_ARGS__)
#define FIELD(...) FIELD_IF(NULL, __VA_ARGS__)
#define REQUIRED(type, member, ...) ROW(#member, true, NULL, type, member, __VA_ARGS__)
/* Defines NAME_layout() for struct NAME. It is a function so that `owner` has a scope. */
#define MIGRATED_LAYOUT(name, migrate, ...) \
    static struct layout name##_layout(void) { \
        typedef struct name owner; \
        static const struct field fields[] = {__VA_ARGS__, {0}}; \
        return (struct layout){sizeof(owner), migrate, fields}; \
    }
#define LAYOUT(name, ...) MIGRATED_LAYOUT(name, NULL, __VA_ARGS__)

LAYOUT(variable, REQUIRED(TEXT, name), FIELD(TEXT, value))
LAYOUT(override, REQUIRED(TEXT, name), FIELD(TEXT, original), REQUIRED(TEXT, by))
LAYOUT(environment_module, REQUIRED(TEXT, name), FIELD(FLAG, is_loaded), FIELD(TEXTS, prerequisites),
    FIELD(RECORDS, additions, variable_layout), FIELD(RECORDS, settings, variable_layout), FIELD(TEXTS, directories))
LAYOUT(ending, FIELD(CHOICE, kind, ending_names), FIELD(NUMBER, number))
LAYOUT(package, REQUIRED(CHOICE, manager, manager_names), REQUIRED(TEXT, name),
    FIELD(TEXT, version), FIELD(TEXT, root), FIELD(TEXT, listed_hash), FIELD(NUMBER, listed_size))
MIGRATED_LAYOUT(library, migrate_library, REQUIRED(TEXT, name), REQUIRED(TEXT, path),
    FIELD(TEXT, soname), FIELD(TEXT, version), FIELD(TEXT, build_id), FIELD(TEXT, needed_by),
    FIELD(CHOICE, rule, search_rule_names), STORED_IF(is_named_by_variable, "rule", TEXT, variable),
    FIELD(NUMBER, entry), FIELD(CHOICE, state, file_state_names), FIELD(NUMBER, size),
    STORED_AS("load", NUMBER, request_index), FIELD(RECORDS, owners, package_layout),
    FIELD(TEXTS, needs), FIELD(TEXTS, device_code), FIELD(TEXTS, ptx), FIELD(TEXT, driver_release),
    FIELD(TEXT, static_runtime), FIELD(FLAG, compiles_only_ptx),
    FIELD(TEXTS, compat_branches), FIELD(FLAG, has_no_kernels),
    FIELD(TEXT, real_path), STORED_AS("closed_path", TEXT, denied_path),
    STORED_AS("near_miss", CHOICE, miss_reason, miss_reason_names), FIELD(FLAG, is_stub),
    FIELD(FLAG, has_changed), FIELD(FLAG, calls_driver), FIELD(FLAG, wraps_dlopen),
    FIELD(FLAG, can_make_context),
    FIELD(FLAG, has_executable_stack), FIELD(FLAG, uses_static_tls),
    FIELD(FLAG, is_on_noexec_mount), FIELD(CHOICE, symbol_check, symbol_check_names),
    STORED_AS("is_compat", FLAG, links_to_compat), FIELD(FLAG, is_replaceable),
    FIELD(FLAG, is_configured), FIELD(FLAG, has_failed), FIELD(FLAG, is_unmapped),
    STORED_IF(has_bad_state, "detail", TEXT, detail),
    STORED_IF(has_changed, "detail", CHOICE, change, file_change_names),
    STORED_IF(has_no_file_problem, "detail", TEXT, unchecked_reason),
    STORED_AS("rivals", RECORDS, later_copies, library_layout))
LAYOUT(link_symbol, REQUIRED(TEXT, name), FIELD(TEXTS, defined_in), FIELD(TEXTS, other_version_in))
LAYOUT(toolchain, FIELD(RECORDS, parts, library_layout), FIELD(RECORDS, symbols, link_symbol_layout),
    FIELD(FLAG, has_failed_build_system), FIELD(TEXT, cmake_directory), FIELD(FLAG, has_cached_architectures))
LAYOUT(step, REQUIRED(CHOICE, rule, search_rule_names), FIELD(TEXT, path), FIELD(NUMBER, entry),
    FIELD(CHOICE, state, file_state_names))
LAYOUT(request, FIELD(CHOICE, kind, request_kind_names), FIELD(CHOICE, outcome, outcome_names),
    REQUIRED(TEXT, name), FIELD(TEXT, by), FIELD(TEXT, path), FIELD(TEXT, error),
    STORED_AS("folder", TEXT, directory), STORED_IF(is_dlopen, "setting", TEXT, later_library_path),
    STORED_IF(is_dlopen, "number", NUMBER, dlopen_flags),
    STORED_IF(is_init, "setting", TEXT, visible_devices),
    STORED_IF(is_init, "number", NUMBER, init_status),
    STORED_IF(is_exec, "setting", TEXT, exec_search_path),
    STORED_IF(is_exec, "number", NUMBER, exec_errno), FIELD(TEXTS, symbols),
    FIELD(RECORDS, steps, step_layout), FIELD(FLAG, is_inherited),
    FIELD(FLAG, is_in_other_namespace), FIELD(FLAG, never_returned), FIELD(TEXTS, skipped_symbols),
    FIELD(NUMBER, skipped_symbol_count))
LAYOUT(provider, REQUIRED(TEXT, name), FIELD(TEXT, nearest), FIELD(NUMBER, clues),
    FIELD(FLAG, is_out_of_scope), FIELD(FLAG, was_reused), FIELD(POINTER, found, library_layout),
    FIELD(RECORDS, copies, library_layout), FIELD(RECORDS, steps, step_layout))
LAYOUT(fault, FIELD(CHOICE, kind, fault_kind_names), STORED_AS("load", NUMBER, request_index),
    FIELD(TEXT, symbol), FIELD(TEXT, version), FIELD(NUMBER, symbol_count),
    FIELD(TEXTS, also_missing), FIELD(FLAG, is_direct), FIELD(FLAG, is_lazy),
    FIELD(FLAG, is_in_cuda_user), FIELD(FLAG, is_in_kernel_file), FIELD(FLAG, was_run_later),
    REQUIRED(POINTER, requester, library_layout), FIELD(RECORDS, dependencies, library_layout),
    FIELD(RECORDS, providers, provider_layout), FIELD_IF(has_no_providers, TEXT, name),
    FIELD_IF(has_no_providers, TEXT, nearest),
    FIELD_IF(has_no_providers, FLAG, provider_is_out_of_scope),
    FIELD_IF(has_no_providers, FLAG, provider_was_reused),
    FIELD_IF(has_no_providers, POINTER, found, library_layout),
    FIELD_IF(has_no_providers, RECORDS, copies, library_layout),
    FIELD_IF(has_no_providers, RECORDS, steps, step_layout))
MIGRATED_LAYOUT(framework, migrate_framework, REQUIRED(TEXT, title), REQUIRED(TEXT, package),
    FIELD(TEXT, version), FIELD(CHOICE, manager, manager_names), FIELD(TEXT, cuda),
    FIELD(TEXT, cudnn), FIELD(FLAG, lacks_cuda_backend), FIELD(TEXTS, missing_plugin_packages),
    FIELD(FLAG, is_used), FIELD(TEXTS, missing_requirements))
LAYOUT(requirement, REQUIRED(TEXT, name), FIELD(TEXT, specifier), FIELD(TEXT, extras),
    FIELD(TEXT, under_extra), FIELD(FLAG, is_constraint))
LAYOUT(declaration, FIELD(TEXT, file), FIELD(TEXT, specifier), FIELD(NUMBER, line),
    FIELD(CHOICE, place, declared_in_names), FIELD(TEXT, section))
MIGRATED_LAYOUT(distribution, migrate_distribution, REQUIRED(TEXT, name), REQUIRED(TEXT, version), FIELD(TEXT, root),
    FIELD(TEXT, build_tag), FIELD(CHOICE, origin, origin_names), FIELD(TEXTS, modules),
    FIELD(FLAG, has_libraries), FIELD(RECORDS, declarations, declaration_layout),
    FIELD(TEXTS, cuda_majors), FIELD(TEXT, built_on), FIELD(TEXT, brought_by),
    FIELD(RECORDS, requirements, requirement_layout), FIELD(NUMBER, installed_at),
    FIELD(TEXT, python_version), FIELD(TEXT, replaced_version), FIELD(TEXT, replaced_by),
    FIELD(TEXT, other_platform), FIELD(TEXT, newest_python), FIELD(TEXTS, other_builds))
LAYOUT(failed_lookup, REQUIRED(TEXT, module), FIELD(TEXT, name), FIELD(FLAG, is_literal),
    FIELD(FLAG, is_circular))
LAYOUT(module_copy, REQUIRED(TEXT, name), REQUIRED(TEXT, path),
    FIELD(CHOICE, source, path_source_names), FIELD(TEXT, package), FIELD(TEXT, version),
    FIELD(FLAG, is_namespace), FIELD(FLAG, has_missing_name))
LAYOUT(other_python, FIELD(CHOICE, relation, python_relation_names), REQUIRED(TEXT, prefix),
    FIELD(TEXT, version), FIELD(TEXT, interpreter), REQUIRED(POINTER, module, module_copy_layout),
    FIELD(FLAG, has_gpu_packages))
LAYOUT(installed_package, REQUIRED(TEXT, name), REQUIRED(TEXT, version),
    FIELD(CHOICE, manager, manager_names), FIELD(TEXT, build), FIELD(FLAG, is_from_url),
    FIELD(NUMBER, installed_at))
MIGRATED_LAYOUT(python_environment, migrate_python_environment, FIELD(CHOICE, kind, environment_names),
    FIELD(TEXT, prefix), FIELD(TEXT, interpreter), FIELD(TEXT, conda_command), FIELD(TEXTS, sites),
    FIELD(FLAG, is_externally_managed), FIELD(RECORDS, frameworks, framework_layout),
    FIELD(TEXT, version), FIELD(TEXT, full_version),
    FIELD(RECORDS, distributions, distribution_layout), FIELD(CHOICE, installer, installer_names),
    FIELD(TEXT, installer_command), FIELD(CHOICE, project_kind, project_names),
    FIELD(TEXT, project), FIELD(TEXT, project_command), FIELD(TEXTS, project_indexes),
    FIELD(FLAG, has_uv_table), FIELD(FLAG, has_uv_overrides), FIELD(RECORDS, modules, module_copy_layout),
    FIELD(RECORDS, others, other_python_layout), FIELD(CHOICE, start, python_start_names),
    FIELD(TEXTS, script_imports), FIELD(FLAG, is_audited),
    FIELD(POINTER, failed_use, failed_lookup_layout), FIELD(TEXT, refused_variable),
    FIELD(TEXT, skipped_import), FIELD(RECORDS, installed, installed_package_layout),
    FIELD(RECORDS, damaged_files, library_layout), FIELD(RECORDS, numpy1_extensions, library_layout))
LAYOUT(external_link, REQUIRED(TEXT, name), REQUIRED(TEXT, by), FIELD(TEXT, symbol),
    FIELD(TEXT, inside), FIELD(TEXT, flaw), FIELD(TEXT, absolute_path),
    FIELD(TEXTS, absolute_directories), FIELD(TEXTS, relative_directories),
    FIELD(FLAG, is_loaded_by_python))
LAYOUT(highest_need, FIELD(TEXT, name), FIELD(TEXT, by))
LAYOUT(artifact, FIELD(CHOICE, kind, artifact_kind_names), REQUIRED(TEXT, path),
    FIELD(TEXT, processor), FIELD(TEXTS, files), FIELD(RECORDS, links, external_link_layout),
    FIELD(EMBEDDED, glibc, highest_need_layout), FIELD(EMBEDDED, driver_function, highest_need_layout),
    FIELD(TEXT, tagged_glibc), FIELD(RECORDS, requirements, requirement_layout),
    FIELD(TEXTS, processors), FIELD(TEXT, tagged_processor))
LAYOUT(gpu, REQUIRED(TEXT, name), FIELD(NUMBER, capability))
LAYOUT(machine, FIELD(TEXT, glibc), FIELD(TEXT, kernel), FIELD(CHOICE, container, container_names),
    FIELD(CHOICE, system_installer, system_installer_names), FIELD(TEXT, module_version),
    FIELD(TEXT, link_root), FIELD(FLAG, is_wsl), FIELD(FLAG, is_tegra),
    FIELD(FLAG, has_nvidia_card), FIELD(FLAG, is_root_without_sudo), FIELD(FLAG, is_image),
    FIELD(FLAG, has_assumed_driver), FIELD(TEXTS, gpu_models),
    STORED_AS("closed_devices", TEXTS, device_errors), FIELD(TEXTS, toolkits),
    FIELD(NUMBER, open_gpu_count), FIELD(NUMBER, closed_gpu_count), FIELD(TEXT, service),
    FIELD(FLAG, has_private_dev),
    FIELD(TEXTS, interfaces), FIELD(TEXT, processor), FIELD(TEXT, conda_command),
    FIELD(TEXT, launcher), FIELD(FLAG, is_service), FIELD(FLAG, is_user_service), FIELD(FLAG, is_under_sudo))
LAYOUT(driver_answer, FIELD(NUMBER, status), FIELD(TEXT, release), FIELD(RECORDS, gpus, gpu_layout))
LAYOUT(gpu_process, FIELD(NUMBER, pid), FIELD(NUMBER, megabytes), FIELD(TEXT, name))
LAYOUT(gpu_use, FIELD(NUMBER, index), STORED_AS("place", NUMBER, visible_number),
    FIELD(NUMBER, total_megabytes), FIELD(NUMBER, free_megabytes), FIELD(NUMBER, compute_mode),
    FIELD(FLAG, uses_mig),
    STORED_AS("holders", RECORDS, processes, gpu_process_layout), FIELD(POINTER, model, gpu_layout))
LAYOUT(inventory, FIELD(TEXT, os), FIELD(TEXT, cpu), FIELD(NUMBER, cpu_count),
    FIELD(NUMBER, memory_megabytes), FIELD(FLAG, has_tools),
    FIELD(RECORDS, compilers, library_layout), FIELD(RECORDS, gpus, gpu_use_layout))
LAYOUT(framework_run, REQUIRED(TEXT, title), REQUIRED(TEXT, package), FIELD(TEXT, version),
    FIELD(CHOICE, device, device_names), FIELD(TEXT, condition), FIELD(NUMBER, seconds_allowed),
    FIELD(FLAG, is_import))
LAYOUT(driver_error, FIELD(NUMBER, status), FIELD(TEXT, call), FIELD(TEXT, kernel), FIELD(TEXT, by),
    FIELD(TEXT, reason), FIELD(NUMBER, count), FIELD(FLAG, has_later_load))
LAYOUT(frame, FIELD(CHOICE, kind, frame_kind_names), REQUIRED(TEXT, file), FIELD(TEXT, function),
    FIELD(NUMBER, line), FIELD(TEXT, package))
LAYOUT(failure, REQUIRED(TEXT, text), FIELD(TEXT, type), STORED_AS("passage", TEXT, full_text),
    STORED_AS("clue", TEXT, topic_line), FIELD(NUMBER, child_status),
    FIELD(CHOICE, topic, topic_names), FIELD(TEXT, library), FIELD(TEXTS, importing),
    STORED_AS("touches_stack", FLAG, involves_gpu), FIELD(CHOICE, source, error_source_names),
    FIELD(TEXT, file), FIELD(NUMBER, line), FIELD(FLAG, may_follow_fault),
    FIELD(RECORDS, frames, frame_layout), FIELD(TEXT, root_cause), FIELD(FLAG, is_python),
    FIELD(POINTER, lookup, failed_lookup_layout), FIELD(FLAG, has_unknown_keyword),
    FIELD(FLAG, is_from_worker))
LAYOUT(verification_step, ROW("step", true, NULL, CHOICE, kind, verification_names),
    FIELD(TEXT, detail), FIELD(TEXT, library), FIELD(CHOICE, status, step_status_names),
    FIELD(NUMBER, gpu), FIELD(NUMBER, error), FIELD(NUMBER, microseconds))
MIGRATED_LAYOUT(proof, migrate_proof, FIELD(TEXT, code), FIELD(TEXT, library),
    FIELD(RECORDS, proposed, variable_layout), FIELD(RECORDS, changes, variable_layout),
    FIELD(CHOICE, level, proof_names), FIELD(TEXT, detail),
    FIELD(CHOICE, outcome, proof_outcome_names))
LAYOUT(member, FIELD(TEXT, host), FIELD(NUMBER, pid), FIELD(NUMBER, rank))
LAYOUT(undefined_symbol, REQUIRED(TEXT, symbol), FIELD(TEXT, version), FIELD(TEXT, needed_by))
LAYOUT(context, FIELD(NUMBER, gpu), FIELD(TEXT, device_file))
LAYOUT(native_frame, FIELD(TEXT, file), FIELD(TEXT, function), FIELD(NUMBER, offset))
LAYOUT(thread_stack, FIELD(NUMBER, pid), FIELD(NUMBER, thread), FIELD(TEXT, name),
    FIELD(RECORDS, frames, native_frame_layout))
LAYOUT(symbol_capture, REQUIRED(TEXT, library), REQUIRED(TEXT, captured_by),
    REQUIRED(TEXT, earlier_load), FIELD(TEXTS, symbols), FIELD(NUMBER, count),
    FIELD(FLAG, loads_without_it), FIELD(FLAG, loads_in_other_order))
LAYOUT(crash, FIELD(NUMBER, signal), FIELD(NUMBER, thread),
    FIELD(RECORDS, frames, native_frame_layout), FIELD(TEXT, load),
    FIELD(FLAG, was_replayed), FIELD(POINTER, capture, symbol_capture_layout))
LAYOUT(wait, FIELD(CHOICE, kind, wait_names), FIELD(TEXT, subject), FIELD(NUMBER, other_pid),
    FIELD(NUMBER, absent_rank), FIELD(NUMBER, seconds), FIELD(FLAG, is_inferred))
LAYOUT(process_group, FIELD(RECORDS, members, member_layout), FIELD(TEXT, program),
    FIELD(TEXT, script), STORED_AS("folder", TEXT, directory),
    FIELD(EMBEDDED, ending, ending_layout), FIELD(EMBEDDED, run_ending, ending_layout),
    FIELD(RECORDS, variables, variable_layout), FIELD(RECORDS, later_variables, variable_layout),
    FIELD(RECORDS, overrides, override_layout), FIELD(TEXT, activation_script), FIELD(TEXT, missing_python),
    FIELD(NUMBER, address_limit), FIELD(CHOICE, gap, gap_names), FIELD(FLAG, is_secure),
    FIELD(FLAG, is_fork), FIELD(FLAG, is_first), STORED_AS("is_unread", FLAG, files_not_inspected),
    FIELD(FLAG, is_audit), STORED_AS("assumed_folders", TEXTS, assumed_directories),
    FIELD(RECORDS, libraries, library_layout), FIELD(RECORDS, tools, library_layout),
    FIELD(RECORDS, drivers, library_layout),
    STORED_AS("packaged", RECORDS, inconsistent_files, library_layout),
    FIELD(RECORDS, unchecked, library_layout), FIELD(RECORDS, requests, request_layout),
    FIELD(RECORDS, faults, fault_layout),
    STORED_AS("unbound", RECORDS, undefined_symbols, undefined_symbol_layout),
    FIELD(POINTER, python, python_environment_layout), FIELD(POINTER, toolchain, toolchain_layout),
    REQUIRED(POINTER, machine, machine_layout), FIELD(POINTER, driver, driver_answer_layout),
    FIELD(RECORDS, verification, verification_step_layout), FIELD(RECORDS, proofs, proof_layout),
    FIELD(TEXT, output), FIELD(TEXT, redirected_output), FIELD(FLAG, lacks_end_of_output),
    STORED_AS("went_on_after_output", FLAG, continued_after_output), FIELD(FLAG, is_excerpt),
    FIELD(POINTER, failure, failure_layout), FIELD(NUMBER, end_order),
    STORED_AS("hears_driver", FLAG, has_driver_log),
    FIELD(RECORDS, driver_errors, driver_error_layout), FIELD(RECORDS, gpu_uses, gpu_use_layout),
    FIELD(NUMBER, framework_run), FIELD(FLAG, lacks_device_code),
    FIELD(FLAG, is_mapping_gpu), FIELD(RECORDS, contexts, context_layout),
    FIELD(FLAG, watches_contexts), FIELD(TEXT, unwritable_jit_cache),
    FIELD(POINTER, crash, crash_layout), FIELD(POINTER, wait, wait_layout),
    FIELD(RECORDS, threads, thread_stack_layout), FIELD(POINTER, artifact, artifact_layout),
    FIELD(RECORDS, modules, environment_module_layout))
LAYOUT(untraced_program, REQUIRED(TEXT, path), FIELD(CHOICE, reason, untraced_reason_names),
    FIELD(FLAG, is_first), FIELD(FLAG, has_cuda_code), FIELD(FLAG, can_run_commands),
    FIELD(FLAG, has_traced_child), FIELD(FLAG, has_cuda_in_child))
LAYOUT(change, FIELD(CHOICE, kind, change_kind_names), REQUIRED(TEXT, name), FIELD(TEXT, from),
    FIELD(TEXT, to), FIELD(POINTER, before, installed_package_layout),
    FIELD(POINTER, now, installed_package_layout), FIELD(FLAG, has_no_way_back))
LAYOUT(history, FIELD(NUMBER, worked_at), FIELD(NUMBER, run_at),
    STORED_AS("differences", RECORDS, changes, change_layout), FIELD(NUMBER, left_out))
LAYOUT(experiment, STORED_AS("tried", TEXTS, changes), FIELD(CHOICE, outcome, rerun_outcome_names),
    FIELD(TEXT, error), FIELD(TEXT, error_type))
LAYOUT(search_log, REQUIRED(TEXT, conclusion), FIELD(RECORDS, experiments, experiment_layout),
    FIELD(TEXTS, not_tried), FIELD(TEXTS, private_packages))
MIGRATED_LAYOUT(snapshot, migrate_snapshot, FIELD(CHOICE, source, source_names),
    FIELD(NUMBER, trace_size), FIELD(RECORDS, assumed_gpus, gpu_layout),
    FIELD(CHOICE, proved_to, proof_names),
    STORED_AS("stacks", RECORDS, groups, process_group_layout), FIELD(TEXTS, limits),
    FIELD(TEXT, blind_spot), FIELD(RECORDS, untraced, untraced_program_layout), FIELD(TEXT, log),
    FIELD(FLAG, has_failed), FIELD(EMBEDDED, ending, ending_layout),
    FIELD(POINTER, inventory, inventory_layout), FIELD(POINTER, history, history_layout),
    FIELD(POINTER, search, search_log_layout), FIELD(FLAG, had_warning), FIELD(FLAG, requires_gpu),
    FIELD(RECORDS, framework_runs, framework_run_layout), FIELD(TEXT, image), FIELD(NUMBER, pid))
// clang-format on

static json_t *record_to_json(const void *record, layout_function *layout);

static json_t *field_to_json(const void *value, const struct field *field)
{
    const any_list *list = value;
    switch (field->type) {
    case TEXT:
        return *(const char *const *)value ? json_from_text(*(const char *const *)value) : NULL;
    case NUMBER:
        return *(const long *)value ? json_integer(*(const long *)value) : NULL;
    case FLAG:
        return *(const bool *)value ? json_true() : NULL;
    case CHOICE: /* json_string(NULL) is NULL */
        return json_string(name_of_value(field->detail, *(const unsigned *)value));
    case EMBEDDED:
        return record_to_json(value, field->detail);
    case POINTER:
        return *(void *const *)value ? record_to_json(*(void *const *)value, field->detail) : NULL;
    default:
        break;
    }
    json_t *array = list->count ? json_array() : NULL;
    EACH (item, *list)
        json_array_append_new(array, field->type == TEXTS ? json_from_text(item)
                                                          : record_to_json(item, field->detail));
    return array;
}

static json_t *record_to_json(const void *record, layout_function *layout)
{
    json_t *object = json_object();
    for (const struct field *field = layout().fields; field->name; field++) {
        if (field->applies && !field->applies(record))
            continue;
        json_t *value = field_to_json((const char *)record + field->offset, field);
        if (value)
            json_object_set_new_nocheck(object, field->name, value);
    }
    return object;
}

json_t *snapshot_to_json(const struct snapshot *snapshot)
{
    return record_to_json(snapshot, snapshot_layout);
}

json_t *group_to_json(const struct process_group *group)
{
    return record_to_json(group, process_group_layout);
}

json_t *thread_to_json(const struct thread_stack *thread)
{
    return record_to_json(thread, thread_stack_layout);
}

json_t *wait_to_json(const struct wait *wait)
{
    return record_to_json(wait, wait_layout);
}

struct reader {
    struct map strings;
    const char *error;
    int depth;
};

static bool read_record(struct reader *reader, const json_t *json, void *record,
                        layout_function *layout);

/* Reads a struct, or without a layout a string. Returns NULL if the JSON is not one. */
static void *read_item(struct reader *reader, const json_t *json, layout_function *layout)
{
    if (!layout)
        return (void *)map_intern(&reader->strings, text_of_json(json));
    void *record = arena_allocate(layout().size);
    return read_record(reader, json, record, layout) ? record : NULL;
}

static bool read_list(struct reader *reader, const json_t *json, any_list *list,
                      layout_function *layout)
{
    static const struct {
        layout_function *layout;
        size_t most;
    } limits[] = {{library_layout, MOST_LIBRARIES},
                  {fault_layout, MOST_FAULTS},
                  {change_layout, MOST_FAULTS},
                  {distribution_layout, MOST_DISTRIBUTIONS},
                  {requirement_layout, MOST_REQUIREMENTS}};
    __auto_type limit = FIND_ROW(row, limits, row->layout == layout);
    if (limit && json_array_size(json) > limit->most) {
        reader->error = format("%zu (past the limit on that list)", limit->most + 1);
        return false;
    }
    for (size_t i = 0; i < json_array_size(json); i++) {
        void *item = read_item(reader, json_array_get(json, i), layout);
        if (!item)
            return false;
        PUSH(*list, item);
    }
    return json_is_array(json);
}

static bool read_field(struct reader *reader, const json_t *json, void *value,
                       const struct field *field)
{
    switch (field->type) {
    case NUMBER:
        *(long *)value = MAX(-LARGEST_NUMBER, MIN(json_integer_value(json), LARGEST_NUMBER));
        return json_is_integer(json);
    case FLAG:
        *(bool *)value = json_is_true(json);
        return json_is_boolean(json);
    case CHOICE:
        *(unsigned *)value = value_of_name(field->detail, json_string_value(json));
        return json_is_string(json);
    case EMBEDDED:
        return read_record(reader, json, value, field->detail);
    case TEXT:
    case POINTER:
        return (*(void **)value = read_item(reader, json, field->detail)) != NULL;
    default:
        return read_list(reader, json, value, field->detail);
    }
}

static bool read_record(struct reader *reader, const json_t *json, void *record,
                        layout_function *layout)
{
    if (!json_is_object(json) || ++reader->depth > DEEPEST_NESTING)
        return false;
    for (const struct field *field = layout().fields; field->name; field++) {
        if (field->applies && !field->applies(record))
            continue;
        const json_t *value = json_object_get(json, field->name);
        bool is_absent = !value || json_is_null(value);
        if (is_absent ? field->is_required
                      : !read_field(reader, value, (char *)record + field->offset, field)) {
            reader->error =
                reader->error ? format("%s.%s", field->name, reader->error) : field->name;
            return false;
        }
    }
    reader->depth--;
    if (layout().migrate)
        layout().migrate(json, record);
    return true;
}

struct thread_stack *thread_from_json(const json_t *json)
{
    return read_item(&(struct reader){0}, json, thread_stack_layout);
}

struct wait *wait_from_json(const json_t *json)
{
    return read_item(&(struct reader){0}, json, wait_layout);
}

struct snapshot *snapshot_from_json(const json_t *json, const char **error)
{
    struct reader reader = {0};
    struct snapshot *snapshot = read_item(&reader, json, snapshot_layout);
    *error = or_else(reader.error, "snapshot");
    if (!snapshot)
        return NULL;
    *error = "stacks";
    if (snapshot->framework_runs.count && !snapshot->groups.count)
        return NULL;
    *error = "stacks.faults.load";
    EACH (group, snapshot->groups)
        EACH (fault, group->faults)
            if ((size_t)fault->request_index >= group->requests.count)
                return NULL;
    return snapshot;
}
