"""How the messages in a program's output or log combine with its trace, on plain-data snapshots."""

from impacts import FATAL, MAYBE, SURVIVED, bare_traceback, child, went_on
from snapshot_reports import cases, verbose_report_on
from snapshots import (
    SITE,
    SUCCEEDED,
    cu_init,
    failed_load,
    file,
    missing,
    process,
    torch,
    unbound,
    using,
)

CUBLAS = "libcublas.so.12"
CRASHED = {"kind": "signal", "number": 11}

NO_FILE = "{}: cannot open shared object file".format
NO_CUBLAS = NO_FILE(CUBLAS)
CUDA_ERROR = "CUDA error: something new"
NO_KERNEL = "no kernel image is available"
NOISE = "computation placer already registered"


def raising(group, error, before=""):
    return group | {"output": f"{before}\n{bare_traceback(error)}"}


def printing(group, *lines, ending=SUCCEEDED):
    """The process printed these lines, went on, and ended without another word."""
    output = {"output": "\n".join(lines) + "\n", "went_on_after_output": True}
    return group | output | {"ending": ending, "run_ending": ending}


def no_tool(name):
    return failed_load("no-tool", name, {"kind": "exec", "name": name})


def report_on(shop, *groups, log=None):
    return verbose_report_on(shop, *groups, log=log, source="trace" if groups else "log")


def evidence(report, label):
    lines = [line for finding in report["findings"] for line in finding["evidence"]]
    return [line.split(": ", 1)[1] for line in lines if line.startswith(f"{label}: ")]


def impacts(report):
    """The code and the impact of each finding, in order."""
    levels = [text.split(":")[0] for text in evidence(report, "impact")]
    return [(f["code"], level) for f, level in zip(report["findings"], levels, strict=True)]


LIBZZ = file("/lib/libzz.so.1")
UNDEFINED = "/app/ext.so: undefined symbol: {}".format
TWO_FAULTS = unbound("zz_new", LIBZZ, request={"error": UNDEFINED("zz_new")})
TWO_FAULTS["faults"] += missing(CUBLAS)["faults"]
FAILED_STEP = {"step": "context", "status": "failed", "gpu": 1, "error": 2}


@cases(
    ("group", "error", "wanted"),
    {
        "the status of cuInit": (
            cu_init(2, address_limit=1 << 32),
            "CUDA out of memory",
            [("address-space-limit", FATAL)],
        ),
        "the same symbol": (
            unbound("zz_new", LIBZZ),
            UNDEFINED("zz_new"),
            [("library-too-old", FATAL)],
        ),
        "the symbol that the loader named in its place": (
            unbound("zz_new", LIBZZ, request={"error": UNDEFINED("zz_newer")}),
            UNDEFINED("zz_newer"),
            [("library-too-old", FATAL)],
        ),
        "one fault of a load that has two": (
            TWO_FAULTS,
            UNDEFINED("zz_new"),
            [("library-too-old", FATAL), ("not-installed", MAYBE)],
        ),
    },
)
def test_message_is_part_of_the_traces_finding_if_it_reports(shop, group, error, wanted):
    assert impacts(report_on(shop, raising(group, f"RuntimeError: {error}"))) == wanted


@cases(
    ("group", "error", "wanted"),
    {
        "a library missing that the trace shows loaded": (
            using(file(f"/lib/{CUBLAS}")),
            NO_CUBLAS,
            "unexplained",
        ),
        "another kind of fault in a missing library": (
            went_on(missing("libnccl.so.2")),
            "failed to extend /dev/shm/nccl-1",
            "shm-too-small",
        ),
        "no status, beside a driver that returned none": (
            using(file("/usr/lib/libcuda.so.1")),
            "Torch not compiled with CUDA enabled",
            "cpu-only-build",
        ),
        "a status that only our own verification got too": (
            process(verification=[FAILED_STEP]),
            "Free memory on device (1/80 GiB) on startup is less than desired",
            "gpu-busy",
        ),
        "another symbol": (
            unbound("zz_new", LIBZZ),
            "/app/other.so: undefined symbol: _ZN3c104warnEi",
            "stale-extension",
        ),
        "a version of a library that the trace shows missing": (
            went_on(missing("libc.so.6")),
            "/lib/libc.so.6: version `GLIBC_2.38' not found",
            "glibc-too-old",
        ),
    },
)
def test_message_is_a_finding_of_its_own_if_it_reports(shop, group, error, wanted):
    assert (wanted, FATAL) in impacts(report_on(shop, raising(group, f"RuntimeError: {error}")))


