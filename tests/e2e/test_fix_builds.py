"""Which build of a framework is advised, and what changes with it, on snapshots as plain data.

Wherever a release is expected, something in the case rules out every later one.
"""

import re

import pytest

from snapshot_reports import cases, report_on
from snapshots import (
    SITE,
    SUCCEEDED,
    cu_init,
    distribution,
    failed_import,
    file,
    missing,
    process,
    unbound,
    wheel,
)

TITLES = {"torch": "PyTorch", "tensorflow": "TensorFlow", "jaxlib": "JAX", "cupy": "CuPy"}
CUDNN = "nvidia-cudnn-cu12"


def package(name, version, *requirements, **fields):
    defaults = {"root": SITE, "origin": "index", "has_libraries": True, "modules": [name]}
    return distribution(name, version, *requirements, **defaults | fields)


def conda(name, version, *requirements):
    return package(name, version, *requirements, origin="conda-record", root="/venv")


def framework(name, version, cuda, *requirements, **fields):
    """A package that is also a framework."""
    facts = {"title": TITLES.get(name.split("-")[0]), "package": name, "version": version}
    facts |= {"cuda": cuda, "manager": "pip", "is_used": True, **fields}
    return package(name, version, *requirements, framework=facts)


def cpu(name, version, **fields):
    return framework(name, version, None, lacks_cuda_backend=True, **fields)


def host(*installed, python="3.11", driver="12.6", gpu=80, prefix="/venv", **machine):
    """The fields of a process with these packages. `driver` is the CUDA that it supports."""
    environment = {"kind": "venv", "sites": [SITE], "prefix": prefix, "version": python}
    environment["distributions"] = installed
    environment["frameworks"] = [each["framework"] for each in installed if "framework" in each]
    gpus = [] if gpu is None else [{"name": "GPU", "capability": gpu}]
    return {"python": environment, "driver": {"release": driver, "gpus": gpus}, "machine": machine}


def importing(package):
    return {"kind": "dlopen", "outcome": "resolved", "name": f"{SITE}/{package['name']}/ext.so"}


def run(*installed, **facts):
    """A run that imported every package and went well, so that only those can be at fault."""
    return process(*map(importing, installed), ending=SUCCEEDED, **host(*installed, **facts))


def old_driver(*installed, driver="12.6", **facts):
    """A run whose CUDA runtime refused the driver."""
    libcuda = file("/usr/lib/libcuda.so.1", driver_release=driver)
    return cu_init(35, libcuda, before=map(importing, installed)) | host(
        *installed, driver=driver, **facts
    )


def no_code(first, *others, **facts):
    """A run in which the first framework has no kernels for the GPU."""
    kernels = file(f"{SITE}/{first['name']}/libkernels.so", device_code=["sm_35"])
    return run(first, *others, **facts) | {"libraries": [kernels]}


def fixes(shop, group, code):
    (finding,) = [each for each in report_on(shop, group)["findings"] if each["code"] == code]
    return finding["fixes"]


def fix(shop, group, code="cpu-only-build"):
    return fixes(shop, group, code)[0]


def installs(shop, group, code="cpu-only-build"):
    return fix(shop, group, code).get("packages", {}).get("install")


def removes(shop, group, code="cpu-only-build"):
    return fix(shop, group, code)["packages"]["remove"]


def names(specifications):
    return [re.match(r"[\w-]+", each)[0] for each in specifications]


TORCH = cpu("torch", "2.6.0")
TENSORFLOW = cpu("tensorflow", "2.19.0")
CUPY_13 = framework("cupy-cuda13x", "14.0.0", "13")


# The choice of a build


