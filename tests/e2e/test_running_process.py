"""report, bundle and verify of a process that was never traced."""

import os
import shutil
import subprocess
import time

import pytest

import doubles
from frameworks import Frameworks
from running import python_with, running
from shadowing import Shadowing, bundle, report_on
from workshop import search_path

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="it takes root to become another user")


@pytest.fixture
def gpu(shop):
    return search_path(doubles.driver(shop).parent)


def test_mapped_libraries_with_versions_and_owners(shop, gpu):
    site = Frameworks(shop)
    site.with_torch(needs=[site.cudnn("9.1.0.70")])
    with running(
        shop, *python_with(then="import torch", python=site.python), "hush", env=gpu
    ) as pid:
        report = shop.report("report", "--pid", pid)
        sent = bundle(shop, "--pid", pid)
    assert (report.status, report["verdict"]) == (0, "ok"), report["findings"]
    cudnn = report.library("libcudnn.so.9")
    assert (cudnn["version"], cudnn["package"]) == ("9.1.0.70", "nvidia-cudnn-cu12 9.1.0.70")
    assert "libcuda.so.1" not in [library["soname"] for library in report["libraries"]]
    assert report["environment"]["prefix"] == str(site.prefix)
    assert report["limits"][0].startswith("without a trace") and "hush" not in sent.read_text()
    assert report_on(shop, sent).library("libcudnn.so.9")["version"] == "9.1.0.70"


@pytest.mark.parametrize("code", ["no-driver", "stub-driver", "driver-too-old", "devices-hidden"])
def test_why_it_is_not_on_the_gpu(shop, code):
    runtime = doubles.runtime(shop, level=13000 if code == "driver-too-old" else 12040)
    driver = doubles.driver(shop, status=100 * (code == "devices-hidden")).parent
    env = {
        "no-driver": {},
        "stub-driver": search_path(doubles.stub(shop).parent, driver),
        "driver-too-old": search_path(driver),
        "devices-hidden": {**search_path(driver), "CUDA_VISIBLE_DEVICES": ""},
    }[code]
    if code == "no-driver" and "libcuda.so.1" in shop.run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("this machine has a driver")
    with running(shop, *python_with(runtime), env=env) as pid:
        report = shop.report("report", "--pid", pid)
    assert (report["verdict"], report.codes) == ("degraded", [code])


def test_mix_of_releases(shop, gpu):
    for directory, version in (("old", "9.1.0"), ("new", "9.5.1")):
        for name in ("cudnn", "cudnn_ops"):
            shop.library(f"{directory}/lib{name}.so.{version}", soname=f"lib{name}.so.9")
    files = shop / "old/libcudnn.so.9.1.0", shop / "new/libcudnn_ops.so.9.5.1"
    with running(shop, *python_with(*files), env=gpu) as pid:
        assert shop.report("report", "--pid", pid).codes == ["mixed-family"]


@pytest.mark.parametrize("change", ["replaced", "deleted", "written to"])
def test_file_that_changed_since(shop, gpu, change):
    fault = Shadowing(shop)
    time.sleep(0.05)
    with running(shop, *python_with(fault.user), env=gpu) as pid:
        assert shop.report("report", "--pid", pid).codes == []
        time.sleep(0.05)
        if change == "replaced":
            fault.old.replace(fault.new)
        elif change == "deleted":
            fault.new.unlink()
        elif shop.run("stat", "-c%W", fault.new).stdout.strip() == "0":
            pytest.skip("this file system keeps no time of birth")
        else:
            with fault.new.open("ab") as file:
                file.write(b"more")
        report = shop.report("report", "--pid", pid)
    assert (report.codes, report.first["culprit"]) == (["files-replaced"], str(fault.new))
    assert f"libnvJitLink.so.12 was {change} after" in report.first["summary"]


def test_library_installed_after_the_start_is_no_change(shop, gpu):
    fault = Shadowing(shop)
    install = "import shutil, time; time.sleep(0.1); shutil.copytree('app', 'late')"
    then = f"{install}; ctypes.CDLL('late/{fault.user.name}')"
    with running(shop, *python_with(then=then), env=gpu) as pid:
        assert shop.report("report", "--pid", pid).codes == []


