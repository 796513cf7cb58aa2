"""Reading how much each finding mattered, from the "impact" line of a verbose report."""

import pytest

from snapshots import bundle, file

FATAL, MAYBE, SURVIVED, MINOR = "fatal", "may be fatal", "survived", "minor"
HARMLESS = None  # there is no finding

DRIVER = file("/usr/lib/libcuda.so.1", version="550.54", driver_release="12.4")
LATER_LOAD = {"kind": "dlopen", "outcome": "resolved", "name": "/app/later.so"}


def traceback(*errors):
    """Python's output for these exceptions, each raised from the one before."""
    start = 'Traceback (most recent call last):\n  File "/app/train.py", line 3, in <module>\n'
    link = "\nThe above exception was the direct cause of the following exception:\n\n"
    return link.join(f"{start}    main()\n{error}\n" for error in errors)


def impact_lines(shop, *groups, **fields):
    """By the code of each finding, its level and the reason for that."""
    path = shop.write("case.json", bundle(*groups, **fields))
    lines = {}
    for finding in shop.report("report", "--verbose", path)["findings"]:
        [line] = [line for line in finding["evidence"] if line.startswith("impact: ")]
        lines.setdefault(finding["code"], line.split(": ", 2)[1:])
    return lines


def impacts(shop, *groups, **fields):
    return {code: level for code, (level, _) in impact_lines(shop, *groups, **fields).items()}


def only(code, level):
    """The `impacts` of a report that has no other finding."""
    return {code: level} if level else {}


def cases(names, table):
    """Parametrizes a test by a table whose keys say what each row shows."""
    return pytest.mark.parametrize(names, table.values(), ids=list(table))
