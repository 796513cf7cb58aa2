#include "base/versions.h"
#include "system/packages/file_lists.h"
#include "system/packages/parse_requirements.h"
#include "system/packages/records.h"

#include "fuzzer.h"

static void check_requirements(requirement_list requirements)
{
    const char *earlier = "1.0";
    EACH (requirement, requirements) {
        const char *floor = or_else(lower_bound_of(requirement->specifier), "1.0"),
                   *pin = pin_of(requirement->specifier);
        REQUIRE(*requirement->name &&
                equal(requirement->name, normal_package_name(requirement->name)));
        REQUIRE(!pin || equal(pin, floor));
        REQUIRE(compare_package_versions(floor, earlier) ==
                -compare_package_versions(earlier, floor));
        REQUIRE(specifiers_overlap(requirement->specifier, earlier) ==
                specifiers_overlap(earlier, requirement->specifier));
        earlier = floor;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes text = {(const char *)data, size};
    struct package_index index = {.root = "/prefix"};
    parse_pip_record(&index, NEW(struct package, .manager = MANAGER_PIP, .name = "one"), text);
    parse_conda_files(&index, NEW(struct package, .manager = MANAGER_CONDA, .name = "two"), text);
    EACH (listed, index.libraries)
        REQUIRE(*listed->path == '/' && map_get(&index.by_path, listed->path));
    EACH (module, modules_in_record(text))
        REQUIRE(*module && !strchr(module, '/'));
    const struct listed_file *file = parse_record_line(
        copy_text(text.data, strnlen(text.data, size)),
        NEW(struct package, .manager = MANAGER_PIP, .name = "one", .root = "/prefix"));
    REQUIRE(!file || strlen(file->path) < size);
    check_requirements(parse_pip_requirements(text, (struct platform){"3.11", "x86_64", false}));
    check_requirements(parse_conda_requirements(text));
    arena_reset();
    return 0;
}
