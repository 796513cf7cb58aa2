"""A report does not print error output that a script redirected away from its user."""

import pytest

from doubles import NO_IMAGE
from shadowing import Shadowing, bundle, report_on

PYTHON = "/usr/bin/python3"


def traced(shop, code, redirection):
    script = shop.write("login.py", code)
    return shop.trace("sh", "-c", f'"$0" "$1" {redirection}', PYTHON, script)


def every_report_and_bundle(shop):
    runs = [
        shop.cudatrace(*command, f"--format={form}")
        for command in (["report", "--verbose"], ["bundle", "--no-redact"])
        for form in ("text", "json", "markdown", "html")
    ]
    return "".join(run.stdout + run.stderr for run in runs)


def test_text_for_the_null_device_is_nowhere(shop):
    report = traced(shop, f"exit('password hush; {NO_IMAGE}')", "2>/dev/null")
    assert (report["verdict"], report["failure"]) == ("unknown", None)
    assert not [path for path in shop.traces.iterdir() if "hush" in path.read_text()]


@pytest.mark.parametrize(
    ("code", "quoted", "codes"),
    [
        ("exit('login failed for hush')", "standard error was redirected", []),
        ("raise KeyError('hush')", "KeyError (the message is not quoted", []),
        (f"raise OSError('hush: {NO_IMAGE} (hush)')", "no kernel image is available", ["no-kernel-image"]),
        ("raise OSError('hush: CUDA error: a new kind; key=hush')", "OSError: CUDA error: a new kind", ["unexplained"]),
        ("import ctypes\ntry: ctypes.CDLL('libcudnn.so.77')\nexcept OSError: exit('error: hush wants libcudnn.so.77')", "redirected", ["not-installed"]),
    ],
)  # fmt: skip
def test_redirected_text_is_quoted_only_where_it_is_recognised(shop, code, quoted, codes):
    report = traced(shop, code, "2>private.log")
    assert quoted in report["failure"]["text"]
    assert "hush" not in every_report_and_bundle(shop)
    for each in report, report_on(shop, bundle(shop)):
        errors = [f["code"] for f in each["findings"] if f["severity"] == "error"]
        assert [code.replace("version-", "") for code in errors] == codes


def test_redirected_text_still_finds_the_cause(shop):
    fault = Shadowing(shop)
    shop.diagnose(
        "shadowed-library", "sh", "-c", '"$@" 2>log', "sh", *fault.command, env=fault.broken
    )


def test_text_that_a_parent_or_a_log_shows_is_quoted(shop):
    child = [PYTHON, "-c", "raise KeyError('rate')"]
    parent = f"""import subprocess, sys
done = subprocess.run({child}, capture_output=True, text=True)
sys.stderr.write(done.stderr), done.check_returncode()"""
    assert "KeyError: 'rate'" in traced(shop, parent, "")["failure"]["text"]
    traced(shop, "raise KeyError('rate')", "2>job.log")
    assert report_on(shop, "--log", "job.log")["failure"]["text"] == "KeyError: 'rate'"
