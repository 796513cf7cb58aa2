"""Broken environments of real packages: the first printed command is pasted, and must fix them."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from environments import OF_NO_GPU, sh, venv
from test_stacks_real import SESSION

from fingerprint import fingerprint
from published import newest_release
from workshop import search_path

pytestmark = pytest.mark.usefixtures("installers")

# Triton 3.2 imports setuptools, and does not say so.
TORCH_6, TORCH_11, TORCH_16 = (
    f"torch=={v} numpy pillow setuptools" for v in ("2.6.0", "2.11.0", "2.16.0")
)
OLD_LINKER = "nvidia-nvjitlink-cu12==12.1.105"
CUDNN = "import torch; torch.backends.cudnn.version()"
NMS = "import torchvision; assert torchvision.extension._has_ops()"
CTRANSLATE2 = """import ctypes, glob, site, torch
ctypes.CDLL(glob.glob(site.getsitepackages()[0] + "/ctranslate2.libs/libcudnn*")[0]).cudnnCreate(bytes(8))"""
NVRTC = "from cupy_backends.cuda.libs import nvrtc; assert nvrtc.getVersion()[0] == 12"
JAX_CUDNN = "import jax_cuda12_plugin._versions as v; assert v.cudnn_get_version() >= v.cudnn_build_version()"
TENSORFLOW_CUDNN = """import ctypes, site, tensorflow
cudnn = ctypes.CDLL(site.getsitepackages()[0] + "/nvidia/cudnn/lib/libcudnn.so.9")
assert cudnn.cudnnGetVersion() >= 90300"""


def conflicts(shop, prefix):
    done = shop.run("uv", "pip", "check", "--python", prefix)
    assert "Checked" in done.stderr, done.stderr
    return set(re.findall("The package .*", done.stderr))


def apply_fix(shop, prefix, code, cause, *, by="run", env=None):
    """Pastes the first fix for that cause, checks that it worked, and returns its command."""
    program = prefix / "bin/python", "-c", code
    assert shop.run(*program, env=env).returncode != 0
    audit, before = shop.report("check", prefix, env=env), conflicts(shop, prefix)
    report = shop.trace(*program, env=env) if by == "run" else audit
    assert report.codes == audit.codes == [cause], (report["findings"], audit["findings"])
    doctor = shop.report("doctor", prefix, env=env)
    assert [code for code in doctor.codes if code not in OF_NO_GPU] == [cause], doctor["findings"]
    shop.count(shop.is_repaired_by_search(*program, env=env))
    sh(shop, report.fix["command"], cwd="/")
    done = shop.run(*program, env=env)
    assert done.returncode == 0, (report.fix, done.stderr)
    assert conflicts(shop, prefix) <= before
    assert shop.report("check", prefix, env=env).codes == []
    return report.fix["command"]


@dataclass
class Case:
    packages: str
    code: str
    installs: str  # a part of the command
    over: str = ""
    without: str = ""
    cause: str = "version-conflict"
    by: str = "run"
    maker: str = "uv venv"


PIP = '"$UV_PYTHON" -m venv'
# fmt: off
CASES = {
    "stale-torchvision": Case(TORCH_6, NMS, "-m pip install torchvision==0.21.0", "torchvision==0.20.1", maker=PIP),
    "torchvision-for-cuda-12": Case(TORCH_16, NMS, "torchvision==0.29", "torchvision==0.21.0"),
    "stale-torchaudio": Case(TORCH_6, "import torchaudio", "torchaudio==2.6.0", "torchaudio==2.5.1"),
    "two-stale-companions": Case(TORCH_11, f"{NMS}; import torchaudio", "torchaudio==2.11.0", "torchvision==0.21.0 torchaudio==2.6.0"),
    "torchaudio-that-understates-its-needs": Case(TORCH_11, "import torchaudio", "torchaudio==2.11.0", "torchaudio==2.11.1", cause="stale-extension"),
    "torchaudio-for-the-newest-torch": Case(TORCH_16, "import torchaudio", "torchaudio==2.11.1", "torchaudio==2.6.0"),
    "stale-xformers": Case(TORCH_6, "import xformers._cpp_lib as l; assert not l._cpp_library_load_exception", "xformers==0.0.29", "xformers==0.0.28.post3"),
    "old-cudnn": Case(TORCH_16, CUDNN, "nvidia-cudnn-cu13==9.28", "nvidia-cudnn-cu13==9.19.0.56"),
    "cudnn-for-two-cudas": Case(TORCH_16, CUDNN, "--no-deps nvidia-cudnn-cu13==9.28", "nvidia-cudnn-cu12==9.1.0.70", cause="package-collision"),
    "old-nvjitlink": Case(TORCH_6, "import torch", "nvidia-nvjitlink-cu12==12.4.127", OLD_LINKER, maker=PIP),
    "old-nccl": Case(TORCH_6, "import torch", "nvidia-nccl-cu12==2.21.5", "nvidia-nccl-cu12==2.18.1"),
    "nvtx-without-its-file": Case("torch==2.3.1 setuptools numpy", "import torch", "nvidia-nvtx-cu12==12.1.105", "nvidia-nvtx-cu12==12.9.79"),
    "wheel-that-triton-has-too": Case(TORCH_6, "import torch", "nvidia-cuda-cupti-cu12==12.4.127", without="nvidia-cuda-cupti-cu12", cause="not-installed"),
    "missing-nvshmem": Case(TORCH_11, "import torch", "nvidia-nvshmem-cu13==", without="nvidia-nvshmem-cu13", cause="not-installed"),
    "ctranslate2-for-cudnn-8": Case(f"{TORCH_6} ctranslate2==4.4.0", CTRANSLATE2, "ctranslate2==4.5.0 torch==2.6.0"),
    "tensorflow-with-old-cudnn": Case("'tensorflow[and-cuda]==2.19.0'", TENSORFLOW_CUDNN, "nvidia-cudnn-cu12==9.3.0.75", "nvidia-cudnn-cu12==9.1.0.70", by="check"),
    "jax-beside-torch": Case(f"{TORCH_6} jax==0.7.2 jax-cuda12-plugin==0.7.2", JAX_CUDNN, "torch==2.8.0", by="check"),
    "tensorflow-over-torch": Case(TORCH_11, "import torch", "nvidia-nccl-cu13==", "nvidia-nccl-cu12==2.23.4 nvidia-cudnn-cu12==9.3.0.75", cause="package-collision"),
    "old-bitsandbytes": Case(f"{TORCH_16} bitsandbytes==0.45.5", "import torch, glob, site; assert glob.glob(site.getsitepackages()[0] + '/bitsandbytes/*cuda13*')", "bitsandbytes>0.45.5", by="check"),
    "old-jaxlib": Case("'jax[cuda12]==0.7.2'", "import jax", "jaxlib<=0.7.2", "jaxlib==0.6.2"),
    "onnxruntime-over-its-gpu-build": Case("'onnxruntime-gpu[cuda,cudnn]==1.22.0'", "import onnxruntime as o; assert 'CUDAExecutionProvider' in o.get_available_providers()", "onnxruntime-gpu==1.22.0", "onnxruntime==1.22.0", cause="package-collision"),
    "cupy-without-cuda-12": Case("cupy-cuda12x==14.3.0", NVRTC, "cupy-cuda12x[ctk]==14.3.0", cause="version-not-installed"),
}
# fmt: on


@pytest.mark.parametrize("name", CASES)
def test_first_command_fixes(shop, name):
    case = CASES[name]
    prefix = venv(shop, case.packages, case.over, case.without, case.maker)
    assert case.installs in apply_fix(shop, prefix, case.code, case.cause, by=case.by)


def test_other_torch_under_vllm(shop, driver):
    prefix = venv(shop, "vllm==0.8.5.post1 setuptools", "torch==2.5.1 triton==3.1.0")
    command = apply_fix(
        shop, prefix, "import torch, vllm._C", "version-conflict", env=search_path(driver)
    )
    assert "torch==2.6.0" in command


def test_venv_without_pip_or_uv(shop):
    prefix = venv(shop, TORCH_6, OLD_LINKER, maker=f"{PIP} --without-pip")
    report = shop.trace(prefix / "bin/python", "-c", "import torch", env={"PATH": "/usr/bin:/bin"})
    assert "uv" not in report.fix["command"].split()
    assert shop.paste(report.fix, prefix / "bin/python", "-c", "import torch").returncode == 0


def test_file_that_was_written_over_in_uvs_cache_too(shop):
    shop.environment["UV_CACHE_DIR"] = shop / "cache"
    prefix = venv(shop, "nvidia-nvjitlink-cu12==12.4.127")
    library = next(prefix.glob("lib/*/site-packages/nvidia/nvjitlink/lib/*.so.12"))
    library.write_bytes(b"")
    apply_fix(shop, prefix, f"import ctypes; ctypes.CDLL('{library}')", "package-damaged")


def test_externally_managed_python(shop):
    if not list(Path("/usr/lib").glob("python3*/EXTERNALLY-MANAGED")):
        pytest.skip("the system's Python is not externally managed")
    wheels = f"nvidia-cusparse-cu12==12.3.1.170 {OLD_LINKER}"
    shop.environment["PIP_USER"] = "1"  # as for anyone but root
    sh(shop, f"/usr/bin/python3 -m pip install --break-system-packages {wheels}")
    library = next(shop.root.glob("home/.local/lib/*/*/nvidia/cusparse/lib/*.so.12"))
    program = "/usr/bin/python3", "-c", f"import ctypes; ctypes.CDLL('{library}')"
    assert shop.paste(shop.diagnose("library-too-old", *program).fix, *program).returncode == 0


def test_tensorflow_beside_torch_cannot_coexist(shop):
    report = shop.report("check", venv(shop, f"{TORCH_6} tensorflow==2.19.0"))
    assert report.codes == ["version-conflict"] and "cuDNN 9.3" in report.first["summary"]
    assert report.fix["packages"]["install"] == ["torch==2.7.0"]


def test_tensorflow_without_its_wheels(shop):
    prefix = venv(shop, "tensorflow==2.19.0")
    report = shop.report("check", prefix)
    assert report.fix["packages"]["install"] == ["tensorflow[and-cuda]==2.19.0"]
    sh(shop, report.fix["command"])
    assert shop.report("check", prefix).codes == [] and not conflicts(shop, prefix)


def test_torch_for_an_older_driver(shop, driver):
    """Its first fix needs PyTorch's own index; the second needs only the usual one."""
    prefix, env = venv(shop, f"{TORCH_16} torchvision"), search_path(driver)
    program = prefix / "bin/python", "-c", f"{NMS}; import torch; torch.ones(1).cuda()"
    report = shop.trace(*program, env=env)
    newest, usual = report.first["fixes"][:2]
    wanted = f"torch=={newest_release('torch', series='2.14.')}+cu126"
    assert report.codes == ["driver-too-old"] and wanted in newest["command"]
    sh(shop, usual["command"])
    assert shop.trace(*program, env=env).codes == ["no-device"] and not conflicts(shop, prefix)
    assert shop.report("check", prefix, env=env).codes == []


