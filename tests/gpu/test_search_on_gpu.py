"""fix --search and the record of a good run, with a real driver and PyTorch."""

import pytest
from test_run_errors_on_gpu import HEALTHY, NCCL, TORCH, python

from searching import credited, decoys

OUT_OF_BOUNDS = """__global__ void k(int *p) { p[1L << 34] = 1; }
extern "C" void launch(int *p) { k<<<1, 1>>>(p); }
"""


def search(shop, *command, env=None):
    report = shop.report("fix", "--search", "--", *command, env=env, timeout=550)
    print(report.stderr[report.stderr.find("cudatrace: rerun 1 ") :])
    return report


@pytest.mark.parametrize(
    ("name", "value", "code"),
    [
        ("PYTORCH_CUDA_ALLOC_CONF", "max_split_size_mb=128", TORCH),
        ("NCCL_NET", "IB", NCCL),
        ("CUDA_FORCE_PTX_JIT", "1", HEALTHY["torch"]),
    ],
    ids=["allocator", "network", "ptx"],
)
def test_variable(shop, name, value, code):
    env = {name: value, **decoys(8)}
    report = search(shop, *python(code), env=env)
    assert (report.status, credited(report)["env"]) == (0, {name: None}), report["search"]
    assert shop.paste(report.fix, *python(code), env=env).returncode == 0


def test_illegal_access_in_an_extension(shop, toolkit):
    source, library = shop.write("bad.cu", OUT_OF_BOUNDS), shop / "libfastops.so"
    shop.run(
        "nvcc", "-arch=native", "-shared", "-Xcompiler=-fPIC", source, "-o", library, check=True
    )
    launch = f"import ctypes\nctypes.CDLL('{library}').launch(ctypes.c_void_p(x.data_ptr()))\n"
    report = search(shop, *python(TORCH + launch + "(x @ x).sum().item()"))
    assert (report.codes[0], report.first["culprit"]) == ("kernel-fault", str(library))
    assert credited(report) is None


def test_what_changed_since_it_worked(shop):
    command = python(HEALTHY["torch"])
    assert shop.trace(*command)["verdict"] == "ok"
    env = {"PYTORCH_CUDA_ALLOC_CONF": "max_split_size_mb=128"}
    report = shop.trace(*command, env=env)
    assert [each["name"] for each in report["changes"]] == list(env)
    assert shop.paste(report["last_good_run"], *command, env=env).returncode == 0
