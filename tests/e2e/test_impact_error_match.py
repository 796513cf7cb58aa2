"""Which faults of a trace the program's error is taken to be about, on snapshots as plain data."""

import pytest

from impacts import FATAL, LATER_LOAD, MAYBE, SURVIVED, bare_traceback, child, went_on
from snapshot_reports import cases, verbose_report_on
from snapshots import (
    FAILED,
    SITE,
    SUCCEEDED,
    cu_init,
    failed_load,
    file,
    missing,
    process,
    unbound,
    using,
)

CUBLAS = "libcublas.so.12"
H100 = {"release": "12.4", "gpus": [{"name": "H100", "capability": 90}]}

CUDA_ERROR = "RuntimeError: CUDA error: something new"
CUBLAS_ERROR = "RuntimeError: CUBLAS_STATUS_MAPPING_ERROR"
NO_GPU = "RuntimeError: no GPU is available"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available"
NO_MEMORY = "RuntimeError: CUDA out of memory"
OWN_ERROR = "ValueError: bad batch"
CHILD_FAILED = "ChildFailedError: train.py FAILED"


def raising(group, error, **where):
    return group | {"output": bare_traceback(error, **where)}


def evidence(shop, label, code, *groups):
    """The lines with this label in the findings with this code."""
    report = verbose_report_on(shop, *groups)
    lines = [line for f in report["findings"] if f["code"] == code for line in f["evidence"]]
    return [line.split(": ", 1)[1] for line in lines if line.startswith(f"{label}: ")]


def impact(shop, code, *groups):
    """The impact of the findings with this code, or None if there is none."""
    return ", ".join(text.split(":")[0] for text in evidence(shop, "impact", code, *groups)) or None


def opening(path, name=CUBLAS):
    """The file at `path` did not load, for the lack of `name`."""
    return "not-installed", missing(name, request={"name": path}, requester=file(path))


def failed_lookup(symbol, library):
    request = {"kind": "symbol", "name": library["name"], "symbols": [symbol]}
    group = {"libraries": [library]}
    return went_on(unbound(symbol, library, request=request, is_direct=True, group=group))


def kernels(target, **fields):
    return using(file("/app/ext.so", device_code=[target], **fields), driver=H100)


def logging(fault, *errors):
    """The same fault, under a driver that has a log."""
    code, group = fault
    return code, group | {"hears_driver": True, "driver_errors": errors}


# Each fault is the code of its finding, and a process that has it.
NO_CUBLAS = "not-installed", missing(CUBLAS)
OTHER_CUBLAS = (
    "not-installed",
    missing(CUBLAS, group={"libraries": [file("/lib/libcublas.so.11")]}),
)
MIXED_CUBLAS = (
    "mixed-family",
    using(file(f"/a/{CUBLAS}", version="12.4.5"), file("/b/libcublasLt.so.12", version="12.1.3")),
)
WRONG_MODULE = (
    "kernel-module-mismatch",
    using(
        file("/usr/lib/libcuda.so.1", version="550.54", calls_driver=True),
        machine={"module_version": "535.1"},
    ),
)
NO_DEVICE = "no-device", cu_init(100)
OLD_CODE = "no-kernel-image", kernels("sm_80")
NEW_PTX = "ptx-too-new", kernels("compute_80", ptx=["compute_80 8.7"])
OLD_PTXAS = "tool-too-old", using(tools=[file("/bin/ptxas", version="11.7")], driver=H100)
FAILED_STEP = (
    "no-kernel-image",
    process(verification=[{"step": "kernel", "status": "failed", "gpu": 1, "error": 209}]),
)
OLD_DRIVER = (
    "driver-too-old",
    failed_lookup("cuTensorMapEncodeTiled", file("/usr/lib/libcuda.so.1", driver_release="11.4")),
)
FOUND_ELSEWHERE = missing(CUBLAS, request={"name": f"/opt/{CUBLAS}"}, is_direct=True)
FOUND_ELSEWHERE["requests"].append(LATER_LOAD | {"name": f"/lib/{CUBLAS}"})
FOUND_ELSEWHERE["libraries"] = [file(f"/lib/{CUBLAS}")]


