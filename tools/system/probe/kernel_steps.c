/* The verification steps that launch our kernel: through the runtime, the driver, and NVRTC. */
#include "system/elf/device_code.h"
#include "system/probe/steps.h"

#include <unistd.h>

#define THREADS 256
#define KERNEL_NAME "cudatrace_fill"
#define MEMCPY_TO_HOST 2
#define NVRTC_INVALID_OPTION 5
#define FALLBACK_TARGET 86

/* out[i] = 3 * i + seed */
#define KERNEL_PTX                                                                                 \
    ".version 6.0\n.target sm_%d\n.address_size 64\n"                                              \
    ".visible .entry " KERNEL_NAME "(.param .u64 out, .param .u32 seed)\n{\n"                      \
    ".reg .b32 %%r<4>;\n.reg .b64 %%rd<4>;\n"                                                      \
    "ld.param.u64 %%rd0, [out];\nld.param.u32 %%r0, [seed];\ncvta.to.global.u64 %%rd1, %%rd0;\n"   \
    "mov.u32 %%r1, %%tid.x;\nmad.lo.s32 %%r2, %%r1, 3, %%r0;\nmul.wide.u32 %%rd2, %%r1, 4;\n"      \
    "add.s64 %%rd3, %%rd1, %%rd2;\nst.global.u32 [%%rd3], %%r2;\nret;\n}\n"
#define KERNEL_SOURCE                                                                              \
    "extern \"C\" __global__ void " KERNEL_NAME "(unsigned *out, unsigned seed)"                   \
    "{ out[threadIdx.x] = 3 * threadIdx.x + seed; }"

struct dim3 {
    unsigned x, y, z;
};

/* A container with one PTX entry. The runtime crashes on a header without the options fields. */
struct ptx_fatbin {
    struct container_header container;
    struct entry_header entry;
    uint64_t unused, uncompressed_size;
    uint32_t options_text_offset, options_length;
    uint64_t options_text;
    char payload[1024];
};

static int ptx_target(const struct step_state *state)
{
    return state->capability && state->capability < 50 ? 30 : 50;
}

static const char *kernel_ptx(const struct step_state *state)
{
    return format(KERNEL_PTX, ptx_target(state));
}

/* Differs between runs and steps, so that an earlier launch's result cannot pass as this one's. */
static unsigned next_seed(void)
{
    static unsigned launches;
    return (unsigned)getpid() * 16 + ++launches;
}

static void check_values(struct step_state *state, const unsigned *values, unsigned seed)
{
    for (unsigned i = 0; i < THREADS; i++)
        if (values[i] != 3 * i + seed)
            step_fail(state, 0, "wrong result: value %u is %u, not %u", i, values[i], 3 * i + seed);
}

static void launch_through_driver(struct step_state *state, const void *code)
{
    unsigned values[THREADS] = {0}, seed = next_seed();
    void *module = NULL, *kernel = NULL;
    CHECK_DRIVER("cuModuleLoadData", &module, code);
    CHECK_DRIVER("cuModuleGetFunction", &kernel, module, KERNEL_NAME);
    uint64_t memory = upload(state, values, sizeof values);
    void *arguments[] = {&memory, &seed};
    CHECK_DRIVER("cuLaunchKernel", kernel, 1, 1, 1, THREADS, 1, 1, 0, NULL, arguments, NULL);
    CHECK_DRIVER("cuMemcpyDtoH_v2", values, memory, sizeof values);
    check_values(state, values, seed);
}

/* Registers the kernel with the runtime, as the start-up code that nvcc generates does. Returns the
 * address that identifies it to cudaLaunchKernel. */
