"""A plan holds for every extension, on either processor, and says what would undo it."""

import shutil
import tomllib

import pytest

from elf_writer import Elf, Import
from packages import Site
from published import newest_release
from snapshots import SUCCEEDED, bundle, distribution, process, torch

OLD_DRIVER = "--driver", "560.35.03", "--gpu", "sm_90"
CXX_CALL = "_ZN3c104callEv"


class Installed(Site):
    """PyTorch for CUDA 13, of files that need no compiler."""

    def __init__(self, shop, prefix="venv"):
        self.shop, self.prefix = shop, shop / prefix
        self.path = self.prefix / "lib/python3.11/site-packages"
        shop.write(self.prefix / "pyvenv.cfg", "home = /usr/bin\n")
        shop.write(self.path / "pip/__init__.py", "")
        shop.write(self.path / "torch/version.py", "\ncuda = '13.0'\n")
        core = self.elf("torch/lib/libc10.so", exports=[(CXX_CALL, None, False)])
        self.add("torch 2.11.0", core, self.elf("torch/lib/libcudart.so.13"))

    def elf(self, name, **fields):
        return self.shop.write(self.path / name, Elf(soname=name.split("/")[-1], **fields).image())

    def extension(self, package, *requires, **options):
        needed, module = ["libc10.so", "libcudart.so.13"], package.split()[0].replace("-", "_")
        library = self.elf(f"{module}/_C.so", needed=needed, imports=[Import(CXX_CALL)])
        self.add(package, library, requires=requires, **options)


def test_vllm_follows_with_what_it_brought(shop):
    site = Installed(shop)
    site.extension("vllm 0.20.0", "torch==2.11.0", "kernels")
    site.extension("kernels 1.0")
    first, makers, *_ = site.check(*OLD_DRIVER).first["fixes"]
    assert first["packages"] == {
        "install": ["torch==2.10.0", "vllm==0.19.1"],
        "remove": ["kernels"],
        "index": None,
    }
    assert "warnings" not in first and "docs.vllm.ai" in makers["summary"]


def test_vllm_follows_a_torch_that_was_changed_alone(shop):
    site = Installed(shop)
    site.extension("vllm 0.20.0", "torch==2.11.0")
    shop.write(site.path / "torch/version.py", "\ncuda = '12.8'\n")
    site.add(
        "torch 2.11.0", site.path / "torch/lib/libc10.so", site.elf("torch/lib/libcudart.so.12")
    )
    (site.path / "torch/lib/libcudart.so.13").rename(site.path / "vllm/libcudart.so.13")
    site.elf("vllm/_C.so", needed=["libc10.so", "libcudart.so.13"], runpath="$ORIGIN")
    assert "vllm==0.19.1" in site.check(*OLD_DRIVER).fix["packages"]["install"]


@pytest.mark.parametrize(
    ("package", "tag", "advice"),
    [
        ("flash-attn 2.8.3", "linux_x86_64", "flash-attention/releases"),
        ("kernels 1.0", "linux_x86_64", "build it again for torch 2.11.0 and CUDA 12"),
    ],
)
def test_extension_that_cannot_follow_is_named(shop, package, tag, advice):
    site = Installed(shop)
    site.extension(package, tag=tag)
    fix = site.check(*OLD_DRIVER).fix
    (warning,) = fix["warnings"]
    assert fix["packages"]["install"] == ["torch==2.11.0+cu126"]
    assert warning.startswith(f"{package} is built for CUDA 13") and advice in warning
    for kind in "text", "markdown", "html":
        assert (
            "built for CUDA 13"
            in shop.cudatrace("check", *OLD_DRIVER, "--format", kind, "venv").stdout
        )


def plan_for(shop, framework, capability, driver, *others, python="3.11", processor="x86_64"):
    """What is offered for a CPU-only framework."""
    title, package, version = framework
    environment = torch(
        title=title, package=package, version=version, manager="pip", lacks_cuda_backend=True
    )
    environment |= {"version": python, "distributions": [distribution(package, version), *others]}
    gpus = [{"name": "GPU", "capability": capability}]
    group = process(
        python=environment,
        driver={"release": driver, "gpus": gpus},
        machine={"processor": processor},
        ending=SUCCEEDED,
    )
    return shop.report("report", shop.write("case.json", bundle(group))).fix["packages"]["install"]


def test_build_must_know_the_gpu(shop):
    assert plan_for(shop, ("PyTorch", "torch", "2.9.1"), 103, "13.0") == ["torch==2.9.1+cu130"]
    newest = newest_release("jax-cuda12-plugin")
    assert plan_for(shop, ("JAX", "jaxlib", "0.4.30"), 120, "12.9") == [f"jax[cuda12]=={newest}"]


def test_companion_must_have_a_wheel_for_this_python(shop):
    xformers = distribution("xformers", "0.0.29.post3", "torch ==2.6.0")
    installs = plan_for(shop, ("PyTorch", "torch", "2.6.0"), 90, "12.4", xformers, python="3.13")
    assert "xformers==0.0.29.post3" not in installs and any(
        "xformers==" in each for each in installs
    )


@pytest.mark.parametrize(
    ("version", "capability", "driver", "installs"),
    [
        ("2.10.0", 121, "13.0", "torch==2.10.0+cu130"),
        ("2.11.0", 90, "13.0", "torch==2.11.0"),
        ("2.10.0", 90, "12.8", "torch==2.10.0+cu128"),
    ],
)
def test_builds_for_arm(shop, version, capability, driver, installs):
    framework = "PyTorch", "torch", version
    assert plan_for(shop, framework, capability, driver, processor="aarch64") == [installs]


