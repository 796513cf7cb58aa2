"""The driver's and the GPU's faults, against test drivers."""

import json

import pytest

import doubles
from snapshot_reports import evidence, report_on
from snapshots import cu_init, file, variables
from workshop import search_path

INIT = "libcuda.so.1", "@cuInit"
FREE = "libcudart.so.12", "@cudaFree"


def with_driver(shop, **options):
    return search_path(doubles.driver(shop, **options).parent, shop / "cuda")


@pytest.fixture(autouse=True)
def no_real_driver(shop):
    if "libcuda.so.1" in shop.run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("this machine has a real driver, which the tests would find")


def test_runtime_lookups_and_status_are_recorded(shop):
    doubles.runtime(shop)
    report = shop.trace(shop.loader(), *FREE, env=with_driver(shop))
    lookups = {(r["name"], r.get("version"), r["outcome"]) for r in report["requests"]}
    assert {("cuInit", 2000, "resolved"), ("cuNotThere", 11000, "failed")} <= lookups
    assert (report["verdict"], report["cuinit_statuses"]) == ("ok", [0])


def test_missing_driver_is_diagnosed_though_the_runtime_never_calls_dlerror(shop):
    env = search_path(doubles.runtime(shop).parent)
    shop.diagnose("no-driver", shop.loader(), *FREE, env=env)
    assert shop.trace(shop.loader(), FREE[0], "?@cudaFree", env=env)["verdict"] == "degraded"
    assert shop.run(shop.loader(), *FREE, env=with_driver(shop)).returncode == 0


def test_stub_is_known_by_its_contents(shop):
    stub, real = doubles.stub(shop, "innocent"), doubles.driver(shop, "stubs")
    report = shop.fix(
        "stub-driver", shop.loader(), *INIT, env=search_path(stub.parent, real.parent)
    )
    assert report.fix["env"] == search_path(real.parent)
    assert shop.trace(shop.loader(), *INIT, env=search_path(stub.parent)).codes == ["stub-driver"]


def test_runtime_of_a_newer_major(shop):
    doubles.runtime(shop)
    report = shop.diagnose(
        "driver-too-old",
        shop.loader(),
        *FREE,
        env=with_driver(shop, version="470.57.02", level=11040),
    )
    assert "525.60.13" in report.fix["summary"]


def test_runtime_of_a_newer_minor_is_healthy(shop):
    doubles.runtime(shop, level=12090)
    report = shop.report(
        "run",
        "--verify",
        "--",
        shop.loader(),
        *FREE,
        env=with_driver(shop, version="535.54.03", level=12020),
    )
    assert (report.status, report["findings"]) == (0, [])


def test_last_lookup_of_a_newer_function(shop):
    env = with_driver(shop, version="470.57.02", level=11040)
    report = shop.diagnose(
        "driver-too-old", shop.loader(), "libcuda.so.1", "@cuLibraryLoadData", env=env
    )
    assert "CUDA 12.0" in report.first["summary"]


@pytest.mark.parametrize("status, level", [(803, 12020), (804, 12020), (0, 11080)])
def test_compat_mismatch(shop, status, level):
    doubles.runtime(shop)
    compat = doubles.driver(
        shop, "compat", version="535.54.03" if status else "520.61.05", status=status, level=level
    )
    env = search_path(compat.parent, with_driver(shop)["LD_LIBRARY_PATH"])
    report = shop.fix(
        "compat-mismatch",
        shop.loader(),
        *FREE,
        env=env,
        wrapper=shop.with_kernel_module("550.54.15"),
    )
    assert report.fix["env"] == search_path(shop / "driver", shop / "cuda")
    assert "upgrade" not in str(report.first["fixes"])


@pytest.mark.parametrize(
    "directory, code", [("compat", "compat-mismatch"), ("lib", "kernel-module-mismatch")]
)
def test_driver_upgrade_is_offered_for_error_804_in_a_container(shop, directory, code):
    newer = file(f"/usr/{directory}/libcuda.so.1", version="575.57.08")
    machine = {"container": "docker", "module_version": "550.54"}
    report = report_on(shop, cu_init(804, newer, machine=machine))
    assert report.codes == [code] and "driver is fine" not in str(report.first)
    assert "upgrade the host's driver to 575.57.08" in report.first["fixes"][-1]["summary"]


def test_log_of_error_804_does_not_rule_out_an_upgrade(shop):
    report = shop.explain("Error 804: forward compatibility was attempted on non supported HW")
    assert "upgrading that driver" in report.fix["summary"]
    assert not evidence(report.first, "no help")


