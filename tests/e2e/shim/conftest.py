"""A workshop that compares traced with untraced runs. Nothing here needs the cudatrace command."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from workshop import SHIM, Workshop

HEADERS = """dlfcn.h errno.h fcntl.h link.h pthread.h signal.h spawn.h stdio.h stdlib.h string.h
    sys/mman.h sys/resource.h sys/stat.h sys/wait.h unistd.h""".split()
PRELUDE = "".join(f"#include <{name}>\n" for name in HEADERS) + (
    '#define CHECK(holds) ((holds) ? (void)0 : (printf("failed: %s\\n", #holds), exit(90)))\n'
    "typedef int (*function)();\n"
)
BROUGHT_BY_THE_SHIM = {"libcudatrace.so", "libdl.so.2"}


class ShimWorkshop(Workshop):
    def main(self, body, before="", name="bin/program", flags=(), **options):
        source = f"{PRELUDE}{before}\nint main(int count, char **arguments) {{\n{body}\n}}"
        return self.program(name, source, flags=["-pthread", *flags], **options)

    def module(self, name, source, **options):
        return self.library(name, source=PRELUDE + source, **options)

    def observe(self, command, env, watch_files, wrapper=(), **options):
        logs = Path(tempfile.mkdtemp(dir=self.root))
        if watch_files:
            env = {**env, "LD_DEBUG": "files", "LD_DEBUG_OUTPUT": logs / "loader"}
        if wrapper:  # it only sets up the process, so it runs without the shim
            command = [*wrapper, "env", f"LD_PRELOAD={env.get('LD_PRELOAD', '')}", *command]
            env = {**env, "LD_PRELOAD": None}
        done = self.run(*command, env=env, **options)
        text = "".join(log.read_text(errors="replace") for log in logs.iterdir())
        loaded = set(re.findall(r"calling init: (.+)", text))
        assert loaded or not watch_files
        done.files = {path for path in loaded if Path(path).name not in BROUGHT_BY_THE_SHIM}
        return done

    def unchanged(self, *command, status=0, env=None, watch_files=True, shim=SHIM, **options):
        """Requires the same output, status and loaded files with and without the shim.

        The loader's log, which lists the files, takes a descriptor and disk space; a test about
        those turns `watch_files` off."""
        env = {"CUDATRACE_LOG": "off", **(env or {})}
        plain = self.observe(command, env, watch_files, **options)
        assert plain.returncode == status, plain.stdout + plain.stderr
        env["LD_PRELOAD"] = f"{shim} {env.get('LD_PRELOAD', '')}".strip()
        traced = self.observe(command, env, watch_files, **options)
        assert (traced.stdout, traced.stderr) == (plain.stdout, plain.stderr)
        assert traced.returncode == status
        assert traced.files == plain.files
        return traced

    def events(self, kind, **fields):
        wanted = {"e": kind, **fields}.items()
        return [r for r in self.records() if all(r.get(key) == value for key, value in wanted)]

    def outcomes(self, name):
        """The records that say how the requests for `name` ended."""
        ids = {request["id"] for request in self.events("dlopen", name=str(name))}
        assert ids, f"no request for {name}"
        return [r for r in self.records() if r["e"] in ("opened", "failed") and r["id"] in ids]

    def objects(self):
        return {Path(record["path"]).name for record in self.events("object")}

    def symbols(self, kind):
        return [entry[1] for record in self.events(kind) for entry in record["symbols"]]

    def install(self, script='echo "report $1" >&2'):
        """A copy of the shim beside a shell script that stands in for the command, or alone."""
        (self / "installed").mkdir()
        if script is not None:
            self.write("installed/cudatrace", f"#!/bin/sh\n{script}\n").chmod(0o755)
        return shutil.copy(SHIM, self / "installed")

    def cudart(self):
        return self.library("lib/libcudart.so.12", ["cudaMalloc", "cudaFree"])


@pytest.fixture
def shop(tmp_path):
    return ShimWorkshop(tmp_path)
