"""Recording the driver's error log."""

from collections import Counter
from pathlib import Path

import pytest

import doubles
from workshop import search_path

OPEN = 'function fail = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuFail");\n'
BUSY_START = """__attribute__((constructor)) void start(void) {
    void *other = dlopen("libm.so.6", RTLD_NOW);
    for (int i = 0; i < 99; i++) dlsym(other, "sin");
}"""


@pytest.fixture
def env(shop):
    return search_path(doubles.driver(shop, logs=True).parent)


def failures(shop):
    """Each by its id, with its latest count."""
    merged = {}
    for record in shop.events("driver_error"):
        merged.setdefault(record["id"], {}).update(record)
    return list(merged.values())


def callers(shop, failure):
    objects = shop.events("object")
    return [
        next(Path(o["path"]).name for o in objects if o["start"] <= address < o["end"])
        for address in failure["callers"]
    ]


def test_each_failure_once_with_its_count_and_last_place(shop, env):
    # From one place, since the same failure from another may have a record of its own.
    body = """for (int i = 0; i <= 100000; i++) {
        if (i == 100000) fail(209, "a"), fail(209, "b");
        fail(201, NULL);
    }"""
    shop.unchanged(shop.main(OPEN + body), env=env)
    found = failures(shop)
    assert [(f["count"], f["serial"]) for f in found] == [
        (100001, 100003),
        (1, 100001),
        (1, 100002),
    ]
    assert "Kernel (b)" in found[2]["text"] and "Returning 209" in found[2]["text"]
    assert len(shop.events("driver_error")) < 25


def test_last_of_very_many_distinct_failures_is_kept(shop, env):
    body = 'char name[9]; for (int i = 0; i < 5000; i++) sprintf(name, "k%d", i), fail(209, name);'
    shop.unchanged(shop.main(OPEN + body), env=env)
    assert len(failures(shop)) < 300 and "k4999" in failures(shop)[-1]["text"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2", "-fomit-frame-pointer"], ["-O2", "-no-pie"]])
def test_callers_are_the_files_on_the_stack(shop, env, flags):
    source = (
        "int relay(function f, int n) { volatile char room[n]; return f(209, NULL) + room[0]; }"
    )
    relay = shop.module("librelay.so", source, flags=flags[:1])
    program = shop.main(
        OPEN + "relay(fail, count + 99); return 0;",
        needs=[relay],
        rpath=str(shop.root),
        flags=flags,
    )
    shop.unchanged(program, env=env)  # which shows too that no unwinder was loaded
    assert callers(shop, failures(shop)[0])[:3] == [
        "libcuda.so.550.54.15",
        "librelay.so",
        "program",
    ]


@pytest.mark.parametrize("route", ["program", "busy start", "extension", "reopened"])
def test_log_is_recorded_however_the_driver_was_loaded(shop, env, route):
    linked = {"needs": [shop / "driver/libcuda.so.1"]}
    if route == "program":
        program = shop.main("cuFail(2, NULL);", **linked)
    elif route == "busy start":
        linked["needs"].append(shop.module("driver/libbusy.so", BUSY_START))
        program = shop.main("cuFail(2, NULL);", **linked)
    elif route == "extension":
        source = BUSY_START + "int go() { return cuFail(2, NULL); }"
        extension = shop.module("ext.so", source, **linked)
        program = shop.main(f'((function)dlsym(dlopen("{extension}", RTLD_NOW), "go"))();')
    else:
        once = 'void *old = dlopen("libcuda.so.1", RTLD_NOW); dlsym(old, "cuFail"); dlclose(old);'
        program = shop.main(once + OPEN + "fail(2, NULL); CHECK(!dlerror());")
    shop.unchanged(program, env=env)
    assert [failure["count"] for failure in failures(shop)] == [1]


def test_programs_own_callback_and_the_switch(shop, env):
    before = "void mine(void *data, int level, char *line, size_t length) { puts(line); }"
    body = """((function)dlsym(dlopen("libcuda.so.1", 2), "cuLogsRegisterCallback"))(mine, 0, 0);
        errno = 0, fail(2, NULL), CHECK(!errno);"""
    program = shop.main(OPEN + body, before)
    shop.unchanged(program, env={**env, "CUDATRACE_DRIVER_CALLS": 0})
    assert not shop.events("listening") and not failures(shop)
    assert "Returning 2" in shop.unchanged(program, env=env).stdout
    assert len(failures(shop)) == 1


def test_old_driver_leaves_no_error_pending(shop):
    driver = doubles.driver(shop)
    body = 'void *driver = dlopen(arguments[1], 2); CHECK(!dlerror() && dlsym(driver, "cuInit") && !dlerror());'
    shop.unchanged(shop.main(body), driver)
    assert not shop.events("listening") and not shop.events("misses")


def test_stub_that_stands_for_an_absent_driver_is_not_called(shop):
    stub = shop.module(
        "liblazy.so", "int cuInit() { abort(); } int cuLogsRegisterCallback() { abort(); }"
    )
    shop.unchanged(shop.main('dlopen("/absent/libcuda.so.1", 2); dlopen(arguments[1], 2);'), stub)


THREADS = """#include <sys/syscall.h>
function fail;
volatile int ended;
void *go(void *name) {
    for (int i = 0; i < 20000; i++) fail(*(char *)name, name);
    return __atomic_add_fetch(&ended, 1, __ATOMIC_SEQ_CST), NULL;
}
"""
INTERRUPT_ONE = """fail = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuFail");
    pthread_t one, other;
    signal(SIGUSR1, handle);
    pthread_create(&one, NULL, go, "a"), pthread_create(&other, NULL, go, "b");
    for (int i = 0; i < 40 && !ended; i++) pthread_kill(one, SIGUSR1), usleep(PAUSE);
    pthread_join(one, NULL), pthread_join(other, NULL);"""


def test_threads_keep_their_own_reasons(shop, env):
    # The handler stands for a busy machine, which stops a thread anywhere.
    before = THREADS + "enum { PAUSE = 6000 }; void handle(int number) { usleep(5000); }"
    shop.unchanged(shop.main(INTERRUPT_ONE, before), env=env)
    counts = Counter()
    for f in failures(shop):
        counts["(a)" in f["text"], "(b)" in f["text"], "Returning 97" in f["text"]] += f["count"]
    assert counts == {(True, False, True): 20000, (False, True, False): 20000}


@pytest.mark.parametrize("action", ["fail(2, NULL)", "syscall(SYS_exit, 0)"])
def test_handler_that_fails_or_never_returns_hangs_no_thread(shop, env, action):
    before = THREADS + f"enum {{ PAUSE = 200 }}; void handle(int number) {{ {action}; }}"
    body = INTERRUPT_ONE + 'puts("joined");'
    assert shop.unchanged(shop.main(body, before), env=env).stdout == "joined\n"
