/* What a package declares that it needs: pip's METADATA, and conda's record. */
#ifndef SYSTEM_PACKAGES_PARSE_REQUIREMENTS_H
#define SYSTEM_PACKAGES_PARSE_REQUIREMENTS_H

#include "model/python.h"

/* What markers ask about. A requirement that depends on something unknown is left out. */
struct platform {
    const char *python_version, *machine;
    bool skips_extras; /* the caller has no use for what only an extra requires */
};

requirement_list parse_pip_requirements(struct bytes text, struct platform platform);
requirement_list parse_conda_requirements(struct bytes text);

#endif
