#include "knowledge/computations.h"

#include "knowledge/frameworks.h"

/* Where the framework can, each multiplies two matrices and convolves the result, which takes
 * cuBLAS, cuDNN and a kernel of its own. On a GPU, the products are also made in 16 bits, which
 * takes cuBLASLt. TensorFlow and JAX would first reserve most of the GPU's
 * memory. ONNX Runtime's model is spelt out as a protocol buffer, so that onnx is not needed. */
// clang-format off
const struct computation computations[] = {
    {"PyTorch", .source =
     "import torch\n"
     "on_gpu = torch.cuda.is_available()\n"
     "x = torch.ones(1, 1, 8, 8, device='cuda' if on_gpu else 'cpu')\n"
     "result = torch.nn.functional.conv2d(x @ x, x).sum().item()\n"
     "kinds = [torch.float16, torch.bfloat16][:1 + (torch.cuda.get_device_capability()[0] >= 8)] if on_gpu else []\n"
     "for y in [x[0, 0].to(kind) for kind in kinds]:\n"
     "    check(y.dtype, (y @ y).float().sum().item())\n"
     "    check(y.dtype, torch.nn.functional.linear(y, y, 0 * y[0]).float().sum().item())\n"},
    {"TensorFlow", .source =
     "os.environ['TF_FORCE_GPU_ALLOW_GROWTH'] = 'true'\n"
     "import tensorflow as tf\n"
     "if hasattr(tf, 'enable_eager_execution'): tf.enable_eager_execution()\n"
     "x = tf.ones((8, 8))\n"
     "y = tf.nn.conv2d(tf.reshape(x @ x, (1, 8, 8, 1)), tf.reshape(x, (8, 8, 1, 1)), [1] * 4, 'VALID')\n"
     "on_gpu, result = 'GPU' in y.device, y.numpy().sum()\n"
     "if on_gpu: check('fp16', (tf.cast(x, 'float16') @ tf.cast(x, 'float16')).numpy().sum())\n"},
    {"JAX", .source =
     "os.environ['XLA_PYTHON_CLIENT_PREALLOCATE'] = 'false'\n"
     "import jax\n"
     "x = jax.numpy.ones((1, 1, 8, 8))\n"
     "result = float(jax.jit(lambda x: jax.lax.conv(x @ x, x, (1, 1), 'VALID').sum())(x))\n"
     "on_gpu = jax.devices()[0].platform == 'gpu'\n"
     "narrow = lambda x: [x.astype(kind) @ x.astype(kind) for kind in ('float16', 'bfloat16')]\n"
     "for y in jax.jit(narrow)(x) if on_gpu else []: check(y.dtype, jax.device_get(y).astype('f').sum())\n"},
    {"CuPy", .source =
     "import cupy\n"
     "x = cupy.ones((8, 8), 'f')\n"
     "on_gpu, result = True, float((x @ x).sum())\n"
     "y = cupy.asarray(x.get().astype('e'))\n"
     "check('fp16', (y @ y).get().astype('f').sum())\n"},
    {"ONNX Runtime", .source =
     "import numpy, onnxruntime as runtime\n"
     "def field(number, *parts): return bytes([number * 8 + 2, len(b''.join(parts))]) + b''.join(parts)\n"
     "def tensor(number, name): return field(number, field(1, name), field(2, field(1, bytes([8, 1]))))\n"
     "def node(kind, x, y, z): return field(1, field(1, x), field(1, y), field(2, z), field(4, kind))\n"
     "graph = node(b'MatMul', b'x', b'x', b'y') + node(b'Conv', b'y', b'x', b'z') + field(2, b'g')\n"
     "model = bytes([8, 6]) + field(7, graph, tensor(11, b'x'), tensor(12, b'z')) + field(8, bytes([16, 11]))\n"
     "wanted = [kind + 'ExecutionProvider' for kind in ('CUDA', 'CPU')]\n"
     "wanted = [name for name in wanted if name in runtime.get_available_providers()]\n"
     "session = runtime.InferenceSession(model, providers=wanted)\n"
     "result = session.run(None, {'x': numpy.ones((1, 1, 8, 8), 'f')})[0].sum()\n"
     "on_gpu = 'CUDAExecutionProvider' in session.get_providers()\n",
     .preparation = "import onnxruntime; onnxruntime.preload_dlls()"},
    {"CTranslate2", .source =
     "import ctranslate2 as c, numpy\n"
     "on_gpu = c.get_cuda_device_count() > 0\n"
     "x = c.StorageView.from_array(numpy.full((8, 8), 8, 'f'))\n"
     "if on_gpu and hasattr(x, 'to_device'):\n"
     "    x = x.to_device(c.Device.cuda).to(c.DataType.float16).to(c.DataType.float32).to_device(c.Device.cpu)\n"
     "result = numpy.array(x).sum()\n",
     .condition = "without cuBLAS and cuDNN, which only a model would use"},
    {"Numba", .module = "numba_cuda", .source =
     "from numba import cuda\n"
     "@cuda.jit\n"
     "def fill(x): x[cuda.grid(1)] = 8\n"
     "x = cuda.device_array(64)\n"
     "fill[1, 64](x)\n"
     "on_gpu, result = True, x.copy_to_host().sum()\n"},
    {"PyCUDA", .module = "pycuda", .source =
     "import numpy, pycuda.autoinit, pycuda.driver as driver\n"
     "x, y = driver.mem_alloc(256), numpy.zeros(64, 'uint32')\n"
     "driver.memset_d32(x, 8, 64)\n"
     "driver.memcpy_dtoh(y, x)\n"
     "on_gpu, result = True, y.sum()\n"},
};
// clang-format on

const size_t computation_count = COUNT(computations);

const char *computation_module(const struct computation *computation)
{
    return computation->module ? computation->module : framework_titled(computation->title)->module;
}

const char *computation_packages(const struct computation *computation)
{
    const struct framework_kind *kind = framework_titled(computation->title);
    if (!kind)
        return replace_all(computation->module, "_", "-");
    return kind->has_cuda_plugin ? format("%s %s", kind->module, kind->packages) : kind->packages;
}

/* A program drops the working directory from sys.path, where a file could pass for a module. It
 * skips Python's clean-up, which takes some frameworks half a second. */
static const char *whole_program(const char *body)
{
    return format("import os, sys\n"
                  "sys.path[:] = [path for path in sys.path if path]\n"
                  "os.set_inheritable(3, False)\n"
                  "%s"
                  "os._exit(0)\n",
                  body);
}

const char *computation_program(const struct computation *computation, bool is_prepared)
{
    return whole_program(format("def check(kind, result):\n"
                                "    if result != 512: raise ArithmeticError('the result is %%s, "
                                "not 512, in %%s' %% (result, kind))\n"
                                "%s\n%s"
                                "check('fp32', result)\n"
                                "os.write(3, b'gpu\\n' if on_gpu else b'cpu\\n')\n",
                                is_prepared ? computation->preparation : "", computation->source));
}

const char *import_program(const char *module)
{
    return whole_program(format("import %s\nos.write(3, b'none\\n')\n", module));
}
