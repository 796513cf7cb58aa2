"""`cudatrace triage`, and the fingerprints by which it groups."""

import json

import pytest

from pastes import collect_env, not_found, nvcc, ticket
from snapshots import bundle, missing

CUBLAS = not_found("libcublas.so.12")
# fmt: off
SAME = [
    (collect_env("2.9.0+cu130", "13.0"), collect_env("2.10.0+cu130", "13.0", "535.54.03", "NVIDIA A10")),
    (not_found("libcudnn_ops.so.9"), not_found("/home/bob/lib/libcudnn_cnn.so.9")),
    ("Error: cuTwiddle(0x7f01) failed at /a/b.cu:12", "Error: cuTwiddle(0x5e02) failed at /c/b.cu:40"),
]
DIFFERENT = [
    (CUBLAS, not_found("libcublas.so.11")),
    (CUBLAS, not_found("libcufft.so.11")),
    (CUBLAS, CUBLAS + nvcc("11.8")),
    ("RuntimeError: CUDA error: invalid argument", "RuntimeError: CUDA error: operation not permitted"),
]
# fmt: on


@pytest.mark.parametrize("texts", SAME + DIFFERENT)
def test_fingerprint_follows_the_cause_and_not_the_machine(shop, texts):
    one, other = (shop.explain(text).first["fingerprint"] for text in texts)
    assert (one == other) == (texts in SAME)


def rows_of(shop, *inputs):
    report = shop.report("triage", *inputs)
    assert report.status == 0, report.stderr
    return {row["input"].rpartition("/")[2]: row for row in report["tickets"]}


def test_every_kind_of_input_gets_a_row_with_the_largest_cause_first(shop):
    shop.write("in/a.md", collect_env("2.9.0+cu130", "13.0"))
    shop.write("in/b.md", ticket("How do I cite this?"))
    shop.write("in/c.log", "Found no NVIDIA driver on your system")
    shop.write("in/deeper/d.json", bundle(missing("libcuda.so.1")))
    shop.trace(shop.loader(), "libcurand.so.77")
    next(shop.traces.glob("*.jsonl")).rename(shop.root / "in/e.trace")
    rows = rows_of(shop, shop.root / "in")
    assert list(rows) == ["c.log", "d.json", "a.md", "e.trace", "b.md"]
    assert rows["c.log"]["fingerprint"] == rows["d.json"]["fingerprint"] == "no-driver"
    assert "pip install" in rows["a.md"]["command"]
    assert (rows["e.trace"]["verdict"], rows["b.md"]["code"]) == ("failed", None)


def test_bad_input_is_a_row_and_the_rest_are_read(shop):
    bad = [
        shop.write("empty", ""),
        shop.write("picture", b"\x89PNG\r\n"),
        shop.write("cut", bundle(missing("libcuda.so.1"))[:-9]),
        shop.root / "absent",
    ]
    rows = rows_of(shop, *bad, shop.write("good", CUBLAS))
    assert {name for name, row in rows.items() if row["error"]} == {path.name for path in bad}
    assert rows["good"]["verdict"] == "failed"
    assert shop.cudatrace("triage", *bad).returncode == 2


def test_more_inputs_than_one_child_takes(shop):
    for number in range(120):
        shop.write(f"in/{number}", CUBLAS if number != 50 else "")
    rows = rows_of(shop, shop.root / "in")
    assert (len(rows), [name for name, row in rows.items() if row["error"]]) == (120, ["50"])


def test_text_from_a_ticket_stays_text(shop):
    path = shop.write("a|`b`\x1b[2J", "RuntimeError: CUDA error: <img src=x> | `y` \x1b[2J")
    assert "\x1b" not in shop.cudatrace("triage", path).stdout
    row = shop.cudatrace("triage", "--format", "markdown", path).stdout.splitlines()[-1]
    cells = row.replace("\\|", "").strip("| ").split(" | ")
    assert len(cells) == 4 and cells[2].startswith("``") and "<img" in cells[2]


def test_output_does_not_overwrite_an_input(shop):
    path = shop.write("in/a.md", CUBLAS)
    done = shop.cudatrace("triage", "--output", path, path.parent)
    assert (done.returncode, path.read_text()) == (2, CUBLAS)


def test_row_agrees_with_explain(shop):
    path = shop.write("a.md", collect_env("2.9.0+cu130", "13.0"))
    row = json.loads(shop.cudatrace("triage", "--format", "json", path).stdout)["tickets"][0]
    report = shop.report("explain", path)
    assert (row["verdict"], row["code"], row["fingerprint"], row["command"]) == (
        report["verdict"],
        report.first["code"],
        report.first["fingerprint"],
        report.fix["command"],
    )
