"""How much a failed load mattered to a run, going by what came before and after it.

A step is a list: one request, and then its faults.
"""

import pytest

from impacts import FATAL, HARMLESS, MAYBE, MINOR, SURVIVED
from snapshot_reports import verbose_report_on
from snapshots import FAILED, PROGRAM, SITE, SUCCEEDED, file, good, process

KILLED, RUNNING, UNKNOWN = {"kind": "signal", "number": 9}, {"kind": "running"}, {"kind": "unknown"}
BY_LOADER, EXEC = {"kind": "exit", "number": 127}, {"kind": "exec"}
DRIVER, CUDNN, CUPTI, CODEC = "libcuda.so.1", "libcudnn.so.9", "libcupti.so.12", "libcodec.so.1"
EXTENSION, CUBLAS, OTHER = "/app/ext.so", "/lib/libcublas.so.12", "/app/libother.so"
OWN_ERROR = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\nKeyError: 3\n'


def succeeds(name, kind="dlopen", by=PROGRAM, **fields):
    return [{"kind": kind, "outcome": "resolved", "name": name, "by": by, **fields}]


def fault(name, kind="not-found", by=EXTENSION, **fields):
    return {"kind": kind, "name": name, "requester": file(by), **fields}


def fails(name, *faults, **fields):
    return [succeeds(name, **fields)[0] | {"outcome": "failed"}, *faults]


def miss(name, kind="not-found", by=PROGRAM, **fields):
    """A dlopen of the very library that is at fault."""
    return fails(name, fault(name, kind, by, is_direct=True, **fields), by=by)


def damaged(name, **fields):
    return miss(name, "bad-file", found=file(f"/lib/{name}", state="truncated"), **fields)


def lacks(name, *arguments, **fields):
    """A dlopen of an extension, one of whose dependencies is at fault."""
    return fails(EXTENSION, fault(name, *arguments, **fields))


def undefined(symbol, name, **fields):
    return fault(name, "no-symbol", symbol=symbol, found=file(f"/lib/{name}"), **fields)


def lazy(name):
    return [*succeeds(EXTENSION), undefined("step", name, is_lazy=True)]


def lookup(name):
    """A dlsym of a function that only another copy of the library has."""
    fields = {"by": PROGRAM, "is_direct": True, "copies": [good(f"/opt/{name}")]}
    return fails(name, undefined("step", name, **fields), kind="symbol")


def no_tool(name):
    return fails(name, fault(name, "no-tool", PROGRAM, is_direct=True), kind="exec", number=2)


def run(*steps, pid=7, rank=-1, host="elsewhere", loaded=(), **fields):
    fields.setdefault("members", [{"host": host, "pid": pid, "rank": rank}])
    faults = [each | {"load": load} for load, step in enumerate(steps, 1) for each in step[1:]]
    libraries = [file(f"/lib/{name}") for name in loaded]
    return process(*(step[0] for step in steps), faults=faults, libraries=libraries, **fields)


def healthy(*steps, **fields):
    return run(*steps, ending=SUCCEEDED, **fields)


def cannot_start(cause, **fields):
    start = {"kind": "start", "outcome": "failed", "name": PROGRAM}
    return process(requests=[start], faults=[cause], **fields)


GOES_ON = succeeds("/app/plot.so")


def impacts(shop, *groups):
    """For each finding about a library or a tool: its level, and the reason for that."""
    report = verbose_report_on(shop, *groups)
    return {
        finding["library"]: line.split(": ", 2)[1:]
        for finding in reversed(report["findings"])
        for line in finding["evidence"]
        if finding["library"] and line.startswith("impact: ")
    }


def levels(shop, *groups):
    return {name: level for name, (level, _) in impacts(shop, *groups).items()}


def each_case(cases):
    """A case has the level of its one fault, and then its processes."""
    rows = [pytest.param(level, groups, id=name) for name, (level, *groups) in cases.items()]
    return pytest.mark.parametrize(("level", "groups"), rows)


def assert_level(shop, groups, level):
    assert list(levels(shop, *groups).values()) == ([level] if level else [])


