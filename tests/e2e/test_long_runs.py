"""A trace that fills up, and a run that goes on for long."""

import json
from pathlib import Path

import pytest

from shadowing import Shadowing, newest_trace, report_on

ABSENT = "libcurand.so.77"
SMALL = {"CUDATRACE_MAX_BYTES": 60000}


def flood(shop, kind):
    """Arguments for the loader that would fill a small trace many times."""
    if kind == "failures":
        return [f"?libabsent{i}.so" for i in range(600)]
    content = shop.library("template.so", soname="").read_bytes()
    return [shop.write(f"jit/m{i}.so", content) for i in range(600)]


@pytest.mark.parametrize("kind", ["modules", "failures"])
@pytest.mark.parametrize("by_path", [False, True])
def test_cuda_fault_is_still_recorded_after_a_flood(shop, kind, by_path):
    needed = shop.library(f"gone/{ABSENT}")
    user = shop.library("app/ext.so", needs=[needed])
    needed.unlink()
    report = shop.trace(shop.loader(), *flood(shop, kind), user if by_path else ABSENT, env=SMALL)
    assert (report["verdict"], report.first["library"]) == ("failed", ABSENT)
    assert report.first["needed_by"] == str(user if by_path else shop.loader())
    assert "size cap" in report["limits"][0] and newest_trace(shop).stat().st_size < 60000


def test_other_fault_is_still_recorded_after_a_flood_of_successes(shop):
    report = shop.trace(shop.loader(), *flood(shop, "modules"), "libzz.so.1", env=SMALL)
    assert (report.codes, report.first["library"]) == (["not-installed"], "libzz.so.1")


@pytest.mark.parametrize("dies_before_main", [False, True])
def test_program_is_still_recorded_after_a_flood_of_commands(shop, dies_before_main):
    needs = [shop.library(f"gone/{ABSENT}")] if dies_before_main else []
    script = 'for i in $(seq 300); do /bin/true; done; "$@"; exit $?'
    report = shop.trace("sh", "-c", script, "sh", shop.loader(needs=needs), ABSENT, env=SMALL)
    assert (report["verdict"], report.first["library"]) == ("failed", ABSENT)


def test_healthy_run_that_lost_only_unimportant_records_is_ok(shop):
    report = shop.trace(shop.loader(), *flood(shop, "failures"), env=SMALL)
    assert (report["verdict"], report["summary"]) == ("ok", "no fault in what could be seen")


@pytest.mark.parametrize("last", [ABSENT, f"?{ABSENT}"])
@pytest.mark.parametrize("cap", [1, 100, 600])
def test_full_trace_is_never_ok(shop, cap, last):
    assert shop.trace(shop.loader(), last, env={"CUDATRACE_MAX_BYTES": cap})["verdict"] != "ok"
    done = shop.preloaded(shop.loader(), last, env={"CUDATRACE_MAX_BYTES": cap})
    assert "verdict: ok" not in done.stderr and "full" in done.stderr


def test_failure_that_may_have_been_dropped_is_never_ok(shop):
    command = shop.loader(), *flood(shop, "failures"), "libzz.so.1"
    assert "not-recorded" in shop.trace(*command, env=SMALL).codes


def test_crash_after_many_modules_is_not_blamed_on_the_last(shop):
    crasher = shop.library("jit/last.so", source="int crash() { return *(volatile int *)0; }")
    report = shop.trace(shop.loader(), *flood(shop, "modules"), crasher, "@crash")
    assert (report.status, report.codes) == (-11, [])
    assert {f"m{i}.so" for i in range(600)} <= {Path(r["path"]).name for r in report["libraries"]}


def test_crash_inside_the_last_of_many_modules_is_found(shop):
    source = "__attribute__((constructor)) int crash() { return *(volatile int *)0; }"
    crasher = shop.library("jit/last.so", source=source)
    report = shop.trace(shop.loader(), *flood(shop, "modules"), crasher)
    assert (report.codes, report.first["culprit"]) == (["crash"], str(crasher))


def after_many_commands(*command):
    """Runs the command after many others and an invalid record, which fails any reader of it."""
    script = """for i in $(seq 300); do /bin/true; done
        for trace in traces/*.jsonl; do echo '{"v":2}' >>$trace; done; "$@"; true"""
    return "sh", "-c", script, "sh", *command


def test_report_late_in_a_run_reads_only_its_own_part(shop):
    fault = Shadowing(shop)
    stderr = shop.preloaded(*after_many_commands(*fault.command), env=fault.broken).stderr
    assert stderr.count("error[shadowed-library]") == 1


def test_late_child_leaves_the_report_to_its_parent(shop):
    fault = Shadowing(shop)
    parent = f"""import ctypes, subprocess, sys
ctypes.CDLL('{fault.old}')
for _ in range(300): subprocess.call('/bin/true')
subprocess.call(sys.argv[1:])"""
    done = shop.preloaded("/usr/bin/python3", "-Sc", parent, *fault.command, env=fault.broken)
    assert done.stderr.count("verdict:") == 1


def test_late_rank_still_saves_the_snapshot(shop):
    fault = Shadowing(shop)
    script = 'for i in $(seq 300); do /bin/true; done; RANK=0 "$@"; true'
    shop.preloaded("sh", "-c", script, "sh", *fault.command, env=fault.broken)
    fault.old.unlink()
    assert json.loads(next(shop.traces.glob("*.snapshot")).read_text())["snapshot"]["stacks"]


@pytest.mark.parametrize("log", ["off", "live"])
def test_runs_without_a_report_prune_too(shop, log):
    command = shop.loader(), "libm.so.6"
    for _ in range(75):
        done = shop.preloaded(*command, env={"CUDATRACE_LOG": log})
        assert (done.returncode, done.stderr) == (0, "")
    assert 50 <= len(list(shop.traces.glob("*.jsonl"))) <= 61
    assert report_on(shop)["verdict"] == "ok"


def test_traces_that_must_stay_are_not_pruned_at_every_exit(shop):
    for number in range(70):
        shop.write(shop.traces / f"{number}-1.far.jsonl", "{}\n")
    times = []
    for _ in range(3):
        shop.preloaded(shop.loader())
        times.append((shop.traces / ".cudatrace-kept").stat().st_mtime_ns)
    assert len(set(times)) == 1 and len(list(shop.traces.glob("*.far.jsonl"))) == 70


@pytest.mark.parametrize("ending", ["", "os._exit(0)", "os.kill(os.getpid(), 9)"])
def test_each_of_many_modules_is_recorded_once_beside_a_fork(shop, ending):
    modules = list(map(str, flood(shop, "modules")))
    code = f"""import ctypes, os, sys
for path in sys.argv[1:301]: ctypes.CDLL(path)
if not os.fork():
    for path in sys.argv[301:401]: ctypes.CDLL(path)
    os._exit(0)
os.wait()
for path in sys.argv[401:]: ctypes.CDLL(path)
{ending}"""
    shop.preloaded("/usr/bin/python3", "-c", code, *modules)
    shop.report("report", newest_trace(shop))
    loads = [r["name"] for r in shop.records() if r["e"] == "dlopen" and "/jit/" in r["name"]]
    assert sorted(loads) == sorted(modules)
    assert not list(Path("/dev/shm").glob(f"cudatrace-*/{newest_trace(shop).name}*"))
