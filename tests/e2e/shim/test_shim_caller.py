"""glibc decides by the return address, so the program has to remain the caller."""

import signal

import pytest

OPENER = "void *open_it(const char *name) { return dlopen(name, RTLD_NOW); }"
PRINT_WHICH = """void *handle = open_it(arguments[1]);
    puts(handle ? ((char *(*)())dlsym(handle, "which"))() : dlerror());"""


def which(shop, path):
    return shop.module(path, f'char *which(void) {{ return "{path}"; }}')


@pytest.mark.parametrize(
    ("tag", "name", "chosen"),
    [
        ("runpath", "libonly.so", "own/libonly.so"),
        ("rpath", "libboth.so", "own/libboth.so"),
        ("runpath", "libboth.so", "other/libboth.so"),
        ("runpath", "$ORIGIN/../own/libboth.so", "own/libboth.so"),
    ],
)
def test_search_starts_from_the_calling_library(shop, tag, name, chosen):
    for path in ("own/libonly.so", "own/libboth.so", "other/libboth.so"):
        which(shop, path)
    opener = shop.module("lib/libopener.so", OPENER, **{tag: "$ORIGIN/../own"})
    program = shop.main(PRINT_WHICH, "void *open_it();", needs=[opener], runpath=shop / "lib")
    done = shop.unchanged(program, name, env={"LD_LIBRARY_PATH": shop / "other"})
    assert done.stdout == chosen + "\n"
    assert shop.events("object", path=str(shop / chosen))


def test_dependency_of_a_path_is_searched_as_without_the_shim(shop):
    plugin = shop.library("plugins/libplugin.so", needs=[which(shop, "own/libdependency.so")])
    opener = shop.module("lib/libopener.so", OPENER, rpath="$ORIGIN/../own")
    program = shop.main(PRINT_WHICH, "void *open_it();", needs=[opener], runpath=shop / "lib")
    done = shop.unchanged(program, plugin)
    assert "libdependency.so: cannot open" in done.stdout
    assert shop.outcomes(plugin)[-1]["error"] == done.stdout.strip()


@pytest.mark.parametrize("call", ['dlsym(RTLD_NEXT, "which")', 'dlvsym(RTLD_NEXT, "which", "V1")'])
def test_next_means_after_the_caller(shop, call):
    first = shop.module(
        "lib/libfirst.so",
        f"int which() {{ return 1; }} int next() {{ return ((function){call})(); }}",
        version="V1",
    )
    second = shop.module("lib/libsecond.so", "int which() { return 2; }", version="V1")
    program = shop.main("return next();", "int next();", needs=[first, second], rpath=shop / "lib")
    shop.unchanged(program, status=2)


def test_default_scope_includes_the_callers_local_group(shop):
    helper = shop.library("lib/libhelper.so", ["local_only"])
    source = 'int look() { return !dlsym(RTLD_DEFAULT, "local_only"); }'
    plugin = shop.module("lib/libplugin.so", source, needs=[helper], runpath="$ORIGIN")
    shop.unchanged(shop.loader(), plugin, "@look")


def test_library_in_another_namespace_loads_into_it(shop):
    target = shop.library("lib/libtarget.so")
    opener = shop.module(
        "lib/libopener.so", "void *open_with(void *(*open)(), char *name) { return open(name, 2); }"
    )
    body = """void *opener = dlmopen(LM_ID_NEWLM, arguments[1], RTLD_NOW);
        void *(*open_with)() = dlsym(opener, "open_with");
        Lmid_t namespace = 0;
        dlinfo(open_with(dlopen, arguments[2]), RTLD_DI_LMID, &namespace);
        return namespace;"""
    shop.unchanged(shop.main(body), opener, target, status=1)
    assert shop.events("dlmopen", name=str(opener))


@pytest.mark.parametrize("name", ["libfatal.so", "lib/libfatal.so"])
def test_attempt_is_recorded_before_the_call(shop, name):
    shop.module("lib/libfatal.so", "__attribute__((constructor)) void die() { raise(SIGKILL); }")
    shop.unchanged(shop.loader(runpath=shop / "lib"), name, status=-signal.SIGKILL)
    assert shop.outcomes(name) == []


def test_path_has_its_outcome_at_once(shop):
    library = shop.library("lib/libplain.so")
    body = 'dlopen(arguments[1], RTLD_NOW); dlopen("/no/libx.so", RTLD_NOW); raise(SIGKILL);'
    shop.unchanged(shop.main(body), library, status=-signal.SIGKILL)
    assert [r["path"] for r in shop.outcomes(library)] == [str(library)]
    assert [r["e"] for r in shop.outcomes("/no/libx.so")] == ["failed"]


@pytest.mark.parametrize(
    "next_call",
    [
        "dlerror()",
        'dlopen("libm.so.6", RTLD_NOW)',
        'dlsym(self, "puts")',
        'dlsym(RTLD_DEFAULT, "puts")',
        "dlclose(self)",
        "dlinfo(self, RTLD_DI_LINKMAP, &self)",
    ],
)
def test_outcome_of_a_search_is_learnt_at_the_next_call(shop, next_call):
    body = f"""void *self = dlopen(NULL, RTLD_NOW);
        dlopen("libabsent.so", RTLD_NOW);
        {next_call};
        CHECK(!dlerror());"""
    shop.unchanged(shop.main(body))
    (outcome,) = shop.outcomes("libabsent.so")
    assert outcome["error"].startswith("libabsent.so: cannot open")


def test_failure_that_nobody_asks_about_is_not_a_success(shop):
    shop.unchanged(shop.main('return !dlopen("libcuda.so.0", RTLD_NOW);'), status=1)
    assert shop.outcomes("libcuda.so.0") == []
    assert "libcuda.so.0" not in shop.objects()


def test_large_initial_exec_tls_still_starts(shop):
    source = """__thread char block[4096] __attribute__((tls_model("initial-exec")));
        int touch() { return block[9]; }"""
    library = shop.module("lib/libtls.so", source)
    program = shop.main("return touch();", "int touch();", needs=[library], runpath=shop / "lib")
    shop.unchanged(program)
    assert "libtls.so" in shop.objects()


def test_later_preload_keeps_its_hooks(shop):
    source = """void *dlsym(void *handle, const char *name) {
        if (!strcmp(name, "invented")) return getpid;
        void *(*real)() = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
        if (!real) real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.17");
        return real(handle, name);
    }"""
    body = """CHECK(dlsym(RTLD_DEFAULT, "invented"));
        CHECK(dlsym(dlopen("libm.so.6", RTLD_NOW), "invented"));
        CHECK(dlsym(dlopen("libm.so.6", RTLD_NOW), "cos"));"""
    shop.unchanged(shop.main(body), env={"LD_PRELOAD": shop.module("lib/libhook.so", source)})
    assert "libhook.so" in shop.objects()


def test_exception_passes_through_a_direct_call(shop):
    source = "static int thrown = [] { throw 7; return 0; }();"
    library = shop.library("lib/libthrows.so", source=source, cc="g++")
    body = "try { dlopen(arguments[1], RTLD_NOW); } catch (int number) { _exit(number); }"
    source = f"""#include <unistd.h>
        extern "C" void *dlopen(const char *, int);
        enum {{ RTLD_NOW = 2 }};
        int main(int, char **arguments) {{ {body} }}"""
    shop.unchanged(shop.program("bin/catcher", source, cc="g++"), library, status=7)
