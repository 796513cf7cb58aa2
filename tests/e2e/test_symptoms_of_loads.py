"""What counts as a symptom of a load, a loaded file or a compiler, on snapshots as plain data."""

import re

import pytest

from snapshot_reports import cases, evidence, found, report_on
from snapshots import (
    PROGRAM,
    SITE,
    SUCCEEDED,
    bundle,
    failed_load,
    file,
    good,
    missing,
    process,
    torch,
    unbound,
    using,
    variables,
)

EXTENSION = "/app/ext.so"
CUBLAS = file("/a/libcublas.so.12", version="12.4.5")
CHECK = {"snapshot": {"source": "files"}, "ending": {}}
NO_FILE = "cannot open shared object file: No such file or directory"


def test_fault_that_names_no_library_is_not_called_a_missing_one(shop):
    assert found(shop, missing(None)) == ["error unexplained"]


def test_file_that_was_found_is_not_taken_for_a_symbols_unknown_library(shop):
    finding = report_on(shop, unbound("mystery", file("/lib/libz.so.1"), name=None)).first
    assert (finding["symbol"], finding["library"]) == ("mystery", None)


def test_symbols_that_one_library_lacks_are_counted_together(shop):
    group = unbound("cublasNew", CUBLAS, symbol_count=3)
    group["faults"].append(group["faults"][0] | {"symbol": "cublasNewer", "symbol_count": 2})
    assert evidence(report_on(shop, group).first, "needs") == ["cublasNew, and 4 more symbols"]


def test_symbols_library_is_chosen_among_the_candidates(shop):
    family = 1 << 1
    candidates = [{"name": "libz.so.1"}, {"name": CUBLAS["name"], "found": CUBLAS, "clues": family}]
    report = report_on(shop, unbound("cublasNew", None, providers=candidates))
    assert (report.codes, report.first["library"]) == (["library-too-old"], CUBLAS["name"])


def test_copy_with_the_symbol_counts_though_the_frameworks_wheel_is_missing(shop):
    old = CUBLAS | {"rule": "ld_library_path", "entry": 1}
    python = torch(cuda="12.4", missing_requirements=["nvidia-cublas-cu12==12.4.5.8"])
    better = good("/b/libcublas.so.12", rule="cache")
    group = unbound("cublasNew", old, better, group={"python": python})
    assert found(shop, group) == ["error shadowed-library"]


def loader_said(error, opened="/app/libcudnn.so.9", **fault):
    """The program opened a file that looks sound, and the loader refused it."""
    request = {"name": opened, "error": error}
    return failed_load("refused", file(opened)["name"], request, requester=file(PROGRAM), **fault)


@pytest.mark.parametrize("error", ["the moon is full", "CUDA error: out of memory"])
def test_error_that_is_not_the_loaders_leaves_the_load_unexplained(shop, error):
    finding = report_on(shop, loader_said(error, found=file("/app/libcudnn.so.9"))).first
    assert (finding["code"], finding["library"]) == ("unexplained", "libcudnn.so.9")
    assert evidence(finding, "loader") == [error]


def test_loaders_reason_is_the_headline_if_the_file_has_since_been_mended(shop):
    group = loader_said("/app/libcudnn.so.9: file too short", found=file("/app/libcudnn.so.9"))
    finding = report_on(shop, group).first
    assert finding["code"] == "damaged-file" and "cut short" in finding["summary"]


def test_undefined_symbol_in_the_loaders_error_is_needed_by_the_file_that_it_names(shop):
    error = "/lib/libdep.so: undefined symbol: cublasNew"
    finding = report_on(shop, loader_said(error, found=file("/app/libcudnn.so.9"))).first
    assert (finding["symbol"], finding["needed_by"]) == ("cublasNew", "/lib/libdep.so")


