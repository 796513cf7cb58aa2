"""Broken and oversized inputs end in a finding or a clear error, within a cap on memory and time."""

import json
import os
import resource
import struct

import pytest

from elf_writer import Elf, Import
from workshop import BOUND_BY_MODES, CUDATRACE, IS_SANITIZED

NAME = "libcudnn.so.99"  # a CUDA library that no machine has
MIB = 1 << 20


def set_caps():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60) if IS_SANITIZED else (10, 10))
    if not IS_SANITIZED:  # ASan reserves terabytes
        resource.setrlimit(resource.RLIMIT_DATA, (768 * MIB, 768 * MIB))


def check(shop, target, path="lib", **options):
    env = {"LD_LIBRARY_PATH": shop / path}
    return shop.report("check", target, env=env, preexec_fn=set_caps, **options)


def refusal(shop, *arguments, **options):
    done = shop.cudatrace(*arguments, preexec_fn=set_caps, **options)
    assert done.returncode == 2 and done.stderr.count("\n") == 1, done.stderr[:2000]
    return done.stderr


def user_of(shop, *needed, **contents):
    (shop / "lib").mkdir(exist_ok=True)
    return shop.write("libuser.so", Elf(needed=list(needed), **contents).image())


def sparse(shop, name, start, size):
    path = shop.write(name, start)
    os.truncate(path, size)
    return path


def record(event, pid=1, **fields):
    return (
        json.dumps({"v": 1, "e": event, "pid": pid, "image": 1, **fields}).replace(" ", "") + "\n"
    )


def bundle_of(shop, **stack):
    snapshot = {"stacks": [{"machine": {}, **stack}]}
    return shop.write("bundle.json", json.dumps({"cudatrace_bundle": 1, "snapshot": snapshot}))


ODD_FILES = {
    "fifo": (os.mkfifo, "FIFO"),
    "device": (lambda path: path.symlink_to("/dev/zero"), "device"),
    "directory": (os.mkdir, "directory"),
    "link-loop": (lambda path: path.symlink_to(path.name), "loop"),
    "dangling-link": (lambda path: path.symlink_to("gone"), "gone"),
}


@pytest.mark.parametrize("kind", ODD_FILES)
def test_an_odd_file_named_like_a_library_is_pointed_out(shop, kind):
    make, words = ODD_FILES[kind]
    user = user_of(shop, NAME)
    make(shop / "lib" / NAME)
    finding = check(shop, user).first
    shown = str([finding["summary"], finding["evidence"]]).replace(str(shop.root), "")
    assert f"/lib/{NAME}" in shown and words in shown


@pytest.mark.parametrize("command", ["check", "report", "bundle"])
@pytest.mark.parametrize("kind", ["fifo", "device", "link-loop", "dangling-link"])
def test_an_odd_file_is_refused_as_an_input(shop, command, kind):
    ODD_FILES[kind][0](shop / NAME)
    assert NAME in refusal(shop, command, shop / NAME)


def test_an_endless_log_is_refused(shop):
    assert "limit of 64 MiB" in refusal(shop, "explain", "/dev/zero")


def test_a_directory_that_is_a_link_loop_does_not_end_the_search(shop):
    shop.link("loop", "loop")
    found = shop.write(f"lib/{NAME}", Elf().image())
    user = user_of(shop, NAME, runpath="$ORIGIN/loop:$ORIGIN/lib")
    assert shop.run(shop.loader(), user).returncode == 0
    assert check(shop, user, "absent")["libraries"][-1]["path"] == str(found)


def test_a_dependency_cycle_loads(shop):
    for name, needed in (("liba.so", ["libb.so", "liba.so"]), ("libb.so", ["liba.so"])):
        shop.write(f"lib/{name}", Elf(needed=needed, rpath="$ORIGIN").image())
    report = check(shop, user_of(shop, "liba.so"))
    assert report.codes == []
    assert [os.path.basename(entry["path"]) for entry in report["libraries"]][-2:] == [
        "liba.so",
        "libb.so",
    ]


def test_an_environment_with_odd_files_and_loops_is_checked(shop):
    site = "venv/lib/python3.11/site-packages"
    shop.write("venv/pyvenv.cfg", "home = /usr/bin\n")
    shop.link(f"{site}/package/again", ".")
    shop.link(f"{site}/loop", "loop")
    shop.link(f"{site}/endless-1.0.dist-info/RECORD", "/dev/zero")
    sparse(shop, f"{site}/huge-1.0.dist-info/RECORD", "", 1 << 40)
    os.mkfifo(shop / site / "package" / NAME)
    assert check(shop, shop / "venv").first["culprit"] == str(shop / site / "package" / NAME)


def test_an_unreadable_directory_is_blamed(shop):
    user = user_of(shop, NAME)
    shop.write(f"lib/{NAME}", Elf().image())
    if BOUND_BY_MODES and shop.run(*BOUND_BY_MODES, "true").returncode:
        pytest.skip("root may not give up its capabilities here")
    (shop / "lib").chmod(0)
    try:
        assert check(shop, user, wrapper=BOUND_BY_MODES).codes == ["permission-denied"]
    finally:
        (shop / "lib").chmod(0o700)


