"""What is wrong with the packages in a Python program's error."""

import json
import os
import shutil

import pytest

import doubles
from python_packages import assert_nothing_blamed, diagnose, evidence, installs, make_site
from workshop import CUDATRACE, search_path

site = pytest.fixture(make_site, name="site")


# The audit


@pytest.mark.parametrize(
    "failure",
    [
        "raise ImportError('Numba needs NumPy 2.2 or less')",
        "raise RuntimeError('found 2.4.6')",
        "numpy.trapz",
        "numpy.fail()",
        "raise ValueError('wrong layout')",
    ],
)
def test_broken_pin_in_any_words(shop, site, failure):
    site.package("numpy 2.4.6", "def fail(): raise TypeError('no')")
    site.package("numba 0.61.2", f"import numpy\n{failure}", requires=["numpy<2.3"])
    report = diagnose(shop, "version-conflict", *site.running("import numba"))
    assert installs(report) == ["numpy<2.3"]


@pytest.mark.parametrize(
    ("words", "requires"),
    [("it requires `accelerate>=0.26`", []), ("upgrade accelerate", ["accelerate>=0.26; extra == 'all'"])],
)  # fmt: skip
def test_requirement_that_is_checked_at_run_time(shop, site, words, requires):
    site.package("accelerate 0.20.3")
    site.package("transformers 4.49.0", f"def train(): raise ImportError({words!r})", requires=requires)  # fmt: skip
    command = site.running("import transformers; transformers.train()")
    assert installs(diagnose(shop, "version-conflict", *command)) == ["accelerate>=0.26"]


def test_harmless_faults_are_not_blamed_for_an_error_in_a_call(shop, site):
    site.package("sympy 1.14.0")
    site.package("torch 2.6.0", "def mm(): raise RuntimeError('shapes differ')", requires=["sympy==1.13.1"], unused="")  # fmt: skip
    (site.path / "torch/unused.py").unlink()
    report = shop.trace(*site.running("import torch\ntorch.mm()"))
    assert_nothing_blamed(report)
    assert "your train.py, line 2" in evidence(report) and "sympy==1.13.1" in evidence(report)
    assert "shapes differ" not in shop.cudatrace("bundle").stdout


@pytest.mark.parametrize("damage", [os.unlink, lambda path: path.write_text("")])
@pytest.mark.parametrize("name", ["__init__.py", "ops.py"])
def test_missing_and_emptied_files(shop, site, name, damage):
    site.package("torch 2.6.0", "from .ops import add", ops="add = 1")
    damage(site.path / "torch" / name)
    report = diagnose(shop, "package-damaged", *site.running("import torch; torch.add"))
    assert f"torch/{name}" in report.first["summary"] and installs(report) == ["torch==2.6.0"]


def test_check_sees_a_framework_without_its_init(shop, site):
    site.package("torch 2.6.0")
    (site.path / "torch/__init__.py").unlink()
    assert shop.report("check", site.prefix).codes == ["package-damaged"]


def test_editable_install_whose_source_is_gone(shop, site):
    record = site.add("vllm 0.8.5", shop.write(site.path / "vllm.pth", "/moved/vllm\n"))
    shop.write(record / "direct_url.json", '{"url": "file:///moved/vllm", "dir_info": {"editable": true}}')  # fmt: skip
    report = diagnose(shop, "package-damaged", *site.running("import vllm"))
    assert report.first["culprit"] == "/moved/vllm"


def test_two_packages_over_one_directory(shop, site):
    first = site.package("cupy-cuda11x 12.0")
    files = [shop.write(site.path / "cupy/__init__.py", "from .core import new")]
    files.append(shop.write(site.path / "cupy/core.py", "new = 1"))
    site.add("cupy-cuda12x 13.6.0", *files)
    shutil.rmtree(first)
    site.add("cupy-cuda11x 12.0", shop.write(site.path / "cupy/core.py", "old = 11"), files[0])
    report = diagnose(shop, "package-collision", *site.running("import cupy"))
    assert set(report.fix["packages"]["remove"]) == {"cupy-cuda11x", "cupy-cuda12x"}


