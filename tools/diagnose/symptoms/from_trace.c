#include "diagnose/symptoms/from_trace.h"

#include "base/map.h"
#include "diagnose/impact/error_match.h"
#include "diagnose/impact/failed_loads.h"
#include "diagnose/quoting.h"
#include "diagnose/symptoms/from_loads.h"
#include "diagnose/symptoms/from_output.h"
#include "diagnose/symptoms/from_packages.h"
#include "knowledge/releases.h"
#include "log/symptoms.h"
#include "query/copies.h"
#include "query/driver_errors.h"
#include "query/gpu.h"
#include "query/process.h"
#include "query/providers.h"

struct examination {
    const struct snapshot *snapshot;
    struct process_group *group;
    struct weighing weighing;
    const struct process_error *heard; /* NULL unless this group's error is why the run failed */
    symptom_list *symptoms;
    struct map failed_files; /* those that a failed load speaks for */
};

static struct symptom *add(struct examination *exam, enum symptom_kind kind,
                           enum impact_level impact, const struct library *file)
{
    return PUSH(*exam->symptoms, NEW(struct symptom, kind, impact, exam->group,
                                     exam->group->machine, file ? file->name : NULL, .file = file));
}

static struct symptom *suspect(struct examination *exam, enum symptom_kind kind,
                               const struct library *file)
{
    struct symptom *symptom = add(exam, kind, exam->weighing.of_quiet_fault, file);
    symptom->may_be_fine = true;
    symptom->copies = comes_with_driver(file->name) ? exam->group->drivers : file->later_copies;
    return symptom;
}

static bool may_have_tried_gpu(const struct process_group *group)
{
    bool is_unwatched = equal(variable_of(group->variables, "CUDATRACE_DRIVER_CALLS"), "0");
    is_unwatched |= ANY(library, group->libraries, library->calls_driver);
    return driver_init(group) || logged_refusal(group) || group->verification.count ||
           runtime_release_in_use(group, false) || (is_unwatched && run_failed(group));
}

static long status_of_driver(const struct process_group *group)
{
    const struct driver_error *logged = logged_refusal(group);
    if (driver_init(group))
        return driver_init(group)->init_status;
    if (logged && logged->call)
        return logged->status;
    return group->driver ? group->driver->status : 0;
}

/* NVIDIA's wheels stay behind when a framework changes its build, and nothing then loads them. */
static bool is_of_wheels_alone(const struct process_group *group)
{
    const struct request *other =
        FIND(request, group->requests,
             request->kind == REQUEST_DLOPEN && !comes_with_driver(request->name) &&
                 !contains(request->name, "-packages/nvidia/"));
    return group->is_audit && group->python && !other;
}

static void add_driver(struct examination *exam, const struct library *driver)
{
    const struct process_group *group = exam->group;
    const struct request *init = driver_init(group);
    const struct runtime refused = runtime_newer_than_driver(group, driver);
    bool is_run = exam->snapshot->source == SOURCE_TRACE;
    struct symptom *symptom = suspect(exam, SYMPTOM_DRIVER, driver);
    symptom->status = status_of_driver(group);
    symptom->caller = refused.file;
    bool counts_idle = (!is_run || group->verification.count) && !is_of_wheels_alone(group);
    symptom->release = or_else(refused.release, runtime_release_in_use(group, counts_idle));
    if (group->machine->has_assumed_driver && counts_idle && !symptom->release) {
        const struct runtime linked = newest_static_runtime(group);
        symptom->release = linked.release;
        symptom->caller = linked.file;
    }
    symptom->may_be_fine = !symptom->status && !refused.release;
    /* Nothing is inferred against a driver that started, unless the run then failed on it. */
    bool has_worked = init && symptom->may_be_fine && !driver->is_stub &&
                      !(is_driver_older_than_runtime(symptom) && run_failed(group));
    if (has_worked || (!symptom->status && map_get(&exam->failed_files, driver->path)))
        symptom->impact = IMPACT_HARMLESS;
    else if (is_run && !refused.release && !may_have_tried_gpu(group) && !driver->is_stub)
        symptom->impact = IMPACT_MINOR;
    else if (!is_run && (group->verification.count || group->machine->has_assumed_driver))
        symptom->impact = IMPACT_MAYBE_FATAL;
    else if (symptom->impact == IMPACT_MAYBE_FATAL &&
             ((init && init->init_status) || logged_refusal(group)))
        symptom->impact = exam->weighing.of_last_failure;
}

