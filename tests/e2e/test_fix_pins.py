"""Which packages a fix restores, upgrades or rebuilds, and how the fixes of several findings become
one command, on snapshots as plain data."""

import pytest

from snapshots import SITE, file, missing, unbound, wheel
from test_fix_builds import (
    CUDNN,
    TORCH_13,
    cases,
    conda,
    cpu,
    fix,
    fixes,
    framework,
    host,
    installs,
    names,
    old_driver,
    package,
    report_on,
    run,
)

NCCL = "nvidia-nccl-cu12"
TORCH = framework("torch", "2.6.0", "12.4")
CONFLICT = "version-conflict"


def owner(manager, name, version="1.0", root="/venv"):
    return {"manager": manager, "name": name, "version": version, "root": root}


# Reinstalling


def damaged(by, *installed, library="libnppc.so.12", **facts):
    """A run that failed because a file of the package `by` is gone."""
    gone = file(f"{by['root']}/{library}", state="missing", owners=[by])
    return missing(library, group=host(*installed, **facts) | {"packaged": [gone]})


@cases(("group", "wanted"), {
    "conda is given the version in its own way": (damaged(owner("conda", "npp")), "npp=1.0"),
    "a plus in Debian's version is no build tag": (
        damaged(owner("dpkg", "npp", "1.0+ds-1")), "npp"),
    "a namesake from a URL says nothing of conda's package": (
        damaged(owner("conda", "npp"), package("npp", "2.0", origin="url")), "npp=1.0"),
})  # fmt: skip
def test_reinstall_by_another_manager_than_pip(shop, group, wanted):
    assert installs(shop, group, "package-damaged") == [wanted]


def with_collision(group):
    """Adds that the wheels of NCCL for two CUDAs have both been installed."""
    owners = [wheel("nvidia-nccl-cu13", "2.28.9"), wheel(NCCL, "2.27.5")]
    nccl = file(f"{SITE}/nvidia/nccl/lib/libnccl.so.2", owners=owners)
    return group | {"libraries": [*group.get("libraries", []), nccl]}


def test_collision_leaves_uvs_cache_usable(shop):
    """One wheel replaced the other's link, and wrote nothing through it."""
    group = with_collision(run(TORCH))
    group["python"]["installer"] = "uv"
    command = fix(shop, group, "package-collision")["command"]
    assert "uv pip install" in command and "--no-cache" not in command


# Upgrading


def too_old(by, *installed, library="libnccl.so.2", symbol="ncclCommRegister"):
    found = file(f"/lib/{library}", owners=[by])
    return unbound(symbol, found, group=host(*installed))


LACKS_NCCL = framework("torch", "2.6.0", "12.4", missing_requirements=[f"{NCCL}==2.21.5"])
CONDAS_NCCL = owner("conda", "nccl", "2.18.1")
UPGRADED = ["nccl>2.18.1,<3", "cuda-version=12"]
NOT_CUDA = {"library": "libfoo.so.1", "symbol": "foo_open"}


@cases(("group", "wanted"), {
    "the wheel that torch lacks is installed over the system's copy": (
        too_old(owner("dpkg", "libnccl2"), LACKS_NCCL), [f"{NCCL}==2.21.5"]),
    "a wheel that is in use is upgraded itself": (
        too_old(wheel("bundle"), LACKS_NCCL), ["bundle>1.0"]),
    "conda is held to the CUDA in use": (too_old(CONDAS_NCCL, TORCH), UPGRADED),
    "conda can move the packages that pin it": (
        too_old(CONDAS_NCCL, TORCH, conda("nccl", "2.18.1"),
                conda("server", "1.0", "nccl ==2.18.1")), UPGRADED),
    "pip's bounds do not apply to conda": (
        too_old(CONDAS_NCCL, TORCH, package("server", "1.0", "nccl <2.25")), UPGRADED),
    "nor conda's to pip": (
        too_old(wheel("bundle"), conda("server", "1.0", "bundle <2")), ["bundle>1.0"]),
    "a library that is not CUDA's needs no bound on CUDA": (
        too_old(owner("conda", "foo"), TORCH, **NOT_CUDA), ["foo>1.0"]),
})  # fmt: skip
def test_upgrade_of_a_library_that_is_too_old(shop, group, wanted):
    (only,) = fixes(shop, group, "library-too-old")
    assert only["packages"]["install"] == wanted