@pytest.mark.parametrize("api", ["numpy.core._multiarray_umath", "numpy._core._multiarray_umath"])
def test_extension_built_for_numpy_1(shop, site, api):
    source = f"""void *PyImport_ImportModule(const char *);
    const char *start(void) {{ return PyImport_ImportModule("{api}") ? 0 : "_ARRAY_API not found"; }}"""
    module = site.library("cupy/_core.so", source=source)
    code = f"import ctypes; ctypes.CDLL({str(module)!r})\nraise ImportError('numpy failed')"
    site.add("cupy-cuda12x 12.3.0", module, shop.write(site.path / "cupy/__init__.py", code))
    site.package("numpy 2.2.6")
    report, audit = shop.trace(*site.running("import cupy")), shop.report("check", site.prefix)
    if "._core" in api:
        assert (report.codes, audit.codes) == (["unexplained"], [])
    else:
        assert report.codes == audit.codes == ["version-conflict"]
        assert "built for NumPy 1" in report.first["summary"] and installs(report) == ["numpy<2"]


def test_name_that_the_other_package_does_not_have(shop, site):
    site.package("hub 0.29")
    site.package("diffusers 0.25", "from hub import fetch", requires=["hub"])
    report = diagnose(shop, "version-conflict", *site.running("import diffusers\nimport torch"))
    assert "hub.fetch" in report.first["summary"] and installs(report) == ["diffusers", "hub"]


def test_name_from_the_programs_own_data_is_no_conflict(shop, site):
    site.package("torch 2.6.0")
    site.package("trainer 1.0", "import torch\ndef make(kind): getattr(torch, kind)", requires=["torch"])  # fmt: skip
    assert_nothing_blamed(shop.trace(*site.running("import trainer; trainer.make('Adamm')")))


def test_error_that_a_lazy_import_hides_is_shown_by_the_first_command(shop, site):
    site.package("torch 2.6.0")
    code = "import torch\ndef __getattr__(name):\n    if name == 'Model': return torch.int1\n    raise AttributeError(name)"
    site.package("transformers 4.56", code, requires=["torch"])
    report = shop.trace(*site.running("from transformers import Model"))
    (note,) = report["findings"]
    env = {"PATH": f"{CUDATRACE.parent}:/usr/bin:/bin"}
    shown = shop.run("sh", "-c", note["fixes"][0]["command"], env=env).stderr
    assert "has no attribute 'int1'" in shown and "int1" not in report["failure"]["text"]


def test_nothing_found_still_says_where_and_what_changed(shop, site):
    numpy = site.package("numpy 2.5.2")
    own = site.package("numba-cuda 0.30.4", "raise OSError('cannot wrap a NumPy array')", requires=["numpy"])  # fmt: skip
    os.utime(own, (0, numpy.stat().st_mtime - 3 * 86400 - 5))
    report = diagnose(shop, "unexplained", *site.running("import numba_cuda"))
    assert "raised in numba-cuda 0.30.4" in report.first["summary"]
    assert "names: numpy 2.5.2" in evidence(report)
    assert "numpy was installed last, 3 days after numba-cuda" in evidence(report)
    assert report["failure"]["origin"] == {
        "kind": "package",
        "package": "numba-cuda",
        "file": str(site.path / "numba_cuda/__init__.py"),
        "line": 1,
    }


def test_unexplained_error_of_a_framework_gives_the_command_that_would_tell(shop, site):
    site.with_torch(prelude="def fail(): raise OSError('odd')")
    gpu = search_path(doubles.driver(shop).parent)
    report = shop.trace(*site.running("import torch; torch.fail()"), env=gpu)
    command = report.first["fixes"][-1]["command"]
    done = shop.run("sh", "-c", command, env={**gpu, "PATH": f"{CUDATRACE.parent}:/usr/bin"})
    assert "PyTorch computed on the GPU" in done.stdout


