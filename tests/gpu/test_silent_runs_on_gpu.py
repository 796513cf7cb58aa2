"""GPU use, ranks, crashes, slow starts and stalls, with a real driver. They may run side by side."""

import sys

import pytest
from test_run_errors_on_gpu import HEALTHY, NCCL, TORCH, build, python
from test_under_tools import TOOLS

from running import eventually, started, told, waiting
from workshop import CUDATRACE, SHIM, require

TORCHRUN = sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
RANK = """import os, torch, torch.distributed as d
torch.cuda.set_device({})
d.init_process_group('nccl')
{}
d.all_reduce(torch.ones(4).cuda()); torch.cuda.synchronize()
"""
EXTENSION = """import torch
from torch.utils.cpp_extension import load_inline
source = '__global__ void k() {} int launch() { k<<<1, 1>>>(); return cudaGetLastError(); }'
module = load_inline('fused', 'int launch();', source, functions=['launch'])
torch.ones(1).cuda()
if module.launch(): raise RuntimeError('CUDA error: no kernel image is available for execution on the device')
"""
LOADER = """import torch
data = torch.utils.data.TensorDataset(torch.ones(8, 1 << 20))
for x, in torch.utils.data.DataLoader(data, 4, num_workers=1, timeout=30): x.cuda()
"""
BAD_HANDLE = """import ctypes
path = next(line.split()[-1] for line in open('/proc/self/maps') if '/libcublas.so' in line)
ctypes.CDLL(path).cublasSetStream_v2(ctypes.c_void_p(8), None)
"""
LINKED = """#include <cuda.h>
int main() { CUcontext context; return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0); }"""


@pytest.fixture
def one_gpu():
    return {"CUDA_VISIBLE_DEVICES": "0"}


@pytest.mark.parametrize("tool", [None, "ncu"])
@pytest.mark.parametrize("name", ["torch", "jax", "cupy", "torch.compile", "torch.distributed"])
def test_healthy_run_is_seen_to_use_the_gpu(shop, one_gpu, name, tool):
    require(tool or "sh")
    prefix = [tool, *TOOLS[tool][0], "--launch-count", "1"] if tool else []
    command = *prefix, *python(HEALTHY[name], name)
    report = shop.report("run", "--require-gpu", "--", *command, env=one_gpu, timeout=300)
    assert (report.status, report.codes, report["gpu_use"]["used"]) == (0, [], True), report.stderr
    assert report["gpu_use"]["devices"] in ([[0], None] if tool else [[0]])
    assert {finding["code"] for finding in report["findings"]} <= {"known-bad-version"}


def test_healthy_run_under_backtrace(shop):
    report = shop.report("run", "--backtrace", "--", *python(HEALTHY["torch.compile"]), timeout=300)
    assert (report.status, report.codes, report["stacks"]) == (0, [], [])


def test_asking_about_the_gpu_is_not_using_it(shop):
    code = "import torch; torch.cuda.is_available(), torch.cuda.get_device_name()"
    report = shop.report("run", "--require-gpu", "--", *python(code))
    assert (report.status, report.codes, report["gpu_use"]["used"]) == (1, ["gpu-not-used"], False)


def test_program_that_links_to_the_driver(shop, toolkit):
    shop.run("nvcc", shop.write("linked.cu", LINKED), "-lcuda", "-o", "linked", check=True)
    assert shop.report("run", "--require-gpu", "--", shop / "linked").status == 0


@pytest.mark.parametrize("device", ["int(os.environ['LOCAL_RANK'])", "0"], ids=["own", "same"])
def test_two_ranks_on_one_gpu(shop, one_gpu, device):
    report = shop.trace(*TORCHRUN, shop.write("rank.py", RANK.format(device, "")), env=one_gpu)
    assert report.codes == ["too-few-gpus"], report.stderr
    assert "--nproc-per-node 1" in report.fix["summary"]


def test_rank_that_waits_for_the_other(shop, one_gpu):
    late = "if os.environ['RANK'] == '1': __import__('time').sleep(600)\nprint(os.getpid(), flush=True)"
    script = shop.write("rank.py", RANK.format(0, late))
    with started(shop, CUDATRACE, "run", "--", *TORCHRUN, script, env=one_gpu) as process:
        for arguments in ([], ["--pid", process.program, "--backtrace"]):
            report = waiting(shop, *arguments, kind="ranks")
            assert report.codes == ["stalled"]
        eventually(lambda: any(record["e"] == "waiting" for record in shop.records()))
        process.terminate()
        process.wait(90)
    assert "for the job's other ranks" in (shop / "stderr").read_text()


