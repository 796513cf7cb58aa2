"""Each snapshot and log in tests/corpus gives what was recorded for it."""

import pytest

from corpus import CORPUS, cases, recorded_findings

CASES = cases()
TYPICAL = [case for case in CASES if case.expected_report.exists()]
RECORDED = recorded_findings()


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_findings_are_as_recorded(case):
    assert case.findings() == RECORDED[case.name]


@pytest.mark.parametrize("case", TYPICAL, ids=lambda case: case.name)
def test_text_of_a_typical_report_is_as_recorded(case):
    assert case.report() == case.expected_report.read_text()


def test_every_file_belongs_to_a_case():
    inputs = {CORPUS / case.name for case in CASES}
    assert set(CORPUS.glob("*/*")) == inputs | {case.expected_report for case in TYPICAL}
    assert set(RECORDED) == {case.name for case in CASES}
