"""What a Python error is blamed on, where its words alone could mislead."""

import pytest

from packages import machine
from python_packages import assert_nothing_blamed, diagnose, evidence, installs, make_site
from workshop import CUDATRACE

site = pytest.fixture(make_site, name="site")

TORCH = "class Model:\n  def __init__(self, size): pass\nclass device: pass"


@pytest.fixture
def trainer(site):
    """Installs a package beside torch, and returns the command that calls its go()."""
    site.package("torch 2.6.0", TORCH)

    def install(code, arguments="", requires=()):
        site.package("trainer 1.0", code, requires=["torch", *requires])
        return site.running(f"import torch, trainer\ntrainer.go({arguments})")

    return install


# fmt: off
FAULTS = {
    "attribute-of-a-class": ("import torch\ndef go(): torch.Model.load()", {}, "version-conflict", "torch.Model.load"),
    "keyword": ("from torch import Model\ndef go(): Model(1, fast=True)", {}, "version-conflict", "Model(fast=...)"),
    "program": ("import subprocess\ndef go(): subprocess.run(['ninja77'])", {}, "not-installed", "ninja77"),
    "variable": ("import os\ndef go(): int(os.environ['TRAINER_JOBS'])", {"TRAINER_JOBS": "many"}, "bad-setting", "TRAINER_JOBS"),
    "variable-of-native-code": ("def go(): raise RuntimeError('[/src/gloo/tcp.cc] Unable to find address for: ib7')", {"GLOO_IFNAME": "ib7"}, "bad-setting", "GLOO_IFNAME"),
    "variable-in-an-abort": ("import os\ndef go(): os.write(2, b'F Unknown flag in A_FLAGS: --gpu_b\\n'); os.abort()", {"A_FLAGS": "--a --gpu_b"}, "bad-setting", "A_FLAGS"),
    "version-in-words": ("def go(): raise ValueError('please upgrade torch to at least v2.7')", {}, "version-conflict", "2.7"),
    "version-or-newer": ("def go(): raise ValueError('this needs PyTorch 2.7 or newer')", {}, "version-conflict", "2.7"),
    "undefined-name": ("try:\n  import xformers\nexcept ImportError:\n  pass\ndef go(): xformers.run()", {}, "not-installed", "xformers"),
    "name-set-to-none": ("try:\n  from flash_attn import a, b\nexcept ImportError:\n  a, b = None, None\ndef go(): b(1)", {}, "not-installed", "flash_attn"),
    "in-its-own-words": ("def go(): raise RuntimeError('Triton is not available')", {}, "not-installed", "triton"),
}
NO_FAULTS = {
    "parameter-with-an-imported-name": ("from torch import device\ndef go(device): device.type", "torch.Model(1)", {}),
    "plain-object": ("import torch\ndef go(x):\n  torch = x\n  torch.shape", "None", {}),
    "module-passed-as-an-object": ("def go(model): model.parameters()", "torch", {}),
    "file-of-a-framework": ("def go(): raise RuntimeError('TensorRT engine not found: a.plan')", "", {}),
    "advice-about-a-framework": ("def go(): raise OSError('model.bin not found; is it a TensorFlow checkpoint?')", "", {}),
    "bound-of-an-argument": ("import numpy\ndef go(): raise ValueError('numpy size must be > 0')", "", {}),
    "conversion": ("import numpy\ndef go(): raise TypeError('conversion to numpy failed')", "", {}),
    "path-in-a-variable": ("import os\ndef go(): open(os.environ['DATA'])", "", {"DATA": "/mnt/none"}),
    "host-in-a-variable": ("import os\ndef go(): raise TimeoutError(repr(os.environ['PEER']))", "", {"PEER": "node17"}),
}
# fmt: on


@pytest.mark.parametrize("name", FAULTS)
def test_fault_that_shows_in_a_call(shop, trainer, name):
    code, env, cause, subject = FAULTS[name]
    assert subject in diagnose(shop, cause, *trainer(code), env=env).first["summary"]


@pytest.mark.parametrize("name", NO_FAULTS)
def test_error_in_a_call_that_only_looks_like_a_fault(shop, site, trainer, name):
    code, arguments, env = NO_FAULTS[name]
    site.package("numpy 2.1.0")
    assert_nothing_blamed(shop.trace(*trainer(code, arguments, ["numpy<2"]), env=env))


