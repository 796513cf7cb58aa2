#include "knowledge/python_modules.h"

#include "knowledge/wheels.h"

#include <ctype.h>

#define FOR_GPU .is_for_gpu = true

/* An install command is given only for a name that is here, or that an installed package requires:
 * on an index, a module's name may be anyone's package. Source: each project's install guide. */
// clang-format off
static const struct known_module modules[] = {
    {"torch", "torch", FOR_GPU, "PyTorch"}, {"torchvision", "torchvision", FOR_GPU}, {"torchaudio", "torchaudio", FOR_GPU},
    {"xformers", "xformers", FOR_GPU}, {"triton", "triton", FOR_GPU}, {"tensorflow", "tensorflow", FOR_GPU},
    {"jax", "jax", FOR_GPU}, {"jaxlib", "jaxlib", FOR_GPU}, {"cupy", "cupy-cuda%dx", FOR_GPU}, {"cupyx", "cupy-cuda%dx", FOR_GPU},
    {"onnxruntime", "onnxruntime-gpu", FOR_GPU}, {"ctranslate2", "ctranslate2", FOR_GPU}, {"numba", "numba-cuda[cu%d]", FOR_GPU},
    {"pycuda", "pycuda", FOR_GPU}, {"cuda.bindings", "cuda-bindings==%d.*", FOR_GPU}, {"pynvml", "nvidia-ml-py", FOR_GPU},
    {"cuda.cuda", "cuda-python<13", FOR_GPU}, {"cuda.cudart", "cuda-python<13", FOR_GPU}, {"cuda.nvrtc", "cuda-python<13", FOR_GPU},
    {"tensorrt", "tensorrt-cu%d", FOR_GPU}, {"cudf", "cudf-cu%d", FOR_GPU}, {"cuml", "cuml-cu%d", FOR_GPU},
    {"bitsandbytes", "bitsandbytes", FOR_GPU}, {"deepspeed", "deepspeed", FOR_GPU}, {"vllm", "vllm", FOR_GPU},
    {"sglang", "sglang", FOR_GPU}, {"xgboost", "xgboost", FOR_GPU}, {"transformers", "transformers", FOR_GPU}, {"accelerate", "accelerate", FOR_GPU},
    /* These need a build that suits the machine, or are on no index under a name of their makers'. */
    {"flash_attn", NULL, FOR_GPU}, {"faiss", NULL, FOR_GPU}, {"apex", NULL, FOR_GPU}, {"paddle", NULL, FOR_GPU}, {"mxnet", NULL, FOR_GPU},
    /* Others that GPU packages import, and whose packages have another name or are often undeclared. */
    {"numpy", .package = "numpy"}, {"yaml", .package = "pyyaml"}, {"PIL", .package = "pillow"}, {"cv2", .package = "opencv-python"},
    {"sklearn", .package = "scikit-learn"}, {"google.protobuf", .package = "protobuf"}, {"setuptools", .package = "setuptools"},
    {"distutils", .package = "setuptools"}, {"pkg_resources", .package = "setuptools<81"},
};
// clang-format on

bool is_in_module(const char *module, const char *parent)
{
    return parent && starts_with(module, parent) && strchr(".", module[strlen(parent)]);
}

const struct known_module *known_module(const char *module)
{
    return FIND_ROW(row, modules, is_in_module(module, row->module));
}

static bool is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || (letter && strchr("_-/\\", letter));
}

static const char *find_word(const char *text, const char *word)
{
    for (const char *at = text; text && word && *word && (at = strcasestr(at, word)); at++)
        if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(word)]))
            return at;
    return NULL;
}

static const struct known_module *first_module_in(const char *text, bool must_be_for_gpu)
{
    const struct known_module *first = NULL;
    const char *earliest = NULL;
    EACH_ROW (row, modules) {
        const char *at = find_word(text, row->title) ?: find_word(text, row->module);
        if (at && (row->is_for_gpu || !must_be_for_gpu) && (!earliest || at < earliest)) {
            earliest = at;
            first = row;
        }
    }
    return first;
}

const struct known_module *first_known_module_in(const char *text)
{
    return first_module_in(text, false);
}

const struct known_module *first_gpu_module_in(const char *text)
{
    return first_module_in(text, true);
}

static bool is_row_of_package(const struct known_module *row, const char *package)
{
    return row->package && matches_any(package, replace_all(until(row->package, "[<="), "%d", "*"));
}

bool is_module_of_package(const char *module, const char *package)
{
    const struct known_module *row = known_module(module);
    const char *plain = replace_all(without_cuda_tag(package), "-", "_");
    return (row && is_row_of_package(row, package)) || !strcasecmp(until(module, "."), plain) ||
           !strcasecmp(replace_all(module, ".", "_"), plain);
}

bool names_package(const char *text, const char *package)
{
    return find_word(text, package) || find_word(text, replace_all(package, "-", "_")) ||
           FIND_ROW(row, modules,
                    is_row_of_package(row, package) &&
                        (find_word(text, row->module) || find_word(text, row->title)));
}

bool is_gpu_package(const char *package)
{
    const struct known_module *row = known_module(replace_all(package, "-", "_"));
    return is_stack_package(package) || (row && row->is_for_gpu) || cuda_major_in_name(package) ||
           matches_any(package, "*cuda* *-gpu nvidia-*");
}
