"""Needs a GPU, with PyTorch, JAX and CuPy from pip beside a system CUDA and cuDNN."""

import importlib.util
import json
import os
import re
import sys
from pathlib import Path

import pytest

from workshop import STACKS

PROGRAMS = {
    "torch": """
import torch
x = torch.ones(2, 3, 16, 16, device="cuda")
torch.nn.Conv2d(3, 4, 3).cuda()(x).sum().item(), (x @ x).sum().item(), torch.fft.fft(x).abs().sum().item()
""",
    "jax": """
import jax, jax.numpy as np
x = np.ones((2, 3, 16, 16))
float(jax.lax.conv(x, np.ones((4, 3, 3, 3)), (1, 1), "SAME").sum() + (x @ x).sum() + abs(np.fft.fft(x)).sum())
print(jax.default_backend())
""",
    "cupy": """
import cupy
x = cupy.ones((16, 16))
float((x @ x).sum() + abs(cupy.fft.fft(x)).sum())
""",
}
LIST_FILES = """
print(*sorted({line.split()[-1] for line in open("/proc/self/maps") if ".so" in line and "cudatrace" not in line}))
"""
KERNEL = r"""
#include <cstdio>
__global__ void nothing() {}
int main() { nothing<<<1, 1>>>(); int status = cudaGetLastError(); printf("%d\n", status); return status != 0; }
"""
FORK = r"""
#include <sys/wait.h>
#include <unistd.h>
#include <dlfcn.h>
int main() {
    int (*init)(unsigned) = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuInit"), status;
    init(0);
    if (!fork()) _exit(init(0));
    wait(&status);
    return WEXITSTATUS(status);
}
"""


