"""A real venv with stand-in frameworks, which reach the driver as the real ones do."""

from packages import Site

COMMON = """
import ctypes, os, types
ctypes.CDLL({module!r})
{prelude}
def has_gpu():
    try:
        return {has_cuda} and ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False
class Array:
    dtype = "float32"
    __matmul__ = __rmul__ = __getitem__ = sum = float = get = lambda self, *other: self
    item = __float__ = lambda self: float(os.environ.get("RESULT_" + self.dtype, os.environ.get("RESULT", 512)))
    __ne__ = lambda self, other: self.item() != other
    def to(self, dtype):
        narrow = Array()
        narrow.dtype = dtype
        return narrow
    astype = to
"""
TORCH = """
float16, bfloat16 = "float16", "bfloat16"
cuda = types.SimpleNamespace(is_available=has_gpu, get_device_capability=lambda: (9, 0))
ones = lambda *shape, device: Array()
first = lambda x, *others: x
nn = types.SimpleNamespace(functional=types.SimpleNamespace(conv2d=first, linear=first))
"""
CUPY = """
def ones(*arguments):
    if not has_gpu():
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return Array()
asarray = lambda x: x
"""
JAX = """
assert os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] == "false"
numpy = types.SimpleNamespace(ones=lambda shape: Array())
lax = types.SimpleNamespace(conv=lambda x, *others: x)
jit = device_get = lambda x: x
devices = lambda: [types.SimpleNamespace(platform="gpu" if has_gpu() else "cpu")]
"""


class Frameworks(Site):
    def __init__(self, shop):
        super().__init__(shop)
        version = shop.run("/usr/bin/python3", "-V").stdout.split()[1]
        self.python.unlink()
        self.python.symlink_to("/usr/bin/python3")
        site = self.prefix / f"lib/python{version.rpartition('.')[0]}/site-packages"
        self.path.parent.rename(site.parent)
        self.path, self.version = site, version

    def _write(self, name, source, module, prelude, has_cuda=True):
        start = COMMON.format(module=str(module), prelude=prelude, has_cuda=has_cuda)
        self.shop.write(self.path / name / "__init__.py", start + source)
        return module

    def with_torch(self, version="2.6.0+cu124", cuda="12.4", prelude="", **options):
        module = self.torch(version, cuda, **options)
        return self._write("torch", TORCH, module, prelude, has_cuda=bool(cuda))

    def with_cupy(self, prelude=""):
        module = self.library("cupy/_core.so")
        self.add("cupy-cuda12x 13.6.0", module)
        return self._write("cupy", CUPY, module, prelude)

    def with_jax(self):
        module = self.library("jaxlib/_jax.so")
        self.add("jaxlib 0.6.2", module)
        self.add("jax 0.6.2")
        self.add("jax-cuda12-plugin 0.6.2")
        return self._write("jax", JAX, module, "")


def devices_and_codes(report):
    return {run["package"]: (run["device"], run["code"]) for run in report["frameworks"]}