def test_message_does_not_blame_the_load_of_a_process_that_succeeded(shop):
    parent = raising(process(), f"RuntimeError: {NO_CUBLAS}")
    report = report_on(shop, parent, child(missing(CUBLAS), ending=SUCCEEDED))
    assert impacts(report) == [("not-installed", SURVIVED)]


def test_message_does_not_blame_a_library_that_was_found_later(shop):
    group = missing(CUBLAS, request={"name": f"/opt/{CUBLAS}"}, is_direct=True)
    group["requests"].append({"kind": "dlopen", "outcome": "resolved", "name": f"/lib/{CUBLAS}"})
    group["libraries"] = [file(f"/lib/{CUBLAS}")]
    assert impacts(report_on(shop, raising(group, f"OSError: {NO_CUBLAS}"))) == []


@cases(
    ("group", "wanted"),
    {
        "a missing compiler before a failure to load may be why": (
            raising(
                no_tool("gcc"), "RuntimeError: cannot load the extension", "sh: gcc: not found"
            ),
            ("jit-prerequisite-missing", MAYBE),
        ),
        "a missing nvcc before a crash does not excuse it": (
            printing(no_tool("nvcc"), "sh: nvcc: not found", ending=CRASHED),
            ("tool-not-found", FATAL),
        ),
        "a missing library before an error of CUDA is judged by the trace": (
            raising(went_on(missing(CUBLAS)), f"RuntimeError: {CUDA_ERROR}", NO_CUBLAS),
            ("not-installed", SURVIVED),
        ),
    },
)
def test_earlier_message_about(shop, group, wanted):
    assert wanted in impacts(report_on(shop, group))


TRIED_CUBLAS = f"{CUBLAS} => not found"


@cases(
    ("group", "log", "quote"),
    {
        "the first message": (
            printing(missing(CUBLAS), TRIED_CUBLAS, NO_CUBLAS),
            None,
            TRIED_CUBLAS,
        ),
        "a later one that is fatal": (
            missing(CUBLAS),
            f"{TRIED_CUBLAS}\nOSError: {NO_CUBLAS}",
            NO_CUBLAS,
        ),
        "the whole line of the error": (
            raising(missing(CUBLAS), f"OSError: {NO_CUBLAS}: No such file"),
            None,
            f"OSError: {NO_CUBLAS}: No such file",
        ),
    },
)
def test_finding_quotes(shop, group, log, quote):
    assert evidence(report_on(shop, group, log=log), "log") == [quote]


def logged(status, call="cuCall", **fields):
    error = {"status": status, "call": call, "by": "/app/ext.so", **fields}
    return cu_init(0, hears_driver=True, driver_errors=[error])


@cases(
    ("group", "lines", "is_reported"),
    {
        "if a driver without a log started": (cu_init(0), [], True),
        "not if the driver did not start": (cu_init(100), [], False),
        "if the driver logged a failure": (logged(999), [], True),
        "not if the driver only ran out of memory": (logged(2), [], False),
        "not beside a finding for the driver's error": (logged(46, "cuCtxCreate"), [], False),
        "not beside a known error": (cu_init(0), [NO_KERNEL], False),
        "beside a harmless message": (cu_init(0), [NOISE], True),
        "beside a library that loaded": (cu_init(0, file(f"/lib/{CUBLAS}")), [], True),
    },
)
def test_unknown_error_that_the_program_survived_is_reported(shop, group, lines, is_reported):
    report = report_on(shop, printing(group, CUDA_ERROR, *lines))
    assert (CUDA_ERROR in evidence(report, "log")) == is_reported


@cases(
    "groups",
    {
        "a message about a load": [printing(cu_init(0), CUDA_ERROR, NO_CUBLAS, ending=CRASHED)],
        "another process's known error": [
            printing(process(), NO_KERNEL),
            child(printing(cu_init(0), CUDA_ERROR)),
        ],
        "the fault that ended another process": [
            raising(missing(CUBLAS), f"OSError: {NO_CUBLAS}"),
            child(printing(cu_init(0), CUDA_ERROR)),
        ],
    },
)
def test_survived_error_is_not_hidden_by(shop, groups):
    assert ("unexplained", SURVIVED) in impacts(report_on(shop, *groups))


def with_conflict():
    """A run of torch and torchvision, which requires another torch."""
    needs = [{"name": "torch", "specifier": "==2.5.0"}]
    packages = [
        {"name": "torch", "version": "2.6.0"},
        {"name": "torchvision", "version": "0.20.0", "requirements": needs},
    ]
    installed = [
        p | {"root": SITE, "modules": [p["name"]], "has_libraries": True} for p in packages
    ]
    files = [file(f"{SITE}/{p['name']}/_C.so", owners=[p | {"manager": "pip"}]) for p in installed]
    return using(*files, python=torch() | {"distributions": installed})


