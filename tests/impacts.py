"""Reading how much each finding mattered, from the "impact" line of a verbose report."""

from snapshot_reports import verbose_report_on
from snapshots import file

FATAL, MAYBE, SURVIVED, MINOR = "fatal", "may be fatal", "survived", "minor"
HARMLESS = None  # there is no finding

DRIVER = file("/usr/lib/libcuda.so.1", version="550.54", driver_release="12.4")
LATER_LOAD = {"kind": "dlopen", "outcome": "resolved", "name": "/app/later.so"}


def went_on(group):
    """The process loaded something else after its fault."""
    return group | {"requests": [*group["requests"], LATER_LOAD]}


def child(group, rank=-1, **fields):
    members = [{"host": "elsewhere", "pid": 20 + rank, "rank": rank}]
    return group | {"is_first": False, "members": members, **fields}


def bare_traceback(error, source="/app/train.py"):
    """A traceback of one frame, which quotes no code."""
    return f'Traceback (most recent call last):\n  File "{source}", line 1, in <module>\n{error}\n'


def traceback(*errors):
    """Python's output for these exceptions, each raised from the one before."""
    start = 'Traceback (most recent call last):\n  File "/app/train.py", line 3, in <module>\n'
    link = "\nThe above exception was the direct cause of the following exception:\n\n"
    return link.join(f"{start}    main()\n{error}\n" for error in errors)


def impact_lines(shop, *groups, **fields):
    """By the code of each finding, its level and the reason for that."""
    lines = {}
    for finding in verbose_report_on(shop, *groups, **fields)["findings"]:
        [line] = [line for line in finding["evidence"] if line.startswith("impact: ")]
        lines.setdefault(finding["code"], line.split(": ", 2)[1:])
    return lines


def impacts(shop, *groups, **fields):
    return {code: level for code, (level, _) in impact_lines(shop, *groups, **fields).items()}


def only(code, level):
    """The `impacts` of a report that has no other finding."""
    return {code: level} if level else {}
