"""Failures that only a real driver and real frameworks show. They may run side by side (-n)."""

import importlib.util
import subprocess
import sys

import pytest

TORCH = "import torch\nx = torch.ones(64, 64, device='cuda')\n"
NCCL = """import torch, torch.distributed as d
d.init_process_group('nccl', store=d.HashStore(), rank=0, world_size=1)
d.all_reduce(torch.ones(4).cuda()); torch.cuda.synchronize(); d.destroy_process_group()
"""
HEALTHY = {
    "torch": TORCH + "torch.nn.Conv2d(1, 4, 3).cuda()((x @ x)[None, None]).sum().item()\n",
    "jax": "import jax.numpy as np\nx = np.ones((64, 64))\nfloat((x @ x).sum())\n",
    "cupy": "import cupy\nx = cupy.ones((64, 64))\nfloat((x @ x).sum())\n",
    "transformers": """import torch, transformers as t
model = t.GPT2LMHeadModel(t.GPT2Config(n_layer=1)).cuda().bfloat16()
model.generate(torch.ones(1, 4, dtype=torch.long).cuda(), max_new_tokens=3)
""",
    "torch.compile": TORCH + "torch.compile(lambda x: (x @ x).sin() + 1)(x).sum().item()\n",
    "torch.profiler": TORCH + "with torch.profiler.profile(): (x @ x).sum().item()\n",
    "torch.distributed": NCCL,
}
EXTENSION = """__global__ void k() {}
extern "C" int launch() { k<<<1, 1>>>(); return cudaGetLastError(); }
int main() { return launch(); }
"""
FILL = """import torch
held, size = [], 1 << 34
while size >= 1 << 20:
    try: held.append(torch.empty(size, dtype=torch.uint8, device='cuda'))
    except torch.OutOfMemoryError: size //= 2
"""


def python(code, package="torch"):
    if not importlib.util.find_spec(package.split(".")[0]):
        pytest.skip(f"{package} is not installed")
    return sys.executable, "-c", code


def build(shop, name, code="sm_80", *flags):
    architecture = f"-gencode=arch=compute_80,code={code}"
    source = shop.write("extension.cu", EXTENSION)
    done = shop.run("nvcc", source, architecture, "-o", shop / name, *flags)
    assert done.returncode == 0, done.stderr
    return shop / name


def extension(shop, name, *flags):
    return build(shop, name, "sm_80", "-shared", "-Xcompiler=-fPIC", *flags)


def errors(report):
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


@pytest.mark.parametrize("name", HEALTHY)
def test_healthy_run_raises_no_warning(shop, name):
    report = shop.trace(*python(HEALTHY[name], name))
    assert (report.status, report.codes, report["failure"]) == (0, [], None), report.stderr


@pytest.mark.parametrize("name", HEALTHY)
def test_own_bug_after_a_healthy_run(shop, name):
    report = shop.trace(*python(HEALTHY[name] + "raise ValueError('bad batch')", name))
    assert report["failure"]["text"] == "ValueError: bad batch" and not report["failure"]["related"]
    assert report["failure"]["origin"]["kind"] == "program"
    assert not report.codes


@pytest.mark.parametrize(
    "code",
    [
        "torch.nn.Embedding(4, 4).cuda()(torch.tensor([9]).cuda()).sum().item()",
        "torch.ones(1, device='cuda:63')",
        "torch.empty(1 << 42, device='cuda')",
        "x + torch.ones(64, 64)",
    ],
    ids=["assert", "ordinal", "too-large", "two-devices"],
)
def test_own_bug_on_the_gpu(shop, code):
    report = shop.trace(*python(TORCH + code))
    assert report.status != 0 and not report.codes and "Error" in report["failure"]["text"]


def test_forced_ptx_is_a_setting_that_fix_repairs(shop):
    command, env = python(HEALTHY["torch"]), {"CUDA_FORCE_PTX_JIT": "1"}
    report = shop.trace(*command, env=env)
    assert report.codes == ["bad-setting"] and report["failure"]["related"]
    fixed = shop.report("fix", "--", *command, env=env)
    assert fixed.status == 0 and fixed.fix["proof"] == "rerun"
    assert fixed.fix["env"] == {"CUDA_FORCE_PTX_JIT": None}