def test_release_past_the_tables_is_said_with_their_age(shop):
    site = Installed(shop)
    assert not any(line.startswith("tables") for line in site.check()["context"])
    site.add("vllm 99.0")
    (line,) = (line for line in site.check()["context"] if line.startswith("tables"))
    assert "vllm 99.0 is newer" in line and "old)" in line


@pytest.mark.parametrize(
    ("files", "place"),
    [
        (
            {"requirements.txt": "# torch==1\nnumpy\nTorch == 2.11.0  # why\n"},
            "requirements.txt, line 3, asks for torch==2.11.0",
        ),
        (
            {"requirements.txt": "-r more/gpu.txt\r\n", "more/gpu.txt": "torch>=2\r\n"},
            "gpu.txt, line 1, asks for torch>=2",
        ),
        (
            {"requirements.txt": "--constraint=pins.txt\n", "pins.txt": "torch>=2\n"},
            "pins.txt, line 1, asks for torch>=2",
        ),
        (
            {"environment.yml": "dependencies:\n  - pip:\n    - torch~=2.11\n"},
            "environment.yml, line 3,",
        ),
        (
            {
                "pyproject.toml": "[project]\nkeywords = ['torch']\ndependencies = [\n'torch @ https://u:secret@h/t.whl']"
            },
            "pyproject.toml, line 4, asks for torch,",
        ),
        (
            {
                "pyproject.toml": '\ufeff[project]\nurls = {"文档" = "", "主页" = ""}\n'
                'description = """\\\n  été"""\ndependencies = ["torch==2.11.0"]'
            },
            "pyproject.toml, line 5, asks for torch==2.11.0",
        ),
        ({"pyproject.toml": "été = 1"}, None),
        ({"requirements.txt": "torch<2.11\ntorchmetrics==2.11.0\n"}, None),
    ],
)
def test_line_that_would_undo_the_fix(shop, files, place):
    site = Installed(shop)
    site.extension("vllm 0.20.0", "torch==2.11.0")
    for name, text in files.items():
        shop.write(name, text)
    warnings = site.check(*OLD_DRIVER).fix.get("warnings", [])
    assert len(warnings) == bool(place) and "secret" not in str(warnings)
    assert not place or (
        place in warnings[0] and warnings[0].endswith("change it to torch==2.10.0")
    )


def in_uv_project(shop, manifest, *, has_uv=True):
    """The fix for onnxruntime's CPU build, which faster-whisper requires."""
    site = Installed(shop, ".venv")
    for directory in site.path.glob("torch*"):
        shutil.rmtree(directory)
    site.add("onnxruntime 1.22.0")
    site.add("faster-whisper 1.1.1", requires=["onnxruntime"])
    shop.write(".venv/pyvenv.cfg", "uv = 0.9\n")
    shop.write("uv.lock", "")
    shop.write("pyproject.toml", manifest)
    shop.write("tools/uv", '#!/bin/sh\n[ "$1" != "$FAILS" ]').chmod(0o755)
    shop.environment["PATH"] = f"{shop / 'tools'}:/usr/bin:/bin" if has_uv else "/usr/bin:/bin"
    return site.check(*OLD_DRIVER).fix


@pytest.mark.parametrize(
    ("manifest", "removal"),
    [
        ('[project]\nkeywords = ["onnxruntime"]', None),
        (
            '[dependency-groups]\ngpu = ["onnxruntime"]\n[tool.uv]\npackage = false\n',
            "onnxruntime --group=gpu",
        ),
        (
            'project.optional-dependencies.x = ["ONNXRuntime>1"]\n[[tool.uv.index]]\nname = "a"\n',
            "onnxruntime --optional=x",
        ),
    ],
)
def test_uv_project_keeps_a_required_package_out(shop, manifest, removal):
    fix = in_uv_project(shop, manifest)
    command, (warning,) = fix["command"], fix["warnings"]
    assert "faster-whisper 1.1.1 requires onnxruntime, so the command overrides" in warning
    assert f"uv remove --frozen {removal}" in command if removal else "uv remove" not in command
    assert shop.run("sh", "-c", command, env={"FAILS": "lock"}).returncode
    assert (shop / "pyproject.toml").read_text() == manifest
    assert shop.run("sh", "-c", command).returncode == 0
    settings = tomllib.loads((shop / "pyproject.toml").read_text())["tool"]["uv"]
    assert settings["override-dependencies"] == ['onnxruntime; python_version < "0"']


@pytest.mark.parametrize(
    ("manifest", "has_uv"),
    [
        ("", False),
        ("[?broken", True),
        ("a" + ".a" * 9999 + "=1", True),
        ("tool.uv.override-dependencies = []", True),
    ],
    ids=["no uv", "no TOML", "deep TOML", "own overrides"],
)
def test_project_that_cannot_be_changed_is_warned_of(shop, manifest, has_uv):
    fix = in_uv_project(shop, manifest, has_uv=has_uv)
    assert "uv add" not in fix["command"] and "pip install" in fix["command"]
    assert (
        "faster-whisper 1.1.1 requires onnxruntime" in fix["warnings"][0]
        and "lock file" in fix["warnings"][1]
    )