@pytest.mark.parametrize(
    ("absent", "is_direct", "needed_by"),
    [
        pytest.param("libcudnn.so.9", True, PROGRAM, id="the caller needs what it opened"),
        pytest.param("libcublas.so.12", True, "/app/libcudnn.so.9", id="that needs any other"),
        pytest.param("libcudnn.so.9", False, "/app/libcudnn.so.9", id="or a namesake of its own"),
    ],
)
def test_who_needs_the_file_that_the_loader_did_not_find(shop, absent, is_direct, needed_by):
    finding = report_on(shop, loader_said(f"{absent}: {NO_FILE}", is_direct=is_direct)).first
    assert (finding["library"], finding["needed_by"]) == (absent, needed_by)


def test_page_opens_the_load_that_the_loaders_error_belongs_to(shop):
    case = shop.write("case.json", bundle(loader_said(f"libcublas.so.12: {NO_FILE}")))
    page = shop.cudatrace("report", "--format", "html", case).stdout
    assert re.search(r"<details open><summary>[^\n]*libcudnn\.so\.9", page)


def audited(symbol, provider, path, **fault):
    """An audit of a file that needs the symbol."""
    group = {"is_audit": True, "python": torch(), **CHECK, **fault.pop("group", {})}
    return unbound(symbol, provider, requester=file(path), group=group, **fault)


OF_TORCH, C10 = f"{SITE}/torch/lib/libplugin.so", file(f"{SITE}/torch/lib/libc10.so")
OLD_LT = file("/b/libcublasLt.so.12", version="12.1.3")


@cases(
    "group, wanted",
    {
        "a framework's own file may get a symbol from what loads it": (
            audited("_ZN3c104warnEi", C10, OF_TORCH),
            [],
        ),
        "an extension must find the framework's symbol": (
            audited("_ZN3c104warnEi", C10, f"{SITE}/ext/_C.so"),
            ["error stale-extension"],
        ),
        "a framework's file must find a symbol of CUDA's": (
            audited("cublasNew", CUBLAS, OF_TORCH),
            ["error library-too-old"],
        ),
        "a framework's file must find a versioned symbol": (
            audited("zNew", file("/lib/libz.so.1"), OF_TORCH, version="ZLIB_1.2"),
            ["error library-too-old"],
        ),
    },
)
def test_undefined_symbol_in_an_audit(shop, group, wanted):
    assert found(shop, group) == wanted


RENAMED = file("/lib/libcudnn.so.9", soname="libcudnn.so.8")
ZLIB = file("/lib/libz.so.1")


@cases(
    "group, wanted",
    {
        "a library that lacked a symbol is not judged again": (
            unbound(
                "cublasLtNew",
                OLD_LT,
                group={"libraries": [OLD_LT | {"soname": "libcublasLt.so.11"}]},
            ),
            ["error library-too-old"],
        ),
        "nor is the library that needed the symbol": (
            unbound("cublasNew", CUBLAS, requester=RENAMED, group={"libraries": [RENAMED]}),
            ["error library-too-old"],
        ),
        "a symbol that was never called hides nothing": (
            unbound(
                "cudnnNew",
                RENAMED,
                is_lazy=True,
                group={"libraries": [RENAMED], "ending": SUCCEEDED},
            ),
            ["warning renamed-library"],
        ),
        "a damaged dependency hides nothing": (
            failed_load(
                "bad-file",
                CUBLAS["name"],
                found=CUBLAS | {"state": "empty"},
                requester=RENAMED,
                group={"libraries": [RENAMED]},
            ),
            ["error damaged-file", "warning renamed-library"],
        ),
        "a symbol that a host may provide hides nothing": (
            audited("zNew", ZLIB, RENAMED["path"], group={"libraries": [RENAMED]}),
            ["warning renamed-library"],
        ),
        "a library that is not CUDA's is not judged": (using(ZLIB | {"soname": "libz.so.2"}), []),
        "a file that changed after a run ended is no fault": (
            using(CUBLAS | {"has_changed": True}),
            [],
        ),
        "a file that changed before a running process mapped it is no fault": (
            using(
                CUBLAS | {"has_changed": True, "is_unmapped": True},
                ending={"kind": "running"},
                snapshot={"source": "machine", "pid": 7},
            ),
            [],
        ),
        "a file that an audit could not read gets a warning": (
            process(unchecked=[CUBLAS | {"detail": "it is too large"}], is_audit=True, **CHECK),
            ["warning unexplained"],
        ),
    },
)
def test_files_that_are_judged(shop, group, wanted):
    assert found(shop, group) == wanted


