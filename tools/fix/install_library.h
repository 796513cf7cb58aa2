/* Which packages bring a library that is absent. */
#ifndef FIX_INSTALL_LIBRARY_H
#define FIX_INSTALL_LIBRARY_H

#include "knowledge/libraries.h"
#include "model/finding.h"

struct fix *package_fix(enum package_action action, enum package_manager manager,
                        const char *prefix, string_list specifications) NONNULL_RESULT;
/* Advises installing these CUDA libraries. `cuda` is a release or a major, or NULL if unknown. */
void advise_installing(struct finding *finding, string_list sonames, const char *cuda);
/* The lists of packages are for Debian's family, and for the others. */
void advise_system_package(struct finding *finding, const char *of_debian, const char *of_others,
                           const char *what);
/* Into a new conda prefix. */
struct fix *new_prefix_fix(string_list packages) NONNULL_RESULT;

struct release_range release_wanted_by(string_list sonames);
/* The only release that fits, or the major that the rest of the stack has; NULL if neither tells.
 */
const char *release_to_install(struct release_range wanted, const char *in_use);
/* The CUDA major that the rest of the stack was built for, or NULL. */
const char *cuda_of_stack(const struct process_group *group);
/* The same, unless the file that asks shows its own. */
const char *cuda_in_use(const struct process_group *group, const struct library *requester);

#endif