def no_nvcc(**fields):
    request = {"kind": "exec", "name": "nvcc"}
    return "tool-not-found", failed_load("no-tool", "nvcc", request, **fields)


@cases(
    "fault, error, level",
    {
        "library that is loaded only in another major": (OTHER_CUBLAS, f"OSError: {CUBLAS}", FATAL),
        "library that was found elsewhere": (
            ("not-installed", FOUND_ELSEWHERE),
            f"ValueError: {CUBLAS} gave a wrong sum",
            None,
        ),
        "tool that never ran": (no_nvcc(), "RuntimeError: nvcc gave no output", FATAL),
        "tool that ran later": (
            no_nvcc(was_run_later=True),
            "RuntimeError: nvcc gave no output",
            None,
        ),
        "function that a loaded library lacks": (
            OLD_DRIVER,
            "KeyError: cuTensorMapEncodeTiled",
            FATAL,
        ),
        "cuInit that failed": (NO_DEVICE, "ValueError: cuInit", FATAL),
        "cuInit that was not seen to fail": (WRONG_MODULE, "ValueError: cuInit", SURVIVED),
        "module of a file": (opening("/app/fastops.so"), "NameError: no name 'fastops'", FATAL),
        "module of four letters": (opening("/app/fast.so"), "NameError: no name 'fast'", FATAL),
        "package whose wheel bundles the file": (
            opening(f"{SITE}/fast.libs/libops.so"),
            "RuntimeError: operator fast::nms does not exist",
            FATAL,
        ),
        "module too short to tell from a word": (
            opening("/app/ext.so"),
            "KeyError: 'ext'",
            SURVIVED,
        ),
        "library is no module": (opening("libfast.so"), "KeyError: 'libfast'", SURVIVED),
        "short module of a package": (opening(f"{SITE}/fast/_C.so"), "NameError: no '_C'", FATAL),
    },
)
def test_error_names(shop, fault, error, level):
    code, group = fault
    assert impact(shop, code, raising(group, error)) == level


@pytest.mark.parametrize(
    ("name", "imported", "level"),
    [
        pytest.param(CUBLAS, "fast", MAYBE, id="of the package whose extension lacks CUDA"),
        pytest.param(CUBLAS, "other", SURVIVED, id="of another package"),
        pytest.param("libavcodec.so.58", "fast", None, id="of a package that only lacks a codec"),
    ],
)
def test_error_breaks_off_the_import(shop, name, imported, level):
    code, group = opening(f"{SITE}/fast/_C.so", name)
    group = raising(went_on(group), OWN_ERROR, source=f"{SITE}/{imported}/__init__.py")
    assert impact(shop, code, group) == level


@pytest.mark.parametrize("has_traceback", [True, False])
@pytest.mark.parametrize(
    ("named", "level"), [(CUBLAS, FATAL), ("ext.so", FATAL), ("data.bin", SURVIVED)]
)
def test_other_line_of_the_error_names_the_last_failed_load(shop, has_traceback, named, level):
    line = f"while reading {named}"
    output = (
        bare_traceback(f"{OWN_ERROR}\n{line}") if has_traceback else f"{line}\nerror: bad batch\n"
    )
    assert impact(shop, "not-installed", missing(CUBLAS) | {"output": output}) == level


@pytest.mark.parametrize(
    ("before", "level"), [("starting", FATAL), ("Torch not compiled with CUDA enabled", SURVIVED)]
)
def test_bare_failure_is_the_last_loads_unless_a_known_message_comes_with_it(shop, before, level):
    group = missing(CUBLAS) | {"output": f"{before}\nfatal error\n"}
    assert impact(shop, "not-installed", group) == level


CUDNN_LACKS_CUBLAS = opening("/lib/libcudnn.so.9")
UNDEFINED = "ImportError: {}: undefined symbol: mystery".format
PTXAS_REFUSED = "RuntimeError: No PTX compilation provider is available"
OTHER_FILE_LACKED_CODE = {"status": 209, "call": "cuLaunchKernel", "by": "/app/other.so"}


