/* A fault counts if the error points at it: it names the file, the module or the package, or passed
 * through them. Environments have many faults that do no harm, so one that the error does not point
 * at counts only if it is in the very package whose import failed, and nothing else was found. */
#include "query/audit.h"

#include "base/pattern.h"
#include "knowledge/frameworks.h"
#include "knowledge/libraries.h"
#include "knowledge/python_modules.h"
#include "knowledge/wheels.h"
#include "query/copies.h"
#include "query/packages.h"

#include <errno.h>

const struct distribution *distribution_of_frame(const struct process_group *group,
                                                 const struct frame *frame)
{
    if (!group->python || !frame || frame->kind == FRAME_RUNTIME)
        return NULL;
    if (is_compiled(frame))
        return distribution_with_module(group->python, frame->package);
    const char *path = path_of_frame(group, frame);
    const struct distribution *package = distribution_with_file(group->python, path);
    /* A project may be installed as editable, and a --target directory may be below the script. */
    bool is_users = frame->kind == FRAME_PROGRAM &&
                    !(package && package->root && is_inside(path, package->root) &&
                      package->origin != ORIGIN_UNKNOWN);
    return is_users ? NULL : package;
}

bool uses_gpu_stack(const struct distribution *package)
{
    return package && (is_gpu_package(package->name) ||
                       ANY(module, package->modules,
                           known_module(module) && known_module(module)->is_for_gpu) ||
                       ANY(each, package->requirements, is_gpu_package(each->name)));
}

static bool lacks_gpu_name(const struct failure *failure)
{
    return failure->lookup && has_match(failure->lookup->name, "(?i)gpu|cuda");
}

static bool involves_gpu_stack(const struct process_group *group, const struct audit *audit)
{
    const struct failure *failure = audit->failure;
    const struct failed_lookup *lookup = module_sought(group->python, failure);
    const struct known_module *sought = lookup ? known_module(lookup->module) : NULL;
    return failure->involves_gpu || failure->topic >= TOPIC_GPU || group->framework_run ||
           (sought && sought->is_for_gpu) || lacks_gpu_name(failure) ||
           group->python->script_imports.count ||
           ANY(package, audit->involved, uses_gpu_stack(package)) || uses_gpu_stack(audit->named) ||
           ANY(request, group->requests,
               framework_owning_path(request->name) || is_driver_library(request->name)) ||
           ANY(library, group->libraries, is_cuda_library(library->name));
}

static bool is_named(const struct audit *audit, const struct distribution *package)
{
    const struct failed_lookup *lookup = audit->failure->lookup;
    const char *message = message_of(audit->failure);
    if (lookup)
        return ANY(module, package->modules, is_in_module(lookup->module, module));
    return names_package(message, package->name) ||
           ANY(module, package->modules, names_package(message, module));
}

/* Under `python -m`, a package's first frame is at module level too, and is no import. */
static bool was_importing_package(const struct process_group *group, const struct failure *failure)
{
    bool has_caller = false;
    EACH (frame, failure->frames) {
        if (has_caller && equal(frame->function, MODULE_LEVEL) &&
            (frame->package || distribution_of_frame(group, frame)))
            return true;
        has_caller |= frame->kind != FRAME_RUNTIME || equal(frame->function, "_get_module_details");
    }
    return !failure->frames.count && failure->importing.count; /* a bundle may lack the frames */
}

