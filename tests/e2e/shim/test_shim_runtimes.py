"""Sanitizers and allocators hook the same calls, and start before libc is ready."""

import ctypes.util
import shutil

import pytest

from workshop import SHIM

WORKER = """void *work(void *path) {
    void *handle = dlopen(path, RTLD_NOW);
    CHECK(dlsym(handle, "cudaMalloc") && !dlsym(handle, "cudaAbsent") && dlerror());
    CHECK(!dlopen("libabsent.so", RTLD_NOW) && strstr(dlerror(), "libabsent.so"));
    free(malloc(100));
    return NULL;
}"""
THREADS_AND_A_CHILD = """pthread_t threads[4];
    for (int i = 0; i < 4; i++) pthread_create(&threads[i], NULL, work, arguments[1]);
    for (int i = 0; i < 4; i++) pthread_join(threads[i], NULL);
    if (!fork()) execl("/bin/echo", "echo", "child", NULL);
    wait(NULL);
    dlopen("libm.so.6", RTLD_NOW);"""


def sanitized(shop, compiler, sanitizer, body, before="", **options):
    flag = f"-fsanitize={sanitizer}"
    if not shutil.which(compiler):
        pytest.skip(f"{compiler} is not installed")
    trial = shop.run(compiler, flag, "-xc", "-", "-o", "trial", input="int main(void) {}")
    if trial.returncode or shop.run(shop / "trial").returncode:
        pytest.skip(f"{compiler} {flag} does not work on this machine")
    return shop.main(body, before, cc=compiler, flags=[flag], **options)


def check_worker(shop, program, **environment):
    shim, summary = shop.install("touch reported"), {"CUDATRACE_LOG": "summary", **environment}
    assert shop.unchanged(program, shop.cudart(), env=summary, shim=shim).stdout == "child\n"
    assert shop.symbols("misses") == ["cudaAbsent"]
    assert shop.outcomes("libabsent.so")
    assert (shop / "reported").exists()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitizers(shop, compiler, sanitizer):
    check_worker(shop, sanitized(shop, compiler, sanitizer, THREADS_AND_A_CHILD, WORKER))


@pytest.mark.parametrize("allocator", ["jemalloc", "tcmalloc_minimal"])
def test_allocators(shop, allocator):
    library = ctypes.util.find_library(allocator)
    if not library:
        pytest.skip(f"lib{allocator} is not installed")
    check_worker(shop, shop.main(THREADS_AND_A_CHILD, WORKER), LD_PRELOAD=library)
    assert any(allocator in name for name in shop.objects())


def test_asan_options_of_a_later_library_still_count(shop):
    source = 'const char *__asan_default_options(void) { return "exitcode=42"; }'
    options = shop.library("lib/liboptions.so", source=source)
    program = sanitized(shop, "gcc", "address", "close(2); char *bytes = malloc(1); bytes[1] = 0;")
    own_setting = {"ASAN_OPTIONS": "verify_asan_link_order=0:symbolize=0", "LD_PRELOAD": options}
    shop.unchanged(program, status=42, env=own_setting)


@pytest.mark.parametrize("place", ["program", "preload"])
def test_asan_program_with_options_of_its_own(shop, place):
    options = 'const char *__asan_default_options(void) { return "exitcode=42:symbolize=0"; }'
    body = "close(2); char *bytes = malloc(1); bytes[1] = 0;"
    program = sanitized(shop, "gcc", "address", body, options)
    runtime = shop.run("gcc", "-print-file-name=libasan.so").stdout.strip()
    env = {"ASAN_OPTIONS": None, "LD_PRELOAD": runtime if place == "preload" else ""}
    shop.unchanged(program, status=42, env=env)


def test_asan_still_refuses_to_start_behind_another_library(shop):
    program = sanitized(shop, "gcc", "address", "")
    env = {"ASAN_OPTIONS": None, "LD_PRELOAD": f"{SHIM} {shop.library('libfirst.so')}"}
    assert "does not come first" in shop.run(program, env=env).stderr


def test_forks_while_32_threads_load_libraries(shop):
    """A child makes only calls that glibc allows there: its own dlopen can die untraced too."""
    before = """static volatile int stop, forks;
        void *load(void *path) {
            do {
                int seen = forks;
                void *handle = dlopen(path, RTLD_NOW);
                CHECK(handle && dlsym(handle, "cudaMalloc"));
                dlclose(handle);
                /* The forks set the pace, so that a slow machine has no more work than a fast one. */
                do usleep(5000); while (!stop && forks < seen + 8);
            } while (!stop);
        }"""
    body = """pthread_t threads[32];
        void *math = dlopen("libm.so.6", RTLD_NOW);
        dlsym(math, "cos");
        for (int i = 0; i < 32; i++) pthread_create(&threads[i], NULL, load, arguments[1 + i]);
        for (int i = 0, status; i < 600; i++, forks++) {
            if (!fork()) {
                alarm(100);
                CHECK(dlsym(math, "cos"));
                setenv("CUDA_VISIBLE_DEVICES", "0", 1);
                _exit(7);
            }
            CHECK(wait(&status) > 0 && status == 7 << 8);
        }
        stop = 1;
        for (int i = 0; i < 32; i++) pthread_join(threads[i], NULL);"""
    content = shop.cudart().read_bytes()
    paths = [shop.write(f"lib/libcudart.so.{i}", content) for i in range(100, 132)]
    names = [path.name if i % 2 else path for i, path in enumerate(paths)]
    program = shop.main(body, before, runpath=shop / "lib")
    shop.unchanged(program, *names, watch_files=False)
    assert len(shop.events("fork")) == len(shop.events("exit", status=7)) == 600
    assert {path.name for path in paths} <= shop.objects()
