"""A job's report names the rank that differs, whichever launcher started it and wherever."""

import json
import re
import shutil

import pytest

import doubles
from jobs import PRELOAD, RUN, large_job, slurm_rank
from shadowing import Shadowing, bundle, newest_trace, on_host, report_on

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--host", "localhost:4", "-n", "4"]
ONE_SCREEN = 40


def groups(report):
    return [(group["ranks"], group["codes"]) for group in report["groups"]]


def assert_names_rank(report, odd, count):
    assert [(f["code"], f["ranks"]) for f in report["findings"]] == [("shadowed-library", [odd])]
    others = [rank for rank in range(count) if rank != odd]
    assert groups(report) == [(others, []), ([odd], ["shadowed-library"])]


@pytest.mark.parametrize("tracer", [PRELOAD, RUN], ids=["preload", "run"])
@pytest.mark.parametrize("place", ["around", "inside"])
def test_open_mpi(shop, tracer, place):
    if not shutil.which("mpirun") or "Open MPI" not in shop.run("mpirun", "--version").stdout:
        pytest.skip("Open MPI is not installed")
    fault = Shadowing(shop)
    # The odd rank waits for the rest, which mpirun would otherwise stop before they began.
    script = f"""if [ $OMPI_COMM_WORLD_RANK = 2 ]; then
        until [ -e done0 -a -e done1 -a -e done3 ]; do sleep 0.02; done
        export LD_LIBRARY_PATH={fault.old.parent}
    fi
    "$@" && : > done$OMPI_COMM_WORLD_RANK"""
    launcher = [*MPIRUN, "--mca", "odls_base_sigkill_timeout", "0", "sh", "-c", script, "sh"]
    words = [*tracer, *launcher] if place == "around" else [*launcher, *tracer]
    done = shop.run(*words, *fault.command)
    assert done.returncode != 0
    # mpirun gives its ranks other descriptors, where the shim never prints.
    if (tracer, place) != (PRELOAD, "around"):
        assert re.search(r"where +rank 2 on ", done.stderr), done.stderr
    assert_names_rank(report_on(shop), 2, 4)


def test_each_host_collects_its_own_facts(shop):
    fault = Shadowing(shop)
    slurm_rank(shop, fault, 0, odd=True, job=40, host="node9")
    for rank in range(4):
        slurm_rank(shop, fault, rank, odd=rank == 3)
    for directory in ["app", "old"]:
        shutil.rmtree(shop / directory)
    assert_names_rank(report_on(shop), 3, 4)
    text = shop.cudatrace("report").stdout
    assert "ranks 0-2 on 2 hosts: ok\n" in text
    assert "rank 3 on node1: shadowed-library  <- the odd one out\n" in text
    assert f"\n    finds {fault.old}\n" in text
    assert "rank 3 on node1" in shop.cudatrace("report", "--format", "html").stdout
    sent = bundle(shop)
    assert_names_rank(report_on(shop, sent), 3, 4)
    assert not re.search(r"node\d", sent.read_text())


def test_two_jobs_with_one_rendezvous_id_stay_two(shop):
    fault, rendezvous = Shadowing(shop), {"TORCHELASTIC_RUN_ID": "42"}
    slurm_rank(shop, fault, 5, odd=True, job=40, env=rendezvous)
    for rank in range(4):
        slurm_rank(shop, fault, rank, odd=rank == 3, env=rendezvous)
    assert_names_rank(report_on(shop), 3, 4)


def torchrun(shop, fault, ranks, size, odd=None):
    """One host's launcher, traced, with the rendezvous id 42."""
    worker = " ".join(map(str, fault.command))
    script = "; ".join(
        f"RANK={rank} WORLD_SIZE={size} TORCHELASTIC_RUN_ID=42 "
        + f"LD_LIBRARY_PATH={fault.old.parent} " * (rank == odd)
        + f"{worker} || status=1"
        for rank in ranks
    )
    launcher = f"""import ctypes, os, sys
ctypes.CDLL('{fault.user}')
sys.exit("a rank failed" if os.system(sys.argv[1]) else 0)"""
    command = "/usr/bin/python3", "-Sc", launcher, f"{script}; exit $status"
    shop.run(*on_host(f"node{ranks[0]}"), *RUN, *command)


