/* A Python environment: its frameworks, what its packages declare, and what manages it. */
#pragma once

#include "base/text.h"
#include "knowledge/python_modules.h"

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

/* The first three are places that the project's manager edits. */
enum declared_in { DECLARED_IN_PROJECT, DECLARED_IN_GROUP, DECLARED_IN_EXTRA, DECLARED_ELSEWHERE };

/* A line of one of the user's own files that asks for a package, or bounds its version. */
struct declaration {
    const char *file, *specifier;
    long line;
    enum declared_in place;
    const char *section; /* the name of the group, the extra or pixi's feature */
};
typedef LIST(struct declaration) declaration_list;

/* An installed package. Only those are kept that have to do with the GPU, with a conflict, or with
 * the run's error, or that bound the version of a package in a conflict. */
struct distribution {
    const char *name, *version; /* the name is in lower case, with "-" */
    const char *root;           /* its site-packages or prefix */
    const char *build_tag;      /* "cu124", also where only its version.py has it */
    enum distribution_origin origin;
    string_list modules; /* its directories in site-packages; "google.protobuf" in a namespace */
    long installed_at;   /* in microseconds since 1970 */
    const char *python_version; /* "3.11", if its extensions are for that Python alone */
    const char *newest_python;  /* the newest that its classifiers list, if it is in the error */
    const char *other_platform; /* its wheel's platform, if that is not this machine's */
    /* If pip has installed over a conda package: conda's version, and pip's name for it. `version`
     * is then pip's too. */
    const char *replaced_version, *replaced_by;
    bool has_libraries;
    /* If it has no library for the installed release of a framework: the releases that it has. */
    string_list other_builds;
    declaration_list declarations;
    requirement_list requirements;

    /* From its libraries. These are read only under `check`, and for a run that has a fault. */
    string_list cuda_majors; /* of the CUDA libraries that it links to, and does not bring */
    const char *built_on;    /* the title of the framework whose C++ interface it uses */
    const char *brought_by;  /* a package that pins its own torch, and needs this one */
};

typedef LIST(const struct distribution) distribution_list;

/* Any installed package, with only what it takes to notice that it has changed, and to go back. */
struct installed_package {
    const char *name, *version;
    enum package_manager manager;
    const char *build; /* conda's build string */
    bool is_from_url;  /* or from a file or a directory, so no index need have it */
    long installed_at; /* in microseconds since 1970 */
};
typedef LIST(struct installed_package) installed_list;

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
    INSTALLER_OTHER_PIP, /* that of the Python which made the venv puts a pip there first */
};
enum project_kind { PROJECT_NONE, PROJECT_UV, PROJECT_POETRY, PROJECT_PIXI };

enum environment_kind {
    ENVIRONMENT_UNKNOWN,
    ENVIRONMENT_VENV,
    ENVIRONMENT_UV, /* a venv that uv made */
    ENVIRONMENT_CONDA,
    ENVIRONMENT_SYSTEM,
};

/* What puts a directory on the import path. */
enum path_source {
    PATH_SITE,
    PATH_SCRIPT_DIRECTORY, /* or the working directory, where there is no script */
    PATH_PYTHONPATH,
    PATH_STANDARD_LIBRARY,
    PATH_USER_SITE,
    PATH_PTH_FILE, /* as an editable install writes one */
};

struct path_entry {
    enum path_source source;
    const char *directory;
    const char *records;     /* the directory that has the dist-info of its packages */
    const char *only_module; /* an editable install may add one module, and not its neighbours */
};
typedef LIST(struct path_entry) import_path;

/* A file or directory that `import NAME` would find in one entry of the import path. */
struct module_copy {
    const char *name, *path;
    enum path_source source;
    const char *package, *version; /* NULL if no package there has it */
    bool is_namespace;             /* a directory without __init__.py, which any other copy beats */
    bool has_missing_name;         /* it has the name or submodule that the error found missing */
};
typedef LIST(struct module_copy) module_list;

