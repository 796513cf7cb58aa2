"""What the file needs and exports, and the aarch64 build."""

import errno
import re
import subprocess

from workshop import ROOT, SHIM, require

HOOKS = set(
    """dlopen dlmopen dlsym dlvsym dlclose dlinfo dlerror dladdr dladdr1 on_exit execve execv execvp execvpe execl execlp
    execle posix_spawn posix_spawnp setenv putenv unsetenv clearenv _exit _Exit abort
    write writev fputs fputs_unlocked fwrite fwrite_unlocked fputc putc _IO_putc __overflow perror
    fprintf vfprintf __fprintf_chk __vfprintf_chk dprintf vdprintf __dprintf_chk __vdprintf_chk
    fputc_unlocked putc_unlocked __assert_fail prctl dl_iterate_phdr
    system popen close dup2 dup3 fclose freopen freopen64""".split()
)

# Passes through every entry stub and every kind of hook, with no symbol newer than glibc 2.17.
TOUR = r"""
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
void *fail(void *name) { dlopen(name, RTLD_NOW); puts(dlerror()); return NULL; }
int main(int count, char **arguments) {
    setvbuf(stdout, NULL, _IONBF, 0);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    printf("%d\n", ((int (*)(unsigned))dlsym(driver, "cuInit"))(1));
    printf("%d %d\n", !dlsym(driver, "cuAbsent"), !dlvsym(driver, "cuInit", "V1"));
    void *plugin = dlopen(arguments[1], RTLD_NOW);
    printf("%d\n", ((int (*)(void))dlsym(plugin, "look"))());
    printf("%d %d\n", dlclose(plugin), !dlmopen(LM_ID_BASE, "$ORIGIN/../lib/libhelper.so", 2));
    pthread_t thread;
    pthread_create(&thread, NULL, fail, "libabsent.so");
    pthread_join(thread, NULL);
    setenv("CUDA_VISIBLE_DEVICES", "1", 1);
    if (!fork()) {
        fail("/no/libchild.so");
        execlp("no-such-tool", "no-such-tool", NULL);
        _exit(errno);
    }
    int status;
    wait(&status);
    posix_spawn(NULL, "/no/program", NULL, NULL, arguments, environ);
    wait(NULL);
    return WEXITSTATUS(status);
}
"""
PLUGIN = """#include <dlfcn.h>
int look(void) { return !!dlsym(RTLD_DEFAULT, "help") + 2 * !dlsym(RTLD_NEXT, "look"); }"""


def check_tour(shop, plain_prefix, traced_prefix, cc="gcc", flags=()):
    """Compares the tour under two command prefixes, of which the second preloads the shim."""
    build = {"cc": cc, "flags": list(flags)}
    source = "int cuInit(unsigned flags) { return 99 + flags; }"
    shop.library("lib/libcuda.so.1", source=source, version="V1", **build)
    helper = shop.library("lib/libhelper.so", ["help"], **build)
    plugin = shop.library("libplugin.so", source=PLUGIN, needs=[helper], rpath="lib", **build)
    build["flags"].append("-pthread")
    program = shop.program("bin/tour", TOUR, runpath="$ORIGIN/../lib", **build)

    plain = shop.run(*plain_prefix, program, plugin)
    assert plain.returncode == errno.ENOENT, plain.stderr
    assert plain.stdout.startswith("100\n1 0\n3\n0 0\n")
    traced = shop.run(*traced_prefix, program, plugin, env={"CUDATRACE_LOG": "off"})
    assert (traced.returncode, traced.stdout) == (plain.returncode, plain.stdout)
    assert traced.stderr == plain.stderr

    records = shop.records()
    kinds = "start object dlopen opened failed hits misses cuInit cuInit_called unloaded setenv fork exec"
    assert {r["e"] for r in records} == {*kinds.split(), "exec_failed", "spawn", "exit"}
    assert [r["status"] for r in records if r["e"] == "cuInit"] == [100]
    errors = [r["error"] for r in records if r["e"] == "failed" and r["error"]]
    assert errors == plain.stdout.splitlines()[4:]


def check_linkage(shim):
    listing = subprocess.check_output(["readelf", "-W", "--dynamic", "--dyn-syms", shim], text=True)
    assert set(re.findall(r"NEEDED.*\[(.*)\]", listing)) == {"libc.so.6", "libdl.so.2"}
    assert max(int(minor) for minor in re.findall(r"GLIBC_2\.(\d+)", listing)) <= 17
    assert "GLIBC_PRIVATE" not in listing
    unversioned_needs = re.findall(r"GLOBAL +\w+ +UND (\w+)$", listing, re.MULTILINE)
    assert set(unversioned_needs) <= {"_r_debug"}
    assert set(re.findall(r"(?:GLOBAL|WEAK) +\w+ +\d+ (\w+)", listing)) == HOOKS


def build_with(shop, compiler):
    shim = shop / "build/libcudatrace.so"
    settings = [f"BUILD={shim.parent}", f"CC={compiler}", "CFLAGS=-O2 -Werror"]
    done = shop.run("make", "-C", ROOT, *settings, shim)
    assert done.returncode == 0, done.stderr
    check_linkage(shim)
    return shim


def test_needs_only_glibc_2_17_and_exports_only_its_hooks():
    check_linkage(SHIM)


def test_built_with_clang(shop):
    require("clang")
    check_tour(shop, [], ["env", f"LD_PRELOAD={build_with(shop, 'clang')}"])


def test_aarch64_under_qemu(shop):
    compiler = "aarch64-linux-gnu-gcc"
    require(compiler, "qemu-aarch64")
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    shim = build_with(shop, compiler)
    check_tour(shop, qemu, [*qemu, "-E", f"LD_PRELOAD={shim}"], cc=compiler)
    assert (
        shop.run(*qemu, shim, 7, "", "/bin/true", "", "", "", "").returncode == 7
    )  # the supervisor
