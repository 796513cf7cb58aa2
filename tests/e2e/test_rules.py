"""Each rule alone, on the plain data in tests/rules/cases.py and the texts in pasted_cases.py."""

import pytest

from rules import cases, pasted_cases
from snapshots import bundle
from workshop import BUILD

CASES = cases.CASES | pasted_cases.CASES


def each(kind):
    return [
        pytest.param(name, group, id=f"{name}-{number}")
        for name, rule in CASES.items()
        for number, group in enumerate(rule[kind], 1)
    ]


def written(shop, case):
    is_text = isinstance(case, str)
    return shop.write("case.txt", case) if is_text else shop.write("case.json", bundle(case))


def fired(shop, *path):
    done = shop.run(BUILD / "tests/rules/fired", *path)
    assert done.returncode == 0, done.stderr
    return [line.split() for line in done.stdout.splitlines()]


def test_every_rule_has_both_kinds_of_case(shop):
    complete = [name for name, rule in CASES.items() if rule["fires"] and rule["spares"]]
    unmatched = {name for name, _ in fired(shop)} ^ set(complete)
    assert not unmatched, (
        f"{unmatched}: each rule needs `fires` and `spares` in tests/rules/cases.py"
    )


@pytest.mark.parametrize("name, group", each("fires"))
def test_rule_fires_and_its_cause_comes_first(shop, name, group):
    path = written(shop, group)
    causes = dict(fired(shop, path))
    assert name in causes
    report = shop.report("explain" if isinstance(group, str) else "report", path)
    assert report.first["code"] == causes[name], f"priorities.c does not put it first of {causes}"
    assert report.first["fixes"]
    assert (report.first["severity"] == "note") == (name == "keeps_jax_on_cpu")


@pytest.mark.parametrize("name, group", each("spares"))
def test_rule_spares(shop, name, group):
    assert name not in dict(fired(shop, written(shop, group)))
