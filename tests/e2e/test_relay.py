"""`cudatrace run` stands between a program and its parent, and neither notices."""

import contextlib
import os
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from workshop import CUDATRACE, search_path

# Prints how often the signal came, and the last value that was sent with it.
COUNTER = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
static volatile int count, value;
static void note(int number, siginfo_t *signal, void *unused) { count++, value = signal->si_int; }
int main(int words, char **arguments) {
    sigaction(atoi(arguments[1]), &(struct sigaction){.sa_sigaction = note, .sa_flags = SA_SIGINFO}, NULL);
    if (words > 2) setpgid(0, 0);
    printf("%d\n", getpid());
    fflush(stdout);
    for (int i = 0; i < 10000 && !count; i++) usleep(1000);
    for (int i = 0; i < 200; i++) usleep(1000);
    printf("%d %d", count, value);
}
"""


@contextlib.contextmanager
def running(shop, *command, options=(), env=None):
    with subprocess.Popen(
        [CUDATRACE, "run", *options, "--", *map(str, command)],
        env={**shop.environment, **(env or {})},
        cwd=shop.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
    ) as process:
        yield process


def children(process):
    found = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            found += [int(path.parent.name)] * (f"PPid:\t{process.pid}\n" in path.read_text())
    return found


@contextlib.contextmanager
def counting(shop, number, *more):
    with running(shop, shop.program("counter", COUNTER), int(number), *more) as process:
        process.stdout.readline()
        while len(children(process)) < 2:  # the program, and the witness
            time.sleep(0.01)
        yield process


SENDERS = {
    "alone": lambda process, number: process.send_signal(number),
    "group": lambda process, number: os.killpg(process.pid, number),
}


@pytest.mark.parametrize("sender", SENDERS)
@pytest.mark.parametrize(
    "number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGPIPE, signal.SIGCONT, signal.SIGRTMIN + 3]
)
def test_signal_arrives_once(shop, sender, number):
    with counting(shop, number) as process:
        SENDERS[sender](process, number)
        assert (process.stdout.read(), process.wait()) == ("1 0", 0)


def test_signal_to_each_process_arrives_once(shop):
    with counting(shop, signal.SIGTERM) as process:
        for pid in [*children(process), process.pid]:
            os.kill(pid, signal.SIGTERM)
        assert process.stdout.read() == "1 0"


def test_each_of_several_signals_arrives(shop):
    with counting(shop, signal.SIGRTMIN) as process:
        for sender in ("group", "alone", "group", "alone", "alone"):
            SENDERS[sender](process, signal.SIGRTMIN)
        assert process.stdout.read() == "5 0"


def test_signal_keeps_its_value(shop):
    sender = shop.program(
        "sender", "int main(int c, char **v) { return sigqueue(atoi(v[1]), 40, 77L); }"
    )
    with counting(shop, 40) as process:
        shop.run(sender, process.pid, check=True)
        assert process.stdout.read() == "1 77"


def test_program_that_left_the_group_still_gets_its_signal(shop):
    with counting(shop, signal.SIGTERM, "leaves") as process:
        os.killpg(process.pid, signal.SIGTERM)
        assert process.stdout.read() == "1 0"


def test_signal_to_the_parent_reaches_ours(shop):
    inner = "kill -USR1 $PPID; sleep 0.3"
    script = f"""trap 'echo heard' USR1; "$0" run -- sh -c '{inner}'; echo $?"""
    assert shop.run("sh", "-c", script, CUDATRACE).stdout == "heard\n0\n"


def test_killing_run_kills_the_program(shop):
    with counting(shop, signal.SIGTERM) as process:
        process.kill()
        assert process.stdout.read() == ""


def test_closed_streams_reach_the_other_end(shop):
    with running(
        shop, "sh", "-c", "exec <&- >&-; until [ -e done ]; do sleep 0.01; done"
    ) as process:
        try:
            assert select.select([process.stdout], [], [], 20)[0] and process.stdout.read() == ""
            with pytest.raises(BrokenPipeError):
                for _ in range(200):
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
    source = 'int cuInit() { creat("probing", 0600); sleep(1); return 100; }'
    env = search_path(shop.library("slow/libcuda.so.1", source=source).parent)
    with running(shop, shop.loader(), "libcuda.so.1", "absent", env=env) as process:
        while not (shop / "probing").exists():
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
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
