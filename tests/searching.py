"""Runs `fix --search` on a package whose import fails under a condition, and counts the runs."""

from python_packages import make_site

ERROR = "raise RuntimeError('INTERNAL ASSERT FAILED')"


class Engine:
    """Its code can use `get` for a variable, and `run`, the number of this run from 1."""

    def __init__(self, shop):
        self.shop, self.site = shop, make_site(shop)
        self.site.with_torch()
        self.command = self.site.running("import engine")

    def write(self, code):
        start = "import os, sys, time, torch\nget = os.environ.get\n"
        start += f"with open({str(self.shop / 'runs')!r}, 'a') as f: f.write('x'); run = f.tell()\n"
        self.site.package("engine 1.0", start + code, requires=["torch"])

    def search(self, code, *options, env=None, **more):
        self.write(code)
        self.shop.write("runs", "")
        return self.shop.report("fix", "--search", *options, "--", *self.command, env=env, **more)

    @property
    def runs(self):
        return len((self.shop / "runs").read_text())


def credited(report):
    """The fix that the search has confirmed, or None."""
    fixes = [fix for each in report["findings"] for fix in each["fixes"] if fix["proof"] == "rerun"]
    assert all(fix == fixes[0] for fix in fixes)
    return fixes[0] if fixes else None


def decoys(count):
    return {f"NCCL_OPTION_{number}": "1" for number in range(count)}


def tried(report):
    return {name for each in report["search"]["experiments"] for name in each["changes"]}
