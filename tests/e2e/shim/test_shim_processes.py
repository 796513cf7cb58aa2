"""The shim follows a run through forks, execs and threads, and to every kind of end."""

import errno
import signal
import sys

import pytest

LAUNCHES = {
    "execv": "if (!fork()) execv(child[0], child);",
    "execve": "if (!fork()) execve(child[0], child, environ);",
    "execvp": "if (!fork()) execvp(child[0], child);",
    "execvpe": "if (!fork()) execvpe(child[0], child, environ);",
    "execl": "if (!fork()) execl(child[0], child[0], child[1], NULL);",
    "execlp": "if (!fork()) execlp(child[0], child[0], child[1], NULL);",
    "execle": "if (!fork()) execle(child[0], child[0], child[1], NULL, environ);",
    "vfork": "if (!vfork()) execv(child[0], child);",
    "posix_spawn": "posix_spawn(NULL, child[0], NULL, NULL, child, environ);",
    "posix_spawnp": "posix_spawnp(NULL, child[0], NULL, NULL, child, environ);",
}


@pytest.mark.parametrize("way", LAUNCHES)
def test_child_program_joins_the_run(shop, way):
    body = f"""char **child = arguments + 1;
        int status;
        {LAUNCHES[way]}
        wait(&status);
        return WEXITSTATUS(status);"""
    shop.unchanged(shop.main(body), shop.loader(), "libabsent.so", status=1)
    assert len(list(shop.traces.iterdir())) == 1
    parent, child = shop.events("start")
    assert child["parent"] == parent["pid"]
    (launch,) = shop.events("spawn" if "spawn" in way else "exec", file=str(shop.loader()))
    assert launch.get("child", launch["pid"]) == child["pid"]
    assert [r["pid"] for r in shop.outcomes("libabsent.so")] == [child["pid"]]
    assert [r["pid"] for r in shop.events("exit")] == [child["pid"], parent["pid"]]


def test_fork_is_recorded_with_its_parent(shop):
    body = 'if (fork()) wait(NULL); else dlopen("libm.so.6", RTLD_NOW);'
    shop.unchanged(shop.main(body))
    (start,), (fork,) = shop.events("start"), shop.events("fork")
    assert fork["parent"] == start["pid"]
    assert shop.events("dlopen", name="libm.so.6", pid=fork["pid"])


@pytest.mark.parametrize("deed", ["", 'setenv("CUDA_VISIBLE_DEVICES", "1", 1);'])
def test_vfork_child_leaves_its_parents_state_alone(shop, deed):
    body = f"""dlopen(arguments[1], RTLD_NOW);
        dlopen("libabsent.so", RTLD_NOW);
        if (!vfork()) {{ {deed} execl("/no/program", "program", NULL); _exit(127); }}
        wait(NULL);
        puts(dlerror());"""
    program = shop.main(body)
    shop.unchanged(program, shop.cudart())
    parent = shop.events("start")[0]["pid"]
    assert [r["pid"] for r in shop.outcomes("libabsent.so")] == [parent]
    assert shop.events("exit", pid=parent, status=0)
    assert not shop.events("fork", pid=parent)


def test_both_versions_of_posix_spawn_keep_their_behaviour(shop):
    if "x86_64" not in shop.run("gcc", "-dumpmachine").stdout:
        pytest.skip("only x86-64 has the older posix_spawn")
    script = shop.write("script", "exit 0\n")
    script.chmod(0o755)
    before = 'int old_spawn(); __asm__(".symver old_spawn,posix_spawn@GLIBC_2.2.5");'
    body = """printf("%d ", old_spawn(NULL, arguments[1], NULL, NULL, arguments + 1, environ));
        wait(NULL);
        printf("%d", posix_spawn(NULL, arguments[1], NULL, NULL, arguments + 1, environ));"""
    assert shop.unchanged(shop.main(body, before), script).stdout == f"0 {errno.ENOEXEC}"
    assert [r.get("errno") for r in shop.events("spawn")] == [None, errno.ENOEXEC]


def test_failed_exec_has_the_path_in_force(shop):
    body = """char *words[] = {"nvcc", NULL};
        setenv("PATH", "/no/first", 1);
        CHECK(execvp("nvcc", words) == -1 && errno == ENOENT);
        setenv("PATH", "/no/second", 1);
        CHECK(posix_spawnp(NULL, "nvcc", NULL, NULL, words, environ) == ENOENT);"""
    shop.unchanged(shop.main(body))
    assert shop.events("exec", file="nvcc", search="/no/first")
    assert shop.events("exec_failed", errno=errno.ENOENT)
    assert shop.events("spawn", file="nvcc", search="/no/second", errno=errno.ENOENT)


