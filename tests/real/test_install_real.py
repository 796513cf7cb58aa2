"""The binaries of `make dist` in a root that holds nothing but another glibc."""

import re
import shutil

import pytest

from e2e.packaging.installs import (
    assert_explained,
    failing_import,
    make,
    only,
    private_mounts,
    require,
    succeed,
    unpack,
    write_empty_libraries,
)
from workshop import BUILD, STACKS


def sysroot_of(version):
    sysroot = STACKS / f"glibc-{version}/x86_64-conda-linux-gnu/sysroot"
    if not sysroot.is_dir():
        pytest.skip(f"{sysroot} is missing; tests/real/fetch.sh fetches it")
    return sysroot


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    make("dist", f"DIST={directory}")
    return only(directory, "*.tar.gz")


@pytest.mark.parametrize("version", ["2.17", "2.28", "2.39"])
def test_dist_under_another_glibc(shop, tarball, version):
    sysroot = sysroot_of(version)
    private = private_mounts(shop)
    (shop / "proc").mkdir()
    (shop / "dev").mkdir()
    (shop / "lib64").mkdir()
    for name in ("ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libpthread.so.0"):
        real = (sysroot / "lib64" / name).resolve()
        shutil.copy(real, shop / "lib64")
        if real.name != name:  # an old loader's version shows only in its file name
            shop.link(f"lib64/{name}", real.name)
    unpack(shop, tarball, "opt")
    write_empty_libraries(shop)
    flags = [f"--sysroot={sysroot}", f"-B{sysroot}/usr/lib64", f"-L{sysroot}/usr/lib64"]
    flags += ["-idirafter/usr/include", "-idirafter/usr/include/x86_64-linux-gnu"]
    failing_import(shop, flags=flags)
    # The variables must reach the program alone, and not the tools that enter the root.
    source = """#include <stdlib.h>\n#include <string.h>\n#include <unistd.h>
        int main(int count, char **words) {
            while (strchr(*++words, '=')) putenv(*words);
            return execv(*words, words);
        }"""
    shop.program("bin/env", source, flags=flags)
    enter = 'mount --rbind /proc proc && mount --rbind /dev dev && exec "$@"'

    def inside(*command):
        variables = ["LD_LIBRARY_PATH=/empty:/cuda-9.1", "CUDATRACE_DIR=/traces"]
        chroot = [require("chroot"), ".", "/bin/env", *variables]
        return shop.run(*private, "sh", "-c", enter, "sh", *chroot, *command)

    program = ["/bin/loader", "/app/_framework.so"]
    for way in (["LD_PRELOAD=/opt/lib/libcudatrace.so"], ["/opt/bin/cudatrace", "run", "--"]):
        done = inside(*way, *program)
        assert_explained(done)
        assert f"glibc {version}" in done.stderr

    # Proving a fix, and verifying, load libraries in a child of the command.
    shop.library("app/lib/libcublas.so.9.0", ["cublasCreate_v2"], flags=flags)
    done = inside("/opt/bin/cudatrace", "fix", "--", *program)
    assert done.returncode == 0 and "succeeded with this change" in done.stderr, done.stderr
    driver = "#include <sys/ioctl.h>\nint cuInit(int flags) { ioctl(-1, 0); return 100; }"
    shop.library("lib64/libcuda.so.1", source=driver, flags=flags)
    done = inside("/opt/bin/cudatrace", "verify")
    assert done.returncode == 1 and "[no-device]" in done.stdout, done.stdout + done.stderr


@pytest.mark.parametrize("soname", ["libc.so.6", "libdl.so.2", "libpthread.so.0"])
def test_stand_in_offers_only_what_glibc_2_17_has(shop, soname):
    def symbols(path):
        listing = succeed(shop.run("nm", "-D", "--defined-only", path))
        return set(re.findall(r" (\w+)@+(GLIBC_[\d.]+)", listing))

    real = symbols(sysroot_of("2.17") / "lib64" / soname)
    offered = symbols(BUILD / f"baseline/{soname.split('.')[0]}.stand-in")
    assert real and offered - real == set()
