"""A bundle is often read by an older cudatrace than the one that wrote it."""

import json
import subprocess

import pytest

from corpus import CORPUS, cases
from shadowing import Shadowing, bundle, report_on
from workshop import ROOT

FIRST_RELEASE = "8e12ab7"


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", FIRST_RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this copy of the source has no commit {FIRST_RELEASE} to build")
    tree = tmp_path_factory.mktemp("released")
    subprocess.run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
    subprocess.run(["make", "-s", "-C", tree, "BUILD=build", "CFLAGS=-O0"], check=True)
    return tree / "build/cudatrace"


def check_opens(shop, released, path):
    done = shop.run(released, "report", "--format", "json", path)
    assert done.returncode in (0, 1), (path, done.stderr)
    assert json.loads(done.stdout)["libraries"] == report_on(shop, path)["libraries"], path
    return [finding["code"] for finding in json.loads(done.stdout)["findings"]]


def test_corpus_as_this_build_writes_it(shop, released):
    for case in cases():
        if case.name.endswith(".json"):
            check_opens(shop, released, bundle(shop, CORPUS / case.name))


def test_fresh_trace_with_a_log(shop, released):
    fault = Shadowing(shop)
    report = shop.trace(*fault.command, env=fault.broken)
    sent = bundle(shop, "--log", shop.write("log", report.stderr))
    assert check_opens(shop, released, sent) == report.codes == ["shadowed-library"]
