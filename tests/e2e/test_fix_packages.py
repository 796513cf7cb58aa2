"""fix --packages, with the real pip and an index of tiny wheels."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from doubles_for_clones import clones
from fingerprint import fingerprint
from shadowing import bundle
from wheel_index import publish
from workshop import CUDATRACE

LINKER = "nvidia/nvjitlink/lib/libnvJitLink.so.12"
OPEN = "import ctypes, os; ctypes.CDLL(os.path.dirname(__file__) + '/{}', os.RTLD_NOW | os.RTLD_GLOBAL)\n"


@pytest.fixture
def broken(shop, empty_venv):
    """torch fails on an old nvJitLink, which hides that torchvision is for another torch."""
    prefix = shop / "my env"
    shutil.copytree(empty_venv, prefix, symlinks=True)
    for version, has in (("12.1.105", []), ("12.4.127", ["__nvJitLinkComplete_12_4"])):
        linker = shop.library("built/libnvJitLink.so.12", has)
        publish(shop, f"nvidia-nvjitlink-cu12 {version}", {LINKER: linker.read_bytes()})
    core = shop.library(
        "built/libc10.so",
        ["_ZN3c103newEv"],
        has,
        needs=[linker],
        rpath="$ORIGIN/../nvidia/nvjitlink/lib",
    )
    files = {
        "torch/libc10.so": core.read_bytes(),
        "torch/__init__.py": OPEN.format("libc10.so"),
        "torch/version.py": "\ncuda = '12.4'",
    }
    publish(shop, "torch 2.6.0", files, "nvidia-nvjitlink-cu12==12.4.127")
    for version, torch, call in (("0.20.1", "2.5.1", "old"), ("0.21.0", "2.6.0", "new")):
        module = shop.library("built/_C.so", calls=[f"_ZN3c103{call}Ev"], needs=[core])
        files = {
            "torchvision/_C.so": module.read_bytes(),
            "torchvision/__init__.py": "import torch\n" + OPEN.format("_C.so"),
        }
        publish(shop, f"torchvision {version}", files, f"torch=={torch}")
    shop.environment |= {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": shop / "index",
        "CUDATRACE_LOG": "off",
    }
    wanted = "torch", "torchvision==0.20.1", "nvidia-nvjitlink-cu12==12.1.105"
    assert (
        shop.run(prefix / "bin/python", "-m", "pip", "install", "--no-deps", *wanted).returncode
        == 0
    )
    return prefix


def fix(shop, prefix, *command, **options):
    before = fingerprint(prefix)
    report = shop.report("fix", "--packages", "--", *command, **options)
    assert fingerprint(prefix) == before and not clones(shop)
    return report


def importing(prefix, then="pass"):
    return prefix / "bin/python", "-c", f"import torch, torchvision; {then}"


def test_two_faults_and_a_variable(shop, broken):
    helper = shop.library("cuda/lib64/libnppc.so.77")
    command = importing(broken, f"import ctypes; ctypes.CDLL('{helper.name}'); print('trained')")
    env = {"CUDA_HOME": shop / "cuda"}
    report = fix(shop, broken, *command, env=env)
    assert (report.status, report.stdout, report.fix["proof"]) == (0, "trained\n", "rerun")
    assert report.stderr.index("will download") < report.stderr.index("Traceback")
    assert "Successfully installed torchvision-0.21.0" in report.stderr
    assert ".cudatrace-clone" not in str(report) and report.fix["command"] in report.stderr
    assert shop.report("report").codes == ["version-conflict"]
    assert shop.paste(report.fix, *command, env=env).stdout.endswith("trained\n")


def test_environment_that_is_reached_by_path_and_through_links(shop, broken):
    site = next(broken.glob("lib/*/site-packages"))
    (site / "torchvision").rename(shop / "scratch")
    (site / "torchvision").symlink_to(shop / "scratch")
    before = fingerprint(shop / "scratch")
    env = {"PATH": f"{broken}/bin:/usr/bin:/bin"}
    assert fix(shop, broken, "sh", "-c", "python -c 'import torchvision'", env=env).status == 0
    assert fingerprint(shop / "scratch") == before


@pytest.mark.parametrize("setting", ["prefix = {}", "target = {}/lib", "user = true"])
def test_pip_that_is_set_to_install_elsewhere_is_not_run(shop, broken, setting):
    shop.write(broken / "pip.conf", f"[install]\n{setting.format(broken)}\n")
    report = fix(shop, broken, *importing(broken))
    assert report.status == 1 and "set to install elsewhere" in report.stderr


def test_pip_that_is_set_to_the_real_python_uninstalls_nothing(shop, broken):
    publish(shop, "nvidia-nvjitlink-cu11 1.0", {LINKER: b"another file"})
    python = broken / "bin/python"
    assert shop.run(python, "-m", "pip", "install", "nvidia-nvjitlink-cu11").returncode == 0
    report = fix(shop, broken, *importing(broken), env={"PIP_PYTHON": python})
    assert "uninstall" in report.fix["command"] and "set to install elsewhere" in report.stderr


def test_editable_install_inside_the_venv(shop, broken):
    shop.write(broken / "src/mine/mine.py", "")
    shop.write(next(broken.glob("lib/*/site-packages")) / "mine.pth", f"{broken}/src/mine")
    report = fix(shop, broken, *importing(broken, "import mine"))
    assert report.status == 0 and "--only-binary" in report.fix["command"]


def test_no_network(shop, broken):
    report = fix(shop, broken, *importing(broken), env={"PIP_FIND_LINKS": shop / "nowhere"})
    assert (report.status, report.codes, report.fix["proof"]) == (1, ["version-conflict"], "none")
    assert "not proved, because the installer failed" in report.stderr


@pytest.mark.parametrize(("room", "status"), [("nr_inodes=60", 1), ("size=40m", 0)])
def test_other_file_system_which_may_be_full(shop, broken, room, status):
    """The environment's own directory is read-only, so the clone goes among the traces."""
    shared = shop / "shared"
    shared.mkdir()
    prefix = broken.rename(shared / "env")
    mounts = shop.in_private_mounts(
        f"mkdir traces && mount -t tmpfs -o {room},mode=700 none traces && mount --bind -o ro shared shared"
    )
    listing = "sh", "-c", '"$@"; status=$?; ls -A traces; exit $status', "sh"
    report = fix(shop, prefix, *importing(prefix), wrapper=[*mounts, *listing])
    assert (report.status, "No space left" in report.stderr) == (status, bool(status))
    assert ".jsonl" in report.stdout and "clone" not in report.stdout


