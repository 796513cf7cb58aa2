/* What to do about a finding. render/commands.c makes shell commands of these. */
#ifndef MODEL_REMEDY_H
#define MODEL_REMEDY_H

#include "model/snapshot.h"

enum remedy_kind { REMEDY_ADVICE, REMEDY_COMMAND, REMEDY_PACKAGES, REMEDY_ENVIRONMENT };

enum package_action {
    PACKAGES_INSTALL,
    PACKAGES_UPGRADE,
    PACKAGES_REINSTALL,
    PACKAGES_REBUILD,
    PACKAGES_INSTALL_APART, /* into a new conda prefix */
};

struct remedy {
    enum remedy_kind kind;
    const char *summary;
    union {
        struct {
            const char *text; /* our own, with "{}" for each argument */
            const char *arguments[2];
        } command;
        struct {
            enum package_action action;
            const char *manager, *prefix; /* as in struct package; only conda needs the prefix */
            string_list install, remove;
        } packages;
    };

    /* A change to the environment is a proposal until it has been tried. */
    variable_list changes;
    string_list expected;       /* files that must then load */
    const char *link_directory; /* to be filled with links to those, */
    string_list link_names;     /* under these names */
    bool may_move_cuda_libraries;
    bool needs_rerun;   /* no model or probe can try it */
    struct proof proof; /* set by the plan */
};
typedef LIST(struct remedy) remedy_list;

#define COMMAND(text, ...) NEW(struct remedy, REMEDY_COMMAND, .command = {text, {__VA_ARGS__}})

#endif