def test_torch_for_a_newer_gpu(shop):
    prefix = venv(shop, f"{TORCH_6} torchvision==0.21.0")
    report = shop.report("check", "--gpu", "sm_120", prefix)
    assert report.codes == ["no-kernel-image"]
    sh(shop, report.fix["command"])
    assert shop.report("check", "--gpu", "sm_120", prefix).codes == []
    assert shop.run(prefix / "bin/python", "-c", NMS).returncode == 0 and not conflicts(
        shop, prefix
    )


def test_compiler_accepts_the_installed_headers(shop):
    prefix = venv(shop, TORCH_11)
    code = "import torch, subprocess; subprocess.run('nvcc', env={'PATH': '/nowhere'})"
    hidden = shop.in_private_mounts("mount -t tmpfs none /usr/local")
    report = shop.trace(prefix / "bin/python", "-c", code, wrapper=hidden)
    sh(shop, report.fix["command"])
    shop.write("k.cu", "#include <cuda_fp16.h>\n__global__ void k() {}\n")
    sh(shop, "env/lib/*/site-packages/nvidia/cu13/bin/nvcc -c k.cu")


def test_onnxruntime_in_a_uv_project(shop, driver):
    sh(shop, "uv init --bare app && uv add --project app onnxruntime-gpu==1.22.0 onnx")
    program, env = (
        ("uv", "run", "--project", shop / "app", "python", "-c", SESSION),
        search_path(driver),
    )
    report = shop.trace(*program, env=env)
    assert report.codes == ["version-not-installed"] and report.fix["command"].startswith("uv add")
    done = shop.paste(
        report.fix,
        "sh",
        "-c",
        'uv sync --project app && exec "$@"',
        "sh",
        *program,
        env=env,
        timeout=900,
    )
    assert "cannot open shared object" not in done.stderr and "CUDA failure 100" in done.stdout
    assert not conflicts(shop, shop / "app/.venv")


