/* A model of what glibc's loader does in one process. It loads nothing, and continues after a
 * failure, so that it finds every problem. */
#pragma once

#include "system/elf/symbols.h"
#include "system/loader/config.h"

/* One place that a search looks in. */
struct place {
    enum search_rule rule;
    int entry;        /* from 1, within that rule's list */
    const char *path; /* the file that it would open; NULL where the cache has no such name */
    struct elf_file *file;
};

typedef LIST(struct place) place_list;
typedef LIST(struct object) object_list;

/* A loaded program or library: a link_map in glibc. */
struct object {
    struct elf_file *file;
    const char *name, *path, *origin;
    const struct place *found_at;
    struct object *needed_by;    /* who asked first, by DT_NEEDED or dlopen */
    struct object *rpath_parent; /* whose RPATH it inherits; NULL if dlopen named it */
    LIST(struct edge) needs;
    LIST(struct load) loads; /* those whose scope includes it, and so is searched for its symbols */
    bool is_global, is_unloaded;
    bool is_directly_loaded;   /* at start or by dlopen, so it stays though nothing needs it */
    string_list sure_prefixes; /* imports that begin so are taken to be defined */
    unsigned mark;             /* equals the model's last_mark once the current walk has seen it */
};

/* A request by one object for one library: a DT_NEEDED entry, a preload or a dlopen. */
struct edge {
    const char *name;
    const char *expanded_name; /* a DT_NEEDED name with its tokens filled in; otherwise NULL */
    struct object *by, *to;    /* `to` is NULL if nothing was found */
    place_list tried;
    const struct place *blocker; /* a file that stopped the search */
    bool is_direct;              /* the name was passed to dlopen */
    bool is_reused; /* an object of that name was already loaded, so there was no search */
};

enum problem_kind { PROBLEM_NO_LIBRARY, PROBLEM_NO_VERSION, PROBLEM_NO_SYMBOL };

struct problem {
    enum problem_kind kind;
    struct object *by;
    const struct edge *edge; /* the library that is missing, or that should define the version */
    const char *version;
    const struct import *import;
    bool is_lazy; /* the load succeeds, and a call would end the process */
};

typedef LIST(struct problem) problem_list;

/* The program's start, or one dlopen. */
struct load {
    struct object *target; /* the program, or what dlopen named; NULL if that was not found */
    LIST(struct edge) edges;
    object_list added; /* those that were not loaded before */
    object_list scope; /* the target and all its dependencies, in the order of symbol lookup */
    problem_list problems;
    bool binds_now;
    long request_index; /* for the caller: which of a group's requests this is */
};

struct model {
    struct root *root;
    const struct loader_config *config;
    const char *library_path, *preload, *working_directory;
    bool binds_now, is_secure;
    /* Searched after RUNPATH, in place of the libraries that a framework preloads by path. */
    string_list assumed_directories;
    /* Lets a trace correct a search: returns the path that really loaded for `edge`, or NULL. */
    const char *(*overrule)(void *context, const struct edge *edge, const struct elf_file *chosen);
    void *context;

    struct object *program, *interpreter;
    object_list objects, global_scope;
    struct map by_name, by_file;
    size_t places_tried;
    unsigned last_mark;
};

/* `path` may be a library, which is then treated as ldd does. */
struct load *model_start_program(struct model *model, const char *path) NONNULL_RESULT;
/* Call model_keep_load or model_discard_load on the result. */
struct load *model_dlopen(struct model *model, const char *name, int flags,
                          struct object *caller) NONNULL_RESULT;
void model_keep_load(struct model *model, struct load *load, int flags);
void model_discard_load(struct load *load);
/* Also unloads the objects that only this one needed. */
void model_unload(struct model *model, struct object *object);

struct object *model_object_for(const struct model *model, const struct elf_file *file);
struct object *model_object_named(const struct model *model, const char *name);
/* Adds an object that the process is known to have, though no recorded load explains it. */
struct object *model_add_loaded(struct model *model, const char *path);
bool load_fails(const struct load *load);

/* Every place that could serve `name`, in order, including those after the first that does.
 * For "", no file is looked for, and only the places' directories mean anything. */
place_list search_places(const struct model *model, const struct object *by, const char *name);
/* The place that serves `edge`, or NULL; fills in what was tried and what stopped the search. */
const struct place *search_for_library(const struct model *model, struct edge *edge);
/* With $ORIGIN, $LIB and $PLATFORM filled in; NULL if the loader would drop the text. */
const char *expand_tokens(const struct model *model, const struct object *owner, const char *text);
/* Adds a problem for each version and symbol that the load's new objects would not find. */
void check_bindings(const struct model *model, struct load *load);

/* The path that a search for `name` would find in place of `path` if the driver that --driver names
 * were installed. `path` is NULL where ld.so.cache has no entry. */
const char *with_assumed_driver(const struct model *model, const char *name, const char *path,
                                bool is_from_cache);
