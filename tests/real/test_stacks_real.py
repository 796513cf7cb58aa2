"""Broken and healthy stacks made of real packages."""

import os
import shutil

import pytest

import doubles
from workshop import search_path

LOAD = "import ctypes; library = ctypes.CDLL({!r})"
TENSORFLOW_1_NEEDS = ["cublas", "cusolver", "cudart", "cufft", "curand"]


def python(prefix, code):
    return prefix / "bin/python", "-c", code


def system_python(code):
    return "/usr/bin/python3", "-c", code


def test_tensorflow_1_needs_a_cuda_that_is_absent(shop, stack, driver):
    prefix = stack("tf1")
    report = shop.trace(
        *python(prefix, "import tensorflow"), env=search_path(prefix / "lib", driver)
    )
    assert report.codes == ["version-not-installed"]
    assert set(report.first["libraries"]) == {
        "libcudnn.so.7",
        *(f"lib{name}.so.9.0" for name in TENSORFLOW_1_NEEDS),
    }
    assert "9.2" in report.first["summary"]
    assert "built: TensorFlow 1.12.0 was built for CUDA 9.0 and cuDNN 7" in report.first["evidence"]


def test_tensorflow_1_with_its_cuda_beside_the_chosen_one(shop, stack, driver):
    for release in ("8.0", "9.0", "9.1"):
        for name in [*(f"lib{name}.so.{release}" for name in TENSORFLOW_1_NEEDS), "libcudnn.so.7"]:
            if release == "9.0" or "cudnn" not in name:
                shop.library(f"cuda-{release}/lib64/{name}")
    home = shop.link("cuda", "cuda-9.1")
    env = {"CUDA_HOME": home, **search_path(home / "lib64", driver)}
    report = shop.trace(*python(stack("tf1"), "import tensorflow"), env=env)
    assert report.codes == ["not-on-path"]
    assert report.fix["env"]["LD_LIBRARY_PATH"].endswith(str(shop / "cuda-9.0/lib64"))


def test_tensorflow_2_falls_back_to_the_cpu(shop, stack):
    prefix = stack("tf2")
    command = python(
        prefix, "import tensorflow as tf; print(tf.config.list_physical_devices('GPU'))"
    )
    env = search_path(prefix / "lib", doubles.driver(shop, also=doubles.TENSORFLOW_CALLS).parent)
    report = shop.trace(*command, env=env)
    assert (report.status, report.stdout, report["verdict"]) == (0, "[]\n", "degraded")
    assert report.codes == ["not-on-path"]
    assert report.fix["env"]["LD_LIBRARY_PATH"].endswith("nvidia/cudnn/lib")
    assert "GPU:0" in shop.paste(report.fix, *command, env=env).stdout


def test_pycuda_without_a_driver(shop, stack):
    report = shop.trace(*python(stack("pycuda"), "import pycuda.driver"))
    assert (report.codes, report.first["severity"]) == (["no-driver"], "error")


def test_pycuda_with_the_stub(shop, stack, driver):
    stub = next(stack("stub").glob("**/stubs/libcuda.so"))
    env = search_path(shop.link("lib/libcuda.so.1", stub).parent, driver)
    command = python(stack("pycuda"), "import pycuda.driver; pycuda.driver.init()")
    report = shop.trace(*command, env=env)
    assert (report.status, report.codes) == (-11, ["stub-driver"])
    assert report.fix["env"] == search_path(driver)
    assert "no CUDA-capable device" in shop.paste(report.fix, *command, env=env).stderr


def test_old_nvjitlink_hides_the_new(shop, stack):
    old, new, user = (
        stack(name) / "lib" for name in ("nvjitlink-12.1.105", "nvjitlink-12.6.85", "cusparse")
    )
    command = system_python(LOAD.format("libcusparse.so.12"))
    report = shop.fix("shadowed-library", *command, env=search_path(old, new, user))
    assert (report.fix["env"], report.fix["proof"]) == (search_path(new, user), "loaded")


def test_old_cublaslt_hides_the_environments(shop, stack, driver):
    env = search_path(stack("toolkit-11.3.1") / "lib", driver)
    report = shop.fix("shadowed-library", *python(stack("cupy12"), "import cupy"), env=env)
    assert report.first["library"] == "libcublasLt.so.11"


def test_cudnn_copied_without_its_parts(shop, stack):
    (shop / "lib").mkdir()
    for path in stack("cudnn8").glob("lib/libcudnn.so*"):
        shutil.copy(path, shop / "lib", follow_symlinks=False)
    code = LOAD.format("libcudnn.so.8") + "; library.cudnnCreateTensorDescriptor(0)"
    report = shop.trace(*system_python(code), env=search_path(shop / "lib"))
    assert (report.status, report.codes) == (-6, ["not-installed"])
    assert report.first["library"] == "libcudnn_ops_infer.so.8"