PROJECTS = {
    "uv": ("uv init --bare . && uv add {}", ".venv", "uv sync"),
    "poetry": (
        "poetry init -n --python '>=3.11,<3.13' && POETRY_VIRTUALENVS_IN_PROJECT=1 poetry env use $UV_PYTHON && poetry add {}",
        ".venv",
        "poetry sync --no-root",
    ),
    "pixi": (
        "pixi init . && sed -i '/^name/a conda-pypi-map = {{}}' pixi.toml && pixi add python=3.11 && pixi add --pypi {}",
        ".pixi/envs/default",
        "pixi install",
    ),
}


@pytest.mark.parametrize("tool", PROJECTS)
def test_fix_outlasts_the_projects_own_sync(shop, tool):
    making, place, syncing = PROJECTS[tool]
    project = shop.write("app/README", "").parent
    sh(shop, making.format(f"nvidia-cusparse-cu12==12.3.1.170 {OLD_LINKER}"), cwd=project)
    code = "import ctypes, site; ctypes.CDLL(site.getsitepackages()[0] + '/nvidia/cusparse/lib/libcusparse.so.12')"
    assert apply_fix(shop, project / place, code, "library-too-old").startswith(f"{tool} add")
    sh(shop, syncing, cwd=project)
    assert shop.run(project / place / "bin/python", "-c", code).returncode == 0