def test_bad_pointers_get_the_kernels_answer(shop):
    body = """CHECK(execve((char *)8192, arguments, environ) == -1 && errno == EFAULT);
        CHECK(execve("/bin/true", arguments, (char **)8192) == -1 && errno == EFAULT);
        char *sealed = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        memset(sealed, 'x', 4096);
        mprotect(sealed += 4096, 4096, PROT_NONE);
        for (char **bad = (char *[]){sealed, sealed - 9, (char *)8, NULL}; *bad; bad++) {
            CHECK(execve(*bad, arguments, environ) == -1 && errno == EFAULT);
            CHECK(execve("/bin/true", arguments, (char *[]){"A=b", *bad, NULL}) == -1 && errno == EFAULT);
        }
        CHECK(execve("/bin/true", arguments, (char **)sealed) == -1 && errno == EFAULT);
        CHECK(setenv(NULL, "", 1) == -1 && unsetenv(NULL) == -1);"""
    shop.unchanged(shop.main(body))


def test_child_that_dies_before_main_is_named_by_its_parent(shop):
    child = shop.main("", needs=[shop.cudart()])
    shop.unchanged("sh", "-c", f"LD_LIBRARY_PATH=/no/lib {child}; exit $?", status=127)
    (launch,) = shop.events("exec", file=str(child))
    assert launch["env"]["LD_LIBRARY_PATH"] == "/no/lib"
    assert not shop.events("start", pid=launch["pid"])


def test_exec_loses_neither_hits_nor_loads(shop):
    shop.library("lib/liblast.so")
    body = """dlopen("liblast.so", RTLD_NOW); execl("/bin/true", "true", NULL);"""
    shop.unchanged(shop.main(body, runpath=shop / "lib"))
    assert "liblast.so" in shop.objects()
    body = """dlsym(dlopen(arguments[1], 2), "cudaFree"); execl("/bin/true", "true", NULL);"""
    shop.unchanged(shop.main(body), shop.cudart())
    assert shop.symbols("hits") == ["cudaFree"]


def test_each_thread_gets_its_own_error(shop):
    before = """pthread_barrier_t all_failed;
        void *work(void *number) {
            char name[32];
            sprintf(name, "libabsent%ld.so", (long)number);
            dlopen(name, RTLD_NOW);
            pthread_barrier_wait(&all_failed);
            CHECK(strstr(dlerror(), name));
        }"""
    body = """pthread_t threads[16];
        pthread_barrier_init(&all_failed, NULL, 16);
        for (long i = 0; i < 16; i++) pthread_create(&threads[i], NULL, work, (void *)i);
        for (long i = 0; i < 16; i++) pthread_join(threads[i], NULL);"""
    shop.unchanged(shop.main(body, before))
    for name in (f"libabsent{i}.so" for i in range(16)):
        assert [r["error"].split(":")[0] for r in shop.outcomes(name)] == [name]


def test_loads_are_seen_after_the_main_thread_has_left(shop):
    before = """pthread_t first;
        void *work(void *name) {
            pthread_join(first, NULL);
            usleep(50000);
            exit(!dlopen(name, RTLD_NOW));
        }"""
    body = """pthread_t thread;
        first = pthread_self();
        pthread_create(&thread, NULL, work, arguments[1]);
        pthread_exit(NULL);"""
    shop.unchanged(shop.main(body, before), shop.cudart())
    assert "libcudart.so.12" in shop.objects()


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_python_multiprocessing(shop, method):
    script = shop.write(
        "pool.py",
        """import ctypes, multiprocessing, sys
def work(path):
    print(ctypes.CDLL(path).cudaMalloc())
if __name__ == "__main__":
    worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=[sys.argv[2]])
    worker.start()
    worker.join()
    sys.exit(worker.exitcode)
""",
    )
    assert shop.unchanged(sys.executable, script, method, shop.cudart()).stdout == "0\n"
    assert len(list(shop.traces.iterdir())) == 1
    (hit,) = shop.events("hits")
    assert hit["pid"] != shop.events("start", script=str(script))[0]["pid"]
    assert shop.events("exit", pid=hit["pid"], status=0)


