/* Replays a process's loads in the loader model, and fills a group with what happens. */
#pragma once

#include "system/loader/process_model.h"
#include "trace/processes.h"

/* The files that a process is known to have mapped; see replay_corrections.c. */
struct mapped_files {
    const struct traced_process *process;
    struct map by_file;            /* of struct traced_object, by the path of its elf_file */
    struct map by_name;            /* the same, by the dlopen that it followed and its name */
    const struct request *current; /* the dlopen being replayed; NULL at start-up */
    bool may_overrule;             /* the current load is not known to have failed */
    string_list *disagreements;    /* gets a sentence each time that the model is overruled */

    /* The load that the process may have died in. The replay fills in what follows it. */
    const struct request *last_load;
    const char *last_load_path;
    long last_load_index; /* among the group's requests */
    symbol_capture_list captures;
};

struct mapped_files *index_mapped_files(struct root *root, const struct traced_process *process,
                                        string_list *disagreements) NONNULL_RESULT;
/* The trace's record of that file, or NULL if it was never mapped, or `mapped` is NULL. */
const struct traced_object *find_mapped(const struct mapped_files *mapped,
                                        const struct elf_file *file);
bool has_changed_since(const struct traced_object *seen, const struct elf_file *file);
/* The model's `overrule` function; `context` is a struct mapped_files. */
const char *overrule_by_trace(void *context, const struct edge *edge,
                              const struct elf_file *chosen);
/* The path of the file whose code holds the address, or NULL. */
const char *object_at(const struct traced_process *process, uint64_t address);

enum replay_mode {
    REPLAY_TRACE, /* where the trace and the model differ, the trace is right */
    REPLAY_CHECK, /* the model alone; also lists every undefined symbol */
    REPLAY_TRIAL, /* the model alone, with a fix applied; a load that really worked is kept */
};

/* Starts the group's program, makes the group's requests, and replaces them with the results. Those
 * of the kinds REQUEST_START and REQUEST_NEEDED are ignored, since the model makes its own.
 * `mapped` is NULL except in REPLAY_TRACE. */
void replay(struct root *root, struct process_group *group, enum replay_mode mode,
            struct mapped_files *mapped);

/* The files in the global scope, from earlier loads, that would capture symbols of this load. */
symbol_capture_list find_captures(const struct model *model, const struct load *load,
                                  const struct process_group *group);

/* For an audit: spares the check of the symbols that an intact framework's files give each other.
 */
void trust_intact_framework(struct root *root, const struct model *model, const struct load *load);
