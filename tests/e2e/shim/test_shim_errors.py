"""dlerror and errno stay the program's, and an error is blamed on the call that made it."""

import pytest


@pytest.mark.parametrize("name", ["libabsent.so", "/no/libabsent.so"])
def test_error_is_read_once(shop, name):
    body = "dlopen(arguments[1], RTLD_NOW); puts(dlerror()); CHECK(!dlerror());"
    done = shop.unchanged(shop.main(body), name)
    assert shop.outcomes(name)[-1]["error"] == done.stdout.strip()


def test_destructor_still_gets_the_error(shop):
    before = "__attribute__((destructor)) void last() { puts(dlerror()); }"
    done = shop.unchanged(shop.main('dlopen("libabsent.so", RTLD_NOW);', before))
    assert done.stdout.startswith("libabsent.so: cannot open")


@pytest.mark.parametrize(
    "failing_call",
    ["dlinfo(handle, 9999, &handle)", 'dlsym(handle, "absent")', 'dlsym(RTLD_NEXT, "absent")'],
)
def test_later_error_is_not_blamed_on_a_load(shop, failing_call):
    body = f'void *handle = dlopen("libm.so.6", RTLD_NOW); {failing_call}; puts(dlerror());'
    shop.unchanged(shop.main(body))
    assert shop.outcomes("libm.so.6") == []
    assert "libm.so.6" in shop.objects()


def test_error_of_an_unseen_call_is_not_blamed_on_a_load(shop):
    deep = shop.module("lib/libdeep.so", 'void fail() { dlopen("libunseen.so", RTLD_NOW); }')
    body = """function fail = dlsym(dlopen(arguments[1], RTLD_NOW | RTLD_DEEPBIND), "fail");
        dlopen("libm.so.6", RTLD_NOW);
        fail();
        puts(dlerror());
        dlopen("libabsent.so", RTLD_NOW);
        puts(dlerror());"""
    assert shop.unchanged(shop.main(body), deep).stdout.startswith("libunseen.so")
    assert shop.outcomes("libm.so.6") == []
    assert [r["e"] for r in shop.outcomes("libabsent.so")] == ["failed"]


def test_child_does_not_answer_for_its_parents_request(shop):
    body = """dlopen("libabsent.so", RTLD_NOW);
        int child = fork();
        if (child) wait(NULL);
        puts(dlerror());"""
    shop.unchanged(shop.main(body))
    (outcome,) = shop.outcomes("libabsent.so")
    assert outcome["pid"] == shop.events("start")[0]["pid"]


def test_constructors_failure_is_not_blamed_on_its_library(shop):
    source = '__attribute__((constructor)) void probe() { dlopen("libabsent.so", 2); dlerror(); }'
    shop.module("lib/libprobing.so", source)
    shop.unchanged(shop.loader(runpath=shop / "lib"), "libprobing.so")
    assert shop.outcomes("libprobing.so") == []
    assert [r["e"] for r in shop.outcomes("libabsent.so")] == ["failed"]


@pytest.mark.parametrize("directory", ["traces", "/dev/null/unwritable"])
def test_errno_is_kept(shop, directory):
    body = r"""
        #define SHOW(call) (errno = 777, call, printf("%s %d\n", #call, errno))
        void *handle;
        SHOW(handle = dlopen(arguments[1], RTLD_NOW));
        SHOW(dlsym(handle, "cudaMalloc"));
        SHOW(dlsym(handle, "cudaAbsent"));
        SHOW(dlopen("libabsent.so", RTLD_NOW));
        SHOW(dlsym(RTLD_DEFAULT, "puts"));
        SHOW(dlopen("/no/libabsent.so", RTLD_NOW));
        SHOW(dlerror());
        SHOW(dlclose(handle));
        SHOW(setenv("CUDA_VISIBLE_DEVICES", "1", 1));
        SHOW(execlp("absent", "absent", NULL));"""
    done = shop.unchanged(shop.main(body), shop.cudart(), env={"CUDATRACE_DIR": directory})
    assert 'dlsym(handle, "cudaMalloc") 777' in done.stdout


def test_hooks_do_not_allocate(shop):
    before = """static int allocations;
        void *__libc_malloc(size_t);
        void *malloc(size_t size) { allocations++; return __libc_malloc(size); }"""
    body = """void *handle = dlopen(arguments[1], RTLD_NOW);
        allocations = 0;
        dlsym(handle, "cudaMalloc");
        dlsym(handle, "cudaAbsent");
        dlsym(RTLD_DEFAULT, "absent");
        dlsym(RTLD_NEXT, "puts");
        dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
        execl("/no/program", "program", NULL);
        printf("%d", allocations);"""
    assert int(shop.unchanged(shop.main(body, before), shop.cudart()).stdout) > 0
    assert shop.symbols("misses") == ["cudaAbsent"]


def test_lookup_is_no_cancellation_point(shop):
    before = """static int survived;
        void *work(void *handle) {
            pthread_cancel(pthread_self());
            dlsym(handle, "cudaAbsent");
            survived = 1;
            pthread_testcancel();
        }"""
    body = """pthread_t thread;
        pthread_create(&thread, NULL, work, dlopen(arguments[1], RTLD_NOW));
        pthread_join(thread, NULL);
        CHECK(survived);"""
    shop.unchanged(shop.main(body, before), shop.cudart())
    assert shop.symbols("misses") == ["cudaAbsent"]


def test_settings_are_found_during_preinit(shop):
    before = """static void early() { dlopen("libabsent.so", RTLD_NOW); dlerror(); }
        __attribute__((section(".preinit_array"), used)) static void (*entry)() = early;"""
    shop.unchanged(shop.main("", before), env={"CUDA_HOME": "/opt/cuda"})
    assert [r["e"] for r in shop.outcomes("libabsent.so")] == ["failed"]
    assert shop.events("start")[0]["env"]["CUDA_HOME"] == "/opt/cuda"
