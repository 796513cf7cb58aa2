"""Starts processes that keep running while a test inspects them."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager

WAIT = "import sys; print(__import__('os').getpid(), flush=True); sys.stdin.read()"


@contextmanager
def running(shop, *command, env=None):
    """The command prints a pid once it is ready, and ends with 0 when its input does."""
    variables = {name: str(value) for name, value in {**shop.environment, **(env or {})}.items()}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        list(map(str, command)), env=variables, cwd=shop.root, **pipes
    ) as process:
        yield int(process.stdout.readline())
    assert process.returncode == 0


def python_with(*paths, then="", python="/usr/bin/python3"):
    loads = "".join(f"ctypes.CDLL({str(path)!r})\n" for path in paths)
    return python, "-c", f"import ctypes, os, sys\n{loads}{then}\n{WAIT}"


@contextmanager
def started(shop, *command, env=None):
    """The command prints a pid, and is killed in the end. Its standard error is in the file "stderr"."""
    variables = {name: str(value) for name, value in {**shop.environment, **(env or {})}.items()}
    with open(shop / "stderr", "w") as stderr:
        process = subprocess.Popen(
            list(map(str, command)),
            env=variables,
            cwd=shop.root,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            start_new_session=True,
        )
    with process:
        try:
            process.program = int(process.stdout.readline())
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def eventually(ask):
    deadline = time.monotonic() + 90
    while not (answer := ask()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return answer


def waiting(shop, *arguments, kind=None):
    """The first report that shows a wait, or one of that kind."""

    def look():
        report = shop.report("report", *arguments)
        return any(kind in (None, wait["kind"]) for wait in report["waits"]) and report

    return eventually(look)


def told(shop, words):
    return eventually(lambda: words in (text := (shop / "stderr").read_text()) and text)