NO_CUDNN = "Unable to load cuDNN"
NO_OPERATOR = "operator torchvision::nms does not exist"
NO_PLUGIN = "Mismatched PJRT plugin"
MIXED = using(file(f"/a/{CUBLAS}", version="12.4.5"), file("/b/libcublasLt.so.12", version="12.1"))
ROUTINE_MISS = missing("libcuda.so.1", is_direct=True, requester=file(f"/lib/{CUBLAS}"))
ROUTINE_MISS = went_on(ROUTINE_MISS) | {"machine": {"has_nvidia_card": True}}
NO_OPS = "Could not load any common_ops library"


@cases(
    ("groups", "message", "is_kept"),
    {
        "kept where the trace has no fault": ([printing(process(), NO_CUDNN)], NO_CUDNN, True),
        "left out beside a failed load": ([printing(missing(CUBLAS), NO_CUDNN)], NO_CUDNN, False),
        "kept beside a harmless miss": ([printing(missing("libzz.so"), NO_CUDNN)], NO_CUDNN, True),
        "kept beside another process's failed load": (
            [printing(process(), NO_CUDNN), child(printing(missing(CUBLAS)))],
            NO_CUDNN,
            True,
        ),
        "left out beside a survived load if the process then crashed": (
            [printing(ROUTINE_MISS, NO_CUDNN, ending=CRASHED)],
            NO_CUDNN,
            False,
        ),
        "kept beside a survived load if it is the error": (
            [raising(missing(CUBLAS), f"RuntimeError: {NO_OPERATOR}")],
            NO_OPERATOR,
            True,
        ),
        "left out if the error names a worker's fault": (
            [raising(process(), f"OSError: {NO_CUDNN}\nfor {CUBLAS}"), child(missing(CUBLAS))],
            NO_CUDNN,
            False,
        ),
        "left out if a worker's missing compiler accounts for the error": (
            [
                child(printing(no_tool("gcc"), "sh: gcc: not found", ending=CRASHED)),
                raising(process(), f"ImportError: {NO_OPS}"),
            ],
            NO_OPS,
            False,
        ),
        "about versions left out beside a conflict": (
            [printing(with_conflict(), NO_PLUGIN)],
            NO_PLUGIN,
            False,
        ),
        "about versions kept beside a mixed library": (
            [printing(MIXED, NO_PLUGIN)],
            NO_PLUGIN,
            True,
        ),
        "about a load kept beside a conflict": (
            [printing(with_conflict(), NO_CUDNN)],
            NO_CUDNN,
            True,
        ),
    },
)
def test_frameworks_own_words_for_a_fault_are(shop, groups, message, is_kept):
    assert (message in evidence(report_on(shop, *groups), "log")) == is_kept


@cases(
    ("group", "detail", "is_unexplained"),
    {
        "not if it names a missing library": (missing("libzz.so.1"), "without libzz.so.1", False),
        "if it names a tool that is fine": (
            using(
                tools=[file("/bin/ptxas", version="12.4")],
                driver={"gpus": [{"name": "H100", "capability": 90}]},
            ),
            "from ptxas",
            True,
        ),
        "beside a driver that is fine": (using(file("/usr/lib/libcuda.so.1")), "", True),
        "not after a failed driver call": (logged(209), "", False),
        "after a call that the program got over": (logged(209, has_later_load=True), "", True),
    },
)
def test_unknown_error_is_unexplained(shop, group, detail, is_unexplained):
    report = report_on(shop, raising(group, f"RuntimeError: {CUDA_ERROR} {detail}"))
    assert (("unexplained", FATAL) in impacts(report)) == is_unexplained


def test_one_ranks_driver_error_does_not_explain_anothers_error(shop):
    ranks = [raising(group, f"RuntimeError: {CUDA_ERROR}") for group in (logged(209), cu_init(0))]
    report = report_on(shop, child(ranks[0], 0), child(ranks[1], 1))
    assert sorted(report.codes) == ["no-kernel-image", "unexplained"]


def test_unknown_error_is_reported_from_a_bundle_that_kept_no_output(shop):
    failure = {"text": CUDA_ERROR, "passage": CUDA_ERROR, "topic": "cuda"}
    report = report_on(shop, process(is_excerpt=True, failure=failure))
    assert impacts(report) == [("unexplained", FATAL)]


