"""doctor and --pid, with PyTorch, JAX and CuPy."""

import subprocess
import sys

import pytest
from test_on_gpu import ahead, keep, python, statuses

from running import WAIT, running

FRAMEWORKS = "torch", "jax", "cupy"
CAUSES_UNDER_TEST = {"devices-hidden", "stub-driver"}


def doctor(shop, **env):
    for name in FRAMEWORKS:
        python(name)
    report = shop.report("doctor", sys.executable, env=env)
    runs = {run["package"].split("-")[0]: run for run in report["frameworks"]}
    return report, [(runs[name]["device"], runs[name]["code"]) for name in FRAMEWORKS]


def faults(report):
    """The machine may have other frameworks, which are broken in ways of their own."""
    others = {
        run["code"]
        for run in report["frameworks"] + report["imports"]
        if run["package"].split("-")[0] not in FRAMEWORKS
    }
    return [code for code in report.codes if code not in others - CAUSES_UNDER_TEST]


def test_healthy_frameworks_leave_a_full_gpu_free(shop):
    query = "nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms=50"
    with subprocess.Popen(query, stdout=subprocess.PIPE, text=True) as watcher:
        report, devices = doctor(shop, XLA_PYTHON_CLIENT_PREALLOCATE=None)
        watcher.terminate()
        used = [int(word) for word in watcher.stdout.read().split()]
    keep("doctor.txt", shop.cudatrace("report").stdout)
    keep("doctor.md", shop.cudatrace("bundle", "--format", "markdown").stdout)
    assert devices == [("gpu", None)] * 3 and faults(report) == []
    assert report.status == (1 if report.codes else 0)
    gpu = report["environment"]["gpus"][0]
    assert gpu["compute_mode"] == "default" and gpu["capability"] >= 70
    assert 0 < max(used) - min(used) < 4096 < gpu["memory_mib"]


@pytest.mark.parametrize("code", ["devices-hidden", "stub-driver"])
def test_fault_is_named_and_its_fix_works(shop, toolkit, code):
    stub = shop.link("stubs/libcuda.so.1", next(toolkit.glob("**/stubs/libcuda.so")))
    env = ahead(stub.parent) if code == "stub-driver" else {"CUDA_VISIBLE_DEVICES": ""}
    report, devices = doctor(shop, **env)
    keep(f"doctor-{code}.txt", shop.cudatrace("report").stdout)
    assert devices == [("cpu", code), ("cpu", code), ("failed", code)]
    assert (report.status, faults(report)) == (1, [code])
    fix = next(finding for finding in report["findings"] if finding["code"] == code)["fixes"][0]
    assert doctor(shop, **{**env, **fix["env"]})[1] == [("gpu", None)] * 3


def test_numba_line_agrees_with_a_kernel_launched_by_hand(shop):
    pytest.importorskip("numba_cuda")
    # numba-cuda 0.30 uses a name that NumPy 2.5 removed.
    alias = shop.write("alias/sitecustomize.py", "import numpy; numpy.row_stack = numpy.vstack")
    env = {"PYTHONPATH": str(alias.parent)}
    code = "from numba import cuda\n@cuda.jit\ndef f(x): x[0] = 1\nf[1, 1](cuda.device_array(1))"
    works = shop.run(sys.executable, "-c", code, env=env).returncode == 0
    runs = doctor(shop, **env)[0]["frameworks"]
    keep("numba.txt", shop.cudatrace("report").stdout)
    place = next(run["device"] for run in runs if run["package"] == "numba-cuda")
    assert place == ("gpu" if works else "failed")


def test_numba_under_a_numpy_that_is_too_new(shop):
    pytest.importorskip("numba_cuda")
    code = "from numba import cuda\n@cuda.jit\ndef f(x): x[0] = 1\nf[1, 1](cuda.device_array(1))"
    report = shop.trace(sys.executable, shop.write("kernel.py", code))
    keep("numba-run.txt", shop.cudatrace("report").stdout)
    if report.status == 0:
        pytest.skip("this numba-cuda works with this NumPy")
    assert report["failure"]["origin"]["package"] == "numba-cuda"
    assert report["verdict"] == "failed" and "numpy" in report.first["summary"]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_running_process(shop, name):
    *command, program = python(name)
    with running(shop, *command, program.replace("print(", "(") + WAIT) as pid:
        report = shop.report("report", "--pid", pid)
        keep(f"pid-{name}.txt", shop.cudatrace("report", "--pid", pid).stdout)
        verified = shop.report("verify", "--pid", pid)
    assert (report["verdict"], report.codes) == ("ok", [])
    assert report["context"][0].endswith("has started the GPU")
    assert report.library("libcuda.so.1")["version"] == report["environment"]["driver"]
    assert statuses(verified)["kernel"] == statuses(verified)["cublas"] == "passed"