def test_compat_driver_that_started_is_believed_over_its_list_of_branches(shop):
    compat = doubles.driver(shop, "compat", version="575.57.08", branches=[570, 575])
    options = {"env": search_path(compat.parent), "wrapper": shop.with_kernel_module("550.54.15")}
    assert shop.trace(shop.loader(), *INIT, **options).codes == []
    assert "compat-mismatch" not in shop.report("check", **options).codes


def test_kernel_module_mismatch(shop):
    wrapper = shop.with_kernel_module("535.54.03")
    report = shop.diagnose(
        "kernel-module-mismatch",
        shop.loader(),
        *INIT,
        env=with_driver(shop, status=803),
        wrapper=wrapper,
    )
    assert "535.54.03" in report.first["summary"] and "reboot" in report.fix["summary"]


@pytest.mark.parametrize(
    "status, code",
    [
        (100, "no-device"),
        (802, "fabric-manager"),
        (999, "device-access"),
        (221, "driver-incomplete"),
        (1, "unexplained"),
    ],
)
def test_status_of_cuinit(shop, status, code):
    env = with_driver(shop, status=status)
    shop.diagnose(code, shop.loader(), *INIT, env=env)
    assert shop.trace(shop.loader(), INIT[0], "?@cuInit", env=env)["verdict"] == "degraded"


def test_probe_is_asked_where_no_status_was_recorded(shop):
    env = with_driver(shop, status=802)
    program = shop.program(
        "main", "int main() { return !!cuInit(0); }", needs=[shop / "driver/libcuda.so.1"]
    )
    assert (
        "when cudatrace called it"
        in shop.diagnose("fabric-manager", program, env=env).first["evidence"][0]
    )


def test_driver_that_cannot_load_its_compiler(shop):
    source = '#include <dlfcn.h>\nint cuInit() { return dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW) ? 0 : 221; }'
    env = search_path(shop.library("driver/libcuda.so.1", source=source).parent)
    assert shop.diagnose("driver-incomplete", shop.loader(), *INIT, env=env).codes == [
        "driver-incomplete"
    ]
    shop.library("driver/libnvidia-ptxjitcompiler.so.1")
    assert shop.run(shop.loader(), *INIT, env=env).returncode == 0


def driver_that_opens(shop, part, status):
    source = f'#include <dlfcn.h>\nint cuInit() {{ return dlopen("{part}", 2) ? 0 : {status}; }}'
    return search_path(shop.library("driver/libcuda.so.1", source=source).parent)


@pytest.mark.parametrize(
    "part, status",
    [("libnvdxgdmal.so.1", 500), ("libnvidia-gpucomp.so.575.57.08", 999), ("libnvrm_gpu.so", 801)],
)
def test_driver_that_does_not_start_without_one_of_its_parts(shop, part, status):
    env = driver_that_opens(shop, part, status)
    report = shop.diagnose("driver-incomplete", shop.loader(), *INIT, env=env)
    assert report.codes == ["driver-incomplete"] and part in report.first["summary"]


@pytest.mark.parametrize(
    "part, status, code",
    [("libcudadebugger.so.1", 500, "unexplained"), ("libnvdxgdmal.so.1", 802, "fabric-manager")],
)
def test_missing_part_that_is_not_why_the_driver_failed(shop, part, status, code):
    env = driver_that_opens(shop, part, status)
    assert shop.diagnose(code, shop.loader(), *INIT, env=env).codes == [code]


@pytest.mark.parametrize(
    "build, code",
    [
        (doubles.driver, "driver-incomplete"),
        (doubles.stub, "no-driver"),
        (lambda shop: doubles.driver(shop, "compat"), "no-driver"),
    ],
    ids=["driver", "stub", "compat"],
)
def test_nvml_is_missing_and_libcuda_was_never_loaded(shop, build, code):
    shop.diagnose(code, shop.loader(), "libnvidia-ml.so.1", env=search_path(build(shop).parent))


@pytest.mark.parametrize(
    "name, function",
    [("libnvidia-ml.so", "nvmlDeviceGetGpuFabricInfoV"), ("libnvcuvid.so", "cuvidGetDecodeStatus")],
)
def test_function_that_another_of_the_drivers_libraries_lacks(shop, name, function):
    old = shop.library(f"driver/{name}.535.54.03", soname=f"{name}.1")
    env = search_path(shop.link(f"driver/{name}.1", old.name).parent)
    user = shop.library("user.so", calls=[function], needs=[old])
    lookup = "/usr/bin/python3", "-c", f"import ctypes; ctypes.CDLL('{name}.1').{function}"
    for command in (shop.loader(), user), lookup:
        report = shop.diagnose("driver-too-old", *command, env=env)
        assert report.first["summary"].startswith("driver 535.54.03 is too old")
        assert function in report.first["summary"]


