"""When a package's files or requirements are to blame, on snapshots as plain data."""

import pytest

from snapshot_reports import cases, found, report_on
from snapshots import (
    SITE,
    SUCCEEDED,
    distribution,
    failed_load,
    file,
    good,
    missing,
    process,
    torch,
    unbound,
    using,
    wheel,
)

AUDIT = {"is_audit": True, "ending": {}, "snapshot": {"source": "files"}}


def owned(path, *packages, **fields):
    return file(f"{SITE}/{path}", owners=[wheel(name) for name in packages], **fields)


def stripped(path):
    return file(f"{SITE}/{path}", size=10, owners=[wheel("some-wheel", listed_size=900)])


NCCL = "nvidia/libnccl.so.2"


@cases(
    "group, wanted",
    {
        "two packages list one file": (
            process(packaged=[owned(NCCL, "nccl-cu12", "nccl-cu13")], **AUDIT),
            ["warning package-collision"],
        ),
        "a listed file is gone": (
            process(packaged=[owned(NCCL, "nccl-cu12", state="missing")], **AUDIT),
            ["error package-damaged"],
        ),
        "a file that is gone damages no package if none lists it": (
            process(packaged=[file("/bin/nvcc", state="missing")], output="fatal: nvcc failed\n"),
            [],
        ),
        "a loaded CUDA library has another size": (using(stripped(NCCL)), ["note package-damaged"]),
        "a framework's loaded file has another size": (
            using(stripped("torch/lib/libc10.so")),
            ["note package-damaged"],
        ),
        "the size of any other file does not matter": (using(stripped("numpy/libblas.so")), []),
        "an audit goes by the packages' lists, not by what loads": (
            using(stripped(NCCL), **AUDIT),
            [],
        ),
    },
)
def test_file_that_differs_from_its_packages_record(shop, group, wanted):
    assert found(shop, group) == wanted


def package(name, version, *requirements):
    return distribution(name, version, *requirements, has_libraries=True)


TORCH = package("torch", "2.6.0")
TORCH_12 = torch(cuda="12.4")["frameworks"][0]
TENSORFLOW = {"title": "TensorFlow", "package": "tensorflow", "version": "2.16.1", "cuda": "12.3"}
JAX = {"title": "JAX", "package": "jaxlib", "version": "0.5.0", "cuda": "12.3"}


def environment(*packages, frameworks=(TORCH_12,)):
    return {"python": torch() | {"frameworks": frameworks, "distributions": packages}}


def load_by(user, *others, frameworks=(TORCH_12,)):
    """The fields of a fault in a file of the package `user`."""
    requester = owned(f"{user['name']}/_C.so", user["name"])
    return {"requester": requester, "group": environment(user, *others, frameworks=frameworks)}


def cause_of_load(shop, group):
    """A broken requirement that does not account for the load may have a later finding."""
    finding = report_on(shop, group).first
    assert finding["needed_by"] == group["faults"][0]["requester"]["path"]
    return finding["code"]


CONFLICT = "version-conflict"
CUDART_11, C10_SYMBOL = "libcudart.so.11.0", "_ZN3c104warnEi"
COPY_11 = good(f"/opt/{CUDART_11}")
FOR_OLD_TORCH = load_by(package("ext", "1.0", "torch ==2.5.1"), TORCH)
EXTENSION = package("ext", "1.0", "torch >=2")
FOR_ANY_TORCH = load_by(EXTENSION, TORCH)
NO_FILE = "cannot open shared object file: No such file or directory"