static struct audit *new_audit(const struct process_group *group, const struct failure *failure)
{
    const struct python_environment *python = group->python;
    struct audit *audit = NEW(struct audit, failure, .frame = raising_frame(failure));
    audit->raiser = distribution_of_frame(group, audit->frame);
    audit->is_in_source_tree = audit->raiser && audit->raiser->origin == ORIGIN_URL &&
                               audit->frame->kind != FRAME_PACKAGE &&
                               !is_inside(path_of_frame(group, audit->frame), audit->raiser->root);
    EACH (frame, failure->frames) {
        const struct distribution *package = distribution_of_frame(group, frame);
        if (package && !CONTAINS(audit->involved, package))
            PUSH(audit->involved, package);
    }
    /* conda's record of a package has the requirements that count. */
    EACH (package, python->distributions)
        if (!CONTAINS(audit->involved, package) &&
            (is_conda_record(package) || !failure->frames.count) &&
            ANY(module, package->modules,
                has_string(failure->importing, module) ||
                    ANY(other, audit->involved, has_string(other->modules, module))))
            PUSH(audit->involved, package);
    const struct failed_lookup *lookup = module_sought(python, failure) ?: python->failed_use;
    audit->named = lookup ? distribution_with_module(python, lookup->module)
                          : FIND(package, python->distributions,
                                 package != audit->raiser && !is_conda_record(package) &&
                                     is_named(audit, package));
    audit->is_import_failure =
        was_importing_package(group, failure) ||
        (audit->raiser && matches_any(failure->type, "ImportError ModuleNotFoundError") &&
         (!failure->lookup || failure->lookup->is_literal));
    return audit;
}

static bool is_part_of_raiser(const struct audit *audit, const struct distribution *package)
{
    return audit->raiser &&
           (package == audit->raiser ||
            (is_conda_record(package) &&
             ANY(module, package->modules, has_string(audit->raiser->modules, module))));
}

static bool is_cut_short(const struct library *file)
{
    return !has_colliding_owners(file) && file->size < file->owners.items[0]->listed_size / 2;
}

static bool is_of_package(const struct library *file, const struct distribution *package)
{
    const char *module = module_of_file(site_packages_of(file->path), file->path);
    return package &&
           (ANY(owner, file->owners, equal(normal_package_name(owner->name), package->name)) ||
            ANY(own, package->modules, is_in_module(module, own)));
}

/* People patch files on purpose, so another size counts only with a further sign. */
static bool points_at_file(const struct process_group *group, const struct audit *audit,
                           const struct library *file)
{
    const struct failure *failure = audit->failure;
    const struct failed_lookup *lookup = failure->lookup;
    const char *top = or_else(site_packages_of(file->path), file->owners.items[0]->root),
               *module = module_of_file(top, file->path);
    if (equal(file->name, "METADATA"))
        return has_match(message_of(failure), "(?i)version|metadata");
    if (!module) /* the source directory of an editable install */
        return lookup && is_module_of_package(lookup->module,
                                              normal_package_name(file->owners.items[0]->name));
    if (has_colliding_owners(file))
        return lookup && ((audit->raiser && is_in_module(lookup->module, module)) ||
                          (lacks_gpu_name(failure) && is_in_module(module, lookup->module)));
    if (is_gone(file))
        return contains(message_of(failure), file->path + strlen(top)) ||
               (lookup && (is_in_module(lookup->module, module) ||
                           equal(module, format("%s.%s", lookup->module, lookup->name))));
    if (lookup && equal(lookup->module, module))
        return is_cut_short(file) || (audit->raiser && !lookup->is_circular);
    return audit->frame && equal(path_of_frame(group, audit->frame), file->path) &&
           (is_cut_short(file) || matches_any(failure->type, "SyntaxError IndentationError"));
}

static const struct library *numpy1_extension(const struct process_group *group,
                                              const struct audit *audit)
{
    const char *message = message_of(audit->failure);
    bool is_about_abi = has_match(audit->failure->full_text, numpy_abi_pattern),
         is_about_numpy = has_match(message, numpy_word_pattern);
    const struct library *found = NULL;
    EACH (file, group->python->numpy1_extensions) {
        if (is_of_package(file, audit->raiser) &&
            (is_about_abi || is_about_numpy ||
             (audit->is_import_failure && !audit->failure->lookup)))
            return file;
        if (is_about_abi ||
            (is_about_numpy && ANY(each, audit->involved, is_of_package(file, each))))
            found = file;
    }
    return found;
}