# The bounds of a wheel that is installed


def absent(library, *installed, **facts):
    return missing(library, group=host(*installed, **facts))


@cases(("group", "wanted"), {
    "cuDNN 9.11 dropped Pascal": (absent("libcudnn.so.9", TORCH, gpu=61), f"{CUDNN}<9.11,==9.*"),
    "cuDNN 8 is below that anyway": (absent("libcudnn.so.8", TORCH, gpu=61), f"{CUDNN}==8.*"),
    "the limit is only cuDNN's": (absent("libcublas.so.12", TORCH, gpu=61), "nvidia-cublas-cu12"),
    "a framework's own pin of cuDNN stands": (
        absent("libcudnn.so.9", framework("torch", "2.6.0", "12.4", f"{CUDNN} ==9.1.0.70 cuda"),
               gpu=61), f"{CUDNN}==9.1.0.70"),
    "a bound that would leave no version is ignored": (
        absent("libcudnn.so.8", TORCH, package("server", "1.0", f"{CUDNN} >=9")), f"{CUDNN}==8.*"),
})  # fmt: skip
def test_bounds_of_a_missing_wheel(shop, group, wanted):
    assert installs(shop, group, "not-installed") == [wanted]


# Restoring what a package asks for


def test_exact_pin_takes_no_further_bounds(shop):
    torch = framework("torch", "2.6.0", "12.4", f"{NCCL} ==2.21.5")
    group = run(torch, package(NCCL, "2.18.1"), package("server", "1.0", f"{NCCL} >=2"))
    assert installs(shop, group, CONFLICT) == [f"{NCCL}==2.21.5"]


WHEELS = [f"nvidia-{name}-cu12" for name in ("cublas", "cufft", "curand", "cusolver")]
PINS = [f"{name} ==12.4.5" for name in WHEELS]
RANGES = [f"{name} >=12.4" for name in WHEELS]


@cases(("user", "in_project", "wanted"), {
    "torch brings all of its pins": (framework("torch", "2.6.0", "12.4", *PINS), None, ["torch"]),
    "three are few enough to name": (
        framework("torch", "2.6.0", "12.4", *PINS[:3]), None, WHEELS[:3]),
    "but cannot override the project file": (
        framework("torch", "2.6.0", "12.4", *PINS), WHEELS[1], [WHEELS[1], "torch"]),
    "a framework without pins": (framework("jaxlib", "0.6.2", "12", *RANGES), None, WHEELS),
    "a package that is no framework": (package("server", "1.0", *PINS), None, WHEELS),
})  # fmt: skip
def test_many_wheels_are_named_unless_a_framework_pins_them(shop, user, in_project, wanted):
    old = [package(name, "12.1.0", is_in_project_file=name == in_project) for name in WHEELS]
    assert names(installs(shop, run(user, *old), CONFLICT)) == wanted


@cases(("make", "others", "wanted"), {
    "pip would change torch too": (package, [TORCH], ["torchvision==0.21.0", "torch==2.6.0"]),
    "torch is not installed": (package, [], ["torchvision==0.21.0"]),
    "conda knows no package torch": (conda, [TORCH], ["torchvision==0.21.0", "cuda-version=12"]),
})  # fmt: skip
def test_torch_is_held_while_a_companion_is_restored(shop, make, others, wanted):
    installed = make("server", "1.0", "torchvision ==0.21.0"), make("torchvision", "0.20.1")
    assert installs(shop, run(*installed, *others), CONFLICT) == wanted


def test_package_that_pins_one_that_joined_the_command_joins_too(shop):
    pinning = server("torchvision ==0.20.1"), package("plugin", "1.0", "server ==1.*")
    group = run(TORCH, package("torchvision", "0.20.1", "torch ==2.5.1"), *pinning)
    assert installs(shop, group, CONFLICT)[-2:] == ["server", "plugin"]


def test_conda_is_not_asked_for_pips_missing_wheels(shop):
    group = run(LACKS_NCCL, conda("pytorch", "2.6.0", "cudnn >=9.1"), conda("cudnn", "8.9.7"))
    assert installs(shop, group, CONFLICT) == ["cudnn>=9.1", "cuda-version=12"]


