"""Which change to LD_LIBRARY_PATH or LD_PRELOAD is offered, and how it gets past a script."""

from pathlib import Path

import pytest

from shadowing import SYMBOL, Shadowing
from snapshot_reports import report_on
from snapshots import file, good, missing, refused, unbound, variables, wheel
from workshop import search_path

LINKER, CUBLAS = "libnvJitLink.so.12", "libcublas.so.12"


def change(report):
    """The one change of variables that is offered, or None."""
    return next((fix["env"] for fix in report.first["fixes"] if "env" in fix), None)


def off_path(directory="/new", path=None, **group):
    group["variables"] = variables(LD_LIBRARY_PATH=path)
    return missing(CUBLAS, good(f"{directory}/{CUBLAS}"), group=group)


ADDITIONS = {
    "empty value has no entry for the current directory": (off_path(path=""), search_path("/new")),
    "semicolon separates too": (off_path(path="/a;/b"), search_path("/a", "/b", "/new")),
    **{
        f"loader would expand {token}": (off_path(f"/opt/{token}/cuda"), None)
        for token in ("$ORIGIN", "$LIB", "$PLATFORM", "${ORIGIN}", "${LIB}", "${PLATFORM}")
    },
    "loader leaves another dollar alone": (off_path("/opt/$x"), search_path("/opt/$x")),
    "colon fits in no list": (off_path("/a:b"), None),
    "semicolon fits only in a preload": (off_path("/a;b"), {"LD_PRELOAD": f"/a;b/{CUBLAS}"}),
    **{f"{blank!r} fits in no preload": (off_path(f"/a;b{blank}c"), None) for blank in " \t\n"},
    "setuid program ignores the variable": (off_path(is_secure=True), None),
}


@pytest.mark.parametrize(("group", "wanted"), ADDITIONS.values(), ids=ADDITIONS)
def test_directory_is_added_to_the_search(shop, group, wanted):
    report = report_on(shop, group)
    assert (report.codes, change(report)) == (["not-on-path"], wanted)


def shadowed(rule, better=None, path=None, entry=1, name=LINKER, **group):
    """An old copy, found by that rule, won over one in /new/lib with the fields `better`."""
    old = file(f"/old/{name}", rule=rule, entry=entry)
    group["variables"] = variables(LD_LIBRARY_PATH=path)
    return unbound(SYMBOL, old, good(f"/new/lib/{name}", **(better or {})), group=group)


def owned(manager, root):
    return {"owners": [wheel("it", manager=manager, root=root)]}


CXX, LATER = "libstdc++.so.6", {"rule": "runpath"}
FIRST, PRELOADED = search_path("/new/lib"), {"LD_PRELOAD": f"/new/lib/{LINKER}"}
# fmt: off
REPLACEMENTS = {
    "path wins over RUNPATH": (shadowed("runpath"), FIRST),
    "only a preload wins over RPATH": (shadowed("rpath"), PRELOADED),
    "only a preload wins over a full path": (shadowed("path"), PRELOADED),
    "path does not win over a preload": (shadowed("preload"), PRELOADED),
    "entry of a RUNPATH is not one of the variable's": (shadowed("runpath", {"rule": "cache"}, "/mine"), search_path("/new/lib", "/mine")),
    "copy that others can replace is not offered": (shadowed("runpath", {"is_replaceable": True}), None),
    "conda's whole lib does not go first for libstdc++": (shadowed("cache", owned("conda", "/new"), name=CXX), {"LD_PRELOAD": f"/new/lib/{CXX}"}),
    "conda's lib goes first for a CUDA library": (shadowed("cache", owned("conda", "/new")), FIRST),
    "conda package's own directory goes first": (shadowed("cache", owned("conda", "/"), name=CXX), FIRST),
    "wheel's directory goes first": (shadowed("cache", owned("pip", "/new"), name=CXX), FIRST),
}
# fmt: on


@pytest.mark.parametrize(("group", "wanted"), REPLACEMENTS.values(), ids=REPLACEMENTS)
def test_better_copy_is_made_to_win(shop, group, wanted):
    assert change(report_on(shop, group)) == wanted