/* Wrong input causes errors in any package, so one that is raised during a call must be about
 * versions, or about a name that the package's own code asks for. */
static bool points_at_pin(const struct audit *audit, const struct dependency *need)
{
    const struct failure *failure = audit->failure;
    const char *message = message_of(failure);
    bool is_about_interface =
        audit->is_import_failure || has_match(message, version_word_pattern) ||
        (has_match(message, change_word_pattern) && is_part_of_raiser(audit, need->installed)) ||
        (audit->raiser && failure->lookup && failure->lookup->is_literal) || audit->api_mismatch;
    return is_about_interface &&
           (need->installed == audit->named || is_named(audit, need->installed) ||
            contains(message, need->installed->version) ||
            (!failure->lookup && CONTAINS(audit->involved, need->installed)) ||
            is_part_of_raiser(audit, need->installed));
}

/* A package may check at run time what it requires only under an extra, or does not declare. A
 * version with a tag names one build of many, which is on no default index. */
static const struct dependency *pin_in_error(const struct process_group *group,
                                             const struct audit *audit)
{
    const char *message = message_of(audit->failure);
    if (!audit->raiser || !has_match(message, "(?i)requir|need|must|install|upgrade"))
        return NULL;
    string_list wanted = requirements_stated_in(message);
    EACH (each, audit->raiser->requirements)
        if (each->under_extra && each->specifier && !contains(each->specifier, "+") &&
            names_package(message, each->name) && has_match(message, version_word_pattern))
            PUSH(wanted, format("%s%s", each->name, each->specifier));
    EACH (text, wanted) {
        const char *specification = replace_all(text, " ", "");
        const struct dependency *need = dependency_on(group, audit->raiser, specification, false);
        if (has_wrong_version(need) && need->installed != audit->raiser &&
            !library_packaged_as(need->name))
            return need;
    }
    return NULL;
}

static void find_fault_by_elimination(const struct process_group *group, struct audit *audit)
{
    const struct failure *failure = audit->failure;
    if (failure->topic >= TOPIC_GPU || !audit->raiser)
        return;
    bool names_other = audit->named && audit->named != audit->raiser;
    if (audit->is_import_failure || (failure->lookup && failure->lookup->is_literal))
        audit->damaged_file =
            FIND(file, group->python->damaged_files,
                 (is_gone(file) || is_cut_short(file) || has_colliding_owners(file)) &&
                     !equal(file->name, "METADATA") &&
                     is_of_package(file, names_other ? audit->named : audit->raiser));
    if (!audit->damaged_file && !failure->lookup && !names_other &&
        ((audit->is_import_failure && has_match(failure->type, mismatch_type_pattern)) ||
         failure->has_unknown_keyword))
        audit->broken_pin = FIND(need, dependencies_in(group->python),
                                 is_part_of_raiser(audit, need->by) && !need->is_optional &&
                                     has_wrong_version(need) && !library_packaged_as(need->name));
    audit->is_by_elimination = audit->damaged_file || audit->broken_pin;
}

static const char *absent_program(const struct process_group *group, const struct audit *audit)
{
    const struct request *exec =
        FIND(each, group->requests,
             each->kind == REQUEST_EXEC && each->exec_errno == ENOENT &&
                 contains(message_of(audit->failure), format("'%s'", each->name)));
    return exec && audit->raiser ? exec->name : NULL;
}

/* PYTHONHOME replaces the directories of the standard library and of the packages. */
static const char *refused_variable(const struct process_group *group, const struct audit *audit)
{
    const struct failed_lookup *lookup = audit->failure->lookup;
    const char *home = first_variable_of(group->variables, "PYTHONHOME");
    const struct module_copy *copy =
        lookup ? FIRST(copies_of_module(group->python, lookup->module)) : NULL;
    bool hides_module = home && !equal(collapse_path(home), group->python->prefix) && copy &&
                        !lookup->name && !copy->is_namespace && equal(copy->name, lookup->module);
    return hides_module ? "PYTHONHOME" : group->python->refused_variable;
}

