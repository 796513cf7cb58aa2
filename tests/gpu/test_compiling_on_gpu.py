"""Real Triton, torch.compile and extension builds. They may run side by side (-n)."""

import importlib.util
import sys
from pathlib import Path

import pytest

TRITON = """import torch, triton, triton.language as tl
@triton.jit
def fill(out): tl.store(out, 7)
x = torch.zeros(1, dtype=torch.int32, device="cuda")
fill[(1,)](x)
assert x.item() == 7
"""
COMPILE = "import torch\nassert torch.compile(lambda x: x + 1)(torch.ones(8).cuda()).sum() == 16\n"
EXTENSION = """import ctypes, torch
from torch.utils.cpp_extension import load
torch.ones(1).cuda()
assert ctypes.CDLL(load("extension", ["kernel.cu"], is_python_module=False)).launch() == 0
"""
KERNEL = """__global__ void k() {}
extern "C" int launch() { k<<<1, 1>>>(); return cudaGetLastError() | cudaDeviceSynchronize(); }
"""


@pytest.fixture
def program(shop):
    if not importlib.util.find_spec("triton"):
        pytest.skip("triton is not installed")
    for name in "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TORCH_EXTENSIONS_DIR":
        shop.environment[name] = shop / "cache"
    shop.environment.pop("TORCH_CUDA_ARCH_LIST", None)
    shop.write("kernel.cu", KERNEL)
    return lambda code: (sys.executable, shop.write("program.py", code))


def apply_fix(shop, code, command, env):
    report = shop.trace(*command, env=env)
    assert report.codes == [code] and report["failure"]["related"], report["findings"]
    assert report.fix["proof"] == "loaded", report.first
    done = shop.paste(report.fix, *command, env=env)
    assert done.returncode == 0, (report.fix, done.stderr[-2000:])
    return report


@pytest.mark.parametrize("code", [TRITON, EXTENSION], ids=["triton", "extension"])
def test_healthy_build_raises_no_alarm_and_is_verified(shop, program, toolkit, code):
    report = shop.report("run", "--verify", "--", *program(code))
    assert (report.status, report.codes) == (0, []), report["findings"]
    assert {step["step"]: step["status"] for step in report["verification"]}[
        "toolchain"
    ] == "passed"


@pytest.mark.parametrize("code", [TRITON, COMPILE], ids=["triton", "torch.compile"])
def test_variable_that_names_no_compiler(shop, program, code):
    report = apply_fix(shop, "jit-prerequisite-missing", program(code), {"CC": "/absent/cc"})
    assert "CC names /absent/cc" in report.first["summary"]


@pytest.mark.parametrize("code", [TRITON, COMPILE], ids=["triton", "torch.compile"])
def test_no_compiler_on_the_path(shop, program, code):
    apply_fix(shop, "jit-prerequisite-missing", program(code), {"PATH": shop / "none", "CC": None})


def test_cuda_home_without_a_compiler(shop, program, toolkit):
    report = apply_fix(shop, "tool-not-found", program(EXTENSION), {"CUDA_HOME": shop / "none"})
    assert Path(report.fix["env"]["CUDA_HOME"]).resolve() == toolkit


def test_architecture_that_the_toolkit_has_dropped(shop, program, toolkit):
    report = shop.trace(*program(EXTENSION), env={"TORCH_CUDA_ARCH_LIST": "3.5"})
    assert report.codes == ["toolkit-mismatch"] and "TORCH_CUDA_ARCH_LIST" in report.fix["summary"]


def test_typo_in_a_kernel_blames_nothing(shop, program, toolkit):
    shop.write("kernel.cu", "__global__ void k() { oops }")
    report = shop.trace(*program(EXTENSION))
    assert (report.status, report.codes) == (1, []), report["findings"]
