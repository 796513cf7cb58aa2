#include "knowledge/extensions.h"

/* Source: each project's install guide. */
static const struct extension extensions[] = {
    {"torchvision", "torchvision", FROM_TORCH_INDEX},
    {"torchaudio", "torchaudio _torchaudio* libtorchaudio*", FROM_TORCH_INDEX},
    {"xformers", "xformers _C_flashattention*", FROM_TORCH_INDEX},
    {"flash-attn", "flash_attn flash_attn_*cuda", FROM_SOURCE},
    {"mamba-ssm", "mamba_ssm selective_scan_cuda", FROM_SOURCE},
    {"causal-conv1d", "causal_conv1d causal_conv1d_cuda", FROM_SOURCE},
    {"deepspeed", "deepspeed", FROM_SOURCE},
    {"torch-scatter", "torch_scatter", FROM_SOURCE},
    {"torch-sparse", "torch_sparse", FROM_SOURCE},
    {"torch-cluster", "torch_cluster", FROM_SOURCE},
    {"torch-spline-conv", "torch_spline_conv", FROM_SOURCE},
    {"mmcv", "mmcv", FROM_SOURCE},
    {"gsplat", "gsplat gsplat_cuda", FROM_SOURCE},
    {"vllm", "vllm", WITH_OWN_TORCH},
    {"sgl-kernel", "sgl_kernel", FROM_MAKER},
    {"pyg-lib", "pyg_lib libpyg", FROM_MAKER},
    {"sageattention", "sageattention _fused _qattn_*", FROM_MAKER},
    {"nunchaku", "nunchaku", FROM_MAKER},
    {"exllamav2", "exllamav2 exllamav2_ext", FROM_MAKER},
    {"autoawq-kernels", "awq_ext awq_inference_engine", FROM_MAKER},
    {"transformer-engine", "transformer_engine transformer_engine_*", FROM_MAKER},
    {"apex", "apex amp_C fused_layer_norm_cuda", FROM_MAKER},
    {"detectron2", "detectron2", FROM_MAKER},
    {"pytorch3d", "pytorch3d", FROM_MAKER},
    {"kaolin", "kaolin", FROM_MAKER},
    {"tinycudann", "tinycudann tinycudann_bindings*", FROM_MAKER},
    {"torchao", "torchao", FROM_MAKER},
    {"torchtext", "torchtext", FROM_MAKER},
    {"dgl", "dgl", FROM_MAKER},
};

const struct extension *extension_with_module(const char *module)
{
    return FIND_ROW(row, extensions, matches_any(module, row->modules));
}

const struct extension *extension_packaged_as(const char *name)
{
    return FIND_ROW(row, extensions, equal(name, row->package));
}