def test_call_that_is_refused_during_an_import(shop, site):
    site.package("protobuf 5.0", "def make(): raise TypeError('this is no longer supported')")
    site.package("board 1.0", "import protobuf\nprotobuf.make()", requires=["torch"])
    report = diagnose(shop, "version-conflict", *site.running("import board"))
    assert "protobuf 5.0 refuses one of its calls" in report.first["summary"]


@pytest.mark.parametrize(("newest", "code"), [("3.4", "version-conflict"), ("3.99", "unexplained")])
def test_import_that_the_standard_library_refuses(shop, site, newest, code):
    source = "import dataclasses\n@dataclasses.dataclass\nclass Config:\n  names: list = []"
    record = site.package("hydra 1.0", source, requires=["torch"])
    with open(record / "METADATA", "a") as metadata:
        metadata.write(f"Classifier: Programming Language :: Python :: {newest}\n")
    diagnose(shop, code, *site.running("import hydra, torch"))


def test_package_has_no_extension_for_this_torch(shop, site):
    site.with_torch("2.6.0")
    source = "raise FileNotFoundError(f'Cannot find {__path__[0]}/libgraph_2.6.0.so')"
    site.package("graph 2.1", source, requires=["torch"])
    report = diagnose(shop, "version-conflict", *site.running("import graph"))
    assert "no libgraph_2.6.0.so" in report.first["summary"]


def test_framework_that_the_error_calls_too_old(shop, site):
    site.with_torch("2.5.1")
    source = "def load(): raise ValueError('you must upgrade torch to at least v2.6')"
    site.package("transformers 4.52.4", source)
    command = site.running("import transformers; transformers.load()")
    report = diagnose(shop, "version-conflict", *command, env=machine(shop, 580, 90))
    assert installs(report)[0] == "torch==2.6.0" and len(report.first["fixes"]) == 1


def test_alias_that_numpy_removed(shop, site):
    words = "module 'numpy' has no attribute 'bool'.\\nIt was deprecated in NumPy 1.20"
    site.package("numpy 1.26.4", f'def __getattr__(name): raise AttributeError("{words}")')
    site.package("mxnet 1.9.1", "import numpy\nnumpy.bool")
    report = diagnose(shop, "version-conflict", *site.running("import mxnet"))
    assert installs(report) == ["numpy<1.24"]


def test_interrupted_install(shop, site):
    shop.write(site.path / "torch/__init__.py", "import torch.version")
    report = diagnose(shop, "package-damaged", *site.running("import torch"))
    assert "partly installed" in report.first["summary"]


def test_build_that_only_an_extra_pins(shop, site):
    site.package("jaxlib 0.4.23")
    site.package("scipy 1.17")
    pins = ["scipy", "jaxlib==0.4.23+cuda11; extra == 'cuda'"]
    site.package("jax 0.4.23", "from scipy import tril", requires=pins)
    report = diagnose(shop, "version-conflict", *site.running("import jax"))
    assert report.fix["command"].endswith("install --upgrade jax scipy")


def test_wheel_for_another_machine(shop, site):
    record = site.package("torch 2.6.0", "from . import _C")
    shop.write(record / "WHEEL", "Tag: cp311-abi3-win_amd64\n")
    report = shop.trace(*site.running("import torch"))
    assert report["verdict"] == "failed" and "win_amd64" in report.first["summary"]


def test_syntax_error_in_a_package_is_a_failed_import(shop, site):
    site.package("torch 2.6.0", "def f(:")
    report = diagnose(shop, "unexplained", *site.running("import torch"))
    assert "while it was imported" in report.first["summary"]


@pytest.mark.parametrize("typo", ["import utlis", "torch.zerso()"])
def test_typo_in_an_editable_install(shop, site, typo):
    site.package("torch 2.6.0")
    site.editable("mine 0.1", shop / "src", f"import torch\n{typo}", requires=["torch"])
    assert_nothing_blamed(shop.trace(*site.running("import mine")))


def test_checkout_of_another_project_is_not_the_users_code(shop, site):
    shop.write("project/third_party/tool.py", "def go(): 1 / 0")
    report = shop.trace(*site.running("from third_party import tool\ntool.go()"))
    assert report["verdict"] == "unknown"


# The program's error follows from an earlier one


OPTIONAL = "try:\n  import torchvision\nexcept Exception:\n  torchvision = None\ntorchvision.go()"


def test_optional_import_that_is_absent(shop, site):
    assert (
        "torchvision" in diagnose(shop, "not-installed", *site.running(OPTIONAL)).first["summary"]
    )


