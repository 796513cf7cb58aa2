/* Corrects the loader model in a replay, by the files that the process really mapped. */
#include "collect/replay.h"

struct mapped_files *index_mapped_files(struct root *root, const struct traced_process *process,
                                        string_list *disagreements)
{
    struct mapped_files *mapped = NEW(struct mapped_files, process, .disagreements = disagreements);
    EACH (seen, process->objects) {
        const struct elf_file *file = elf_open(root, seen->path);
        if (file->state != FILE_OK || map_get(&mapped->by_file, file->path))
            continue;
        map_put(&mapped->by_file, file->path, seen);
        const char *names[] = {file->soname, base_name(seen->path)};
        EACH_ROW (name, names)
            if (*name)
                map_put(&mapped->by_name, format("%p%s", (const void *)seen->after, *name), seen);
    }
    return mapped;
}

const struct traced_object *find_mapped(const struct mapped_files *mapped,
                                        const struct elf_file *file)
{
    return mapped ? map_get(&mapped->by_file, file->path) : NULL;
}

bool has_changed_since(const struct traced_object *seen, const struct elf_file *file)
{
    return seen->size && (seen->size != file->status.st_size ||
                          seen->modified != modified_microseconds(&file->status));
}

const char *overrule_by_trace(void *context, const struct edge *edge, const struct elf_file *chosen)
{
    const struct mapped_files *mapped = context;
    if (!mapped->may_overrule || (chosen && find_mapped(mapped, chosen)))
        return NULL;
    const void *load = mapped->process->is_untraced ? NULL : mapped->current;
    const struct traced_object *seen =
        map_get(&mapped->by_name, format("%p%s", load, base_name(edge->name)));
    if (!seen)
        return NULL;
    add_unique(mapped->disagreements,
               format("the trace and the loader model disagree on %s: it loaded from %s, where the "
                      "model finds %s; this report follows the trace",
                      edge->name, seen->path, chosen ? chosen->path : "nothing"));
    return seen->path;
}

const char *object_at(const struct traced_process *process, uint64_t address)
{
    for (size_t i = process->objects.count; i-- > 0;) {
        const struct traced_object *seen = process->objects.items[i];
        if (address >= seen->start && address < seen->end)
            return seen->path;
    }
    return NULL;
}
