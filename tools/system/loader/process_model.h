/* A model of one process under glibc's loader. It loads nothing, and goes on past every failure. */
#ifndef SYSTEM_LOADER_PROCESS_MODEL_H
#define SYSTEM_LOADER_PROCESS_MODEL_H

#include "base/map.h"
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

struct object {
    struct elf_file *file;
    const char *name, *path, *origin;
    const struct place *found_at;
    struct object *needed_by;    /* who asked first, by DT_NEEDED or dlopen */
    struct object *rpath_parent; /* a dlopen passes on no RPATH */
    LIST(struct edge) needs;
    LIST(struct load) loads; /* each one's scope serves this object */
    bool is_global, is_directly_loaded, is_unloaded;
    unsigned mark;
};

/* One name, as one object asked for it. */
struct edge {
    const char *name;
    const char *expanded_name; /* a DT_NEEDED name with its tokens filled in; otherwise NULL */
    struct object *by, *to;
    place_list tried;
    const struct place *blocker; /* a file that stopped the search */
    bool is_direct, is_reused;   /* a dlopen's own name; answered by an object already loaded */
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

/* The program's start, or one dlopen. */
struct load {
    struct object *target; /* the program, or what dlopen named; NULL if that was not found */
    LIST(struct edge) edges;
    object_list added, scope;
    LIST(struct problem) problems;
    bool binds_now;
};

struct model {
    struct root *root;
    const struct loader_config *config;
    const char *library_path, *preload, *working_directory;
    bool binds_now, is_secure;
    /* Searched after RUNPATH. They stand for what a framework loads by path, ahead of need. */
    string_list assumed_directories;
    /* Lets a trace overrule a search: the path that really served `edge`, or NULL. */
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
/* Follow it with model_keep_load or model_discard_load. */
struct load *model_dlopen(struct model *model, const char *name, int flags,
                          struct object *caller) NONNULL_RESULT;
void model_keep_load(struct model *model, struct load *load, int flags);
void model_discard_load(struct load *load);
void model_unload(struct model *model, struct object *object);

struct object *model_object_for(const struct model *model, const struct elf_file *file);
struct object *model_object_named(const struct model *model, const char *name);
/* An object that the process has, though no load that we saw explains it. */
struct object *model_add_loaded(struct model *model, const char *path);
bool load_fails(const struct load *load);

#endif
