"""The live lines and the launch of the reporter, for which a shell script stands in."""

import os
import signal
import subprocess

import pytest

LOAD = "dlopen(arguments[1], RTLD_NOW);"
LIVE = {"CUDATRACE_LOG": "live"}


def first_words(stderr):
    return [line.removeprefix("cudatrace: ").split()[0] for line in stderr.splitlines()]


@pytest.mark.parametrize(
    ("level", "words"),
    [
        (None, "read loaded failed report"),
        ("live", "read loaded failed report"),
        ("nonsense", "read loaded failed report"),
        ("all", "read loaded found missed failed report"),
        ("summary", "report"),
        ("off", ""),
    ],
)
def test_log_levels(shop, level, words):
    body = """void *handle = dlopen(arguments[1], RTLD_NOW);
        dlsym(handle, "cudaMalloc");
        dlsym(handle, "cudaAbsent");
        for (int i = 0; i < 3; i++) dlopen("libcudnn.so.0", RTLD_NOW), dlerror();"""
    environment = {"LD_PRELOAD": shop.install(), "CUDATRACE_LOG": level}
    done = shop.run(shop.main(body), shop.cudart(), env=environment)
    assert (done.returncode, done.stdout, first_words(done.stderr)) == (0, "", words.split())
    assert shop.symbols("misses") == ["cudaAbsent"]


def test_lines_name_the_trace_and_the_version(shop):
    library = shop.library("lib/libcublas.so.12.4.5.8")
    shim = shop.install('echo "$@" >&2; env >&2')
    done = shop.run(shop.loader(), library, env={"LD_PRELOAD": shim, "LD_LIBRARY_PATH": "/broken"})
    (trace,) = shop.traces.iterdir()
    assert done.stderr.splitlines()[:3] == [
        f"cudatrace: read this trace later with: cudatrace report '{trace}'",
        f"cudatrace: loaded {library} (version 12.4.5.8)",
        f"--report-at-exit {trace} {shop.events('start')[0]['pid']}",
    ]
    assert "\nHOME=" in done.stderr and "\nLD_" not in done.stderr


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ('dlopen("libm.so.6", RTLD_NOW); return 1;', 1),
        ('dlopen("libabsent.so", RTLD_NOW); dlerror();', 0),
        ('dlopen("libcuda.so.0", RTLD_NOW | RTLD_NOLOAD); dlerror(); return 1;', 1),
    ],
)
def test_silent_without_news(shop, body, status):
    shop.unchanged(shop.main(body), status=status, env=LIVE, shim=shop.install())


@pytest.mark.parametrize(("ending", "status"), [("return 1", 1), ("abort()", -signal.SIGABRT)])
def test_failed_load_and_a_bad_end_are_news(shop, ending, status):
    program = shop.main(f'dlopen("libabsent.so", RTLD_NOW); dlerror(); {ending};')
    done = shop.run(program, env={"LD_PRELOAD": shop.install()})
    assert (done.returncode, done.stderr) == (status, "report --report-at-exit\n")


@pytest.mark.parametrize(
    "child",
    [
        'if (!fork()) { dlopen("libm.so.6", RTLD_NOW); exit(0); }',
        'if (!vfork()) { setenv("CUDA_VISIBLE_DEVICES", "1", 1); _exit(0); }',
    ],
)
def test_only_the_parent_reports(shop, child):
    environment = {"LD_PRELOAD": shop.install('echo "$3"')}
    done = shop.run(shop.main(f"{LOAD} {child} wait(NULL);"), shop.cudart(), env=environment)
    assert done.stdout == f"{shop.events('start')[0]['pid']}\n"


@pytest.mark.parametrize("disposition", ["note", "SIG_IGN"])
def test_program_never_meets_the_reporter(shop, disposition):
    """The SIGABRT handler runs after the report, and so can look for its traces."""
    before = """void note(int number) { puts("SIGCHLD"); }
        void look(int number) {
            CHECK(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
            exit(6);
        }"""
    body = f"signal(SIGCHLD, {disposition}); signal(SIGABRT, look); {LOAD} abort();"
    shim, summary = shop.install("touch reported"), {"CUDATRACE_LOG": "summary"}
    shop.unchanged(shop.main(body, before), shop.cudart(), status=6, env=summary, shim=shim)
    assert (shop / "reported").exists()


@pytest.mark.parametrize(("ending", "status"), [("abort()", -signal.SIGABRT), ("_exit(3)", 3)])
def test_another_thread_cannot_change_the_status_during_the_report(shop, ending, status):
    before = f"void *end(void *unused) {{ {ending}; }}"
    body = f"""{LOAD}
        pthread_t thread;
        pthread_create(&thread, NULL, end, NULL);
        while (access("reporting", F_OK)) usleep(1000);"""
    shim, summary = shop.install("touch reporting; sleep 0.2"), {"CUDATRACE_LOG": "summary"}
    shop.unchanged(shop.main(body, before), shop.cudart(), status=status, env=summary, shim=shim)