@pytest.mark.parametrize("tool", PROJECTS)
def test_upgrade_lifts_the_projects_pin(shop, tool):
    making, place, syncing = PROJECTS[tool]
    project = shop.write("app/README", "").parent
    pins = "diffusers==0.25.0 huggingface-hub==0.29.0 nvidia-nvtx-cu12"
    sh(shop, making.format(pins), cwd=project)
    program = project / place / "bin/python", shop.write("train.py", "import diffusers")
    report = shop.trace(*program)
    assert report.codes == ["version-conflict"] and f"{tool} add" in report.fix["command"]
    sh(shop, f"{report.fix['command']} && {syncing}", cwd=project)
    assert shop.run(*program).returncode == 0, report.fix


MANAGERS = {
    "pip": (f"{PIP} .venv && .venv/bin/pip install {{}}", ".venv", "true"),
    "uv pip": ("uv venv .venv && uv pip install --python .venv {}", ".venv", "true"),
    **PROJECTS,
}


@pytest.mark.parametrize("tool", MANAGERS)
def test_command_that_removes_a_package_changes_nothing_while_offline(shop, tool):
    making, place, _ = MANAGERS[tool]
    project = shop.write("app/README", "").parent
    sh(shop, making.format("onnxruntime==1.22.0"), cwd=project)
    prefix, machine = project / place, ("--driver", "550.54.15", "--gpu", "sm_90")
    report = shop.report("check", *machine, prefix)
    assert report.codes == ["cpu-only-build"] and report.fix["packages"]["remove"] == [
        "onnxruntime"
    ]
    site = next(prefix.glob("lib/python3.*/site-packages"))
    before = fingerprint(site)
    caches = {
        f"{name}_CACHE_DIR": shop / f"empty-{name}" for name in ("PIP", "UV", "PIXI", "POETRY")
    }
    env = {**caches, "PIP_RETRIES": 0, "PYTHONDONTWRITEBYTECODE": 1}
    offline = "unshare", "--net", "sh", "-c", report.fix["command"]
    assert shop.run(*offline, env=env, timeout=900).returncode
    assert fingerprint(site) == before
    sh(shop, report.fix["command"])
    code = "import onnxruntime as o; assert 'CUDAExecutionProvider' in o.get_available_providers()"
    assert shop.run(prefix / "bin/python", "-c", code).returncode == 0


