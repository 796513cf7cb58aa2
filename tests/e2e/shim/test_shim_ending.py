"""Status, signal, core and output are as untraced, whatever becomes of the report."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from workshop import require

LOAD = "dlopen(arguments[1], RTLD_NOW);"
SUMMARY = {"CUDATRACE_LOG": "summary"}
THREAD = "pthread_t thread; pthread_create(&thread, NULL, work, NULL);"
CORES_GO_TO_FILES = Path("/proc/sys/kernel/core_pattern").read_text()[0] not in "|@/"
needs_core_files = pytest.mark.skipif(not CORES_GO_TO_FILES, reason="cores are sent elsewhere")


def core_limit(size):
    return f"CHECK(!setrlimit(RLIMIT_CORE, &(struct rlimit){{{size}, {size}}}));"


def reported(shop, body, before="", status=0, script="sleep 0.1", **options):
    """The program ends as it does untraced, and the report is made once."""
    shim = shop.install(f"{script}\necho >>reports")
    program = shop.main(f"{LOAD} {body}", before, **options)
    done = shop.unchanged(program, shop.cudart(), status=status, env=SUMMARY, shim=shim)
    assert (shop / "reports").read_text() == "\n"
    return done


def declined(shop, reason, *command, shim=None, env=None):
    """The program ends as it does untraced, and one line says how to get the report."""
    plain = shop.run(*command, env=env)
    preload = f"{shim or shop.install()} {(env or {}).get('LD_PRELOAD', '')}"
    traced = shop.run(*command, env={**SUMMARY, **(env or {}), "LD_PRELOAD": preload})
    assert (traced.returncode, traced.stdout) == (plain.returncode, plain.stdout)
    (line,) = [
        line for line in traced.stderr.splitlines() if line.startswith(("cudatrace", "report"))
    ]
    assert reason in line and f"cudatrace report '{shop.traces}/" in line
    return traced


@pytest.mark.parametrize(
    "deed", ["raise(SIGSEGV)", "*(volatile int *)0 = 0", "_exit(9)", 'puts("late")']
)
def test_no_thread_outlives_the_destructors(shop, deed):
    before = f'void *work(void *unused) {{ while (access("reporting", 0)) usleep(1000); {deed}; }}'
    reported(shop, f'{THREAD} puts("results"); return 3;', before, 3, "touch reporting; sleep 0.2")
    assert [r["status"] for r in shop.events("exit")] == [3]


def test_thread_that_crashes_while_the_ending_is_recorded_changes_nothing(shop):
    """It waits until the shim has taken over the signals, which untraced never happens."""
    before = """void *work(void *unused) {
            struct sigaction action;
            do sigaction(SIGSEGV, NULL, &action); while (action.sa_handler == SIG_DFL);
            *(volatile int *)0 = 0;
        }"""
    reported(shop, f"{THREAD} usleep(20000); return 3;", before, 3)


def test_crash_during_the_last_flush_is_not_delayed(shop):
    """The flush ends as soon as the crashing thread has slept in a handler, which it must never."""
    before = """static volatile int crasher;
        static volatile int is_flushing;
        int sleeps(void) {
            char path[64], line[256] = "";
            sprintf(path, "/proc/self/task/%d/stat", crasher);
            int file = open(path, O_RDONLY);
            read(file, line, sizeof line - 1), close(file);
            return !!strstr(line, ") S ");
        }
        ssize_t put(void *unused, const char *text, size_t size) {
            for (is_flushing = 1; !crasher || !sleeps();) sched_yield();
            return size;
        }
        void *work(void *unused) { while (!is_flushing); crasher = gettid(); *(volatile int *)0 = 0; }"""
    stream = 'fputs("x", fopencookie(NULL, "w", (cookie_io_functions_t){.write = put}));'
    program = shop.main(f"{LOAD} {core_limit(0)} {THREAD} {stream} return 3;", before)
    shop.unchanged(program, shop.cudart(), status=-signal.SIGSEGV)


@pytest.mark.parametrize(("deed", "status"), [("_exit(9)", 9), ("abort()", -signal.SIGABRT)])
def test_thread_that_fails_during_exit_decides_the_status(shop, deed, status):
    before = f"""static volatile int is_leaving;
        void clean() {{ is_leaving = 1; pause(); }}
        void *work(void *unused) {{ while (!is_leaving) usleep(1000); {deed}; }}"""
    program = shop.main(f"{LOAD} {core_limit(0)} {THREAD} atexit(clean);", before)
    done = shop.run(program, shop.cudart(), env={"LD_PRELOAD": shop.install()})
    assert done.returncode == status


def test_timer_dies_with_the_program(shop):
    """A pending alarm outlives an exec. The script makes it ring during the report."""
    assert reported(shop, 'puts("results"); alarm(1000);', script="kill -ALRM $PPID").stdout


def test_nothing_of_the_program_is_left_during_the_report(shop):
    script = "ls /proc/$PPID/task >tasks; ls -l /proc/$PPID/fd /proc/$$/fd >open; cat /proc/$PPID/maps >maps"
    body = f'{THREAD} open("held", O_CREAT | O_RDWR, 0600); freopen("output", "w", stdout);'
    reported(shop, body, "void *work(void *unused) { pause(); }", script=script)
    assert len((shop / "tasks").read_text().split()) == 1
    assert "held" not in (shop / "open").read_text() and "output" not in (shop / "open").read_text()
    assert "libcudart" not in (shop / "maps").read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN])
def test_signal_during_the_report_costs_at_most_the_report(shop, number):
    program = shop.main(f'{LOAD} puts("results"); return 4;')
    script = "touch reporting; until [ -e sent ]; do sleep 0.01; done"
    env = {**shop.environment, "LD_PRELOAD": shop.install(script)}
    with subprocess.Popen(
        [program, shop.cudart()], env=env, cwd=shop.root, stdout=subprocess.PIPE
    ) as process:
        assert process.stdout.read() == b"results\n" and process.poll() is None
        while not (shop / "reporting").exists():
            time.sleep(0.01)
        process.send_signal(number)
        shop.write("sent", "")
        assert process.wait() == 4


@pytest.mark.parametrize("flags", [[], ["-no-pie"]])
def test_handlers_that_are_older_than_the_shims_still_run(shop, flags):
    source = """void last(int status, void *unused) { printf("on_exit %d\\n", status); }
        __attribute__((constructor)) void first() { on_exit(last, NULL); }"""
    before = """static void last() { puts("atexit"); }
        static void early() { atexit(last); }
        __attribute__((section(".preinit_array"), used)) static void (*entry)() = early;"""
    library = shop.module("lib/libearly.so", source)
    done = reported(shop, "return 5;", before, 5, needs=[library], rpath=shop / "lib", flags=flags)
    assert sorted(done.stdout.splitlines()) == ["atexit", "on_exit 5"]


def test_last_flush_still_dies_of_a_closed_pipe(shop):
    body = f'{LOAD} int ends[2]; pipe(ends); dup2(ends[1], 1); close(ends[0]); puts("lost");'
    shop.unchanged(
        shop.main(body), shop.cudart(), status=-signal.SIGPIPE, env=SUMMARY, shim=shop.install()
    )


def test_exit_from_another_thread(shop):
    reported(shop, f"{THREAD} pause();", 'void *work(void *unused) { puts("ran"); exit(6); }', 6)


def test_exit_at_once_flushes_nothing(shop):
    assert reported(shop, 'puts("unflushed"); _exit(7);', status=7).stdout == ""


def test_program_that_ignores_its_children_gets_its_report(shop):
    reported(shop, "signal(SIGCHLD, SIG_IGN); if (!fork()) { usleep(30000); _exit(1); }")


@needs_core_files
def test_abort_with_no_core_to_leave_is_reported(shop):
    reported(shop, f'{core_limit(0)} puts("unflushed"); abort();', status=-signal.SIGABRT)


@needs_core_files
def test_abort_leaves_the_programs_own_core(shop):
    program = shop.main(f"{LOAD} {core_limit(1 << 26)} abort();")
    if shop.run(program, shop.cudart()).returncode != -signal.SIGABRT:
        pytest.skip("this user may not leave a core")
    for core in shop.root.glob("core*"):
        core.unlink()
    done = shop.run(program, shop.cudart(), env={"LD_PRELOAD": shop.install()})
    assert done.returncode == -signal.SIGABRT and "about to leave a core" in done.stderr
    (core,) = shop.root.glob("core*")
    assert os.fsencode(shop / "lib/libcudart.so.12") in core.read_bytes()


def test_abort_reaches_the_programs_handler(shop):
    before = 'void leave(int number) { puts("handled"); exit(9); }'
    program = shop.main(f"{LOAD} signal(SIGABRT, leave); abort();", before)
    done = shop.run(program, shop.cudart(), env={"LD_PRELOAD": shop.install()})
    assert (done.returncode, done.stdout) == (9, "handled\n")
    assert [(r.get("signal"), r.get("status")) for r in shop.events("exit")] == [
        (6, None),
        (None, 9),
    ]


def test_valgrind_keeps_its_summary_and_its_status(shop):
    require("valgrind")
    program = shop.main(f'{LOAD} puts("once"); char *bytes = malloc(1); bytes[1] = 0;')
    done = declined(shop, "debugger", "valgrind", "--error-exitcode=42", program, shop.cudart())
    assert (done.returncode, done.stdout) == (42, "once\n") and "ERROR SUMMARY: 1 " in done.stderr


def test_debugger_sees_no_exec(shop):
    require("strace")
    declined(
        shop, "debugger", "strace", "-e", "execve", "-o", "calls", shop.loader(), shop.cudart()
    )
    assert (shop / "calls").read_text().count("execve(") == 1


def test_seccomp_filter_that_kills_on_exec(shop):
    before = "#include <linux/filter.h>\n#include <linux/seccomp.h>\n#include <sys/prctl.h>\n#include <sys/syscall.h>"
    body = f"""{LOAD}
        struct sock_filter code[] = {{
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_execve, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_KILL), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)}};
        prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){{4, code}}));"""
    assert declined(shop, "seccomp", shop.main(body, before), shop.cudart()).returncode == 0


def test_another_hook_on_exit_is_reached(shop):
    hook = shop.module(
        "lib/libhook.so", 'void _exit(int status) { write(1, "saved", 5); _Exit(status); }'
    )
    command = shop.main(f"{LOAD} _exit(3);"), shop.cudart()
    done = shop.run(*command, env={"LD_PRELOAD": f"{shop.install()} {hook}"})
    assert (done.returncode, done.stdout) == (3, "saved")


@pytest.mark.parametrize("resource", ["RLIMIT_AS", "RLIMIT_STACK", "RLIMIT_DATA"])
def test_limit_that_would_kill_the_exec(shop, resource):
    body = f'{LOAD} puts("ran"); setrlimit({resource}, &(struct rlimit){{4096, 4096}}); return 4;'
    declined(shop, "memory", shop.main(body), shop.cudart())


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ("rm cudatrace", "not beside the shim"),
        ("chmod -x cudatrace", "not finish"),
        ("echo 'kill -KILL $$' >>cudatrace", "not finish"),
        ("echo 'echo noise; exit 3' >>cudatrace", "not finish"),
        ("echo 'exec sleep 100' >>cudatrace", "not finish"),
        ("chmod -x libcudatrace.so", "cannot be executed"),
    ],
)
def test_broken_install_costs_one_line(shop, damage, reason):
    shim = shop.install("")
    shop.run("sh", "-c", damage, cwd=shop / "installed", check=True)
    declined(shop, reason, shop.main(f'{LOAD} puts("ran"); return 4;'), shop.cudart(), shim=shim)


def test_shim_that_was_replaced_meanwhile_is_not_run(shop):
    shim = shop.install()
    body = f"""{LOAD} if (getenv("LD_PRELOAD")) rename("other", "{shim}"); return 4;"""
    shop.write("other", "#!/bin/sh\nexit 5\n").chmod(0o755)
    declined(shop, "has changed", shop.main(body), shop.cudart(), shim=shim)


def test_report_survives_a_stop_and_continue(shop):
    reported(shop, "", script="for s in STOP CONT; do sleep 0.1; kill -$s $PPID; done; sleep 0.1")


@pytest.mark.parametrize("ending", ["process.exitCode = 3", "process.exit(3)"])
def test_node_gets_its_report(shop, ending):
    require("node")
    code = f"try {{ process.dlopen(module, '{shop.cudart()}') }} catch {{}}; {ending}"
    node = shutil.which("node")
    done = shop.run(node, "-e", code, env={"LD_PRELOAD": shop.install(), **SUMMARY})
    assert (done.returncode, done.stderr) == (3, "report --report-at-exit\n")
