"""Verification, against test libraries that compute on the CPU."""

import pytest

import doubles
from workshop import search_path

STEPS = ["driver", "context", "kernel", "cublas", "cudnn", "nvrtc"]


@pytest.fixture
def libraries(shop):
    return [
        build(shop) for build in (doubles.runtime, doubles.cublas, doubles.cudnn, doubles.nvrtc)
    ]


def verify(shop, *arguments, driver=None, **variables):
    env = {**search_path(doubles.driver(shop, **(driver or {})).parent, shop / "cuda"), **variables}
    return shop.report("verify", *arguments, env=env)


def statuses(report):
    return [(step["step"], step["status"]) for step in report["verification"]]


def all_passed_but(failed):
    return [(step, "failed" if step == failed else "passed") for step in STEPS]


def test_every_step_passes_on_every_gpu(shop, libraries):
    report = verify(shop, driver={"gpus": 2})
    assert statuses(report) == all_passed_but(None) + all_passed_but(None)[1:]
    assert [step["gpu"] for step in report["verification"]] == [None] + [0] * 5 + [1] * 5
    assert report.status == 0 and all(step["seconds"] >= 0 for step in report["verification"])


@pytest.mark.parametrize("major, version", [(7, 7605), (8, 8907), (9, 91900)])
def test_each_cudnn_major(shop, major, version):
    report = verify(shop, doubles.cudnn(shop, major=major, version=version))
    assert ("cudnn", "passed") in statuses(report)
    assert report.library(f"libcudnn.so.{major}")["version"] in ("7.6.5", "8.9.7", "9.19.0")


@pytest.mark.parametrize(
    "function, step",
    [
        ("cudaLaunchKernel", "kernel"),
        ("cublasSgemm_v2", "cublas"),
        ("cudnnConvolutionForward", "cudnn"),
        ("cuLaunchKernel", "nvrtc"),
    ],
)
def test_wrong_result_fails_its_step(shop, libraries, function, step):
    report = verify(shop, WRONG=function)
    assert (report.status, statuses(report)) == (1, all_passed_but(step))
    assert "wrong result" in report.first["evidence"][0]


@pytest.mark.parametrize("function", ["cublasGemmEx", "cublasLtMatmul"])
@pytest.mark.parametrize("name, number", [("fp16", 2), ("bf16", 14)])
def test_product_that_is_wrong_only_in_16_bits(shop, libraries, function, name, number):
    report = verify(shop, WRONG=function, NARROW=number)
    assert (report.status, statuses(report)) == (1, all_passed_but("cublas"))
    assert f"wrong result of {function} in {name}" in report.first["evidence"][0]


def test_gpu_without_bf16_is_not_asked_for_it(shop, libraries):
    report = verify(shop, WRONG="cublasGemmEx", NARROW=14, driver={"capability": 75})
    assert statuses(report) == all_passed_but(None)


def test_known_bug_does_not_explain_another_wrong_result(shop):
    cudnn = doubles.cudnn(shop, version=91002)
    report = verify(shop, cudnn, WRONG="cudnnConvolutionForward")
    findings = [(each["code"], each["severity"]) for each in report["findings"]]
    assert findings == [("unexplained", "error"), ("known-bad-version", "note")]


@pytest.mark.parametrize("trouble, words", [("CRASH", "last words"), ("HANG", "hung")])
def test_later_steps_run_after_a_crash_or_hang(shop, libraries, trouble, words):
    report = verify(shop, CUDATRACE_PROBE_SECONDS="3", **{trouble: "cublasCreate_v2"})
    assert (report.status, statuses(report)) == (1, all_passed_but("cublas"))
    assert words in report.first["evidence"][0]


@pytest.mark.parametrize("function, failed", [("cuInit", 0), ("cuDevicePrimaryCtxRetain", 1)])
def test_steps_that_depend_on_a_failed_one_are_skipped(shop, libraries, function, failed):
    report = verify(shop, CRASH=function)
    expected = ["passed"] * failed + ["failed"] + ["skipped"] * (5 - failed)
    assert (report.status, statuses(report)) == (1, list(zip(STEPS, expected, strict=True)))


def test_no_gpu_never_passes(shop, libraries):
    report = verify(shop, driver={"status": 100})
    assert (report.status, report.codes) == (1, ["no-device"])
    assert "passed" not in dict(statuses(report)).values()


def test_trace_is_verified_through_the_very_files_that_loaded(shop, libraries):
    private = doubles.runtime(shop, "private")
    env = search_path(doubles.driver(shop).parent, shop / "cuda")
    shop.trace(shop.loader(), private, "@cudaFree", env=env)
    report = shop.report("verify", next(shop.traces.glob("*.jsonl")))
    assert (report.status, report["verification"][2]["library"]) == (0, str(private))
    assert dict(statuses(report))["cublas"] == "skipped"


def test_static_runtime_launches_through_the_driver(shop):
    env = search_path(doubles.driver(shop).parent)
    step = shop.report("run", "--verify", "--", shop.loader(), "libcuda.so.1", env=env)[
        "verification"
    ][2]
    assert step["status"] == "passed" and "through the driver" in step["detail"]


def test_report_at_exit_launches_no_kernel_on_an_exclusive_gpu(shop):
    env = {"CUDATRACE_VERIFY": "1", **search_path(doubles.driver(shop).parent)}
    command = shop.loader(), "libcuda.so.1", "@cuInit"
    assert "kernel   passed" in shop.preloaded(*command, env=env).stderr
    assert "kernel   skipped" in shop.preloaded(*command, env={"EXCLUSIVE": "1", **env}).stderr


@pytest.mark.parametrize(
    "release, newest_gpu, gpu, status, words",
    [
        (117, 87, 89, "passed", "PTX for compute_86"),
        (117, 87, 86, "passed", "native code"),
        (124, 90, 120, "failed", "does not know sm_120"),
    ],
)
def test_nvrtc_is_asked_for_what_pytorch_asks(shop, release, newest_gpu, gpu, status, words):
    nvrtc = doubles.nvrtc(shop, release=release, newest_gpu=newest_gpu)
    report = verify(shop, nvrtc, driver={"capability": gpu})
    step = report["verification"][-1]
    assert step["status"] == status and words in step["detail"]
    assert report.codes == ["tool-too-old"] * (status == "failed")
