"""A fix for one library must not bring in a driver that cannot start."""

import pytest

import doubles
from shadowing import Shadowing
from workshop import search_path

PART = "libnvidia-ptxjitcompiler.so.1"


def changes(report):
    return [fix for found in report["findings"] for fix in found["fixes"] if "env" in fix]


@pytest.fixture
def env(shop):
    doubles.driver(shop, "cuda/compat", version="570.133.07", level=12080, status=803)
    driver = doubles.driver(shop, version="580.95.05", level=13000)
    return {**search_path(driver.parent), "CUDA_HOME": shop / "cuda"}


def test_part_of_another_driver_is_not_offered(shop, env):
    shop.write(f"driver/{PART}", b"")
    shop.library(f"cuda/compat/{PART}", ["jit"])
    report = shop.trace(shop.loader(), "libcuda.so.1", "@cuInit", PART, env=env)
    assert report.codes and not changes(report)
    assert "cuda/compat" not in str(report.first) and "delete" not in str(report.first["fixes"])


def test_driver_counts_even_if_the_run_ended_before_it_asked_for_one(shop):
    fault = Shadowing(shop)
    driver = doubles.driver(shop, "old")
    doubles.driver(shop, "app", version="470.1.1", status=803)
    command = *fault.command, "libcuda.so.1", "@cuInit"
    report = shop.fix("shadowed-library", *command, env=search_path(driver.parent, shop / "app"))
    assert any("would also load" in line and "libcuda" in line for line in report.first["evidence"])


def test_other_driver_that_does_not_start_is_not_called_checked(shop):
    real = doubles.driver(shop, status=803)
    env = search_path(doubles.stub(shop).parent, real.parent)
    report = shop.diagnose("stub-driver", shop.loader(), "libcuda.so.1", "@cuInit", env=env)
    assert report.fix["proof"] == "none" and "does not start" in report.fix["proof_detail"]


@pytest.mark.parametrize("version, is_offered", [("535.104.05", False), ("570.133.07", True)])
def test_compat_driver_beside_a_missing_library_must_not_be_older_than_the_kernel_module(
    shop, version, is_offered
):
    doubles.driver(shop, "cuda/compat", version=version)
    shop.library("cuda/compat/libcurand.so.77")
    wrapper, env = shop.with_kernel_module("550.54.15"), {"CUDA_HOME": shop / "cuda"}
    report = shop.trace(shop.loader(), "libcurand.so.77", env=env, wrapper=wrapper)
    paths = [fix["env"].get("LD_LIBRARY_PATH") for fix in changes(report)]
    assert report.codes == ["not-on-path"] and (paths == [str(shop / "cuda/compat")]) == is_offered
    assert ("older than the installed driver" in str(report.first["evidence"])) != is_offered


@pytest.mark.parametrize("version, is_offered", [("535.104.05", False), ("580.95.05", True)])
def test_part_of_the_driver_must_be_of_its_release(shop, env, version, is_offered):
    shop.link(f"cuda/lib64/{PART}", shop.library(f"cuda/lib64/{PART[:-1]}{version}", soname=PART))
    report = shop.trace(shop.loader(), "libcuda.so.1", "@cuInit", PART, env=env)
    assert report.codes and bool(changes(report)) == is_offered