@cases(("group", "wanted"), {
    "a GPU of unknown capability rules out nothing": (run(TORCH, gpu=0), ["torch==2.6.0"]),
    "no build is promised for an unknown GPU": (run(cpu("jaxlib", "0.6.2"), gpu=990), None),
    "PTX alone does not make a build fit": (run(TENSORFLOW, python="3.9", gpu=120), None),
    "CUDA 13 has dropped Pascal": (
        run(cpu("cupy", "13.6.0"), driver="13.0", gpu=61), ["cupy-cuda12x==13.6.0"]),
    "of two CUDAs newer than the driver's, the older is taken": (
        run(cpu("torch", "2.11.0"), driver="12.4"), ["torch==2.11.0+cu126"]),
    "an upgrade is preferred to a downgrade": (
        run(cpu("torch", "2.5.1"), package("kernels", "1.0", "torch !=2.5.1,<2.7")),
        ["torch==2.6.0"]),
    "a requirement under an extra sets no bound": (
        run(TORCH, package("kernels", "1.0", "torch <2.5 cuda")), ["torch==2.6.0"]),
    "a bound on another framework sets none on this one": (
        run(TORCH, framework("cupy", "13.6.0", "12"), package("kernels", "1.0", "cupy >=13")),
        ["torch==2.6.0"]),
})  # fmt: skip
def test_choice_of_build(shop, group, wanted):
    assert installs(shop, group) == wanted


@cases(("facts", "fits"), {
    "its first Python": ({"python": "3.9"}, True),
    "the Python before": ({"python": "3.8"}, False),
    "its last Python": ({"python": "3.13"}, True),
    "the Python after": ({"python": "3.14"}, False),
    "its oldest glibc": ({"glibc": "2.17"}, True),
    "the glibc before": ({"glibc": "2.16"}, False),
})  # fmt: skip
def test_build_fits_up_to_its_very_limits(shop, facts, fits):
    assert (installs(shop, run(TORCH, **facts)) == ["torch==2.6.0"]) == fits


def test_frameworks_own_pins_do_not_hold_it_back(shop):
    """jax pins jaxlib, and the two change together."""
    jax = package("jax", "0.4.20", "jaxlib ==0.4.20")
    assert installs(shop, run(cpu("jaxlib", "0.4.20"), jax, python="3.9")) == [
        "jax[cuda12]==0.4.30"
    ]


@pytest.mark.parametrize("cuda", ["12.6", None])
def test_build_that_is_installed_is_not_offered_again(shop, cuda):
    """The default build of 2.7.1 is for CUDA 12.6, and may be the one whose CUDA is unknown."""
    (offered,) = installs(shop, no_code(framework("torch", "2.7.1", cuda)), "no-kernel-image")
    assert offered.startswith("torch==") and offered != "torch==2.7.1"


@pytest.mark.parametrize(
    ("cudnn", "release"), [("9.8.0", "2.8.0"), ("9.0.0", "2.6.0"), (None, "2.6.0")]
)
def test_build_does_not_pin_cudnn_below_the_wheel_that_another_framework_uses(shop, cudnn, release):
    """2.8.0 is the first with cuDNN 9.8 or newer. Only a wheel that JAX accepts counts."""
    jax = framework("jaxlib", "0.6.2", "12", f"{CUDNN} >=9.8 with-cuda", "numpy >=1")
    others = [jax, package("numpy", "2.0")] + [package(CUDNN, cudnn)] * bool(cudnn)
    group = run(TORCH, *others, python="3.9", driver="12.8")
    assert installs(shop, group) == [f"torch=={release}"]


def beside(name, cuda, cudnn, **fields):
    return framework(name, "1.0", cuda, cudnn=cudnn, is_used=False, **fields)


@cases(("other", "is_offered"), {
    "another cuDNN major rules the build out": (beside("jaxlib", "12", "8"), False),
    "a framework without cuDNN does not": (beside("cupy", "11", None), True),
    "nor one whose CUDA is unknown": (beside("jaxlib", None, "8"), True),
    "nor one that uses only the CPU": (beside("jaxlib", "12", "8", lacks_cuda_backend=True), True),
    "nor one that is too new for the driver": (beside("jaxlib", "13", "9"), True),
})  # fmt: skip
def test_switch_for_an_extension_keeps_other_frameworks_working(shop, other, is_offered):
    """The extension is met by the nearest older release, which has CUDA 12 and cuDNN 9."""
    kernels = package("kernels", "1.0", "torch >=2.4,<2.6")
    group = run(framework("torch", "2.7.0", "12.6"), kernels, other)
    assert (installs(shop, group, "version-conflict") == ["torch==2.5.1"]) == is_offered