# Extensions


@pytest.mark.parametrize(("built_for", "removed"), [("1.13.1", ["torchvision"]), ("1.12.1", [])])
def test_companion_that_pip_would_keep_is_removed_first(shop, built_for, removed):
    """The tables know no torchvision for this torch, so pip chooses, and it sees only the pins."""
    vision = package("torchvision", "0.14.1", f"torch =={built_for}", "pillow >=5", build_tag="cpu")
    change = fix(shop, run(framework("torch", "1.13.1", "11.7"), vision), CONFLICT)["packages"]
    assert (change["install"], change["remove"]) == (["torchvision", "torch==1.13.1"], removed)


@pytest.mark.parametrize(("tag", "wanted"), [("cu118", "0.21.0+cu118"), ("custom", "0.21.0")])
def test_companion_takes_torchs_tag_only_if_an_index_has_it(shop, tag, wanted):
    torch = framework("torch", f"2.6.0+{tag}", "11.8")
    group = run(torch, package("torchvision", "0.20.1", "torch ==2.5.1"))
    assert installs(shop, group, CONFLICT)[0] == f"torchvision=={wanted}"


def stale(by, *installed):
    """A run in which an extension of the package `by` lacks a symbol of PyTorch's."""
    extension = file(f"{SITE}/{by['name']}/ext.so", owners=[by])
    found = file(f"{SITE}/torch/lib/libc10.so")
    return unbound("_ZN3c104goneEv", found, requester=extension, group=host(*installed))


KERNELS = package("kernels", "1.0")


@cases(("group", "wanted", "words"), {
    "a companion has a known release": (
        stale(wheel("torchvision"), TORCH, package("torchvision", "1.0")),
        ["torchvision==0.21.0", "torch==2.6.0"], "made for PyTorch 2.6.0"),
    "for any other, pip chooses": (
        stale(wheel("kernels"), TORCH, KERNELS), ["kernels!=1.0", "torch==2.6.0"], "declares"),
    "with no torch to hold, a wheel from an index gets no command, as it may have no source": (
        stale(wheel("kernels"), KERNELS), None, "rebuild"),
    "one of unknown origin is rebuilt": (stale(wheel("kernels"), TORCH), ["kernels==1.0"], "rebuild"),
    "the index has no source for one from a URL": (
        stale(wheel("kernels"), TORCH, KERNELS | {"origin": "url"}), None, "rebuild"),
    "pip leaves conda's alone": (
        stale(owner("conda", "torchvision"), TORCH, conda("torchvision", "1.0")), None, "rebuild"),
})  # fmt: skip
def test_fix_for_a_stale_extension(shop, group, wanted, words):
    advice = fix(shop, group, "stale-extension")
    assert advice.get("packages", {}).get("install") == wanted and words in advice["summary"]


# The packages that a fix would break


def server(requirement, make=package):
    return make("server", "1.0", requirement)


@cases(("others", "is_added"), {
    "its pin holds until the fix": ([server("torchvision ==0.20.1")], True),
    "its pin is under an extra": ([server("torchvision ==0.20.1 cuda")], False),
    "its pin is broken already": (
        [server("torchvision ==0.19.0") | {"has_libraries": False}], False),
    "it is conda's": (
        [server("torchvision ==0.20.1", conda), conda("torchvision", "0.20.1")], False),
})  # fmt: skip
def test_package_joins_the_command_only_if_that_would_break_it(shop, others, is_added):
    group = run(TORCH, package("torchvision", "0.20.1", "torch ==2.5.1"), *others)
    assert ("server" in installs(shop, group, CONFLICT)) == is_added


def test_package_that_lacks_its_requirement_is_not_broken_by_the_fix(shop):
    group = absent("libnccl.so.2", LACKS_NCCL, server(f"{NCCL} >=2.25"))
    assert installs(shop, group, "not-installed") == [f"{NCCL}==2.21.5"]


def test_package_that_the_fix_removes_is_not_brought_back(shop):
    stub = package("tensorflow-gpu", "2.12.0", "tensorflow ==2.12.0")
    change = fix(shop, run(cpu("tensorflow", "2.12.0"), stub))["packages"]
    assert (names(change["install"]), change["remove"]) == (["tensorflow"], ["tensorflow-gpu"])


