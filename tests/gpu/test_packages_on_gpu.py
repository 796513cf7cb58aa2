"""Package fixes against the driver and the GPU that are here."""

import sys

import pytest

from packages import Site


def test_installed_frameworks_raise_no_alarm(shop):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    report = shop.report("check", sys.prefix)
    assert "version-conflict" not in report.codes, report["findings"]
    assert any("torch" in (entry["package"] or "") for entry in report["libraries"])


def test_cpu_build_gets_a_build_for_this_gpu(shop):
    site = Site(shop)
    report = site.trace(site.torch("2.10.0+cpu", None))
    assert report.codes == ["cpu-only-build"] and "it needs" not in report.fix["summary"]
    assert report.fix["packages"]["install"][0].startswith("torch==2.10.0")