@cases(
    "fault, error, level",
    {
        "about the library whose load failed": (
            CUDNN_LACKS_CUBLAS,
            "RuntimeError: cuDNN version incompatibility",
            FATAL,
        ),
        "about another library": (
            NO_CUBLAS,
            "RuntimeError: cuDNN version incompatibility",
            SURVIVED,
        ),
        "about device code fits a file without any": (NEW_PTX, NO_KERNEL, MAYBE),
        "about device code does not fit a compiler": (OLD_PTXAS, NO_KERNEL, SURVIVED),
        "about memory does not fit device code": (NEW_PTX, NO_MEMORY, SURVIVED),
        "about device code fits if the driver logged nothing": (logging(NEW_PTX), NO_KERNEL, MAYBE),
        "about device code does not fit if the driver blames another file": (
            logging(NEW_PTX, OTHER_FILE_LACKED_CODE),
            NO_KERNEL,
            SURVIVED,
        ),
        "about a compiler fits it whichever file the driver blames": (
            logging(OLD_PTXAS, OTHER_FILE_LACKED_CODE),
            PTXAS_REFUSED,
            MAYBE,
        ),
        "about a symbol that a loaded library needs": (
            MIXED_CUBLAS,
            UNDEFINED(f"/a/{CUBLAS}"),
            MAYBE,
        ),
        "about a symbol that another file needs": (
            MIXED_CUBLAS,
            UNDEFINED("/app/ext.so"),
            SURVIVED,
        ),
        "about a symbol does not fit a missing library": (
            OTHER_CUBLAS,
            UNDEFINED("/lib/libcublas.so.11"),
            SURVIVED,
        ),
    },
)
def test_known_message(shop, fault, error, level):
    code, group = fault
    assert impact(shop, code, raising(group, error)) == level


@cases(
    "fault, error, level",
    {
        "of CUDA fits the driver": (WRONG_MODULE, CUDA_ERROR, FATAL),
        "of CUDA fits a failed verification": (FAILED_STEP, CUDA_ERROR, MAYBE),
        "of CUDA does not fit any one library": (MIXED_CUBLAS, CUDA_ERROR, SURVIVED),
        "of cuBLAS fits the driver": (WRONG_MODULE, CUBLAS_ERROR, MAYBE),
        "of cuBLAS fits a mixed cuBLAS": (MIXED_CUBLAS, CUBLAS_ERROR, FATAL),
        "of cuBLAS fits a missing cuBLAS": (NO_CUBLAS, CUBLAS_ERROR, FATAL),
        "of a cuBLAS that loaded does not": (OTHER_CUBLAS, CUBLAS_ERROR, SURVIVED),
        "of cuDNN fits what cuDNN could not load": (
            CUDNN_LACKS_CUBLAS,
            "RuntimeError: CUDNN_STATUS_BAD_PARAM",
            FATAL,
        ),
        "about the GPU fits the driver": (WRONG_MODULE, NO_GPU, MAYBE),
        "about the GPU fits a missing CUDA library": (NO_CUBLAS, NO_GPU, FATAL),
        "about the GPU fits it whichever file the driver blames": (
            logging(NO_CUBLAS, OTHER_FILE_LACKED_CODE),
            NO_GPU,
            FATAL,
        ),
        "about the GPU does not fit another library": (
            opening("/app/ext.so", "libzz.so"),
            NO_GPU,
            None,
        ),
        "about the GPU does not fit a library that loaded": (MIXED_CUBLAS, NO_GPU, SURVIVED),
        "about the GPU fits the library that it names": (
            MIXED_CUBLAS,
            "RuntimeError: cuBLAS is not available",
            MAYBE,
        ),
        "about the GPU fits device code": (OLD_CODE, NO_GPU, MAYBE),
        "about the GPU does not if the driver logged no launch": (
            logging(OLD_CODE),
            NO_GPU,
            SURVIVED,
        ),
        "without text fits a driver that did not start": (NO_DEVICE, "AssertionError", FATAL),
        "without text does not fit one that may have": (WRONG_MODULE, "AssertionError", SURVIVED),
    },
)
def test_unknown_error(shop, fault, error, level):
    code, group = fault
    assert impact(shop, code, raising(group, error)) == level


