"""Reporting on a snapshot that is plain data, and reading parts of the report."""

import pytest

from snapshots import bundle


def cases(names, table):
    """Parametrizes a test by a table whose keys say what each row shows."""
    return pytest.mark.parametrize(names, table.values(), ids=list(table))


def report_on(shop, *groups, **fields):
    return shop.report("report", shop.write("case.json", bundle(*groups, **fields)))


def verbose_report_on(shop, *groups, **fields):
    return shop.report("report", "--verbose", shop.write("case.json", bundle(*groups, **fields)))


def found(shop, *groups, **fields):
    """The severity and the code of each finding, in order."""
    findings = report_on(shop, *groups, **fields)["findings"]
    return [f"{finding['severity']} {finding['code']}" for finding in findings]


def evidence(finding, label):
    lines = (line.split(": ", 1) for line in finding["evidence"])
    return [text for name, text in lines if name == label]


def installs(report):
    return report.fix.get("packages", {}).get("install")
