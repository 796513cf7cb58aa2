"""A report describes the machine as issue templates ask, and says which run it is about."""

import os
import platform
import re

import pytest

import doubles
from frameworks import Frameworks
from shadowing import Shadowing, bundle, newest_trace, report_on
from workshop import CUDATRACE, SHIM, search_path


@pytest.mark.parametrize("way", ["run", "preload"])
def test_report_and_bundle_have_what_issue_templates_ask_for(shop, way):
    site = Frameworks(shop)
    site.with_torch("2.6.0", needs=[site.cudnn("9.1.0.70")])
    shop.write(site.path / "torch/version.py", "__version__ = '2.6.0+cu124'\ncuda = '12.4'\n")
    site.add("numpy 2.1.0"), site.add("private-tool 1.0")
    doubles.nvml(shop)
    variables = {"NCCL_P2P_DISABLE": "1", "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    env = {**search_path(doubles.driver(shop).parent), **variables, "NCCL_COMM_ID": "hush"}
    uses = {"USES": "900,3,0"}
    command = site.python, "-c", "import torch; torch.cuda.is_available()"
    (shop.trace if way == "run" else shop.preloaded)(*command, env={**env, **uses})
    sent = bundle(shop, env=uses)
    gcc = shop.run("gcc", "-dumpfullversion").stdout.strip()
    for report in (report_on(shop, env=uses), report_on(shop, sent)):
        found = report["environment"]
        assert found["os"] == platform.freedesktop_os_release()["PRETTY_NAME"]
        assert found["cpu"] and found["cpu_count"] >= 1 and found["memory_mib"] > 100
        assert found["python"] == site.version and found["prefix"].endswith("/venv")
        assert ("gcc", gcc) in [(each["name"], each["version"]) for each in found["compilers"]]
        assert found["packages"] == [
            {"name": "numpy", "version": "2.1.0"},
            {"name": "nvidia-cudnn-cu12", "version": "9.1.0.70"},
            {"name": "torch", "version": "2.6.0+cu124"},
        ]
        assert found["gpus"] == [
            {"name": "Test GPU", "capability": 90, "memory_mib": 1000, "compute_mode": "exclusive"}
        ]
        assert variables.items() <= found["variables"].items()
    assert not re.search("hush|private-tool", sent.read_text())
    for form in ("text", "markdown", "html"):
        page = shop.cudatrace("report", "--verbose", "--format", form, sent).stdout
        for fact in (f"gcc {gcc}", "numpy 2.1.0", "1000 MiB, exclusive", "NCCL_P2P_DISABLE=1"):
            assert fact in page, (form, fact)


def test_latest_run_has_its_age_and_command(shop):
    fault = Shadowing(shop)
    shop.trace(
        "/usr/bin/python3", shop.write("train.py", f"import ctypes; ctypes.CDLL('{fault.user}')")
    )
    assert report_on(shop, newest_trace(shop))["latest_run"] is None
    then = newest_trace(shop).stat().st_mtime - 3 * 86400
    os.utime(newest_trace(shop), (then, then))
    latest = report_on(shop)["latest_run"]
    assert latest["command"].endswith("train.py") and latest["age_seconds"] // 86400 == 3
    text = shop.cudatrace("report").stdout
    assert "train.py, 3 days ago" in " ".join(text.split())
    assert text.endswith("verdict: ok: 3 days ago, no fault found\n")
    assert "train.py, 3 days ago" in " ".join(shop.cudatrace("bundle").stderr.split())


def test_report_in_an_untraced_notebook_suggests_pid(shop):
    fault = Shadowing(shop)
    cell = (
        f"import ctypes, os\nprint(os.getpid(), flush=True)\nos.system('{CUDATRACE} report 2>&1')\n"
    )
    shop.write("ipykernel_launcher.py", cell)
    kernel = "/usr/bin/python3", "-m", "ipykernel_launcher"
    pid, text = shop.run(*kernel).stdout.split("\n", 1)
    assert f"use --pid {pid} " in text
    shop.trace(*fault.command)
    pid, text = shop.run(*kernel).stdout.split("\n", 1)
    assert "verdict: ok, for another program" in text and f"report --pid {pid}\n\nverdict" in text
    shop.write(
        "ipykernel_launcher.py", cell.replace("print", f"ctypes.CDLL('{fault.user}'); print")
    )
    traced = shop.run(*kernel, env={"LD_PRELOAD": SHIM, "CUDATRACE_LOG": "off"}).stdout
    assert "verdict: ok: " in traced and "--pid" not in traced
