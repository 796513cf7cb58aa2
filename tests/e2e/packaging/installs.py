"""What the tests of an installed cudatrace share."""

import os
import shutil
import subprocess
import sys

import pytest

from workshop import ROOT

# The build directory must be spelt as it was for the build, or make would not match the recorded dependencies.
BUILD_ARGUMENT = os.environ.get("CUDATRACE_BUILD", "build")
DOCS = "share/doc/cudatrace"
# For tests that compile all of cudatrace again, and do not care how fast it runs.
QUICK_BUILD = {"CFLAGS": "-O0"}


def succeed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def require(program):
    path = shutil.which(program, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    if not path:
        pytest.skip(f"{program} is not installed")
    return path


def private_mounts(shop):
    """A command prefix: what follows it is root, with mounts that nobody else sees."""
    prefix = [require("unshare"), "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    if shop.run(*prefix, "mount", "-t", "tmpfs", "none", shop / "home").returncode:
        pytest.skip("this user cannot make a mount namespace")
    return prefix


def make(*arguments):
    """Runs make on the build under test, without the flags of a make that started the tests."""
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    command = [
        "make",
        "-s",
        "-C",
        ROOT,
        f"BUILD={BUILD_ARGUMENT}",
        f"PYTHON={sys.executable}",
        *arguments,
    ]
    return succeed(subprocess.run(command, env=environment, capture_output=True, text=True))


def only(directory, pattern):
    (path,) = directory.glob(pattern)
    return path


def unpack(shop, archive, directory="unpacked"):
    (shop / directory).mkdir(parents=True)
    succeed(shop.run("tar", "-xzf", archive, "-C", directory, "--strip-components=1"))
    return shop / directory


def failing_import(shop, **options):
    """A command that needs libcublas.so.9.0, and the variables that offer it only 9.1."""
    wanted = shop.library("gone/libcublas.so.9.0", ["cublasCreate_v2"], **options)
    module = shop.library("app/_framework.so", calls=["cublasCreate_v2"], needs=[wanted], **options)
    wanted.unlink()
    shop.library("cuda-9.1/libcublas.so.9.1", ["cublasCreate_v2"], **options)
    return [shop.loader(**options), module], {"LD_LIBRARY_PATH": str(shop / "cuda-9.1")}


def assert_explained(done):
    assert done.returncode == 1, done.stderr
    assert "error[version-not-installed]: CUDA 9.0 is needed" in done.stderr, done.stderr
    assert "cuda-9.1/libcublas.so.9.1" in done.stderr


def check_installed(shop, prefix, command=None, search_first=None):
    """The installed command and shim find each other, and both explain a real failure."""
    command = command or prefix / "bin/cudatrace"
    assert command.read_bytes()[:4] == b"\x7fELF"
    program, env = failing_import(shop)
    if search_first:
        env["LD_LIBRARY_PATH"] = f"{search_first}:{env['LD_LIBRARY_PATH']}"
    shim = succeed(shop.run(command, "--shim-path", env=env)).strip()
    assert shim == str((prefix / "lib/libcudatrace.so").resolve())
    assert_explained(shop.run(command, "run", "--", *program, env=env))
    assert_explained(shop.run(*program, env={**env, "LD_PRELOAD": shim}))
    for name in ("LICENSE", "NOTICES", "source.tar.gz"):
        assert (prefix / DOCS / name).stat().st_size


def write_empty_libraries(shop):
    """Files that would stop any program that needed one of them."""
    for name in (
        "elf.so.1",
        "z.so.1",
        "zstd.so.1",
        "jansson.so.4",
        "pcre2-8.so.0",
        "stdc++.so.6",
        "gcc_s.so.1",
    ):
        shop.write(f"empty/lib{name}", "")
    return shop / "empty"
