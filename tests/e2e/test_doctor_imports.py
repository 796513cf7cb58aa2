"""doctor imports each package that has CUDA code, and is not a framework."""

import shutil

import pytest

from packages import machine
from python_packages import make_site

site = pytest.fixture(make_site, name="site")


def test_doctor_imports_each_package_with_cuda_code(shop, site):
    runtime = shop.library("cuda/libcudart.so.12")
    for name, code in ("sound", ""), ("broken", "raise OSError('odd')"):
        module = site.library(f"{name}/_ext.so", needs=[runtime], runpath=str(runtime.parent))
        site.add(f"{name} 1.0", module, shop.write(site.path / name / "__init__.py", code))
    site.package("plain 1.0", "raise SystemExit('it must not be imported')")
    report = shop.report("doctor", site.prefix)
    assert {run["module"]: (run["imported"], run["code"]) for run in report["imports"]} == {
        "sound": (True, None),
        "broken": (False, "unexplained"),
    }
    assert (report.status, report["frameworks"]) == (1, [])
    assert "raised in broken 1.0" in report.first["summary"]
    shutil.rmtree(site.path / "broken")
    shutil.rmtree(site.path / "broken-1.0.dist-info")
    report = shop.report("doctor", site.prefix)
    assert report["summary"] == "sound can be imported; no computation was tried"


def test_doctor_leaves_a_frameworks_own_plugin_to_it(shop, site):
    site.with_torch(requires=["filesystem"])
    runtime = shop.library("cuda/libcudart.so.12")
    module = site.library("filesystem/_ext.so", needs=[runtime], runpath=str(runtime.parent))
    code = shop.write(site.path / "filesystem/__init__.py", "raise OSError('already registered')")
    site.add("filesystem 1.0", module, code)
    report = shop.report("doctor", site.prefix)
    assert report["frameworks"] and not report["imports"] and "unexplained" not in report.codes


def test_doctor_imports_an_editable_install(shop, site):
    runtime = shop.library("cuda/libcudart.so.12")
    site.editable("ops 1.0", shop / "src", "raise OSError('odd')")
    assert shop.report("doctor", site.prefix)["imports"] == []
    shop.library("src/ops/_ext.so", needs=[runtime], runpath=str(runtime.parent))
    (run,) = shop.report("doctor", site.prefix)["imports"]
    assert (run["module"], run["imported"]) == ("ops", False)


def test_doctor_that_tried_nothing_is_not_ok(shop, site):
    report = shop.report("doctor", site.prefix, env=machine(shop, 580, 90))
    assert report["verdict"] == "unknown" and "nothing was computed" in report["summary"]
