"""Other preloads that hook the loader, on either side of the shim; and processes that it cannot serve."""

import os
from pathlib import Path

import pytest

from workshop import CUDATRACE, SHIM, require

REAL = """#define REAL(name) ((void *(*)())(dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5") ?: dlvsym(RTLD_NEXT, name, "GLIBC_2.17")))
    int cuInit() { return 42; }
    #define IS_DRIVER(name) (name && strstr(name, "libcuda.so"))
"""
LAYERS = {
    # Nsight Compute finds the real function in this way.
    "finds its own file by its dlopen": """void *dlopen(const char *name, int flags) {
        Dl_info own;
        dladdr(dlopen, &own);
        return REAL("dlopen")(IS_DRIVER(name) ? own.dli_fname : name, flags);
    }""",
    "redirects the driver": """void *dlopen(const char *name, int flags) {
        return REAL("dlopen")(IS_DRIVER(name) ? "lib/libshared.so" : name, flags);
    }""",
    "hands out its own handles": """static void *made_up[8] = {0, (void *)-1, made_up, (void *)1};
    static char *sealed;
    void *dlopen(const char *name, int flags) {
        sealed = sealed ?: mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        return !IS_DRIVER(name) ? REAL("dlopen")(name, flags) : *name == '/' ? (void *)sealed : made_up;
    }
    void *dlsym(void *handle, const char *name) {
        return handle == made_up || handle == sealed ? cuInit : REAL("dlsym")(handle, name);
    }
    int dlclose(void *handle) { return handle == made_up || handle == sealed ? 0 : (long)REAL("dlclose")(handle); }""",
    "serves only the program": """static int is_program(void *address) {
        Dl_info caller;
        return dladdr(address, &caller) && strstr(caller.dli_fname, "program");
    }
    void *dlopen(const char *name, int flags) {
        int redirects = IS_DRIVER(name) && is_program(__builtin_return_address(0));
        return REAL("dlopen")(redirects ? "libm.so.6" : name, flags);
    }
    void *dlsym(void *handle, const char *name) {
        return is_program(__builtin_return_address(0)) ? cuInit : REAL("dlsym")(handle, name);
    }""",
}
USE_DRIVER = """for (int i = 1; i < count; i++) {
        void *driver = dlopen(arguments[i], RTLD_NOW);
        function init = driver ? dlsym(driver, "cuInit") : NULL;
        CHECK(init && init(0) == 42 && !dlclose(driver));
    }"""


def layered(shop, kind):
    shop.module("lib/libshared.so", "int cuInit() { return 42; }")
    layer = shop.module("lib/liblayer.so", REAL + LAYERS[kind])
    return layer, (shop.main(USE_DRIVER), "libcuda.so.0", "/no/libcuda.so.0")


@pytest.mark.parametrize("order", ["{shim} {layer}", "{layer} {shim}"])
@pytest.mark.parametrize("kind", LAYERS)
def test_layer_works_on_either_side(shop, kind, order):
    layer, command = layered(shop, kind)
    assert shop.run(*command, env={"LD_PRELOAD": layer}).returncode == 0
    preload = order.format(shim=SHIM, layer=layer)
    done = shop.run(*command, env={"LD_PRELOAD": preload, "CUDATRACE_LOG": "off"})
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert shop.events("exit", status=0)


@pytest.mark.parametrize("kind", LAYERS)
def test_layer_is_not_reported_as_a_fault(shop, kind):
    layer, command = layered(shop, kind)
    report = shop.trace(*command, env={"LD_PRELOAD": layer})
    assert (report.status, report["verdict"]) == (0, "ok"), report["findings"]


def test_failure_behind_a_layer_keeps_its_error(shop):
    layer, _ = layered(shop, "redirects the driver")
    shop.unchanged(shop.loader(), "/no/libabsent.so", status=1, env={"LD_PRELOAD": layer})
    assert "cannot open" in shop.outcomes("/no/libabsent.so")[-1]["error"]


