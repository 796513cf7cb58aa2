"""On which GPUs a run made a context, and what --require-gpu makes of that."""

import pytest

import doubles
from running import eventually, python_with, running, started
from workshop import CUDATRACE, search_path

START = "import ctypes, os\ndriver = ctypes.CDLL('libcuda.so.1')\ndriver.cuInit(0)\n"
RETAIN = "driver.cuDevicePrimaryCtxRetain(None, {})\n"
# Every argument but the device is 5, which is no GPU's number here.
CREATE = {
    "cuCtxCreate_v2": "5, 5, 1",
    "cuCtxCreate_v3": "5, 5, 5, 5, 1",
    "cuCtxCreate_v4": "5, 5, 5, 1",
}
BY_ADDRESS = """function = ctypes.c_void_p()
driver.cuGetProcAddress_v2(b'cuCtxCreate', ctypes.byref(function), {}, 0, None)
ctypes.CFUNCTYPE(ctypes.c_int)(function.value)({})
"""


@pytest.fixture
def env(shop):
    return search_path(doubles.driver(shop, gpus=2, level=13000).parent)


def run(shop, code, *options, env=None):
    return shop.report("run", *options, "--", "/usr/bin/python3", "-c", code, env=env)


@pytest.mark.parametrize(
    "call",
    [
        RETAIN.format(1),
        *(f"driver.{name}({arguments})" for name, arguments in CREATE.items()),
        BY_ADDRESS.format(3020, CREATE["cuCtxCreate_v2"]),
        BY_ADDRESS.format(11040, CREATE["cuCtxCreate_v3"]),
        BY_ADDRESS.format(13000, CREATE["cuCtxCreate_v4"]),
    ],
    ids=["primary", *CREATE, "for-3.2", "for-11.4", "for-13.0"],
)
def test_each_way_to_make_a_context(shop, env, call):
    report = run(shop, START + call, "--require-gpu", env=env)
    assert (report.status, report["findings"]) == (0, [])
    assert report["gpu_use"] == {"used": True, "devices": [1]}


def test_gpus_have_the_numbers_that_the_user_gave(shop, env):
    code = START + RETAIN.format(1) + RETAIN.format(0) * 3
    report = run(shop, code, env=env | {"CUDA_VISIBLE_DEVICES": "6,2"})
    assert report["gpu_use"]["devices"] == [2, 6]
    assert sum(record["e"] == "context" for record in shop.records()) == 2
    assert "a context on GPUs 2 and 6" in shop.cudatrace("report").stdout


def test_context_of_a_child_counts_and_is_kept_in_a_bundle(shop, env):
    child = START + RETAIN.format(0)
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert run(shop, code, "--require-gpu", env=env).status == 0
    shop.cudatrace("bundle", "--output", "bundle.json")
    assert shop.report("report", "bundle.json")["gpu_use"] == {"used": True, "devices": [0]}


@pytest.mark.parametrize("code", [START, START + RETAIN.format(0)], ids=["none", "refused"])
def test_started_driver_without_a_context(shop, env, code):
    env |= {"CONTEXT_STATUS": "2"}
    report = run(shop, code, env=env)
    assert (report.status, report["verdict"]) == (0, "ok")
    assert report["gpu_use"] == {"used": False, "devices": []}
    assert (report.first["code"], report.first["severity"]) == ("gpu-not-used", "note")
    required = run(shop, code, "--require-gpu", env=env)
    assert (required.status, required["verdict"], required.codes) == (1, "failed", ["gpu-not-used"])


def test_program_without_cuda_has_a_finding_only_if_a_gpu_is_required(shop):
    assert run(shop, "pass")["findings"] == []
    report = run(shop, "pass", "--require-gpu")
    assert report.status == 1 and "loaded no CUDA library" in report.first["summary"]


def test_the_reason_comes_before_the_unused_gpu(shop, env):
    report = run(shop, START, "--require-gpu", env=env | {"CUDA_VISIBLE_DEVICES": ""})
    assert (report.status, report.codes) == (1, ["devices-hidden", "gpu-not-used"])


def test_failing_program_keeps_its_status(shop, env):
    report = run(shop, START + "exit(7)", "--require-gpu", env=env)
    assert report.status == 7 and "gpu-not-used" not in report.codes


def test_linked_driver_is_out_of_sight(shop, env):
    source = "int main() { return cuInit(0) || cuDevicePrimaryCtxRetain(0, 0); }"
    program = shop.program("linked", source, needs=[shop / "driver/libcuda.so.1"])
    assert shop.trace(program, env=env)["gpu_use"] == {"used": None, "devices": None}
    report = shop.report("run", "--require-gpu", "--", program, env=env)
    assert report.status == 1 and "may have" in report.first["summary"]


def test_unwrapped_driver_is_out_of_sight(shop, env):
    report = run(shop, START + RETAIN.format(0), env=env | {"CUDATRACE_DRIVER_CALLS": "0"})
    assert report["gpu_use"]["used"] is None and not report["findings"]


def mapping_devices(shop, ending=""):
    """A program that links to the driver and maps what a context does; and a prefix that gives it those files."""
    source = f"""#include <fcntl.h>
    #include <stdio.h>
    #include <sys/mman.h>
    static void map(char *path) {{ mmap(0, 1, PROT_READ | PROT_WRITE, MAP_SHARED, open(path, O_RDWR), 0); }}
    int main() {{ map("/dev/nvidia-uvm"); map("/dev/nvidia3"); cuInit(0); {ending} }}"""
    for name in ("nvidia-uvm", "nvidia3", "null"):
        shop.write(f"dev/{name}", "x")
    devices = shop.in_private_mounts("mount --bind /dev/null dev/null && mount --rbind dev /dev")
    return shop.program("linked", source, needs=[shop / "driver/libcuda.so.1"]), devices


def test_context_is_seen_in_the_mappings_of_a_linked_program(shop, env):
    program, devices = mapping_devices(shop)
    report = shop.report("run", "--require-gpu", "--", program, env=env, wrapper=devices)
    assert (report.status, report["gpu_use"]) == (0, {"used": True, "devices": None})
    assert "/dev/nvidia3" in shop.cudatrace("report").stdout


def test_run_sees_the_mappings_of_a_program_that_is_then_killed(shop, env):
    program, devices = mapping_devices(shop, 'dprintf(1, "%d\\n", getpid()); getchar(); raise(9);')
    with started(shop, *devices, CUDATRACE, "run", "--", program, env=env) as process:
        eventually(lambda: "context_seen" in {record["e"] for record in shop.records()})
        process.communicate()
    assert shop.report("report")["gpu_use"]["used"] is True


def test_running_process_that_has_no_context_yet(shop):
    with running(shop, *python_with()) as pid:
        assert shop.report("report", "--pid", pid)["gpu_use"]["used"] is False


def test_log_says_nothing_of_the_gpu(shop):
    assert shop.explain("epoch 1\n")["gpu_use"] == {"used": None, "devices": None}