def test_server_that_changed_its_process_title(shop):
    site = Frameworks(shop)
    site.with_torch(needs=[doubles.runtime(shop)])
    title = """fields = open('/proc/self/stat').read().split()
start, end = int(fields[47]), int(fields[50])
ctypes.memset(start, 0, end - start), ctypes.memmove(start, b'VLLM::EngineCore', 16)"""
    with running(shop, *python_with(then=f"import torch\n{title}", python=site.python)) as pid:
        report = shop.report("report", "--pid", pid)
    assert report["environment"]["prefix"] == str(site.prefix) and report.codes == []
    assert "written over its environment" in report["limits"][-1]


def test_children_are_read_too(shop):
    env = search_path(doubles.stub(shop).parent)
    then = """ready, tell = os.pipe()
for _ in range(3):
    if not os.fork():
        ctypes.CDLL('libcuda.so.1'), os.write(tell, b'.'), sys.stdin.read(), os._exit(0)
    os.read(ready, 1)"""
    with running(shop, *python_with(then=then), env=env) as pid:
        report = shop.report("report", "--pid", pid)
        text = shop.cudatrace("report", "--pid", pid).stdout
    assert report.codes == ["stub-driver"] and text.count("\n  child ") == 1
    assert len(report["processes"]) == 4 and report["processes"][0]["pid"] == pid


def test_process_in_other_mounts_is_read_through_its_root(shop):
    inside = doubles.driver(shop, "inside", version="570.26", level=12080).parent
    doubles.runtime(shop, "inside")
    outside = doubles.stub(shop, "mounted").parent
    mounts = shop.in_private_mounts(f"mount --bind {inside} {outside}")
    command = python_with("libcudart.so.12", "libcuda.so.1")
    with running(shop, *mounts, *command, env=search_path(outside)) as pid:
        report = shop.report("report", "--pid", pid)
        verified = shop.report("verify", "--pid", pid)
    driver = report.library("libcuda.so.1")
    assert (driver["path"], driver["version"]) == (str(outside / "libcuda.so.1"), "570.26")
    assert report.codes == [] and verified.status == 0, verified["verification"]
    assert ("kernel", "passed") in [(s["step"], s["status"]) for s in verified["verification"]]


@needs_root
def test_code_of_another_user_runs_only_on_request_and_as_that_user(shop):
    place = type(shop)(subprocess.check_output(["mktemp", "-d"], text=True).strip())
    try:
        place.root.chmod(0o777)
        source = f"""__attribute__((constructor)) void mark(void) {{
            creat("{place.root}/ran", 0600); }} int cuInit() {{ return ioctl(-1) ? 100 : 0; }}"""
        driver = place.library("libcuda.so.1", source=source)
        nobody = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
        with running(place, *nobody, *python_with(driver), env=search_path(place.root)) as pid:
            (place / "ran").unlink()
            assert shop.report("report", "--pid", pid).library("libcuda.so.1")
            assert not (place / "ran").exists()
            shop.report("verify", "--pid", pid)
            assert (place / "ran").stat().st_uid == 65534
    finally:
        shutil.rmtree(place.root)


@needs_root
def test_process_that_may_not_be_read(shop):
    nobody = "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"
    with running(shop, *nobody, "sh", "-c", "echo $$; cat") as pid:
        done = shop.cudatrace("report", "--pid", pid, wrapper=["setpriv", "--bounding-set=-all"])
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("\n") == 1 and "no permission to read" in done.stderr


@pytest.mark.parametrize("command", ["report", "bundle", "verify"])
def test_process_that_is_gone(shop, command):
    with subprocess.Popen(["true"]) as zombie:
        os.waitid(os.P_PID, zombie.pid, os.WEXITED | os.WNOWAIT)
        runs = [shop.cudatrace(command, "--pid", zombie.pid)]
    runs.append(shop.cudatrace(command, "--pid", zombie.pid))
    for done in runs:
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "has ended" in done.stderr
    assert "number of one process" in shop.cudatrace(command, "--pid", "12 13").stderr
