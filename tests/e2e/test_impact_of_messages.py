"""How much a known message matters, by where it stands in a program's output or in a pasted log."""

from impacts import FATAL, HARMLESS, MAYBE, MINOR, SURVIVED, impacts, only, traceback
from snapshot_reports import cases
from snapshots import SUCCEEDED, process, using

OWN_BUG = "ValueError: the batch size must be even"
NO_GPU = "RuntimeError: no GPU is available"
NO_FILE = "cannot open shared object file: No such file or directory"
NOT_READY = "CUDA error: system not yet initialized"
NO_MEMORY = "CUDA out of memory"
NOISE = "Unable to register cuDNN factory"
NO_HEADER = "main.c:1:10: fatal error: Python.h: No such file or directory"


def printing(message, error=None, **fields):
    """A process that printed the message, and went on. Any error came later."""
    ending = traceback(error) if error else ""
    return using(output=f"{message}\nstep 1\n{ending}", went_on_after_output=not error, **fields)


@cases(
    ("group", "level"),
    {
        "the run succeeded": (printing(NOT_READY, ending=SUCCEEDED), SURVIVED),
        "it failed, and gave no reason": (printing(NOT_READY), MAYBE),
        "it failed with an error about the GPU": (printing(NOT_READY, NO_GPU), MAYBE),
        "it failed with an unrelated error": (printing(NOT_READY, OWN_BUG), SURVIVED),
        "it failed with another known message": (
            printing(NOT_READY, f"RuntimeError: CUDA error: {NO_MEMORY}"),
            SURVIVED,
        ),
    },
)
def test_cuda_error_that_the_program_went_on_after(shop, group, level):
    assert impacts(shop, group)["fabric-manager"] == level


def test_childs_message_is_not_why_its_parent_raised_an_error(shop):
    child = printing(NOT_READY, is_first=False)
    assert impacts(shop, process(output=traceback(OWN_BUG)), child) == {"fabric-manager": SURVIVED}


@cases(
    ("message", "levels"),
    {
        "a CUDA library": (f"libcublas.so.12: {NO_FILE}", [MAYBE]),
        "a symbol that a CUDA library needs": (
            "/lib/libcudnn.so.9: undefined symbol: gzopen64",
            [MAYBE],
        ),
        "any other library": (f"libzip.so.1: {NO_FILE}", []),
    },
)
def test_printed_load_error_explains_a_gpu_error_only_if_it_is_about_cuda(shop, message, levels):
    assert list(impacts(shop, printing(message, NO_GPU)).values()) == levels


def test_routine_message_is_no_finding_even_in_a_failed_run(shop):
    assert impacts(shop, printing(NOISE)) == {}


@cases(
    ("error", "level"),
    {
        "then an extension did not load": ("RuntimeError: could not load the extension", MAYBE),
        "then an unrelated error": (OWN_BUG, HARMLESS),
    },
)
def test_compilers_message(shop, error, level):
    assert impacts(shop, printing(NO_HEADER, error)) == only("jit-prerequisite-missing", level)


@cases(
    ("status", "level"),
    {"the driver's log confirms it": (2, MINOR), "it has another error": (201, HARMLESS)},
)
def test_lack_of_memory_that_a_good_run_printed(shop, status, level):
    logged = [{"status": status, "call": "cuMemAlloc"}]
    group = printing(NO_MEMORY, ending=SUCCEEDED, driver_errors=logged)
    assert impacts(shop, group) == only("out-of-memory", level)


def impacts_in_log(shop, *lines):
    return impacts(shop, source="log", log="\n".join(lines) + "\n")


@cases(
    ("rest", "level"),
    {
        "nothing, as when a framework falls back to the CPU": ("", MAYBE),
        "a fatal message with a cause of its own": (f"fatal: {NO_MEMORY}", SURVIVED),
        "a routine message that is marked as fatal": (f"fatal: {NOISE}", MAYBE),
        "a fatal message that names no cause": ("fatal: Ptx assembly aborted", MAYBE),
        "the program's own exception": (traceback(OWN_BUG), SURVIVED),
        "an error line that may not have ended it": ("error: invalid device ordinal", MAYBE),
        "an exception about loading": (
            traceback("RuntimeError: could not load the extension"),
            MAYBE,
        ),
        "an exception that mentions the GPU": (traceback("ValueError: expected 2 GPUs"), MAYBE),
    },
)
def test_warning_in_a_log_that_goes_on_with(shop, rest, level):
    assert impacts_in_log(shop, f"WARNING: {NOT_READY}", "step 1", rest)["fabric-manager"] == level


def test_fatal_message_that_follows_from_any_fault_clears_no_warning(shop):
    warnings = [f"WARNING: {NOT_READY}", "WARNING: libcudnn.so.9: file too short"]
    levels = impacts_in_log(shop, *warnings, "fatal: Cannot dlopen some GPU libraries")
    assert sorted(levels.values()) == [FATAL, MAYBE]


def test_warning_that_is_part_of_the_final_exception_is_an_error(shop):
    log = traceback(f"ValueError: setup failed\nWARNING: libcublas.so.12: {NO_FILE}")
    assert list(impacts_in_log(shop, log).values()) == [MAYBE]


def test_unmarked_message_is_not_cleared_by_a_later_exception(shop):
    assert impacts_in_log(shop, NOT_READY, traceback(OWN_BUG)) == {"fabric-manager": MAYBE}


def test_warning_of_a_missing_symbol_is_only_a_warning(shop):
    """Packages warn of an optional extension that did not load, and go on without it."""
    log = "UserWarning: /app/image.so: undefined symbol: _ZN3c104warnEi"
    assert list(impacts_in_log(shop, log).values()) == [SURVIVED]