static void add_last_lookup(struct examination *exam, const struct library *driver)
{
    const struct request *last = NULL;
    for (size_t i = (size_t)exam->weighing.last_progress; i < exam->group->requests.count; i++)
        if (exam->group->requests.items[i]->kind == REQUEST_SYMBOL)
            last = exam->group->requests.items[i];
    if (!last || !may_be_fatal_miss(last) || !is_driver_library(last->name) ||
        exam->weighing.of_quiet_fault != IMPACT_MAYBE_FATAL)
        return;
    struct symptom *symptom = suspect(exam, SYMPTOM_DRIVER_LOOKUP, driver);
    symptom->request = last;
    symptom->symbol = until(LAST(last->symbols), "@");
    symptom->release = release_of_driver_symbol(symptom->symbol);
}

static bool has_code_for(const struct library *file, const struct gpu *gpu)
{
    return ANY(target, file->device_code, target_runs_on(target, gpu->capability, NULL));
}

/* On a node that is fully described, this is no longer a file that may never be launched. */
static bool has_no_code_at_all(const struct process_group *group, const struct library *file,
                               const struct gpu *gpu)
{
    return group->machine->has_assumed_driver && !is_cuda_library(file->name) &&
           !is_of_wheels_alone(group) &&
           !ANY(own, group->libraries, !is_cuda_library(own->name) && has_code_for(own, gpu));
}

static void add_kernel_file(struct examination *exam, const struct library *file,
                            const struct gpu *gpu)
{
    struct symptom *symptom = suspect(exam, SYMPTOM_DEVICE_CODE, file);
    symptom->gpu = gpu;
    if (has_no_code_at_all(exam->group, file, gpu))
        symptom->impact = IMPACT_MAYBE_FATAL;
    if (exam->group->has_driver_log &&
        !(exam->heard &&
          exam->heard->messages.count)) /* a launch that failed would be in the log */
        symptom->impact = IMPACT_SURVIVED;
}

static void take_driver_error(struct examination *exam, struct symptom *symptom,
                              struct telling telling)
{
    symptom->driver_error = telling.error;
    symptom->status = telling.error->status;
    symptom->suspects = cuda_status(symptom->status)->suspects;
    symptom->is_disguised = telling.is_disguised;
    symptom->error_match = telling.link;
    symptom->may_be_fine = !telling.link && !telling.is_fault;
    symptom->impact = telling.link ? exam->weighing.of_last_failure : IMPACT_SURVIVED;
    symptom->failure = exam->heard && telling.link ? exam->heard->failure : NULL;
    if (symptom->failure)
        symptom->quote = or_else(line_with_status(symptom->failure, symptom->status),
                                 symptom->failure->topic_line);
}

/* It joins the symptoms of its file's device code, which begin at `first`. */
static void add_driver_error(struct examination *exam, size_t first)
{
    struct telling telling = decisive_driver_error(exam->group, exam->heard);
    if (!telling.error)
        return;
    const struct cuda_status *status = cuda_status(telling.error->status);
    const struct library *file = library_at(exam->group, telling.error->by);
    bool has_joined = false;
    for (size_t i = first; status->is_device_code_error && i < exam->symptoms->count; i++) {
        if (exam->symptoms->items[i]->file == file) {
            take_driver_error(exam, exam->symptoms->items[i], telling);
            has_joined = true;
        }
    }
    if (!has_joined)
        take_driver_error(exam, add(exam, SYMPTOM_STATUS, IMPACT_SURVIVED, file), telling);
}

static void add_device_code(struct examination *exam)
{
    gpu_list gpus = gpus_of(exam->group);
    EACH (gpu, gpus) {
        EACH (library, exam->group->libraries)
            if (library->device_code.count && gpu->capability &&
                !keeps_device_code_elsewhere(library->name))
                add_kernel_file(exam, library, gpu);
        EACH (tool, exam->group->tools)
            if (equal(tool->name, "ptxas"))
                suspect(exam, SYMPTOM_DEVICE_CODE, tool)->gpu = gpu;
    }
}

