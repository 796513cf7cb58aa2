"""A trace and its log are diagnosed together, and a bundle of them reads alike anywhere."""

import json

import pytest

from snapshot_reports import report_on
from snapshots import SUCCEEDED, cu_init, good, missing, process, variables
from workshop import search_path

STUB_MESSAGE = "RuntimeError: CUDA error: CUDA driver is a stub library\n"


def only_trace(shop):
    (path,) = shop.traces.glob("*.jsonl")
    return path


def test_log_explains_a_trace_that_shows_nothing(shop):
    shop.preloaded(shop.loader(), "libc.so.6", "@absent", env={"CUDATRACE_LOG": "off"})
    log = shop.write("log", STUB_MESSAGE)
    assert shop.report("report", "--log", log).codes == ["stub-driver"]
    assert shop.report("report").codes == []


def test_log_in_a_bundle_is_evidence(shop):
    shop.trace(shop.loader(), "libc.so.6", "@absent")
    log = shop.write("log", STUB_MESSAGE.encode("utf-16"))
    shop.cudatrace("bundle", "--log", log, "--output", shop / "sent.json")
    assert shop.report("report", shop / "sent.json").codes == ["stub-driver"]


def test_message_and_trace_of_one_fault_make_one_finding(shop):
    group = missing("libcublas.so.12", good("/opt/libcublas.so.12"))
    log = "ImportError: libcublas.so.12: cannot open shared object file: No such file or directory"
    report = report_on(shop, group, log=log)
    assert report.codes == ["not-on-path"]
    assert "libcublas.so.12: cannot open" in json.dumps(report.first["evidence"])


def test_trace_decides_between_a_messages_suspects(shop):
    log = "RuntimeError: No CUDA GPUs are available"
    assert shop.report("explain", shop.write("log", log)).codes == ["unexplained"]
    assert report_on(shop, cu_init(100, devices=""), log=log).codes == ["devices-hidden"]


def test_error_in_the_log_comes_before_the_load_that_failed_last(shop):
    group = missing("libcublas.so.12", good("/opt/libcublas.so.12"))
    assert report_on(shop, group).first["severity"] == "error"
    report = report_on(shop, group, log=STUB_MESSAGE)
    assert report.codes == ["stub-driver", "not-on-path"]


def test_message_of_a_run_that_succeeded_is_no_error(shop):
    report = report_on(shop, process(ending=SUCCEEDED), log=STUB_MESSAGE)
    assert [finding["severity"] for finding in report["findings"]] == ["warning"]


def test_early_message_of_a_long_log_is_kept(shop):
    shop.trace(shop.loader(), "libc.so.6", "@absent")
    log = shop.write("log", STUB_MESSAGE + "step 1, loss 0.5\n" * 100_000)
    shop.cudatrace("bundle", "--log", log, "--output", shop / "sent.json")
    assert (shop / "sent.json").stat().st_size < log.stat().st_size / 2
    assert shop.report("report", shop / "sent.json").codes == ["stub-driver"]


def test_end_of_a_log_past_the_size_limit_is_kept(shop):
    shop.trace(shop.loader(), "libc.so.6", "@absent")
    with open(shop / "log", "w") as log:
        log.seek(1 << 30)
        log.write(STUB_MESSAGE)
    assert shop.report("report", "--log", shop / "log").codes == ["stub-driver"]


@pytest.mark.parametrize("style", ["text", "json", "markdown", "html"])
def test_explain_repeats_only_the_message(shop, style):
    done = shop.cudatrace("explain", "--format", style, input=f"token hunter2\n{STUB_MESSAGE}")
    assert "stub-driver" in done.stdout and "hunter2" not in done.stdout


def test_unreadable_log_is_refused(shop):
    shop.trace(shop.loader())
    done = shop.cudatrace("report", "--log", shop / "absent")
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot read" in done.stderr


def test_readers_own_search_path_changes_nothing(shop):
    library = shop.library("readers/libcurand.so.77")
    shop.trace(shop.loader(), library.name)
    trace, findings = only_trace(shop), []
    for env in ({}, search_path(library.parent)):
        for saved in shop.traces.glob(f"{trace.name}?*"):
            saved.unlink()
        findings.append(shop.report("report", trace, env=env)["findings"])
    assert findings[0] == findings[1]
    assert findings[0][0]["code"].endswith("not-installed")


def off_path(**proof):
    tried = {"code": "not-on-path", "library": "libcublas.so.12"}
    tried |= {"proposed": variables(LD_LIBRARY_PATH="/opt"), "detail": "would do harm"} | proof
    proofs = [tried] if proof else []
    return missing("libcublas.so.12", good("/opt/libcublas.so.12"), group={"proofs": proofs})


def test_untried_change_is_offered_without_a_proof(shop):
    fix = report_on(shop, off_path()).fix
    assert (fix["env"], fix["proof"]) == ({"LD_LIBRARY_PATH": "/opt"}, "none")


@pytest.mark.parametrize(
    "key",
    [
        {},
        {"code": "named-otherwise"},
        {"library": "libcublasLt.so.12"},
        {"proposed": variables(LD_LIBRARY_PATH="/opt:/srv")},
    ],
)
@pytest.mark.parametrize("outcome", [{"is_withheld": True}, {"outcome": "withheld"}])
def test_withheld_fix_stays_withheld_whatever_its_key(shop, key, outcome):
    report = report_on(shop, off_path(**key, **outcome))
    assert report.codes == ["not-on-path"]
    assert not [fix for fix in report.first["fixes"] if "env" in fix]


def test_proof_of_another_change_proves_nothing(shop):
    other = variables(LD_LIBRARY_PATH="/srv")
    fix = report_on(shop, off_path(proposed=other, changes=other, level="loaded")).fix
    assert (fix["env"], fix["proof"]) == ({"LD_LIBRARY_PATH": "/opt"}, "none")


def test_values_from_a_later_release_are_ignored(shop):
    group = off_path(level="witnessed", outcome="splendid")
    group["requests"].append({"kind": "teleport", "outcome": "sideways", "name": "x"})
    group["libraries"] = [good("/lib/libz.so.1", state="haunted", colour="red")]
    report = report_on(shop, group, source="hologram", proved_to="witnessed")
    assert (report.codes, report.fix["proof"]) == (["not-on-path"], "none")
