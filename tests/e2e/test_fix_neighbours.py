"""A fix for one package must suit the others that are installed, and the manager that has them."""

import json
import shutil

import pytest

from python_packages import diagnose, installs, make_site
from snapshots import SITE, file, unbound, wheel
from test_fix_builds import fix, framework, host, package, run

site = pytest.fixture(make_site, name="site")


def test_restored_pin_names_the_package_that_it_would_break(shop, site):
    site.package("ml-dtypes 0.4.1")
    site.package("loader 2.18", requires=["ml-dtypes<0.5"])
    site.package("jax 0.6.2", "from ml_dtypes import e3m4", requires=["ml-dtypes>=0.5"])
    report = diagnose(shop, "version-conflict", *site.running("import jax"))
    assert {"ml-dtypes>=0.5", "loader"} <= set(installs(report))


def test_restored_pin_keeps_within_anothers_bound(shop, site):
    site.package("ml-dtypes 0.4.1")
    site.package("loader 2.18", requires=["ml-dtypes<0.6"])
    site.package("jax 0.6.2", "from ml_dtypes import e3m4", requires=["ml-dtypes>=0.5"])
    report = diagnose(shop, "version-conflict", *site.running("import jax"))
    assert installs(report) == ["ml-dtypes<0.6,>=0.5"]


def test_upgrade_keeps_within_a_gpu_packages_bound_and_names_no_other(shop, site):
    site.package("hub 0.29")
    site.package("transformers 4.51", requires=["hub<1.0"])
    site.package("private-tool 1.0", requires=["hub>=0.1"])
    site.package("diffusers 0.25", "from hub import fetch", requires=["hub"])
    report = diagnose(shop, "version-conflict", *site.running("import diffusers\nimport torch"))
    assert installs(report) == ["diffusers", "hub<1.0"]
    assert "private-tool" not in shop.cudatrace("bundle").stdout


def test_package_that_another_pins_is_not_upgraded(shop, site):
    site.package("triton 3.2.0")
    site.package("torch 2.6.0", requires=["triton==3.2.0"])
    site.package("bitsandbytes 0.44.1", "import triton.ops", requires=["torch"])
    report = diagnose(shop, "version-conflict", *site.running("import bitsandbytes"))
    assert installs(report) == ["bitsandbytes>0.44.1", "torch==2.6.0"]


def test_upgrade_in_a_uv_project_lifts_its_pins(shop, site):
    site.package("hub 0.29")
    site.package("diffusers 0.25", "from hub import fetch", requires=["hub"])
    site.prefix.rename(shop / ".venv")
    shop.write(".venv/pyvenv.cfg", "home = /usr/bin\nuv = 0.9\n")
    shop.write("uv.lock", "")
    shop.write("pyproject.toml", '[project]\ndependencies = ["diffusers==0.25"]')
    shop.tool("uv")
    script = shop.write("train.py", "import diffusers\nimport torch")
    command = shop.trace(shop / ".venv/bin/python", script).fix["command"]
    assert "add 'diffusers>=0.25' 'hub>=0.29' --upgrade-package=diffusers" in command


def test_framework_goes_back_to_one_that_the_package_has_a_library_for(shop, site):
    site.torch("2.6.0")
    for release in "2.1.2", "2.2.1":
        site.library(f"dgl/libbolt_pytorch_{release}.so")
    error = f"Cannot find the library at {site.path}/dgl/libbolt_pytorch_2.6.0.so"
    site.package("dgl 2.1.0", f"raise FileNotFoundError({error!r})", requires=["torch"])
    report = diagnose(shop, "version-conflict", *site.running("import dgl"))
    assert installs(report) == ["torch==2.2.1"]


def test_extension_for_the_other_abi_gets_the_release_for_this_torch(shop):
    codec = file(f"{SITE}/torchcodec/core.so", owners=[wheel("torchcodec", "0.7.0")])
    group = unbound(
        "_ZNK3c106Device3strB5cxx11Ev",
        file(f"{SITE}/torch/lib/libc10.so"),
        nearest="_ZNK3c106Device3strEv",
        requester=codec,
        group=host(framework("torch", "2.6.0", "12.4"), package("torchcodec", "0.7.0")),
    )
    assert fix(shop, group, "cxx-abi-mismatch")["packages"]["install"][0] == "torchcodec==0.2.1"


def test_companion_that_was_released_for_the_new_torch_stays(shop):
    vllm = package("vllm", "0.8.5.post1", "torch ==2.6.0", "xformers ==0.0.29.post2")
    xformers = package("xformers", "0.0.29.post2", "torch ==2.6.0")
    group = run(framework("torch", "2.8.0", "12.8"), vllm, xformers, driver="12.8")
    assert fix(shop, group, "version-conflict")["packages"]["install"] == ["torch==2.6.0"]


def test_plugin_for_the_other_cuda_goes_with_its_wheels(shop):
    plugins = [package(f"jax-cuda{major}-plugin", "0.7.2") for major in (12, 13)]
    owners = [wheel(f"nvidia-nccl-cu{major}", listed_hash=str(major)) for major in (12, 13)]
    group = run(framework("jaxlib", "0.7.2", "13.0"), *plugins, driver="13.0")
    group["libraries"] = [file(f"{SITE}/nvidia/nccl/lib/libnccl.so.2", owners=owners)]
    removed = fix(shop, group, "package-collision")["packages"]["remove"]
    assert sorted(removed) == ["jax-cuda12-plugin", "nvidia-nccl-cu12", "nvidia-nccl-cu13"]


def test_cpu_wheel_over_a_gpu_wheel_in_a_run(shop, site):
    module = site.library("paddle/libpaddle.so", source="int gpu[999];")
    site.add("paddlepaddle-gpu 2.6.2", module)
    site.add("paddlepaddle 2.6.2", site.library("paddle/libpaddle.so", source="int cpu;"))
    code = f"import ctypes; ctypes.CDLL({str(module)!r})\n"
    report = shop.trace(*site.running(code + "assert 0, 'installed CPU version PaddlePaddle'"))
    assert (
        report.codes == ["package-collision"] and "paddlepaddle-gpu==2.6.2" in report.fix["command"]
    )


def test_cpu_wheel_over_condas_gpu_build(shop, site):
    shop.tool("conda")
    (site.prefix / "pyvenv.cfg").unlink()
    listed = f"{site.path.relative_to(site.prefix)}/faiss-1.10.0-py3.11.egg-info/PKG-INFO"
    shop.write(site.prefix / "conda-meta/faiss-1.10.0-h0.json", json.dumps({"files": [listed]}))
    shop.write(site.prefix / "conda-meta/cuda-version-12.9-h0.json", "{}")
    module = site.library("faiss/_swigfaiss.so")
    code = shop.write(site.path / "faiss/__init__.py", f"import ctypes; ctypes.CDLL('{module}')")
    shop.write(site.add("faiss-cpu 1.10.0", module, code) / "INSTALLER", "pip\n")
    site.python.unlink()
    shutil.copy("/usr/bin/python3", site.python)
    program = site.running("import faiss\nfaiss.StandardGpuResources")
    command = shop.trace(*program, env={"PYTHONPATH": site.path}).fix["command"]
    assert "pip uninstall -y faiss-cpu && " in command and command.endswith("faiss=1.10.0")