@pytest.mark.parametrize(
    ("directory", "variable"),
    [
        ("/lib", "LD_PRELOAD"),
        ("/lib64", "LD_PRELOAD"),
        ("/usr/lib", "LD_PRELOAD"),
        ("/usr/lib64", "LD_PRELOAD"),
        ("/usr/lib/x86_64-linux-gnu", "LD_PRELOAD"),
        ("/usr/lib/cuda", "LD_LIBRARY_PATH"),
    ],
)
def test_systems_whole_directory_does_not_go_first(shop, directory, variable):
    group = unbound(SYMBOL, file(f"/old/{LINKER}", rule="runpath"), good(f"{directory}/{LINKER}"))
    assert list(change(report_on(shop, group))) == [variable]


def test_empty_entry_is_named_when_it_is_dropped(shop):
    fix = report_on(shop, shadowed("ld_library_path", LATER, ":/mine")).fix
    assert fix["env"] == search_path("/mine") and "the empty entry" in fix["summary"]


@pytest.mark.parametrize("is_replaceable", [False, True])
def test_file_that_others_can_replace_is_never_preloaded(shop, is_replaceable):
    group = refused(
        "cannot allocate memory in static TLS block", {"is_replaceable": is_replaceable}
    )
    wanted = None if is_replaceable else {"LD_PRELOAD": "/lib/libcudnn.so.9"}
    assert change(report_on(shop, group)) == wanted


def script_changed(original, name="LD_LIBRARY_PATH"):
    return [{"name": name, "original": original, "by": "start.sh"}]


def behind_script(original, received, entry):
    """The user set `original`, and a script made `received` of it, whose `entry` is /old."""
    return shadowed("ld_library_path", LATER, received, entry, overrides=script_changed(original))


# fmt: off
SCRIPTS = {
    "user's only entry is dropped": (behind_script("/old", "/front:/old", 2), {"LD_LIBRARY_PATH": None}),
    "user's only entry is dropped between two": (behind_script("/old", "/front:/old:/back", 2), {"LD_LIBRARY_PATH": None}),
    "user's own empty entry stays": (behind_script("/mine::/old", "/front:/mine::/old", 4), search_path("/mine", "")),
    "script that empties the path would undo a change": (off_path(path="", overrides=script_changed(None)), {"LD_PRELOAD": f"/new/{CUBLAS}"}),
}
# fmt: on


@pytest.mark.parametrize(("group", "wanted"), SCRIPTS.values(), ids=SCRIPTS)
def test_change_is_to_what_the_user_sets_before_a_script(shop, group, wanted):
    assert change(report_on(shop, group)) == wanted


def test_variable_that_is_no_list_has_no_part_for_the_user(shop):
    """Whatever the script does with the user's CUDA_HOME, it is not adding entries around it."""
    group = missing(CUBLAS) | {"faults": [], "output": "fatal: Missing libdevice file\n"}
    group["requests"].pop()
    group["toolchain"] = {"parts": [file("/cuda/nvvm/libdevice/libdevice.10.bc")]}
    group["variables"] = variables(CUDA_HOME="/old")
    report = report_on(shop, group | {"overrides": script_changed("/old", "CUDA_HOME")})
    assert change(report) is None and report.fix["summary"].startswith("start.sh sets CUDA_HOME")


@pytest.mark.parametrize("needed", [["/new"], ["/new", "/more"]])
def test_summary_says_when_the_trial_needed_a_further_change(shop, needed):
    proof = {"code": "not-on-path", "library": CUBLAS, "level": "resolved"}
    proof["proposed"] = variables(**search_path("/new"))
    proof["changes"] = variables(**search_path(*needed))
    fix = report_on(shop, off_path(proofs=[proof])).fix
    assert fix["env"] == search_path(*needed)
    assert ("a second error" in fix["summary"]) == (len(needed) > 1)


def links_in(directory):
    return {link.name: link.readlink() for link in Path(directory).iterdir()}


