/* A Python environment: its frameworks, what its packages declare, and what manages it. */
#pragma once

#include "base/text.h"

#define MOST_DEPENDENCIES 5000 /* the requirements of all packages together */
#define MOST_DISTRIBUTIONS 1000
#define MOST_REQUIREMENTS 500 /* of one of them */

enum package_manager { MANAGER_UNKNOWN, MANAGER_PIP, MANAGER_CONDA, MANAGER_DPKG, MANAGER_RPM };

static inline bool is_pip_or_conda(enum package_manager manager)
{
    return manager == MANAGER_PIP || manager == MANAGER_CONDA;
}

struct framework {
    const char *title, *package, *version;
    enum package_manager manager;
    const char *cuda, *cudnn;
    bool is_used;
    bool lacks_cuda_backend; /* it has no file or package for CUDA, or records a build without it */
    string_list missing_plugin_packages; /* parts of its CUDA plug-in that are not installed */
    string_list missing_requirements; /* NVIDIA wheels that it pins, and that are not installed */
};

typedef LIST(struct framework) framework_list;

/* If one of its CUDA plug-in's packages is missing, the framework is CPU-only too. */
static inline bool is_cpu_only(const struct framework *framework)
{
    return framework->lacks_cuda_backend || framework->missing_plugin_packages.count;
}

/* A Requires-Dist line whose marker holds here, or one of conda's depends. */
struct requirement {
    const char *name, *specifier;
    const char *extras;      /* the extras that it asks of that package, with commas */
    const char *under_extra; /* it counts only where this extra was asked for */
    bool is_constraint;      /* the package need not be installed */
};
typedef LIST(struct requirement) requirement_list;

enum distribution_origin {
    ORIGIN_UNKNOWN,
    ORIGIN_INDEX,        /* a wheel for any Linux */
    ORIGIN_SOURCE,       /* a wheel for one machine */
    ORIGIN_URL,          /* a file, URL or directory that the user named */
    ORIGIN_CONDA,        /* the dist-info that a conda package brings */
    ORIGIN_CONDA_RECORD, /* from conda-meta, whose names are not pip's */
};

/* An installed package. Only those are kept that have to do with the GPU, or with a conflict. */
struct distribution {
    const char *name, *version; /* the name is in lower case, with "-" */
    const char *root;           /* its site-packages or prefix */
    const char *build_tag;      /* "cu124", also where only its version.py has it */
    enum distribution_origin origin;
    string_list modules; /* its directories in site-packages */
    bool has_libraries;
    bool is_in_project_file; /* the project asks for it by name */
    requirement_list requirements;
};

/* A requirement, together with the package that has it and the one that is installed for it. */
struct dependency {
    const struct distribution *by; /* NULL for the program itself */
    const char *name, *specifier, *extras;
    bool is_optional; /* it is under an extra for CUDA, which the user may not have asked for */
    const char *tolerance; /* the versions that `by` works with, which an extra pins too tightly */
    const struct distribution *installed;
};
typedef LIST(const struct dependency) dependency_list;

enum installer {
    INSTALLER_UNKNOWN, /* in an older snapshot, where `kind` tells */
    INSTALLER_PIP,
    INSTALLER_UV,
    INSTALLER_ENSUREPIP,
    INSTALLER_OTHER_PIP, /* that of the Python which made the venv */
};
enum project_kind { PROJECT_NONE, PROJECT_UV, PROJECT_POETRY, PROJECT_PIXI };

enum environment_kind {
    ENVIRONMENT_UNKNOWN,
    ENVIRONMENT_VENV,
    ENVIRONMENT_UV, /* a venv that uv made */
    ENVIRONMENT_CONDA,
    ENVIRONMENT_SYSTEM,
};

struct python_environment {
    enum environment_kind kind;
    const char *prefix, *interpreter, *conda_command;
    const char *version;      /* "3.11" */
    const char *full_version; /* "3.11.2" */
    string_list sites;
    bool is_externally_managed; /* pip refuses to install there, unless told to */
    framework_list frameworks;
    LIST(struct distribution) distributions; /* in the order of the import path */
    dependency_list *dependencies;           /* the cache of dependencies_in; never stored */

    enum installer installer;
    const char *installer_command;  /* uv, or the Python that has the other pip */
    enum project_kind project_kind; /* whose lock file undoes what an installer alone does */
    const char *project, *project_command;
};

/* The name as pip compares it: "foo-bar" for "Foo_bar[x]>=1". */
const char *normal_package_name(const char *text) NONNULL_RESULT;
/* "2.6.0+cu124". */
const char *version_with_tag(const struct distribution *distribution) NONNULL_RESULT;
bool is_conda_record(const struct distribution *distribution);
/* `is_conda` looks among conda's records, and not pip's. `python` may be NULL. */
const struct distribution *distribution_named(const struct python_environment *python,
                                              const char *name, bool is_conda);
/* The dependencies of all packages, package by package. `python` may be NULL. */
dependency_list dependencies_in(struct python_environment *python);
/* A version outside the tolerance is installed. */
bool has_wrong_version(const struct dependency *dependency);
/* As pip takes it: "cuda-toolkit[cudart]==13.0.2". */
const char *specification_of(const struct dependency *dependency) NONNULL_RESULT;
