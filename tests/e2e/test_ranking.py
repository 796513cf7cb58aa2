"""The order of findings. In each test one sort key decides, and the lesser keys disagree."""

import shutil

import pytest

from snapshots import bundle, failed_load, file, good, missing, refused, variables
from workshop import search_path

ABSENT, ALSO_ABSENT = "libcurand.so.77", "libcufft.so.77"


def order(report):
    return [finding["library"] for finding in report["findings"]]


def test_what_was_fatal_comes_before_what_was_survived(shop):
    damaged = shop.write("lib/libcudnn.so.77", "")
    report = shop.trace(shop.loader(), f"?{ABSENT}", f"?{ALSO_ABSENT}", damaged)
    assert order(report) == [damaged.name, ABSENT]


def test_rank_comes_before_its_launcher(shop):
    script = f'"$0" "?{ABSENT}"; RANK=0 "$0" "?{ALSO_ABSENT}"'
    assert order(shop.trace("sh", "-c", script, shop.loader())) == [ALSO_ABSENT, ABSENT]


def test_cause_with_a_proved_fix_comes_before_one_without(shop):
    off_path = shop.library("cuda/lib64/libcudnn.so.77")
    names = [f"?{name}" for name in (ABSENT, ALSO_ABSENT, off_path.name)]
    report = shop.trace(shop.loader(), *names, env={"CUDA_HOME": shop / "cuda"})
    assert order(report) == [off_path.name, ABSENT]


def test_cause_that_explains_more_comes_first(shop):
    damaged = shop.write("lib/libcudnn.so.77", "")
    report = shop.trace(shop.loader(), f"?{damaged}", f"?{ABSENT}", f"?{ALSO_ABSENT}")
    assert order(report) == [ABSENT, damaged.name]


def test_of_two_equals_the_earlier_comes_first(shop):
    """The second has suspects and the first has none, so selection takes them the other way."""
    first = shop.library("libcudnn.so.77", calls=["mystery"])
    second = shop.library("libnccl.so.77", needs=[shop.library(f"gone/{ABSENT}")])
    script = f'"$0" "?{first}" "?{second}"; rm -r {second} gone'
    report = shop.trace("sh", "-c", script, shop.loader())
    assert report.codes == ["unexplained"] * 2
    assert [finding["needed_by"] for finding in report["findings"]] == [str(first), str(second)]


def test_tie_between_causes_is_left_open(shop):
    wrapper = file("/lib/libspy.so", rule="preload", wraps_dlopen=True)
    reason = "cannot allocate memory in static TLS block: No such file"
    group = refused(reason, {"rule": "runpath"}, is_direct=True, group={"libraries": [wrapper]})
    report = shop.report("report", shop.write("tie.json", bundle(group)))
    assert report.codes == ["unexplained"]
    assert sorted(report.first["candidates"]) == ["foreign-interposer", "static-tls"]
    assert len(report.first["fixes"]) == 2 and "as they are now" not in str(report.first)


def test_cause_hides_another_only_on_the_same_symptom(shop):
    group = missing("libcublas.so.12", good("/opt/libcublas.so.12"))
    group["faults"] += missing("libcudnn.so.9")["faults"]
    report = shop.report("report", shop.write("two.json", bundle(group)))
    assert report.codes == ["not-on-path", "not-installed"]


@pytest.fixture
def two_faults_in_one_load(shop):
    """The extension needs V3 of libold, which no copy has. Its helper needs V2, which one has."""

    def provider(directory, *versions):
        script = "".join(f"{version} {{ global: f{version}; }};" for version in versions)
        flags = [f"-Wl,--version-script={shop.write(f'{directory}/map', script)}"]
        return shop.library(f"{directory}/libold.so.6", [f"f{v}" for v in versions], flags=flags)

    newest = provider("build", "V1", "V2", "V3")
    provider("env", "V1"), provider("system", "V1", "V2")
    helper = shop.library("env/libhelper.so", calls=["fV2"], needs=[newest])
    extension = shop.library(
        "env/libcudnn.so.9", calls=["fV3", "fV2"], needs=[newest, helper], rpath="$ORIGIN"
    )
    shutil.rmtree(shop / "build")
    return extension, search_path(shop / "system")


@pytest.mark.parametrize("command", ["run", "check"])
def test_fix_that_is_not_enough_does_not_put_its_finding_first(
    shop, two_faults_in_one_load, command
):
    extension, env = two_faults_in_one_load
    loader = ["--", shop.loader()] if command == "run" else []
    report = shop.report(command, *loader, extension, env=env)
    assert report.codes[0] == "library-too-old" and len(report.codes) == 2


@pytest.mark.parametrize("named", ["V3", "V4"])
def test_fault_that_the_error_names_comes_before_one_with_a_proved_fix(shop, named):
    """The loader may name another of the versions that the same file lacks."""
    old = file("/env/libold.so.6", rule="ld_library_path", entry=1)
    error = f"/env/libold.so.6: version `{named}' not found (required by /app/other.so)"
    group = failed_load("no-version", old["name"], {"error": error}, version="V2", found=old)
    group["faults"].append(
        group["faults"][0] | {"version": "V3", "requester": file("/app/other.so")}
    )
    group["faults"][0]["copies"] = [good("/lib/libold.so.6", rule="cache")]
    group["variables"] = variables(LD_LIBRARY_PATH="/env")
    group["output"] = f"ImportError: {error}\n"
    unset = [{"name": "LD_LIBRARY_PATH"}]
    proof = {"code": "shadowed-library", "library": old["name"], "outcome": "fixed"}
    group["proofs"] = [proof | {"proposed": unset, "changes": unset, "level": "resolved"}]
    report = shop.report("report", shop.write("two.json", bundle(group)))
    assert report.codes == ["library-too-old", "shadowed-library"]
    assert report["findings"][1]["fixes"][0]["proof"] == "resolved"


def test_finding_is_worded_from_the_version_that_the_error_names(shop):
    error = "/env/libold.so.6: version `V3' not found (required by /app/other.so)"
    old = file("/env/libold.so.6")
    group = failed_load("no-version", old["name"], {"error": error}, version="V2", found=old)
    group["faults"].append(
        group["faults"][0] | {"version": "V3", "requester": file("/app/other.so")}
    )
    group["output"] = f"ImportError: {error}\n"
    report = shop.report("report", shop.write("two.json", bundle(group)))
    assert [finding["symbol"] for finding in report["findings"]] == ["V3"]
