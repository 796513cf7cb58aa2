/* The names that the model's enum values have in reports and in stored JSON. Each list is in the
 * order of its enum, and ends with NULL. A value that means "none" may have the empty name. */
#ifndef MODEL_NAMES_H
#define MODEL_NAMES_H

#include "model/snapshot.h"

extern const char *const ending_names[],
    *const request_kind_names[],
        *const outcome_names[],
            *const step_status_names[],
                *const proof_names[],
                    *const source_names[],
                        *const device_names[],
                            *const file_state_names[],
                                *const fault_kind_names[],
                                    *const proof_outcome_names[],
                                        *const gap_names[],
                                            *const topic_names[],
                                                *const error_source_names[],
                                                    *const untraced_reason_names[],
                                                        *const origin_names[],
                                                            *const installer_names[],
                                                                *const project_names[],
                                                                    *const miss_reason_names[],
                                                                        *const file_change_names[],
                                                                            *const symbol_check_names[],
                                                                                *const manager_names[],
                                                                                    *const environment_names[],
                                                                                        *const container_names[],
                                                                                            *const system_installer_names
                                                                                                [],
                                                                                                    *const verification_names
                                                                                                        [],
                                                                                                            *const search_rule_names
                                                                                                                [];

/* Returns NULL in place of the empty name. */
const char *name_of_value(const char *const *names, unsigned value);
/* A name that is not in the list gives the value named "unknown", or else 0. */
unsigned value_of_name(const char *const *names, const char *name);
/* "runpath", or for a tool "PATH" or "CC". NULL if no search leads to the file. */
const char *rule_name(const struct library *library);

#endif