def test_ptx_alone_with_the_compiler_switched_off(shop, toolkit):
    program = build(shop, "program", "compute_80")
    report = shop.diagnose("bad-setting", program, env={"CUDA_DISABLE_PTX_JIT": "1"})
    assert report.status == 223 and report["driver_errors"][-1]["by"] == str(program)
    assert shop.paste(report.fix, program, env={"CUDA_DISABLE_PTX_JIT": "1"}).returncode == 0


def test_unused_extension_is_not_blamed(shop, toolkit):
    code = f"import ctypes; ctypes.CDLL('{extension(shop, 'idle.so')}'); raise ValueError('bad')"
    report = shop.trace(*python(TORCH + code))
    assert not errors(report) and not report["failure"]["related"]


@pytest.mark.parametrize("runtime", ["static", "shared"])
def test_the_extension_that_launched_is_blamed(shop, toolkit, runtime):
    idle, used = (extension(shop, name, "-cudart", runtime) for name in ("idle.so", "used.so"))
    code = f"import ctypes; ctypes.CDLL('{idle}'); exit(ctypes.CDLL('{used}').launch())"
    report = shop.trace(*python(TORCH + code))
    assert [(f["code"], f["culprit"]) for f in errors(report)] == [("no-kernel-image", str(used))]
    assert {"status": 209, "by": str(used), "kernel": "k()"}.items() <= next(
        error for error in report["driver_errors"] if error["kernel"]
    ).items()


def test_address_space_limit(shop):
    limited = "sh", "-c", 'ulimit -v 6000000; exec "$@"', "sh"
    report = shop.trace(*limited, *python(TORCH))
    assert report.codes[0] == "address-space-limit"


def test_absent_interface(shop):
    env = {"NCCL_SOCKET_IFNAME": "absent0"}
    report = shop.trace(*python(NCCL), env=env)
    assert report.codes == ["bad-setting"] and "absent0" in report.first["summary"]
    assert shop.paste(report.fix, *python(NCCL), env=env).returncode == 0


def test_the_users_own_log_still_works(shop):
    """Also, the shim's early call does not make the driver read its variables any sooner."""
    code = """import ctypes, os
driver, logged = ctypes.CDLL('libcuda.so.1'), []
register = driver.cuLogsRegisterCallback
if not os.fork(): os._exit(driver.cuInit(0))
print(os.wait()[1])
os.environ['CUDA_VISIBLE_DEVICES'] = ''
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_size_t)(
    lambda *arguments: logged.append(arguments[2]))
print(register(callback, None, None), driver.cuInit(0), logged)
"""
    plain = shop.run(sys.executable, "-c", code, env={"CUDA_LOG_FILE": shop / "plain.log"})
    report = shop.trace(sys.executable, "-c", code, env={"CUDA_LOG_FILE": shop / "traced.log"})
    assert report.stdout == plain.stdout and "Returning 100" in plain.stdout
    assert "Returning 100" in (shop / "traced.log").read_text()
    assert report["driver_errors"][-1]["status"] == 100


@pytest.mark.parametrize(
    ("library", "call"), [("cublas", "cublasCreate_v2"), ("cudnn", "cudnnCreate")]
)
def test_handle_on_a_full_gpu(shop, library, call):
    code = f"""import ctypes
path = next(line.split()[-1] for line in open('/proc/self/maps') if '/lib{library}.so' in line)
status = ctypes.CDLL(path).{call}(ctypes.byref(ctypes.c_void_p()))
if status: raise RuntimeError(f'{call} returned status {{status}}')
"""
    report = shop.trace(*python(FILL + code))
    assert report.codes == ["out-of-memory"] and report["failure"]["related"]


def test_product_on_a_full_gpu(shop):
    report = shop.trace(
        *python(TORCH + "y = torch.empty_like(x)\n" + FILL + "torch.mm(x, x, out=y)")
    )
    assert "CUBLAS_STATUS" in report["failure"]["text"] and report.codes == ["out-of-memory"]


def test_full_gpu_of_another_process(shop):
    holding = python(FILL + "print(flush=True); input()")
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        report, verified = shop.trace(*python(TORCH)), shop.report("verify")
        print(shop.cudatrace("report").stdout, shop.cudatrace("verify").stdout)
        holder.communicate(b"\n")
    assert report.codes == verified.codes == ["gpu-busy"]
