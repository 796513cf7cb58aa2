/* Parses what a package requires, from pip's METADATA or from its file in conda-meta. */
#pragma once

#include "model/python.h"

/* The values for PEP 508's markers. A requirement that depends on an unknown one is left out. */
struct platform {
    const char *python_version, *machine;
    bool skips_extras; /* the caller has no use for what only an extra requires */
};

requirement_list parse_pip_requirements(struct bytes text, struct platform platform);
requirement_list parse_conda_requirements(struct bytes text);
