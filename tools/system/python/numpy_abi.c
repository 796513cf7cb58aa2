/* Tells an extension that was built for NumPy 1 by the module that it gets NumPy's C API from. The
 * headers of NumPy 2, and pybind11 from 2.12, ask numpy._core first; older ones know only
 * numpy.core. */
#include "system/python/failure_audit.h"

#include "system/elf/symbols.h"
#include "system/library/describe.h"

#define MOST_EXTENSIONS 20

static bool is_for_numpy1(const struct elf_file *file, bool was_used)
{
    if (file->state != FILE_OK || !elf_imports_symbol(file, "PyImport_ImportModule"))
        return false;
    struct bytes constants = elf_section(file, ".rodata");
    if (!constants.size || bytes_after(constants, "numpy._core").data ||
        !bytes_after(constants, "numpy.core.").data)
        return false;
    return bytes_after(constants, "_ARRAY_API not found").data ||
           (was_used && bytes_after(constants, "numpy.core.multiarray").data);
}

void find_numpy1_extensions(struct root *root, struct python_environment *python, string_list paths,
                            bool was_used)
{
    const struct distribution *numpy = distribution_named(python, "numpy", false);
    library_list found = {0};
    if (!numpy || leading_number(numpy->version) < 2)
        return;
    EACH (path, paths)
        if (found.count < MOST_EXTENSIONS && !contains(path, "/numpy/") &&
            is_for_numpy1(elf_open(root, path), was_used))
            PUSH(found, describe_library(root, base_name(path), path));
    find_owners_and_versions(root, found);
    PUSH_ALL(python->numpy1_extensions, found);
}
