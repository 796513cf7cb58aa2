/* Install commands, in the package manager of the program's own environment. */
#ifndef DIAGNOSE_INSTALLING_H
#define DIAGNOSE_INSTALLING_H

#include "model/finding.h"

/* `stack` may be NULL. `words` are quoted already. */
const char *pip_command(const struct process_group *group, const char *words) NONNULL_RESULT;
/* Advises installing these CUDA libraries. `cuda` is a release or a major, or NULL if unknown. */
void advise_installing(struct finding *finding, string_list sonames, const char *cuda);
/* `at_least` may be NULL. */
void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least);
void advise_rebuilding(struct finding *finding, const struct library *extension,
                       const char *against);
void advise_installing_compiler(struct finding *finding, const char *cuda);
/* NULL where no package owns the file. */
const char *reinstall_command(const struct process_group *group, const struct package *package);
/* The CUDA major that the rest of the stack was built for, or NULL. */
const char *cuda_in_use(const struct process_group *group, const struct library *requester);

/* "nvidia-nccl-cu13==2.32.3", if a framework requires that wheel and it is not installed. */
const char *missing_requirement_for(const struct process_group *group, const char *soname);

#endif