/* Why the user may have meant another Python, the strongest reason first. */
enum python_relation {
    RELATION_ACTIVE,        /* VIRTUAL_ENV or CONDA_PREFIX names it */
    RELATION_MOVED,         /* its activate script sets VIRTUAL_ENV to a directory that is gone */
    RELATION_OTHER_VERSION, /* it is this same prefix, for another version of Python */
    RELATION_OF_SCRIPT,     /* the script is in its bin directory */
    RELATION_OF_LAUNCHER,   /* the run's first process ran in it */
    RELATION_OF_PROJECT,    /* it is beside the script, or in the working directory */
    RELATION_ON_PATH,       /* the first pip or python on PATH is its */
    RELATION_OTHER_CONDA,
};

/* Another Python, which has a module that the error is about. */
struct other_python {
    enum python_relation relation;
    const char *prefix, *version;
    const char *interpreter; /* NULL if it has none that can be run */
    struct module_copy *module;
    bool has_gpu_packages;
};

/* How the interpreter was chosen. */
enum python_start { START_UNKNOWN, START_BY_PATH, START_BY_SEARCH, START_BY_SHEBANG };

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

    installed_list installed; /* all packages; only in the record of a good run */

    import_path import_path; /* not stored, since PYTHONPATH is private */
    /* The copies of each module that has several, or that the error is about, in Python's order. */
    module_list modules;
    LIST(struct other_python) others;
    enum python_start start;
    string_list script_imports; /* the GPU modules that the failing script's text imports */
    /* What the package that raised the error asked of an object or function from another module. */
    struct failed_lookup *failed_use;
    const char *skipped_import;   /* the module that would have defined the name that failed */
    const char *refused_variable; /* the error quotes its value, which is not stored */
    bool is_audited;              /* the packages in the run's traceback were examined */
    LIST(struct library) damaged_files;     /* of those: gone, altered, or listed by two packages */
    LIST(struct library) numpy1_extensions; /* built for NumPy 1, where NumPy 2 is installed */

    enum installer installer;
    const char *installer_command;         /* uv, or the Python that has the other pip */
    enum project_kind project_kind;        /* whose lock file undoes what an installer alone does */
    const char *project, *project_command; /* the latter is NULL if that is not installed */
    /* What a uv project's file has already. */
    string_list project_indexes; /* their names */
    bool has_uv_table, has_uv_overrides;
};

/* The name as pip compares it: "foo-bar" for "Foo_bar[x]>=1". */
const char *normal_package_name(const char *text) NONNULL_RESULT;
/* "2.6.0+cu124". */
const char *version_with_tag(const struct distribution *distribution) NONNULL_RESULT;
/* Where the project's manager has the package, or NULL. `package` may be NULL. */
const struct declaration *declaration_in_project(const struct distribution *package);
bool is_conda_record(const struct distribution *distribution);
/* `is_conda` looks among conda's records, and not pip's. `python` may be NULL. */
const struct distribution *distribution_named(const struct python_environment *python,
                                              const char *name, bool is_conda);
/* The stored copy of a module that is this file, or has it inside; or NULL. */
const struct module_copy *copy_with_file(const struct python_environment *python, const char *path);
/* "torch 2.6.0", or the name alone. */
const char *module_text(const struct module_copy *copy) NONNULL_RESULT;
/* The package that has the module, such as "torch.nn", or the file; NULL if none is known to. */
const struct distribution *distribution_with_module(const struct python_environment *python,
                                                    const char *module);
const struct distribution *distribution_with_file(const struct python_environment *python,
                                                  const char *path);
/* "torch.nn.linear" for DIRECTORY/torch/nn/linear.py; NULL if the file is outside the directory. */
const char *module_of_file(const char *directory, const char *path);
bool has_top_level_module(const struct distribution *package, const char *name);
/* The stored copies of the module's top-level package. Python imports the first. */
module_list copies_of_module(const struct python_environment *python, const char *module);
/* The dependencies of all packages, package by package. `python` may be NULL. */
dependency_list dependencies_in(struct python_environment *python);
/* A version outside the tolerance is installed. */
bool has_wrong_version(const struct dependency *dependency);
/* As pip takes it: "cuda-toolkit[cudart]==13.0.2". */
const char *specification_of(const struct dependency *dependency) NONNULL_RESULT;