def test_package_without_a_version_in_the_command_breaks_no_bound(shop):
    kernels = package("kernels", "1.1", "torch ==2.8.0")
    group = run(cpu("torch", "2.8.0"), kernels, server("kernels >=1.0,!=1.0.*"), driver="11.8")
    assert installs(shop, group) == ["torch==2.7.1+cu118", "kernels"]


def test_conda_is_not_asked_for_pips_dependents(shop):
    of_conda = conda("kernels", "1.0", "triton ==3.1.0"), conda("triton", "3.0.0")
    group = run(*of_conda, package("triton", "3.2.0"), server("triton ==3.2.0"))
    assert installs(shop, group, CONFLICT) == ["triton==3.1.0"]


# One command for several findings

ALSO = "; the same command fixes the other findings"


def first_fixes(shop, *groups):
    return [finding["fixes"][0] for finding in report_on(shop, *groups)["findings"]]


def other_damaged(by, **facts):
    return damaged(by, library="libcufft.so.11", **facts)


def test_fixes_for_one_environment_share_a_command_and_keep_their_summaries(shop):
    found = first_fixes(shop, damaged(wheel("npp")), other_damaged(wheel("fft")))
    assert [each["packages"]["install"] for each in found] == [["npp==1.0", "fft==1.0"]] * 2
    assert [each["summary"] for each in found] == [f"reinstall npp{ALSO}", f"reinstall fft{ALSO}"]


@cases("groups", {
    "two environments": [damaged(wheel("npp")), other_damaged(wheel("fft"), prefix="/other")],
    "pip and conda": [damaged(wheel("npp")), other_damaged(owner("conda", "fft"))],
    "two conda prefixes": [
        damaged(owner("conda", "npp")), other_damaged(owner("conda", "fft", root="/base"))],
    "the system's packages": [damaged(owner("dpkg", "npp")), too_old(owner("dpkg", "libnccl2"))],
    "a rebuild, which needs its own options": [damaged(wheel("npp")), stale(wheel("kernels"))],
})  # fmt: skip
def test_fixes_that_no_one_command_can_make_stay_apart(shop, groups):
    assert [len(each["packages"]["install"]) for each in first_fixes(shop, *groups)] == [1, 1]


def test_shared_command_keeps_a_fixs_change_to_the_search_path(shop):
    """CTranslate2 does not look in the wheels' directories."""
    user = framework("ctranslate2", "4.5.0", "12", title="CTranslate2")
    requester = file(f"{SITE}/ctranslate2/_ext.so")
    lacking = missing("libcublas.so.12", requester=requester, group=host(user))
    paths = [each.get("env") for each in first_fixes(shop, damaged(wheel("npp"), user), lacking)]
    assert paths == [{"LD_LIBRARY_PATH": f"{SITE}/nvidia/cublas/lib"}] * 2


def test_switch_of_build_overrules_a_fix_for_the_old_build(shop):
    """Alone, the second finding would replace torchvision with its build for CUDA 13."""
    vision = package("torchvision", "0.26.0+cpu", "torch ==2.11.0", build_tag="cpu")
    switch, overruled = first_fixes(shop, old_driver(TORCH_13, vision))
    assert switch == overruled and ALSO not in switch["summary"]
    assert switch["packages"]["install"] == ["torch==2.11.0+cu126", "torchvision==0.26.0+cu126"]
    assert switch["packages"]["remove"] == []


def test_colliding_wheels_are_removed_even_if_the_build_is_switched(shop):
    """Removing only the wheel for CUDA 13 would delete the other's files."""
    torch = framework("torch", "2.11.0", "13.0", "nvidia-nccl-cu13 ==2.28.9")
    wheels = package("nvidia-nccl-cu13", "2.28.9"), package(NCCL, "2.27.5")
    change = fix(shop, with_collision(old_driver(torch, *wheels)), "driver-too-old")["packages"]
    assert change["install"] == ["torch==2.11.0+cu126"]
    assert sorted(change["remove"]) == [NCCL, "nvidia-nccl-cu13"]