@pytest.mark.parametrize("new_hosts", [[[0, 1]], [[0, 1], [2, 3]]], ids=["smaller", "same size"])
def test_rendezvous_id_that_is_used_again_outside_a_scheduler(shop, new_hosts):
    fault = Shadowing(shop)
    for ranks in [0, 1], [2, 3]:
        torchrun(shop, fault, ranks, 4, odd=3)
    assert_names_rank(report_on(shop), 3, 4)
    for ranks in new_hosts:
        torchrun(shop, fault, ranks, 2 * len(new_hosts))
    report = report_on(shop)
    assert (report["verdict"], report["findings"]) == ("ok", [])
    assert groups(report) == [(list(range(2 * len(new_hosts))), [])]


def test_launches_of_unknown_size_are_told_apart_by_a_rank_that_repeats(shop):
    fault = Shadowing(shop)
    torchrun(shop, fault, [0, 1, 2], "", odd=2)
    torchrun(shop, fault, [0, 1], "")
    assert groups(report_on(shop)) == [([0, 1], [])]


@pytest.mark.parametrize("tracer", [[], RUN], ids=["preload", "run"])
def test_one_run_across_hosts_reports_once(shop, tracer):
    fault = Shadowing(shop)
    launcher = f"""import ctypes, os, subprocess, sys
ctypes.CDLL('{fault.user}')
for rank in range(4):
    variables = {{**os.environ, 'RANK': str(rank), **({fault.broken} if rank == 1 else {{}})}}
    prefix = {on_host("")}[:-1] + [f'node{{rank // 2}}']
    status = subprocess.call(prefix + sys.argv[1:], env=variables)
sys.exit(1)"""
    done = shop.run(*(tracer or PRELOAD), "/usr/bin/python3", "-Sc", launcher, *fault.command)
    assert done.stderr.count("verdict:") == 1
    assert "rank 1 on node0: shadowed-library" in done.stderr
    assert_names_rank(report_on(shop), 1, 4)


def test_ranks_without_a_snapshot_or_that_were_stopped_do_not_differ(shop):
    fault = Shadowing(shop)
    for rank in range(4):
        slurm_rank(
            shop, fault, rank, odd=rank == 0, env={"CUDATRACE_LOG": "off"} if rank > 1 else {}
        )
    source = "#include <signal.h>\nint main(void) { raise(SIGTERM); }"
    fault.command = [shop.program("bin/stopped", source, needs=[fault.new], runpath=shop / "app")]
    slurm_rank(shop, fault, 4, tracer=RUN)
    assert_names_rank(report_on(shop), 0, 5)


def test_outer_launchers_rank_is_not_a_workers(shop):
    """As with torchrun under srun: one task on each host, which starts the real ranks."""
    fault = Shadowing(shop)
    launcher = shop.program(
        "bin/launcher",
        "#include <stdlib.h>\nint main(int count, char **words) { return !!system(words[1]); }",
        needs=[fault.user],
        runpath=shop / "app",
    )
    worker = " ".join(map(str, fault.command))
    scripts = [f"RANK=0 {worker}; RANK=1 LD_LIBRARY_PATH={fault.old.parent} {worker}"]
    scripts.append(f"RANK=2 {worker}; RANK=3 {worker}")
    for task, script in enumerate(scripts):
        fault.command = [launcher, script]
        slurm_rank(shop, fault, task, host=f"node{task}")
    assert_names_rank(report_on(shop), 1, 4)
    assert "rank 1 on node0: shadowed-library" in shop.cudatrace("report").stdout


def test_ranks_fault_comes_before_what_its_launcher_survived(shop):
    fault = Shadowing(shop)
    launcher = f"""import ctypes, os, subprocess, sys
for library in {[str(shop.library(f"lib{name}.so")) for name in "abc"]}: ctypes.CDLL(library)
try: ctypes.CDLL('{shop / "libnvrtc.so.12"}')
except OSError: pass
for rank, variables in enumerate([{{}}, {fault.broken}]):
    status = subprocess.call(sys.argv[1:], env={{**os.environ, 'RANK': str(rank), **variables}})
sys.exit(status)"""
    report = shop.trace("/usr/bin/python3", "-Sc", launcher, *fault.command)
    assert [finding["ranks"] for finding in report["findings"]] == [[1], []]


def test_rerun_is_reported_and_a_later_command_without_cuda_is_not(shop):
    fault = Shadowing(shop)
    for odd in [0, 1]:
        for rank in range(2):
            slurm_rank(shop, fault, rank, odd=rank == odd)
    fault.command = [shop.loader()]
    for rank in range(2):
        slurm_rank(shop, fault, rank, tracer=RUN)
    assert_names_rank(report_on(shop), 1, 2)


