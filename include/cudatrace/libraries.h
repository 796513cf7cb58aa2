/* The CUDA libraries, for both the shim and the command. A row has the names of a library's files,
 * without "lib" and ".so", and then the fields of struct cuda_library in
 * tools/knowledge/libraries.h. A final '*' in a name admits the library's parts.
 *
 * Sources: the exports and contents of the conda-forge and pip builds of CUDA 9.2 to 13.4, and the
 * library tables of NVIDIA's cuda-python. */
#ifndef CUDATRACE_LIBRARIES_H
#define CUDATRACE_LIBRARIES_H

// clang-format off
#define TRACE_LIBRARIES(ROW, LIB) \
    ROW(LIB("cuda"), "the driver", FROM_DRIVER, "cu[A-Z]*", .version_marker = "Version ") \
    ROW(LIB("nvidia-ml"), "NVML", FROM_DRIVER, .symbols = "nvml[A-Z]*") \
    ROW(LIB("nvidia-ptxjitcompiler") LIB("nvidia-nvvm*") LIB("nvidia-gpucomp") LIB("nvidia-fatbinaryloader") \
        LIB("cudadebugger") LIB("nvoptix"), "a driver library", .origin = FROM_DRIVER) \
    ROW(LIB("nvcuvid"), "a driver library", FROM_DRIVER, .symbols = "cuvid[A-Z]*") \
    ROW(LIB("nvidia-encode"), "a driver library", FROM_DRIVER, .symbols = "NvEncodeAPI*") \
    ROW(LIB("cudart"), "the CUDA runtime", FROM_TOOLKIT, "cuda[A-Z]* __cuda[A-Z]*", "nvidia-cuda-runtime", .conda = "cuda-cudart") \
    ROW(LIB("cublasLt"), "cuBLASLt", FROM_TOOLKIT, "cublasLt*", "nvidia-cublas", "libcublas", .set = "cuBLAS", .property_call = "cublasLtGetProperty") \
    ROW(LIB("cublas") LIB("nvblas"), "cuBLAS", FROM_TOOLKIT, "cublas[A-Z]*", "nvidia-cublas", "libcublas", .set = "cuBLAS", .property_call = "cublasGetProperty") \
    ROW(LIB("cufft") LIB("cufftw"), "cuFFT", FROM_TOOLKIT, "cufft[A-Z]*", "nvidia-cufft", "libcufft", .property_call = "cufftGetProperty") \
    ROW(LIB("curand"), "cuRAND", FROM_TOOLKIT, "curand[A-Z]*", "nvidia-curand", "libcurand", .property_call = "curandGetProperty") \
    ROW(LIB("cusolver") LIB("cusolverMg"), "cuSOLVER", FROM_TOOLKIT, "cusolver[A-Z]*", "nvidia-cusolver", "libcusolver", .property_call = "cusolverGetProperty") \
    ROW(LIB("cusparse"), "cuSPARSE", FROM_TOOLKIT, "cusparse[A-Z]*", "nvidia-cusparse", "libcusparse", .property_call = "cusparseGetProperty") \
    ROW(LIB("cusparseLt"), "cuSPARSELt", FROM_OWN_RELEASE, "cusparseLt*", "nvidia-cusparselt", .conda = "cusparselt") \
    ROW(LIB("nvrtc") LIB("nvrtc.alt"), "NVRTC", FROM_TOOLKIT, "nvrtc[A-Z]*", "nvidia-cuda-nvrtc", "cuda-nvrtc", .version_marker = COMPILER_MARKER) \
    ROW(LIB("nvrtc-builtins") LIB("nvrtc-builtins.alt"), "NVRTC's built-ins", FROM_TOOLKIT, NULL, "nvidia-cuda-nvrtc", "cuda-nvrtc", .is_packaged_by_soname = true) \
    ROW(LIB("nvJitLink"), "nvJitLink", FROM_TOOLKIT, "__nvJitLink* nvJitLink*", "nvidia-nvjitlink", "libnvjitlink", .version_marker = COMPILER_MARKER) \
    ROW(LIB("nvfatbin"), "nvFatbin", FROM_TOOLKIT, "nvFatbin*", "nvidia-nvfatbin", .conda = "libnvfatbin") \
    ROW(LIB("nvvm"), "NVVM", FROM_TOOLKIT, "nvvm[A-Z]*", .conda = "cuda-nvvm") \
    ROW(LIB("cupti"), "CUPTI", FROM_TOOLKIT, "cupti[A-Z]*", "nvidia-cuda-cupti", .conda = "cuda-cupti") \
    ROW(LIB("nvToolsExt") LIB("nvtx3interop"), "NVTX", FROM_TOOLKIT, "nvtx[A-Z]*", "nvidia-nvtx", .conda = "cuda-nvtx") \
    ROW(LIB("nppc") LIB("nppi*") LIB("npps"), "NPP", FROM_TOOLKIT, "nppi[A-Z]* npps[A-Z]* nppGet*", "nvidia-npp", .conda = "libnpp") \
    ROW(LIB("nvjpeg"), "nvJPEG", FROM_TOOLKIT, "nvjpeg[A-Z]*", "nvidia-nvjpeg", "libnvjpeg", .property_call = "nvjpegGetProperty") \
    ROW(LIB("cufile") LIB("cufile_rdma"), "cuFile", FROM_TOOLKIT, "cuFile*", "nvidia-cufile", .conda = "libcufile") \
    ROW(LIB("cudnn") LIB("cudnn_*"), "cuDNN", FROM_OWN_RELEASE, "cudnn[A-Z]* _ZN5cudnn*", "nvidia-cudnn", "cudnn", .set = "cuDNN", \
        .version_marker = "cudnn_version_", .is_packaged_by_soname = true) \
    ROW(LIB("nccl"), "NCCL", FROM_OWN_RELEASE, "nccl[A-Z]*", "nvidia-nccl", "nccl", .version_marker = "NCCL version ") \
    ROW(LIB("cutensor") LIB("cutensorMg"), "cuTENSOR", FROM_OWN_RELEASE, "cutensor[A-Z]*", "cutensor", "cutensor", .is_packaged_by_soname = true) \
    ROW(LIB("nvshmem_host"), "NVSHMEM", FROM_OWN_RELEASE, "nvshmem*", "nvidia-nvshmem", .conda = "libnvshmem3") \
    ROW(LIB("nvinfer") LIB("nvinfer_*") LIB("nvonnxparser") LIB("nvparsers"), "TensorRT", FROM_OWN_RELEASE, "createInfer*", "tensorrt", \
        .is_packaged_by_soname = true) \
    /* A new row goes above this line, and ends in a backslash. */
// clang-format on

#endif
