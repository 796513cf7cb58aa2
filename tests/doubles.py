"""Stand-ins for the driver and the CUDA libraries. "Device" memory is the host's."""

import json
import struct

NO_IMAGE = "CUDA error: no kernel image is available for execution on the device"

# STATUS is what cuInit returns; the variable WRONG names a function that gives a wrong result,
# CRASH one that aborts, and HANG one that never returns. CUDA_ORDER has the digit that each of CUDA's
# devices has for a UUID.
COMMON = r"""
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
static int is_named_by(const char *variable, const char *function) {
    return getenv(variable) && !strcmp(getenv(variable), function);
}
static int enter(const char *function) {
    if (is_named_by("CRASH", function)) { puts("last words"); fflush(stdout); abort(); }
    while (is_named_by("HANG", function)) pause();
    return is_named_by("WRONG", function);
}
static void fill(void **arguments, int error) {
    unsigned *out = *(unsigned **)arguments[0], seed = *(unsigned *)arguments[1];
    for (unsigned i = 0; i < 256; i++) out[i] = 3 * i + seed + (i == 7 && error);
}
"""

DRIVER = r"""
#include <dlfcn.h>
static pid_t initialised_in;
int real_drivers_use(int descriptor) { return ioctl(descriptor, 0); }
int cuInit(unsigned flags) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    enter(__func__);
    if (initialised_in && initialised_in != getpid()) return 3;
    initialised_in = getpid();
    return visible && (!*visible || *visible == '-') ? 100 : STATUS;
}
int cuDriverGetVersion(int *version) { *version = LEVEL; return 0; }
int cuDeviceGetCount(int *count) { *count = GPUS; return 0; }
int cuDeviceGet(int *device, int ordinal) { *device = ordinal; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Test GPU"); return 0; }
int cuDeviceGetUuid_v2(char *uuid, int device) {
    if (!getenv("CUDA_ORDER")) return 801;
    memset(uuid, 0x11 * (getenv("CUDA_ORDER")[device] - '0'), 16);
    return 0;
}
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? CAPABILITY / 10 : which == 76 ? CAPABILITY % 10
           : which == 20 ? 3 * !!getenv("EXCLUSIVE") : 128;
    return 0;
}
int cuDevicePrimaryCtxRetain(void **context, int device) {
    enter(__func__);
    return getenv("CONTEXT_STATUS") ? atoi(getenv("CONTEXT_STATUS")) : 0;
}
int cuCtxCreate_v2(void) { return 0; }
int cuCtxCreate_v3(void) { return 0; }
int cuCtxCreate_v4(void) { return 0; }
int cuCtxSetCurrent(void *context) { return 0; }
int cuMemAlloc_v2(void **memory, size_t size) { *memory = malloc(size); return 0; }
int cuMemcpyHtoD_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cuModuleLoadData(void **module, const char *code) { return LOAD_STATUS; }
int cuModuleGetFunction(void **function, void *module, const char *name) { return 0; }
int cuLaunchKernel(void *f, int a, int b, int c, int d, int e, int g, int shared, void *stream,
                   void **arguments) { fill(arguments, enter(__func__)); return 0; }
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *why) {
    static const struct { const char *name; void *function; } known[] = {
        {"cuInit", cuInit}, {"cuGetProcAddress", cuGetProcAddress_v2}, {"cuCtxCreate", cuCtxCreate_v2}};
    *function = NULL;
    for (int i = 0; i < 3; i++) if (!strcmp(name, known[i].name)) *function = known[i].function;
    return version > LEVEL;
}
"""

# The error log, with the messages of driver 580. cuFail(STATUS, KERNEL) stands for any call that fails.
DRIVER_LOG = r"""
static void (*callbacks[4])(void *, int, char *, size_t);
int cuLogsRegisterCallback(void *callback, void *data, void **handle) {
    int i = 0;
    while (callbacks[i]) i++;
    callbacks[i] = callback;
    return 0;
}
int cuWriteLog(char *line) {
    for (int i = 0; callbacks[i]; i++) callbacks[i](NULL, 0, line, strlen(line));
    return 0;
}
int cuFail(int status, const char *kernel) {
    char line[200];
    sprintf(line, "Kernel (%s) cannot be found in library due to compilation error", kernel);
    if (kernel) cuWriteLog(line);
    sprintf(line, "Returning %d (CUDA_ERROR_X) from %s", status, kernel ? "cuLibraryGetKernel" : "cuCall");
    cuWriteLog(line);
    return status;
}
"""

