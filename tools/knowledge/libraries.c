#include "knowledge/libraries.h"

#include <cudatrace/trace.h>

#define NEWEST_KNOWN_MAJOR 13
#define COMPILER_MARKER "Cuda compilation tools, release "

/* Sources: the exports and contents of the conda-forge and PyPI builds of CUDA 9.2 to 13.4, and the
 * library tables of NVIDIA's cuda-python. The first row that matches a symbol wins. */
// clang-format off
static const struct cuda_library libraries[] = {
    {"libcuda", "the driver", FROM_DRIVER, "cu[A-Z]*", .version_marker = "Version "},
    {"libnvidia-ml", "NVML", FROM_DRIVER, .symbols = "nvml[A-Z]*"},
    {"libnvidia-* libcudadebugger libnvcuvid libnvoptix", "a driver library", .origin = FROM_DRIVER},
    {"libcudart", "the CUDA runtime", FROM_TOOLKIT, "cuda[A-Z]* __cuda[A-Z]*", "nvidia-cuda-runtime", .conda = "cuda-cudart"},
    {"libcublasLt", "cuBLASLt", FROM_TOOLKIT, "cublasLt*", "nvidia-cublas", "libcublas", "cuBLAS", .property_call = "cublasLtGetProperty"},
    {"libcublas libnvblas", "cuBLAS", FROM_TOOLKIT, "cublas[A-Z]*", "nvidia-cublas", "libcublas", "cuBLAS", .property_call = "cublasGetProperty"},
    {"libcufft libcufftw", "cuFFT", FROM_TOOLKIT, "cufft[A-Z]*", "nvidia-cufft", "libcufft", .property_call = "cufftGetProperty"},
    {"libcurand", "cuRAND", FROM_TOOLKIT, "curand[A-Z]*", "nvidia-curand", "libcurand", .property_call = "curandGetProperty"},
    {"libcusolver libcusolverMg", "cuSOLVER", FROM_TOOLKIT, "cusolver[A-Z]*", "nvidia-cusolver", "libcusolver", .property_call = "cusolverGetProperty"},
    {"libcusparseLt", "cuSPARSELt", FROM_OWN_RELEASE, "cusparseLt*", "nvidia-cusparselt", .conda = "cusparselt"},
    {"libcusparse", "cuSPARSE", FROM_TOOLKIT, "cusparse[A-Z]*", "nvidia-cusparse", "libcusparse", .property_call = "cusparseGetProperty"},
    {"libnvrtc libnvrtc.alt", "NVRTC", FROM_TOOLKIT, "nvrtc[A-Z]*", "nvidia-cuda-nvrtc", "cuda-nvrtc", .version_marker = COMPILER_MARKER},
    {"libnvrtc-builtins libnvrtc-builtins.alt", "NVRTC's built-ins", FROM_TOOLKIT, NULL, "nvidia-cuda-nvrtc", .conda = "cuda-nvrtc"},
    {"libnvJitLink", "nvJitLink", FROM_TOOLKIT, "__nvJitLink* nvJitLink*", "nvidia-nvjitlink", "libnvjitlink", .version_marker = COMPILER_MARKER},
    {"libnvfatbin", "nvFatbin", FROM_TOOLKIT, "nvFatbin*", "nvidia-nvfatbin", .conda = "libnvfatbin"},
    {"libnvvm", "NVVM", FROM_TOOLKIT, "nvvm[A-Z]*", NULL, .conda = "cuda-nvvm"},
    {"libcupti", "CUPTI", FROM_TOOLKIT, "cupti[A-Z]*", "nvidia-cuda-cupti", .conda = "cuda-cupti"},
    {"libnvToolsExt libnvtx3interop", "NVTX", FROM_TOOLKIT, "nvtx[A-Z]*", "nvidia-nvtx", .conda = "cuda-nvtx"},
    {"libnppc libnppi* libnpps", "NPP", FROM_TOOLKIT, "nppi[A-Z]* npps[A-Z]* nppGet*", "nvidia-npp", .conda = "libnpp"},
    {"libnvjpeg", "nvJPEG", FROM_TOOLKIT, "nvjpeg[A-Z]*", "nvidia-nvjpeg", "libnvjpeg", .property_call = "nvjpegGetProperty"},
    {"libcufile libcufile_rdma", "cuFile", FROM_TOOLKIT, "cuFile*", "nvidia-cufile", .conda = "libcufile"},
    {"libcudnn libcudnn_*", "cuDNN", FROM_OWN_RELEASE, "cudnn[A-Z]* _ZN5cudnn*", "nvidia-cudnn", "cudnn", "cuDNN", .version_marker = "cudnn_version_"},
    {"libnccl", "NCCL", FROM_OWN_RELEASE, "nccl[A-Z]*", "nvidia-nccl", "nccl", .version_marker = "NCCL version "},
    {"libcutensor libcutensorMg", "cuTENSOR", FROM_OWN_RELEASE, "cutensor[A-Z]*", "cutensor", .conda = "cutensor"},
    {"libnvshmem_host", "NVSHMEM", FROM_OWN_RELEASE, "nvshmem*", "nvidia-nvshmem", .conda = "libnvshmem3"},
    {"libnvinfer libnvinfer_* libnvonnxparser libnvparsers", "TensorRT", FROM_OWN_RELEASE, "createInfer*", .pip = "tensorrt"},
};