@pytest.mark.parametrize(
    ("release", "wanted"), [("2.7.1", ["torch==2.7.1+cu118"]), ("2.8.0", None)]
)
def test_extension_for_another_cuda_gets_that_build_of_the_same_release(shop, release, wanted):
    """2.7.1 is the last with a build for CUDA 11; the extension may load in no other release."""
    installed = framework("torch", release, "12.6"), package("kernels", "1.0", "torch >=2")
    extension = file(f"{SITE}/kernels/ext.so", owners=[wheel("kernels")])
    group = missing("libcudart.so.11.0", requester=extension, group=host(*installed, driver="12.8"))
    offered = installs(shop, group, "version-conflict")
    assert (offered if names(offered) == ["torch"] else None) == wanted


@pytest.mark.parametrize(("specifier", "count"), [(">=2", 2), ("==2.11.0", 1)])
def test_default_index_is_offered_too_unless_that_breaks_an_extension(shop, specifier, count):
    """For CUDA 12, the default index has only earlier releases."""
    group = run(cpu("torch", "2.11.0"), package("kernels", "1.0", f"torch {specifier}"))
    assert len(fixes(shop, group, "cpu-only-build")) == count


def test_framework_that_the_tables_lack_gets_no_fix(shop):
    """A later cudatrace may have saved the snapshot."""
    group = run(cpu("novel", "1.0", title="Novel", manager="conda"))
    assert fixes(shop, group, "cpu-only-build") == []


@pytest.mark.parametrize(("bound", "wanted"), [(">=2.7.0,<2.8.0a0", ["torch==2.7.0"]), (">=2", [])])
def test_pips_torch_moves_to_what_condas_extension_is_built_for(shop, bound, wanted):
    owner = {"manager": "conda", "name": "flash-attn", "version": "2.8.3"}
    extension = file(f"{SITE}/flash_attn_2_cuda.so", owners=[owner])
    group = unbound("_ZN3c104goneEv", file(f"{SITE}/torch/lib/libc10.so"), requester=extension)
    group |= host(TORCH, conda("flash-attn", "2.8.3", f"pytorch {bound}"))
    first = fixes(shop, group, "stale-extension")[0]
    assert first.get("packages", {}).get("install", []) == wanted


# What is installed and removed with the build


def pinning(name, cuda):
    """A framework that pins a wheel, as PyTorch does."""
    return framework(name, "2.9.0", cuda, "nvidia-nccl-cu12 ==2.27.5", is_used=False)


@cases(("facts", "is_held"), {
    "it works here": ({"driver": "13.0"}, True),
    "it is too new for the driver": ({"driver": "12.6"}, False),
    "its CUDA has dropped the GPU": ({"driver": "13.0", "gpu": 70}, False),
})  # fmt: skip
def test_framework_that_pins_wheels_is_held_only_if_it_can_run(shop, facts, is_held):
    wanted = ["tensorflow==2.19.0"] + ["torch==2.9.0"] * is_held
    assert installs(shop, run(TENSORFLOW, pinning("torch", "13.0"), **facts)) == wanted


@cases(("first", "wanted"), {
    "TensorFlow's extra brings cuDNN": (
        TENSORFLOW, ["tensorflow[and-cuda]==2.19.0", f"{CUDNN}<9.11"]),
    "CuPy's does not": (cpu("cupy", "14.0.0"), ["cupy-cuda12x[ctk]==14.0.0"]),
})  # fmt: skip
def test_cudnn_is_kept_to_a_release_that_supports_pascal(shop, first, wanted):
    assert installs(shop, run(first, gpu=61)) == wanted