@pytest.mark.parametrize(
    "message",
    [
        "Driver does not support the required nvenc API version. Required: 13.0 Found: 12.2",
        "pynvml.NVMLError_FunctionNotFound: Function Not Found",
    ],
)
def test_message_that_the_driver_is_too_old_gets_its_version(shop, message):
    code = f"import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0); exit({message!r})"
    report = shop.diagnose("driver-too-old", "/usr/bin/python3", "-c", code, env=with_driver(shop))
    assert evidence(report.first, "driver") == ["the machine has driver 550.54.15"]


def with_devices(shop, setup):
    """A /dev with these files. A file stands for a device that opens, a directory for a closed one."""
    return shop.in_private_mounts(f"mount -t tmpfs none /dev && touch /dev/null && {setup}")


CONTROL = "touch /dev/nvidiactl /dev/nvidia-uvm"


@pytest.mark.parametrize(
    "gpus, value, words",
    [
        ("touch /dev/nvidia3 && mkdir /dev/nvidia0", "3", "do not set CUDA_VISIBLE_DEVICES"),
        ("touch /dev/nvidia3 && mkdir /dev/nvidia0", "", "do not set CUDA_VISIBLE_DEVICES"),
        ("touch /dev/nvidia0 /dev/nvidia1", "2", "do not set CUDA_VISIBLE_DEVICES"),
        ("touch /dev/nvidia0 /dev/nvidia1", "", "ask the scheduler"),
        ("mkdir /dev/nvidia0", "", "ask the scheduler"),
    ],
)
def test_job_that_has_a_gpu_is_not_told_to_ask_for_one(shop, gpus, value, words):
    env = {"SLURM_JOB_ID": 7, "CUDA_VISIBLE_DEVICES": value, **with_driver(shop, status=100)}
    wrapper = with_devices(shop, f"{CONTROL} && {gpus}")
    report = shop.diagnose("devices-hidden", shop.loader(), *INIT, env=env, wrapper=wrapper)
    assert words in report.fix["summary"]


def test_service_and_its_private_dev_are_recorded(shop):
    cgroup = shop.write("cgroup", "0::/system.slice/serve.service\n")
    wrapper = with_devices(shop, f"mount --bind {cgroup} /proc/$$/cgroup")
    shop.trace(shop.loader(), *INIT, env=with_driver(shop, status=999), wrapper=wrapper)
    (saved,) = shop.traces.glob("*.snapshot")
    machine = json.loads(saved.read_text())["snapshot"]["stacks"][0]["machine"]
    assert (machine["service"], machine["has_private_dev"]) == ("serve.service", True)


@pytest.mark.parametrize(
    "error, fields, job, words",
    [
        (
            "No such file or directory",
            {"has_private_dev": True},
            {},
            "PrivateDevices=no in the unit",
        ),
        ("No such file or directory", {}, {}, "load the NVIDIA modules"),
        ("Operation not permitted", {}, {}, "DeviceAllow"),
        ("Operation not permitted", {}, {"SLURM_JOB_ID": "7"}, "scheduler"),
    ],
)
def test_advice_for_a_service_that_cannot_open_the_devices(shop, error, fields, job, words):
    machine = {"closed_devices": [f"/dev/nvidiactl: {error}"], "service": "a.service", **fields}
    report = report_on(shop, cu_init(999, machine=machine, variables=variables(**job)))
    assert report.codes == ["device-access"] and words in report.fix["summary"]


def test_linux_driver_under_wsl(shop):
    wsl = shop.in_private_mounts("mount -t tmpfs none /dev && touch /dev/dxg /dev/null")
    shop.diagnose(
        "wsl-linux-driver", shop.loader(), *INIT, env=with_driver(shop, status=100), wrapper=wsl
    )


@pytest.mark.parametrize("value", ["", "-1"])
def test_devices_hidden(shop, value):
    env = {"CUDA_VISIBLE_DEVICES": value, **with_driver(shop)}
    assert shop.fix("devices-hidden", shop.loader(), *INIT, env=env).fix["env"] == {
        "CUDA_VISIBLE_DEVICES": None
    }
    scheduled = shop.trace(shop.loader(), *INIT, env={"SLURM_JOB_ID": "7", **env})
    assert "scheduler" in scheduled.fix["summary"] and "env" not in scheduled.fix