def test_optional_import_that_fails(shop, site):
    site.package("torch 2.6.0")
    site.package("torchvision 0.20.0", "import torch\ntorch.gone", requires=["torch==2.5.0"])
    report = shop.trace(*site.running(OPTIONAL))
    assert report["verdict"] == "unknown"
    done = shop.run("sh", "-c", report.fix["command"], env={"PATH": f"{CUDATRACE.parent}:/usr/bin"})
    assert "error[version-conflict]" in done.stderr


def test_none_of_the_programs_own(shop, site):
    code = "import json\nif json:\n  result = None\nresult.go()"
    assert shop.trace(*site.running(code))["verdict"] == "program-error"


@pytest.mark.parametrize("worker", ["threading.Thread", "multiprocessing.Process"])
def test_result_that_a_failed_worker_never_gave(shop, site, worker):
    code = "import threading, multiprocessing\ndef work(): import torchaudio\n"
    code += f"worker = {worker}(target=work); worker.start(); worker.join()\n{{}}['result']"
    report = shop.trace(*site.running(code))
    assert report["verdict"] == "unknown"
    assert report.codes == (["not-installed"] if "Process" in worker else [])


def test_failure_that_make_passes_on(shop, site):
    shop.write("Makefile", f"all:\n\t{site.python} -c 'import torch'\n")
    command = site.running("import subprocess; subprocess.run(['make'], check=True)")
    assert shop.trace(*command)["verdict"] == "failed"


# What a bundle leaves out


@pytest.mark.parametrize(
    "code",
    [
        "torch.private_name",
        "from private_module import Net",
        "try: {}['private']\nexcept KeyError as e: raise RuntimeError('CUDA out of memory.') from e",
        "try: import torchvision\nexcept ImportError as e: raise RuntimeError('private') from e",
        "torch.load('private')",
        "__import__('pickle').loads(b'cprivate\\nNet\\n.')",
    ],
)
def test_bundle_has_none_of_the_programs_own_words(shop, site, code):
    site.package("torch 2.6.0", "def load(path): open(path)")
    shop.write("project/private_module.py", "")
    report = shop.trace(*site.running(f"import torch\n{code}"))
    bundle = shop.cudatrace("bundle").stdout
    sent = shop.report("report", shop.write("sent.json", bundle))
    assert "private" not in bundle
    assert (sent.codes, sent["verdict"]) == (report.codes, report["verdict"])


def test_bundle_keeps_the_cause_where_the_output_was_redirected(shop, site):
    python, script = site.running("import torch")
    report = diagnose(shop, "not-installed", "bash", "-c", f"{python} {script} >log 2>&1; exit $?")
    assert "No module named" not in evidence(report)


REMOVALS = {
    "jax.tree_map was removed in JAX v0.6.0: use jax.tree.map": "0.6",
    "this has been removed in version 0.5": "0.5",
    "this will be removed in JAX 0.5": None,
    "this was removed in JAX 0.9": None,
    "this was removed in Python 0.4": None,
}


@pytest.mark.parametrize("words", REMOVALS)
def test_program_uses_what_a_release_removed(shop, site, words):
    site.package("jax 0.6.2", f"def tree_map(): raise AttributeError({words!r})")
    program = site.running("import jax\njax.tree_map()")
    if not REMOVALS[words]:
        assert_nothing_blamed(shop.trace(*program))
        return
    report = diagnose(shop, "version-conflict", *program)
    assert f"the program uses something that jax {REMOVALS[words]} removed" in report.first["summary"]  # fmt: skip
    assert f"before {REMOVALS[words]}" in report.first["fixes"][1]["summary"]


def test_package_calls_what_a_release_removed(shop, site):
    site.package("jax 0.6.2", "def tree_map(): raise AttributeError('removed in JAX v0.6.0')")
    site.package("optax 0.1.7", "import jax\ndef step(): jax.tree_map()", requires=["jax"])
    report = diagnose(shop, "version-conflict", *site.running("import optax\noptax.step()"))
    assert installs(report) == ["optax>0.1.7"]


def test_module_that_a_namespace_has_lost(shop, site):
    site.add("cuda-bindings 13.0.3", shop.write(site.path / "cuda/bindings/__init__.py", ""))
    for code in "from cuda import cudart", "import cuda.nvrtc":
        assert installs(diagnose(shop, "not-installed", *site.running(code))) == ["cuda-python<13"]
    assert_nothing_blamed(shop.trace(*site.running("from cuda import cudrat")))


