/* Putting another build of a framework, or of a package that is built on one, in its place. */
#ifndef FIX_SWITCH_BUILD_H
#define FIX_SWITCH_BUILD_H

#include "fix/choose_build.h"
#include "model/finding.h"

/* With the packages that must change along with it. */
struct fix *switch_build_fix(const struct process_group *group, const struct framework *framework,
                             const struct framework_build *build) NONNULL_RESULT;
/* Holds the framework, and takes the release of each of its stale extensions that is made for it.
 */
struct fix *match_extensions_fix(const struct process_group *group,
                                 const struct framework *framework,
                                 dependency_list stale) NONNULL_RESULT;
/* "torch 2.14.1 for CUDA 12.6" */
const char *build_text(const struct framework_build *build) NONNULL_RESULT;
/* The build that suits this driver and GPU; or says that the tables know none. */
void advise_fitting_build(struct finding *finding, const struct framework *framework);
/* Its build for the CUDA of a neighbour that pins NVIDIA's wheels. False if there is none. */
bool advise_build_for_shared_cuda(struct finding *finding, const struct framework *framework);
/* As advise_fitting_build, in one command, for each framework in use whose CUDA the driver cannot
 * run. False if there is none. */
bool advise_builds_for_driver(struct finding *finding);
/* For an extension that does not match the framework of that title, whatever it declares. */
void advise_rebuilding(struct finding *finding, const struct library *extension,
                       const char *against);

#endif