static void add_listing(struct examination *exam, const struct library *file)
{
    bool has_stand_in =
        !exam->group->is_audit && is_gone(file) && file->owners.count &&
        ANY(other, exam->group->libraries, other != file && equal(other->name, file->name));
    if (has_colliding_owners(file) || has_stand_in)
        add(exam, SYMPTOM_PACKAGE_FILE, IMPACT_SURVIVED, file);
    else if (file->state == FILE_OK && differs_from_package_record(file))
        add(exam, SYMPTOM_PACKAGE_FILE, IMPACT_MINOR,
            file); /* people strip or patch a file on purpose */
    else if (exam->group->is_audit && file->owners.count &&
             (is_gone(file) || differs_from_package_record(file)))
        add(exam, SYMPTOM_PACKAGE_FILE, IMPACT_MAYBE_FATAL, file);
}

static void add_cpu_builds(struct examination *exam, const struct python_environment *python)
{
    const struct process_group *group = exam->group;
    bool wastes_gpu = group->machine->gpu_models.count ||
                      (group->driver && group->driver->gpus.count) ||
                      exam->snapshot->assumed_gpus.count || group->machine->has_assumed_driver;
    /* A CPU-only helper beside a framework that has CUDA is usually a choice. */
    wastes_gpu &= !ANY(other, python->frameworks,
                       (other->is_used || group->framework_run) && !other->is_cpu_only);
    EACH (framework, python->frameworks)
        if (framework->is_used && framework->is_cpu_only)
            add(exam, SYMPTOM_CPU_BUILD, wastes_gpu ? IMPACT_SURVIVED : IMPACT_MINOR, NULL)
                ->framework = framework;
}

static bool tried_gpu_backend(const struct process_group *group,
                              const struct backend_family *family)
{
    return loaded_library(group, family->for_gpus) ||
           ANY(request, group->requests,
               matches_any(library_stem(request->name), family->for_gpus));
}

/* A server may find the GPU in one process, and load its backends in another. */
static void add_cpu_backend(struct examination *exam)
{
    const struct process_group *group = exam->group;
    const struct library *backend =
        FIND(library, group->libraries, backend_family_of(library->name));
    if (!backend || exam->snapshot->source != SOURCE_TRACE ||
        loaded_library(group, "libcudart libcublas") ||
        ANY(other, exam->snapshot->groups,
            tried_gpu_backend(other, backend_family_of(backend->name))))
        return;
    if (group->machine->gpu_models.count ||
        ANY(other, exam->snapshot->groups, driver_init(other) && !driver_init(other)->init_status))
        add(exam, SYMPTOM_CPU_BACKEND, IMPACT_SURVIVED, backend);
}

/* The model cannot fail this load, and so only a file that is checked needs it foretold. */
static void add_executable_stacks(struct examination *exam)
{
    const struct process_group *group = exam->group;
    const struct library *program = library_at(group, group->program);
    bool is_all_opened = is_library_name(group->program);
    if (exam->snapshot->source != SOURCE_FILES ||
        compare_versions(group->machine->glibc, "2.41") < 0 ||
        contains(variable_of(group->variables, "GLIBC_TUNABLES"), "execstack=2") ||
        (!is_all_opened && program && program->has_executable_stack))
        return;
    EACH (library, group->libraries)
        if (library->has_executable_stack && (is_all_opened || library->request_index))
            add(exam, SYMPTOM_EXECUTABLE_STACK, IMPACT_MAYBE_FATAL, library);
}

static void add_failed_step(struct examination *exam, const struct verification_step *step)
{
    const struct process_group *group = exam->group;
    const struct cuda_status *status = cuda_status(step->error);
    struct symptom *symptom = add(
        exam, SYMPTOM_STATUS,
        exam->snapshot->source == SOURCE_TRACE ? exam->weighing.of_quiet_fault : IMPACT_MAYBE_FATAL,
        step->library ? library_at(group, step->library) : NULL);
    symptom->step = step;
    symptom->status = step->error;
    symptom->is_disguised = true; /* the step needs next to no memory */
    if (!step->gpu || status->is_driver_wide)
        symptom->subject = DRIVER_SONAME;
    symptom_list messages = symptoms_in_log(or_else(step->detail, ""), NULL);
    if (!step->gpu && !driver_in_use(group) && messages.count &&
        messages.items[0]->kind == SYMPTOM_NOT_FOUND)
        symptom->suspects = (struct suspects){.causes = {CAUSE_NO_DRIVER}};
    else if (step->gpu || !group->driver || step->error != group->driver->status ||
             driver_init(group))
        symptom->suspects =
            status->suspects; /* otherwise the rules have weighed this very status */
    if (messages.count && messages.items[0]->kind == SYMPTOM_WRONG_COMPILER)
        symptom->suspects = messages.items[0]->suspects;
    /* The step before this one has shown that there is a driver. */
    symptom->suspects.first_is_default |= step->gpu && step->error == STATUS_INSUFFICIENT_DRIVER;
}

