"""At an interactive shell, a program under `cudatrace run` has the terminal as it does untraced."""

import contextlib
import os
import pty
import select
import signal

import pytest

from workshop import CUDATRACE

ASK = r"""#include <stdio.h>
int main(int count, char **arguments) {
    char line[99];
    FILE *terminal = fopen("/dev/tty", "r");
    if (count > 2) getchar();
    fprintf(stderr, "%s asks\n", arguments[1]);
    fprintf(stderr, "%s got %s", arguments[1], fgets(line, sizeof line, terminal));
    puts("");
}"""


class Terminal:
    def __init__(self, descriptor):
        self.descriptor, self.text = descriptor, ""

    def type(self, keys, awaited=""):
        """Returns once `awaited` has appeared, behind whatever was awaited before."""
        os.write(self.descriptor, keys.encode())
        while awaited not in self.text:
            assert select.select([self.descriptor], [], [], 100)[0], (awaited, self.text)
            self.text += os.read(self.descriptor, 9999).decode()
        self.text = self.text[self.text.index(awaited) + len(awaited) :]


@contextlib.contextmanager
def terminal_running(shop, *command):
    shop.program("ask", ASK)
    pid, descriptor = pty.fork()
    if not pid:
        os.chdir(shop.root)
        for number in signal.SIGINT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
            signal.signal(number, signal.SIG_DFL)
        os.execvpe(command[0], command, {**shop.environment, "PS1": "ready>"})
    try:
        yield Terminal(descriptor)
    finally:
        os.close(descriptor)
        os.waitpid(pid, 0)


@pytest.fixture(params=["", f"{CUDATRACE} run -- "], ids=["untraced", "traced"])
def run(request):
    return request.param


@pytest.fixture
def shell(shop):
    with terminal_running(shop, "bash", "--norc", "--noediting", "-ib") as terminal:
        terminal.type("", "ready>")
        yield terminal


@pytest.mark.parametrize("rest", ["", "| cat"])
def test_program_that_makes_itself_a_group_keeps_the_terminal(shell, run, rest):
    shell.type(f"{run}timeout 1000 ./ask A {rest}\n", "A asks")
    shell.type("yes\n", "A got yes")


def test_program_can_signal_its_group_by_its_pid(shell, run):
    shell.type(f"{run}bash -c 'kill -0 -- -$$ && echo $((6*7))th'\n", "42th")


@pytest.mark.parametrize("rest", ["", "| cat"])
def test_suspend_and_resume(shell, run, rest):
    shell.type(f"{run}./ask A {rest}\n", "A asks")
    shell.type("\x1a", "Stopped")
    shell.type("fg\n", "./ask A")
    shell.type("yes\n", "A got yes")


def test_background_job_stops_for_input(shell, run):
    shell.type(f"{run}./ask A &\n", "Stopped")
    shell.type("fg\n", "./ask A")
    shell.type("yes\n", "A got yes")


def test_interrupt_reaches_the_whole_pipeline(shop, shell, run):
    shop.program("first", 'int main() { write(1, "x", 1), pause(); }')
    shop.program("second", 'int main() { getchar(), puts("both run"), pause(); }')
    shell.type(f"{run}./first | ./second\n", "both run")
    shell.type("\x03", "ready>")
    shell.type('echo "${PIPESTATUS[*]}"\n', "130 130")


def test_rest_of_a_pipeline_can_use_the_terminal(shell, run):
    shell.type(f"{run}sh -c './ask A; until [ -e done ]; do sleep 0.01; done; ./ask C' | ")
    shell.type("{ ./ask B waits; touch done; cat; }\n", "A asks")
    shell.type("one\n", "B asks")
    shell.type("two\n", "B got two")
    shell.type("three\n", "C got three")


def test_suspend_does_nothing_where_no_shell_could_resume(shop, run):
    with terminal_running(shop, *f"{run}./ask A".split()) as terminal:
        terminal.type("", "A asks")
        terminal.type("\x1a", "^Z")
        terminal.type("yes\n", "A got yes")