# USES has "FREE,MODE,PID" for each GPU of 1,000 MiB; that process holds the rest. A GPU's UUID is
# its index, repeated. With UNLIKE their models differ, and with MIG they are the instances of one GPU.
NVML = r"""
static int field(long gpu, int which) {
    int fields[3][3] = {0};
    sscanf(getenv("USES"), "%d,%d,%d %d,%d,%d", fields[0], fields[0] + 1, fields[0] + 2, fields[1],
           fields[1] + 1, fields[1] + 2);
    return fields[gpu][which];
}
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 1 + (strchr(getenv("USES"), ' ') && !getenv("MIG"));
    return 0;
}
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *gpu) {
    *gpu = getenv("MIG") ? 2 : index;
    return is_named_by("CLOSED", index ? "1" : "0") ? 4 : 0;
}
int nvmlDeviceGetMigMode(long gpu, int *mode, int *pending) { *mode = gpu == 2; return 0; }
int nvmlDeviceGetMaxMigDeviceCount(long gpu, unsigned *count) { *count = 7; return 0; }
int nvmlDeviceGetMigDeviceHandleByIndex(long gpu, unsigned index, long *instance) {
    *instance = index;
    return index < 2 ? 0 : 6;
}
int nvmlDeviceGetUUID(long gpu, char *uuid) {
    sprintf(uuid, "%s-xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", getenv("MIG") && gpu < 2 ? "MIG" : "GPU");
    for (; *uuid; uuid++) if (*uuid == 'x') *uuid = '0' + gpu;
    return 0;
}
int nvmlDeviceGetName(long gpu, char *name) {
    strcpy(name, gpu && getenv("UNLIKE") ? "Fast GPU" : "Test GPU");
    return 0;
}
int nvmlDeviceGetCudaComputeCapability(long gpu, int *major, int *minor) { *major = 9; return 0; }
int nvmlDeviceGetComputeMode(long gpu, int *mode) { *mode = field(gpu, 1); return 0; }
int nvmlDeviceGetMemoryInfo(long gpu, long *bytes) {
    bytes[0] = 1000L << 20, bytes[1] = (long)field(gpu, 0) << 20;
    return 0;
}
int nvmlDeviceGetComputeRunningProcesses_v3(long gpu, unsigned *count, long *holder) {
    *count = !!field(gpu, 2);
    holder[0] = field(gpu, 2), holder[1] = (1000L - field(gpu, 0)) << 20;
    return 0;
}
"""

RUNTIME = r"""
#include <dlfcn.h>
struct dim3 { unsigned x, y, z; };
int cudaRuntimeGetVersion(int *version) { *version = LEVEL; return 0; }
int cudaFree(void *memory) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*get)(const char *, void *, int, uint64_t, int *), (*init)(unsigned), (*ask)(int *), level;
    if (!driver || !(get = dlsym(driver, "cuGetProcAddress_v2"))) return 35;
    ask = dlsym(driver, "cuDriverGetVersion");
    if (ask(&level) || level / 1000 < LEVEL / 1000) return 35;
    get("cuNotThere", &init, 11000, 0, NULL);
    get("cuInit", &init, 2000, 0, NULL);
    return init(0) ?: ((int (*)(void **, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(&memory, 0);
}
int cudaSetDevice(int device) { return cudaFree(0); }
void *__cudaRegisterFatBinary(int *wrapper) { return *wrapper == 0x466243B1 ? wrapper : NULL; }
void __cudaRegisterFunction(void) {}
int cudaMalloc(void **memory, size_t size) { *memory = calloc(1, size); return 0; }
int cudaMemcpy(void *to, void *from, size_t size) { memcpy(to, from, size); return 0; }
int cudaLaunchKernel(void *kernel, struct dim3 grid, struct dim3 block, void **arguments) {
    fill(arguments, enter(__func__));
    return 0;
}
"""

CUBLAS = r"""
int cublasGetProperty(int which, int *value) { *value = (int[]){12, 4, 5}[which]; return 0; }
int cublasCreate_v2(void **handle) { enter(__func__); return 0; }
int cublasDestroy_v2(void *handle) { return 0; }
int cublasSgemm_v2(void *handle, int ta, int tb, int m, int n, int k, float *alpha, float *a,
                   int lda, float *b, int ldb, float *beta, float *c, int ldc) {
    for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) for (int l = 0; l < k; l++)
        c[j * ldc + i] += *alpha * a[l * lda + i] * b[j * ldb + l];
    c[5] += enter(__func__);
    return 0;
}
"""