static void examine(struct examination *exam)
{
    const struct process_group *group = exam->group;
    const struct library *driver = driver_in_use(group);
    size_t first = exam->symptoms->count;
    for (size_t i = 0; i < group->faults.count; i++)
        add_failed_load(exam->group, group->faults.items[i], exam->weighing.of_faults[i],
                        exam->symptoms, &exam->failed_files);
    if (driver && (!group->is_fork || driver_init(group) || ended_badly(group->ending))) {
        add_driver(exam, driver);
        add_last_lookup(exam, driver);
    }
    EACH (library, group->libraries)
        if (is_cuda_library(library->name) && !is_driver_library(library->name) &&
            !map_get(&exam->failed_files, library->path))
            suspect(exam, SYMPTOM_LIBRARY_IN_USE, library);
    EACH (library, group->libraries)
        if (exam->snapshot->pid && library->has_changed && !library->is_unmapped)
            add(exam, SYMPTOM_REPLACED,
                is_cuda_library(library->name) || framework_owning_path(library->path)
                    ? IMPACT_SURVIVED
                    : IMPACT_MINOR,
                library);
    size_t first_of_device_code = exam->symptoms->count;
    add_device_code(exam);
    add_driver_error(exam, first_of_device_code);
    if (latest_variable_of(group, "JAX_PLATFORMS"))
        add(exam, SYMPTOM_SETTING, IMPACT_MINOR, NULL)->may_be_fine = true;
    EACH (library, group->inconsistent_files)
        add_listing(exam, library);
    EACH (library, group->libraries)
        if (!group->is_audit && library->owners.count &&
            (is_cuda_library(library->name) || framework_owning_path(library->path)))
            add_listing(exam, library);
    if (group->python)
        add_cpu_builds(exam, group->python);
    add_cpu_backend(exam);
    add_executable_stacks(exam);
    add_conflicts(exam->group, exam->weighing.of_quiet_fault, exam->symptoms, first);
    EACH (library, group->unchecked)
        add(exam, SYMPTOM_UNCHECKED, IMPACT_SURVIVED, library);
    EACH (step, group->verification)
        if (step->status == STEP_FAILED && step->kind != VERIFY_TOOLCHAIN)
            add_failed_step(exam, step);
    if (group->gap)
        add(exam, SYMPTOM_TRACE_GAP, IMPACT_SURVIVED, NULL)->may_be_fine = true;
}

symptom_list symptoms_of(const struct snapshot *snapshot)
{
    symptom_list symptoms = {0};
    const struct run_errors errors = find_run_errors(snapshot);
    const struct process_group *with_driver =
        FIND(group, snapshot->groups, group->is_audit && driver_cuda_version(group));
    EACH (group, snapshot->groups) {
        group->assumed_gpus = snapshot->assumed_gpus;
        group->assumed_driver =
            group->is_audit && with_driver ? driver_cuda_version(with_driver) : NULL;
        choose_providers(group);
        examine(&(struct examination){snapshot, group, weigh_group(snapshot, group),
                                      cause_in(&errors, group), .symptoms = &symptoms});
    }
    if (snapshot->source == SOURCE_TRACE)
        link_to_failures(&errors, symptoms);
    add_outputs(snapshot, &errors, &symptoms);
    if (snapshot->log)
        add_log(snapshot, &symptoms);
    for (size_t i = 0; i < symptoms.count; i++) {
        symptoms.items[i]->position = i;
        if (symptoms.items[i]->quote)
            limit_quote(snapshot, symptoms.items[i]);
    }
    return symptoms;
}