def in_cuda_user(*arguments, **fields):
    return healthy(lacks(*arguments, is_in_cuda_user=True, **fields))


@each_case(
    {
        "a missing codec is not": (HARMLESS, in_cuda_user(CODEC)),
        "a damaged codec is": (SURVIVED, in_cuda_user(CODEC, "bad-file")),
        "a framework's own library is": (SURVIVED, in_cuda_user("libc10.so")),
        "what a CUDA library links to is": (SURVIVED, in_cuda_user("libz.so.1", by=CUBLAS)),
    }
)
def test_what_is_cudas_concern_in_a_file_that_uses_cuda(shop, groups, level):
    assert_level(shop, groups, level)


@each_case(
    {
        "nothing follows": (FATAL, run(miss(CODEC))),
        "another load follows": (HARMLESS, run(miss(CODEC), GOES_ON)),
        "cuInit follows": (HARMLESS, run(miss(CODEC), succeeds("cuInit", "cuInit"))),
        "a lookup follows": (HARMLESS, run(miss(CODEC), succeeds(OTHER, "symbol"))),
        "Python loads a module to print the error": (
            FATAL,
            run(miss(CODEC), succeeds("/usr/lib/python3.11/lib-dynload/_json.so")),
        ),
        "Python's crash reporter fails to load": (
            FATAL,
            run(miss(CODEC), fails("/usr/lib/python3/dist-packages/apt_pkg.so")),
        ),
        "a load of unknown outcome follows": (
            FATAL,
            run(miss(CODEC), succeeds(OTHER, outcome="unknown")),
        ),
        "the process is still running": (HARMLESS, run(miss(CODEC), ending=RUNNING)),
        "a program that cannot start is not running": (
            FATAL,
            cannot_start(fault(CODEC), ending=RUNNING),
        ),
        "CUDA only looked for a plug-in": (HARMLESS, run(miss(CODEC, by=CUBLAS))),
        "CUDA links to it": (FATAL, run(lacks(CODEC, by=CUBLAS))),
        "a fork only inherited the miss": (
            HARMLESS,
            run(fails(EXTENSION, fault(CODEC), is_inherited=True)),
        ),
        "AMD's runtime is tried beside CUDA's": (
            HARMLESS,
            run(miss("libamdhip64.so"), loaded=["libcudart.so.12"]),
        ),
        "AMD's runtime is tried beside CUDA's driver": (
            HARMLESS,
            run(miss("libamdhip64.so"), loaded=[DRIVER]),
        ),
        "AMD's runtime is linked to": (
            FATAL,
            run(lacks("libamdhip64.so"), loaded=["libcudart.so.12"]),
        ),
    }
)
def test_other_library_matters_only_if_it_ended_the_process(shop, groups, level):
    assert_level(shop, groups, level)


@each_case(
    {
        "a missing one": (HARMLESS, healthy(miss(CUPTI))),
        "one whose files were not read": (HARMLESS, healthy(miss(CUPTI, "refused"))),
        "one that the loader refused": (
            SURVIVED,
            healthy(miss(CUPTI, "refused", found=file(f"/lib/{CUPTI}"))),
        ),
        "a damaged one": (SURVIVED, healthy(miss(CUPTI, "bad-file"))),
        "just before a failure": (FATAL, run(miss(CUPTI))),
        "just before an unrecorded end": (HARMLESS, run(miss(CUPTI), ending=UNKNOWN)),
        "the program itself links to it": (
            FATAL,
            cannot_start(fault("libcutensor.so.2"), ending=UNKNOWN, run_ending=FAILED),
        ),
        "the program links to it, through a plug-in's user": (
            FATAL,
            cannot_start(fault("libibverbs.so.1", by="/lib/libnccl.so.2")),
        ),
    }
)
def test_optional_library(shop, groups, level):
    assert_level(shop, groups, level)