def test_framework_says_that_numpy_is_absent(shop, site):
    site.package("torch 2.6.0", "def to_numpy(): raise RuntimeError('Numpy is not available')")
    program = site.running("import torch\ntorch.to_numpy()")
    assert installs(diagnose(shop, "not-installed", *program)) == ["numpy"]
    site.package("numpy 2.2.6")
    assert_nothing_blamed(shop.trace(*program))


@pytest.mark.parametrize(
    ("bound", "wanted"), [("~=0.3.1", ["numpy<2", "opencv"]), (">=0.3", ["ml-dtypes>=0.3,>0.3.2"])]
)
def test_extension_for_numpy_1_beside_a_package_for_numpy_2(shop, site, bound, wanted):
    source = """void *PyImport_ImportModule(const char *);
    const char *start(void) {
        return PyImport_ImportModule("numpy.core._multiarray_umath") ? 0 : "_ARRAY_API not found";
    }"""
    module = site.library("ml_dtypes/_ext.so", source=source)
    code = f"import ctypes; ctypes.CDLL({str(module)!r})\nraise ImportError('numpy failed')"
    site.add("ml-dtypes 0.3.2", module, shop.write(site.path / "ml_dtypes/__init__.py", code))
    site.package("keras-cuda 1.0", "import ml_dtypes", requires=[f"ml-dtypes{bound}"])
    site.package("opencv 4.12", requires=["numpy>=2"])
    site.package("numpy 2.2.6")
    assert installs(shop.trace(*site.running("import keras_cuda"))) == wanted


def test_message_that_the_quoted_source_has_too(shop, site):
    code = 'v = 130\nraise RuntimeError(f"Configured CUDA binary not found at /libbitsandbytes_cuda{v}.so")'
    site.package("bitsandbytes 0.46.1", code)
    report = shop.trace(*site.running("import bitsandbytes"))
    assert (report["verdict"], installs(report)) == ("failed", ["bitsandbytes>0.46.1"])


def test_lack_of_a_provider_comes_from_the_overwritten_build(shop, site):
    module = site.library("onnxruntime/capi/onnxruntime_pybind11_state.so", source="int gpu[999];")
    site.add("onnxruntime-gpu 1.22.0", module)
    site.add("onnxruntime 1.22.0", site.library(module.relative_to(site.path), source="int cpu;"))
    providers = ["AzureExecutionProvider", "CPUExecutionProvider"]
    code = f"import ctypes; ctypes.CDLL({str(module)!r})\nproviders = {providers}\n"
    report = shop.trace(*site.running(code + "assert 'CUDAExecutionProvider' in providers, providers"))  # fmt: skip
    assert (report.codes, report["verdict"]) == (["package-collision"], "failed")


def test_note_on_the_programs_error_comes_before_other_notes(shop, site):
    site.with_torch("2.6.0+cpu", cuda=None)
    site.package("cupy 14.0", "def stack(): raise ValueError('shapes differ')")
    report = shop.trace(*site.running("import torch, cupy; cupy.stack()"))
    notes = [each["code"] for each in report["findings"] if each["severity"] == "note"]
    assert notes == ["unexplained", "cpu-only-build"]


@pytest.mark.parametrize(
    ("check", "is_cause"),
    [
        ("assert fastattn._has_cpp_library, 'attention is not available'", True),
        ("assert fastattn.has_ops", True),
        ("raise RuntimeError('fastattn is not available')", True),
        ("assert fastattn.heads == 8, 'wrong shape'", False),
    ],
)
def test_check_for_an_extension_that_failed_to_load_earlier(shop, site, check, is_cause):
    site.with_torch()
    runtime = shop.library("cuda/libcudart.so.12")
    module = site.extension(
        "fastattn 1.0", "torch==2.5.1", calls=["_ZN3c104goneEv"], needs=[runtime]
    )
    code = f"""import ctypes, torch
_has_cpp_library = has_ops = heads = 0
for name in {str(runtime)!r}, {str(module)!r}, 'libcuda.so.1':
    try: ctypes.CDLL(name)
    except OSError: pass"""
    shop.write(site.path / "fastattn/__init__.py", code)
    report = shop.trace(*site.running(f"import fastattn\n{check}"))
    errors = [each["code"] for each in report["findings"] if each["severity"] == "error"]
    assert errors == ["version-conflict"] * is_cause
