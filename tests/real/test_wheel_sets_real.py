"""Fixes that must hold for a whole set of real wheels, and real wheels as artifacts."""

import pytest
from environments import sh, venv
from test_package_fixes import PIP, TORCH_6, conflicts

from workshop import search_path

pytestmark = pytest.mark.usefixtures("installers")

MACHINE = "--driver", "560.35.03", "--gpu", "sm_90"
HAS_CUDA = "import onnxruntime as o; assert 'CUDAExecutionProvider' in o.get_available_providers()"


def test_vllm_follows_torch_to_cuda_12(shop, driver):
    prefix = venv(shop, "vllm==0.20.0")
    machine = "--driver", "575.57.08", "--gpu", "sm_90"
    report = shop.report("check", *machine, prefix)
    assert report.codes == ["driver-too-old"] and "vllm==0.19.1" in report.fix["command"]
    sh(shop, report.fix["command"])
    sh(shop, "env/bin/python -c 'import torch, vllm._C'", env=search_path(driver))
    assert shop.report("check", *machine, prefix).codes == [] and not conflicts(shop, prefix)
    # Its FlashAttention 2 has only the PTX of CUDA 12.9 for this GPU.
    assert shop.report("check", *MACHINE, prefix).codes == ["ptx-too-new"]


@pytest.mark.parametrize("package", ["torchao==0.18.0", "torchcodec==1.0.0"])
def test_extension_that_declares_no_torch(shop, package):
    prefix, name = venv(shop, TORCH_6, package), package.split("==")[0]
    program = prefix / "bin/python", "-c", f"import {name}"
    fix = shop.trace(*program).fix
    assert fix["packages"]["install"][0] in ("torchao==0.9.0", "torchcodec==0.2.1")
    sh(shop, fix["command"])
    done = shop.run(*program)
    assert done.returncode == 0 or "libavutil" in done.stderr, done.stderr  # FFmpeg is the system's


def test_cpu_wheel_over_a_gpu_one(shop):
    prefix = venv(shop, "paddlepaddle-gpu==2.6.2 setuptools", "paddlepaddle==2.6.2")
    report = shop.report("check", prefix)
    assert report.codes == ["package-collision"]
    sh(shop, report.fix["command"])
    sh(shop, "env/bin/python -c 'import paddle; assert paddle.is_compiled_with_cuda()'")


def test_static_runtime_on_the_real_driver(shop, driver):
    sh(shop, "uv pip install --target site-packages --python-version 3.12 --no-deps xgboost==3.5.0")
    assert shop.report("check", "--driver", "575.57.08", "site-packages").codes == [
        "driver-too-old"
    ]
    report = shop.report("check", "site-packages", env=search_path(driver))
    assert (report.codes, report.status) == (["driver-too-old"], 1)


def test_tensorflow_whose_extra_does_not_resolve(shop):
    prefix = venv(shop, "tensorflow==2.15.0", "numpy==2.2.6")
    sh(shop, shop.report("check", prefix).fix["command"])
    sh(shop, "env/bin/python -c 'import tensorflow'")


def test_cutensor_beside_cupy(shop):
    prefix = venv(shop, "'cupy-cuda12x[ctk]==14.3.0'")
    program = prefix / "bin/python", "-c", "import cupy_backends.cuda.libs.cutensor"
    assert shop.paste(shop.trace(*program).fix, *program, timeout=900).returncode == 0


@pytest.mark.parametrize("is_project", [True, False])
def test_gpu_build_beside_a_package_that_requires_the_cpu_one(shop, is_project):
    packages = "faster-whisper onnxruntime==1.22.0"
    making = f"uv init --bare . && uv add {packages}"
    sh(shop, making if is_project else f"{PIP} .venv && uv pip install {packages} -p .venv")
    report = shop.report("check", *MACHINE, ".venv")
    fix = next(f for f in report["findings"] if f["code"] == "cpu-only-build")["fixes"][0]
    sh(shop, fix["command"] + " && uv sync" * is_project)
    sh(shop, f'.venv/bin/python -c "{HAS_CUDA}; import faster_whisper"')
    (warning,) = fix["warnings"]
    assert "faster-whisper" in warning and ("overrides" in warning) == is_project


CPU_TORCH = {
    "micromamba": (
        "micromamba create -qy -p ./env -c conda-forge python=3.11 pytorch-cpu=2.5.1",
        "env",
    ),
    "pixi": ("pixi init . && pixi add python=3.11 pytorch-cpu=2.5.1", ".pixi/envs/default"),
}


@pytest.mark.parametrize("tool", CPU_TORCH)
def test_conda_environment_that_is_held_to_the_cpu(shop, tool):
    making, prefix = CPU_TORCH[tool]
    sh(shop, making)
    report = shop.report("check", *MACHINE, prefix)
    assert report.codes == ["cpu-only-build"]
    sh(shop, report.fix["command"])
    sh(shop, f"{prefix}/bin/python -c 'import torch; assert torch.version.cuda'")


def download(shop, package, *options):
    sh(shop, f'"$UV_PYTHON" -m pip download -q --no-deps -d dist {package} {" ".join(options)}')
    return next((shop / "dist").iterdir())


# Each wheel's CUDA, one of its GPUs, and one of its libraries with the wheel that has that.
# fmt: off
ARTIFACTS = {
    "torch==2.11.0": ("13.0", "sm_120", "libcudnn.so.9", "nvidia-cudnn-cu13==9.*"),
    "torchvision==0.21.0": ("12.4", "sm_90", "libtorch.so", "torch"),
    "faiss-gpu==1.15.1": ("12", "sm_80", "libcublas.so.12", "nvidia-cublas-cu12"),
    "xgboost==3.0.5": ("12", "sm_90", None, None),
    "pylibcudf-cu12==25.6.0": (None, None, "libcudf.so", None),
    "cupy-cuda12x==14.3.0": ("12", "sm_80", "libcufft.so.11", "nvidia-cufft-cu12"),
    "jax-cuda12-pjrt==0.7.2": ("12", "sm_90", None, None),
}
# fmt: on


@pytest.mark.parametrize("package", ARTIFACTS)
def test_published_wheel_passes_and_says_what_it_needs(shop, package):
    cuda, gpu, library, wheel = ARTIFACTS[package]
    report = shop.report("check", download(shop, package))
    needs = report["needs"]
    assert report["verdict"] == "ok", report["findings"]
    assert not cuda or (needs["cuda"].startswith(cuda) and gpu in needs["gpus"]), needs
    assert not library or {"library": library, "wheel": wheel} in needs["wheels"], needs


def test_wheel_for_another_processor(shop):
    platform = "--platform manylinux_2_28_aarch64 --only-binary :all:"
    wheel = download(shop, "torchvision==0.26.0", platform)
    report = shop.report("check", "--driver", "575.57.08", "--gpu", "sm_90", wheel)
    assert (report["needs"]["processor"], report.codes) == ("aarch64", ["driver-too-old"])
