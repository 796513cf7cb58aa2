"""Scores the command on the snapshots and logs in tests/corpus.

Usage: corpus.py           print how often the true cause is first, and the false alarms
       corpus.py --record  rewrite each case's expected report from this build
"""

import json
import subprocess
import sys
from dataclasses import dataclass

from workshop import CUDATRACE, ROOT, Report

CORPUS = ROOT / "tests/corpus"
HEALTHY = "ok"


@dataclass
class Case:
    name: str
    causes: list  # any of these is right as the first warning or error

    @property
    def expected_report(self):
        return (CORPUS / self.name).with_suffix(".txt")

    def report(self, *options):
        verb = "explain" if self.name.endswith(".log") else "report"
        done = subprocess.run(
            [CUDATRACE, verb, *options, CORPUS / self.name],
            env={"ASAN_OPTIONS": "detect_leaks=0:exitcode=99"},
            capture_output=True,
            text=True,
        )
        assert done.returncode in (0, 1) and done.stdout, (self.name, done.stderr)
        return done.stdout

    def first_cause(self):
        return [*Report(json.loads(self.report("--format", "json"))).codes, HEALTHY][0]


def cases():
    rows = [line.split("\t") for line in (CORPUS / "answers.tsv").read_text().splitlines()[1:]]
    return [Case(name, causes.split()) for name, causes in rows]


def print_accuracy():
    results = [(case, case.first_cause()) for case in cases()]
    print("| Cases | True cause first | False alarms |\n|---|---|---|")
    for title, suffix in (("snapshots", ".json"), ("logs", ".log")):
        own = [(case, said) for case, said in results if case.name.endswith(suffix)]
        broken = [said in case.causes for case, said in own if HEALTHY not in case.causes]
        healthy = [said not in case.causes for case, said in own if HEALTHY in case.causes]
        print(f"| {title} | {sum(broken)} of {len(broken)} | {sum(healthy)} of {len(healthy)} |")
    for case, said in results:
        if said not in case.causes:
            print(f"{case.name}: said {said}, and the answer is {' or '.join(case.causes)}")


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        for case in cases():
            case.expected_report.write_text(case.report())
    elif sys.argv[1:]:
        sys.exit(__doc__)
    else:
        print_accuracy()
