"""The order of findings. In each test one sort key decides, and the lesser keys disagree."""

from snapshots import bundle, file, good, missing, refused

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
    assert len(report.first["fixes"]) == 2 and "disagree" not in str(report.first)


def test_cause_hides_another_only_on_the_same_symptom(shop):
    group = missing("libcublas.so.12", good("/opt/libcublas.so.12"))
    group["faults"] += missing("libcudnn.so.9")["faults"]
    report = shop.report("report", shop.write("two.json", bundle(group)))
    assert report.codes == ["not-on-path", "not-installed"]