@cases(
    "fault, error, level",
    {
        "fits a mixed cuBLAS": (MIXED_CUBLAS, CUBLAS_ERROR, MAYBE),
        "does not fit a cuBLAS that never loaded": (OTHER_CUBLAS, CUBLAS_ERROR, SURVIVED),
    },
)
def test_error_after_a_failed_driver_call_of_cublas(shop, fault, error, level):
    code, group = logging(fault, {"status": 2, "call": "cuMemAlloc", "by": f"/a/{CUBLAS}"})
    assert impact(shop, code, raising(group, error)) == level


@pytest.mark.parametrize(
    ("fault", "error", "quotes"),
    [
        pytest.param(NO_CUBLAS, NO_GPU, [NO_GPU], id="on the topic is quoted"),
        pytest.param(NO_DEVICE, "AssertionError", [], id="that says nothing is not"),
        pytest.param(NEW_PTX, NO_KERNEL, [], id="with a finding of its own is not"),
    ],
)
def test_error_line(shop, fault, error, quotes):
    code, group = fault
    assert evidence(shop, "log", code, raising(group, error)) == quotes


NAMES_CUBLAS = f"RuntimeError: we need {CUBLAS}"


@pytest.mark.parametrize(
    ("worker", "error", "level"),
    [
        pytest.param({}, NAMES_CUBLAS, FATAL, id="that names its fault"),
        pytest.param({}, OWN_ERROR, SURVIVED, id="about something else"),
        pytest.param({"ending": SUCCEEDED}, NAMES_CUBLAS, SURVIVED, id="unless it succeeded"),
        pytest.param(
            {"output": bare_traceback("BrokenPipeError: 32")},
            NAMES_CUBLAS,
            FATAL,
            id="before its own broken pipe",
        ),
    ],
)
def test_worker_is_judged_by_the_parents_error(shop, worker, error, level):
    groups = raising(process(), error), child(missing(CUBLAS), **worker)
    assert impact(shop, "not-installed", *groups) == level


def test_rank_is_judged_by_its_own_error_alone(shop):
    ranks = (
        child(raising(process(), NAMES_CUBLAS), 0),
        child(raising(missing(CUBLAS), OWN_ERROR), 1),
    )
    assert impact(shop, "not-installed", *ranks) == SURVIVED


def test_harmless_miss_is_fatal_if_any_ranks_error_names_it(shop):
    code, launcher = OLD_DRIVER
    errors = [NO_GPU, "KeyError: cuTensorMapEncodeTiled"]
    ranks = [child(raising(process(), error), rank) for rank, error in enumerate(errors)]
    assert impact(shop, code, raising(launcher, CHILD_FAILED), *ranks) == FATAL


def test_bystanders_error_does_not_blame_a_workers_fault(shop):
    bystander = child(raising(process(), f"BrokenPipeError: while sending {CUBLAS}"))
    groups = raising(process(), OWN_ERROR), child(missing(CUBLAS)), bystander
    assert impact(shop, "not-installed", *groups) == SURVIVED


def test_process_that_was_stopped_has_no_error_that_could_name_a_file(shop):
    code, group = opening("/app/stopped.so")
    ending = {"kind": "signal", "number": 2}
    group = raising(group, "KeyboardInterrupt") | {"ending": ending, "run_ending": ending}
    assert impact(shop, code, group) == SURVIVED


@pytest.mark.parametrize(
    ("parent", "level"),
    [
        pytest.param({"ending": FAILED}, FATAL, id="if the parent printed no error"),
        pytest.param(
            {"output": bare_traceback(OWN_ERROR)}, SURVIVED, id="not beside the parent's bug"
        ),
        pytest.param(
            {"output": bare_traceback("RuntimeError: cuInit failed")},
            SURVIVED,
            id="not if the parent's cuInit failed",
        ),
    ],
)
def test_workers_last_driver_error_is_fatal(shop, parent, level):
    worker = child(cu_init(0, hears_driver=True, driver_errors=[OTHER_FILE_LACKED_CODE]))
    assert impact(shop, "no-kernel-image", process() | parent, worker) == level