def test_extension_for_another_architecture(shop, toolkit):
    env = {"TORCH_CUDA_ARCH_LIST": "8.0", "TORCH_EXTENSIONS_DIR": shop / "extensions"}
    report = shop.trace(*python(EXTENSION), env=env, timeout=400)
    assert report.codes[0] == "no-kernel-image", report.stderr
    assert str(shop / "extensions") in report.fix["summary"]
    assert shop.paste(report.fix, *python(EXTENSION), env=env, timeout=400).returncode == 0


def test_data_loader_with_little_shared_memory(shop):
    small = shop.in_private_mounts("mount -t tmpfs -o size=1m none /dev/shm")
    assert shop.trace(*python(LOADER), wrapper=small).codes == ["shm-too-small"]


def test_bad_handle_crashes_in_cublas(shop):
    report = shop.report("run", "--backtrace", "--", *python(TORCH + BAD_HANDLE))
    assert report.codes == ["crash"] and report.first["library"].startswith("libcublas.so")
    assert "nvidia-cublas" in report.first["summary"]


@pytest.mark.parametrize("disabled, severity", [("1", "warning"), (None, "note")])
def test_library_with_only_ptx(shop, toolkit, disabled, severity):
    library = build(shop, "libptx.so", "compute_80", "-shared", "-Xcompiler=-fPIC")
    command = python(f"{NCCL}import ctypes; exit(ctypes.CDLL('{library}').launch())")
    env = {"CUDA_CACHE_DISABLE": disabled, "CUDA_CACHE_PATH": shop / "cache"}
    report = shop.trace(*command, env=env)
    found = [(each["code"], each["severity"], each["culprit"]) for each in report["findings"]]
    assert found == [("slow-start", severity, str(library))]
    assert "sm_90" in report.fix["summary"]


def test_empty_ptx_compiler(shop, toolkit):
    program = build(shop, "program", "compute_80")
    empty = shop.write("empty/libnvidia-ptxjitcompiler.so.1", "")
    path = f"{empty.parent}:{shop.environment.get('LD_LIBRARY_PATH', '')}".rstrip(":")
    env = {"LD_LIBRARY_PATH": path, "CUDA_CACHE_DISABLE": "1"}
    report = shop.trace(program, env=env)
    assert report.status and report.first["culprit"] == str(empty), report["findings"]
    assert shop.paste(report.fix, program, env=env).returncode == 0


def test_emptied_ptx_compiler_of_the_driver_gets_no_other_release(shop, toolkit):
    program = build(shop, "program", "compute_80")
    env = {"CUDA_CACHE_DISABLE": "1"}
    real = shop.trace(program, env=env).library("libnvidia-ptxjitcompiler.so.1")["path"]
    emptied = shop.in_private_mounts(f"mount --bind {shop.write('empty', '')} {real}")
    report = shop.trace(program, env=env, wrapper=emptied)
    assert report.status and "ptxjitcompiler" in report.first["summary"]
    assert report.codes == ["damaged-file"] and "compat" not in str(report.first)


@pytest.mark.parametrize(
    "tracer", [(CUDATRACE, "run", "--"), ("env", f"LD_PRELOAD={SHIM}")], ids=["run", "preload"]
)
def test_server_is_told_that_it_has_no_gpu(shop, tracer):
    server = python(
        "import os, torch; torch.cuda.is_available()\nprint(os.getpid(), flush=True); input()"
    )
    with started(shop, *tracer, *server, env={"CUDA_VISIBLE_DEVICES": "63"}):
        assert told(shop, "cuInit: error 100")
        assert tracer[0] != CUDATRACE or "CUDA_VISIBLE_DEVICES" in told(shop, "[devices-hidden]")


def test_verification_includes_16_bit_products(shop):
    report = shop.report("run", "--verify", "--", *python(HEALTHY["torch"]))
    step = next(step for step in report["verification"] if step["step"] == "cublas")
    assert step["status"] == "passed" and "bf16" in step["detail"]