VISION = package("torchvision", "0.21.0", "torch ==2.6.0")


@cases(("others", "wanted"), {
    "a companion follows to the same index": ([VISION], ["torchvision==0.21.0+cu118"]),
    "even one from a URL": ([VISION | {"origin": "url"}], ["torchvision==0.21.0+cu118"]),
    "xformers has no tagged builds": (
        [package("xformers", "0.0.29.post3", "torch ==2.6.0")], ["xformers==0.0.29.post3"]),
    "conda's companion is not pip's to change": ([conda("torchvision", "0.21.0")], []),
})  # fmt: skip
def test_companions_of_a_build_for_another_cuda(shop, others, wanted):
    assert installs(shop, run(TORCH, *others, driver="11.8")) == ["torch==2.6.0+cu118", *wanted]


def test_companion_for_many_releases_of_torch_gets_no_tag(shop):
    group = run(cpu("torch", "2.11.0"), package("torchaudio", "2.11.0"))
    assert installs(shop, group) == ["torch==2.11.0+cu126", "torchaudio==2.11.0"]


@pytest.mark.parametrize(
    ("specifier", "also"), [("==2.5.1", ["torchvision==0.21.0"]), (">=2.5", [])]
)
def test_within_one_cuda_a_companion_changes_only_if_its_pin_requires(shop, specifier, also):
    vision = package("torchvision", "0.20.1", f"torch {specifier}")
    kernels = package("kernels", "1.0", "torch ==2.6.0")
    group = run(framework("torch", "2.5.1", "12.4"), vision, kernels)
    assert installs(shop, group, "version-conflict") == ["torch==2.6.0", *also]


def test_companions_of_torch_stay_when_another_framework_changes(shop):
    assert installs(shop, run(TENSORFLOW, VISION)) == ["tensorflow[and-cuda]==2.19.0"]


@cases(("others", "option"), {
    "torch and its companions": ([package("torchvision", "0.23.0")], "--index-url"),
    "an extension": ([package("kernels", "1.0", "torch ==2.8.0")], "--extra-index-url"),
    "a framework that is held": ([pinning("tensorflow", "11.8")], "--extra-index-url"),
    "a package that pins a companion": (
        [package("torchvision", "0.23.0"), package("server", "1.0", "torchvision ==0.23.0")],
        "--extra-index-url"),
})  # fmt: skip
def test_pytorchs_index_replaces_the_default_only_if_it_has_every_package(shop, others, option):
    group = run(cpu("torch", "2.8.0"), *others, driver="11.8")
    assert option in fix(shop, group)["command"].split()


NCCL_13 = package("nvidia-nccl-cu13", "2.28.9")


@cases(("installed", "is_removed"), {
    "the build's extra brings wheels": ([cpu("cupy", "14.0.0"), NCCL_13], True),
    "the build brings no wheels": ([cpu("cupy", "13.6.0"), NCCL_13], False),
    "only another package's extra asks for it": (
        [TORCH, package("server", "1.0", "nvidia-nccl-cu13 >=2 cuda"), NCCL_13], True),
    "conda installed it": ([TORCH, conda("pytorch", "2.6.0")], False),
    "it is JAX's plugin for the old CUDA": (
        [cpu("jaxlib", "0.7.2"), package("jax-cuda13-pjrt", "0.7.2")], True),
    "it is JAX's plugin for the new CUDA": (
        [cpu("jaxlib", "0.7.2"), package("jax-cuda12-pjrt", "0.7.2")], False),
})  # fmt: skip
def test_package_is_removed_only_if_it_would_clash(shop, installed, is_removed):
    assert (installed[-1]["name"] in removes(shop, run(*installed))) == is_removed


