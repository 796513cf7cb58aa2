#include "callers.h"

#include "next_definition.h"
#include "safe_read.h"
#include "unwind.h"

#include <sys/auxv.h>

#define MOST_FRAMES 64
#define MOST_OBJECTS 100000 /* freed entries could form a loop */
#define MOST_SEGMENTS 32

struct code {
    uint64_t start, end;
    const uint8_t *eh_frame_hdr;
};

/* Fills in `code` if the address lies in this object. Another thread may be unloading the object,
 * so its headers are copied with memory_read(), and never read directly. */
static bool find_code_in_object(long memory, const struct link_map *entry, uint64_t address,
                                struct code *code)
{
    Elf64_Ehdr file = {.e_phoff = getauxval(AT_PHDR), .e_phnum = (Elf64_Half)getauxval(AT_PHNUM)};
    /* Linkers put the dynamic section after the code. */
    if (address < entry->l_addr || address >= (uint64_t)entry->l_ld ||
        (entry->l_addr && !memory_read(memory, &file, (const void *)entry->l_addr, sizeof file)))
        return false;
    const Elf64_Phdr *segments = (const void *)(entry->l_addr + file.e_phoff);
    *code = (struct code){0};
    for (size_t i = 0; i < file.e_phnum && i < MOST_SEGMENTS; i++) {
        Elf64_Phdr segment;
        if (!memory_read(memory, &segment, segments + i, sizeof segment))
            return false;
        uint64_t start = entry->l_addr + segment.p_vaddr;
        if (segment.p_type == PT_GNU_EH_FRAME)
            code->eh_frame_hdr = (const uint8_t *)start;
        else if (segment.p_type == PT_LOAD && address - start < segment.p_memsz)
            code->start = start, code->end = start + segment.p_memsz;
    }
    return code->end;
}

/* Tries the objects that were found before, and then the loader's whole list. */
static bool find_code(long memory, uint64_t address, struct code *code)
{
    enum { REMEMBERED = 16 };
    static const struct link_map *recent[REMEMBERED];
    static size_t found;
    struct link_map entry;
    for (size_t i = 0; i < REMEMBERED && recent[i]; i++)
        if (memory_read(memory, &entry, recent[i], sizeof entry) &&
            find_code_in_object(memory, &entry, address, code))
            return true;
    const struct link_map *at = first_object();
    for (int steps = 0; at && steps < MOST_OBJECTS && memory_read(memory, &entry, at, sizeof entry);
         steps++, at = entry.l_next) {
        if (find_code_in_object(memory, &entry, address, code)) {
            recent[found++ % REMEMBERED] = at;
            return true;
        }
    }
    return false;
}

size_t find_callers(uint64_t *addresses, size_t most)
{
    struct frame frame;
    struct code code = {0};
    size_t count = 0;
    long memory = memory_open();
    frame_of_caller(&frame);
    for (int depth = 0; depth < MOST_FRAMES && count < most; depth++) {
        if (frame.address <= code.start || frame.address > code.end) {
            if (!find_code(memory, frame.address - 1, &code))
                break;
            if ((uint64_t)&find_code < code.start || (uint64_t)&find_code >= code.end)
                addresses[count++] = frame.address - 1;
        }
        if (!code.eh_frame_hdr || !step_to_caller(memory, &frame, code.eh_frame_hdr))
            break;
    }
    memory_close(memory);
    return count;
}
