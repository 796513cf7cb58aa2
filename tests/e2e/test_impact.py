"""Which piece of evidence decides a symptom's impact, and where the report gives the reason."""

from impacts import (
    DRIVER,
    FATAL,
    HARMLESS,
    LATER_LOAD,
    MAYBE,
    MINOR,
    SURVIVED,
    impact_lines,
    impacts,
    only,
    traceback,
)
from snapshot_reports import cases
from snapshots import (
    SITE,
    bundle,
    cu_init,
    failed_load,
    file,
    missing,
    process,
    torch,
    unbound,
    using,
    wheel,
)

CUBLAS = "libcublas.so.12"
NO_CUBLAS = f"ImportError: {CUBLAS}: cannot open shared object file: No such file or directory"
OWN_BUG = "ValueError: the batch size must be even"
NO_GPU = "RuntimeError: no GPU is available"
NO_EXTENSION = "RuntimeError: could not load the native extension"


def then_went_on(group):
    return group | {"requests": [*group["requests"], LATER_LOAD]}


def raising(group, *errors):
    return group | {"output": traceback(*errors)}


def test_only_a_verbose_report_gives_the_reason(shop):
    path = shop.write("case.json", bundle(raising(missing(CUBLAS), NO_CUBLAS)))
    reason = "fatal: the program's error names it"
    assert reason in shop.cudatrace("report", "--verbose", path).stdout
    plain = shop.cudatrace("report", path).stdout
    assert "error[not-installed]" in plain and reason not in plain


LAST, EARLIER = missing(CUBLAS), then_went_on(missing(CUBLAS))


@cases(
    ("group", "level", "reason"),
    {
        "the error names an earlier load": (raising(EARLIER, NO_CUBLAS), FATAL, "names it"),
        "the error was raised from one that names it": (
            raising(EARLIER, NO_CUBLAS, "RuntimeError: setup failed"),
            FATAL,
            "names it",
        ),
        "the last load, and no error": (LAST, FATAL, "the last thing"),
        "the last load, and an error about loading": (
            raising(LAST, NO_EXTENSION),
            FATAL,
            "the last thing",
        ),
        "the last load, and an unrelated error": (
            raising(LAST, OWN_BUG),
            SURVIVED,
            "something else",
        ),
        "an earlier load, and no error": (EARLIER, MAYBE, "CUDA needs it"),
        "a passing mention adds nothing to a load that CUDA needs": (
            raising(EARLIER, f"{OWN_BUG}\nbackends tried: {CUBLAS}"),
            MAYBE,
            "CUDA needs it",
        ),
    },
)
def test_missing_cuda_library(shop, group, level, reason):
    found_level, found_reason = impact_lines(shop, group)["not-installed"]
    assert found_level == level and reason in found_reason


OTHER_ERROR = traceback("RuntimeError: CUDA error: uncorrectable ECC error encountered")


@cases(
    ("group", "level"),
    {
        "the last load": (LAST, MAYBE),
        "a load that the error names": (raising(EARLIER, NO_CUBLAS), MAYBE),
        "a load that the error's cause names": (
            raising(EARLIER, NO_CUBLAS, "RuntimeError: setup failed"),
            MAYBE,
        ),
        "a load that was survived stays a warning": (raising(EARLIER, OWN_BUG), SURVIVED),
    },
)
def test_log_with_another_error_leaves_no_traced_fault_certain(shop, group, level):
    assert impacts(shop, group, log=OTHER_ERROR)["not-installed"] == level


NO_NVCC = failed_load("no-tool", "nvcc", {"kind": "exec", "name": "nvcc"})
SHELL_SAID = "sh: 1: nvcc: not found\n"


@cases(
    ("group", "printed", "level"),
    {
        "it went on, and printed nothing": (then_went_on(NO_NVCC), "", MINOR),
        "it went on, and printed the shell's message": (then_went_on(NO_NVCC), SHELL_SAID, MAYBE),
        "the shell's message does not weaken the last event": (NO_NVCC, SHELL_SAID, FATAL),
    },
)
def test_missing_tool_before_an_error_about_loading(shop, group, printed, level):
    group = group | {"output": printed + traceback(NO_EXTENSION)}
    assert impacts(shop, group) == {"tool-not-found": level}


def lacking_function(**fields):
    return then_went_on(unbound("zip_new", file("/lib/libzip.so.1"), **fields))


MENTIONS_FUNCTION = f"{OWN_BUG}\nwhile calling zip_new"


@cases(
    ("group", "level"),
    {
        "an unrelated library that is not mentioned": (
            raising(lacking_function(), OWN_BUG),
            HARMLESS,
        ),
        "a mention raises a failed load": (raising(lacking_function(), MENTIONS_FUNCTION), MAYBE),
        "a lazy symbol would have been named by the loader": (
            raising(lacking_function(is_lazy=True), MENTIONS_FUNCTION),
            HARMLESS,
        ),
    },
)
def test_later_line_of_the_error(shop, group, level):
    assert impacts(shop, group) == only("library-too-old", level)


@cases(("error", "level"), {"about the GPU": (NO_GPU, MAYBE), "unrelated": (OWN_BUG, SURVIVED)})
def test_error_on_its_topic_raises_a_fault_that_another_followed(shop, error, level):
    """cuInit found no device, and the process then ended on a failed load."""
    last = missing("libzip.so.1", load=2)
    group = cu_init(100, after=last["requests"][1:], faults=last["faults"])
    assert impacts(shop, raising(group, error))["no-device"] == level


def test_error_on_its_topic_does_not_raise_a_note(shop):
    owner = wheel("nvidia-cublas-cu12", listed_size=900)
    stripped = using(file(f"{SITE}/nvidia/{CUBLAS}", size=800, owners=[owner]))
    group = raising(stripped, "RuntimeError: no GPU is available for cuBLAS")
    assert impacts(shop, group)["package-damaged"] == MINOR


NEWER_RUNTIME = {
    "kind": "symbol",
    "outcome": "resolved",
    "name": "libcuda.so.1",
    "symbols": ["cuGetProcAddress@13000"],
}


@cases(
    ("group", "level"),
    {
        "a driver that started is cleared": (cu_init(0, DRIVER, before=[NEWER_RUNTIME]), HARMLESS),
        "one that was not seen to start is not": (
            process(NEWER_RUNTIME, libraries=[DRIVER]),
            SURVIVED,
        ),
        "nor is one that refused to": (cu_init(35, DRIVER), SURVIVED),
    },
)
def test_old_driver_and_an_unrelated_error(shop, group, level):
    assert impacts(shop, raising(group, OWN_BUG)) == only("driver-too-old", level)


def test_mild_conflict_does_not_excuse_a_missing_library_in_an_audit(shop):
    """A newer NCCL is only a note by itself, but here the framework cannot open it."""
    pin = {"name": "nvidia-nccl-cu12", "specifier": "==2.21.5"}
    installed = [
        {"name": "torch", "version": "2.6.0", "requirements": [pin]},
        {"name": "nvidia-nccl-cu12", "version": "2.27.3"},
    ]
    group = missing(
        "libnccl.so.2",
        request={"name": "libnccl.so.2"},
        is_direct=True,
        requester=file(f"{SITE}/torch/lib/libtorch_cuda.so", owners=[wheel("torch", "2.6.0")]),
        group={"is_audit": True, "ending": {}, "python": torch() | {"distributions": installed}},
    )
    assert impacts(shop, group, source="files") == {"version-conflict": SURVIVED}
