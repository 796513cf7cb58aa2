#include "knowledge/extensions.h"

#define PYG_BUILDS "https://data.pyg.org/whl/"

/* Source: each project's install guide. */
static const struct extension extensions[] = {
    {"torchvision", "torchvision", .source = FROM_TORCH_INDEX},
    {"torchaudio", "torchaudio _torchaudio* libtorchaudio*", .source = FROM_TORCH_INDEX},
    {"xformers", "xformers _C_flashattention*", .source = FROM_TORCH_INDEX},
    {"flash-attn", "flash_attn flash_attn_*cuda", FROM_SOURCE,
     "https://github.com/Dao-AILab/flash-attention/releases"},
    {"mamba-ssm", "mamba_ssm selective_scan_cuda", .source = FROM_SOURCE},
    {"causal-conv1d", "causal_conv1d causal_conv1d_cuda", .source = FROM_SOURCE},
    {"deepspeed", "deepspeed", .source = FROM_SOURCE},
    {"torch-scatter", "torch_scatter", FROM_SOURCE, PYG_BUILDS},
    {"torch-sparse", "torch_sparse", FROM_SOURCE, PYG_BUILDS},
    {"torch-cluster", "torch_cluster", FROM_SOURCE, PYG_BUILDS},
    {"torch-spline-conv", "torch_spline_conv", FROM_SOURCE, PYG_BUILDS},
    {"mmcv", "mmcv", .source = FROM_SOURCE},
    {"gsplat", "gsplat gsplat_cuda", .source = FROM_SOURCE},
    {"vllm", "vllm", WITH_OWN_TORCH,
     "https://docs.vllm.ai/en/stable/getting_started/installation/gpu/"},
    {"sglang", "sglang", WITH_OWN_TORCH, "https://github.com/sgl-project/whl"},
    {"sgl-kernel", "sgl_kernel", .source = FROM_MAKER},
    {"pyg-lib", "pyg_lib libpyg", FROM_MAKER, PYG_BUILDS},
    {"sageattention", "sageattention _fused _qattn_*", .source = FROM_MAKER},
    {"nunchaku", "nunchaku", .source = FROM_MAKER},
    {"exllamav2", "exllamav2 exllamav2_ext", .source = FROM_MAKER},
    {"autoawq-kernels", "awq_ext awq_inference_engine", .source = FROM_MAKER},
    {"transformer-engine", "transformer_engine transformer_engine_*", .source = FROM_MAKER},
    {"apex", "apex amp_C fused_layer_norm_cuda", .source = FROM_MAKER},
    {"detectron2", "detectron2", .source = FROM_MAKER},
    {"pytorch3d", "pytorch3d", .source = FROM_MAKER},
    {"kaolin", "kaolin", .source = FROM_MAKER},
    {"tinycudann", "tinycudann tinycudann_bindings*", .source = FROM_MAKER},
    {"torchao", "torchao", .source = FROM_MAKER},
    {"torchcodec", "torchcodec", .source = FROM_MAKER},
    {"torchtext", "torchtext", .source = DISCONTINUED},
    {"dgl", "dgl", .source = FROM_MAKER},
};

/* In these rows, `version` lists several. */
static const struct extension_release releases[] = {
#define EXTENSION(package, versions, torch, cuda, targets, ...)                                    \
    {package, versions, torch, cuda, targets, {__VA_ARGS__}},
#include "knowledge/published.def"
};

const struct extension *extension_with_module(const char *module)
{
    return FIND_ROW(row, extensions, matches_any(module, row->modules));
}

const struct extension *extension_packaged_as(const char *name)
{
    return FIND_ROW(row, extensions, equal(name, row->package));
}

bool is_companion(const char *package)
{
    const struct extension *extension = extension_packaged_as(package);
    return extension && extension->source == FROM_TORCH_INDEX;
}

bool is_framework_or_companion(const char *package)
{
    return framework_with_package(package) || is_companion(package);
}

bool is_discontinued(const char *package)
{
    const struct extension *extension = extension_packaged_as(package);
    return extension && extension->source == DISCONTINUED;
}

bool brings_own_torch(const char *package)
{
    const struct extension *extension = extension_packaged_as(package);
    return extension && extension->source == WITH_OWN_TORCH;
}

extension_release_list releases_of_extension(const char *package, const char *processor)
{
    extension_release_list found = {0};
    EACH_ROW (row, releases)
        if (equal(row->package, package) && equal(row->platform.processor, processor))
            EACH (version, split(row->version, " ")) {
                struct extension_release *release = arena_copy(row, sizeof *row);
                release->version = version;
                PUSH(found, release);
            }
    return found;
}

const struct extension_release *extension_release(const char *package, const char *version,
                                                  const char *processor)
{
    return FIND(release, releases_of_extension(package, processor),
                equal(release->version, version));
}