# The 16-bit products. NARROW names the type, 2 for fp16 or 14 for bf16, in which WRONG applies.
CUBLAS_LT = r"""
static int shift_of(int type) { return type == 2 ? 13 : 16; }
static unsigned bias_of(int type) { return type == 2 ? 112u << 23 : 0; }
static float wide(uint16_t x, int type) {
    unsigned bits = (x & 0x7FFF ? ((x & 0x7FFF) << shift_of(type)) + bias_of(type) : 0) | (x & 0x8000u) << 16;
    return *(float *)&bits;
}
static int multiply(const char *function, uint16_t *a, uint16_t *b, uint16_t *c, int type) {
    for (int i = 0; i < 16; i++) for (int j = 0; j < 16; j++) {
        float sum = i == 5 && enter(function) && atoi(getenv("NARROW")) == type;
        for (int l = 0; l < 16; l++) sum += wide(a[l * 16 + i], type) * wide(b[j * 16 + l], type);
        unsigned bits = *(unsigned *)&sum;
        c[j * 16 + i] = sum ? (bits >> 16 & 0x8000) | ((bits & 0x7FFFFFFF) - bias_of(type)) >> shift_of(type) : 0;
    }
    return 0;
}
int cublasGemmEx(void *handle, int ta, int tb, int m, int n, int k, float *alpha, void *a, int type,
                 int lda, void *b, int btype, int ldb, float *beta, void *c) {
    return multiply(__func__, a, b, c, type);
}
int cublasLtCreate(void) { return 0; }
int cublasLtDestroy(void) { return 0; }
int cublasLtMatmulDescCreate(void) { return 0; }
int cublasLtMatrixLayoutCreate(long *layout, int type) { *layout = type; return 0; }
int cublasLtMatmul(void *handle, void *operation, float *alpha, void *a, long type, void *b, long tb,
                   float *beta, void *c) {
    return multiply(__func__, a, b, c, type);
}
"""

CUDNN = r"""
#define SUCCEED(name) int cudnn##name(void) { return 0; }
SUCCEED(Create) SUCCEED(Destroy) SUCCEED(CreateTensorDescriptor) SUCCEED(SetTensor4dDescriptor)
SUCCEED(CreateFilterDescriptor) SUCCEED(SetFilter4dDescriptor) SUCCEED(CreateConvolutionDescriptor)
SUCCEED(SetConvolution2dDescriptor) SUCCEED(GetConvolutionForwardWorkspaceSize)
size_t cudnnGetVersion(void) { return VERSION; }
int cudnnConvolutionForward(void *h, float *alpha, void *xd, float *x, void *wd, float *w, void *cd,
                            int algorithm, void *space, size_t size, float *beta, void *yd,
                            float *y) {
    for (int r = 0; r < 14; r++) for (int c = 0; c < 14; c++) for (int k = 0; k < 9; k++)
        y[r * 14 + c] += w[k] * x[(r + k / 3) * 16 + c + k % 3];
    y[5] += enter(__func__);
    return 0;
}
"""

NVRTC = r"""
int nvrtcVersion(int *major, int *minor) { *major = RELEASE / 10; *minor = RELEASE % 10; return 0; }
int nvrtcCreateProgram(void **program) { return 0; }
int nvrtcCompileProgram(void *program, int count, char **options) {
    enter(__func__);
    return count && atoi(strrchr(options[0], '_') + 1) > NEWEST_GPU ? 5 : 0;
}
int nvrtcGetCUBINSize(void *program, size_t *size) { *size = 4; return 0; }
int nvrtcGetCUBIN(void *program, char *code) { return 0; }
int nvrtcGetPTXSize(void *program, size_t *size) { *size = 4; return 0; }
int nvrtcGetPTX(void *program, char *text) { strcpy(text, "ptx"); return 0; }
"""

# What TensorFlow asks of a driver before it lists a GPU; succeeding is enough.
TENSORFLOW_CALLS = [
    "cuDeviceComputeCapability",
    "cuDeviceGetPCIBusId",
    "cuDeviceGetProperties",
    "cuDeviceTotalMem_v2",
]