@cases(
    "group, wanted",
    {
        "another release explains a missing library of the framework's": (
            missing("libtorch_cuda_cu.so", **FOR_OLD_TORCH),
            CONFLICT,
        ),
        "another release explains a missing symbol of the framework's": (
            unbound(C10_SYMBOL, None, **FOR_OLD_TORCH),
            CONFLICT,
        ),
        "another release does not explain an unrelated library": (
            missing("libz.so.1", **FOR_OLD_TORCH),
            "not-installed",
        ),
        "another release does not explain a missing driver": (
            missing("libcuda.so.1", **FOR_OLD_TORCH),
            "no-driver",
        ),
        "a release that differs only in a suffix explains nothing": (
            unbound(
                C10_SYMBOL,
                None,
                **load_by(package("ext", "1.0", "torch ==2.6.0"), package("torch", "2.6.0.post1")),
            ),
            "stale-extension",
        ),
        "a library of another CUDA shows a build for that CUDA": (
            missing(CUDART_11, **FOR_ANY_TORCH),
            CONFLICT,
        ),
        "a library of the framework's CUDA does not": (
            missing("libcudart.so.12", **FOR_ANY_TORCH),
            "not-installed",
        ),
        "nor does a library of another CUDA that was found": (
            unbound("cudaNew", file(f"/lib/{CUDART_11}"), **FOR_ANY_TORCH),
            "library-too-old",
        ),
        "nor does one that only the loader's message shows": (
            failed_load(
                "refused",
                CUDART_11,
                {"name": CUDART_11, "error": f"{CUDART_11}: {NO_FILE}"},
                is_direct=True,
                **FOR_ANY_TORCH,
            ),
            "unexplained",
        ),
        "a framework of unknown CUDA conflicts with none": (
            missing(CUDART_11, **load_by(EXTENSION, TORCH, frameworks=torch()["frameworks"])),
            "not-installed",
        ),
        "nor does a package that is not known as a framework": (
            missing(CUDART_11, **load_by(EXTENSION, TORCH, frameworks=[])),
            "not-installed",
        ),
        "an optional framework may be for another CUDA": (
            missing(CUDART_11, **load_by(package("ext", "1.0", "torch >=2 cuda"), TORCH)),
            "not-installed",
        ),
        "a second framework may be for another CUDA": (
            missing(
                CUDART_11,
                **load_by(
                    package("tensorflow", "2.14.0", "torch >=2"),
                    TORCH,
                    frameworks=[TORCH_12, TENSORFLOW | {"cuda": "11.8"}],
                ),
            ),
            "not-installed",
        ),
        "an extension can use a copy of its own CUDA": (
            missing(CUDART_11, COPY_11, **FOR_ANY_TORCH),
            "not-on-path",
        ),
        "a companion cannot, since it checks the framework's CUDA": (
            missing(
                CUDART_11, COPY_11, **load_by(package("torchvision", "0.21.0", "torch >=2"), TORCH)
            ),
            CONFLICT,
        ),
        "a framework's own plug-in is no extension": (
            missing(
                "libcudart.so.12",
                **load_by(
                    package("jax-cuda12-plugin", "0.4.30", "jaxlib ==0.4.30"),
                    package("jaxlib", "0.5.0"),
                    frameworks=[JAX],
                ),
            ),
            "not-installed",
        ),
    },
)
def test_extension_and_its_framework(shop, group, wanted):
    assert cause_of_load(shop, group) == wanted


CUDNN = "nvidia-cudnn-cu12"
CUDNN_8, CUDNN_9 = package(CUDNN, "8.9.7.29"), package(CUDNN, "9.1.0.70")
PINS_8, PINS_9 = f"{CUDNN} ==8.9.7.29", f"{CUDNN} ==9.1.0.70"
WANTS_8 = load_by(package("ext", "1.0", "torch >=2", PINS_8), TORCH, CUDNN_9)


def tensorflow_beside(pins, installed, *copies):
    """A TensorFlow that declares no cuDNN lacks cuDNN 8, beside a PyTorch with these pins."""
    packages = package("tensorflow", "2.16.1"), package("torch", "2.6.0", *pins), installed
    frameworks = [TORCH_12 | {"is_used": False}, TENSORFLOW]
    return missing("libcudnn.so.8", *copies, **load_by(*packages, frameworks=frameworks))


