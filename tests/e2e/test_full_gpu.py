"""A GPU that is full or taken, against a test driver and a test NVML."""

import os

import pytest

import doubles
from workshop import search_path

PLAIN = "CUDA out of memory. Tried to allocate 0.10 GiB. GPU {} has a total capacity of 1 GiB"
FREE, HELD = "990,0,0", f"10,0,{os.getpid()}"


def trace(shop, uses, text, caller="allocator.so", status=2, gpus=1, **variables):
    driver = doubles.driver(shop, logs=True, gpus=gpus)
    env = {**search_path(driver.parent), "USES": uses, **variables}
    doubles.nvml(shop)
    library = doubles.failing(shop, caller, status)
    code = f"""from ctypes import CDLL
CDLL('libcuda.so.1').cuInit(0), CDLL('{library}').launch()
raise RuntimeError({text!r})"""
    return shop.trace("/usr/bin/python3", "-c", code, env=env)


def found(report):
    return [(finding["severity"], finding["code"]) for finding in report["findings"]]


@pytest.mark.parametrize(
    ("text", "caller", "expected"),
    [
        (PLAIN.format(0), "allocator.so", ("note", "out-of-memory")),
        ("cublasCreate returned 3", "libcublasLt.so.77", ("error", "out-of-memory")),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR", "allocator.so", ("error", "out-of-memory")),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED", "libcublas.so.77", ("error", "out-of-memory")),
        ("CUDA error: CUBLAS_STATUS_INVALID_VALUE", "allocator.so", ("error", "unexplained")),
    ],
)
def test_program_that_filled_the_gpu(shop, text, caller, expected):
    assert found(trace(shop, FREE, text, caller)) == [expected]


def test_process_on_the_gpu_is_named_and_a_free_gpu_offered(shop):
    report = trace(shop, f"{HELD} {FREE}", PLAIN.format(0))
    assert found(report) == [("error", "gpu-busy")] and f"pid {os.getpid()} (" in str(report.first)
    assert shop.paste(report.fix, "printenv", "CUDA_VISIBLE_DEVICES").stdout == "1\n"


def test_no_other_gpu_is_offered_under_a_scheduler(shop):
    report = trace(shop, f"{HELD} {FREE}", PLAIN.format(0), SLURM_JOB_ID=7)
    assert "CUDA_VISIBLE_DEVICES" not in str(report.first["fixes"])


@pytest.mark.parametrize(
    ("text", "variables"),
    [
        (PLAIN.format(1), {}),
        (PLAIN.format(0), {"CUDA_VISIBLE_DEVICES": 1}),
        (PLAIN.format(0).replace("0.10", "64.00"), {}),
    ],
    ids=["another GPU", "another visible one", "would never fit"],
)
def test_other_process_on_a_gpu_that_is_not_the_cause(shop, text, variables):
    assert found(trace(shop, f"{HELD} {FREE}", text, **variables)) == [("note", "out-of-memory")]


BUSY, OWN = [("error", "gpu-busy")], [("note", "out-of-memory")]


@pytest.mark.parametrize(
    ("uses", "variables", "expected"),
    [
        (f"{HELD} {FREE}", {"UNLIKE": 1, "CUDA_ORDER": "10", "gpus": 2}, OWN),
        (f"{FREE} {HELD}", {"UNLIKE": 1, "CUDA_ORDER": "10", "gpus": 2}, BUSY),
        (f"{HELD} {FREE}", {"UNLIKE": 1, "CUDA_ORDER": "1", "CUDA_VISIBLE_DEVICES": 0}, OWN),
        (f"{HELD} {FREE}", {"UNLIKE": 1, "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, BUSY),
        (f"{FREE} {HELD}", {"UNLIKE": 1, "CUDA_VISIBLE_DEVICES": "GPU-1111"}, BUSY),
        (f"{FREE} {HELD}", {"CLOSED": 0, "CUDA_ORDER": "1"}, BUSY),
        (f"{HELD} {FREE}", {"UNLIKE": 1}, OWN),
    ],
    ids=["slow one is held", "fast one is held", "index in the variable", "order by address",
         "UUID in the variable", "first is another job's", "driver gives no UUID"],
)  # fmt: skip
def test_gpu_is_found_by_cudas_order_and_not_nvmls(shop, uses, variables, expected):
    assert found(trace(shop, uses, PLAIN.format(0), **variables)) == expected


@pytest.mark.parametrize("visible", ["MIG-11111111-1111", "MIG-GPU-22222222/1/0", "0", None])
def test_mig_instance_has_its_own_memory(shop, visible):
    variables = {"MIG": 1, "CUDA_ORDER": "1", "CUDA_VISIBLE_DEVICES": visible}
    report = trace(shop, f"{FREE} {HELD}", PLAIN.format(0), **variables)
    assert found(report) == BUSY and "MIG instance on GPU 0" in report.first["summary"]
    (shop / "driver/libcuda.so.1").unlink()
    assert found(trace(shop, f"{HELD} {FREE}", PLAIN.format(0), **variables)) == OWN


def test_exclusive_mode(shop):
    text = "CUDA error: CUDA-capable device(s) is/are busy or unavailable"
    report = trace(shop, f"900,3,{os.getpid()}", text, status=46)
    assert report.codes == ["gpu-busy"] and "exclusive mode" in report.first["summary"]


def test_verify_asks_who_holds_the_gpu_when_it_gets_no_context(shop):
    doubles.driver(shop)
    env = {**search_path(doubles.nvml(shop).parent), "USES": HELD, "CONTEXT_STATUS": 2}
    report = shop.report("verify", env=env)
    assert (report.status, report.codes[0]) == (1, "gpu-busy")
