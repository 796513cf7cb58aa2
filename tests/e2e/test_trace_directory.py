"""The directory of traces: which run is the latest, what is pruned, and traces that are not whole."""

import contextlib
import json
import os
import subprocess
import time
from pathlib import Path

import pytest

from shadowing import Shadowing, newest_trace, on_host, report_on
from workshop import BUILD, SHIM, require

DAY = 24 * 3600
WAITER = r"""
#include <dlfcn.h>
#include <unistd.h>
int main(int count, char **names) {
    for (int i = 1; i < count; i++) {
        char byte;
        dlopen(names[i], RTLD_NOW);
        write(1, "\n", 1);
        read(0, &byte, 1);
    }
}
"""


@contextlib.contextmanager
def running(shop, *libraries):
    """Starts a program that has loaded the first library. Yields a function to load the next."""
    with subprocess.Popen(
        [shop.program("bin/waiter", WAITER), *libraries],
        env={**shop.environment, "LD_PRELOAD": str(SHIM), "CUDATRACE_LOG": "off"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        bufsize=0,
    ) as process:
        process.stdout.readline()
        yield lambda: (process.stdin.write(b"\n"), process.stdout.readline())


def copies(shop, trace, count, first, host=None, age=0):
    """Writes copies of the trace, whose start times count up from `first`."""
    own_host = trace.name.split(".", 1)[1].removesuffix(".jsonl")
    text = trace.read_text().replace(f'"host":"{own_host}"', f'"host":"{host or own_host}"')
    paths = [
        shop.write(shop.traces / f"{first + number}-1.{host or own_host}.jsonl", text)
        for number in range(count)
    ]
    for path in paths:
        os.utime(path, (time.time() - age,) * 2)
    return paths


def start_of(trace):
    return int(trace.name.split("-")[0])


def test_latest_is_the_last_run_with_something_to_report(shop):
    fault = Shadowing(shop)
    assert "there is no trace" in shop.cudatrace("report").stderr
    shop.trace(*fault.command)
    shop.preloaded(*fault.command, env=fault.broken)
    shop.preloaded(shop.loader())
    shop.trace("true")
    assert report_on(shop).codes == ["shadowed-library"]
    shop.trace(*fault.command)
    assert report_on(shop)["verdict"] == "ok"


def test_saved_snapshot_outlives_the_files(shop):
    fault = Shadowing(shop)
    before = shop.trace(*fault.command, env=fault.broken)
    fault.old.unlink()
    assert report_on(shop)["findings"] == before["findings"]


def test_running_trace_is_read_anew_each_time(shop):
    first, second = shop.library("libcudart.so.12"), shop.library("libcublas.so.12")
    with running(shop, first, second) as load_next:
        text = shop.cudatrace("report").stdout
        assert "is still running" in text and first.name in text and second.name not in text
        load_next()
        assert second.name in shop.cudatrace("report").stdout
    assert "exited with status 0" in shop.cudatrace("report").stdout


def test_pruning_takes_runs_without_cuda_first_and_never_a_live_one(shop):
    fault = Shadowing(shop)
    with running(shop, fault.user):
        live = newest_trace(shop)
        os.utime(live, (time.time() - 200 * DAY,) * 2)
        shop.trace(*fault.command, env=fault.broken)
        failed = newest_trace(shop)
        shop.trace("true")
        quiet = copies(shop, newest_trace(shop), 80, start_of(failed) + 1)
        shop.trace("true")
        assert live.exists() and failed.exists() and not quiet[0].exists() and quiet[-1].exists()
        later = copies(shop, failed, 80, start_of(failed) + 100)
        shop.trace("true")
        assert live.exists() and later[-1].exists()
        assert not list(shop.traces.glob(f"{failed.name}*"))
        assert len(list(shop.traces.glob("*.jsonl"))) <= 52


def test_pruning_spares_what_may_still_run_on_another_host(shop):
    fault = Shadowing(shop)
    with running(shop, fault.user):
        trace = newest_trace(shop)
        (unfinished,) = copies(shop, trace, 1, start_of(trace) - 3, "far", age=20 * DAY)
    (finished,) = copies(shop, trace, 1, start_of(trace) - 2, "far", age=20 * DAY)
    (recent,) = copies(shop, trace, 1, start_of(trace) - 1, "far", age=DAY)
    copies(shop, trace, 80, start_of(trace) + 1)
    shop.trace("true")
    assert (unfinished.exists(), finished.exists(), recent.exists()) == (True, False, True)


def test_trace_cut_in_mid_line_keeps_its_findings(shop):
    fault = Shadowing(shop)
    shop.preloaded(*fault.command, env={**fault.broken, "CUDATRACE_LOG": "off"})
    trace = newest_trace(shop)
    trace.write_bytes(trace.read_bytes()[:-9])
    report = report_on(shop)
    assert report.codes == ["shadowed-library"]
    assert any("cut-off" in limit for limit in report["limits"])


def test_foreign_trace_without_a_snapshot_is_explained_from_itself(shop):
    fault = Shadowing(shop)
    command = [*on_host("far"), "env", f"LD_PRELOAD={SHIM}", *fault.command]
    shop.run(*command, env={**fault.broken, "CUDATRACE_LOG": "off"})
    report = report_on(shop)
    assert report["verdict"] == "failed" and report.first["symbol"].startswith("__nvJitLink")
    assert str(fault.new) not in json.dumps(report)
    assert any("another host" in limit for limit in report["limits"])
    assert not list(shop.traces.glob("*.snapshot"))
    shop.cudatrace("report", wrapper=on_host("far"))
    assert report_on(shop).first["culprit"] == str(fault.old)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_another_users_traces_are_read_only_when_named(shop):
    fault = Shadowing(shop)
    shop.trace(*fault.command, env=fault.broken)
    for path in shop.traces.iterdir():
        os.chown(path, 12345, 12345)
    assert shop.cudatrace("report").returncode == 2
    assert shop.cudatrace("report", shop.traces).returncode == 2
    assert report_on(shop, *shop.traces.iterdir()).codes == ["shadowed-library"]


@pytest.mark.parametrize("parent_uses_cuda", [False, True])
def test_only_the_outermost_process_with_something_to_report_does(shop, parent_uses_cuda):
    fault = Shadowing(shop)
    parent = f"import ctypes, subprocess, sys\nif {parent_uses_cuda}: ctypes.CDLL('{fault.old}')\n"
    parent += "sys.exit(subprocess.call(sys.argv[1:]))"
    command = ["sh", "-c", '"$@"; true', "sh", "/usr/bin/python3", "-Sc", parent, *fault.command]
    stderr = shop.preloaded(*command, env=fault.broken).stderr
    assert stderr.count("verdict:") == stderr.count("error[shadowed-library]") == 1
    saved = json.loads(next(shop.traces.glob("*.snapshot")).read_text())["snapshot"]
    assert ("python" in saved["stacks"][0]["program"]) == parent_uses_cuda


def test_ignored_failure_of_a_backend_makes_a_run_worth_reporting(shop):
    fault = Shadowing(shop)
    shop.trace(*fault.command)
    needed = shop.library("app/libcufft.so.77")
    backend = shop.library("app/backend.so", calls=["gone"], needs=[needed], runpath="$ORIGIN")
    source = f'#include <dlfcn.h>\nint main() {{ dlopen("{backend}", RTLD_NOW); }}'
    assert (
        shop.trace(shop.program("soft", source))["verdict"]
        == report_on(shop)["verdict"]
        == "degraded"
    )


def test_foreign_trace_names_no_program_from_this_machine(shop):
    """Without a start record, the program is looked up by following "#!" lines."""
    script = shop.write("tool", "#!/usr/bin/env sh\n")
    common = {"v": 1, "pid": 5, "host": "far"}
    records = [
        {**common, "e": "exec", "image": 1, "owner": 4, "file": str(script)},
        {**common, "e": "spawn", "image": 2, "owner": 5, "file": "nvcc", "errno": 2},
    ]
    text = "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)
    report = report_on(shop, shop.write("1-5.far.jsonl", text))
    assert report["requests"][0]["name"] == "nvcc" and "/env" not in " ".join(report["context"])


def test_pruning_removes_only_our_own_traces(shop):
    shop.trace("false")
    trace = newest_trace(shop)
    host = trace.name.split(".", 1)[1]
    theirs = {
        "2026-01-01_lr0.001.jsonl": '{"loss":0.1}\n',
        f"{10**18}-7.{host}": '{"v":1,"loss":0.1}\n',
        "2026-01-02.good.jsonl": trace.read_text(),
        f"{10**18}-8.{host}".replace(".jsonl", ".keep.jsonl"): trace.read_text(),
        ".kept": "mine",
    }
    for name, content in theirs.items():
        os.utime(shop.write(shop.traces / name, content), (time.time() - 400 * DAY,) * 2)
    ours = copies(shop, trace, 70, start_of(trace) - 100)
    shop.trace("false")
    assert not ours[0].exists()
    assert {name: (shop.traces / name).read_text() for name in theirs} == theirs


@pytest.mark.skipif(BUILD.is_relative_to("/tmp"), reason="the test hides /tmp, where this build is")
def test_report_finds_the_trace_that_went_to_the_fallback_directory(shop):
    private = shop.in_private_mounts(f"cd {BUILD} && mount -t tmpfs none /tmp")
    script = "./cudatrace run -- false 2>&1 | head -1; ./cudatrace report"
    done = shop.run(*private, "sh", "-c", script, env={"CUDATRACE_DIR": "/dev/null/traces"})
    assert (
        "the trace goes to /tmp/cudatrace-" in done.stdout and "exited with status 1" in done.stdout
    )


@pytest.fixture
def mapped(shop):
    """A directory in which every file belongs to another user, as under NFS's all_squash."""
    require("bindfs")
    directory = shop / "mapped"
    directory.mkdir()
    if shop.run("bindfs", "--force-user=4242", "--perms=a+rwX", directory, directory).returncode:
        pytest.skip("this user may not mount with FUSE")
    yield directory
    shop.run("fusermount", "-u", directory)


def test_file_system_that_maps_owners(shop, mapped):
    command, env = (shop.loader(), "libcutensor.so.77"), {"CUDATRACE_DIR": mapped}
    report = shop.trace("sh", "-c", 'echo "$CUDATRACE_RUN"; exec "$@"', "sh", *command, env=env)
    fallback = Path(f"/tmp/cudatrace-{os.geteuid()}")
    for path in fallback.glob(report.stdout.split(",")[0] + ".*"):
        path.unlink()
    assert report.codes == ["not-installed"] and not list(mapped.iterdir())
    assert f"gives your files another owner, so the trace goes to {fallback}" in report.stderr
    assert "does not give your files another owner" in shop.preloaded(*command, env=env).stderr
