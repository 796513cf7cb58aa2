/* The verification steps for cuBLAS and cuDNN: matrix products and a convolution, checked against
 * the CPU. The inputs are small integers, so the result is exact in any precision. */
#include "system/probe/steps.h"

enum { SIDE = 16, WINDOW = 3, OUT_SIDE = SIDE - WINDOW + 1 };
enum { NO_TRANSPOSE = 0, NCHW = 0, FLOAT_DATA = 0, CROSS_CORRELATION = 1, IMPLICIT_GEMM = 0 };

static const float one = 1, zero = 0;

static uint64_t upload_pattern(struct step_state *state, float *values, int count, int period)
{
    for (int i = 0; i < count; i++)
        values[i] = (float)(i % period - 2);
    return upload(state, values, (size_t)count * sizeof *values);
}

static void check_result(struct step_state *state, uint64_t memory, const float *expected,
                         int count)
{
    float values[SIDE * SIDE] = {0};
    CHECK_DRIVER("cuMemcpyDtoH_v2", values, memory, (size_t)count * sizeof *values);
    for (int i = 0; i < count; i++)
        if (!(values[i] > expected[i] - 0.01F && values[i] < expected[i] + 0.01F))
            step_fail(state, 0, "wrong result: value %d is %g, not %g", i, values[i], expected[i]);
}

/* From library_types.h and cublas_api.h. */
enum { TYPE_FP32 = 0, TYPE_FP16 = 2, TYPE_BF16 = 14, COMPUTE_FP32 = 68, DEFAULT_ALGORITHM = -1 };
enum { FIRST_GPU_WITH_FP16 = 53, FIRST_GPU_WITH_BF16 = 80 };

/* For a small integer, which both types hold exactly. */
static uint16_t in_16_bits(float value, int type)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (type == TYPE_BF16 || !(bits << 1))
        return (uint16_t)(bits >> 16);
    return (uint16_t)((bits >> 16 & 0x8000) | ((bits & 0x7FFFFFFF) - ((127U - 15) << 23)) >> 13);
}