def test_threads_do_not_outlive_the_destructors_during_the_report(shop):
    before = """static volatile int is_freed;
        void free_data() { is_freed = 1; }
        void *use_data(void *unused) {
            while (!is_freed) usleep(1000);
            usleep(300000);
            raise(SIGSEGV);
        }"""
    body = f"""{LOAD}
        pthread_t thread;
        pthread_create(&thread, NULL, use_data, NULL);
        atexit(free_data);
        return 3;"""
    shim, summary = shop.install("sleep 0.5; echo >>reports"), {"CUDATRACE_LOG": "summary"}
    shop.unchanged(shop.main(body, before), shop.cudart(), status=3, env=summary, shim=shim)
    assert (shop / "reports").read_text() == "\n"
    assert [r["status"] for r in shop.events("exit")] == [3]


def test_last_exit_record_has_the_true_ending(shop):
    before = "void leave(int number) { _exit(9); }"
    shop.unchanged(shop.main("signal(SIGABRT, leave); abort();", before), status=9)
    assert [(r.get("signal"), r.get("status")) for r in shop.events("exit")] == [
        (6, None),
        (None, 9),
    ]


def test_hung_report_is_given_up_at_the_deadline(shop):
    shim = shop.install("exec sleep 100")
    done = shop.run(
        shop.main(f"{LOAD} return 4;"), shop.cudart(), env={"LD_PRELOAD": shim}, timeout=60
    )
    assert done.returncode == 4 and "the report did not finish" in done.stderr


def test_report_survives_a_stop_and_continue(shop):
    script = "for s in STOP CONT; do sleep 0.1; kill -$s $PPID; done; sleep 0.1; echo finished"
    environment = {"LD_PRELOAD": shop.install(script), "CUDATRACE_LOG": "summary"}
    done = shop.run(shop.loader(), shop.cudart(), env=environment)
    assert (done.stdout, done.stderr) == ("finished\n", "")


@pytest.mark.parametrize(
    ("command", "notice"),
    [("missing", "not beside the shim"), ("unusable", "not finish"), ("crashing", "not finish")],
)
def test_broken_command_costs_one_notice(shop, command, notice):
    shim = shop.install(None if command == "missing" else "kill -KILL $$")
    if command == "unusable":
        (shop / "installed/cudatrace").chmod(0o644)
    program = shop.main(f'{LOAD} puts("ran"); return 4;')
    done = shop.run(program, shop.cudart(), env={"LD_PRELOAD": shim, "CUDATRACE_LOG": "summary"})
    assert (done.returncode, done.stdout) == (4, "ran\n")
    (line,) = done.stderr.splitlines()
    assert notice in line and str(shop.traces) in line


def test_nothing_goes_into_a_file_that_took_descriptor_two(shop):
    body = f'close(2); CHECK(open("precious", O_WRONLY | O_CREAT, 0600) == 2); {LOAD}'
    shop.unchanged(shop.main(body), shop.cudart(), env=LIVE, shim=shop.install())
    assert (shop / "precious").read_bytes() == b""
    assert "libcudart.so.12" in shop.objects()


def test_nothing_goes_into_a_childs_captured_output(shop):
    script = f'echo "[$({shop.loader()} {shop.cudart()} 2>&1)]"'
    assert shop.unchanged("sh", "-c", script, env=LIVE, shim=shop.install()).stdout == "[]\n"
    assert "libcudart.so.12" in shop.objects()


@pytest.mark.parametrize("pipe", ["closed", "full"])
def test_unread_stderr_neither_kills_nor_stops_the_program(shop, pipe):
    reader, writer = os.pipe()
    with open(reader, "rb") as reading, open(writer, "wb", buffering=0) as writing:
        if pipe == "closed":
            reading.close()
        else:
            os.set_blocking(writer, False)
            writing.write(bytes(1 << 20))
            os.set_blocking(writer, True)
        environment = {**shop.environment, "LD_PRELOAD": shop.install(None)}
        command = [shop.loader(), shop.cudart()]
        assert subprocess.run(command, env=environment, stderr=writing, timeout=10).returncode == 0
    assert "libcudart.so.12" in shop.objects()


def test_control_characters_do_not_reach_the_terminal(shop):
    library = shop.library("\x1b[2J/libcudart.so.12")
    done = shop.run(shop.loader(), library, env={"LD_PRELOAD": shop.install()})
    assert "\\x1b[2J/libcudart" in done.stderr and "\x1b" not in done.stderr
