"""Real Triton, PyTorch's extension builder and LightGBM, with no GPU. Each fix is pasted."""

import shutil
from pathlib import Path

import pytest
from environments import venv

from workshop import require, search_path

TRITON = "from triton.backends.nvidia import driver; driver.CudaUtils()"
COMPILE = "import torch; torch.compile(lambda x: x + 1)(torch.ones(3))"
SETUP = """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="e", ext_modules=[CUDAExtension("e", ["e.cu"])], cmdclass={"build_ext": BuildExtension})
"""


@pytest.fixture
def bare_driver(shop, driver):
    """The driver as a container gets it: without libcuda.so."""
    shutil.copytree(driver, shop / "driver", symlinks=True)
    (shop / "driver/libcuda.so").unlink()
    shop.environment |= search_path(shop / "driver") | {"TORCHINDUCTOR_CACHE_DIR": shop / "cache"}


def apply_fix(shop, code, *command, env=None):
    report = shop.diagnose(code, *command, env=env)
    done = shop.paste(report.fix, *command, env=env, timeout=1800)
    assert done.returncode == 0, (report.fix, done.stdout[-2000:], done.stderr[-2000:])
    return report


def test_triton_without_the_drivers_link(shop, stack, bare_driver):
    shop.fix("missing-link", stack("pip-torchaudio") / "bin/python", "-c", TRITON)


@pytest.mark.parametrize("env", [{"PATH": "/none"}, {"CC": "/absent/cc"}], ids=str)
def test_triton_without_a_compiler(shop, stack, bare_driver, env):
    shop.fix("jit-prerequisite-missing", stack("pip-torch") / "bin/python", "-c", TRITON, env=env)


def test_triton_without_pythons_headers(shop, stack, bare_driver):
    python = stack("pip-torch") / "bin/python"
    include = shop.run(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))")
    hidden = shop.in_private_mounts(f"mount -t tmpfs none {include.stdout.strip()}")
    report = shop.diagnose("jit-prerequisite-missing", python, "-c", TRITON, wrapper=hidden)
    assert report.first["library"] == "Python.h"


def test_inductor_without_its_compiler(shop, stack, bare_driver):
    python = stack("pip-torch-2.11") / "bin/python"
    shop.fix("jit-prerequisite-missing", python, "-c", COMPILE, env={"CXX": "/absent/g++"})


@pytest.mark.usefixtures("installers")
def test_extension_with_an_nvcc_of_another_major(shop, stack):
    require("nvcc")
    if "release 12." in shop.run(shutil.which("nvcc"), "--version").stdout:
        pytest.skip("this machine's nvcc is of PyTorch's own major")
    shop.write("setup.py", SETUP)
    shop.write("e.cu", "__global__ void k() {}")
    env = {"TORCH_CUDA_ARCH_LIST": "9.0", "CUDA_HOME": Path(shutil.which("nvcc")).parents[1]}
    command = stack("pip-torchaudio") / "bin/python", "setup.py", "build_ext"
    report = apply_fix(shop, "toolkit-mismatch", *command, env=env)
    assert "cuda-version=12.4" in report.fix["command"]


def test_extension_that_sees_no_gpu_to_build_for(shop, stack):
    code = "from torch.utils import cpp_extension; cpp_extension._get_cuda_arch_flags()"
    python = stack("pip-torchaudio") / "bin/python"
    report = shop.report("run", "--", python, "-c", code)
    assert "TORCH_CUDA_ARCH_LIST" in str(report.first["fixes"])


@pytest.mark.usefixtures("installers")
def test_lightgbm_without_cuda(shop):
    code = "import lightgbm as l, numpy as n; l.train({'device': 'cuda'}, l.Dataset(n.eye(40), n.ones(40)))"
    shop.diagnose("cpu-only-build", venv(shop, "lightgbm==4.7.0") / "bin/python", "-c", code)


@pytest.mark.usefixtures("installers")
def test_triton_whose_ptxas_is_older_than_the_gpu(shop, bare_driver):
    kernel = """import triton, triton.language as tl
@triton.jit
def k(x): tl.store(x, 1)
source = triton.compiler.ASTSource(k, {"x": "*fp32"})
triton.compile(source, target=triton.backends.compiler.GPUTarget("cuda", 121, 32))
"""
    command = venv(shop, "triton==3.4.0 setuptools") / "bin/python", shop.write("k.py", kernel)
    assert "TRITON_PTXAS_PATH" in apply_fix(shop, "tool-too-old", *command).fix["env"]


@pytest.mark.usefixtures("installers")
def test_compiler_from_pips_wheels(shop):
    """Every toolkit of the machine is hidden."""
    python = venv(shop, "torch==2.11.0 numpy setuptools") / "bin/python"
    hidden = shop.in_private_mounts("mount -t tmpfs none /usr/local")
    shop.write("setup.py", SETUP)
    shop.write("e.cu", "__global__ void k() {}")
    command, env = (python, "setup.py", "build_ext"), {"TORCH_CUDA_ARCH_LIST": "9.0"}
    codes = []
    while (report := shop.trace(*command, env=env, wrapper=hidden)).status and len(codes) < 4:
        codes.append(report.first["code"])
        assert shop.paste(report.fix, "true", env=env, timeout=600).returncode == 0
        env |= report.fix["env"]
    assert (report.status, codes[0]) == (0, "tool-not-found"), (codes, report["findings"])
