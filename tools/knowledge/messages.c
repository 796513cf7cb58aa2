#include "knowledge/messages.h"

#include "knowledge/libraries.h"

#define IN_WORD "[^ '\"`:;,()\\[\\]{}<>=|]"
#define WORD(name) "(?<" name ">" IN_WORD "{1,2048})(?<!\\.)"
/* For the start of a pattern, where each word must be tried only once. */
#define FILE_NAME(name) "(?<" name ">" IN_WORD "++)(*SKIP)"
#define SO "\\.so[.\\d]*"
#define LIBRARY_FILE FILE_NAME("library")
#define NO_FILE ": cannot open shared object file"
#define TOOL "(?<library>nvcc|ptxas)"
#define NO_GPU                                                                                     \
    "no CUDA-capable device is detected|CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|No CUDA GPUs are "  \
    "available"
#define ON_WINDOWS "PS [CD]:|C:\\\\|win_amd64|Windows PowerShell|Microsoft Windows"
#define OPTIONAL                                                                                   \
    "{library} is optional; its absence does not keep the program off the GPU",                    \
    {                                                                                              \
        .causes = { CAUSE_NOT_INSTALLED }                                                          \
    }
#define TOOL_NOT_FOUND                                                                             \
    "the program could not find {library}", {.causes = {CAUSE_TOOL_NOT_FOUND}},                    \
        .advice = {                                                                                \
            "print os.environ['PATH'] inside the program, since an IDE, sudo, cron or a service "  \
            "sets its own, and add the toolkit's bin directory, often /usr/local/cuda/bin, there", \
            "if it is nowhere, install the CUDA compiler; the driver and the runtime "             \
            "wheels do not have it"}
#define TENSORFLOW_ON_WINDOWS                                                                      \
    "these are Linux packages: on native Windows, TensorFlow's GPU support ends at 2.10",          \
        {.causes = {CAUSE_UNSUPPORTED_PLATFORM}},                                                  \
        .advice = {                                                                                \
            "use TensorFlow 2.10 with CUDA 11.2 and cuDNN 8.1",                                    \
            "or run the same install inside WSL2, where the Windows driver serves Linux programs"}

// clang-format off
const char tone_pattern[] = "(?<warning>Warning: |\\bwarning: |\\bWARN(ING)?\\b)|"
                            "(?<fatal>[a-zA-Z](Error|Exception): |error while loading|symbol lookup error|\\b(fatal|FATAL)\\b|terminate called)";
const char ignored_pattern[] = "\\G[^\\n]{0,100}?\\(ignored\\)";