def test_cupy_for_cuda_10_is_one_finding(shop, stack, driver):
    report = shop.trace(*python(stack("cupy8"), "import cupy"), env=search_path(driver))
    assert report.codes == ["version-not-installed"] and "CUDA 10.1 " in report.first["summary"]
    # cuFFT and cuRAND kept their sonames in CUDA 11, and CuPy runs without cuDNN.
    assert set(report.first["libraries"]) == {
        *(f"lib{name}.so.10" for name in ("cublas", "cusolver", "cusparse")),
        *(f"lib{name}.so.10.1" for name in ("cudart", "nvrtc")),
    }


def test_runtime_13_on_a_driver_for_12(shop, stack, driver):
    code = LOAD.format("libcudart.so.13") + "; print(library.cudaGetDeviceCount(bytes(4)))"
    report = shop.trace(*system_python(code), env=search_path(stack("cudart-13.0") / "lib", driver))
    assert (report.stdout, report.codes) == ("35\n", ["driver-too-old"])
    assert "supports CUDA 12.9, and the runtime needs CUDA 13" in report.first["summary"]


@pytest.mark.parametrize("ending", ["", "; raise ValueError"])
def test_healthy_cupy(shop, stack, driver, ending):
    report = shop.trace(*python(stack("cupy13"), "import cupy" + ending), env=search_path(driver))
    assert report["verdict"] == ("program-error" if ending else "ok"), report["findings"]
    assert any("cutensor" in r["name"] and r["outcome"] == "failed" for r in report["requests"])


def test_healthy_pytorch_beside_an_old_nvjitlink(shop, stack, driver):
    env = search_path(stack("nvjitlink-12.1.105") / "lib", driver)
    report = shop.trace(*python(stack("pytorch"), "import torch"), env=env)
    assert (report.status, report["verdict"]) == (0, "ok"), report["findings"]
    assert report.library("libnvJitLink.so.12")["rule"] == "rpath"


IMPORTS = {
    "torch": "import torch",
    "torch-2.11": "import torchvision",
    "tensorflow": "import tensorflow",
    "jax": "import jax, jax_cuda12_plugin._versions",
    "cupy": "import cupy; from cupy_backends.cuda.libs import cublas",
    "onnxruntime": "import onnxruntime; onnxruntime.preload_dlls()",
}


@pytest.mark.parametrize("ending", ["", "; raise ValueError"])
@pytest.mark.parametrize("name", IMPORTS)
def test_current_wheels_raise_no_alarm_when_run(shop, stack, driver, name, ending):
    report = shop.trace(
        *python(stack(f"pip-{name}"), IMPORTS[name] + ending), env=search_path(driver)
    )
    assert (report.status, report["verdict"]) == (
        int(bool(ending)),
        "program-error" if ending else "ok",
    ), report["findings"]
    assert not report["limits"]


@pytest.mark.parametrize("name", [*(f"pip-{name}" for name in IMPORTS), "pytorch", "cupy13"])
def test_healthy_environments_raise_no_alarm_when_checked(shop, stack, name):
    report = shop.report("check", stack(name))
    assert (report.status, report["verdict"]) == (0, "ok"), report["findings"]
    assert len(report["libraries"]) > 10


def test_healthy_vllm(shop, stack):
    """Importing it asks for a GPU, so the driver is a double that has one."""
    prefix = stack("pip-vllm")
    calls = ["cuPointerGetAttribute", "cuTensorMapEncodeTiled"]
    env = search_path(doubles.driver(shop, also=calls).parent)
    report = shop.trace(*python(prefix, "import torchaudio, torchvision, vllm._C"), env=env)
    assert (report.status, report.codes) == (0, []), report["findings"]
    assert shop.report("check", prefix).codes == []


def test_torchaudio_probes_for_codecs(shop, stack, driver):
    prefix = stack("pip-torchaudio")
    for env in ({}, search_path(driver)):
        importing = python(prefix, "import torchaudio")
        report = shop.report("run", "--strict", "--", *importing, env=env)
        assert (report.status, report["verdict"]) == (0, "ok"), report["findings"]
    assert shop.report("check", prefix)["verdict"] == "ok"
    using = python(prefix, "import torch, torchaudio; torch.ones(1).cuda()")
    report = shop.trace(*using, env=search_path(driver))
    assert report.codes == ["no-device"] and report["failure"]["related"]
    assert shop.trace(*using).codes == ["no-driver"]