def conda_prefix(shop):
    channel = "-qy -p ./env -c conda-forge --override-channels"
    sh(shop, f"micromamba create {channel} python=3.11 libcusparse cuda-version=12.9")
    sh(shop, "micromamba remove -qy -p ./env --force libnvjitlink")
    sh(shop, "micromamba create -qy -p ./old -c conda-forge --no-deps libnvjitlink=12.1.105")
    sh(shop, "rm old/conda-meta/history && cp -al old/. env/")
    return shop / "env", "import ctypes, sys; ctypes.CDLL(sys.prefix + '/lib/libcusparse.so.12')"


def test_old_nvjitlink_in_conda(shop):
    prefix, code = conda_prefix(shop)
    assert "inconsistent" in sh(shop, "conda doctor -p ./env").replace(
        "not consistent", "inconsistent"
    )
    assert "cuda-version=12" in apply_fix(shop, prefix, code, "version-conflict")
    assert "environment is consistent" in sh(shop, "conda doctor -p ./env")
    assert next(prefix.glob("conda-meta/cuda-version-*")).name.startswith("cuda-version-12.")


def test_cpu_pytorch_in_conda(shop, driver):
    sh(shop, "micromamba create -qy -p ./env -c conda-forge python=3.11 'pytorch=2.5.1=cpu*'")
    program = shop / "env/bin/python", "-c", "import torch; torch.ones(1).cuda()"
    sh(shop, shop.diagnose("cpu-only-build", *program, env=search_path(driver)).fix["command"])
    assert shop.trace(*program, env=search_path(driver)).codes == ["no-device"]


def prove(shop, prefix, code):
    shop.count(shop.is_repaired_by_search(prefix / "bin/python", "-c", code))
    before = fingerprint(prefix)
    report = shop.report("fix", "--packages", "--", prefix / "bin/python", "-c", code, timeout=900)
    assert (report.status, report.fix["proof"]) == (0, "rerun"), report.stderr
    assert fingerprint(prefix) == before and not list(shop.root.glob("**/.cudatrace-clone-*"))
    assert shop.paste(report.fix, prefix / "bin/python", "-c", code, timeout=900).returncode == 0
    return report


@pytest.mark.parametrize("maker", ["uv venv", PIP])
def test_two_faults_are_fixed_in_a_clone(shop, maker):
    prefix = venv(shop, TORCH_6, f"{OLD_LINKER} torchvision==0.20.1", maker=maker)
    installed = prove(shop, prefix, NMS).fix["packages"]["install"]
    assert {"nvidia-nvjitlink-cu12==12.4.127", "torchvision==0.21.0"} <= set(installed)


def test_conda_prefix_is_fixed_in_a_clone(shop):
    command = prove(shop, *conda_prefix(shop)).fix["command"]
    assert re.match(r"(env CONDA_OVERRIDE_CUDA=12\.\d+ )?micromamba install", command)


def test_check_of_vllm(shop, stack):
    assert shop.report("check", stack("pip-vllm"))["verdict"] == "ok"
