"""A snapshot stores facts, which are judged when it is read. Older forms read as the same facts."""

import json

import pytest

import shadowing
from snapshot_reports import report_on
from snapshots import bundle, cu_init, file, good, missing, torch, unbound, using, variables

CUBLAS = "libcublas.so.12"
ONE_GPU = {"has_nvidia_card": True, "module_version": "550.54", "gpu_models": ["H100"]}


def rewritten(shop, group, **fields):
    """The snapshot as this release writes it, once it has read it."""
    case = shop.write("case.json", bundle(group, **fields))
    return json.loads(shadowing.bundle(shop, "--no-redact", case).read_text())["snapshot"]


@pytest.mark.parametrize(
    "copy, code",
    [
        ({"symbol_check": "present"}, "not-on-path"),
        ({"would_do": True}, "not-on-path"),
        ({"symbol_check": "missing"}, "not-on-path"),
        ({}, "not-installed"),
        ({"symbol_check": "present", "is_stub": True}, "not-installed"),
        ({"symbol_check": "present", "soname": "libcublas.so.11"}, "version-not-installed"),
    ],
)
def test_copy_of_a_missing_library_is_judged_when_it_is_read(shop, copy, code):
    report = report_on(shop, missing(CUBLAS, file(f"/opt/{CUBLAS}", **copy)))
    assert report.codes == [code]


def test_copy_with_every_symbol_wins_over_an_earlier_one_without(shop):
    partial = file(f"/first/{CUBLAS}", symbol_check="missing")
    report = report_on(shop, missing(CUBLAS, partial, good(f"/second/{CUBLAS}")))
    assert report.fix["env"] == {"LD_LIBRARY_PATH": "/second"}


@pytest.mark.parametrize(
    "facts, is_cpu_only",
    [
        ({"lacks_cuda_backend": True}, True),
        ({"missing_plugin_packages": ["some-plugin"]}, True),
        ({"is_cpu_only": True}, True),
        ({}, False),
    ],
)
def test_framework_is_judged_when_it_is_read(shop, facts, is_cpu_only):
    report = report_on(shop, using(python=torch(**facts), machine=ONE_GPU))
    assert ("cpu-only-build" in report.codes) == is_cpu_only


@pytest.mark.parametrize(
    "facts, is_compat",
    [
        ({"real_path": "/usr/local/cuda/compat/libcuda.so.1"}, True),
        ({"is_compat": True}, True),
        ({"is_compat": True, "real_path": "/usr/lib/libcuda.so.525.60"}, False),
        ({}, False),
    ],
)
def test_link_to_a_compat_driver_is_known_by_its_path_or_the_old_flag(shop, facts, is_compat):
    driver = file("/usr/lib/libcuda.so.1", version="525.60", **facts)
    assert (report_on(shop, cu_init(803, driver)).codes == ["compat-mismatch"]) == is_compat


def test_old_forms_are_written_back_in_the_present_one(shop):
    changes = variables(LD_LIBRARY_PATH="/opt")
    proofs = [{"proposed": changes, "is_withheld": True}, {"level": "loaded"}, {"level": "none"}]
    group = missing(CUBLAS, group={"proofs": proofs, "python": {"kind": "uv"}})
    snapshot = rewritten(shop, group, assumed_gpu=90)
    (stack,) = snapshot["stacks"]
    assert [proof["outcome"] for proof in stack["proofs"]] == ["withheld", "fixed", "no-help"]
    assert "is_withheld" not in stack["proofs"][0]
    assert stack["python"]["installer"] == "uv"
    assert [gpu["capability"] for gpu in snapshot["assumed_gpus"]] == [90]


def test_provider_is_chosen_anew_and_not_stored(shop):
    right, wrong = file(f"/lib/{CUBLAS}"), file("/lib/libother.so.1")
    providers = [
        {"name": wrong["name"], "found": wrong, "clues": 1 << 5},
        {"name": right["name"], "found": right, "clues": 1 << 1},
    ]
    group = unbound("cublasNew", wrong, providers=providers)
    assert report_on(shop, group).first["library"] == CUBLAS
    (fault,) = rewritten(shop, group)["stacks"][0]["faults"]
    assert len(fault["providers"]) == 2 and not {"name", "found"} & set(fault)


def test_members_that_share_a_key_keep_their_values(shop):
    tools = [file(f"/bin/{rule}", rule=rule) for rule in ("CC", "PATH", "package")]
    libraries = [
        file("/lib/a.so", state="truncated", detail="it is cut short"),
        file("/lib/b.so", has_changed=True, detail="written to"),
    ]
    group = cu_init(100, devices="7", tools=tools, unchecked=[file("/c.so", detail="too deep")])
    group["libraries"] += libraries
    (stack,) = rewritten(shop, group)["stacks"]
    assert [tool["rule"] for tool in stack["tools"]] == ["CC", "PATH", "package"]
    details = [each.get("detail") for each in stack["libraries"] + stack["unchecked"]]
    assert details == [None, "it is cut short", "written to", "too deep"]
    assert (stack["requests"][1]["number"], stack["requests"][1]["setting"]) == (100, "7")


def test_symbols_of_a_missing_library_are_counted_and_are_no_faults(shop):
    names = [f"helper{number}" for number in range(6)]
    helper = shop.library("far/libhelper.so.1", defines=names)
    plugin = shop.library("app/libplugin.so", needs=[helper], calls=names)
    shop.report("run", "--", shop.loader(), plugin)
    (stack,) = json.loads(shadowing.bundle(shop).read_text())["snapshot"]["stacks"]
    (fault,) = stack["faults"]
    request = stack["requests"][fault["load"]]
    assert (fault["kind"], request["skipped_symbol_count"]) == ("not-found", 6)
    assert len(set(request["skipped_symbols"]) & set(names)) == 4