def test_changes_of_the_deciding_variables(shop):
    body = """setenv("LD_LIBRARY_PATH", "/later", 1);
        setenv("LD_LIBRARY_PATH", "/ignored", 0);
        setenv("LD_LIBRARY_PATH_TOO", "/other", 1);
        putenv("CUDA_VISIBLE_DEVICES=2,3");
        unsetenv("CUDA_VISIBLE_DEVICES");
        puts(getenv("LD_LIBRARY_PATH"));
        clearenv();"""
    at_start = {"LD_LIBRARY_PATH": "/first", "CUDA_VISIBLE_DEVICES": "0"}
    shop.unchanged(shop.main(body), env=at_start)
    assert at_start.items() <= shop.events("start")[0]["env"].items()
    assert [(r["name"], r["value"]) for r in shop.events("setenv")] == [
        ("LD_LIBRARY_PATH", "/later"),
        ("CUDA_VISIBLE_DEVICES", "2,3"),
        ("CUDA_VISIBLE_DEVICES", None),
        ("LD_LIBRARY_PATH", None),
    ]


def test_setenv_of_other_variables_does_not_read_the_environment(shop):
    """Outside libc's lock, another thread's setenv may be freeing it."""
    source = "extern long environ; int setenv() { environ = 8192; return 0; }"
    hook = shop.library("lib/libfreeing.so", source=source)
    body = 'char **kept = environ; setenv("OTHER", "1", 0); environ = kept;'
    shop.unchanged(shop.main(body), env={"LD_PRELOAD": hook})


def test_the_run_variable_is_the_only_change_to_the_environment(shop):
    many = {f"VARIABLE_{i}": "secret-value" for i in range(300)}
    program = shop.main("for (char **each = environ; *each; each++) puts(*each);")
    plain = shop.run(program, env=many).stdout.splitlines()
    traced = shop.preloaded(program, "secret-argument", env=many).stdout.splitlines()
    assert [line for line in traced if not line.startswith(("LD_PRE", "CUDATRACE_RUN="))] == plain
    assert len(traced) == len(plain) + 2
    assert "secret-" not in str(shop.records())


@pytest.mark.parametrize(
    ("ending", "status", "recorded"),
    [
        ("raise(SIGKILL)", -signal.SIGKILL, None),
        ("*(volatile int *)0 = 0", -signal.SIGSEGV, None),
        ("raise(SIGBUS)", -signal.SIGBUS, None),
        ("_exit(3)", 3, {"status": 3}),
        ("_Exit(260)", 4, {"status": 4}),
        ("exit(5)", 5, {"status": 5}),
        ("abort()", -signal.SIGABRT, {"signal": signal.SIGABRT}),
    ],
)
def test_records_survive_every_ending(shop, ending, status, recorded):
    body = f"""dlsym(dlopen(arguments[1], RTLD_NOW), "cudaAbsent");
        dlopen("libabsent.so", RTLD_NOW);
        puts(dlerror());
        {ending};"""
    shop.unchanged(shop.main(body), shop.cudart(), status=status)
    assert "libcudart.so.12" in shop.objects()
    assert shop.symbols("misses") == ["cudaAbsent"]
    assert [r["e"] for r in shop.outcomes("libabsent.so")] == ["failed"]
    assert len(shop.events("exit", **recorded or {})) == bool(recorded)


def test_truncated_library_leaves_its_request(shop):
    whole = shop.library("lib/libwhole.so", source="char data[1 << 20] = {1};")
    cut = shop.write("lib/libcut.so", whole.read_bytes()[:8192])
    shop.unchanged(shop.loader(), cut, status=-signal.SIGBUS)
    assert shop.outcomes(cut) == []


def test_lazy_binding_death_leaves_the_library(shop):
    library = shop.library("lib/liblazy.so", calls=["absent"], flags=["-Wl,-z,lazy"])
    program = shop.main('((function)dlsym(dlopen(arguments[1], RTLD_LAZY), "use"))();')
    shop.unchanged(program, library, status=127)
    assert "liblazy.so" in shop.objects()


def test_signal_state_and_descriptors_are_untouched(shop):
    body = r"""dlsym(dlopen(arguments[1], RTLD_NOW), "cudaAbsent");
        printf("%d\n", dup(0));
        char line[256];
        for (FILE *file = fopen("/proc/self/status", "r"); fgets(line, sizeof line, file);)
            if (!strncmp(line, "Sig", 3) && line[3] != 'Q') fputs(line, stdout);"""
    assert "SigCgt" in shop.unchanged(shop.main(body), shop.cudart()).stdout


def test_system_programs_enter_the_trace_only_when_they_do_something(shop):
    shop.unchanged("/bin/true")
    assert not shop.traces.exists()