def test_package_that_does_not_help_is_not_called_a_success(shop, broken):
    (shop / "index/nvidia_nvjitlink_cu12-12.4.127-py3-none-any.whl").unlink()
    publish(
        shop,
        "nvidia-nvjitlink-cu12 12.4.127",
        {LINKER: next(broken.glob(f"lib/*/*/{LINKER}")).read_bytes()},
    )
    report = fix(shop, broken, *importing(broken))
    assert report.status == 1 and "succeeded" not in report.stderr


def test_command_that_escapes_the_clone_proves_nothing(shop, broken):
    script = shop.write("job.sh", f"'{broken}/bin/python' -c 'import torch'")
    report = fix(shop, broken, "sh", script)
    assert report.status == 1 and "chose the real environment" in report.stderr


def test_nothing_is_installed_without_the_flag_or_from_a_bundle(shop, broken):
    for options in ((), ("--packages", "--dry-run")):
        done = shop.cudatrace("fix", *options, "--", *importing(broken))
        assert done.returncode == 1 and "trying in the clone" not in done.stderr
        assert ("fix --packages would try" in done.stderr) == (not options)
    done = shop.cudatrace("fix", "--packages", "--", bundle(shop))
    assert "cannot run" in done.stderr and "trying in the clone" not in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("victim", ["installer", "program"])
def test_signal_leaves_no_clone_behind(shop, broken, number, victim):
    hang = f"import sys, time; '.cudatrace-clone' in sys.prefix and (open('{shop / 'hung'}', 'w'), time.sleep(600))\n"
    with next(
        broken.glob(f"lib/*/*/{'pip' if victim == 'installer' else 'torch'}/__init__.py")
    ).open("a") as module:
        module.write(hang)
    before = fingerprint(broken)
    process = subprocess.Popen(
        [CUDATRACE, "fix", "--packages", "--", *importing(broken)],
        env=shop.environment,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    deadline = time.monotonic() + 300
    while not (shop / "hung").exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert clones(shop)
    os.killpg(process.pid, number)
    assert process.wait(120) != 0
    while number == signal.SIGKILL and clones(shop) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not clones(shop) and fingerprint(broken) == before


@pytest.mark.parametrize("name", ["settings.json", "libbig.so", "linked.json"])
def test_program_writes_only_to_the_clones_files(shop, broken, name):
    site = next(broken.glob("lib/*/site-packages"))
    shop.write(site / "settings.json", "mine"), shop.write(site / "libbig.so", "x" * (3 << 20))
    shop.link(site / "linked.json", shop.write("cache/linked.json", "mine"))
    writing = f"import os, site; p = site.getsitepackages()[0] + '/{name}'; open(p, 'w').write('trial'); os.chmod(p, 0)"
    report = fix(shop, broken, *importing(broken, writing))
    assert report.status == 0 and "is as it was" in " ".join(report.stderr.split())
    assert (shop / "cache/linked.json").read_text() == "mine"


def test_change_to_the_real_environment_is_reported(shop, broken):
    script = shop.write("train.py", f"import torch, torchvision; open('{broken}/etc', 'w')")
    done = shop.cudatrace("fix", "--packages", "--", broken / "bin/python", script)
    message = " ".join(done.stderr.split())
    assert f"has changed {broken}/etc" in message and "as it was" not in message


def test_printed_command_changes_nothing_unless_its_downloads_succeed(shop, broken):
    publish(shop, "nvidia-nvjitlink-cu11 1.0", {LINKER: b"another file"})
    python = broken / "bin/python"
    assert shop.run(python, "-m", "pip", "install", "nvidia-nvjitlink-cu11").returncode == 0
    command = shop.trace(*importing(broken)).fix["command"]
    assert "uninstall" in command
    before = fingerprint(broken)
    env = {"TMPDIR": shop.write("temporary/x", "").parent, "PYTHONDONTWRITEBYTECODE": 1}
    assert shop.run("sh", "-c", command, env={**env, "PIP_FIND_LINKS": "/absent"}).returncode
    assert fingerprint(broken) == before
    assert shop.run("sh", "-c", command, env=env).returncode == 0
    assert shop.run(python, "-c", "import torch").returncode == 0
    assert os.listdir(shop / "temporary") == ["x"]
