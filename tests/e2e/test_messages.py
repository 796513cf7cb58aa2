"""Each message, in the logs of tests/rules/logs.txt; and the time that a large log takes."""

import json
import re

import pytest

from workshop import BUILD, ROOT

TEXT = re.sub(r"(?m)^#.*\n", "", (ROOT / "tests/rules/logs.txt").read_text())
CASES = [tuple(case.strip().split("\n", 1)) for case in re.split(r"(?m)^= ", TEXT)[1:]]


@pytest.mark.parametrize("heading, log", CASES, ids=[log[:60] for _, log in CASES])
def test_answer(shop, heading, log):
    answer, _, words = heading.partition(": ")
    report = shop.explain(log)
    if answer in ("nothing", "note"):
        assert (report.status, report.codes) == (0, [])
        assert bool(report["findings"]) == (answer == "note")
    elif answer.startswith("?"):
        assert (report.status, report.codes[:1]) == (1, ["unexplained"])
        candidates = report.first.get("candidates") or []
        assert answer[1:] in candidates if answer[1:] else not candidates
    else:
        assert (report.status, report.codes) == (1, [answer]) and report.first["fixes"]
    for word in filter(None, words.split("|")):
        assert word.lower() in json.dumps(report.first, ensure_ascii=False).lower()
    assert not re.search(r"[{\[]\w+}|\(null\)", json.dumps(report["findings"]))


def test_every_row_has_a_log(shop):
    logs = [shop.write(f"{number}.log", log) for number, (_, log) in enumerate(CASES)]
    done = shop.run(BUILD / "tests/rules/unmatched", *logs)
    assert (done.returncode, done.stdout) == (0, ""), "add a log to tests/rules/logs.txt"


def test_log_without_a_known_message_is_not_called_ok(shop):
    done = shop.cudatrace("explain", input="epoch 1\nSegmentation fault\n")
    assert done.returncode == 0 and "verdict: unknown: the log has no CUDA" in done.stdout


def test_kernel_fault_in_a_log_is_not_blamed_on_the_program(shop):
    done = shop.cudatrace("explain", input="RuntimeError: CUDA error: misaligned address\n")
    assert done.returncode == 0 and "verdict: unknown: a kernel failed" in done.stdout


@pytest.mark.parametrize(
    "earlier", ["WARNING: The NVIDIA Driver was not detected.", "sh: 1: nvcc: not found"]
)
def test_programs_own_error_leaves_an_earlier_message_a_warning(shop, earlier):
    ending = 'Traceback (most recent call last):\n  File "a.py", line 1\nValueError: bad batch'
    report = shop.explain(f"{earlier}\n{ending}")
    assert (report.first["severity"], report["failure"]["related"]) == ("warning", False)


def test_new_kind_of_message_is_read_after_many_of_another(shop):
    noise = "".join(
        f"WARN CUDA out of memory. Tried to allocate {n} MiB (GPU 0)\n" for n in range(1200)
    )
    assert shop.explain(noise + "no kernel image is available").codes == ["no-kernel-image"]


@pytest.mark.parametrize("padding", [0, 250, 1020, 1030, 5000])
def test_message_is_found_wherever_it_lies(shop, padding):
    near_miss = "libcudnn cannot open shared objects" + "x" * padding
    log = f"{near_miss} libcublas.so.12: cannot open shared object file\n{near_miss}"
    assert shop.explain(log).first["library"] == "libcublas.so.12"