static void *register_kernel(struct step_state *state)
{
    /* The entry's header is all that comes before the payload, and its offsets count from it. */
    struct ptx_fatbin *fatbin = NEW(
        struct ptx_fatbin,
        {FATBIN_MAGIC, .version = 1, .header_size = 16, .entries_size = sizeof *fatbin - 16},
        {ENTRY_PTX, .version = 0x0101, .header_size = 80, .payload_size = 1024,
         .options_offset = 64, .major = 6, .target = (uint32_t)ptx_target(state), .flags = 0x11},
        .options_text_offset = 72);
    strncpy(fatbin->payload, kernel_ptx(state), sizeof fatbin->payload - 1);
    struct wrapper {
        int magic, version;
        const void *container, *unused;
    } *wrapper = NEW(struct wrapper, 0x466243B1, 1, fatbin, NULL);

    void *(*register_binary)(void *) =
        function_in(state, state->library, "__cudaRegisterFatBinary");
    void *handle = register_binary(wrapper);
    CALL(state->library, "__cudaRegisterFunction", handle, fatbin, KERNEL_NAME, KERNEL_NAME, -1);
    CALL_IF_PRESENT(state->library, "__cudaRegisterFatBinaryEnd", handle);
    return fatbin;
}

void run_kernel_step(struct step_state *state)
{
    if (!state->library) {
        launch_through_driver(state, kernel_ptx(state));
        state->detail = format("launched through the driver, since the CUDA runtime is linked "
                               "statically or not loaded; %d values match",
                               THREADS);
        return;
    }
    int (*launch)(const void *, struct dim3, struct dim3, void **, size_t, void *) =
        function_in(state, state->library, "cudaLaunchKernel");
    void *kernel = register_kernel(state), *memory = NULL;
    unsigned values[THREADS] = {0}, seed = next_seed();
    CHECK_CUDART("cudaSetDevice", state->device);
    CHECK_CUDART("cudaMalloc", &memory, sizeof values);
    void *arguments[] = {&memory, &seed};
    struct dim3 grid = {1, 1, 1}, block = {THREADS, 1, 1};
    check_status(state, "cudaLaunchKernel", launch(kernel, grid, block, arguments, 0, NULL), true);
    CHECK_CUDART("cudaMemcpy", values, memory, sizeof values, MEMCPY_TO_HOST);
    check_values(state, values, seed);
    state->detail = format("launched with cudaLaunchKernel; %d values match", THREADS);
}

static const char *nvrtc_output(struct step_state *state, void *program, const char *what)
{
    size_t size = 0;
    CHECK_CALL(format("nvrtcGet%sSize", what), program, &size);
    char *output = arena_allocate(size + 1);
    CHECK_CALL(format("nvrtcGet%s", what), program, output);
    return output;
}

/* With NVRTC 11.1 to 11.7, PyTorch compiles for any newer GPU to PTX for compute_86. With
 * a later NVRTC it asks for the GPU itself. Source: codegenOutputQuery in PyTorch. */
static bool falls_back_to_ptx(struct step_state *state)
{
    int major = 0, minor = 0;
    CALL_IF_PRESENT(state->library, "nvrtcVersion", &major, &minor);
    return major == 11 && minor >= 1 && minor < 8 && state->capability > FALLBACK_TARGET;
}

void run_nvrtc_step(struct step_state *state)
{
    void *program = NULL;
    CHECK_CALL("nvrtcCreateProgram", &program, KERNEL_SOURCE, "fill.cu", 0, NULL, NULL);
    /* Prefer native code, since a working driver refuses the PTX of a newer NVRTC. */
    bool falls_back = falls_back_to_ptx(state),
         is_native = !falls_back && dlsym(state->library, "nvrtcGetCUBIN"),
         has_target = is_native || falls_back;
    const char *target = falls_back ? format("compute_%d", FALLBACK_TARGET)
                                    : format("sm_%d", state->capability),
               *option = format("--gpu-architecture=%s", target);
    int status = CALL(state->library, "nvrtcCompileProgram", program, has_target,
                      has_target ? &option : NULL);
    /* Older PTX would launch, but real programs ask for this target, and would fail here. */
    if (status == NVRTC_INVALID_OPTION)
        step_fail(state, 0, "invalid value for --gpu-architecture: it does not know %s", target);
    if (status)
        step_fail(state, 0, "nvrtcCompileProgram returned %d: %s", status,
                  nvrtc_output(state, program, "ProgramLog"));
    launch_through_driver(state, nvrtc_output(state, program, is_native ? "CUBIN" : "PTX"));
    state->detail = format(
        "compiled to %s%s and launched; %d values match", is_native ? "native code" : "PTX",
        falls_back ? format(" for %s, as PyTorch does with this NVRTC,", target) : "", THREADS);
}
