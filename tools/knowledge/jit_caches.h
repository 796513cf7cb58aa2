/* Where compiled kernels and extensions are kept between runs. */
#pragma once

struct jit_cache {
    const char *title;
    const char *variable;     /* moves it */
    const char *usual_place;  /* "~" is the home, "%" XDG_CACHE_HOME, and "*" the user's name */
    double seconds_to_refill; /* that a run with an empty one gets on top of its limit */
};

/* Sources: each project's documentation of its variable. */
static const struct jit_cache jit_caches[] = {
    {"PyTorch's extensions", "TORCH_EXTENSIONS_DIR", "%/torch_extensions", 300},
    {"torch.compile", "TORCHINDUCTOR_CACHE_DIR", "/tmp/torchinductor_*", 120},
    {"Triton", "TRITON_CACHE_DIR", "~/.triton/cache", 30},
    {"CuPy", "CUPY_CACHE_DIR", "~/.cupy/kernel_cache", 30},
    {"PyCUDA", "PYCUDA_CACHE_DIR", "%/pycuda", 30},
    {"Warp", "WARP_CACHE_PATH", "%/warp", 60},
    {"Numba", "NUMBA_CACHE_DIR", .seconds_to_refill = 30},
    {"JAX", "JAX_COMPILATION_CACHE_DIR", .seconds_to_refill = 60},
    {"the driver", "CUDA_CACHE_PATH", "~/.nv/ComputeCache", 30},
};