def test_error_is_read_even_if_it_looks_like_a_debug_line(shop):
    group = raising(process(), f"RuntimeError: with DEBUG on, {NO_KERNEL}")
    assert impacts(report_on(shop, group)) == [("no-kernel-image", FATAL)]


@cases(
    ("groups", "is_related"),
    {
        "in the error": ([raising(process(), f"RuntimeError: {NO_KERNEL}")], True),
        "from a compiler before the error": (
            [
                raising(process(), "RuntimeError: cannot load the extension"),
                child(process(output="a.c:1: fatal error: Python.h: No such file\n")),
            ],
            True,
        ),
        "before a crash": ([printing(process(), NO_KERNEL, ending=CRASHED)], False),
    },
)
def test_finding_admits_when_only_order_ties_it_to_the_failure(shop, groups, is_related):
    report = report_on(shop, *groups)
    assert report.first["severity"] == "error"
    assert any("only the order" in note for note in evidence(report, "note")) != is_related


NO_NVCC = "sh: nvcc: not found"
NVCC_ERROR = "FileNotFoundError: No such file or directory: 'nvcc'"
NO_MEMORY = bare_traceback("RuntimeError: CUDA out of memory")


@cases(
    ("group", "log", "wanted"),
    {
        "fails with the trace's fault": (
            went_on(missing(CUBLAS)),
            f"OSError: {NO_CUBLAS}",
            ("not-installed", FATAL),
        ),
        "has no fatal message": (missing(CUBLAS), "epoch 1", ("not-installed", FATAL)),
        "fails with something else": (missing(CUBLAS), NO_MEMORY, ("not-installed", MAYBE)),
        "mentions a tool, then fails for it": (
            no_tool("nvcc"),
            f"{NO_NVCC}\n{bare_traceback(NVCC_ERROR)}",
            ("tool-not-found", FATAL),
        ),
        "fails for a tool, then mentions it": (
            no_tool("nvcc"),
            f"{bare_traceback(NVCC_ERROR)}{NO_NVCC}",
            ("tool-not-found", FATAL),
        ),
        "mentions a tool, then fails with something else": (
            raising(no_tool("nvcc"), "RuntimeError: we need nvcc"),
            f"{NO_NVCC}\n{NO_MEMORY}",
            ("tool-not-found", MAYBE),
        ),
        "mentions a tool, and shows no failure": (
            went_on(no_tool("nvcc")),
            NO_NVCC,
            ("tool-not-found", "minor"),
        ),
    },
)
def test_attached_log_that(shop, group, log, wanted):
    assert wanted in impacts(report_on(shop, group, log=log))


def test_error_that_only_mentions_the_gpu_is_left_to_the_trace(shop):
    log = bare_traceback("RuntimeError: no GPU is available")
    assert report_on(shop, log=log).codes == ["unexplained"]
    assert report_on(shop, process(), log=log).codes == []


UNKNOWN = bare_traceback(f"RuntimeError: {CUDA_ERROR}")
DAMAGED = f"{CUBLAS}: file too short"


@cases(
    ("log", "is_explained"),
    {
        "a failed load explains it": (f"{DAMAGED}\n{UNKNOWN}", True),
        "a warning of a failed load explains it": (f"Warning: {DAMAGED}\n{UNKNOWN}", True),
        "a harmless message does not": (f"{NOISE}\n{UNKNOWN}", False),
        "a lack of memory explains it": (f"OOM when allocating tensor\n{UNKNOWN}", True),
        "a warning about memory does not": (
            f"Warning: OOM when allocating tensor\n{UNKNOWN}",
            False,
        ),
        "a missing compiler does not": (f"{NO_NVCC}\n{UNKNOWN}", False),
        "a missing compiler that was fatal explains it": (f"{NVCC_ERROR}\n{UNKNOWN}", True),
        "a missing compiler within it explains it": (f"{UNKNOWN}{NO_NVCC}", True),
        "a missing compiler explains a vaguer error": (
            f"{NO_NVCC}\n{bare_traceback('RuntimeError: no GPU is available')}",
            True,
        ),
    },
)
def test_log_ends_in_an_unknown_error(shop, log, is_explained):
    report = shop.explain(log)
    assert ("unexplained" not in report.codes) == is_explained
    assert report["failure"]["related"]


def test_unknown_error_in_a_log_joins_a_finding_about_the_driver(shop):
    log = f"Warning: libcuda.so.1: undefined symbol: cuTensorMapEncodeTiled\n{UNKNOWN}"
    (finding,) = shop.explain(log)["findings"]
    assert (finding["severity"], finding["code"]) == ("error", "driver-too-old")
