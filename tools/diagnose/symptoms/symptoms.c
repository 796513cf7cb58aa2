#include "diagnose/symptoms/symptoms.h"

#include "diagnose/hidden_output.h"
#include "diagnose/impact/impact.h"
#include "diagnose/symptoms/sources.h"
#include "query/derived_fields.h"
#include "query/gpu.h"

static symptom_list symptoms_of_groups(const struct snapshot *snapshot)
{
    symptom_list symptoms = {0};
    const struct run_errors errors = find_run_errors(snapshot);
    const struct process_group *with_driver =
        FIND(group, snapshot->groups, group->is_audit && driver_cuda_version(group));
    EACH (group, snapshot->groups) {
        group->assumed_gpus = snapshot->assumed_gpus;
        group->assumed_driver =
            group->is_audit && with_driver ? driver_cuda_version(with_driver) : NULL;
        group->has_passed_error_on = has_passed_error_on(snapshot, &errors, group);
        derive_fields(group);
        add_group_symptoms(snapshot, group, fatal_error_of(&errors, group), &symptoms);
    }
    if (snapshot->source == SOURCE_TRACE)
        match_symptoms_to_errors(&errors, symptoms);
    EACH (group, snapshot->groups) {
        add_activity(snapshot, &errors, group, &symptoms);
        add_slow_and_wrong(snapshot, group, &symptoms);
    }
    add_package_faults(snapshot, &errors, &symptoms);
    add_output_symptoms(snapshot, &errors, &symptoms);
    reassign_compiler_errors(snapshot, &errors, &symptoms);
    if (snapshot->log)
        add_log_symptoms(snapshot, &symptoms);
    add_unexplained_python_errors(snapshot, &errors, &symptoms);
    return symptoms;
}

symptom_list symptoms_of(const struct snapshot *snapshot)
{
    symptom_list symptoms =
        paste_of(snapshot) ? symptoms_of_paste(snapshot) : symptoms_of_groups(snapshot);
    size_t position = 0;
    EACH (symptom, symptoms) {
        symptom->position = position++;
        set_impact(symptom);
        if (symptom->quote)
            limit_quote(snapshot, symptom);
    }
    return symptoms;
}
