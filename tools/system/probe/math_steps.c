/* The verification steps for cuBLAS and cuDNN: a matrix product and a convolution, checked against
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
    CHECK_CALL("cublasDestroy_v2", handle);
    state->detail = format("a %d x %d SGEMM matches the CPU", SIDE, SIDE);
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
