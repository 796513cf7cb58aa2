/* Which packages to install, in the manager of the program's own environment. */
#ifndef DIAGNOSE_INSTALLING_H
#define DIAGNOSE_INSTALLING_H

#include "knowledge/libraries.h"
#include "model/finding.h"

struct remedy *with_packages(enum package_action action, const char *manager, const char *prefix,
                             string_list specifications) NONNULL_RESULT;
/* Advises installing these CUDA libraries. `cuda` is a release or a major, or NULL if unknown. */
void advise_installing(struct finding *finding, string_list sonames, const char *cuda);
/* `at_least` may be NULL. */
void advise_upgrading(struct finding *finding, const struct library *library, const char *at_least);
void advise_installing_compiler(struct finding *finding, const char *cuda);
/* These are all one package's, and none is met. */
void advise_restoring(struct finding *finding, need_list unmet);
/* NULL where no package owns the file, or no index is known to have that build. */
struct remedy *reinstalling(const struct process_group *group, const struct library *file,
                            const struct package *package);
/* "torch==2.6.0", which keeps an installer from changing it or its pins. */
const char *holding(const struct framework *framework) NONNULL_RESULT;

struct release_range release_wanted_by(string_list sonames);
/* The only release that fits, or the major that the rest of the stack has; NULL if neither tells.
 */
const char *release_to_install(struct release_range wanted, const char *in_use);
/* The CUDA major that the rest of the stack was built for, or NULL. */
const char *cuda_in_use(const struct process_group *group, const struct library *requester);

#endif