@each_case(
    {
        "a missing CUDA library": (SURVIVED, run(miss(CUDNN), output=OWN_ERROR)),
        "a missing optional one": (HARMLESS, run(miss(CUPTI), output=OWN_ERROR)),
        "a damaged optional one": (SURVIVED, run(damaged(CUPTI), output=OWN_ERROR)),
        "a lookup": (HARMLESS, run(lookup(CUDNN), output=OWN_ERROR)),
        "a CUDA tool": (MINOR, run(no_tool("nvcc"), output=OWN_ERROR)),
        "a plug-in that is named like one": (HARMLESS, run(miss("nvcc"), output=OWN_ERROR)),
    }
)
def test_last_failure_before_an_error_about_something_else(shop, groups, level):
    assert_level(shop, groups, level)


@each_case(
    {
        "nvcc, and then a failure": (FATAL, run(no_tool("nvcc"))),
        "nvcc, more work and a failure": (MINOR, run(no_tool("nvcc"), GOES_ON)),
        "nvcc, in a run that succeeds": (MINOR, healthy(no_tool("nvcc"))),
        "gcc, and then a failure": (HARMLESS, run(no_tool("gcc"))),
        "a function, and then a failure": (FATAL, run(lookup(CUDNN))),
        "a function, more work and a failure": (HARMLESS, run(lookup(CUDNN), GOES_ON)),
        "a function, in a run that succeeds": (HARMLESS, healthy(lookup(CUDNN))),
    }
)
def test_missing_tool_or_function(shop, groups, level):
    assert_level(shop, groups, level)


def child(step, ending, run_ending):
    return run(step, ending=ending, run_ending=run_ending, is_first=False)


@each_case(
    {
        "the loader ends the process": (MAYBE, run(lazy(CODEC), ending=BY_LOADER)),
        "the process exits with its own status": (HARMLESS, run(lazy(CUDNN))),
        "the process succeeds": (HARMLESS, healthy(lazy(CUDNN))),
        "the first process vanishes": (MAYBE, run(lazy(CODEC), ending=UNKNOWN)),
        "a child vanishes": (HARMLESS, child(lazy(CODEC), UNKNOWN, FAILED)),
        "a child that uses CUDA vanishes": (MAYBE, child(lazy(CUDNN), UNKNOWN, FAILED)),
        "the run outlives a child": (HARMLESS, child(lazy(CODEC), BY_LOADER, SUCCEEDED)),
        "the run outlives a CUDA child": (SURVIVED, child(lazy(CUDNN), BY_LOADER, SUCCEEDED)),
    }
)
def test_lazy_symbol_matters_only_if_it_may_have_been_called(shop, groups, level):
    assert_level(shop, groups, level)


def rank(ending):
    return run(pid=8, rank=0, is_first=False, ending=ending, run_ending=FAILED)


@each_case(
    {
        "a rank fails": (FATAL, run(miss(CUDNN), rank=0)),
        "a rank is stopped": (MAYBE, run(miss(CUDNN), rank=0, ending=KILLED)),
        "a lone process is killed": (FATAL, run(miss(CUDNN), ending=KILLED)),
        "a launcher's rank fails": (SURVIVED, run(miss(CUDNN)), rank(FAILED)),
        "a launcher's rank succeeds": (FATAL, run(miss(CUDNN)), rank(SUCCEEDED)),
        "a launcher recovers": (HARMLESS, run(miss(CUDNN), succeeds(CUDNN)), rank(FAILED)),
        "a child is no launcher": (FATAL, run(miss(CUDNN), is_first=False), rank(FAILED)),
    }
)
def test_ranks_and_their_launcher(shop, groups, level):
    assert_level(shop, groups, level)


