"""Starts processes that keep running while a test inspects them with --pid."""

import subprocess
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