@pytest.mark.parametrize("style", ["text", "json", "markdown", "html"])
def test_names_that_are_not_utf8_are_spelt_out(shop, style):
    directory, name = os.fsdecode(b"caf\xe9"), os.fsdecode(b"lib\xff\x1b[2J.so")
    user = shop.write(f"{directory}/libuser.so", Elf(needed=[name], runpath="$ORIGIN").image())
    done = shop.cudatrace("check", "--format", style, user)
    assert done.returncode == 1 and "\x1b" not in done.stdout
    assert ("lib\uf7ff" if style == "json" else "lib\\xff") in done.stdout.encode().decode()


# Cuts the file short as soon as it has been mapped.
TRUNCATOR = r"""
#include <dlfcn.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
int close(int descriptor) {
    struct stat closed, victim;
    if (!fstat(descriptor, &closed) && !stat(getenv("VICTIM"), &victim) &&
        closed.st_ino == victim.st_ino) truncate(getenv("VICTIM"), 0);
    return ((int (*)(int))dlsym(RTLD_NEXT, "close"))(descriptor);
}
"""


def truncating(shop, victim):
    options = shop.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    truncator = shop.library("truncator.so", source=TRUNCATOR)
    return {"LD_PRELOAD": truncator, "VICTIM": victim, "ASAN_OPTIONS": options}


def test_a_library_truncated_while_it_is_read(shop):
    victim = shop.library(NAME, calls=["absent"])
    assert "cut short while" in refusal(shop, "check", victim, env=truncating(shop, victim))


@pytest.mark.parametrize("trouble", ["truncated", "past-a-limit"])
def test_one_bad_file_does_not_end_an_audit(shop, trouble):
    _, site = shop.venv()
    bad = shop.library(site / "package" / NAME, calls=["absent"])
    if trouble == "past-a-limit":
        bad.write_bytes(Elf(imports=[Import("x" * MIB)] * 50_000).image())
    for package, needed in (("package", "libcurand.so.99"), ("zoo", "libnccl.so.99")):
        shop.write(site / package / "user.so", Elf(needed=[needed]).image())
    env = truncating(shop, bad) if trouble == "truncated" else {}
    findings = shop.report("check", shop / "venv", env=env)["findings"]
    assert {"libcurand.so.99", "libnccl.so.99"} <= {n for f in findings for n in f["libraries"]}
    (own,) = [finding for finding in findings if finding["culprit"] == str(bad)]
    assert ("is empty" if trouble == "truncated" else "could not be checked") in own["summary"]


def test_a_trace_truncated_while_it_is_read(shop):
    victim = shop.write("trace.jsonl", record("start") * 1000)
    assert f"cannot read {victim}" in refusal(shop, "report", victim, env=truncating(shop, victim))


PAST_ELF_LIMITS = {
    "dynamic-entries": Elf(needed=["liba.so"] * 5000),
    "name": Elf(needed=["x" * 5000]),
    "search-list": Elf(runpath=":" * 300_000),
    "versions": Elf(exports=[("symbol", f"V{number}", False) for number in range(5000)]),
}


@pytest.mark.parametrize("limit", PAST_ELF_LIMITS)
def test_a_library_past_a_limit_is_not_read(shop, limit):
    report = check(shop, shop.write(NAME, PAST_ELF_LIMITS[limit].image()))
    assert report.codes == ["damaged-file"] and "limits" in str(report.first)


def test_searches_past_the_limit_are_refused(shop):
    names = [f"lib{number}.so" for number in range(4000)]
    user = user_of(shop, *names, runpath=":".join(["/absent"] * 30_000))
    assert "limit of 1000000 places" in refusal(shop, "check", user)


def test_overlong_symbol_names_are_refused(shop):
    user = user_of(shop, imports=[Import("x" * MIB)] * 50_000)
    assert "limit of 64 MiB" in refusal(shop, "check", user)


def test_a_claim_of_millions_of_sections_is_ignored(shop):
    image = bytearray(Elf().image())
    struct.pack_into("<Q", image, 40, len(image))  # e_shoff; with no e_shnum, section 0 counts them
    image += struct.pack("<32xQ24x", 4_000_000)
    library = sparse(shop, NAME, bytes(image), 256 * MIB)
    # Under a cap, libelf would fail to allocate and do no harm; so the peak is measured instead.
    child = os.posix_spawn(CUDATRACE, [CUDATRACE, "check", library], shop.environment)
    _, status, usage = os.wait4(child, 0)
    assert status == 0 and usage.ru_maxrss * 1024 < 512 * MIB


def test_a_long_chain_of_libraries_is_followed(shop):
    for number in range(2000):
        shop.write(f"lib/lib{number}.so", Elf(needed=[f"lib{number + 1}.so"]).image())
    assert check(shop, user_of(shop, "lib0.so")).first["library"] == "lib2000.so"


def test_thousands_of_missing_libraries_and_symbols_are_reported(shop):
    names = [f"lib{number}.so" for number in range(4000)]
    user = user_of(shop, *names, imports=[Import(f"f{number}") for number in range(50_000)])
    assert len(check(shop, user)["undefined_symbols"]) == 50_000


