"""`cudatrace run` relays signals and streams, so a program behaves as it does untraced."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from workshop import CUDATRACE, require, search_path

# At SIGRTMAX, prints how often the signal came, and the last value that was sent with it.
COUNTER = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static volatile int count, value;
static void note(int number, siginfo_t *signal, void *unused) { count++, value = signal->si_int; }
int main(int words, char **arguments) {
    sigaction(atoi(arguments[1]), &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO}, NULL);
    sigprocmask(SIG_BLOCK, &(sigset_t){{1UL << (SIGRTMAX - 1)}}, NULL);
    if (words > 2) setpgid(0, 0);
    printf("%d\n", getpid());
    fflush(stdout);
    sigset_t last;
    sigemptyset(&last), sigaddset(&last, SIGRTMAX);
    while (sigwaitinfo(&last, NULL) < 0);
    printf("%d %d", count, value);
}
"""


# The shell leads the group, and `run` takes over its pid, or stays its child.
LEADS, FOLLOWS = (
    'exec "$@"',
    'trap : TERM USR1 PIPE CONT 37; "$@" <&0 & echo $! >pid; until wait; do :; done',
)


@contextlib.contextmanager
def running(shop, *command, role=LEADS, env=None):
    """`process.run` is the pid of cudatrace, once the program has printed a line."""
    with subprocess.Popen(
        ["sh", "-c", role, "sh", CUDATRACE, "run", "--", *map(str, command)],
        env={**shop.environment, **(env or {})},
        cwd=shop.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        except BaseException:  # or leaving the block would wait for ever
            for pid in session_of(process):
                os.kill(pid, signal.SIGKILL)
            raise


def status_of(pid):
    """The state, the parent, the group and the session; empty if the process is gone."""
    with contextlib.suppress(OSError):
        state, *numbers = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[:4]
        return [state, *map(int, numbers)]
    return ["Z", 0, 0, 0]


def session_of(process):
    pids = [int(path.name) for path in Path("/proc").glob("[0-9]*")]
    return [pid for pid in pids if status_of(pid)[::3] in ([s, process.pid] for s in "RSDT")]


def wait_until(condition):
    deadline = time.monotonic() + 100
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextlib.contextmanager
def counting(shop, number, *more, role=LEADS):
    with running(shop, shop.program("counter", COUNTER), int(number), *more, role=role) as process:
        process.program = int(process.stdout.readline())
        process.run = status_of(process.program)[1]
        yield process


def count(process):
    """Signals are passed on in order, so this one comes after all that were sent before."""
    os.kill(process.run, signal.SIGRTMAX)
    return process.stdout.read()


SENDERS = {
    "alone": lambda process, number: os.kill(process.run, number),
    "group": lambda process, number: os.killpg(process.pid, number),
    "program's group": lambda process, number: os.killpg(os.getpgid(process.program), number),
}
in_either_role = pytest.mark.parametrize("role", [LEADS, FOLLOWS], ids=["leads", "follows"])


@in_either_role
@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGPIPE, signal.SIGCONT, signal.SIGRTMIN + 3]
)
def test_signal_arrives_once(shop, role, sender, number):
    with counting(shop, number, role=role) as process:
        SENDERS[sender](process, number)
        assert (count(process), process.wait()) == ("1 0", 0)


@in_either_role
def test_signal_to_each_process_arrives_once(shop, role):
    with counting(shop, signal.SIGTERM, role=role) as process:
        os.kill(process.run, signal.SIGSTOP)  # so that it makes no difference how fast we are
        wait_until(lambda: status_of(process.run)[0] == "T")
        for pid in session_of(process):
            os.kill(pid, signal.SIGTERM)
        os.kill(process.run, signal.SIGCONT)
        assert count(process) == "1 0"


@in_either_role
def test_each_of_several_signals_arrives(shop, role):
    with counting(shop, 37, role=role) as process:
        for sender in ("group", "alone", "group", "alone", "alone"):
            SENDERS[sender](process, 37)
        assert count(process) == "5 0"


def test_signals_are_taken_while_earlier_ones_wait(shop):
    """A signal is lost if one of its number is still pending, so `run` must never sleep."""
    require("strace")
    script = "for i in 1 2 3; do kill -USR1 $PPID; done"
    shop.run(
        "sh", "-c", f'trap "" USR1; strace -D -o calls "$0" run -- sh -c \'{script}\'; :', CUDATRACE
    )
    relaying = (shop / "calls").read_text().split("signalfd")[1].split("wait4(")[0]
    assert "SIGUSR1)" in relaying and "sleep" not in relaying


def test_signal_keeps_its_value(shop):
    sender = shop.program(
        "sender", "int main(int c, char **v) { return sigqueue(atoi(v[1]), 40, 77L); }"
    )
    with counting(shop, 40) as process:
        shop.run(sender, process.pid, check=True)
        assert count(process) == "1 77"


def test_program_that_left_the_group_still_gets_its_signal(shop):
    with counting(shop, signal.SIGTERM, "leaves", role=FOLLOWS) as process:
        os.killpg(process.pid, signal.SIGTERM)
        assert count(process) == "1 0"


@in_either_role
def test_program_leads_its_group_only_where_it_would_untraced(shop, role):
    with counting(shop, signal.SIGTERM, role=role) as process:
        assert os.getpgid(process.program) == (process.program if role == LEADS else process.pid)
        count(process)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("ending", ["wait", "exit"])
