"""Real output follows the published schemas, and files of format 1 still open."""

import json
import re

import jsonschema
import pytest

import doubles
from running import eventually, started, told
from shadowing import Shadowing, bundle, report_on
from test_crashes import WITHOUT_PTRACE
from test_stalls import polling
from workshop import CUDATRACE, ROOT

FORMAT_1 = ROOT / "tests/fixtures/format-1"

# Makes the shim write each kind of record, and then fails to load its argument.
TOUR = r"""
#include <dlfcn.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
int main(int count, char **arguments) {
    char *words[] = {"true", NULL};
    setenv("CUDA_VISIBLE_DEVICES", "0", 1);
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    dlsym(driver, "cuNotThere");
    ((int (*)(int))dlsym(driver, "cuInit"))(0);
    ((int (*)(void *, int))dlsym(driver, "cuDevicePrimaryCtxRetain"))(NULL, 0);
    ((int (*)(int, char *))dlsym(driver, "cuFail"))(201, NULL);
    fputs("started\n", stderr);
    dlclose(dlopen("driver/libcublas.so.12", RTLD_NOW));
    if (!dlmopen(LM_ID_NEWLM, "libplugin.so", RTLD_NOW)) dlerror();
    if (!fork()) _exit(!dlopen("libcublas.so.12", RTLD_NOW));
    wait(NULL);
    pid_t child;
    posix_spawnp(&child, "true", NULL, NULL, words, environ);
    wait(NULL);
    execvp("no-such-helper", words);
    return !dlopen(arguments[1], RTLD_NOW) && puts(dlerror());
}
"""


def validator(name):
    schema = json.loads((ROOT / f"docs/{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def documented_events():
    text = (ROOT / "docs/formats.md").read_text()
    table = text[text.index("| `e` |") :].split("\n\n")[0].splitlines()[2:]
    return {event for row in table for event in re.findall(r"`(\w+)`", row.split("|")[1])}


def run_tour(shop):
    fault = Shadowing(shop)
    doubles.driver(shop, logs=True)
    doubles.cublas(shop, "driver")
    environment = {"LD_LIBRARY_PATH": f"{fault.old.parent}:{shop / 'driver'}"}
    tour = shop.program("bin/tour", TOUR)
    return shop.report("run", "--verify", "--", tour, fault.user, env=environment)


def reports_of_watched_runs(shop):
    """These runs get the records that only `run` writes."""
    crash = "/usr/bin/python3", "-c", "import ctypes; ctypes.string_at(0)"
    confine = shop.program("confine", WITHOUT_PTRACE, flags=["-DACTION=SECCOMP_RET_KILL"])
    for wrapper in ([], [confine]):
        yield shop.report("run", "--backtrace", "--", *crash, wrapper=wrapper)
    lock = shop.write("torch_extensions/fused/lock", "")
    code = f"import ctypes; ctypes.CDLL('{shop / 'driver/libcuda.so.1'}')\n{polling(lock)[-1]}"
    with started(shop, CUDATRACE, "run", "--", "/usr/bin/python3", "-c", code):
        told(shop, "[stalled]")
        eventually(lambda: "waiting" in {record["e"] for record in shop.records()})
        yield shop.report("report")


def test_real_output_follows_the_schemas(shop):
    report = run_tour(shop)
    assert report.codes == ["shadowed-library"] and report["verification"]
    checked = shop.report("check", shop / "app/libcusparse.so.12")
    explained = shop.report("explain", input="libcudnn.so.9: cannot open shared object file")
    for each in (report, checked, explained):
        validator("report").validate(each)
    validator("bundle").validate(json.loads(bundle(shop).read_text()))
    validator("report").validate(shop.report("doctor", env={"PATH": "/absent"}))
    validator("bundle").validate(json.loads(bundle(shop).read_text()))
    shop.preloaded(shop.loader(), env={"CUDATRACE_MAX_BYTES": 100})
    misses = [f"?libabsent{number}.so" for number in range(40)]
    shop.preloaded(shop.loader(), *misses, env={"CUDATRACE_MAX_BYTES": 10000})
    for each in reports_of_watched_runs(shop):
        validator("report").validate(each)
    records = validator("trace")
    for record in shop.records():
        records.validate(record)
    needs_devices = {"context_seen"}  # test_gpu_use.py has that one
    assert {record["e"] for record in shop.records()} == documented_events() - needs_devices


@pytest.mark.parametrize(
    "name, required",
    [("trace", "pid"), ("report", "findings"), ("bundle", "snapshot")],
)
def test_schemas_allow_added_fields_and_no_missing_ones(shop, name, required):
    text = {
        "trace": (FORMAT_1 / "trace.jsonl").read_text().splitlines()[0],
        "report": json.dumps(report_on(shop, FORMAT_1 / "bundle.json")),
        "bundle": (FORMAT_1 / "bundle.json").read_text(),
    }[name]
    value = {**json.loads(text), "added_later": True}
    validator(name).validate(value)
    del value[required]
    assert not validator(name).is_valid(value)


def fields(value, place=()):
    if isinstance(value, (dict, list)):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {pair for key, part in parts for pair in fields(part, (*place, key))}
    return {(place, value)}


def test_bundle_of_format_1_opens_whole(shop):
    kept = json.loads((FORMAT_1 / "bundle.json").read_text())
    report = report_on(shop, FORMAT_1 / "bundle.json")
    assert report.codes == ["shadowed-library"]
    assert report.first["culprit"] == "/home/USER/old/libnvJitLink.so.12"
    assert report.fix["env"] == {"LD_LIBRARY_PATH": "/home/USER/driver"}
    assert report.fix["proof"] == "loaded"
    rewritten = json.loads(bundle(shop, "--no-redact", FORMAT_1 / "bundle.json").read_text())
    migrated = json.dumps(kept["snapshot"]).replace('"would_do": true', '"symbol_check": "present"')
    assert fields(json.loads(migrated)) <= fields(rewritten["snapshot"])


def test_trace_of_format_1_opens_whole(shop):
    report = report_on(shop, FORMAT_1 / "trace.jsonl")
    assert (report["verdict"], report.first["symbol"]) == ("failed", "__nvJitLinkComplete_12_4")
    assert not any("damaged" in limit for limit in report["limits"])
    assert report["cuinit_statuses"] == [0]
    assert {(r["kind"], r["name"], r["outcome"]) for r in report["requests"]} >= {
        ("dlopen", "libcuda.so.1", "resolved"),
        ("dlopen", "libplugin.so", "failed"),
        ("dlopen", "/home/alex/app/libcusparse.so.12", "failed"),
        ("symbol", "cuInit", "resolved"),
        ("symbol", "cuNotThere", "failed"),
        ("exec", "no-such-helper", "failed"),
    }


def test_trace_of_a_newer_format_is_refused(shop):
    newer = (FORMAT_1 / "trace.jsonl").read_text().replace('{"v":1,', '{"v":2,')
    done = shop.cudatrace("report", shop.write("newer.jsonl", newer))
    assert done.returncode == 2 and re.search("trace format 2.*upgrade", done.stderr)
