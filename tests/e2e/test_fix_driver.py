"""How to get a driver, and what a forward-compatibility driver would do on the node in --driver."""

import pytest

from snapshot_reports import report_on
from snapshots import bundle, cu_init, file, missing, unbound, using

COMPAT = "/usr/local/cuda/compat"
NODE = {"module_version": "535.104", "has_assumed_driver": True}
OWN = file("/usr/lib/libcuda.so.1", version="535.104", driver_release="12.2", rule="cache")


def compat(version="580.65", directory=COMPAT, **fields):
    path = f"{directory}/libcuda.so.1"
    return file(path, version=version, **{"driver_release": "13.0", **fields})


@pytest.mark.parametrize(
    ("machine", "advice"),
    [
        ({"container": "apptainer"}, "--nv,"),
        ({"container": "podman"}, "--device nvidia.com/gpu=all"),
        ({"container": "docker", "is_wsl": True}, "--gpus all"),
        ({"is_wsl": True}, "in Windows"),
        ({"module_version": "550.54", "has_nvidia_card": True}, "libraries of driver 550.54"),
        ({"has_nvidia_card": True}, "and reboot"),
        ({}, "run on a machine with an NVIDIA GPU"),
    ],
)
def test_way_to_get_a_driver_suits_the_machine(shop, machine, advice):
    report = report_on(shop, missing("libcuda.so.1", group={"machine": machine}))
    assert report.codes == ["no-driver"] and advice in report.fix["summary"]


def needs_cuda_13(*drivers, **fields):
    asked = {"kind": "symbol", "outcome": "resolved", "name": "libcuda.so.1"}
    asked["symbols"] = ["cuGetProcAddress@13000"]
    return cu_init(0, OWN, before=[asked], drivers=drivers, **{"machine": NODE, **fields})


def lacks_function(symbol, is_loaded=True):
    group = {"machine": NODE, "drivers": [compat()], "libraries": [OWN] * is_loaded}
    return unbound(symbol, OWN, group=group)


OFFERS = {
    "new enough": (needs_cuda_13(compat()), True),
    "too old itself": (needs_cuda_13(compat("570.26", driver_release="12.8")), False),
    "damaged": (needs_cuda_13(compat(state="truncated")), False),
    "of unknown version": (needs_cuda_13(compat(None)), False),
    "an ordinary driver needs its own module": (needs_cuda_13(compat(directory="/opt")), False),
    "not without --driver": (needs_cuda_13(compat(), machine={"module_version": "535.104"}), False),
    "has the missing function": (lacks_function("cuCheckpointProcessLock"), True),
    "may not have an unknown function": (lacks_function("cuNeverHeardOf"), False),
    "no loaded driver to replace": (lacks_function("cuCheckpointProcessLock", False), False),
}


@pytest.mark.parametrize(("group", "is_offered"), OFFERS.values(), ids=OFFERS)
def test_compat_driver_is_offered_only_where_it_would_help(shop, group, is_offered):
    report = report_on(shop, group)
    assert report.codes == ["driver-too-old"]
    assert report.fix.get("env") == ({"LD_LIBRARY_PATH": COMPAT} if is_offered else None)


@pytest.mark.parametrize(("gpus", "warns"), [([], True), ([90], False), ([90, 89], True)])
def test_warning_about_geforce_is_left_out_only_for_data_centre_gpus(shop, gpus, warns):
    assumed = [{"name": f"sm_{number}", "capability": number} for number in gpus]
    report = report_on(shop, needs_cuda_13(compat(), snapshot={"assumed_gpus": assumed}))
    assert ("GeForce" in " ".join(report.first["evidence"])) == warns


NEWER, OLDER = compat(), compat("525.60")
# fmt: off
EFFECTS = {
    "newer and off the path": (OWN, [NEWER], NODE, ["would help"]),
    "newer and in use": (NEWER, [], NODE, ["so it helps"]),
    "older and off the path": (OWN, [OLDER], NODE, ["would harm"]),
    "older and in use": (OLDER, [], NODE, ["so it harms"]),
    "same as the node's": (OWN, [compat("535.104")], NODE, ["neither helps nor harms"]),
    "same branch, where only that is given": (OWN, [compat("535.54")], NODE | {"module_version": "535"}, ["neither helps nor harms"]),
    "only one of two is in use": (NEWER, [compat("570.26", "/old/compat")], NODE, ["so it helps", "would help"]),
    "ordinary driver of its version is in use": (compat(directory="/opt"), [NEWER], NODE, ["would help"]),
    "each version once": (NEWER, [NEWER], NODE, ["so it helps"]),
    "nothing without --driver": (OWN, [NEWER], {"module_version": "535.104"}, []),
    "nothing without the node's version": (OWN, [NEWER], {"has_assumed_driver": True}, []),
    "nothing for a program that loads no driver": (file("/lib/libcudart.so.12"), [NEWER], NODE, []),
}
# fmt: on


@pytest.mark.parametrize(("loaded", "on_disk", "machine", "wanted"), EFFECTS.values(), ids=EFFECTS)
def test_report_says_what_each_compat_driver_does(shop, loaded, on_disk, machine, wanted):
    case = shop.write("case.json", bundle(using(loaded, drivers=on_disk, machine=machine)))
    done = shop.cudatrace("report", "--verbose", "--format", "markdown", case)
    assert done.returncode in (0, 1)
    lines = [line for line in done.stdout.splitlines() if "the node's" in line]
    assert len(lines) == len(wanted), lines
    assert all(words in line for words, line in zip(wanted, lines, strict=True)), lines