def with_stack(path, load=0):
    return file(path, has_executable_stack=True, load=load)


def on_new_glibc(*libraries, **fields):
    return using(*libraries, machine={"glibc": "2.41"}, **CHECK, **fields)


OPENED, REFUSED = with_stack(EXTENSION, load=1), ["error executable-stack"]


@cases(
    "group, wanted",
    {
        "dlopen refuses the file": (on_new_glibc(file(PROGRAM), OPENED), REFUSED),
        "a file that does not ask for one loads": (on_new_glibc(file(EXTENSION, load=1)), []),
        "a file that loads at the start may have one": (on_new_glibc(with_stack(EXTENSION)), []),
        "a program that has one may open such a file": (
            on_new_glibc(with_stack(PROGRAM), OPENED),
            [],
        ),
        "a library that is checked by itself would be opened": (
            on_new_glibc(with_stack(EXTENSION), program=EXTENSION),
            REFUSED,
        ),
        "a tunable allows it": (
            on_new_glibc(OPENED, variables=variables(GLIBC_TUNABLES="glibc.rtld.execstack=2")),
            [],
        ),
    },
)
def test_executable_stack_is_predicted(shop, group, wanted):
    assert found(shop, group) == wanted


BUILDER, CHILD = 0, 1
NVCC_13 = file("/bin/nvcc", version="13.0")
FAILED_NVCC = NVCC_13 | {"has_failed": True}


def builder(*tools, words="nvcc failed", **fields):
    """The run's first process, which builds for a PyTorch of CUDA 12."""
    fields = {"python": torch(cuda="12.4"), "output": f"fatal: {words}\n", **fields}
    return using(tools=tools, toolchain={}, **fields)


def as_child(group):
    return group | {"is_first": False, "members": [{"pid": 8, "rank": -1}]}


def sought(name, **group):
    return as_child(failed_load("no-tool", name, {"kind": "exec", "name": name}, group))


@pytest.mark.parametrize(
    ("python", "child", "owner"),
    [
        pytest.param(torch(), sought("nvcc"), BUILDER, id="Python gets its shell's missing tool"),
        pytest.param(torch(), sought("nvcc", python=torch()), CHILD, id="a Python keeps its own"),
        pytest.param(None, sought("nvcc"), CHILD, id="so does the child of another program"),
        pytest.param(torch(), as_child(missing(CUBLAS["name"])), CHILD, id="a load is not moved"),
    ],
)
def test_process_that_a_childs_fault_is_reported_for(shop, python, child, owner):
    """A report tells processes apart by their ranks."""
    parent = builder(python=python, output=None, members=[{"rank": BUILDER}])
    (finding,) = report_on(shop, parent, child | {"members": [{"rank": CHILD}]})["findings"]
    assert finding["ranks"] == [owner]


MISMATCH = ["toolkit-mismatch"]


@pytest.mark.parametrize(
    ("groups", "wanted"),
    [
        pytest.param([builder(FAILED_NVCC)], MISMATCH, id="is suspected if it failed"),
        pytest.param([builder(NVCC_13)], [], id="is not if it worked"),
        pytest.param(
            [builder(NVCC_13, file("/bin/gcc", has_failed=True))], [], id="is not if gcc failed"
        ),
        pytest.param(
            [builder(FAILED_NVCC), sought("ccache")], MISMATCH, id="is despite a harmless miss"
        ),
        pytest.param(
            [
                builder(FAILED_NVCC),
                as_child(using(output="a.c:1: fatal error: Python.h: No such file\n")),
            ],
            ["jit-prerequisite-missing"],
            id="is not if a message says why it failed",
        ),
    ],
)
def test_nvcc_of_another_cuda(shop, groups, wanted):
    assert report_on(shop, *groups).codes == wanted
