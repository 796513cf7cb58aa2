"""Healthy runs are full of failed loads; a silent fall-back to the CPU is not healthy."""

import pytest

import doubles
from workshop import search_path


@pytest.mark.parametrize("ending", [[], ["@absent_function"]], ids=["succeeds", "fails later"])
def test_harmless_failed_loads(shop, ending):
    shop.library("lib/libcudnn_graph.so.77", ["cudnnCreate"])
    optional = shop.library("cutensor.so", needs=[shop.library("far/away/libcutensor.so.2")])
    misses = [
        "libtpu.so",
        "libcudnn_graph.so.77.19.0",
        "libcudnn_graph.so.77.19",
        optional,
        "libwhatever.so.1",
    ]
    command = [f"?{name}" for name in misses] + [
        "libcudnn_graph.so.77",
        "?@cudnnOptional",
        "?libnccl-net.so",
    ]
    report = shop.trace(shop.loader(), *command, *ending, env=search_path(shop / "lib"))
    assert (report.status, report["findings"]) == (len(ending), [])
    failed = [(r["kind"], r["name"]) for r in report["requests"] if r["outcome"] == "failed"]
    assert {
        ("dlopen", "libtpu.so"),
        ("needed", "libcutensor.so.2"),
        ("symbol", "cudnnOptional"),
    } <= set(failed)


def test_retry_after_preloading_is_healthy(shop):
    needed = shop.library("wheel/libcurand.so.77")
    user = shop.library("app/deps.so", needs=[needed])
    assert shop.trace(shop.loader(), f"?{user}", needed, user)["findings"] == []


def test_old_copy_that_loses_is_healthy(shop):
    good = shop.library("wheel/libcurand.so.77", ["curandNew"])
    user = shop.library("ext.so", calls=["curandNew"], needs=[good], rpath="$ORIGIN/wheel")
    report = shop.trace(
        shop.loader(), user, env=search_path(shop.library("old/libcurand.so.77").parent)
    )
    assert report["findings"] == [] and report.library(good.name)["rule"] == "rpath"


def test_ignored_failure_of_a_backend_is_degraded(shop):
    backend = shop.library("app/backend.so", needs=[shop.library("lib/libcurand.so.77")])
    command = shop.loader(), f"?{backend}", shop.library("app/cpu.so")
    report = shop.trace(*command)
    assert (report.status, report["verdict"], report.codes) == (0, "degraded", ["not-on-path"])
    assert shop.cudatrace("run", "--strict", "--", *command).returncode == 1
    assert shop.cudatrace("run", "--strict", "--", *command, env=report.fix["env"]).returncode == 0


def test_other_library_counts_when_it_stops_a_cuda_user(shop):
    needs = [shop.library("app/libcurand.so.77"), shop.library("far/away/libzz.so.1")]
    user = shop.library("app/gpu.so", needs=needs, runpath="$ORIGIN")
    plain = shop.library("app/cpu.so", needs=needs[1:])
    assert shop.trace(shop.loader(), f"?{user}").codes == ["not-installed"]
    assert shop.trace(shop.loader(), f"?{plain}").codes == []


def test_optional_library_counts_when_it_stops_the_program(shop):
    assert shop.trace(shop.loader(), "libcutensor.so.2").codes == ["not-installed"]


def test_fatal_fault_comes_before_a_survived_one(shop):
    report = shop.trace(shop.loader(), "?libnvjpeg.so.11", shop.library("a.so"), "libzz.so.1")
    assert [(f["library"], f["severity"]) for f in report["findings"]] == [
        ("libzz.so.1", "error"),
        ("libnvjpeg.so.11", "warning"),
    ]


def test_unloaded_library_frees_its_name(shop):
    old, new = (
        shop.library("old/libcurand.so.77"),
        shop.library("new/libcurand.so.77", ["curandNew"]),
    )
    user = shop.library("ext.so", calls=["curandNew"], needs=[new], runpath="$ORIGIN/new")
    source = f"""#include <dlfcn.h>
    int main() {{ dlclose(dlopen("{old}", RTLD_NOW)); return !dlopen("{user}", RTLD_NOW); }}"""
    report = shop.trace(shop.program("main", source))
    assert (report["findings"], report["limits"]) == ([], [])
    assert [entry["path"] for entry in report["libraries"] if entry["soname"] == old.name] == [
        str(old),
        str(new),
    ]


def test_unused_gpu_gets_no_warning(shop):
    env = search_path(doubles.driver(shop, status=100).parent)
    report = shop.trace(shop.loader(), "libcuda.so.1", "@absent_function", env=env)
    assert (report.status, report["verdict"]) == (1, "unknown")


def test_other_vendors_runtime_is_no_fault_beside_cuda(shop):
    command = shop.library("libcudart.so.77"), "?libamdhip64.so.77", "@absent_function"
    assert shop.trace(shop.loader(), *command).codes == []
    assert shop.trace(shop.loader(), "libamdhip64.so.77").codes == ["not-installed"]


@pytest.mark.parametrize(("order", "codes"), [((12, 13), []), ((13, 12), ["shadowed-library"])])
def test_program_without_a_framework_expects_the_cuda_major_of_its_runtime(shop, order, codes):
    """cuSPARSE has one soname in CUDA 12 and 13."""
    for major in order:
        linker = shop.library(f"cuda{major}/libnvJitLink.so.{major}")
        shop.library(f"cuda{major}/libcusparse.so.12", needs=[linker])
    runtime = shop.library("cuda12/libcudart.so.12")
    env = search_path(*(shop / f"cuda{major}" for major in order))
    assert shop.trace(shop.loader(), runtime, "libcusparse.so.12", env=env).codes == codes