def test_log_of_a_real_driver_is_read(shop, stack, driver):
    report = shop.trace(
        *python(stack("pip-torch"), "import torch; torch.ones(1).cuda()"), env=search_path(driver)
    )
    assert report.codes == ["driver-too-old"] and "too old" in report["failure"]["text"]
    code = "import jax; jax.devices(); {}['rate']"
    report = shop.trace(*python(stack("pip-jax"), code), env=search_path(driver))
    assert (report["verdict"], report.codes) == ("program-error", ["no-device"])
    assert {"status": 100, "call": "cuInit"}.items() <= report["driver_errors"][-1].items()
    assert "jax" in report["driver_errors"][-1]["by"]


SESSION = """import onnx, onnxruntime
from onnx.helper import *
x, y = (make_tensor_value_info(name, 1, [1]) for name in "xy")
graph = make_graph([make_node("Relu", ["x"], ["y"])], "g", [x], [y])
model = make_model(graph, ir_version=9, opset_imports=[make_opsetid("", 17)])
print(onnxruntime.InferenceSession(model.SerializeToString(), providers=["CUDAExecutionProvider"]).get_providers())
"""


def test_fix_claims_no_success_while_onnxruntime_stays_on_the_cpu(shop, stack, driver):
    command = python(stack("pip-onnxruntime-1.22"), SESSION)
    done = shop.cudatrace("fix", "--", *command, env=search_path(driver))
    assert done.stdout.endswith("['CPUExecutionProvider']\n") and "CUDA failure" in done.stdout
    assert "a fault remains" in done.stderr and "verdict: degraded" in done.stderr
    assert "succeeded" not in done.stderr


def linked_copy(shop, prefix):
    """Copies a venv as hard links, so a file must be removed before it is changed."""
    shutil.copytree(prefix, shop / "venv", symlinks=True, copy_function=os.link)
    return shop / "venv", next((shop / "venv").glob("lib/python*/site-packages"))


def remove(site, pattern):
    path = next(site.glob(pattern))
    path.unlink()
    return path


@pytest.mark.usefixtures("installers")
def test_torch_with_a_file_removed(shop, stack, driver):
    prefix, site = linked_copy(shop, stack("pip-torch"))
    remove(site, "nvidia/nccl/lib/libnccl.so.2")
    if "libnccl.so.2" in shop.run("/sbin/ldconfig", "-p").stdout:
        remove(site, "nvidia/cusparselt/lib/libcusparseLt.so.0")
    command, env = python(prefix, "import torch"), search_path(driver)
    shop.diagnose("package-damaged", *command, env=env)
    report = shop.report("check", prefix)  # a run sees only the first of two missing files
    assert report.codes[0] == "package-damaged"
    assert shop.paste(report.fix, *command, env=env, timeout=1800).returncode == 0


def test_tensorflow_with_an_empty_driver_on_the_path(shop, stack, driver):
    shop.write("junk/libcuda.so.1", "")
    code = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
    report = shop.trace(
        *python(stack("pip-tensorflow"), code), env=search_path(shop / "junk", driver)
    )
    assert (report.status, report.codes, report.fix["env"]) == (
        0,
        ["damaged-file"],
        search_path(driver),
    )


def test_jax_with_the_stub(shop, stack, driver):
    stub = next(stack("stub").glob("**/stubs/libcuda.so"))
    env = search_path(shop.link("lib/libcuda.so.1", stub).parent, driver)
    report = shop.trace(*python(stack("pip-jax"), "import jax; jax.devices()"), env=env)
    assert report.codes == ["stub-driver"]


@pytest.mark.usefixtures("installers")
def test_cupy_with_a_library_cut_short(shop, stack, driver):
    prefix, site = linked_copy(shop, stack("pip-cupy"))
    path = next(site.glob("nvidia/curand/lib/libcurand.so.10"))
    with path.open("rb") as whole:
        start = whole.read(40)
    remove(site, "nvidia/curand/lib/libcurand.so.10").write_bytes(start)
    code = "import cupy; from cupy_backends.cuda.libs import curand"
    report = shop.trace(*python(prefix, code), env=search_path(driver))
    assert report.codes[0] == "package-damaged" and "nvidia-curand-cu12" in report.fix["command"]
    pasted = shop.paste(report.fix, *python(prefix, code), env=search_path(driver), timeout=1800)
    assert pasted.returncode == 0


def test_onnxruntime_without_its_preloading(shop, stack, driver):
    prefix = stack("pip-onnxruntime")
    provider = next(prefix.glob("lib/*/site-packages/onnxruntime/capi/*providers_cuda.so"))
    old = shop.library("old/libcublasLt.so.13", version="libcublasLt.so.13")
    report = shop.report("check", provider, env=search_path(old.parent, driver))
    assert report.codes[0] in ("shadowed-library", "mixed-family")
    assert report.first["culprit"] == str(old)
