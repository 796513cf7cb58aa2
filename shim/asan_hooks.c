/* AddressSanitizer refuses to start unless dl_iterate_phdr lists it as the first library. An option
 * turns that check off, but a program's own __asan_default_options would hide ours. So while it
 * starts, its calls skip the shim, and it sees the order that it would see untraced. */
#include "next_definition.h"
#include "process.h"
#include "text.h"

typedef int object_visitor(struct dl_phdr_info *object, size_t size, void *data);

struct iteration {
    object_visitor *visit;
    void *data;
};

static int visit_unless_shim(struct dl_phdr_info *object, size_t size, void *data)
{
    const struct iteration *iteration = data;
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_addr + object->dlpi_phdr[i].p_vaddr == (uint64_t)own_dynamic)
            return 0;
    return iteration->visit(object, size, iteration->data);
}

static int iterate_without_shim(object_visitor *visit, void *data)
{
    return NEXT(dl_iterate_phdr)(visit_unless_shim, &(struct iteration){visit, data});
}

static bool is_in_asan(uint64_t address)
{
    const struct link_map *object = object_behind_shim();
    const char *name = object ? file_name_of(object->l_name) : "";
    /* Linkers put the dynamic section after the code. */
    return (trace_after_prefix(name, "libasan.so") ||
            trace_after_prefix(name, "libclang_rt.asan")) &&
           address >= object->l_addr && address < (uint64_t)object->l_ld;
}

/* The entry point is in entry.S, since glibc takes the namespace from the return address. */
void *route_dl_iterate_phdr(object_visitor *visit)
{
    if (!process.has_run_constructor && is_in_asan((uint64_t)visit))
        return iterate_without_shim;
    return NEXT(dl_iterate_phdr);
}
