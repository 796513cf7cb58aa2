/* What to do about a finding. render/shell_commands.c makes shell commands of these. */
#pragma once

#include "model/snapshot.h"

enum fix_kind { FIX_ADVICE, FIX_COMMAND, FIX_PACKAGES, FIX_ENVIRONMENT };

/* Where a command must run, if the program ran in a container. */
enum command_place { IN_CONTAINER, IN_IMAGE, ON_HOST };

enum package_action {
    PACKAGES_INSTALL,
    PACKAGES_UPGRADE,
    PACKAGES_REBUILD,
    PACKAGES_NEW_PREFIX, /* into a new directory or conda prefix, named `prefix`, in the home
                            directory */
};

struct package_change {
    enum package_action action;   /* what to do with `install` */
    enum package_manager manager; /* any but pip and conda means the system's installer */
    const char *prefix;           /* the environment to change; only conda needs it */
    string_list install;
    string_list remove, reinstall; /* these come first, in this order */
    string_list remove_from_conda; /* for conda, `remove` is of what pip installed over it */
    const char *cuda_to_declare;   /* pixi picks a CUDA build only if its manifest says this */
    bool has_no_driver;            /* so conda and pixi must be told of that CUDA by a variable */
    const char *index;             /* PyTorch's own index, if only that has these builds */
    bool is_all_on_index;          /* that index has every package, so no other is needed */
    bool takes_only_wheels;        /* nothing may be built from source */
    bool bypasses_cache; /* a file was written over, and may be a hard link into the cache */
    /* Framework titles: the one whose build this assumes, and the one whose build it changes. */
    const char *keeps, *replaces;
    string_list warnings; /* what the change leaves broken, and what would undo it */
};

/* For advice. A trace has no arguments, so the command cannot be spelt out. */
#define SEARCH_COMMAND "cudatrace fix --search -- COMMAND"
#define SEARCH_WITH_PACKAGES "cudatrace fix --search --packages -- COMMAND"

/* A small compile, which shows whether a toolchain works. */
struct test_build {
    const char *tool;             /* a name from knowledge/build_tools.h */
    const char *header, *library; /* to include, and to link to */
    const char *target;           /* "90a" */
};

struct fix {
    enum fix_kind kind;
    const char *summary;
    union {
        struct {
            const char *text; /* our own, with "{}" for each argument */
            const char *arguments[2];
            enum command_place place;
        } command;
        struct package_change packages;
    };

    /* To go before the library search path, whose value a paste does not show. After
     * PACKAGES_NEW_PREFIX, they are inside that prefix. */
    string_list search_directories;

    /* A change to the environment is a proposal until it has been tried. */
    variable_list changes;
    string_list expected;       /* files that must then load */
    const char *link_directory; /* to be filled with links to those, */
    string_list link_names;     /* under these names */
    /* Where modules make the change: the arguments of each `module` command, and their changes. */
    LIST(string_list) module_commands;
    variable_list module_changes;
    const struct toolchain *cached_in_cmake; /* its build directory must forget the old toolkit */
    const struct test_build *build;
    const char *unwanted; /* a name that the program should no longer be able to open */
    bool may_move_cuda_libraries;
    bool is_guess;      /* one of several things to try, so no other fix is merged with it */
    bool needs_rerun;   /* no model or probe can try it */
    struct proof proof; /* set by the plan */
    LIST(const struct fix) earlier; /* changes to packages that `fix` made before this one */
};
typedef LIST(struct fix) fix_list;

/* True if both fixes change packages, and with the same manager. Either may be NULL. */
static inline bool use_same_package_manager(const struct fix *left, const struct fix *right)
{
    return left && right && left->kind == FIX_PACKAGES && right->kind == FIX_PACKAGES &&
           left->packages.manager == right->packages.manager;
}

static inline string_list warnings_of(const struct fix *fix)
{
    return fix->kind == FIX_PACKAGES ? fix->packages.warnings : (string_list){0};
}

static inline void use_index(struct package_change *change, const char *url)
{
    change->index = url;
    change->is_all_on_index = url != NULL;
}

/* Adds `other` to `change`, which has the same manager. Where they conflict, `change` wins. */
void merge_package_change(struct package_change *change, const struct package_change *other);

/* Sets one variable, or with NULL unsets it. Only a rerun can try this fix. */
struct fix *variable_fix(const char *name, const char *value) NONNULL_RESULT;
struct fix *package_fix(enum package_action action, enum package_manager manager,
                        const char *prefix, string_list specifications) NONNULL_RESULT;
#define pip_fix(specifications) package_fix(PACKAGES_INSTALL, MANAGER_PIP, NULL, specifications)
#define conda_fix(prefix, specifications)                                                          \
    package_fix(PACKAGES_INSTALL, MANAGER_CONDA, prefix, specifications)
#define COMMAND_FOR(place, text, ...)                                                              \
    NEW(struct fix, FIX_COMMAND, .command = {text, {__VA_ARGS__}, place})
#define COMMAND(...) COMMAND_FOR(IN_CONTAINER, __VA_ARGS__)
#define FILE_COMMAND(...) COMMAND_FOR(IN_IMAGE, __VA_ARGS__) /* changes the installed files */
#define HOST_COMMAND(...) COMMAND_FOR(ON_HOST, __VA_ARGS__)  /* for the kernel or the GPU */
