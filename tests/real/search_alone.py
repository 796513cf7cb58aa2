"""Measures what `fix --search` repairs with every rule switched off.

It is tried on each broken environment of these tests, just before the rules' own fix is pasted. The
environment counts if that fix then makes the failing command succeed.
"""

import json
import os

from workshop import BUILD, Workshop

WITHOUT_RULES = BUILD / "tests/without-rules/cudatrace"
RESULTS = {}  # by test: whether the search found a change with which the command succeeded


class MeasuringWorkshop(Workshop):
    def is_repaired_by_search(self, *command, env=None):
        """None for a command that does not fail."""
        output = self / "search.json"
        output.unlink(missing_ok=True)
        options = "--search", "--packages", "--format", "json", "--output", output
        done = self.run(WITHOUT_RULES, "fix", *options, "--", *command, env=env, timeout=3600)
        print(done.stderr[done.stderr.find("cudatrace: rerun 1 ") :])
        if not output.exists():  # the command could not start
            return False
        report = json.loads(output.read_text())
        if report["search"] is None:
            return None
        return any(fix["proof"] == "rerun" for each in report["findings"] for fix in each["fixes"])

    def count(self, is_repaired):
        if is_repaired is not None:
            RESULTS[os.environ["PYTEST_CURRENT_TEST"].removesuffix(" (call)")] = is_repaired
            print("repaired by the search alone:", is_repaired)

    def paste(self, fix, *command, **options):
        if fix["proof"] == "rerun":  # the test has run fix itself
            return super().paste(fix, *command, **options)
        is_repaired = self.is_repaired_by_search(*command, env=options.get("env"))
        done = super().paste(fix, *command, **options)
        self.count(is_repaired if done.returncode == 0 else None)
        return done
