#include "knowledge/build_tools.h"

#include "knowledge/releases.h"

#define NUMBERED(name) name "-[0-9] " name "-[0-9][0-9] "

/* Sources: Triton's runtime/build.py and knobs.py, PyTorch's utils/cpp_extension.py and
 * _inductor/cpp_builder.py, CMake, CuPy, and conda-forge's names for its compilers. */
// clang-format off
const struct tool_kind tool_kinds[] = {
    {"gcc", "C compiler", "gcc clang cc", NUMBERED("gcc") NUMBERED("clang") "*-conda-linux-gnu-gcc *-conda-linux-gnu-cc", "CC", NULL, "build-essential", "gcc"},
    {"g++", "C++ compiler", "g++ c++ clang++", NUMBERED("g++") NUMBERED("clang++") "*-conda-linux-gnu-g++ *-conda-linux-gnu-c++", "CXX", "NVCC_CCBIN CUDAHOSTCXX", "build-essential", "gcc-c++"},
    {"as", "assembler", "as", .debian_package = "binutils", .other_package = "binutils"},
    {"ninja", "ninja", "ninja", .debian_package = "ninja-build", .other_package = "ninja-build"},
    {"nvcc", "nvcc", "nvcc", .other_variables = "CUDACXX NVCC"},
    {"ptxas", "ptxas", "ptxas", "ptxas-blackwell", .variable = "TRITON_PTXAS_PATH"},
    {"nvlink", "nvlink", .sought = "nvlink"},
    {"fatbinary", "fatbinary", .sought = "fatbinary"},
    {"cuobjdump", "cuobjdump", .sought = "cuobjdump"},
    {"nvdisasm", "nvdisasm", .sought = "nvdisasm"},
    {"cicc", "cicc", .sought = "cicc"},
};
// clang-format on

const size_t tool_kind_count = COUNT(tool_kinds);

/* Source: crt/host_config.h of each release. A row holds until the next; 0 is unknown. */
static const struct {
    const char *release;
    int gcc;
} newest_gccs[] = {{"9.2", 7},   {"10.1", 8},  {"11.0", 9},  {"11.1", 10}, {"11.4", 11},
                   {"12.0", 12}, {"12.4", 13}, {"12.8", 14}, {"13.0", 15}, {"13.3", 0}};

const struct tool_kind *tool_kind_of(const char *name)
{
    name = base_name(name);
    return FIND_ROW(kind, tool_kinds,
                    matches_any(name, kind->sought) || matches_any(name, kind->other_names));
}

bool is_cuda_tool(const char *name)
{
    const struct tool_kind *kind = tool_kind_of(name);
    return kind && !kind->debian_package;
}

bool is_header(const char *name)
{
    return matches_any(name, "*.h *.hpp *.cuh nv/* cuda/*");
}

bool compiles_at_run_time(const char *package)
{
    return matches_any(package, "triton pytorch-triton deepspeed flashinfer-python pycuda");
}

int newest_gcc_for(const char *release)
{
    int newest = 0;
    EACH_ROW (row, newest_gccs)
        if (compare_versions(release, row->release) >= 0)
            newest = row->gcc;
    return newest;
}

/* Source: ptx_get_version of Triton 3.2 to 3.5. */
const char *newest_ptxas_for_triton(const char *version)
{
    if (compare_versions(version, "3.5") >= 0)
        return NULL;
    return compare_versions(version, "3.3") >= 0 ? "12.9" : "12.6";
}

/* Source: the PTX manual, on the targets that are tied to one architecture or to one family. */
const char *first_release_for_target(const char *target)
{
    const char *first = first_release_for_gpu(leading_number(target)), *of_suffix = "0";
    if (ends_with(target, "f"))
        of_suffix = "12.9";
    if (ends_with(target, "a"))
        of_suffix = "12.0";
    return first && compare_versions(of_suffix, first) > 0 ? of_suffix : first;
}
