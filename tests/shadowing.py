"""One small fault to report on: an old nvJitLink that can hide the one that cuSPARSE needs."""

import json
import subprocess

import pytest

from workshop import Report

SYMBOL = "__nvJitLinkComplete_12_4"


class Shadowing:
    """`command` succeeds as it is, and fails with the environment `broken`."""

    def __init__(self, shop, directory="app", old_directory="old"):
        self.old = shop.library(f"{old_directory}/libnvJitLink.so.12", ["__nvJitLinkComplete_12_1"])
        self.new = shop.library(f"{directory}/libnvJitLink.so.12", [SYMBOL])
        self.user = shop.library(
            f"{directory}/libcusparse.so.12", calls=[SYMBOL], needs=[self.new], runpath="$ORIGIN"
        )
        self.command = [shop.loader(), self.user]
        self.broken = {"LD_LIBRARY_PATH": str(self.old.parent)}


def newest_trace(shop):
    return max(shop.traces.glob("*.jsonl"))


def bundle(shop, *arguments, name="bundle.json", **options):
    done = shop.cudatrace("bundle", "--output", shop / name, *arguments, **options)
    assert done.returncode == 0, done.stderr
    return shop / name


def report_on(shop, *inputs, **options):
    done = shop.cudatrace("report", "--format", "json", *inputs, **options)
    assert done.returncode in (0, 1), done.stderr
    return Report(json.loads(done.stdout))


def on_host(name):
    """A command prefix: what follows it runs under that host name."""
    if subprocess.run(["unshare", "-u", "true"], capture_output=True).returncode:
        pytest.skip("this user may not make a namespace with another host name")
    return ["unshare", "-u", "sh", "-c", 'hostname "$0" && exec "$@"', name]