/* Sonames from CUDA 10.1 on; the same sources. Up to 10.0 a soname's number is the release. */
static const struct {
    const char *stems, *suffix;
    struct release_range releases;
} sonames[] = {
    {"libcudart", "11.0", {"11.0", "11.8"}},
    {"libnvrtc", "11.2", {"11.2", "11.8"}},
    {"libcufft libcufftw", "10", {"10.1", "11.8"}},
    {"libcufft libcufftw", "11", {"12.0", "12.9"}},
    {"libcufft libcufftw", "12", {"13.0", "13.99"}},
    {"libcurand", "10", {"10.1", "13.99"}},
    {"libcusolver libcusolverMg", "10", {"10.1", "11.0"}},
    {"libcusolver libcusolverMg", "11", {"11.1", "12.9"}},
    {"libcusolver libcusolverMg", "12", {"13.0", "13.99"}},
    {"libcusparse", "12", {"12.0", "13.99"}},
    {"libcublas* libnvblas libcusparse libnpp* libnvjpeg", "10", {"10.1", "10.2"}},
    {"libcublas* libnvblas libcusparse libnpp* libnvjpeg", "11", {"11.0", "11.8"}},
    {"libcublas* libnvblas libnpp* libnvjpeg libcudart libnvrtc libcupti libnvJitLink libnvfatbin", "12", {"12.0", "12.9"}},
    {"libcublas* libnvblas libnpp* libnvjpeg libcudart libnvrtc libcupti libnvJitLink libnvfatbin", "13", {"13.0", "13.99"}},
};

/* Sources: traces of healthy PyTorch, TensorFlow, JAX, CuPy and ONNX Runtime installs. */
static const struct {
    const char *stems, *user_paths;
    enum optionality optionality;
    bool even_when_linked;
} optional_libraries[] = {
    {"libnccl-* libtpu libdxcore libcudadebugger libnvidia-cbl libnvidia-tileiras libnvidia-nscq libnvidia-pkcs11* libgdrapi", "*", OPTIONAL_PLUGIN, false},
    {"libibverbs libmlx5 librdmacm libfabric libucp libucs libpmix libmpi liboshmem libnuma libmount libudev", "*/libnccl* */nvshmem* */libcufile* */libcuda.so*", OPTIONAL_PLUGIN, true},
    {"libnvinfer* libnvonnxparser libnvparsers", "*/tensorflow* */xla* */onnxruntime*", OPTIONAL_FEATURE, true},
    {"libnccl libcudnn* libcusparseLt", "*/cupy*", OPTIONAL_FEATURE, true},
    {"libcutensor*", "*", OPTIONAL_FEATURE, true},
    {"libnvrtc*", "*/libcublas* */libcufft* */libcusparse* */libcusolver*", OPTIONAL_PLUGIN, false},
    {"libnvJitLink", "*/libcufft* */libcublas*", OPTIONAL_FEATURE, false},
    {"libcusparseLt libnvshmem_host libcufile* libcupti libnvToolsExt libnvtx3interop libnvidia-ml libnvcuvid libnvidia-encode libnvoptix", "*", OPTIONAL_FEATURE, false},
};
// clang-format on

const struct cuda_library *cuda_library_named(const char *name)
{
    if (!is_cuda_library(name))
        return NULL;
    const char *stem = library_stem(name);
    EACH_ROW (library, libraries)
        if (matches_any(stem, library->stems))
            return library;
    return NULL;
}