@pytest.mark.parametrize(
    ("start", "size", "limit"),
    [('{"v":1', 2 << 30, "1 GiB"), ('{"cudatrace_bundle":1', 65 * MIB, "64 MiB")],
    ids=["trace", "bundle"],
)
def test_an_oversized_file_is_refused(shop, start, size, limit):
    assert f"limit of {limit}" in refusal(shop, "report", sparse(shop, "input", start, size))


@pytest.mark.parametrize("start", ['{"v":1,"e":', '{"cudatrace_bundle":1,"snapshot":'])
def test_deep_json_is_refused(shop, start):
    assert "cannot read" in refusal(shop, "report", shop.write("input", start + "[" * MIB))


def test_records_nested_past_the_limit_are_refused(shop):
    library = {"name": "a", "path": "/a"}
    for _ in range(20):
        library = {"name": "a", "path": "/a", "rivals": [library]}
    assert "rivals.rivals" in refusal(shop, "report", bundle_of(shop, libraries=[library]))


def bundle_with_many(shop, kind, count):
    def library(number):
        return {"name": f"libcublas.so.{number}", "path": f"/{number}/libcublas.so.{number}"}

    item = {
        "libraries": library,
        "requests": lambda number: {"name": f"libcudart.so.{number}", "outcome": "failed"},
        "faults": lambda number: {"name": f"libcudnn.so.{number}", "requester": library(number)},
        "variables": lambda number: {"name": f"V{number}", "value": "1"},
        "members": lambda number: {"host": f"host{number}", "rank": number},
    }[kind]
    stack = {"requests": [{"name": "start"}], kind: [item(number) for number in range(count)]}
    return bundle_of(shop, **stack)


@pytest.mark.parametrize(
    ("kind", "count"),
    [("libraries", 10_000), ("faults", 500), ("requests", 50_000), ("variables", 50_000),
     ("members", 50_000)],
)  # fmt: skip
def test_a_bundle_with_a_long_list_ends_in_time(shop, kind, count):
    done = shop.cudatrace("report", bundle_with_many(shop, kind, count), preexec_fn=set_caps)
    assert done.returncode == (kind == "faults"), done.stderr


@pytest.mark.parametrize(("kind", "limit"), [("libraries", 20_000), ("faults", 10_000)])
def test_a_bundle_with_a_list_past_the_limit_is_refused(shop, kind, limit):
    assert "limit" in refusal(shop, "report", bundle_with_many(shop, kind, limit + 1))


def test_a_bundle_with_an_absurd_number(shop):
    bundle = bundle_of(shop, verification=[{"step": "kernel", "gpu": -(2**63)}])
    assert shop.report("report", bundle)["verification"][0]["gpu"] < 0


def test_a_fork_with_an_absurd_count_of_loads(shop):
    lines = [record("start", exe="/a"), record("dlopen", id=1, name=NAME)]
    lines.append(record("fork", pid=2, parent=1, opens=-(2**63)))
    report = shop.report("report", shop.write("trace.jsonl", "".join(lines)))
    assert [request["name"] for request in report["requests"]] == [NAME]


def test_failed_execs_keep_their_own_unknown_errors(shop):
    lines = [record("start", exe="/a")]
    lines += [record("spawn", owner=1, file=f"tool{number}", errno=number) for number in (901, 902)]
    report = shop.report("report", shop.write("trace.jsonl", "".join(lines)))
    errors = [request["error"] for request in report["requests"]]
    assert errors == ["Unknown error 901", "Unknown error 902"]


def test_forks_past_the_limit_on_inherited_events_are_reported_as_left_out(shop):
    lines = [record("start", exe="/a")] + [record("object", path="/b")] * 3000
    lines += [record("fork", pid=pid, parent=1) for pid in range(2, 1000)]
    trace = shop.write("trace.jsonl", "".join(lines))
    assert "left out" in str(shop.report("report", trace, preexec_fn=set_caps)["limits"])


def test_objects_past_the_limit_are_reported_as_left_out(shop):
    lines = [record("start", exe="/a")] + [record("object", path=f"/{n}") for n in range(100_000)]
    report = shop.report("report", shop.write("trace.jsonl", "".join(lines)), preexec_fn=set_caps)
    assert len(report["libraries"]) == 32_768 and "left out" in str(report["limits"])


def test_a_log_that_starts_with_zeros_is_not_taken_for_utf16(shop):
    log = shop.write("log", "\0" * 5000 + f"{NAME}: cannot open shared object file")
    assert shop.report("explain", log).first["library"] == NAME


@pytest.mark.parametrize(
    "piece", ["a: cannot open shared object file ", "undefined symbol: _Z", "[1", "\\", "libcuda"]
)
def test_a_long_repetitive_log_ends_in_time(shop, piece):
    text = f"{NAME}: cannot open shared object file\n" + piece * (4 * MIB // len(piece))
    report = shop.report("explain", shop.write("log", text), preexec_fn=set_caps)
    assert NAME in [finding["library"] for finding in report["findings"]]