def test_same_release_for_another_cuda_is_removed_first(shop):
    """Or pip would say that the requirement is already satisfied."""
    change = fix(shop, no_code(framework("tensorflow", "2.19.0", "11.8")), "no-kernel-image")
    assert change["packages"]["install"] == ["tensorflow[and-cuda]==2.19.0"]
    assert change["packages"]["remove"] == ["tensorflow"]


@pytest.mark.parametrize(
    ("cuda", "wanted"), [("13.0", "cupy-cuda13x"), ("12.8", "nvidia-cublas-cu12")]
)
def test_missing_library_changes_the_build_only_if_torch_has_another_cuda(shop, cuda, wanted):
    installed = framework("cupy-cuda12x", "13.6.0", "12"), pinning("torch", cuda)
    requester = file(f"{SITE}/cupy/ext.so")
    group = missing("libcublas.so.12", requester=requester, group=host(*installed, driver="13.0"))
    assert names(installs(shop, group, "not-installed"))[0] == wanted


# A driver that is too old

TORCH_13 = framework("torch", "2.11.0", "13.0")


@cases(("other", "wanted"), {
    "also too new": (CUPY_13, ["torch", "cupy-cuda12x"]),
    "not in use": (framework("cupy-cuda13x", "14.0.0", "13", is_used=False), ["torch"]),
    "fits the driver": (framework("cupy-cuda12x", "14.0.0", "12"), ["torch"]),
})  # fmt: skip
def test_old_driver_changes_only_the_frameworks_that_failed_on_it(shop, other, wanted):
    assert names(installs(shop, old_driver(TORCH_13, other), "driver-too-old")) == wanted


def test_each_environment_gets_its_own_fix_for_an_old_driver(shop):
    report = report_on(shop, old_driver(TORCH_13), old_driver(CUPY_13, prefix="/other"))
    offered = [names(each["fixes"][0]["packages"]["install"]) for each in report["findings"]]
    assert sorted(offered) == [["cupy-cuda12x"], ["torch"]]


# conda


def offers(shop, group, code):
    """What each fix installs, and whether it is worded as an alternative."""
    found = [each for each in fixes(shop, group, code) if "packages" in each]
    return [(each["packages"]["install"], each["summary"].startswith("or ")) for each in found]


def test_conda_tries_the_same_release_of_a_cpu_build_first(shop):
    """The GPU would take CUDA 12, so the driver sets the bound."""
    group = run(cpu("torch", "2.5.1", manager="conda"), driver="11.8", gpu=70)
    assert offers(shop, group, "cpu-only-build") == [
        (["pytorch=2.5.*=*cuda*", "cuda-version>=9.0,<12"], False),
        (["pytorch=*=*cuda*", "cuda-version>=9.0,<12"], True),
    ]


def test_conda_chooses_the_release_where_the_cuda_build_does_not_fit(shop):
    group = old_driver(framework("torch", "2.11.0", "13.0", manager="conda"))
    wanted = ["pytorch=*=*cuda*", "cuda-version>=11.0,<13"]
    assert offers(shop, group, "driver-too-old") == [(wanted, False)]


def test_conda_needs_only_the_bound_for_a_framework_that_has_no_cpu_build(shop):
    group = run(cpu("cupy", "13.6.0", manager="conda"))
    assert offers(shop, group, "cpu-only-build") == [(["cuda-version>=11.0,<13"], False)]


def test_conda_takes_nothing_before_cuda_11_for_an_unknown_gpu(shop):
    group = run(cpu("cupy", "13.6.0", manager="conda"), gpu=None)
    assert installs(shop, group) == ["cuda-version>=11,<13"]


@pytest.mark.parametrize("driver", [None, "12.6"])
def test_conda_is_told_of_a_cuda_where_it_would_see_no_driver(shop, driver):
    advice = fix(shop, run(cpu("torch", "2.5.1", manager="conda"), driver=driver))
    assert advice["command"].startswith("conda" if driver else "env CONDA_OVERRIDE_CUDA=12 conda")
    assert ("it needs driver 525" in advice["summary"]) == (not driver)