def _build(shop, path, source, soname=None, **macros):
    flags = [f"-D{name}={value}" for name, value in macros.items()] + ["-Wl,-Bsymbolic"]
    return shop.library(path, source=COMMON + source, soname=soname, flags=flags)


def _compatibility_note(level, branches):
    release = f"{level // 1000}.{level % 1000 // 10}"
    fields = {"format": 1, "CUDA version": release, "driver": branches, "device": [1, 2]}
    text = json.dumps(fields, separators=(",", ":")).encode() + b"\0"
    note = struct.pack("<III20s", 19, len(text), 0, b"NVIDIA Corporation") + text
    note += bytes(-len(note) % 4)
    attributes = '__attribute__((used, aligned(4), section(".note.cuda.fwd_compatibility")))'
    return f"{attributes} static const char note[] = {{{','.join(map(str, note))}}};\n"


def driver(shop, directory="driver", *, version="550.54.15", level=12040, status=0, gpus=1,
           capability=90, load_status=0, logs=False, also=("cuCtxPushCurrent_v2",),
           branches=()):  # fmt: skip
    source = (
        DRIVER + DRIVER_LOG * logs + "".join(f"int {name}(void) {{ return 0; }}\n" for name in also)
    )
    if branches:
        source += _compatibility_note(level, branches)
    _build(shop, f"{directory}/libcuda.so.{version}", source, "libcuda.so.1", STATUS=status,
           LEVEL=level, GPUS=gpus, CAPABILITY=capability, LOAD_STATUS=load_status)  # fmt: skip
    return shop.link(f"{directory}/libcuda.so.1", f"libcuda.so.{version}")


def nvml(shop, directory="driver"):
    return _build(shop, f"{directory}/libnvidia-ml.so.1", NVML)


def failing(shop, name, status, kernel=None, code=()):
    """A library whose launch() gets that status from a driver that logs."""
    source = f"""#include <dlfcn.h>
    int launch(void) {{
        int (*call)(int, char *) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuFail");
        return call({status}, {f'"{kernel}"' if kernel else 0});
    }}"""
    return shop.library(name, source=(device_code(*code) if code else "") + source)


def stub(shop, directory="stubs"):
    names = ["cuInit", "cuCtxPushCurrent_v2", "cuDriverGetVersion"]
    source = "".join(f"int {name}(void) {{ return 34; }}\n" for name in names)
    return shop.library(f"{directory}/libcuda.so.1", source=source)


def runtime(shop, directory="cuda", level=12040):
    return _build(shop, f"{directory}/libcudart.so.{level // 1000}", RUNTIME, LEVEL=level)


def cublas(shop, directory="cuda"):
    return _build(shop, f"{directory}/libcublas.so.12", CUBLAS + CUBLAS_LT)


def cudnn(shop, directory="cuda", major=9, version=91900):
    return _build(shop, f"{directory}/libcudnn.so.{major}", CUDNN, VERSION=version)


def nvrtc(shop, directory="cuda", release=124, newest_gpu=90):
    name = "libnvrtc.so." + ("12" if release >= 120 else "11.2")
    return _build(shop, f"{directory}/{name}", NVRTC, RELEASE=release, NEWEST_GPU=newest_gpu)


def cubin(section_flags):
    """An ELF file for the GPU, with a section for each of these flags. 4 is executable."""
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 2, 190, 1, 0, 0, 64, 0, 64, 0, 0,
                         64, len(section_flags), 0)  # fmt: skip
    return header + b"".join(struct.pack("<IIQ48x", 0, 1, flags) for flags in section_flags)


def device_code(*targets, isa=(8, 0), payload=bytes(8), name="code"):
    """C source for a .nv_fatbin section with an entry for each target, such as "sm_90a"."""
    entries = b""
    for target in targets:
        kind, number = target.split("_")
        flags = 0x11 | {"a": 0x100000, "f": 0x200000}.get(number[-1], 0)
        entries += struct.pack(
            "<HHIQIIHHIIIQQQ", 2 if kind == "sm" else 1, 0x101, 64, len(payload), 0, 0, isa[1],
            isa[0], int(number.rstrip("af")), 0, 0, flags, 0, 0,
        ) + payload  # fmt: skip
    section = struct.pack("<IHHQ", 0xBA55ED50, 1, 16, len(entries)) + entries
    attributes = '__attribute__((used, aligned(8), section(".nv_fatbin")))'
    return f"{attributes} static const char {name}[] = {{{','.join(map(str, section))}}};\n"