def python(name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")
    return sys.executable, "-c", PROGRAMS[name]


def statuses(report):
    return {step["step"]: step["status"] for step in report["verification"]}


def ahead(directory):
    return {"LD_LIBRARY_PATH": f"{directory}:{os.environ.get('LD_LIBRARY_PATH', '')}".rstrip(":")}


def keep(name, text):
    """Saves the text for a person to read, if CUDATRACE_KEEP names a directory."""
    if directory := os.environ.get("CUDATRACE_KEEP"):
        Path(directory, name).write_text(text)


@pytest.mark.parametrize("name", PROGRAMS)
def test_healthy_framework_is_unchanged_and_verified(shop, name):
    *command, program = python(name)
    shop.run(*command, program)  # with a cold kernel cache, the driver also loads its compiler
    plain = shop.run(*command, program + LIST_FILES)
    report = shop.report("run", "--verify", "--", *command, program + LIST_FILES)
    print(shop.cudatrace("report").stdout)
    assert report.status == 0 and report.stdout.split() == plain.stdout.split()
    assert report["verdict"] == "ok"
    assert statuses(report)["kernel"] == statuses(report)["cublas"] == "passed"
    assert report["cuinit_statuses"] == [0]
    assert any(request.get("version") for request in report["requests"])
    if name == "torch":
        assert set(statuses(report).values()) == {"passed"}
        keep("bundle.json", shop.cudatrace("bundle").stdout)


def test_bare_preload_reports_and_verifies(shop):
    done = shop.preloaded(*python("torch"), env={"CUDATRACE_VERIFY": "1"})
    assert done.returncode == 0
    assert re.search(r"kernel +passed", done.stderr) and "verdict: ok" in done.stderr


def test_report_of_a_healthy_pytorch_is_short(shop):
    text = shop.preloaded(*python("torch")).stderr
    keep("preload.txt", text)
    report = shop.report("report")
    assert len(text.splitlines()) <= 30, text
    assert [line for line in text.splitlines()[1:] if len(line) > 120] == []
    for library in report["libraries"]:
        if library["soname"].split(".")[0] in ("libcuda", "libcudart", "libcublas", "libcudnn"):
            assert f"(version {library['version']})" in text


def test_nccl_under_torchrun(shop):
    python("torch")
    script = shop.write(
        "train.py",
        "import torch, torch.distributed as d\nd.init_process_group('nccl')\n"
        "d.all_reduce(torch.ones(4).cuda())\ntorch.cuda.synchronize()\nd.destroy_process_group()",
    )
    report = shop.trace(sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=1", script)
    assert (report.status, report["verdict"]) == (0, "ok"), report["findings"]


def test_system_libraries_verify(shop, toolkit):
    report = shop.report("verify")
    print(report["verification"])
    assert (report.status, set(statuses(report).values())) == (0, {"passed"})


@pytest.mark.parametrize("pattern", ["toolkit-10.2", "cupy12", "cudart-12.9", "cudart-13.0"])
def test_kernel_through_each_runtime(shop, pattern):
    runtimes = sorted(STACKS.glob(f"{pattern}/lib/libcudart.so.*.*.*"))
    if not runtimes:
        pytest.skip(f"run tests/real/fetch.sh {pattern} first")
    report = shop.report("verify", runtimes[0])
    kernel = next(step for step in report["verification"] if step["step"] == "kernel")
    print(kernel)
    assert kernel["status"] == "passed" and "cudaLaunchKernel" in kernel["detail"]
    assert Path(kernel["library"]).resolve() == runtimes[0].resolve()


def test_wrong_result_fails_its_step(shop, toolkit):
    """The real runtime does the work; one copied value is then spoilt."""
    real = next(toolkit.glob("lib64/libcudart.so.*"))
    source = """#include <dlfcn.h>
    int cudaMemcpy(unsigned *to, void *from, long size, int kind) {
        int status = ((int (*)())dlsym(RTLD_NEXT, "cudaMemcpy"))(to, from, size, kind);
        to[9]++;
        return status;
    }"""
    report = shop.report("verify", shop.library("libcudart.so", source=source, needs=[real]))
    assert statuses(report)["kernel"] == "failed" and report.status == 1
    assert "value 9" in report.first["evidence"][0]


def test_system_cudnn_part_on_the_path(shop):
    parts = list(Path("/usr/lib").glob("*-linux-gnu/libcudnn_graph.so.9"))
    if not parts:
        pytest.skip("the system has no cuDNN 9")
    env = ahead(shop.link("old/libcudnn_graph.so.9", parts[0]).parent)
    *command, program = python("torch")
    command.append(program + "torch.backends.cudnn.version()")
    report = shop.trace(*command, env=env)
    print(shop.cudatrace("report").stdout)
    assert report.status != 0 and report.codes[0] in ("shadowed-library", "mixed-family")
    assert str(shop / "old") in report.first["culprit"]
    fixed = shop.report("fix", "--", *command, env=env)
    assert fixed.status == 0 and fixed.first["fixes"][0]["proof"] == "rerun"


def test_stale_compat_driver(shop, toolkit):
    if not (toolkit / "compat").is_dir():
        pytest.skip("the toolkit has no compat directory")
    env = ahead(toolkit / "compat")
    report = shop.trace(*python("torch"), env=env)
    print(shop.cudatrace("report").stdout)
    assert report.codes == ["compat-mismatch"] and report["cuinit_statuses"] == [803]
    keep("compat-bundle.json", shop.cudatrace("bundle").stdout)
    fixed = shop.report("fix", "--", *python("torch"), env=env)
    assert fixed.status == 0 and fixed.first["fixes"][0]["proof"] == "rerun"


def test_hidden_devices(shop):
    report = shop.trace(*python("jax"), env={"CUDA_VISIBLE_DEVICES": ""})
    print(shop.cudatrace("report").stdout)
    assert (report.status, report.stdout, report["verdict"]) == (0, "cpu\n", "degraded")
    assert report.codes == ["devices-hidden"]


def compile_kernel(shop, *flags):
    done = shop.run("nvcc", shop.write("kernel.cu", KERNEL), "-o", shop / "kernel", *flags)
    assert done.returncode == 0, done.stderr
    return shop / "kernel"


def test_no_kernel_image(shop, toolkit):
    program = compile_kernel(shop, "-gencode=arch=compute_80,code=sm_80")
    report = shop.report("run", "--verify", "--", program)
    print(shop.cudatrace("report").stdout)
    assert (report.stdout, report.codes) == ("209\n", ["no-kernel-image"])
    assert report.first["culprit"] == str(program)
    assert "statically" in report["verification"][2]["detail"]
    assert statuses(report)["kernel"] == "passed"


def test_ptx_too_new(shop, toolkit):
    """Relabels the PTX, in its text and in its header, as that of a newer compiler."""
    program = compile_kernel(shop, "-gencode=arch=compute_80,code=compute_80", "--no-compress")
    image = bytearray(program.read_bytes())
    for found in re.finditer(rb"\.version (\d)\.(\d)", image):
        header = image.rfind(b"\x01\x00\x01\x01", 0, found.start())
        image[found.start(1) : found.end()] = b"9.4"
        image[header + 24 : header + 28] = b"\x04\x00\x09\x00"
    program.write_bytes(image)
    report = shop.trace(program)
    assert (report.stdout, report.codes) == ("222\n", ["ptx-too-new"])


def test_fork_after_init(shop):
    report = shop.trace(shop.program("fork", FORK))
    assert (report.status, report.codes) == (3, ["fork-after-init"])


@pytest.mark.parametrize("pattern", ["torch/lib/libtorch_cuda.so", "nvidia/*/lib/libcublas.so.*"])
def test_device_code_agrees_with_cuobjdump(shop, toolkit, pattern):
    python("torch")
    path = next(Path(importlib.util.find_spec("torch").origin).parent.parent.glob(pattern))
    listing = shop.run("cuobjdump", "-lelf", "-lptx", path).stdout
    expected = {
        f"{'sm' if kind == 'cubin' else 'compute'}_{target}"
        for target, kind in re.findall(r"sm_(\d+[af]?)\.(cubin|ptx)", listing)
    }
    report = json.loads(shop.cudatrace("check", "--format=json", path).stdout)
    listed = report["libraries"][0]["device_code"]
    print(listed)
    # cuobjdump lists family-specific code without its suffix.
    assert {name.rstrip("f") for name in listed} == {name.rstrip("f") for name in expected} != set()
    assert report["verdict"] == "ok"