def test_program_without_gpu_packages_gets_no_finding(shop, site):
    site.package("idna 4.0")
    site.package("requests 2.0", "raise ImportError('idna is too new')", requires=["idna<4"])
    report = shop.trace(*site.running("import requests"))
    assert (report["verdict"], report["findings"]) == ("unknown", [])


@pytest.mark.parametrize(("name", "codes"), [("GpuIndex", ["package-collision"]), ("Idnex", [])])
def test_gpu_name_that_a_cpu_wheel_has_overwritten(shop, site, name, codes):
    for package, code in (
        ("search-gpu 1.0", "GpuIndex = Index = 1"),
        ("search-cpu 1.0", "Index = 1"),
    ):
        init = shop.write(site.path / "search/__init__.py", "from .loader import *")
        site.add(package, init, shop.write(site.path / "search/loader.py", code))
    assert shop.trace(*site.running(f"import search; search.{name}")).codes == codes


@pytest.mark.parametrize(
    ("core", "memory", "restored"),
    [("25.6.0", "25.10.0", "libmem==25.6.*"), ("25.10.0", "25.6.0", "libcore==25.6.*")],
)
def test_preload_that_fails_is_the_cause_of_the_miss_that_follows(site, core, memory, restored):
    provider = site.library("libmem/libmem.so", ["cuda_pool"])
    user = site.library(
        "libcore/libcore_cuda.so", calls=["cuda_pool"], needs=[provider], runpath=provider.parent
    )
    module = site.library("frames/_lib.so", needs=[user])
    site.add(f"libmem {memory}", site.library("libmem/libmem.so", ["cuda_pool_v2"]))
    site.add(f"libcore {core}", user, requires=[f"libmem=={core[:-1]}*"])
    site.add("cudf-cu12 25.6.0", module, requires=["libcore==25.6.*"])
    code = f"from ctypes import CDLL\ntry: CDLL('{user}')\nexcept OSError: pass\nCDLL('{module}')"
    report = site.shop.trace(site.python, "-c", code)
    assert report.codes == ["version-conflict"] and installs(report) == [restored]


def test_part_of_a_set_of_pinned_packages_that_was_upgraded_alone(site):
    module = site.library("pycore/_lib.so", calls=["memory_free"])
    site.add("pycore 25.8.0", module)
    site.add("cudf-cu12 25.6.0", requires=["pycore==25.6.*"])
    report = site.shop.trace(*site.running(f"import ctypes; ctypes.CDLL('{module}')"))
    assert report.codes == ["version-conflict"] and installs(report) == ["pycore==25.6.*"]


def test_call_that_a_release_past_the_pin_says_is_deprecated(shop, site):
    site.package("llvmlite 0.45", "def start(): raise RuntimeError('start() is deprecated')")
    code = "import llvmlite\ndef jit(): llvmlite.start()"
    site.package("numba 0.60", code, requires=["llvmlite<0.44"])
    report = diagnose(shop, "version-conflict", *site.running("import numba; numba.jit()"))
    assert installs(report) == ["llvmlite<0.44"]


def test_call_that_numpy_2_refuses(shop, site):
    site.package("numpy 2.2.6")
    code = "def array(): raise ValueError('See numpy.org/numpy_2_0_migration_guide.html')"
    site.package("cupy 1.0", code)
    report = diagnose(shop, "version-conflict", *site.running("import cupy; cupy.array()"))
    assert installs(report) == ["numpy<2"]


def test_library_that_a_cpu_build_has_overwritten(site):
    for package in "boost 2.1", "boost-cpu 2.1":
        library = site.library("boost/libboost.so", [package.split()[0].replace("-", "_")])
        site.add(package, library)
    report = site.shop.trace(*site.running(f"import ctypes; ctypes.CDLL('{library}')"))
    assert report.codes == ["package-collision"] and installs(report) == ["boost==2.1"]