@cases(
    "group, wanted",
    {
        "a broken pin explains its library": (missing("libcudnn.so.8", **WANTS_8), CONFLICT),
        "but not another of CUDA's": (missing("libcublas.so.12", **WANTS_8), "not-installed"),
        "and not one that is not CUDA's": (missing("libz.so.1", **WANTS_8), "not-installed"),
        "a broken pin of no library explains none": (
            missing(
                "libcudnn.so.8",
                **load_by(package("ext", "1.0", "numpy <2"), package("numpy", "2.1")),
            ),
            "not-installed",
        ),
        "another package's broken pin explains nothing": (
            missing(
                "libcudnn.so.8",
                **load_by(package("ext", "1.0"), package("other", "1.0", PINS_8), CUDNN_9),
            ),
            "not-installed",
        ),
        "another framework's pin keeps the wheel out": (
            tensorflow_beside([PINS_9], CUDNN_9),
            CONFLICT,
        ),
        "a wheel that nothing pins can be replaced": (
            tensorflow_beside([f"{CUDNN} >=8"], CUDNN_9),
            "not-installed",
        ),
        "a wheel that is installed was not kept out": (
            tensorflow_beside([PINS_9], CUDNN_8),
            "not-installed",
        ),
        "a copy elsewhere makes the wheel needless": (
            tensorflow_beside([PINS_9], CUDNN_9, good("/opt/libcudnn.so.8")),
            "not-on-path",
        ),
    },
)
def test_library_that_is_missing_beside_a_pin(shop, group, wanted):
    assert cause_of_load(shop, group) == wanted


SPARSE, LINKER = "nvidia-cusparse-cu12", "nvidia-nvjitlink-cu12"
WHEELS_LINKER = owned("nvidia/libnvJitLink.so.12", LINKER)


def sparse_lacks_symbol(*pins, user=SPARSE, provider=WHEELS_LINKER):
    """cuSPARSE 12.3 needs more than nvJitLink 12.3 has, beside a package with these pins."""
    others = package(LINKER, "12.3"), package("server", "1.0", *pins), CUDNN_9
    return unbound("__nvJitLinkComplete_12_4", provider, **load_by(package(user, "12.3"), *others))


TOO_OLD = "library-too-old"


@cases(
    "group, wanted",
    {
        "its wheel is older than a pin": (sparse_lacks_symbol(f"{LINKER} ==12.4"), CONFLICT),
        "its wheel is newer than a pin": (sparse_lacks_symbol(f"{LINKER} ==12.1"), TOO_OLD),
        "another wheel is older than a pin": (sparse_lacks_symbol(f"{CUDNN} ==9.5"), TOO_OLD),
        "its user is newer than a pin": (sparse_lacks_symbol(f"{SPARSE} ==12.1"), CONFLICT),
        "its user is older than a pin": (sparse_lacks_symbol(f"{SPARSE} ==12.5"), TOO_OLD),
        "its user meets a pin": (sparse_lacks_symbol(f"{SPARSE} ==12.3"), TOO_OLD),
        "another wheel is newer than a pin": (sparse_lacks_symbol(PINS_8), TOO_OLD),
        "its user is newer, and is not NVIDIA's": (
            sparse_lacks_symbol("ext ==12.1", user="ext"),
            TOO_OLD,
        ),
        "its user is newer, and it is from no wheel": (
            sparse_lacks_symbol(f"{SPARSE} ==12.1", provider=file("/lib/libnvJitLink.so.12")),
            TOO_OLD,
        ),
    },
)
def test_library_that_lacks_a_symbol_beside_a_pin(shop, group, wanted):
    assert cause_of_load(shop, group) == wanted


@pytest.mark.parametrize(
    ("owner", "severity"), [("nvidia-cuda-cupti-cu12", "error"), ("triton", "warning")]
)
def test_loaded_library_is_too_old_only_by_a_pin_of_its_own_wheel(shop, owner, severity):
    """Triton brings a CUPTI, whose version is not Triton's."""
    packages = environment(package("torch", "2.6.0", f"{owner} >=12.4"), package(owner, "12.1"))
    group = using(owned("lib/libcupti.so.12", owner), **packages)
    assert found(shop, group) == [f"{severity} {CONFLICT}"]


@pytest.mark.parametrize(
    ("requirement", "wanted"), [("torch ==2.5.1", [CONFLICT]), (f"{CUDNN} >=9.5", [])]
)
def test_requirement_under_an_extra_counts_only_for_a_framework(shop, requirement, wanted):
    packages = environment(package("ext", "1.0", f"{requirement} cuda"), TORCH, CUDNN_9)
    assert report_on(shop, process(**packages, **AUDIT)).codes == wanted


def test_broken_pin_of_a_wheel_names_its_library(shop):
    packages = environment(package("torch", "2.6.0", PINS_9), CUDNN_8)
    finding = report_on(shop, process(ending=SUCCEEDED, **packages)).first
    assert (finding["code"], finding["library"]) == (CONFLICT, "libcudnn.so")
