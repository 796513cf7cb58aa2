/* The files that a trace saw in a process, set against the loader model. */
#ifndef COLLECT_MAPPED_FILES_H
#define COLLECT_MAPPED_FILES_H

#include "system/loader/process_model.h"
#include "trace/reader.h"

struct observed {
    struct root *root;
    const struct traced_process *process;
    struct map by_file, by_name; /* of struct traced_object */
    const struct event *current; /* the dlopen being replayed; NULL at start-up */
    bool may_overrule;
    string_list *disagreements;
};

struct observed *observe(struct root *root, const struct traced_process *process,
                         string_list *disagreements) NONNULL_RESULT;
const struct traced_object *sighting_of(const struct observed *observed,
                                        const struct elf_file *file);
bool has_changed_since(const struct traced_object *seen, const struct elf_file *file);
/* For struct model. */
const char *overrule_by_trace(void *context, const struct edge *edge,
                              const struct elf_file *chosen);
/* The file whose code holds the address, or NULL. */
const char *object_at(const struct traced_process *process, uint64_t address);

#endif