static uint64_t upload_in_16_bits(struct step_state *state, const float *values, int type)
{
    uint16_t narrow[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        narrow[i] = in_16_bits(values[i], type);
    return upload(state, narrow, sizeof narrow);
}

static const char *name_of_type(int type)
{
    return type == TYPE_FP16 ? "fp16" : "bf16";
}

static void check_16_bit_result(struct step_state *state, const char *call, int status,
                                uint64_t memory, const float *expected, int type)
{
    uint16_t values[SIDE * SIDE] = {0};
    check_status(state, format("%s in %s", call, name_of_type(type)), status, false);
    CHECK_DRIVER("cuMemcpyDtoH_v2", values, memory, sizeof values);
    for (int i = 0; i < SIDE * SIDE; i++) {
        uint16_t right = in_16_bits(expected[i], type);
        if (values[i] != right && (uint16_t)((values[i] | right) << 1)) /* zero has two signs */
            step_fail(state, 0, "wrong result of %s in %s: value %d is not %g", call,
                      name_of_type(type), i, expected[i]);
    }
}

/* cuBLAS hands these types to cuBLASLt, so a pair from two releases may fail only here. Frameworks
 * call both. */
static void check_16_bit_products(struct step_state *state, void *handle, const float *left,
                                  const float *right, const float *expected, int type)
{
    static const float zeros[SIDE * SIDE];
    uint64_t a = upload_in_16_bits(state, left, type), b = upload_in_16_bits(state, right, type),
             product = upload_in_16_bits(state, zeros, type);
    int status = CALL(state->library, "cublasGemmEx", handle, NO_TRANSPOSE, NO_TRANSPOSE, SIDE,
                      SIDE, SIDE, &one, a, type, SIDE, b, type, SIDE, &zero, product, type, SIDE,
                      COMPUTE_FP32, DEFAULT_ALGORITHM);
    check_16_bit_result(state, "cublasGemmEx", status, product, expected, type);

    void *light = NULL, *operation = NULL, *layout = NULL;
    product = upload_in_16_bits(state, zeros, type);
    CHECK_CALL("cublasLtCreate", &light);
    CHECK_CALL("cublasLtMatmulDescCreate", &operation, COMPUTE_FP32, TYPE_FP32);
    CHECK_CALL("cublasLtMatrixLayoutCreate", &layout, type, SIDE, SIDE, SIDE);
    status = CALL(state->library, "cublasLtMatmul", light, operation, &one, a, layout, b, layout,
                  &zero, product, layout, product, layout, NULL, NULL, 0, NULL);
    check_16_bit_result(state, "cublasLtMatmul", status, product, expected, type);
    CHECK_CALL("cublasLtDestroy", light);
}

void run_cublas_step(struct step_state *state)
{
    float left[SIDE * SIDE], right[SIDE * SIDE], expected[SIDE * SIDE] = {0};
    uint64_t product = upload(state, expected, sizeof expected);
    uint64_t a = upload_pattern(state, left, SIDE * SIDE, 7),
             b = upload_pattern(state, right, SIDE * SIDE, 5);
    for (int i = 0; i < SIDE * SIDE; i++)
        for (int k = 0; k < SIDE; k++)
            expected[i] +=
                left[k * SIDE + i % SIDE] * right[i / SIDE * SIDE + k]; /* column-major */
    void *handle = NULL;
    CHECK_CALL("cublasCreate_v2", &handle);
    CHECK_CALL("cublasSgemm_v2", handle, NO_TRANSPOSE, NO_TRANSPOSE, SIDE, SIDE, SIDE, &one, a,
               SIDE, b, SIDE, &zero, product, SIDE);
    check_result(state, product, expected, SIDE * SIDE);
    int major = 0; /* before cuBLAS 11, these calls had other arguments */
    CALL_IF_PRESENT(state->library, "cublasGetProperty", 0, &major);
    bool has_16_bits = major >= 11 && dlsym(state->library, "cublasLtMatmul") &&
                       state->capability >= FIRST_GPU_WITH_FP16,
         has_bf16 = has_16_bits && state->capability >= FIRST_GPU_WITH_BF16;
    if (has_16_bits)
        check_16_bit_products(state, handle, left, right, expected, TYPE_FP16);
    if (has_bf16)
        check_16_bit_products(state, handle, left, right, expected, TYPE_BF16);
    CHECK_CALL("cublasDestroy_v2", handle);
    state->detail = has_16_bits
                        ? format("%d x %d products match the CPU: fp32, and with cuBLASLt fp16%s",
                                 SIDE, SIDE, has_bf16 ? " and bf16" : "")
                        : format("a %d x %d SGEMM matches the CPU", SIDE, SIDE);
}

static void *image_descriptor(struct step_state *state, int side)
{
    void *descriptor = NULL;
    CHECK_CALL("cudnnCreateTensorDescriptor", &descriptor);
    CHECK_CALL("cudnnSetTensor4dDescriptor", descriptor, NCHW, FLOAT_DATA, 1, 1, side, side);
    return descriptor;
}

/* This interface is the same in cuDNN 7, 8 and 9, and makes 8 and 9 load their sub-libraries. */
void run_cudnn_step(struct step_state *state)
{
    float image[SIDE * SIDE], weights[WINDOW * WINDOW], expected[OUT_SIDE * OUT_SIDE] = {0};
    uint64_t y = upload(state, expected, sizeof expected), workspace = 0;
    uint64_t x = upload_pattern(state, image, SIDE * SIDE, 7),
             w = upload_pattern(state, weights, WINDOW * WINDOW, 5);
    for (int i = 0; i < OUT_SIDE * OUT_SIDE; i++)
        for (int k = 0; k < WINDOW * WINDOW; k++)
            expected[i] +=
                weights[k] * image[(i / OUT_SIDE + k / WINDOW) * SIDE + i % OUT_SIDE + k % WINDOW];

    void *handle = NULL, *filter = NULL, *convolution = NULL;
    size_t workspace_size = 0;
    CHECK_CALL("cudnnCreate", &handle);
    void *input = image_descriptor(state, SIDE), *output = image_descriptor(state, OUT_SIDE);
    CHECK_CALL("cudnnCreateFilterDescriptor", &filter);
    CHECK_CALL("cudnnSetFilter4dDescriptor", filter, FLOAT_DATA, NCHW, 1, 1, WINDOW, WINDOW);
    CHECK_CALL("cudnnCreateConvolutionDescriptor", &convolution);
    CHECK_CALL("cudnnSetConvolution2dDescriptor", convolution, 0, 0, 1, 1, 1, 1, CROSS_CORRELATION,
               FLOAT_DATA);
    CHECK_CALL("cudnnGetConvolutionForwardWorkspaceSize", handle, input, filter, convolution,
               output, IMPLICIT_GEMM, &workspace_size);
    if (workspace_size)
        CHECK_DRIVER("cuMemAlloc_v2", &workspace, workspace_size);
    CHECK_CALL("cudnnConvolutionForward", handle, &one, input, x, filter, w, convolution,
               IMPLICIT_GEMM, workspace, workspace_size, &zero, output, y);
    check_result(state, y, expected, OUT_SIDE * OUT_SIDE);
    CHECK_CALL("cudnnDestroy", handle);
    state->detail = format("a %d x %d convolution matches the CPU", WINDOW, WINDOW);
}
