#include "knowledge/known_bugs.h"

#define CUBLAS_PATCHES "https://docs.nvidia.com/cuda/cublas-patch-release-notes/"
#define JAX_CHECKS "https://github.com/jax-ml/jax/blob/main/jax_plugins/cuda/__init__.py"

// clang-format off
const struct known_bug known_bugs[] = {
    /* NVIDIA's 5807900. JAX warns of all from 12.8 to 13.1, which the patches have outdated. */
    {"libcublasLt libcublas", {{"12.8", "12.8.5"}, {"12.9", "12.9.2"}, {"13.0", "13.1.1"}, {"13.2", "13.2.2"}}, 100, 119,
     "a matrix product can be silently wrong while another kernel uses Tensor Memory", .source = CUBLAS_PATCHES},
    /* NVIDIA's 6059292. */
    {"libcublasLt libcublas", {{"13.4", "13.4.1"}}, 100, 119,
     "an NVFP4 matrix product with NVFP4 output ignores its scale, and is wrong", CUBLAS_PATCHES, .is_rare = true},
    /* The range is the one that PyTorch's Convolution.cpp avoids. */
    {"libcudnn", {{"9.8", "9.15"}}, 0, 0,
     "a large 3D convolution in fp16 or bf16 can be silently wrong", "https://github.com/pytorch/pytorch/issues/163539", .is_rare = true},
    {"libcudnn", {{"9.0", "9.10.1"}}, 0, 0,
     "its matrix products are wrong where one process uses several GPUs", JAX_CHECKS, "12.9", .needs_several_gpus = true},
    {"libcudnn", {{"9.10.0", "9.10.1"}}, 0, 0,
     "it renumbered the block-scale data types, so a program that was built with another release gets the wrong ones", JAX_CHECKS, .is_rare = true},
};
// clang-format on

const size_t known_bug_count = COUNT(known_bugs);

const char *version_with_fix(const struct known_bug *bug, const char *version)
{
    /* Without its patch number, a version may be on either side of a fix. */
    if (split(version, ".").count < 3)
        return NULL;
    const struct version_range *range =
        FIND_ROW(each, bug->versions,
                 each->first && compare_versions(version, each->first) >= 0 &&
                     compare_versions(version, each->fixed) < 0);
    return range ? range->fixed : NULL;
}