def test_devices_hidden_by_the_program_itself(shop):
    code = "import ctypes, os; os.environ['CUDA_VISIBLE_DEVICES'] = ''; exit(ctypes.CDLL('libcuda.so.1').cuInit(0))"
    assert (
        "env"
        not in shop.diagnose("devices-hidden", "python3", "-c", code, env=with_driver(shop)).fix
    )


def test_fork_after_init(shop):
    code = """import ctypes, multiprocessing, sys
def work(): sys.exit(ctypes.CDLL('libcuda.so.1').cuInit(0))
if __name__ == '__main__':
    ctypes.CDLL('libcuda.so.1').cuInit(0)
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work)
    worker.start(), worker.join(), sys.exit(worker.exitcode)"""
    script, env = shop.write("train.py", code), with_driver(shop)
    shop.diagnose("fork-after-init", "python3", script, "fork", env=env)
    assert shop.trace("python3", script, "spawn", env=env).codes == []


@pytest.mark.parametrize(
    "targets, gpu, fits",
    [
        ("sm_80", 86, True),
        ("sm_86", 80, False),
        ("sm_80", 90, False),
        ("sm_70 compute_70", 120, True),
        ("compute_90", 89, False),
        ("sm_90a", 90, True),
        ("sm_100a compute_100a", 103, False),
        ("sm_100f", 103, True),
        ("compute_100f", 120, False),
    ],
)
def test_device_code_against_an_absent_gpu(shop, targets, gpu, fits):
    library = shop.library("kernels.so", source=doubles.device_code(*targets.split()))
    report = shop.report("check", "--gpu", f"sm_{gpu}", library)
    assert report["libraries"][0]["device_code"] == targets.split()
    assert (report.status, report.codes) == (0, [] if fits else ["no-kernel-image"])


@pytest.mark.parametrize(
    "source_files, codes",
    [([[0, 3]], []), ([[0, 6]], ["no-kernel-image"]), ([[0], [0, 6]], ["no-kernel-image"])],
    ids=["no kernel", "a kernel", "a kernel in the second"],
)
def test_file_without_a_kernel_fits_any_gpu(shop, source_files, codes):
    source = "".join(
        doubles.device_code("sm_52", payload=doubles.cubin(flags), name=f"code{number}")
        for number, flags in enumerate(source_files)
    )
    library = shop.library("libnppc.so.12", source=source)
    assert shop.report("check", "--gpu", "sm_90", library).codes == codes


def test_cufft_is_not_judged_by_its_fatbin(shop):
    library = shop.library("libcufft.so.12", source=doubles.device_code("sm_75"))
    assert shop.report("check", "--gpu", "sm_90", library)["findings"] == []


@pytest.mark.parametrize(
    "target, code", [("sm_80", "no-kernel-image"), ("compute_80", "ptx-too-new")]
)
def test_device_code_against_the_gpu_in_use(shop, target, code):
    source = doubles.device_code(target, isa=(8, 7)) + "int launch() { return 209; }"
    library, env = shop.library("kernels.so", source=source), with_driver(shop)
    assert shop.diagnose(code, shop.loader(), *INIT, library, "@launch", env=env).first[
        "culprit"
    ] == str(library)
    assert shop.trace(shop.loader(), *INIT, library, env=env)["verdict"] == "degraded"
    shop.library("kernels.so", source=doubles.device_code(target, "sm_90", isa=(8, 7)))
    assert shop.trace(shop.loader(), *INIT, library, env=env)["verdict"] == "ok"


def test_check_shows_the_machine(shop):
    shop.library("cuda-12.4/lib64/libcudart.so.12")
    done = shop.cudatrace("check", env={"CUDA_HOME": shop / "cuda-12.4", **with_driver(shop)})
    assert done.returncode == 0
    assert all(
        text in done.stdout for text in ("550.54.15", "Test GPU (sm_90)", str(shop / "cuda-12.4"))
    )


def test_compat_directory_behind_a_link(shop):
    compat = doubles.driver(shop, "cuda/compat", status=803)
    env = search_path(shop.link("current", compat.parent), doubles.driver(shop).parent)
    shop.fix("compat-mismatch", shop.loader(), *INIT, env=env)


def test_run_in_which_nccl_may_not_use_shared_memory(shop):
    text = (
        "NCCL error: unhandled system error\nLast error:\nError while creating shared memory segment "
        "/dev/shm/nccl-abc (size 100), error: Permission denied (13)"
    )
    command = "/usr/bin/python3", "-c", f"raise RuntimeError({text!r})"
    assert shop.diagnose("permission-denied", *command).codes == ["permission-denied"]