/* An installer writes a package's record last. */
static const struct module_copy *half_installed(const struct process_group *group,
                                                const struct audit *audit)
{
    const struct failed_lookup *lookup = audit->failure->lookup;
    const struct module_copy *copy = lookup && !lookup->name && lookup->is_literal
                                         ? FIRST(copies_of_module(group->python, lookup->module))
                                         : NULL;
    return copy && copy->source == PATH_SITE && !copy->package && !copy->is_namespace &&
                   audit->frame && is_inside(path_of_frame(group, audit->frame), copy->path)
               ? copy
               : NULL;
}

static void find_faults_in_files(const struct process_group *group, struct audit *audit)
{
    const struct python_environment *python = group->python;
    const struct failed_lookup *lookup = audit->failure->lookup;
    find_absent_module(python, audit);
    audit->meant_python =
        meant_python(group, audit,
                     audit->absent_module ||
                         (lookup && !lookup->name && is_module_absent(python, lookup->module)));
    const struct distribution *const suspects[] = {audit->named, audit->raiser};
    EACH_ROW (package, suspects) {
        if (!*package || !(audit->is_import_failure || lookup))
            continue;
        if (python->version && (*package)->python_version &&
            !equal((*package)->python_version, python->version))
            audit->for_other_python = *package;
        if ((*package)->other_platform)
            audit->for_other_platform = *package;
    }
    audit->half_installed = half_installed(group, audit);
    audit->absent_program = absent_program(group, audit);
    audit->refused_variable = refused_variable(group, audit);
    audit->damaged_file =
        FIND(file, python->damaged_files, file->owners.count && points_at_file(group, audit, file));
    audit->numpy1_extension = numpy1_extension(group, audit);
}

const struct audit *audit_of_failure(const struct process_group *group,
                                     const struct failure *failure, bool may_eliminate)
{
    if (group->python && group->python->refused_variable && !failure->is_python)
        return NEW(struct audit, failure, .refused_variable = group->python->refused_variable);
    if (!group->python || !(failure->is_python || failure->importing.count) ||
        failure->source > ERROR_SOURCE_FILE || failure->topic == TOPIC_CUDA)
        return NULL;
    if (failure->source == ERROR_SOURCE_FILE && !group->python->skipped_import)
        return NULL;
    struct audit *audit = new_audit(group, failure);
    if (group->python->is_audited)
        find_faults_in_files(group, audit);
    audit->api_mismatch = api_mismatch(group, audit);
    audit->broken_pin = FIND(need, dependencies_in(group->python),
                             CONTAINS(audit->involved, need->by) && has_wrong_version(need) &&
                                 !library_packaged_as(need->name) && points_at_pin(audit, need));
    audit->broken_pin = audit->broken_pin ?: pin_in_error(group, audit);
    struct audit apart_from_mismatch = *audit; /* a damaged package lacks names too */
    apart_from_mismatch.api_mismatch = NULL;
    if (may_eliminate && !has_found_fault(&apart_from_mismatch))
        find_fault_by_elimination(group, audit);
    audit->shadowing = shadowing_behind_error(group, audit);
    bool has_gpu_elsewhere = audit->meant_python && audit->meant_python->has_gpu_packages;
    return has_gpu_elsewhere || involves_gpu_stack(group, audit) ? audit : NULL;
}

bool has_found_fault(const struct audit *audit)
{
    return audit->meant_python || audit->for_other_python || audit->shadowing ||
           audit->absent_module || audit->damaged_file || audit->numpy1_extension ||
           audit->broken_pin || audit->api_mismatch || audit->for_other_platform ||
           audit->absent_program || audit->refused_variable || audit->half_installed;
}
