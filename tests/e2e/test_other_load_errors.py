"""Every file and symbol is there, and the load fails all the same."""

import json
import shutil

import pytest

from workshop import IS_SANITIZED, search_path


def test_noexec_mount(shop):
    kernel = shop.library("cache/kernel.so")
    noexec = shop.in_private_mounts(
        f"mount --bind {kernel.parent} {kernel.parent} && mount -o remount,bind,noexec {kernel.parent}"
    )
    shop.diagnose("noexec-mount", shop.loader(), kernel, wrapper=noexec)
    assert shop.run(*noexec, shop.loader(), shutil.copy(kernel, shop.root)).returncode == 0


def test_address_space_limit(shop):
    """The loader's error message can be the same as for a noexec mount."""
    large = shop.library("libcufft.so.77", source="char table[1500 << 20];")
    command = "sh", "-c", f'ulimit -S -v "${{LIMIT:-1000000}}"; exec {shop.loader()} {large}'
    assert shop.diagnose("address-space-limit", *command).fix["command"] == "ulimit -v unlimited"
    assert shop.run(*command, env={"LIMIT": "unlimited"}).returncode == 0


def test_processes_with_different_address_limits_are_told_apart(shop):
    large = shop.library("libcufft.so.77", source="char table[1500 << 20];")
    script = f"for n in 1000000 1200000; do (ulimit -v $n; exec {shop.loader()} {large}); done"
    shop.trace("sh", "-c", script)
    groups = json.loads(shop.cudatrace("bundle").stdout)["snapshot"]["stacks"]
    assert {group.get("address_limit", 0) >> 10 for group in groups} >= {1000000, 1200000}


def test_noexec_mount_before_main(shop):
    library = shop.library("mount/libcufft.so.77")
    program, directory = shop.program("app", "int main() {}", needs=[library]), library.parent
    options = {
        "env": search_path(directory),
        "wrapper": shop.in_private_mounts(
            f"mount --bind {directory} {directory} && mount -o remount,bind,noexec {directory}"
        ),
    }
    assert shop.diagnose("noexec-mount", program, **options).first["culprit"] == str(library)
    assert shop.report("check", program, **options).codes == ["noexec-mount"]
    assert shop.report("check", program, env=options["env"]).codes == []


def test_address_space_limit_before_main(shop):
    if IS_SANITIZED:
        pytest.skip("a sanitized command cannot start under the limit")
    large = shop.library("libcufft.so.77", source="char table[1500 << 20];")
    program = shop.program("app", "int main() {}", needs=[large], runpath="$ORIGIN")
    shop.diagnose("address-space-limit", program, wrapper=["prlimit", "--as=1000000000"])
    assert shop.trace(program, wrapper=["prlimit", "--as=4000000000"]).codes == []


def test_linked_interposer(shop):
    shop.library("private/libcurand.so.77")
    source = """#include <dlfcn.h>
    int calls;
    void *dlopen(const char *name, int flags) {
        void *handle = ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
        calls++;
        return handle;
    }"""
    hook = shop.library("private/libhook.so", source=source)
    loader = shop.loader(needs=[hook], runpath=str(hook.parent))
    assert shop.fix("foreign-interposer", loader, "libcurand.so.77").first["culprit"] == str(hook)


def test_crash_inside_a_load_differs_from_one_after_it(shop):
    crash = "int crash(void) { __builtin_trap(); }"
    early = shop.library("a/libcufft.so.77", source=f"__attribute__((constructor)) {crash}")
    assert "while it loaded" in shop.diagnose("crash", shop.loader(), early)["summary"]
    late = shop.library("b/libcufft.so.77", source=crash)
    assert shop.trace(shop.loader(), late, "@crash").codes == []


def test_abort_after_a_refused_load_is_not_a_crash_inside_it(shop):
    """Without a call of dlerror, the trace looks like such a crash: a failed load, and a signal."""
    large = shop.library("libcufft.so.77", source="char table[1500 << 20];")
    source = f'#include <dlfcn.h>\nint main() {{ if (!dlopen("{large}", RTLD_NOW)) abort(); }}'
    command = "sh", "-c", f"ulimit -v 1000000; exec {shop.program('app', source)}"
    assert "while it was loading" not in shop.diagnose("unexplained", *command)["summary"]
