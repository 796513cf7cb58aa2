"""Times a command beside its baseline, and prints the result as a row of the table."""

import os
import statistics
import tempfile
import time

from workshop import Workshop

shop = Workshop(tempfile.mkdtemp(prefix="cudatrace-bench-"))
shop.environment = {**os.environ, "CUDATRACE_DIR": str(shop.traces), "CUDATRACE_LOG": "off"}
shop.environment.pop("PYTHONDONTWRITEBYTECODE", None)  # it would double every Python baseline


def wall(*command, env=None, before=None):
    arguments, variables = [str(word) for word in command], {**shop.environment, **(env or {})}
    quiet = [(os.POSIX_SPAWN_OPEN, number, "/dev/null", os.O_WRONLY, 0) for number in (1, 2)]

    def measure():
        if before:
            before()
        start = time.perf_counter()
        pid = os.posix_spawnp(arguments[0], arguments, variables, file_actions=quiet)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert status in (0, 1), (arguments, status)
        return time.perf_counter() - start

    return measure


def printed(*command, env=None):
    return lambda: float(shop.run(*command, env=env, check=True).stdout)


def compare(work, measured, baseline, rounds, limit):
    """Alternates the two after one warm-up, and takes the median of the ratios of each pair."""
    measured(), baseline()
    pairs = []
    for turn in range(rounds):
        if turn % 2:
            theirs, ours = baseline(), measured()
        else:
            ours, theirs = measured(), baseline()
        pairs.append((ours, theirs))
    ours, theirs = (statistics.median(times) for times in zip(*pairs, strict=True))
    ratio = statistics.median(a / b for a, b in pairs)
    shown = f"{ratio:.3f} times" if ratio > 0.5 else f"{1 / ratio:.1f} times faster"
    if abs(limit - 1) < 0.05 and limit != 1:  # so fine a target needs the noise beside it
        low, _, high = statistics.quantiles(a / b for a, b in pairs)
        shown += f" (quartiles {low:.3f} to {high:.3f})"
    show(work, f"{ours * 1e3:.2f} ms", f"{theirs * 1e3:.2f} ms", shown, ratio <= limit)


def show(work, ours, theirs, result, is_met):
    print(
        f"| {work} | {ours} | {theirs} | {result} | {'met' if is_met else 'MISSED'} |", flush=True
    )
