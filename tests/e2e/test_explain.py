"""`cudatrace explain` on logs that people paste."""

import json
import re

import pytest

from doubles import NO_IMAGE
from workshop import ROOT

MISSING = "ImportError: libcublas.so.9.0: cannot open shared object file: No such file or directory"
TENSORFLOW = f'Traceback (most recent call last):\n  File "detect.py", line 3\n    import tensorflow\n{MISSING}\n'
PUSH = "ImportError: /srv/pycuda/_driver.so: undefined symbol: cuCtxPushCurrent_v2\n"
MODULE = "NVRM version: NVIDIA UNIX x86_64 Kernel Module  {}\n"
TORCH = "ImportError: /x/flash.so: undefined symbol: _ZN3c104cuda9SetDeviceEi"

LOGS = {
    MODULE.format("260.19.06") + PUSH: "driver-too-old",
    MODULE.format("535.104.05") + PUSH: "underlinked",
    "OSError: nvcc was not found (is it on the PATH?)": "tool-not-found",
    "FileNotFoundError: [Errno 2] No such file or directory: '/usr/local/cuda/bin/nvcc'": "tool-not-found",
    "PS C:\\work> pip install nvidia-cudnn-cu11==8.6.0.163 tensorflow==2.12.*\n"
    "ERROR: No matching distribution found for nvidia-cudnn-cu11": "unsupported-platform",
    "OSError: libcuda.so.1: cannot open shared object file: No such file": "no-driver",
    "/usr/lib/libcuda.so.1: file too short": "damaged-file",
    "libcudart.so.12: wrong ELF class: ELFCLASS32": "wrong-architecture",
    "libnccl.so.2: cannot open shared object file: Permission denied": "permission-denied",
    "libgomp.so.1: cannot allocate memory in static TLS block": "static-tls",
    "libctranslate2.so.4: cannot enable executable stack as shared object requires": "executable-stack",
    "/lib64/libc.so.6: version `GLIBC_2.32' not found (required by /x/a.so)": "glibc-too-old",
    "/x/libcublas.so.9.0: version `libcublas.so.9.0' not found (required by /x/tf.so)": "renamed-library",
    TORCH: "stale-extension",
    "forward compatibility was attempted; kernel version 470.82.0 does not match DSO version 470.86.0": "kernel-module-mismatch",
    "PyTorch and torchvision were compiled with different CUDA major versions": "stale-extension",
    "nvidia-container-cli: requirement error: unsatisfied condition: cuda>=12.4": "driver-too-old",
    "Error 34: CUDA driver is a stub library": "stub-driver",
    "Error 804: forward compatibility was attempted on non supported HW": "compat-mismatch",
    "Failed to initialize NVML: Driver/library version mismatch": "kernel-module-mismatch",
    "CUDA error: no kernel image is available for execution on the device": "no-kernel-image",
    "AssertionError: Torch not compiled with CUDA enabled": "cpu-only-build",
}

UNDECIDED = {
    "OSError: cudart64_12.dll: cannot open shared object file": (
        "cudart64_12.dll",
        {"not-installed"},
    ),
    "Could not load library libcudnn_cnn_infer.so.8. Error: libcuda.so: cannot open shared object file": (
        "libcuda.so",
        {"missing-link"},
    ),
    "/usr/bin/ld: cannot find -lcuda: No such file or directory": ("libcuda.so", {"missing-link"}),
    "Triton Error [CUDA]: device kernel image is invalid": (None, {"driver-too-old"}),
    "Could not load library cudnn_cnn_infer64_8.dll. Error code 126": (
        "cudnn_cnn_infer64_8.dll",
        {"not-on-path"},
    ),
    "AttributeError: /x/libnccl.so.2: undefined symbol: ncclCommWindowRegister": (
        "libnccl.so.2",
        {"library-too-old", "shadowed-library"},
    ),
    "nvrtc: error: failed to open libnvrtc-builtins.so.11.8.\nRuntimeError: no kernel": (
        "libnvrtc-builtins.so.11.8",
        {"not-on-path"},
    ),
    "ld: warning: libcuda.so.1, needed by libggml-cuda.so, not found": (
        "libcuda.so.1",
        {"no-driver"},
    ),
    "CUDA SETUP: Defaulting to libbitsandbytes_cpu.so...": (None, {"cpu-only-build"}),
    PUSH: ("libcuda.so.1", {"underlinked", "driver-too-old"}),
    "libcusparse.so.12: undefined symbol: __nvJitLinkAddData_12_1, version libnvJitLink.so.12": (
        "libnvJitLink.so.12",
        {"shadowed-library", "library-too-old"},
    ),
    "CUDA driver version is insufficient for CUDA runtime version": (
        "libcuda.so.1",
        {"no-driver", "driver-too-old"},
    ),
    "Could not load library libcudnn_ops_infer.so.8. Error: libcublas.so.11: cannot open shared object file": (
        "libcublas.so.11",
        {"not-on-path", "not-installed"},
    ),
    "Unable to load any of {libcudnn_ops.so.9.1.0, libcudnn_ops.so.9.1, libcudnn_ops.so.9}": (
        "libcudnn_ops.so.9",
        {"not-on-path"},
    ),
}


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines()).encode()


FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: text.encode("utf-16-be"),
    "latin-1": lambda text: f"Répertoire\xa0: café\n{text}".encode("latin-1"),
    "jupyter": lambda text: re.sub(
        r"(\w+Error)(: )(\S+)", "\x1b[0;31m\\1\x1b[0m\\2\x1b[1m\\3\x1b[0m", text
    ).encode(),
    "one line": lambda text: text.replace("\n", " ").encode(),
    "quoted and wrapped": lambda text: each_line("> > {}".format)(
        text.replace(" shared ", "\nshared ").replace("symbol: ", "symbol:\n")
    ),
    "rank and time": each_line("[rank3]:2026-01-02 03:04:05,678 {}".format),
    "json lines": each_line(lambda line: json.dumps({"log": line + "\n"}).replace("/", "\\/")),
}


@pytest.mark.parametrize("log", LOGS, ids=LOGS.values())
def test_log_that_shows_one_cause(shop, log):
    report = shop.explain(log)
    assert (report.status, report.codes) == (1, [LOGS[log]]) and report.first["fixes"]


@pytest.mark.parametrize("log", UNDECIDED)
def test_log_that_fits_several_causes(shop, log):
    library, candidates = UNDECIDED[log]
    report = shop.explain(log)
    assert (report.codes, report.first["library"]) == (["unexplained"], library)
    assert candidates <= set(report.first["candidates"])
    assert any("(if " in fix["summary"] for fix in report.first["fixes"])


def test_repeated_error_is_one_finding_with_its_release(shop):
    report = shop.explain(TENSORFLOW * 2)
    assert len(report["findings"]) == 1 and "(CUDA 9.0)" in report.first["summary"]
    assert "built: TensorFlow 1.5 to 1.12 need CUDA 9.0" in report.first["evidence"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "log", [TENSORFLOW, MODULE.format("260.19.06") + PUSH], ids=["library", "symbol"]
)
def test_log_as_people_paste_it(shop, log, form):
    assert shop.explain(FORMS[form](log))["findings"] == shop.explain(log)["findings"] != []


FRAME = 'Traceback (most recent call last):\n  File "/srv/train.py", line 4, in main\n'


@pytest.mark.parametrize(
    "source",
    [
        f'    if "{NO_IMAGE}" in error.message:\n',
        f"    known = ['timeout', '{NO_IMAGE}', error.message]\n",
        f'    if matches(\n       ~~~~~~~^\n        "{NO_IMAGE}", error.message\n    ):\n',
        '    with tolerating("libcudnn.so.8: cannot open shared object file"):\n'
        '  File "/srv/retry.py", line 9, in tolerating\n    print(error.message)\n',
    ],
    ids=["test", "list", "several lines", "outer frame"],
)
def test_message_in_the_source_that_a_traceback_quotes_is_ignored(shop, source):
    log = f"{FRAME}{source}AttributeError: 'OSError' object has no attribute 'message'\n"
    for form in FORMS.keys() - {"one line"}:
        done = shop.cudatrace("explain", shop.write("pasted.log", FORMS[form](log)))
        assert "no CUDA or loader error" in done.stdout, form