@each_case(
    {
        "no GPU": (MINOR, run(miss(DRIVER, by=CUBLAS), GOES_ON)),
        "a GPU": (
            SURVIVED,
            run(miss(DRIVER, by=CUBLAS), GOES_ON, machine={"has_nvidia_card": True}),
        ),
        "a damaged driver": (SURVIVED, run(damaged(DRIVER, by=CUBLAS), GOES_ON)),
        "another library": (SURVIVED, run(miss(CUDNN, by=CUBLAS), GOES_ON)),
        "it is found later": (HARMLESS, run(miss(DRIVER, by=CUBLAS), succeeds(DRIVER))),
        "nothing follows": (FATAL, run(miss(DRIVER, by=CUBLAS))),
        "the program asks, and means it": (MAYBE, run(miss(DRIVER), GOES_ON)),
        "it is linked to": (MAYBE, run(lacks(DRIVER, by=CUBLAS), GOES_ON)),
    }
)
def test_cublas_asks_for_the_driver_whenever_it_loads(shop, groups, level):
    assert_level(shop, groups, level)


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("libcublasLt.so.12", MINOR),
        ("libcusparseLt.so.0", MINOR),
        ("libcufile.so.0", MINOR),
        (CUPTI, MINOR),
        ("libcudart.so.12", SURVIVED),
    ],
)
def test_other_libraries_that_ask_for_the_driver_whenever_they_load(shop, name, level):
    assert_level(shop, [healthy(miss(DRIVER, by=f"/lib/{name}"), GOES_ON)], level)


def test_reason_says_that_the_run_succeeded(shop):
    level, reason = impacts(shop, healthy(miss(CUDNN, by=CUBLAS), GOES_ON))[CUDNN]
    assert level == SURVIVED and "the run succeeded" in reason


BY_PATH = succeeds(f"/opt/{CUDNN}", by=OTHER, path=f"/opt/{CUDNN}")
OLD_CUDNN = succeeds("libcudnn.so.8")
MODULE = fails(f"{SITE}/a/_C.so", fault(CUDNN))


@each_case(
    {
        "another caller retries": (HARMLESS, run(lacks(CUDNN), succeeds(EXTENSION, by=OTHER))),
        "another caller opens it by path": (HARMLESS, run(miss(CUDNN), BY_PATH)),
        "it comes as a dependency": (HARMLESS, run(miss(CUDNN), succeeds(CUDNN, "needed", OTHER))),
        "it is in another directory": (HARMLESS, run(miss(f"/app/{CUDNN}"), BY_PATH)),
        "a damaged file is not excused by another caller's copy": (
            MAYBE,
            run(miss(f"/app/{CUDNN}", "bad-file"), BY_PATH),
        ),
        "another package's module of that name is no retry": (
            MAYBE,
            run(MODULE, succeeds(f"{SITE}/b/_C.so")),
        ),
        "nor is one that was opened by path": (
            MAYBE,
            run(fails("_C.so", fault(CUDNN)), succeeds("/b/_C.so", path="/b/_C.so")),
        ),
        "nor is a lookup in an older handle": (
            MAYBE,
            run(damaged(CUDNN), succeeds(CUDNN, "symbol")),
        ),
    }
)
def test_later_success_with_the_same_library(shop, groups, level):
    assert_level(shop, groups, level)


@each_case(
    {
        "the process works on": (HARMLESS, run(OLD_CUDNN, miss(CUDNN), GOES_ON)),
        "the process succeeds": (HARMLESS, healthy(OLD_CUDNN, miss(CUDNN))),
        "the process fails at once": (FATAL, run(OLD_CUDNN, miss(CUDNN))),
        "the file is damaged": (SURVIVED, healthy(OLD_CUDNN, damaged(CUDNN))),
        "the file lacks a dependency": (SURVIVED, healthy(succeeds(EXTENSION), lacks(CUDNN))),
    }
)
def test_miss_after_a_success_with_the_same_library(shop, groups, level):
    assert_level(shop, groups, level)


def with_cudnn(*steps):
    return run(*steps, loaded=[CUDNN])


@each_case(
    {
        "is harmless": (HARMLESS, with_cudnn(miss("libcudnn.so"), GOES_ON)),
        "unless the process fails at once": (FATAL, with_cudnn(miss("libcudnn.so"))),
        "or the file is damaged": (MAYBE, with_cudnn(damaged("libcudnn.so"), GOES_ON)),
        "or it has a version": (MAYBE, with_cudnn(miss("libcudnn.so.8"), GOES_ON)),
        "or it is another library": (MAYBE, with_cudnn(miss("libcufft.so"), GOES_ON)),
        "or it is a framework's, whose names never have a version": (
            MAYBE,
            run(
                miss("libc10_cuda.so", is_in_cuda_user=True),
                GOES_ON,
                loaded=["libc10_cuda-1a2b3c4d.so"],
            ),
        ),
    }
)
def test_missing_name_without_a_version_beside_a_loaded_version(shop, groups, level):
    assert_level(shop, groups, level)


