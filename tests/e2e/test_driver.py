"""The driver's and the GPU's faults, against test drivers."""

import pytest

import doubles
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
    assert shop.trace("python3", script, "spawn", env=env)["findings"] == []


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
