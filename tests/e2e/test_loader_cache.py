"""The loader's own files under /etc, swapped inside a private mount namespace."""

import os
import shutil
import subprocess

import pytest

from elf_writer import DF_1_NODEFLIB, INTERPRETER, Elf
from ld_cache_writer import FORMATS
from real_loader import answer_in, ask_loader

UNSHARE = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]


@pytest.fixture
def etc(shop):
    """A directory that stands in for /etc, for every command that `shop` then runs."""
    directory = shop / "etc"
    directory.mkdir()
    enter = [*UNSHARE, "sh", "-c", 'mount --bind "$0" /etc && exec env "$@"', directory]
    if (
        not shutil.which("unshare")
        or subprocess.run([*enter, "true"], capture_output=True).returncode
    ):
        pytest.skip("this user may not make a mount namespace")
    run_outside = shop.run

    def run_inside(*command, env=None, **options):
        """The variables are set last, so that they act on the command alone."""
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        return run_outside(*enter, *variables, *command, **options)

    shop.run = run_inside
    return directory


def ldconfig(shop, layout, *directories):
    shop.write("etc/ld.so.conf", "".join(f"{shop / directory}\n" for directory in directories))
    # The system's links stay as they are by -X, and its auxiliary cache by the mount.
    done = shop.run("sh", "-c", f"mount -t tmpfs none /var/cache && /sbin/ldconfig -X -c {layout}")
    assert done.returncode == 0, done.stderr


def agreed_answer(shop, **target):
    path = shop.write("target.so", Elf(**target).image())
    real = ask_loader(shop, path)
    assert answer_in(shop, shop.report("check", path)) == real
    return real


def library(shop, path):
    return str(shop.write(path, Elf(soname=os.path.basename(path)).image()))


@pytest.mark.parametrize("layout", FORMATS)
def test_the_first_configured_directory_wins(shop, etc, layout):
    first = library(shop, "first/libone.so.1")
    library(shop, "second/libone.so.1")
    other = library(shop, "second/libtwo.so.10")
    ldconfig(shop, layout, "first", "second")
    library(shop, "first/liblate.so.1")
    answer = agreed_answer(shop, needed=["libone.so.1", "libtwo.so.10", "liblate.so.1"])
    assert answer.files[1:] == [first, other] and answer.missing == {"liblate.so.1"}


@pytest.mark.parametrize("layout", FORMATS)
def test_a_stale_entry_hides_the_next(shop, etc, layout):
    first = library(shop, "first/libone.so.1")
    library(shop, "second/libone.so.1")
    ldconfig(shop, layout, "first", "second")
    os.unlink(first)
    assert agreed_answer(shop, needed=["libone.so.1"]).missing == {"libone.so.1"}


def test_subdirectories_for_the_processor(shop, etc):
    """The old format cannot hold them, and ldconfig 2.36 crashes if asked to write it."""
    subdirectories = [f"glibc-hwcaps/x86-64-v{level}" for level in (2, 3, 9)] + [
        "tls",
        "x86_64",
        ".",
    ]
    names = [f"lib{index}.so.1" for index in range(len(subdirectories))]
    for index, name in enumerate(names):
        for subdirectory in subdirectories[index:]:
            library(shop, f"first/{subdirectory}/{name}")
    ldconfig(shop, "new", "first")
    assert len(agreed_answer(shop, needed=names).files) == 1 + len(names)


def test_nodeflib_keeps_only_entries_outside_the_default_directories(shop, etc):
    own = library(shop, "first/libone.so.1")
    ldconfig(shop, "new", "first")
    answer = agreed_answer(shop, needed=["libone.so.1", "libm.so.6"], flags=DF_1_NODEFLIB)
    assert answer.files[1:] == [own] and answer.missing == {"libm.so.6"}


@pytest.mark.parametrize("kept_bytes", [0, 10, 100])
def test_a_cache_cut_short_leaves_the_default_directories(shop, etc, kept_bytes):
    library(shop, "first/libone.so.1")
    ldconfig(shop, "new", "first")
    os.truncate(etc / "ld.so.cache", kept_bytes)
    assert agreed_answer(shop, needed=["libone.so.1", "libc.so.6"]).missing == {"libone.so.1"}


def test_the_system_preload_file_has_comments(shop, etc):
    wanted, unwanted = library(shop, "libwanted.so"), library(shop, "libunwanted.so")
    shop.write("etc/ld.so.preload", f"# {unwanted}\n\t{wanted}\n")
    shop.environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
    assert agreed_answer(shop, needed=[INTERPRETER]).files[1:] == [wanted]
