"""Each kept snapshot and log still gives its report, to the byte."""

import pytest

from corpus import CORPUS, cases


@pytest.mark.parametrize("case", cases(), ids=lambda case: case.name)
def test_report_is_as_recorded(case):
    assert case.report() == case.expected_report.read_text()


def test_every_input_has_an_answer():
    inputs = {str(path.relative_to(CORPUS)) for path in CORPUS.glob("*/*") if path.suffix != ".txt"}
    assert inputs == {case.name for case in cases()}
