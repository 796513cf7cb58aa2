"""Fetches each stack when a test first asks for it, and removes it again, to bound the disk's use.

A stack that was there before the run is left alone.
"""

import shutil
import subprocess
import threading

from workshop import ROOT, STACKS

# Past this, all that the run has downloaded is removed before the next test. One test may add 18 GB.
MOST_BYTES_KEPT = 10 << 30
# Small, and needed by most tests.
KEPT_TO_THE_END = {"installers", "driver"}

fetched_by_this_run = set()


def fetched(name):
    if not (STACKS / name / ".complete").exists():
        fetched_by_this_run.add(name)
        if not (STACKS / "installers/.complete").exists():  # fetch.sh may need uv from there
            fetched_by_this_run.add("installers")
        subprocess.run([ROOT / "tests/real/fetch.sh", name], check=True)
    return STACKS / name


def remove(names):
    for name in names:
        shutil.rmtree(STACKS / name, ignore_errors=True)
    fetched_by_this_run.difference_update(names)
    # What stays has its own hard links to the files that it uses.
    for cache in ".uv", ".mamba/pkgs", "installers/pkgs":  # the last is conda's own
        for entry in STACKS.glob(f"{cache}/*"):
            if entry.is_dir() and entry.name != "cache":  # conda's list of packages is small
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.is_file():
                entry.unlink()


class DiskUse:
    """How much the stacks' file system has grown since the run began, and the most that it did."""

    def __init__(self):
        STACKS.mkdir(parents=True, exist_ok=True)
        self.at_start, self.peak = shutil.disk_usage(STACKS).used, 0
        self.has_ended = threading.Event()
        threading.Thread(target=self.watch, daemon=True).start()

    def now(self):
        return shutil.disk_usage(STACKS).used - self.at_start

    def watch(self):
        while not self.has_ended.wait(1):
            self.peak = max(self.peak, self.now())
