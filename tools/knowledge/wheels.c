#include "knowledge/wheels.h"

#include "knowledge/frameworks.h"

#define NEWEST_KNOWN_MAJOR 13
#define NO_WHEEL NULL

/* Where the newest wheel of the usual name does not hold the soname. The first row that matches
 * counts. Source: the files in the wheels of each release. */
static const struct {
    const char *sonames;
    int cuda_major; /* 0 for any */
    const char *specifier;
} exceptions[] = {
    {"libnvToolsExt.*", 12, "<12.9"},
    {"libnvToolsExt.*", 13, NO_WHEEL},
    {"libnvtx3interop.*", 11, NO_WHEEL},
    {"libnvtx3interop.*", 12, ">=12.9"},
    {"libcupti.so.11.[0-6] libnvrtc.so.11.[01] libnvrtc-builtins.so.11.[0-6]", 0, NO_WHEEL},
    {"libcupti.so.11.7", 0, "==11.7.*"},
    {"libcufile* libcusparseLt.* libnvJitLink.* libnvfatbin.*", 11, NO_WHEEL},
    {"libcudnn*.so.[0-7] libcudnn*.so.[0-7].*", 0, NO_WHEEL},
    {"libcudnn*.so.8* libcutensor*.so.1", 13, NO_WHEEL},
    {"libnvinfer*.so.[0-9] libnvinfer*.so.[0-9].* libnvonnxparser.so.[0-9] libnvparsers.*", 0,
     NO_WHEEL},
};

/* The part of the package's version that the soname fixes, or NULL. */
static const char *series_in_wheel(const struct cuda_library *library, const char *soname,
                                   bool name_has_major)
{
    if (library->is_packaged_by_soname)
        return version_fields(library_suffix(soname), library->origin == FROM_TOOLKIT ? 2 : 1);
    return !name_has_major && cuda_major_of(soname) ? version_fields(library_suffix(soname), 1)
                                                    : NULL;
}

const char *wheel_for(const char *soname, int cuda_major)
{
    const struct cuda_library *library = cuda_library_named(soname);
    if (!library || !library->pip || cuda_major < 11 || cuda_major > NEWEST_KNOWN_MAJOR)
        return NULL;
    /* From CUDA 13 the toolkit's own wheels have no suffix, and the suffixed names are empty. */
    bool has_suffix = cuda_major < 13 || library->origin != FROM_TOOLKIT;
    const char *name = has_suffix ? format("%s-cu%d", library->pip, cuda_major) : library->pip;
    EACH_ROW (row, exceptions)
        if (matches_any(base_name(soname), row->sonames) &&
            (!row->cuda_major || row->cuda_major == cuda_major))
            return row->specifier ? format("%s%s", name, row->specifier) : NULL;
    return format("%s%s", name, if_known("==", series_in_wheel(library, soname, has_suffix), ".*"));
}

const char *directory_of_wheel(const char *name)
{
    const struct cuda_library *library = library_packaged_as(name);
    if (!library || !cuda_major_in_name(name))
        return format("nvidia/cu%d/lib", NEWEST_KNOWN_MAJOR);
    const char *part = after(library->pip, "nvidia-");
    return format("%s/lib", part ? format("nvidia/%s", replace_all(part, "-", "_")) : library->pip);
}

const char *conda_package_for(const char *soname, int cuda_major)
{
    const struct cuda_library *library = cuda_library_named(soname);
    if (!library || cuda_major > NEWEST_KNOWN_MAJOR ||
        (library->origin == FROM_TOOLKIT && !cuda_major))
        return NULL;
    if (library->origin == FROM_TOOLKIT && cuda_major < 12)
        return "cudatoolkit";
    if (equal(library_stem(soname), "libnvToolsExt"))
        return cuda_major == 12 ? "cuda-nvtx<12.9" : NULL;
    return library->conda;
}

const struct cuda_library *library_packaged_as(const char *name)
{
    name = without_cuda_tag(name);
    for (size_t i = 0; name && i < cuda_library_count; i++)
        if (equal(name, cuda_libraries[i].pip) || equal(name, cuda_libraries[i].conda))
            return &cuda_libraries[i];
    return equal(name, "libcudnn") ? cuda_library_named("libcudnn.so") : NULL;
}

bool is_nvidia_wheel(const char *name)
{
    return library_packaged_as(name) || is_meta_package(name) ||
           matches_any(name, "nvidia-cuda-* nvidia-nvvm");
}

bool collides_across_majors(const char *name)
{
    const struct cuda_library *library = library_packaged_as(name);
    return library && cuda_major_in_name(name) && library->origin == FROM_OWN_RELEASE;
}

bool is_meta_package(const char *name)
{
    return equal(name, "cuda-toolkit");
}

bool is_cuda_extra(const char *extra)
{
    return matches_any(extra, "and-cuda with-cuda cuda cuda1[0-9] cudnn ctk");
}

/* Sources: collect_env of PyTorch and vLLM, and JAX's print_environment_info. */
bool is_asked_for_in_tickets(const char *name)
{
    return is_stack_package(name) ||
           matches_any(name,
                       "numpy scipy cmake optree mkl* magma* onnx* keras transformers vllm sglang "
                       "pyzmq *nvml* nvidia-* *nccl* flashinfer* flash-attn* bitsandbytes "
                       "deepspeed numba* pycuda tensorrt* cuda-python paddlepaddle*");
}

bool is_stack_package(const char *name)
{
    return is_nvidia_wheel(name) || framework_with_package(name) ||
           matches_any(
               name,
               "torchvision torchaudio xformers triton pytorch-triton cuda-bindings cuda-version");
}