def test_ranks_with_a_gpu_each_share_one_stack(shop):
    fault = Shadowing(shop)
    fault.command = [shop.loader(), doubles.driver(shop), "@cuInit"]
    for rank in range(3):
        slurm_rank(shop, fault, rank, env={"CUDA_VISIBLE_DEVICES": f"GPU-{rank:08}"})
    (stack,) = json.loads(bundle(shop).read_text())["snapshot"]["stacks"]
    assert sorted(member.get("rank", 0) for member in stack["members"]) == [0, 1, 2]


def test_job_is_reported_though_one_trace_is_cut_short(shop):
    fault = Shadowing(shop)
    for rank in range(2):
        slurm_rank(shop, fault, rank, odd=rank == 1)
    shop.write(str(newest_trace(shop)).replace("node0", "node7"), '{"v":1,"e":"sta')
    report = report_on(shop)
    assert_names_rank(report, 1, 2)
    assert report["limits"] == ["1 of the traces had no whole record, and was left out"]


def test_1024_ranks_fit_one_screen(shop):
    large = large_job(shop, 1024, odd=77)
    text = shop.cudatrace("report", large).stdout
    assert "ranks 0-76, 78-1023 on 128 hosts: ok" in text and "rank 77 on node9" in text
    assert len(text.splitlines()) <= ONE_SCREEN
    sent = bundle(shop, large)
    assert sent.stat().st_size < 100_000
    assert_names_rank(report_on(shop, sent), 77, 1024)


def test_a_launcher_is_not_blamed_for_the_failure_of_its_rank(shop):
    fault = Shadowing(shop)
    launcher = """import ctypes, os, subprocess, sys
try:
    ctypes.CDLL("libcudnn.so.6")
except OSError:
    pass
sys.exit(subprocess.call(sys.argv[1:], env={**os.environ, "RANK": "0"}))"""
    report = shop.trace("/usr/bin/python3", "-c", launcher, *fault.command, env=fault.broken)
    severities = {finding["library"]: finding["severity"] for finding in report["findings"]}
    assert severities == {"libnvJitLink.so.12": "error", "libcudnn.so.6": "warning"}


PARTS_OF_A_JOB = {
    "step": lambda part: {"SLURM_STEP_ID": part, "PMIX_NAMESPACE": f"slurm.41.{part}"},
    "array task": lambda part: {
        "SLURM_ARRAY_JOB_ID": 41,
        "SLURM_JOB_ID": 50 + part,
        "SLURM_ARRAY_TASK_ID": part,
        "SLURM_STEP_ID": None,
    },
}


@pytest.mark.parametrize("kind", PARTS_OF_A_JOB)
def test_earlier_part_of_the_job_that_failed_is_reported(shop, kind):
    fault = Shadowing(shop)
    for part in range(3):
        slurm_rank(shop, fault, 0, odd=part == 1, env=PARTS_OF_A_JOB[kind](part), tracer=RUN)
    for report in report_on(shop), report_on(shop, bundle(shop)):
        assert (report["verdict"], report.codes) == ("failed", ["shadowed-library"])
        assert f"job: {kind} 1" in report.first["evidence"]
    slurm_rank(shop, fault, 0, job=99)
    assert report_on(shop)["verdict"] == "ok"


def test_later_launch_in_one_step_replaces_the_earlier(shop):
    fault = Shadowing(shop)
    for rank in range(3):
        slurm_rank(shop, fault, rank, odd=rank == 2, env={"PMIX_NAMESPACE": "first"})
    slurm_rank(shop, fault, 0, env={"PMIX_NAMESPACE": "second"})
    assert report_on(shop)["verdict"] == "ok"


def test_files_are_merged_only_if_they_are_of_one_job(shop):
    fault = Shadowing(shop)

    def traced(name, **variables):
        shop.trace(*fault.command, env={**variables, **(fault.broken if "odd" in name else {})})
        trace = newest_trace(shop)
        return trace, bundle(shop, trace, name=f"{name}.json")

    one, other = traced("one"), traced("other odd")
    first, second = traced("first", RANK=0), traced("second odd", RANK=1)
    again = traced("again", RANK=0)
    for form in 0, 1:
        assert_names_rank(report_on(shop, first[form], second[form]), 1, 2)
        for left, right in (one, other), (one, second), (first, again):
            done = shop.cudatrace("report", left[form], right[form])
            assert (done.returncode, done.stdout) == (2, "") and "another run" in done.stderr
    jobs = [traced(f"job{rank}", SLURM_PROCID=rank, SLURM_JOB_ID=rank)[0] for rank in (1, 2)]
    assert shop.cudatrace("report", *jobs).returncode == 2