@pytest.mark.parametrize("library", ["libcudart.so.12", "libc10_cuda.so"])
def test_pips_companion_is_replaced_with_condas_beside_condas_torch(shop, library):
    extension = file(f"{SITE}/torchvision/_C.so", owners=[wheel("torchvision", "0.20.1")])
    installed = cpu("torch", "2.5.1", manager="conda"), package("torchvision", "0.20.1")
    advice = fix(
        shop, missing(library, requester=extension, group=host(*installed)), "stale-extension"
    )
    assert "pip uninstall -y torchvision && conda install" in advice["command"]
    wanted = ["pytorch=2.5.*=*cuda*", "cuda-version>=11.0,<13", "torchvision"]
    assert advice["packages"]["install"] == wanted


@pytest.mark.parametrize("was_condas", [False, True])
def test_pin_on_condas_package_is_restored_by_conda(shop, was_condas):
    """Neither extra is known to be in use, and no default index has the tagged build."""
    pins = "jaxlib ==0.4.28+cuda12.cudnn89 cuda12-pip", "jaxlib ==0.4.28 cuda12"
    jaxlib = framework("jaxlib", "0.4.23", "12.0", manager="conda") | {"origin": "conda"}
    records = [conda("jaxlib", "0.4.23")]
    if was_condas:
        records += [conda("jax", "0.4.28") | {"replaced_by": "jax", "replaced_version": "0.4.23"}]
    facts = host(package("jax", "0.4.28", *pins), jaxlib, *records)["python"]
    group = failed_import("RuntimeError: jaxlib is version 0.4.23, too old", "jax", **facts)
    *first, last = (each["command"] for each in fixes(shop, group, "version-conflict"))
    assert last == "conda install -y -p /venv -c conda-forge jaxlib==0.4.28 cuda-version=12"
    assert [each.split()[-1] for each in first] == ["jax=0.4.23"] * was_condas


# What the advice says


@cases(("group", "words"), {
    "JAX is named as people install it": (run(cpu("jaxlib", "0.6.2")), "install jax 0.6.2 "),
    "the release stays": (run(TORCH), "the same release"),
    "the release changes": (run(TORCH, driver="12.8", gpu=120), "the newest build"),
})  # fmt: skip
def test_summary_says_what_is_installed(shop, group, words):
    assert words in fix(shop, group)["summary"]


@cases(("facts", "needs"), {
    "all was checked": ({}, ""),
    "the driver is unknown": ({"driver": None}, "driver 525.60.13 or newer"),
    "the GPU is unknown": ({"gpu": None}, "a GPU from sm_50 to sm_90"),
})  # fmt: skip
def test_summary_states_what_could_not_be_checked(shop, facts, needs):
    assert fix(shop, run(TORCH, **facts))["summary"].partition("; it needs ")[2] == needs


KEPLER = {"driver": "11.4", "gpu": 30}
UNKNOWN = {"driver": None, "gpu": None, "python": None}


@cases(("group", "situation"), {
    "driver, GPU and Python": (
        run(TORCH, **KEPLER), "a driver for CUDA 11.4, sm_30 and Python 3.11"),
    "x86-64 goes without saying": (
        run(TORCH, **UNKNOWN | {"gpu": 30}, kernel="6.1 x86_64"), "sm_30"),
    "another processor": (run(TORCH, **UNKNOWN, kernel="6.1 ppc64le"), "ppc64le"),
    "another framework": (
        run(TORCH, beside("cupy", "11", None), **UNKNOWN | {"gpu": 30}),
        "sm_30 and the other packages"),
    "nothing else is known": (run(TORCH, **UNKNOWN, glibc="2.12"), "the other packages"),
})  # fmt: skip
def test_advice_without_a_build_says_what_it_had_to_fit(shop, group, situation):
    assert f" fits {situation};" in fix(shop, group)["summary"]
