/* Messages to symptoms. Each is what a trace would show, without the facts from the disk. */
#ifndef LOG_SYMPTOMS_H
#define LOG_SYMPTOMS_H

#include "model/symptom.h"

/* They get a process group of their own, which has what the log shows of the machine. Where a
 * trace of the run is known, `traced` adds to that; otherwise it is NULL. */
symptom_list symptoms_in_log(const char *log, const struct process_group *traced);

#endif
