"""A log that was compressed, or that a terminal wrapped, reads like the clean one."""

import gzip
import textwrap

import pytest

from test_messages import CASES

LOGS = [
    'docker: Error response from daemon: could not select device driver "" with capabilities: [[gpu]].\n',
    """Traceback (most recent call last):
  File "/home/someone/projects/a-long-name/venv/lib/python3.11/site-packages/torch/__init__.py", line 405, in <module>
    from torch._C import *  # noqa: F403
ImportError: /home/someone/projects/a-long-name/venv/lib/python3.11/site-packages/nvidia/cusparse/lib/libcusparse.so.12: undefined symbol: __nvJitLinkComplete_12_4, version libnvJitLink.so.12
""",
    """$ ./server --model weights.bin
./server/build/bin/inference-server: error while loading shared libraries: libcublas.so.12: cannot open shared object file: No such file or directory
make: *** [Makefile:3: serve] Error 127
""",
]


def findings(shop, content):
    return shop.report("explain", shop.write("job.log", content))["findings"]


def wrapped(log, width):
    lines = log.splitlines()
    return "".join(
        line[at : at + width] + "\n" for line in lines for at in range(0, len(line), width)
    )


@pytest.mark.parametrize("log", LOGS, ids=["docker", "traceback", "loader"])
def test_wrapped_at_any_width(shop, log):
    clean = findings(shop, log)
    assert clean
    for width in (*range(40, 100, 3), 80, 120, 132):
        assert findings(shop, wrapped(log, width)) == clean, width
    prose = "It fails like this every time, and I have tried all that I could think of, twice over, on two machines.\n"
    assert findings(shop, prose + wrapped(log, 80)) == clean


@pytest.mark.parametrize("log", LOGS, ids=["docker", "traceback", "loader"])
def test_text_that_was_wrapped_between_words_is_not_joined(shop, log):
    def summaries(content):
        return [finding["summary"] for finding in findings(shop, content)]

    for width in range(60, 100, 3):
        lines = [
            textwrap.fill(line, width, break_long_words=False, break_on_hyphens=False)
            for line in log.splitlines()
        ]
        assert summaries("\n".join(lines)) == summaries(log), width


def test_gzip(shop):
    packed = gzip.compress(LOGS[1].encode())
    assert findings(shop, packed) == findings(shop, LOGS[1])
    shop.trace("false")
    assert shop.report("report", "--log", shop.write("job.gz", packed)).codes


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (gzip.compress(LOGS[1].encode())[:-20], "cut short"),
        (gzip.compress(bytes(65 << 20), 1), "64 MiB"),
    ],
    ids=["cut", "large"],
)
def test_gzip_that_cannot_be_read_whole_is_refused(shop, content, words):
    done = shop.cudatrace("explain", shop.write("job.gz", content))
    assert done.returncode == 2 and words in done.stderr


def test_rows_of_a_table_are_not_joined(shop):
    rows = ["+" + "-" * 78 + "+", "| NVIDIA-SMI 550.54.15".ljust(79) + "|", "+" + "=" * 78 + "+"]
    log = "\n".join([*rows, "libcudnn.so.9: cannot open shared object file\n"])
    assert findings(shop, log)[0]["library"] == "libcudnn.so.9"


def test_every_known_message_keeps_its_cause_when_wrapped(shop):
    def outcome(log):
        report = shop.report("explain", shop.write("job.log", log))
        return report.codes[:1], report["verdict"]

    long = [log for _, log in CASES if max(map(len, log.splitlines())) > 80 and log.isascii()]
    assert [log for log in long if outcome(wrapped(log, 80)) != outcome(log)] == []