const struct message messages[] = {
    {"(Kernel Module (for \\w+ )?|Driver Version ?: |Nvidia driver version: |kernel reported version is: )(?<driver>\\d{3,}(\\.\\d+){0,2})", NO_SYMPTOM, .source = "the driver, nvidia-smi, PyTorch, TensorFlow"},
    {"Cuda compilation tools, release (?<nvcc>\\d+\\.\\d+)", NO_SYMPTOM, .source = "nvcc"},

    /* The loader, and the programs that quote it. Where its own words follow theirs, those name the file that is really missing. */
    {"(?<library>libnvinfer\\w*" SO ")" NO_FILE, SYMPTOM_NOT_FOUND, "TensorFlow, ONNX Runtime", OPTIONAL,
     .context = {"tensorflow/|import tensorflow|Falling back to \\['CUDAExecutionProvider'"}, .is_harmless = true},
    {LIBRARY_FILE "(" NO_FILE "| => not found| is not found or cannot be loaded)", SYMPTOM_NOT_FOUND, .source = "glibc, ldd, Numba"},
    {"Could not load (dynamic library '|library )(?=" IN_WORD "*\\.so)" WORD("library") "(?!" IN_WORD "*+.{0,120}?rror: )", SYMPTOM_NOT_FOUND, .source = "TensorFlow, cuDNN"},
    {"Unable to load any of \\{(?<library>\\w+\\.so\\.\\d+)", SYMPTOM_NOT_FOUND, .source = "cuDNN"},
    {"nvrtc: error: failed to open " WORD("library"), SYMPTOM_NOT_FOUND, .source = "NVRTC"},
    {"(?<library>libbitsandbytes_cpu\\.so): undefined symbol: " WORD("symbol"), SYMPTOM_NO_SYMBOL, "bitsandbytes", .is_afterword = true},
    {"AttributeError: " WORD("library") ": undefined symbol: " WORD("symbol"), SYMPTOM_NO_SYMBOL, .source = "ctypes"},
    {"(?<library>lib(cuda|nvidia-[\\w-]+)" SO "): undefined symbol: " WORD("symbol"), SYMPTOM_NO_SYMBOL, .source = "glibc's dlsym"},
    {FILE_NAME("user") ": undefined symbol: " WORD("symbol") "(, version " WORD("version") ")?", SYMPTOM_NO_SYMBOL, .source = "glibc"},
    {FILE_NAME("user") ": symbol " WORD("symbol") ",? version " WORD("version") " not defined in file", SYMPTOM_NO_SYMBOL, .source = "glibc before 2.28"},
    {LIBRARY_FILE ": version ." WORD("version") ". not found( \\(required by " WORD("user") ")?", SYMPTOM_NO_VERSION, .source = "glibc"},
    {LIBRARY_FILE ": (file too short|ELF load command past end of file)", SYMPTOM_REFUSED, "glibc", "{library} is empty or cut short", .suspects = {.causes = {CAUSE_DAMAGED_FILE}}},
    {LIBRARY_FILE ": invalid ELF header", SYMPTOM_REFUSED, "glibc", "{library} is not a library: it may be a link or a Git LFS pointer saved as text", .suspects = {.causes = {CAUSE_DAMAGED_FILE}}},
    {"(?<library>/usr/lib/i386-linux-gnu/[\\w.+-]+): wrong ELF class", SYMPTOM_REFUSED, "programs that try every libcuda", "{library} is for another word size", {.causes = {CAUSE_WRONG_ARCHITECTURE}},
     .context = {"x86_64-linux-gnu/lib(cuda|nvidia)"}, .is_harmless = true},
    {LIBRARY_FILE ": wrong ELF class", SYMPTOM_REFUSED, "glibc", "{library} is for another word size", .suspects = {.causes = {CAUSE_WRONG_ARCHITECTURE}}},
    {LIBRARY_FILE NO_FILE ": Permission denied", SYMPTOM_REFUSED, "glibc", "{library} may not be read by this user", .suspects = {.causes = {CAUSE_PERMISSION_DENIED}}},
    {LIBRARY_FILE ": cannot enable executable stack", SYMPTOM_REFUSED, "glibc", "{library} asks for an executable stack, which the system refuses", .suspects = {.causes = {CAUSE_EXECUTABLE_STACK}}},
    {LIBRARY_FILE ": cannot allocate memory in static TLS block", SYMPTOM_REFUSED, "glibc", "{library} needs static thread-local storage, and too little is left", .suspects = {.causes = {CAUSE_STATIC_TLS}}},
    {"cannot load any more object with static TLS", SYMPTOM_REFUSED, "glibc before 2.22", "a library needs static thread-local storage, and too little is left", .suspects = {.causes = {CAUSE_STATIC_TLS}}},
    {LIBRARY_FILE ": (failed to map segment|cannot map zero-fill|cannot [a-z -]{1,60}: Cannot allocate memory)", SYMPTOM_REFUSED, "glibc", "{library} could not be mapped into memory",
     .suspects = {.causes = {CAUSE_NOEXEC_MOUNT, CAUSE_ADDRESS_SPACE_LIMIT}, "findmnt -T on the file shows noexec; ulimit -v shows a limit"}},

    /* CUDA's statuses, by text and by name. */
    {"CUDA driver is a stub library|CUDA_ERROR_STUB_LIBRARY|cudaErrorStubLibrary", SYMPTOM_STATUS, "CUDA", "the toolkit's stub was loaded in place of the driver (error 34)", .status = STATUS_STUB},
    {"driver version is insufficient|cudaErrorInsufficientDriver", SYMPTOM_STATUS, "CUDA",
     "the runtime found no driver that is new enough (error 35); it says the same when it finds none at all", .status = STATUS_INSUFFICIENT_DRIVER},
    {NO_GPU, SYMPTOM_STATUS, "CUDA, PyTorch", "the driver loaded, and found no GPU (error 100)", {.causes = {CAUSE_DEVICES_HIDDEN}}, STATUS_NO_DEVICE, .context = {"CUDA_VISIBLE_DEVICES=(\"\"|''|\"?-1| )"}},
    {NO_GPU, SYMPTOM_STATUS, "CUDA, PyTorch", "the driver loaded, and found no GPU (error 100)", .status = STATUS_NO_DEVICE},
    {"device kernel image is invalid|CUDA_ERROR_INVALID_IMAGE", SYMPTOM_STATUS, "CUDA", "the driver refused a compiled kernel (error 200)", .status = STATUS_INVALID_IMAGE},
    {"no kernel image is available|CUDA_ERROR_NO_BINARY_FOR_GPU|cudaErrorNoKernelImageForDevice|is not compatible with the current PyTorch installation", SYMPTOM_STATUS, "CUDA, PyTorch",
     "the program has no code for this GPU (error 209)", .status = STATUS_NO_KERNEL_IMAGE},
    {"PTX JIT compiler library not found|JIT_COMPILER_NOT_FOUND|cudaErrorJitCompilerNotFound", SYMPTOM_STATUS, "CUDA", "libcuda cannot load its PTX compiler (error 221)",
     .status = STATUS_NO_COMPILER, .library = "libnvidia-ptxjitcompiler.so.1"},
    {"PTX was compiled with an unsupported toolchain|UNSUPPORTED_PTX_VERSION|cudaErrorUnsupportedPtxVersion", SYMPTOM_STATUS, "CUDA", "the program's PTX is newer than the driver (error 222)", .status = STATUS_PTX_TOO_NEW},
    {"PTX JIT compilation was disabled|JIT_COMPILATION_DISABLED|cudaErrorJitCompilationDisabled", SYMPTOM_STATUS, "CUDA",
     "the program has only PTX for this GPU, and CUDA_DISABLE_PTX_JIT forbids compiling it (error 223)", .status = STATUS_JIT_DISABLED},
    {"might have already set an error\\? Error 2: out of memory", SYMPTOM_STATUS, "PyTorch", "the driver had no memory to start in (error 2)",
     {.causes = {CAUSE_ADDRESS_SPACE_LIMIT, CAUSE_GPU_BUSY}, "ulimit -v shows a limit; nvidia-smi shows who holds the GPU"}, STATUS_OUT_OF_MEMORY, .library = DRIVER_SONAME},
    {"CUDA out of memory(\\. Tried to allocate [\\d.]+ \\w+[. (]+GPU \\d+)?|(?i:cuda)\\w*[\\w :'()]{0,30}?out of memory|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|"
     "RESOURCE_EXHAUSTED: Out of memory|OOM when allocating tensor|OutOfMemoryError: Out of memory allocating", SYMPTOM_STATUS, "CUDA, PyTorch, JAX, TensorFlow, CuPy",
     "the GPU's memory ran out", .status = STATUS_OUT_OF_MEMORY},
    {"CU(BLAS|DNN|SPARSE|SOLVER)_STATUS_ALLOC_FAILED|CUFFT_ALLOC_FAILED", SYMPTOM_STATUS, "CUDA's libraries", "the GPU's memory ran out", .status = STATUS_OUT_OF_MEMORY, .is_disguise = true},
    {"Free memory on device .{0,60}? on startup is less than desired", SYMPTOM_STATUS, "vLLM", "too little of the GPU's memory was free when the program started",
     {.causes = {CAUSE_GPU_BUSY}}, STATUS_OUT_OF_MEMORY, .advice = {"end the processes that nvidia-smi lists, or lower --gpu-memory-utilization"}},
    {"busy or unavailable|CUDA_ERROR_DEVICE_UNAVAILABLE|cudaErrorDevicesUnavailable", SYMPTOM_STATUS, "CUDA",
     "the GPU admits no further process (error 46), as in exclusive mode", .status = STATUS_DEVICES_UNAVAILABLE},
    {"MPS client failed to connect|MPS_CONNECTION_FAILED|cudaErrorMpsConnectionFailed", SYMPTOM_STATUS, "CUDA", "the GPU is shared through MPS, whose daemon did not answer (error 805)", .status = STATUS_MPS_CONNECTION},
    {"MPS server is not ready|MPS_SERVER_NOT_READY|cudaErrorMpsServerNotReady", SYMPTOM_STATUS, "CUDA", "the GPU is shared through MPS, whose server is not ready (error 807)", .status = STATUS_MPS_NOT_READY},
    {"system not yet initialized|CUDA_ERROR_SYSTEM_NOT_READY|cudaErrorSystemNotReady", SYMPTOM_STATUS, "CUDA", "the GPUs are not ready (error 802): Fabric Manager is not running", .status = STATUS_NOT_READY},
    {"unsupported display driver / cuda driver combination|SYSTEM_DRIVER_MISMATCH|cudaErrorSystemDriverMismatch", SYMPTOM_STATUS, "CUDA", "libcuda does not match the kernel module (error 803)", .status = STATUS_MISMATCH},
    {"forward compatibility was attempted|COMPAT_NOT_SUPPORTED_ON_DEVICE|cudaErrorCompatNotSupportedOnDevice", SYMPTOM_STATUS, "CUDA",
     "a libcuda that is newer than the kernel module was loaded, and this GPU has no forward compatibility (error 804); if the driver was just upgraded, reboot", .status = STATUS_COMPAT_UNSUPPORTED},
    {"CUDA unknown error|cuInit: CUDA_ERROR_UNKNOWN|cuInit failed: unknown error", SYMPTOM_STATUS, "PyTorch, TensorFlow, PyCUDA", "the driver would not start (error 999)", .status = STATUS_UNKNOWN},

    /* The driver, in other words. */
    {"Driver/library version mismatch|does not match DSO version", SYMPTOM_COMPLAINT, "NVML, TensorFlow", "the driver's libraries do not match the running kernel module", {.causes = {CAUSE_KERNEL_MODULE_MISMATCH}}, .library = DRIVER_SONAME},
    {"libcuda\\.so\\.1, needed by", SYMPTOM_COMPLAINT, "GNU ld", "the linker did not find the driver, which a build does not need",
     {.causes = {CAUSE_NO_DRIVER, CAUSE_NOT_ON_PATH}, "on a machine that only builds, link with -Wl,--allow-shlib-undefined; otherwise see whether ldconfig -p lists libcuda.so.1"}, .library = DRIVER_SONAME},
    {"cannot find -lcuda(?![\\w-])", SYMPTOM_COMPLAINT, "GNU ld", "the linker did not find libcuda.so, the driver's name without a number",
     {.causes = {CAUSE_MISSING_LINK, CAUSE_NO_DRIVER}, "if ldconfig -p lists libcuda.so.1, only the link is missing; to build, the toolkit's stubs directory in LIBRARY_PATH will do too"}, .library = "libcuda.so"},
    {"unsatisfied condition: cuda>=", SYMPTOM_COMPLAINT, "NVIDIA Container Toolkit", "the container's image asks for a newer CUDA than the host's driver supports", {.causes = {CAUSE_DRIVER_TOO_OLD}}, .library = DRIVER_SONAME},
    {"NVIDIA driver on your system is too old", SYMPTOM_COMPLAINT, "PyTorch", "the libcuda that loaded is older than this build of PyTorch needs",
     {.causes = {CAUSE_DRIVER_TOO_OLD, CAUSE_COMPAT_MISMATCH}, "if nvidia-smi shows the same CUDA version as the message, driver-too-old; if a higher one, an old compat directory is on the path"}, .library = DRIVER_SONAME},
    {"Found no NVIDIA driver on your system", SYMPTOM_COMPLAINT, "PyTorch", "the program found no NVIDIA driver", {.causes = {CAUSE_NO_DRIVER, CAUSE_STUB_DRIVER}, .first_is_usual = true}, .library = DRIVER_SONAME},
    {"Cannot re-initialize CUDA in forked subprocess", SYMPTOM_COMPLAINT, "PyTorch", "a forked process used CUDA after its parent had started it", {.causes = {CAUSE_FORK_AFTER_INIT}}, .library = DRIVER_SONAME},

    /* Frameworks and tools. */
    {"Torch not compiled with CUDA enabled", SYMPTOM_COMPLAINT, "PyTorch", "the installed framework has no CUDA backend", .suspects = {.causes = {CAUSE_CPU_ONLY_BUILD}}},
    {"CUDA-enabled jaxlib is not installed", SYMPTOM_COMPLAINT, "JAX", "the installed framework has no CUDA backend", {.causes = {CAUSE_CPU_ONLY_BUILD}}, .is_afterword = true},
    {"Defaulting to libbitsandbytes_cpu|bitsandbytes was compiled without GPU support", SYMPTOM_COMPLAINT, "bitsandbytes", "bitsandbytes fell back to its CPU library",
     .suspects = {.causes = {CAUSE_CPU_ONLY_BUILD, CAUSE_NO_DRIVER, CAUSE_VERSION_NOT_INSTALLED}, "if torch.cuda.is_available() is true, this release of bitsandbytes has no build for PyTorch's CUDA"}},
    {"were compiled with different CUDA", SYMPTOM_COMPLAINT, "torchvision, torchaudio", "PyTorch and one of its extensions were built for different CUDA releases", .suspects = {.causes = {CAUSE_STALE_EXTENSION}}},
    {"cuDNN version incompatibility|Loaded runtime CuDNN library", SYMPTOM_COMPLAINT, "PyTorch, TensorFlow", "the cuDNN that loaded is older than the one that the framework was built with",
     {.causes = {CAUSE_SHADOWED_LIBRARY, CAUSE_MIXED_FAMILY, CAUSE_LIBRARY_TOO_OLD}, "if it works with LD_LIBRARY_PATH unset, a directory there hides the framework's own cuDNN"}, .library = "libcudnn.so"},
    {TOOL "( was not found|: (command )?not found|'?: No such file|' not found|' is not recognized)", SYMPTOM_NO_TOOL, "PyCUDA, shells", TOOL_NOT_FOUND},
    {"(No such file or directory: '([^' ]{0,2048}/)?|Couldn't invoke |command not found: |invoking ')" TOOL "\\b", SYMPTOM_NO_TOOL, "Python, XLA, zsh, PyCUDA", TOOL_NOT_FOUND},
    {"mismatches the version that was used to compile PyTorch", SYMPTOM_COMPLAINT, "PyTorch", "the nvcc that was found is of another CUDA major than PyTorch was built with",
     {.causes = {CAUSE_VERSION_NOT_INSTALLED, CAUSE_TOOL_NOT_FOUND}, "if a toolkit of PyTorch's major is installed, point CUDA_HOME at it; if not, install one"}, .library = "nvcc"},
    {"libdevice not found|Can't find libdevice directory", SYMPTOM_COMPLAINT, "XLA", "XLA did not find libdevice, which comes with the CUDA compiler",
     {.causes = {CAUSE_NOT_INSTALLED, CAUSE_NOT_ON_PATH}, "if a toolkit has nvvm/libdevice, name it in XLA_FLAGS=--xla_gpu_cuda_data_dir=TOOLKIT; if not, install the CUDA compiler"}, .library = "libdevice.10.bc"},
    {"is not defined for option 'gpu-name'|ptxas does not support CC", SYMPTOM_COMPLAINT, "ptxas, XLA", "the ptxas that ran is older than the GPU", {.causes = {CAUSE_TOOL_TOO_OLD}}, .library = "ptxas"},
    {"no socket interface found", SYMPTOM_COMPLAINT, "NCCL", "NCCL found no network interface to use", {.causes = {CAUSE_BAD_SETTING}}, .library = "libnccl.so.2",
     .advice = {"set NCCL_SOCKET_IFNAME to an interface that ip -brief address lists, or unset it"}},

    /* Windows. */
    {"tensorflow(-gpu)?==2\\.(1[1-9]|[2-9]\\d)|tensorflow\\[and-cuda]", SYMPTOM_COMPLAINT, "pip", TENSORFLOW_ON_WINDOWS, .context = {ON_WINDOWS}},
    {"(No matching distribution found for|satisfies the requirement) nvidia-", SYMPTOM_COMPLAINT, "pip", TENSORFLOW_ON_WINDOWS, .context = {ON_WINDOWS, "tensorflow"}},
    {"(Could not (load dynamic library '|load library |locate )|Error loading \")([^\"']{0,512}?[\\\\/ ])?\?(?<library>[\\w.+-]{1,256}\\.dll)", SYMPTOM_COMPLAINT, "TensorFlow, cuDNN, PyTorch",
     "{library}, or a DLL that it needs, was not found; Windows looks on PATH",
     {.causes = {CAUSE_VERSION_NOT_INSTALLED, CAUSE_NOT_ON_PATH, CAUSE_NOT_INSTALLED}, "search the disk for it"},
     .advice = {"if it is there, add its directory to PATH; if not, install that CUDA release"}},
};
// clang-format on

const struct message optional_miss = {NULL, SYMPTOM_NOT_FOUND, "glibc", OPTIONAL,
                                      .is_harmless = true};

const size_t message_count = COUNT(messages);