def test_address_of_a_hook_names_the_real_function(shop):
    body = """void *functions[] = {dlopen, dlsym, execve, abort, dladdr}, *extra;
        for (int i = 0; i < 5; i++) {
            Dl_info plain, rich;
            CHECK(dladdr(functions[i], &plain) && dladdr1(functions[i], &rich, &extra, RTLD_DL_LINKMAP));
            printf("%s %s %s\\n", plain.dli_fname, rich.dli_fname, ((struct link_map *)extra)->l_name);
        }"""
    assert "libc" in shop.unchanged(shop.main(body)).stdout


@pytest.mark.parametrize("by_loader", [False, True])
def test_lookup_in_a_resolver_comes_before_relocation(shop, by_loader):
    source = """static int one(void) { return 1; }
        static void *choose(void) { return dlsym(RTLD_DEFAULT, "puts") ? one : NULL; }
        static int chosen(void) __attribute__((ifunc("choose")));
        int use(void) { return chosen(); }"""
    library = shop.module("lib/libchoosing.so", source)
    program = shop.main("return use();", "int use();", needs=[library], rpath=shop / "lib")
    loader = shop.run("readelf", "-p", ".interp", program).stdout.split()[-1]
    shop.unchanged(*[loader] * by_loader, program, status=1)


@pytest.mark.parametrize("variables", [0, 300])
def test_environment_keeps_its_neighbours_on_the_stack(shop, variables):
    body = r"""char **word = environ;
        CHECK(!word[-1] && word[-2] == arguments[0] && (long)word[-3] == count);
        while (*word++) continue;
        for (Elf64_auxv_t *entry = (void *)word; entry->a_type; entry++) printf("%ld ", entry->a_type);"""
    many = {f"VARIABLE_{i}": "value" for i in range(variables)}
    assert len(shop.unchanged(shop.main(body), env=many).stdout.split()) > 10


MUSL = r"""
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
    char *words[] = {"echo", "child", NULL};
    Dl_info own;
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    posix_spawnp(NULL, "echo", NULL, NULL, words, environ);
    wait(NULL);
    if (!fork()) execlp("no-such-tool", "tool", NULL), _exit(0);
    wait(NULL);
    void *library = dlopen(arguments[1], RTLD_NOW);
    puts(library ? "loaded" : dlerror());
    printf("%d %d\n", !dlsym(RTLD_NEXT, "puts"), dladdr(dlopen, &own));
    return !library || !dlsym(library, "use") || dlclose(library);
}
"""


def test_musl_program_is_left_alone_and_the_report_says_so(shop):
    require("musl-gcc")
    program = shop.program("bin/alpine", MUSL, cc="musl-gcc", runpath="$ORIGIN")
    shop.library("bin/libown.so", ["use"], cc="musl-gcc")
    for name, status, codes in (("libown.so", 0, []), ("libabsent.so", 1, ["not-recorded"])):
        shop.unchanged("sh", "-c", f"{program} {name}", status=status)
        report = shop.trace(program, name)
        assert (report.status, report.codes) == (status, codes)
        assert "musl" in report["limits"][0] and "no CUDA library" not in report["summary"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root may change its root directory")
@pytest.mark.parametrize("directory", ["traces", None])
@pytest.mark.parametrize("prefix", [[], [CUDATRACE, "run", "--"]], ids=["preload", "run"])
def test_nothing_is_written_inside_a_chroot(shop, prefix, directory):
    """Not by the process that entered it, and not by a traced program that is started there."""
    loader = shop.loader()
    files = [word for word in shop.run("ldd", loader, SHIM).stdout.split() if word[0] == "/"]
    for path in {word.rstrip(":") for word in files}:
        shop.write(f"jail{path}", Path(path).read_bytes()).chmod(0o755)
    (shop / "jail/tmp").mkdir(exist_ok=True)
    before = sorted((shop / "jail").rglob("*"))
    body = """CHECK(!chroot("jail") && !chdir("/"));
        dlopen("libcuda.so.0", RTLD_NOW);
        execl(arguments[1], "loader", "?libcudnn.so.0", NULL);
        return 1;"""
    env = {"CUDATRACE_DIR": directory and shop / directory, "LD_PRELOAD": None if prefix else SHIM}
    assert shop.run(*prefix, shop.main(body), loader, env=env).returncode == 0
    assert sorted((shop / "jail").rglob("*")) == before
