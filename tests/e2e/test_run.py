"""`cudatrace run` stays out of the program's way, and bad input gets one clear line."""

import fcntl
import os
import pty
import signal
import struct
import subprocess
import termios

import pytest

from workshop import CUDATRACE, SHIM


def test_streams_and_status_are_the_programs(shop):
    done = shop.cudatrace(
        "run", "--", "sh", "-c", "cat; echo $0 $1; exit 7", "--verify", "x", input="in\n"
    )
    assert (done.returncode, done.stdout) == (7, "in\n--verify x\n")
    assert done.stderr.splitlines()[-1].startswith("verdict: unknown")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSEGV, signal.SIGBUS, 0])
def test_program_that_ends_without_exit_handlers_can_be_reported(shop, number):
    source = f"""#include <dlfcn.h>
    int main() {{ dlopen("libnvjpeg.so.11", RTLD_NOW); {number} ? raise({number}) : syscall(231, 1); }}"""
    program = shop.program("main", source)
    assert shop.diagnose("not-installed", program).status == (-number or 1)
    shop.preloaded(program)
    assert shop.report("report").codes == ["not-installed"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGHUP])
def test_signals_are_forwarded(shop, number):
    # Python puts off a handler until the end of a sleep that began just after the signal.
    code = f"""import signal, time
signal.signal({number}, lambda *_: exit(42))
print(flush=True)
for _ in range(1200): time.sleep(0.05)"""
    command = [CUDATRACE, "run", "--", "python3", "-c", code]
    with subprocess.Popen(command, env=shop.environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait() == 42


def on_terminal(shop, arguments, replies=(), columns=0, **variables):
    pid, terminal = pty.fork()
    if pid == 0:
        fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        os.execve(CUDATRACE, ["cudatrace", *arguments], {**shop.environment, **variables})
    screen, replies = b"", list(replies)
    try:
        while chunk := os.read(terminal, 4096):
            screen += chunk
            if replies and replies[0][0] in screen:
                os.write(terminal, replies.pop(0)[1])
    except OSError:
        pass
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), screen


def test_interactive_program_gets_ctrl_c_once(shop):
    code = """import signal, time
count = []
signal.signal(2, lambda *_: count.append(1))
print('hello', input('name? '))
while not count: time.sleep(0.01)
time.sleep(0.3)
exit(10 + len(count))"""
    replies = [(b"name? ", b"ada\n"), (b"hello ada", b"\x03")]
    status, screen = on_terminal(shop, ["run", "--", "python3", "-c", code], replies)
    assert status == 11 and b"verdict: unknown" in screen


def test_colour_only_on_a_terminal_and_never_under_no_color(shop):
    arguments = ["run", "--", "true"]
    assert b"\x1b[1" in on_terminal(shop, arguments)[1]
    assert b"\x1b[1" not in on_terminal(shop, arguments, NO_COLOR="1")[1]
    assert "\x1b" not in shop.cudatrace(*arguments).stderr


@pytest.mark.parametrize(
    "columns, verdict",
    [(70, "failed: see the unexplained error above"), (40, "failed: see above")],
)
def test_text_fits_the_terminal(shop, columns, verdict):
    error = "RuntimeError: CUDA error: CUBLAS_STATUS_NOT_INITIALIZED\n"
    arguments = ["explain", str(shop.write("job.log", error))]
    assert max(map(len, shop.cudatrace(*arguments).stdout.splitlines())) > columns
    lines = on_terminal(shop, arguments, columns=columns, NO_COLOR="1")[1].decode().splitlines()
    assert max(map(len, lines)) <= columns and lines[-1] == f"verdict: {verdict}"
    assert "see the unexplained error above" in "".join(lines[-2:])


def test_slow_work_shows_progress_on_a_terminal(shop):
    driver = shop.library("slow/libcuda.so.1", source="int cuInit() { sleep(2); return 100; }")
    assert b"verifying on the GPU..." in on_terminal(shop, ["verify", str(driver)])[1]


def test_json_on_stderr_is_not_mixed_with_the_live_log(shop):
    done = shop.cudatrace(
        "run", "--format=json", "--", shop.loader(), shop.library("libcurand.so.77")
    )
    assert done.stderr.startswith("{")


def test_bare_preload_reports_at_exit(shop):
    lines = shop.preloaded(shop.loader(), "libnvjpeg.so.11").stderr.splitlines()
    assert "cudatrace report" in lines[0] and lines[-1].startswith("verdict: failed")
    assert shop.preloaded(shop.loader(), "libm.so.6", "?libzz.so").stderr.count("\n") == 1


def test_program_runs_though_no_trace_can_be_kept(shop):
    done = shop.cudatrace("run", "--", "sh", "-c", "exit 3", env={"CUDATRACE_DIR": "/proc/none"})
    assert done.returncode == 3


def test_shim_path(shop):
    assert shop.cudatrace("--shim-path").stdout == f"{SHIM.resolve()}\n"


@pytest.mark.parametrize(
    "arguments, status, words",
    [
        ([], 2, "no command"),
        (["run"], 2, "needs a program"),
        (["run", "--", "no-such-program"], 127, "command not found"),
        (["run", "--", "./text"], 126, "Permission denied"),
        (["run", "--output", "none/report", "--", "touch", "ran"], 2, "cannot write"),
        (["report"], 2, "no trace"),
        (["report", "absent"], 2, "No such file"),
        (["report", "text"], 2, "neither"),
        (["check", "text"], 2, "not an ELF"),
        (["check", "home"], 2, "no venv"),
        (["check", "--gpu", "fast"], 2, "sm_90"),
        (["verify", "text"], 2, "not an ELF"),
        (["explain", "shadowed-libary"], 2, "shadowed-library"),
        (["explain", "--output", "text", "text"], 2, "overwrite"),
    ],
)
def test_bad_input_gets_one_clear_line(shop, arguments, status, words):
    shop.write("text", "hello\n")
    done = shop.cudatrace(*arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1)
    assert words in done.stderr and not (shop / "ran").exists()