def test_directory_with_a_colon_is_reached_through_a_link(shop):
    library = shop.library("cuda:12/libcurand.so.77")
    user = shop.library("cuda:12/ext.so", needs=[library])
    report = shop.fix("not-on-path", shop.loader(), user)
    assert links_in(report.fix["env"]["LD_LIBRARY_PATH"]) == {library.name: library}


def test_no_link_is_made_to_a_file_that_others_can_replace(shop):
    directory = shop.library("lib/libcurand.so.77.1", soname="libcurand.so.77").parent
    directory.chmod(0o777)
    report = shop.diagnose(
        "missing-link", shop.loader(), "libcurand.so.77", env=search_path(directory)
    )
    assert change(report) is None and not (shop.traces / "links").exists()


def test_no_link_is_made_for_an_image(shop):
    """The link would be outside the image, where its programs could not reach it."""
    library = shop.library("image/usr/lib/libcurand.so.77.1", soname="libcurand.so.77")
    shop.library("image/app/ext.so", needs=[library], flags=["-nostdlib"])
    before = set(shop.root.rglob("*"))
    report = shop.report("check", "--root", shop / "image", "/app/ext.so")
    assert (report.codes, change(report)) == (["missing-link"], None)
    assert not any(line.startswith("withheld") for line in report.first["evidence"])
    assert set(shop.root.rglob("*")) - before == {shop / "report.json"}


@pytest.mark.parametrize("separator", " \t\n:")
def test_path_with_a_separator_is_preloaded_by_its_name(shop, separator):
    """The program opens the old copy by its path, so only a preload can win."""
    fault = Shadowing(shop, f"my{separator}app")
    fix = shop.fix("already-loaded", shop.loader(), fault.old, fault.user).fix
    assert (fix["env"]["LD_PRELOAD"], fix["summary"]) == (LINKER, f"preload {LINKER}")
    assert links_in(fix["env"]["LD_LIBRARY_PATH"]) == {LINKER: fault.new}


def test_link_goes_first_where_every_other_change_does_harm(shop):
    """To drop old/ or put app/ first would change libhelper. A preload would stop a shell from
    starting, since only the program finds libown."""
    fault = Shadowing(shop)
    own = shop.library("own/libown.so")
    shop.library(fault.new, [SYMBOL], needs=[own])
    for directory in "app", "old":
        helper = shop.library(f"{directory}/libhelper.so")
    shop.library(fault.user, calls=[SYMBOL], needs=[fault.new, helper], runpath="$ORIGIN")
    program = shop.loader("bin/own", needs=[own], runpath=str(own.parent))
    fix = shop.fix("shadowed-library", program, fault.user, env=fault.broken).fix
    links, old = fix["env"]["LD_LIBRARY_PATH"].split(":")
    assert (links_in(links), old) == ({LINKER: fault.new}, str(fault.old.parent))


def test_dropping_an_old_toolkit_may_move_its_other_cuda_libraries(shop):
    fault = Shadowing(shop)
    for directory in "app", "old":
        random = shop.library(f"{directory}/libcurand.so.10")
    shop.library(fault.user, calls=[SYMBOL], needs=[fault.new, random], runpath="$ORIGIN")
    report = shop.fix("shadowed-library", *fault.command, env=fault.broken)
    assert report.fix["env"] == {"LD_LIBRARY_PATH": None}


def test_entry_is_not_dropped_if_another_wrong_copy_would_then_win(shop):
    """Every load succeeds, so only the file that the loader picks shows whether a change works."""
    for directory, major in ("a", 13), ("b", 13), ("own", 12):
        runtime = shop.library(f"runtimes/libcudart.so.{major}")
        cudnn = shop.library(f"{directory}/libcudnn.so.9", needs=[runtime])
    user = shop.library("ext.so", needs=[cudnn, runtime], runpath=str(cudnn.parent))
    path = shop / "a", shop / "b", runtime.parent
    report = shop.trace(shop.loader(), user, env=search_path(*path))
    assert report.codes == ["shadowed-library"]
    assert report.fix["env"] == search_path(cudnn.parent, *path)
