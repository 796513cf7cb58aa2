"""Real programs that crash, stall or stay on the CPU, and print no error."""

import os
import signal
from pathlib import Path

import pytest
from environments import sh, venv

from running import eventually, started, waiting
from workshop import CUDATRACE, search_path

BUILD = """import os
from torch.utils.cpp_extension import load_inline
print(os.getpid(), flush=True)
print(load_inline('fused', 'int one() { return 1; }', functions=['one']).one())
"""
LATE_RANK = """import os, time, torch.distributed
if os.environ['RANK'] == '1': time.sleep(600)
print(os.getpid(), flush=True)
torch.distributed.init_process_group('gloo')
"""


def test_triton_after_tensorflow(shop, installers):
    python = venv(shop, "tensorflow==2.21.0 triton==3.7.1") / "bin/python"
    report = shop.trace(python, "-c", "import tensorflow, triton")
    assert report.codes[0] == "symbol-clash" and "libtensorflow" in report.first["culprit"]
    assert "import triton before tensorflow" in report.fix["summary"]
    other_order = shop.trace(python, "-c", "import triton, tensorflow")
    assert other_order.status == 0 and "symbol-clash" not in other_order.codes


@pytest.mark.parametrize(
    "packages, code",
    [
        ("taichi==1.7.4", "import taichi; taichi.init(taichi.cuda)"),
        ("spacy", "import spacy; spacy.prefer_gpu()"),
    ],
    ids=["taichi", "spacy"],
)
def test_quiet_fall_back_fails_where_a_gpu_is_required(shop, installers, driver, packages, code):
    command = venv(shop, packages) / "bin/python", "-c", code
    env = search_path(shop.link("driver/libcuda.so.1", driver / "libcuda.so.1").parent)
    assert shop.run(*command, env=env).returncode == 0
    report = shop.report("run", "--require-gpu", "--", *command, env=env)
    assert (report.status, report["gpu_use"]["used"]) == (1, False)


def test_cpu_build_of_llama_cpp(shop, installers):
    sh(
        shop,
        "micromamba create -qy -p ./env -c conda-forge --override-channels llama-cpp-python 'llama.cpp=*=cpu*'",
    )
    code = "import llama_cpp; llama_cpp.llama_backend_init()"
    report = shop.report("run", "--require-gpu", "--", shop / "env/bin/python", "-c", code)
    assert (report.status, report.codes[-1]) == (1, "gpu-not-used")


def test_lock_of_a_killed_extension_build(shop, installers):
    prefix = venv(shop, "torch==2.11.0 numpy ninja setuptools")
    command, env = (prefix / "bin/python", "-c", BUILD), {"PATH": f"{prefix}/bin:/usr/bin:/bin"}
    with started(shop, CUDATRACE, "run", "--", *command, env=env) as builder:
        assert not {"stalled"} & set(waiting(shop, kind="compiler").codes)
        with started(shop, *command, env=env) as second:
            assert waiting(shop, "--pid", second.program, kind="held-lock")
        os.kill(builder.program, signal.SIGKILL)
    with started(shop, CUDATRACE, "run", "--", *command, env=env) as process:
        for arguments in ([], ["--pid", process.program]):
            report = waiting(shop, *arguments, kind="stale-lock")
            assert report.codes[0] == "stalled" and report.first["culprit"].endswith("fused/lock")
        sh(shop, report.fix["command"])
        assert eventually(lambda: process.poll() is not None)
    assert shop.run(*command, env=env, timeout=600).stdout.split()[-1] == "1"


def test_interrupted_job_says_which_wait_it_was_in(shop, stack):
    python = stack("pip-torch-2.11") / "bin/python"
    launcher = python, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"
    with started(shop, CUDATRACE, "run", "--", *launcher, shop.write("rank.py", LATE_RANK)) as job:
        eventually(lambda: '"ranks"' in "".join(map(Path.read_text, shop.traces.glob("*.jsonl"))))
        job.terminate()
        job.wait(90)
    report = shop.report("report")
    assert report.first["code"] == "stalled" and "other ranks" in report.first["summary"]
    assert "unexplained" not in [finding["code"] for finding in report["findings"]]
