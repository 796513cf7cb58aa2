"""The tables and the note reader, against a real libcuda."""

import re

from workshop import ROOT, search_path


def test_table_of_functions_agrees_with_the_drivers_exports(shop, driver):
    table = (ROOT / "tools/knowledge/driver_symbols.c").read_text()
    exports = set(shop.run("nm", "-Dj", "--defined-only", driver / "libcuda.so.1").stdout.split())
    rows = re.findall(r'\{"(\d+)\.(\d+)",(.*?)\}', table, re.DOTALL)
    assert len(rows) > 30
    for major, minor, text in rows:
        names = set(re.findall(r"cu\w+", text))
        assert names & exports == (names if (int(major), int(minor)) <= (12, 9) else set())


def test_branches_of_a_compat_driver(shop, driver):
    user = shop.library("user.so", calls=["cuInit"], needs=[driver / "libcuda.so.1"])
    accepted, refused = (
        shop.report("check", "--driver", node, user, env=search_path(driver))
        for node in ("550.54.15", "545.23.06")
    )
    assert (accepted.codes, refused.codes) == ([], ["compat-mismatch"])
    assert "535, 550, 560, 565, 570 and 575" in refused.first["summary"]