BEFORE_EXEC, AFTER_EXEC = run(miss(CUDNN), ending=EXEC), healthy(loaded=[CUDNN])


@each_case(
    {
        "and gets the library": (HARMLESS, BEFORE_EXEC, AFTER_EXEC),
        "and gets a better copy": (
            HARMLESS,
            run(fails(EXTENSION, undefined("step", CUDNN)), ending=EXEC, loaded=[CUDNN]),
            AFTER_EXEC,
        ),
        "and does not load it": (SURVIVED, BEFORE_EXEC, healthy(loaded=[CODEC])),
        "and has another fault": (SURVIVED, BEFORE_EXEC, healthy(miss(CODEC), loaded=[CUDNN])),
        "but another process gets it": (SURVIVED, BEFORE_EXEC, healthy(loaded=[CUDNN], pid=8)),
        "but another host gets it": (SURVIVED, BEFORE_EXEC, healthy(loaded=[CUDNN], host="far")),
        "but its pid is unknown": (SURVIVED, BEFORE_EXEC | {"members": []}, AFTER_EXEC),
        "not if it exited, and its pid was reused": (SURVIVED, healthy(miss(CUDNN)), AFTER_EXEC),
    }
)
def test_process_starts_itself_again(shop, groups, level):
    assert_level(shop, groups, level)


def test_of_two_other_libraries_only_the_last_to_fail_is_blamed(shop):
    assert levels(shop, run(miss("libfont.so.1"), miss(CODEC))) == {CODEC: FATAL}


def test_earlier_fault_is_survived_if_a_later_one_ended_the_process(shop):
    assert levels(shop, run(miss(CUDNN), GOES_ON, miss(CODEC))) == {CUDNN: SURVIVED, CODEC: FATAL}


def test_lazy_symbol_may_be_called_long_after_its_load(shop):
    group = run(lazy(CUDNN), GOES_ON, miss(CODEC), ending=BY_LOADER)
    assert levels(shop, group) == {CUDNN: MAYBE, CODEC: FATAL}


@pytest.mark.parametrize(
    ("error", "blamed", "other"),
    [
        pytest.param(f"{CODEC}: cannot open", CODEC, CUDNN, id="the one that the loader names"),
        pytest.param("out of memory", CUDNN, CODEC, id="the first, if it names none"),
        pytest.param(f"{CODEC}: cannot open {CUDNN}", CUDNN, CODEC, id="the first, if both"),
    ],
)
def test_which_fault_of_the_last_load_is_fatal(shop, error, blamed, other):
    group = run(fails(EXTENSION, fault(CUDNN), fault(CODEC), error=error))
    assert levels(shop, group) == {blamed: FATAL, other: MAYBE}


def test_loader_does_not_name_a_fault_that_has_no_name(shop):
    group = run(fails(EXTENSION, fault(CUDNN), fault(None, "unknown"), error="out of memory"))
    assert levels(shop, group)[CUDNN] == FATAL


def test_last_load_is_fatal_in_whatever_order_the_faults_are_listed(shop):
    group = run(fails(EXTENSION, fault(CUDNN), error=f"{CUDNN}: cannot open"), miss(CODEC))
    group["faults"].reverse()
    assert levels(shop, group) == {CUDNN: MAYBE, CODEC: FATAL}


def test_library_is_fatal_whichever_of_its_symbols_the_loader_names(shop):
    symbols = undefined("first", CUDNN), undefined("second", CUDNN)
    group = run(fails(EXTENSION, *symbols, error="undefined symbol: second"))
    assert levels(shop, group) == {CUDNN: FATAL}