const struct cuda_library *cuda_library_exporting(const char *symbol)
{
    if (starts_with(symbol, "cuFile"))
        return cuda_library_named("libcufile.so");
    EACH_ROW (library, libraries)
        if (matches_any(symbol, library->symbols))
            return library;
    return NULL;
}

bool is_cuda_library(const char *name)
{
    return trace_is_cuda_name(base_name(name));
}

bool is_driver_library(const char *name)
{
    return cuda_library_named(name) == &libraries[0];
}

bool comes_with_driver(const char *name)
{
    const struct cuda_library *library = cuda_library_named(name);
    return library && library->origin == FROM_DRIVER;
}

const char *library_title(const char *name)
{
    const struct cuda_library *library = cuda_library_named(name);
    return library && library->origin != FROM_DRIVER ? library->title : base_name(name);
}

struct release_range cuda_releases_of(const char *soname)
{
    const struct cuda_library *library = cuda_library_named(soname);
    const char *stem = library_stem(soname), *suffix = library_suffix(soname);
    if (!library || library->origin != FROM_TOOLKIT || !suffix)
        return (struct release_range){0};
    EACH_ROW (row, sonames)
        if (equal(suffix, row->suffix) && matches_any(stem, row->stems))
            return row->releases;
    bool names_release =
        matches_any(suffix, "[4-9].[0-9] 10.0") ||
        (matches_any(suffix, "1[0-3].[0-9]") && matches_any(stem, "libcudart libnvrtc* libcupti"));
    return names_release ? (struct release_range){suffix, suffix} : (struct release_range){0};
}

const char *release_range_text(struct release_range range)
{
    if (equal(range.first, range.last))
        return range.first;
    int first = leading_number(range.first), last = leading_number(range.last);
    if (first == last && ends_with(range.first, ".0"))
        return format("%d", first);
    return format("%s to %s", range.first,
                  ends_with(range.last, ".99") ? format("%d", last) : range.last);
}

int cuda_major_of(const char *soname)
{
    struct release_range range = cuda_releases_of(soname);
    return leading_number(range.first) == leading_number(range.last) ? leading_number(range.first)
                                                                     : 0;
}

const char *pip_package_for(const char *soname, int cuda_major)
{
    const struct cuda_library *library = cuda_library_named(soname);
    if (!library || !library->pip || cuda_major < 11 || cuda_major > NEWEST_KNOWN_MAJOR)
        return NULL;
    /* From CUDA 13 the toolkit's own wheels have no suffix, and the suffixed names are empty. */
    if (cuda_major >= 13 && library->origin == FROM_TOOLKIT)
        return library->pip;
    return format("%s-cu%d", library->pip, cuda_major);
}

const char *conda_package_for(const char *soname, int cuda_major)
{
    const struct cuda_library *library = cuda_library_named(soname);
    if (!library || cuda_major > NEWEST_KNOWN_MAJOR ||
        (library->origin == FROM_TOOLKIT && !cuda_major))
        return NULL;
    return library->origin == FROM_TOOLKIT && cuda_major < 12 ? "cudatoolkit" : library->conda;
}

enum optionality optionality_of(const char *name, const char *user_path, bool is_linked)
{
    const char *stem = library_stem(name);
    EACH_ROW (row, optional_libraries)
        if (matches_any(stem, row->stems) && matches_any(or_else(user_path, ""), row->user_paths) &&
            (!is_linked || row->even_when_linked))
            return row->optionality;
    return NOT_OPTIONAL;
}

/* cuFFT 12.0's section lists sm_75 alone, beside 265 MB of other data. The compilers and the
 * driver carry helper code for some GPUs only, and cuDNN 9 and TensorRT split theirs by GPU. */
bool keeps_device_code_elsewhere(const char *name)
{
    return comes_with_driver(name) ||
           matches_any(library_stem(name),
                       "libcufft libcufftw libnvrtc* libnvJitLink libnvvm libcupti libnvperf_* "
                       "libcheckpoint libcudnn_engines_* libnvinfer_builder_resource*");
}

bool is_other_vendors_runtime(const char *name)
{
    return matches_any(library_stem(name),
                       "libamdhip64 libhsa-runtime64 librocm_smi64 libamd_smi libze_loader");
}

bool is_cuda_tool(const char *name)
{
    return matches_any(base_name(name), "nvcc ptxas nvlink fatbinary cuobjdump nvdisasm cicc");
}
