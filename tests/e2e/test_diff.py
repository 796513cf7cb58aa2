"""`diff` puts the likeliest cause first, and leaves out what always differs."""

import json
import shutil

import doubles
from shadowing import Shadowing, bundle, newest_trace, on_host


def traced(shop, *command, **options):
    shop.trace(*command, **options)
    return newest_trace(shop)


def diff(shop, good, bad):
    done = shop.cudatrace("diff", "--format", "json", good, bad)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def names(result):
    return [difference["name"] for difference in result["differences"]]


def test_likeliest_cause_comes_first(shop):
    fault = Shadowing(shop)
    good = traced(shop, *fault.command)
    bad = traced(shop, *fault.command, env={**fault.broken, "CUDA_MODULE_LOADING": "LAZY"})
    result = diff(shop, good, bad)
    assert names(result) == ["libnvJitLink.so.12", "LD_LIBRARY_PATH", "CUDA_MODULE_LOADING"]
    assert str(fault.new) in result["differences"][0]["good"]
    assert str(fault.old) in result["differences"][0]["bad"]
    assert (result["good_verdict"], result["bad_verdict"]) == ("ok", "failed")
    assert [finding["code"] for finding in result["findings"]] == ["shadowed-library"]
    for form in ["text", "markdown", "html"]:
        text = shop.cudatrace("diff", "--format", form, good, bad).stdout
        assert text.index("library libnvJitLink.so.12") < text.index("variable LD_LIBRARY_PATH")


def test_pids_homes_and_job_numbers_are_no_difference(shop):
    shop.library("ann/lib/libcudart.so.12")
    shutil.copytree(shop / "ann", shop / "bob")
    runs = []
    for number, (user, directory) in enumerate([("ann", shop / "ann"), ("bob", shop.root)]):
        home = shop / user
        environment = {
            "HOME": home,
            "CUDA_HOME": home,
            "LD_LIBRARY_PATH": home / "lib",
            "PATH": f"{home}/bin:/usr/bin",
            "SLURM_JOB_ID": number,
            "PYTHONPATH": "/opt/code",
        }
        runs.append(traced(shop, shop.loader(), "libcudart.so.12", env=environment, cwd=directory))
    assert names(diff(shop, *runs)) == []
    assert names(diff(shop, runs[0], bundle(shop, runs[1]))) == []
    assert shop.cudatrace("diff", *runs).stdout.startswith("No difference")


def test_another_driver_comes_before_a_variable(shop):
    runs = []
    for version in ["550.54.15", "535.104.05"]:
        driver = doubles.driver(shop, version, version=version)
        environment = {"LD_LIBRARY_PATH": driver.parent}
        runs.append(traced(shop, shop.loader(), "libcuda.so.1", "@cuInit", env=environment))
    result = diff(shop, *runs)
    assert names(result) == ["libcuda.so.1", "LD_LIBRARY_PATH"]
    assert result["differences"][0]["bad"].startswith("535.104.05")


def test_file_replaced_in_place_differs_by_its_build_id(shop):
    good = traced(shop, shop.loader(), shop.library("lib/libcudnn.so.9", ["one"]))
    bad = traced(shop, shop.loader(), shop.library("lib/libcudnn.so.9", ["another"]))
    (difference,) = diff(shop, good, bad)["differences"]
    assert "build" in difference["good"] and difference["good"] != difference["bad"]


def test_missing_library_is_listed_apart_from_those_never_requested(shop):
    stems = ["cudnn", "cublas", "cufft", "curand", "nccl"]
    libraries = [shop.library(f"lib/lib{stem}.so.1") for stem in stems]
    good = traced(shop, shop.loader(), *libraries)
    libraries[0].unlink()
    missing, unreached = diff(shop, good, traced(shop, shop.loader(), *libraries))["differences"]
    assert (missing["name"], missing["bad"]) == ("libcudnn.so.1", None)
    assert unreached["good"] == ", ".join(library.name for library in libraries[1:])


def test_odd_rank_is_not_hidden_by_the_others(shop):
    fault = Shadowing(shop)
    script = 'RANK=0 "$@"; RANK=1 LD_LIBRARY_PATH=$ODD "$@"'
    good = traced(shop, "sh", "-c", script, "sh", *fault.command)
    bad = traced(shop, "sh", "-c", script, "sh", *fault.command, env={"ODD": fault.old.parent})
    assert names(diff(shop, good, bad)) == ["libnvJitLink.so.12", "LD_LIBRARY_PATH"]


def test_what_one_side_does_not_know_is_no_difference(shop):
    fault = Shadowing(shop)
    here = traced(shop, *fault.command)
    shop.preloaded(*on_host("elsewhere"), *fault.command, env={"CUDATRACE_LOG": "off"})
    assert names(diff(shop, here, max(shop.traces.glob("*.elsewhere.jsonl")))) == []


def test_replaced_dependency_of_a_failed_load_comes_first(shop):
    needs = [shop.library("libzork.so.3", ["y"]), shop.library("libcudart.so.77")]
    command = shop.loader(), shop.library("ext.so", calls=["y"], needs=needs, runpath="$ORIGIN")
    good = traced(shop, *command)
    shop.library("libzork.so.3", ["z"])
    assert names(diff(shop, good, traced(shop, *command))) == ["libzork.so.3"]
