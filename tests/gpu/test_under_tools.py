"""NVIDIA's profiler, sanitizer and debugger inject libraries of their own, and watch the process."""

import importlib.util
import re
import sys

import pytest

from workshop import CUDATRACE, SHIM, require

CUDA_PROGRAM = r"""
#include <cstdio>
__global__ void answer(int *value) { *value = 42; }
int main() {
    int *value, copy = 0;
    cudaMalloc(&value, sizeof copy);
    answer<<<1, 1>>>(value);
    int status = cudaMemcpy(&copy, value, sizeof copy, cudaMemcpyDeviceToHost);
    printf("result %d %d\n", copy, status);
    return status;
}
"""
TORCH_PROGRAM = "import torch; print('result', torch.full((1,), 42, device='cuda').item(), 0)"

# Each tool, and what shows that it did its work.
TOOLS = {
    "ncu": (
        ["--clock-control", "none", "--metrics", "gpu__time_duration.sum"],
        r"gpu__time_duration\.sum +\w+ +\d",
    ),
    "compute-sanitizer": ([], "ERROR SUMMARY: 0 errors"),
    "cuda-gdb": (["-batch", "-ex", "run", "--args"], "exited normally"),
}
RUN = [CUDATRACE, "run", "--"]
PRELOAD = ["env", f"LD_PRELOAD={SHIM}"]
ORDERS = {
    "run-outside": lambda tool: [*RUN, *tool],
    "preload-outside": lambda tool: [*PRELOAD, *tool],
    "run-inside": lambda tool: [*tool, *RUN],
    "preload-inside": lambda tool: [
        *tool,
        "sh",
        "-c",
        f'LD_PRELOAD="$LD_PRELOAD:{SHIM}" exec "$@"',
        "sh",
    ],
}


@pytest.fixture(params=["cuda", "torch"])
def program(request, shop, toolkit):
    if request.param == "torch":
        if not importlib.util.find_spec("torch"):
            pytest.skip("torch is not installed")
        return [sys.executable, "-c", TORCH_PROGRAM]
    shop.run(
        toolkit / "bin/nvcc",
        "-arch=native",
        shop.write("app.cu", CUDA_PROGRAM),
        "-o",
        "app",
        check=True,
    )
    return [shop / "app"]


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", TOOLS)
def test_program_and_tool_work_as_untraced(shop, program, name, order):
    require(name)
    options, proof = TOOLS[name]
    plain = shop.run(name, *options, *program, timeout=300)
    if not ("result 42 0" in plain.stdout and re.search(proof, plain.stdout)):
        pytest.skip(f"{name} does not work on this machine: {(plain.stdout + plain.stderr)[-300:]}")
    traced = shop.run(*ORDERS[order]([name, *options]), *program, timeout=300)
    assert traced.returncode == plain.returncode, traced.stderr
    assert "result 42 0" in traced.stdout and re.search(proof, traced.stdout), traced.stdout
    assert any(
        "libcuda.so" in record.get("path", "")
        for record in shop.records()
        if record["e"] == "object"
    )
    assert not re.search("verdict: (failed|degraded)", traced.stderr), traced.stderr