def test_signal_to_the_group_reaches_the_programs_children(shop, number, ending):
    with running(shop, "sh", "-c", f"sleep 1000 >&- & echo; {ending}") as process:
        process.stdout.readline()
        if ending == "exit":
            assert process.wait() == 0
        os.killpg(process.pid, number)
        wait_until(lambda: not session_of(process))


def test_no_helper_outlives_what_the_program_left_behind(shop):
    with running(shop, "sh", "-c", "sleep 1000 >&- & echo $!") as process:
        leftover = int(process.stdout.readline())
        assert process.wait() == 0
        os.kill(leftover, signal.SIGKILL)
        wait_until(lambda: not session_of(process))


@pytest.mark.parametrize("target", ["group", "program"])
def test_stop_and_continue_reach_both(shop, target):
    with counting(shop, signal.SIGUSR1) as process:
        pid = -process.pid if target == "group" else process.program
        for number, is_stopped in [(signal.SIGSTOP, True), (signal.SIGCONT, False)] * 2:
            os.kill(pid, number)
            for each in process.program, process.run:
                wait_until(lambda: (status_of(each)[0] == "T") == is_stopped)  # noqa: B023
        assert (count(process), process.wait()) == ("0 0", 0)


def test_stop_that_comes_as_run_wakes_is_not_lost(shop):
    with counting(shop, signal.SIGUSR1) as process:
        for _ in range(20):
            os.kill(process.program, signal.SIGSTOP)
            wait_until(lambda: status_of(process.run)[0] == "T")
            os.kill(process.program, signal.SIGCONT)
            deadline = time.monotonic() + 60
            while status_of(process.run)[0] == "T":  # with no pause, to come before its next look
                assert time.monotonic() < deadline
        assert (count(process), process.wait()) == ("0 0", 0)


def test_signal_to_the_programs_parent_reaches_the_parent_of_run(shop):
    script = """trap 'echo received' USR1; "$0" run -- sh -c 'kill -USR1 $PPID'; echo $?"""
    assert shop.run("sh", "-c", script, CUDATRACE).stdout == "received\n0\n"


def test_killing_run_kills_the_program(shop):
    with counting(shop, signal.SIGTERM) as process:
        process.kill()
        assert process.stdout.read() == ""


def test_closed_streams_reach_the_other_end(shop):
    with running(
        shop, "sh", "-c", "exec <&- >&-; until [ -e done ]; do sleep 0.01; done"
    ) as process:
        try:
            assert process.stdout.read() == ""
            with pytest.raises(BrokenPipeError):
                for _ in range(10_000):
                    os.write(process.stdin.fileno(), b"x")
                    time.sleep(0.01)
        finally:
            shop.write("done", "")
        assert process.wait() == 0


@pytest.mark.parametrize("output", ["-", "/dev/stdout", "/dev/fd/7"])
def test_descriptor_for_the_report_is_kept(shop, output):
    done = shop.run("sh", "-c", f'"$0" run --output {output} -- true 7>&1', CUDATRACE)
    assert "verdict: ok" in done.stdout


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGSEGV])
def test_signal_during_the_report_leaves_the_status(shop, number):
    source = 'int cuInit() { creat("probing", 0600); while (access("sent", 0)) usleep(1000); return 100; }'
    env = search_path(shop.library("slow/libcuda.so.1", source=source).parent)
    with running(shop, shop.loader(), "libcuda.so.1", "absent", env=env) as process:
        while not (shop / "probing").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        shop.write("sent", "")
        assert process.wait() == 1


def test_every_round_of_fix_starts_with_the_same_signal_state(shop):
    needed = shop.library("lib/libcurand.so.77")
    command = (
        "sh",
        "-c",
        'grep "^Sig[BI]" /proc/self/status; exec "$@"',
        "sh",
        shop.loader(),
        needed.name,
    )
    ignoring = "sh", "-c", 'trap "" HUP; exec "$@"', "sh"
    plain = shop.run(*ignoring, *command).stdout
    assert shop.cudatrace("fix", "--", *command, wrapper=ignoring).stdout == plain * 2


STARTS_A_THREAD = r"""
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>
static void *idle(void *unused) { for (;;) pause(); }
__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    if (!strcmp(program_invocation_short_name, "cudatrace")) pthread_create(&thread, 0, idle, 0);
}
"""


def test_thread_of_a_preloaded_library_takes_no_signal(shop):
    """compute-sanitizer starts a thread in each process that it follows."""
    tool = shop.library("libtool.so", source=STARTS_A_THREAD, flags=["-pthread"])
    counter = shop.program("counter", COUNTER)
    with running(shop, counter, int(signal.SIGTERM), env={"LD_PRELOAD": str(tool)}) as process:
        process.run = status_of(int(process.stdout.readline()))[1]
        threads = list(Path(f"/proc/{process.run}/task").iterdir())
        assert len(threads) == 2
        wait_until(
            lambda: all("SigPnd:\t" + 16 * "0" in (t / "status").read_text() for t in threads)
        )
        os.kill(process.run, signal.SIGTERM)
        assert (count(process), process.wait(timeout=100)) == ("1 0", 0)