@pytest.mark.parametrize(("pin", "wanted"), [("arrow>=14", "arrow>=14"), ("arrow", "arrow>12.0")])
def test_numpy_stays_where_another_package_needs_its_new_major(shop, site, pin, wanted):
    source = """void *PyImport_ImportModule(const char *);
    void *start(void) { return PyImport_ImportModule("numpy.core._multiarray_umath") ?: "_ARRAY_API not found"; }"""
    module = site.library("arrow/_core.so", source=source)
    code = f"import ctypes; ctypes.CDLL({str(module)!r})\nraise ImportError('numpy failed')"
    site.add("arrow 12.0", module, shop.write(site.path / "arrow/__init__.py", code))
    site.package("numpy 2.2.6")
    site.package("cupy 14.0", requires=["numpy>=2.0"])
    site.package("cudf-cu12 25.6", "import arrow", requires=[pin])
    report = shop.trace(*site.running("import cudf"))
    assert installs(report) == [wanted]
    assert not any("numpy<2" in (fix["command"] or "") for fix in report.first["fixes"])


def test_conda_package_that_was_removed_from_under_its_python_part(shop, site):
    shop.tool("conda")
    listing = site.package("xgboost 2.1", "raise ValueError('cannot find lib/libxgboost.so')")
    files = [str(each.relative_to(site.prefix)) for each in listing.iterdir()]
    record = {"depends": ["libxgboost * cpu_h0", "__glibc >=2.17"], "files": files}
    shop.write(site.prefix / "conda-meta/py-xgboost-2.1-h0.json", json.dumps(record))
    (site.prefix / "pyvenv.cfg").unlink()
    site.python.unlink()
    shutil.copy("/usr/bin/python3", site.python)
    report = shop.trace(*site.running("import xgboost"), env={"PYTHONPATH": site.path})
    assert report.codes == ["not-installed"] and installs(report) == ["libxgboost=2.1"]


# A module that is not installed


@pytest.mark.parametrize(
    ("code", "wanted"),
    [
        ("import torchvision", ["torchvision==0.21.0", "torch==2.6.0"]),
        ("import cudf", ["cudf-cu12", "torch==2.6.0"]),
        ("import thinc; thinc.require_gpu()", "cupy-cuda12x"),
        ("import thinc; thinc.parse()", ["pyyaml>=5", "srsly"]),
        ("import thinc; thinc.guess()", None),
    ],
)
def test_install_command_fits(shop, site, code, wanted):
    site.with_torch("2.6.0")
    source = "def require_gpu(): raise ValueError('Cannot use GPU, CuPy is not installed')\n"
    source += "def parse(): import yaml\ndef guess(): import undeclared"
    site.package("thinc 8.3", source, requires=["pyyaml>=5", "srsly", "cupy; extra == 'cuda'"])
    report = diagnose(shop, "not-installed", *site.running(code))
    if not wanted:
        assert report.fix["command"] is None
    elif isinstance(wanted, str):
        assert installs(report)[0].startswith(wanted)
    else:
        assert installs(report) == wanted


def test_directory_that_an_uninstall_left(shop, site):
    (site.path / "torch/lib").mkdir(parents=True)
    report = diagnose(shop, "not-installed", *site.running("import torch; torch.ones"))
    assert "belongs to no package" in evidence(report)


def test_keras_without_its_default_backend(shop, site):
    site.package("jax 0.5.3")
    site.package("keras 3.9.0", "import os\nif 'KERAS_BACKEND' not in os.environ:\n  import tensorflow")  # fmt: skip
    command = site.running("import keras")
    assert diagnose(shop, "not-installed", *command).fix["env"] == {"KERAS_BACKEND": "jax"}


def test_mistyped_import_is_not_blamed_on_the_environment(shop, site):
    site.package("torch 2.6.0")
    for code in ("import torch, my_modle", "import torch.nnn", "from torch import nnn"):
        assert_nothing_blamed(shop.trace(*site.running(code)))
