/* Turns known messages into symptoms: what a trace would show, without the facts from the disk. */
#pragma once

#include "model/symptom.h"

/* `group` has what is known of the machine that wrote the log; it may be NULL. */
symptom_list symptoms_in_log(const char *log, struct process_group *group);
/* For what the group's own processes printed. `output` may be NULL. */
symptom_list symptoms_in_output(const char *output, struct process_group *group);
/* True for a symptom whose message healthy programs print too. */
bool is_routine_message(const struct symptom *symptom);
/* Replaces each "{name}" by that capture, and drops a [part] that names a missing capture. */
const char *filled(const char *text, const struct map *captures);