FORKED = "Cannot re-initialize CUDA in forked subprocess."
CPU_ONLY = "Torch not compiled with CUDA enabled"
SURROUNDINGS = {
    "pytest": f"""
    def start():
        if is_forked():
            raise RuntimeError(
                "{FORKED}"
            )
        if "{NO_IMAGE}" in last_error:
            return
>       raise AssertionError("{CPU_ONLY}")
E       AssertionError: {CPU_ONLY}
""",
    "IPython": f"""
File ~/start.py:13, in start()
     11         "{FORKED}"
     12     )
---> 13 raise AssertionError("{CPU_ONLY}")
     14 known = ["{NO_IMAGE}"]

AssertionError: {CPU_ONLY}
""",
    "rich": f"""
│   11 │   │   "{FORKED}"     │
│   12 │   )                  │
│ ❱ 13 │   raise AssertionError("{CPU_ONLY}")   │
╰─────────────────────────────╯
AssertionError: {CPU_ONLY}
""",
}
SURROUNDINGS["pytest in CI"] = SURROUNDINGS["pytest"].replace("\n", "\n2026-01-02T03:04:05.6Z ")


@pytest.mark.parametrize("printer", SURROUNDINGS)
def test_messages_in_the_code_around_an_error_are_ignored(shop, printer):
    assert shop.explain(SURROUNDINGS[printer]).codes == ["cpu-only-build"]
    assert shop.explain(SURROUNDINGS[printer].replace(CPU_ONLY, "no such split")).codes == []


@pytest.mark.parametrize(
    "rest",
    [
        f'    raise RuntimeError("{NO_IMAGE}")\nRuntimeError: {NO_IMAGE}\n',
        f'    raise RuntimeError("{NO_IMAGE}")\n',
        f"RuntimeError: ('{NO_IMAGE}', 209)\nValueError: no model\n",
        f"    step()\nRayTaskError: failed with\nRuntimeError('{NO_IMAGE}')\nValueError: no model\n",
        f"    step()\n', 'RuntimeError: {NO_IMAGE}\n']\nValueError: no model\n",
        f"KeyError: 1\n  warnings.warn(\nworker said '{NO_IMAGE}'\nValueError: no model\n",
    ],
    ids=["raised", "cut", "tuple", "repr", "list of lines", "after a warning"],
)
def test_message_that_a_traceback_raises_is_diagnosed(shop, rest):
    assert shop.explain(FRAME + rest).codes == ["no-kernel-image"]


def test_log_without_a_known_message(shop):
    done = shop.cudatrace("explain", input="ValueError: libcurl is fine, and so is cuDNN 9\n")
    assert done.returncode == 0 and "no CUDA or loader error" in done.stdout


def test_tensorrt_warning_is_harmless(shop):
    log = "tensorflow/dso_loader.cc:64] Could not load dynamic library 'libnvinfer.so.7'; dlerror: libnvinfer.so.7: cannot open shared object file"
    assert shop.explain(log)["verdict"] == "ok"


def test_manual_and_command_describe_every_code(shop):
    page = shop.cudatrace("explain", "--list").stdout
    remedy = "run: build/cudatrace explain --list > docs/diagnoses.md"
    assert page == (ROOT / "docs/diagnoses.md").read_text(), remedy
    assert "Run ldconfig" in shop.cudatrace("explain", "stale-ld-cache").stdout


@pytest.mark.parametrize(
    "log",
    [
        "unable to open mca_btl_openib: libibverbs.so.1: cannot open shared object file: No such file or directory (ignored)",
        "libnvinfer.so.10: cannot open shared object file\nFalling back to ['CUDAExecutionProvider']",
        "found /usr/lib/x86_64-linux-gnu/libcuda.so.1\n/usr/lib/i386-linux-gnu/libcuda.so.1: wrong ELF class: ELFCLASS32",
    ],
)
def test_message_that_the_program_survived_is_a_note(shop, log):
    report = shop.explain(log)
    assert (report["verdict"], report.first["severity"]) == ("ok", "note")


@pytest.mark.parametrize(
    ("survived", "fatal", "library"),
    [
        (
            f"UserWarning: Failed to load: {TORCH.removeprefix('ImportError: ')}",
            "RuntimeError: Found no NVIDIA driver on your system",
            "libcuda.so.1",
        ),
        (
            "libcudart.so.11.0: cannot open shared object file\nIgnore above cudart dlerror",
            TORCH,
            "flash.so",
        ),
        (
            "UserWarning: slow",
            "app: error while loading shared libraries: libzz.so.1: cannot open shared object file",
            "libzz.so.1",
        ),
    ],
)
def test_fatal_error_comes_before_earlier_noise(shop, survived, fatal, library):
    first = shop.explain(f"{survived}\n{fatal}").first
    assert (first["library"], first["severity"]) == (library, "error")
