/* The loader looks a symbol up in the global scope before it looks in the library that asks. So a
 * file that was loaded with RTLD_GLOBAL captures each later library's references to the symbols
 * that both define. That is common and mostly harmless, and counts only as the cause of a crash. */
#include "collect/replay.h"

#include <dlfcn.h>

#define MOST_SYMBOLS_KEPT 4

/* The file whose dlopen with RTLD_GLOBAL put the object in the global scope; NULL if the object
 * came with the program. */
static const char *global_load_of(const struct object *object, const struct process_group *group)
{
    const struct load *first =
        FIND(load, object->loads,
             !load->request_index ||
                 (group->requests.items[load->request_index]->dlopen_flags & RTLD_GLOBAL));
    return first && first->request_index ? first->target->path : NULL;
}

/* A weak symbol is usually a C++ template or inline function, the same in every file. */
static void add_symbol(struct symbol_capture *capture, const char *name, const Elf64_Sym *own)
{
    capture->count++;
    if (capture->symbols.count < MOST_SYMBOLS_KEPT && ELF64_ST_BIND(own->st_info) == STB_GLOBAL)
        PUSH(capture->symbols, name);
}

symbol_capture_list find_captures(const struct model *model, const struct load *load,
                                  const struct process_group *group)
{
    symbol_capture_list captures = {0};
    EACH (object, load->added) {
        const struct import_list *references = elf_references(object->file);
        for (const struct import *each = references->items;
             each < references->items + references->count; each++) {
            const struct object *winner =
                FIND(earlier, model->global_scope,
                     !earlier->is_unloaded && elf_find_symbol(earlier->file, each));
            if (!winner || CONTAINS(load->scope, winner) || !global_load_of(winner, group))
                continue;
            const struct object *own = FIND(part, load->scope, elf_find_symbol(part->file, each));
            if (!own)
                continue;
            struct symbol_capture *capture =
                FIND(known, captures,
                     known->library == object->path && known->captured_by == winner->path)
                    ?: PUSH(captures, NEW(struct symbol_capture, object->path, winner->path,
                                          .earlier_load = global_load_of(winner, group)));
            add_symbol(capture, each->name, elf_find_symbol(own->file, each));
        }
    }
    return captures;
}
