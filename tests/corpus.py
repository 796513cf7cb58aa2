"""Scores the command on the snapshots and logs in tests/corpus.

Usage: corpus.py           print how often the true cause is first, and the false alarms
       corpus.py --record  rewrite findings.txt and the exact reports from this build
"""

import json
import subprocess
import sys
from dataclasses import dataclass

from workshop import CUDATRACE, ROOT, Report

CORPUS = ROOT / "tests/corpus"
FINDINGS = CORPUS / "findings.txt"
HEALTHY = "ok"


@dataclass
class Case:
    name: str
    causes: list  # any of these is right as the first warning or error

    @property
    def expected_report(self):
        """The file with the report's exact text. Only a few typical cases have one."""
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

    def json_report(self):
        return Report(json.loads(self.report("--format", "json")))

    def first_cause(self):
        return [*self.json_report().codes, HEALTHY][0]

    def findings(self):
        """The case's paragraph of findings.txt, which holds none of the report's wording."""
        report = self.json_report()
        lines = [f"{self.name}: {report['verdict']}"]
        for finding in report["findings"]:
            lines.append(f"  {finding['severity']}[{finding['code']}]")
            if finding["culprit"]:
                lines.append(f"    culprit {one_line(finding['culprit'])}")
            if finding["fixes"]:
                command = finding["fixes"][0]["command"]
                lines.append(f"    fix {one_line(command)}" if command else "    advice")
        return "\n".join(lines)


def one_line(text):
    return text.encode("unicode_escape").decode()


def cases():
    rows = [line.split("\t") for line in (CORPUS / "answers.tsv").read_text().splitlines()[1:]]
    return [Case(name, causes.split()) for name, causes in rows]


def recorded_findings():
    """Each paragraph of findings.txt, by the name of its case."""
    paragraphs = FINDINGS.read_text().removesuffix("\n").split("\n\n")
    return {paragraph.partition(":")[0]: paragraph for paragraph in paragraphs}


def record():
    FINDINGS.write_text("\n\n".join(case.findings() for case in cases()) + "\n")
    for case in cases():
        if case.expected_report.exists():
            case.expected_report.write_text(case.report())


def print_accuracy():
    results = [(case, case.first_cause()) for case in cases()]
    print("| Cases | True cause first | False alarms |\n|---|---|---|")
    for title, suffix in (("snapshots", ".json"), ("logs", ".log")):
        own = [(case, found) for case, found in results if case.name.endswith(suffix)]
        broken = [found in case.causes for case, found in own if HEALTHY not in case.causes]
        healthy = [found not in case.causes for case, found in own if HEALTHY in case.causes]
        print(f"| {title} | {sum(broken)} of {len(broken)} | {sum(healthy)} of {len(healthy)} |")
    for case, found in results:
        if found not in case.causes:
            print(
                f"{case.name}: the first cause is {found}, and the answer is {' or '.join(case.causes)}"
            )


if __name__ == "__main__":
    if sys.argv[1:] == ["--record"]:
        record()
    elif sys.argv[1:]:
        sys.exit(__doc__)
    else:
        print_accuracy()
