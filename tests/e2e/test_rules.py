"""Each rule alone, on the plain data in tests/rules/cases.py."""

import pytest

from rules.cases import CASES
from snapshots import bundle
from workshop import BUILD


def each(kind):
    return [
        pytest.param(name, group, id=f"{name}-{number}")
        for name, cases in CASES.items()
        for number, group in enumerate(cases[kind], 1)
    ]


def fired(shop, *path):
    done = shop.run(BUILD / "tests/rules/fired", *path)
    assert done.returncode == 0, done.stderr
    return [line.split() for line in done.stdout.splitlines()]


def test_every_rule_has_both_kinds_of_case(shop):
    complete = [name for name, cases in CASES.items() if cases["fires"] and cases["spares"]]
    unmatched = {name for name, _ in fired(shop)} ^ set(complete)
    assert not unmatched, (
        f"{unmatched}: each rule needs `fires` and `spares` in tests/rules/cases.py"
    )


@pytest.mark.parametrize("name, group", each("fires"))
def test_rule_fires_and_its_cause_comes_first(shop, name, group):
    path = shop.write("case.json", bundle(group))
    causes = dict(fired(shop, path))
    assert name in causes
    report = shop.report("report", path)
    assert report.first["code"] == causes[name], f"priorities.c does not put it first of {causes}"
    assert report.first["fixes"]
    assert (report.first["severity"] == "note") == (name == "keeps_jax_on_cpu")


@pytest.mark.parametrize("name, group", each("spares"))
def test_rule_spares(shop, name, group):
    assert name not in dict(fired(shop, shop.write("case.json", bundle(group))))
