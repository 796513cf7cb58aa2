#include "knowledge/variables.h"

#include <cudatrace/variables.h>

#define ROW(names, roles) {names, roles},
static const struct {
    const char *names;
    unsigned roles;
} rows[] = {TRACE_VARIABLE_TABLE(ROW, ROW, " ")};

bool has_role(const char *name, unsigned roles)
{
    return FIND_ROW(row, rows, (row->roles & roles) && matches_any(name, row->names)) != NULL;
}

const char *variables_with(unsigned roles)
{
    string_list names = {0};
    EACH_ROW (row, rows)
        if (row->roles & roles)
            PUSH(names, row->names);
    return join(names, " ");
}

bool is_traced_variable(const char *name)
{
    return FIND_ROW(row, rows, matches_any(name, row->names)) != NULL;
}

bool has_stack_prefix(const char *name)
{
    if (matches_any(name, "TF_VAR_* TF_CLI_* TF_CLOUD_*")) /* Terraform's */
        return false;
    return matches_any(name,
                       "LD_* GLIBC_* MALLOC_* PYTHON* CC CXX CPATH LIBRARY_PATH "
                       "CUDA* NVIDIA_* NVCC* NVRTC_* NVSHMEM_* NVTE_* CUBLAS* CUDNN_* CUFFT_* "
                       "CUFILE_* CUSOLVER* CUSPARSE* CUTENSOR_* CUPTI_* NCCL_* TRT_* "
                       "OMP_* KMP_* MKL_* OPENBLAS_* GLOO_* UCX_* FI_* NPY_* PROTOCOL_BUFFERS_* "
                       "TORCH* PYTORCH_* TRITON_* TF_* XLA_* JAX_* KERAS_* CUPY_* NUMBA_* ORT_* "
                       "FLAGS_* VLLM_* SGLANG_* FLASHINFER_* BNB_* CT2_* GGML_*");
}

bool is_set_by_launcher(const char *name)
{
    return matches_any(name, "SLURM* PBS_* LSB_* LSF_* SGE_* OMPI_* PMI* RAY_* TORCHELASTIC_* "
                             "KUBERNETES_* TF_CONFIG CUDATRACE* NVIDIA_VISIBLE_DEVICES");
}

bool limits_gpus(const char *name)
{
    return matches_any(
        name, "*VISIBLE* *_DEVICE *_DEVICES *DEVICE_ID* *GPU_ID* *_GPUS *_gpus CUDA_DEVICE_ORDER "
              "CUDA_DEVICE_*LIMIT* CUDA_MPS_*");
}
