"""How much each kind of symptom matters by itself: the driver, device code, files and packages."""

from impacts import (
    DRIVER,
    FATAL,
    HARMLESS,
    MAYBE,
    MINOR,
    SURVIVED,
    impact_lines,
    impacts,
    only,
    traceback,
)
from snapshot_reports import cases
from snapshots import (
    SITE,
    SUCCEEDED,
    cu_init,
    file,
    missing,
    process,
    torch,
    using,
    variables,
    wheel,
)

CUBLAS = "libcublas.so.12"
GOOD_END = {"ending": SUCCEEDED, "run_ending": SUCCEEDED}
NO_RUN = {"ending": {}, "run_ending": {}}
CHECK = NO_RUN | {"snapshot": {"source": "files"}}
AUDIT = CHECK | {"is_audit": True}
MACHINE = NO_RUN | {"snapshot": {"source": "machine"}}
MIXED = [file(f"/a/{CUBLAS}", version="12.4.5"), file("/b/libcublasLt.so.12", version="12.1.3")]


@cases(
    ("group", "level"),
    {
        "the run succeeded": (using(*MIXED) | GOOD_END, SURVIVED),
        "nothing else explains the failure": (using(*MIXED), MAYBE),
        "a failed load does": (missing("libcufft.so.11") | {"libraries": MIXED}, SURVIVED),
    },
)
def test_wrong_library_that_loads(shop, group, level):
    assert impacts(shop, group)["mixed-family"] == level


def mismatched(calls_driver=False, **fields):
    """The process loaded a libcuda that differs from the kernel module. No cuInit was seen."""
    return (
        using(DRIVER | {"calls_driver": calls_driver}, machine={"module_version": "535"}) | fields
    )


UNWATCHED = variables(CUDATRACE_DRIVER_CALLS="0")
VERIFIED = [{"step": "driver", "status": "skipped"}]
REFUSAL = [{"status": 803, "call": "cuInit"}]


@cases(
    ("group", "level"),
    {
        "a failed run that never called it": (mismatched(), MINOR),
        "a failed run whose calls were not watched": (mismatched(variables=UNWATCHED), MAYBE),
        "a failed run that links to it": (mismatched(calls_driver=True), MAYBE),
        "a good run that links to it": (mismatched(calls_driver=True, **GOOD_END), MINOR),
        "a good run that is verified": (mismatched(verification=VERIFIED, **GOOD_END), SURVIVED),
        "a machine": (mismatched(**MACHINE), SURVIVED),
        "a machine that is verified": (mismatched(verification=VERIFIED, **MACHINE), MAYBE),
        "cuInit failed, and so did the run": (cu_init(803), FATAL),
        "cuInit failed in a good run": (cu_init(803) | GOOD_END, SURVIVED),
        "its log has a refusal, and the run failed": (mismatched(driver_errors=REFUSAL), FATAL),
        "its log has a refusal in a good run": (
            mismatched(driver_errors=REFUSAL, **GOOD_END),
            SURVIVED,
        ),
    },
)
def test_driver_that_differs_from_the_module(shop, group, level):
    assert impacts(shop, group) == {"kernel-module-mismatch": level}


def test_old_driver_that_started_is_not_surely_why_the_run_failed(shop):
    lookup = {"kind": "symbol", "outcome": "resolved", "name": "libcuda.so.1"}
    group = cu_init(0, DRIVER, before=[lookup | {"symbols": ["cuGetProcAddress@13000"]}])
    assert impacts(shop, group) == {"driver-too-old": MAYBE}


NO_CONTEXT = cu_init(0, driver_errors=[{"status": 46, "call": "cuDevicePrimaryCtxRetain"}])


@cases(
    ("group", "level", "reason"),
    {
        "the run failed next": (NO_CONTEXT, FATAL, "follows from it"),
        "the run succeeded": (NO_CONTEXT | GOOD_END, SURVIVED, "went on after this call"),
    },
)
def test_failed_driver_call(shop, group, level, reason):
    [(found_level, found_reason)] = impact_lines(shop, group).values()
    assert found_level == level and reason in found_reason


@cases(("kind", "level"), {"of a machine": (MACHINE, MAYBE), "of a good run": (GOOD_END, SURVIVED)})
def test_failed_verification(shop, kind, level):
    step = {"step": "kernel", "status": "failed", "gpu": 1, "error": 209}
    assert list(impacts(shop, using(verification=[step]) | kind).values()) == [level]


H100 = {"release": "12.4", "gpus": [{"name": "H100", "capability": 90}]}


def built_for(target, path="/app/ext.so"):
    return file(path, device_code=[target])


@cases(
    ("fields", "level"),
    {
        "without the driver's log": ({}, MAYBE),
        "the driver's log has no failed launch": ({"hears_driver": True}, SURVIVED),
    },
)
def test_file_without_code_for_the_gpu_in_a_failed_run(shop, fields, level):
    group = using(built_for("sm_80"), driver=H100, **fields)
    assert impacts(shop, group) == {"no-kernel-image": level}


def test_programs_error_outweighs_a_silent_driver_log(shop):
    error = "RuntimeError: CUDA error: no kernel image is available for execution on the device"
    group = using(built_for("sm_80"), driver=H100, hears_driver=True, output=traceback(error))
    assert impacts(shop, group) == {"no-kernel-image": FATAL}


def test_known_error_is_a_better_reason_to_clear_a_file_than_the_driver_log(shop):
    error = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
    group = using(built_for("sm_80"), driver=H100, hears_driver=True, output=traceback(error))
    level, reason = impact_lines(shop, group)["no-kernel-image"]
    assert level == SURVIVED and "something else" in reason


def test_driver_log_does_not_clear_an_old_ptxas(shop):
    """ptxas fails before anything is launched."""
    group = using(tools=[file("/bin/ptxas", version="11.7")], driver=H100, hears_driver=True)
    assert list(impacts(shop, group).values()) == [MAYBE]


def planned(*libraries, opens=None):
    """`check` for an H100 that is not there; with `opens`, of an environment that has that file."""
    group = using(*libraries, machine={"has_assumed_driver": True}) | CHECK
    if opens:
        group["requests"].append({"kind": "dlopen", "outcome": "resolved", "name": opens})
        group |= AUDIT | {"python": {"kind": "venv"}}
    return group


NVIDIA_PLUGIN, OWN_MODULE = f"{SITE}/nvidia/lib/plugin.so", f"{SITE}/mine/ops.so"


@cases(
    ("group", "level"),
    {
        "the program's only file": (planned(built_for("sm_80")), MAYBE),
        "another of its files has code": (
            planned(built_for("sm_80"), built_for("sm_90", "/app/new.so")),
            SURVIVED,
        ),
        "only CUDA's library has code": (
            planned(built_for("sm_80"), built_for("sm_90", "/lib/libcurand.so.10")),
            MAYBE,
        ),
        "CUDA's library may never be called": (
            planned(built_for("sm_80", "/lib/libcurand.so.10")),
            SURVIVED,
        ),
        "a package's module": (planned(built_for("sm_80", OWN_MODULE), opens=OWN_MODULE), MAYBE),
        "an environment of NVIDIA's wheels alone": (
            planned(built_for("sm_80", NVIDIA_PLUGIN), opens=NVIDIA_PLUGIN),
            SURVIVED,
        ),
    },
)
def test_file_without_code_for_an_assumed_gpu(shop, group, level):
    assert impacts(shop, group, assumed_gpus=H100["gpus"]) == {"no-kernel-image": level}


def packaged(state, size=0, listed_size=900):
    owner = wheel("nvidia-cublas-cu12", listed_size=listed_size)
    return file(f"{SITE}/nvidia/{CUBLAS}", state=state, size=size, owners=[owner])


GONE, CUT_SHORT, STRIPPED = packaged("missing"), packaged("truncated", 10), packaged("ok", 800)
OTHER_COPY, OTHER_LIBRARY = file(f"/lib/{CUBLAS}"), file("/lib/libcufft.so.11")


@cases(
    ("group", "level"),
    {
        "gone, and another copy loaded": (using(OTHER_COPY, packaged=[GONE]), SURVIVED),
        "gone, and not needed": (using(OTHER_LIBRARY, packaged=[GONE]), HARMLESS),
        "gone since it was loaded": (using(GONE), HARMLESS),
        "cut short, and not needed": (using(OTHER_COPY, packaged=[CUT_SHORT]), HARMLESS),
        "stripped": (using(STRIPPED), MINOR),
        "stripped, beside another copy": (using(STRIPPED, OTHER_COPY), MINOR),
        "stripped, in an audit": (using(packaged=[STRIPPED]) | AUDIT, MINOR),
        "cut short, in an audit": (using(packaged=[CUT_SHORT]) | AUDIT, MAYBE),
        "gone with no listed size, in an audit": (
            using(packaged=[packaged("missing", listed_size=0)]) | AUDIT,
            MAYBE,
        ),
        "another copy is no excuse in an audit": (
            using(OTHER_COPY, packaged=[GONE]) | AUDIT,
            MAYBE,
        ),
        "a bundle that names no package": (
            using(packaged=[GONE | {"owners": []}]) | AUDIT,
            HARMLESS,
        ),
    },
)
def test_file_that_differs_from_its_package(shop, group, level):
    assert impacts(shop, group | GOOD_END) == only("package-damaged", level)


def test_file_of_no_package_is_not_damaged_even_if_the_error_names_it(shop):
    group = using(packaged=[file("/bin/ptxas", state="missing")], output="fatal: ptxas crashed\n")
    assert "package-damaged" not in impacts(shop, group)


def test_file_that_two_packages_install_is_a_warning(shop):
    owners = [wheel("opencv-python", listed_hash="a"), wheel("opencv-headless", listed_hash="b")]
    group = using(packaged=[file(f"{SITE}/cv2/cv2.so", owners=owners)]) | AUDIT
    assert impacts(shop, group) == {"package-collision": SURVIVED}


def cpu_torch(*others, **machine):
    python = torch(lacks_cuda_backend=True)
    python["frameworks"] += others
    return using(python=python, machine=machine) | GOOD_END


JAX = {"title": "JAX", "package": "jaxlib", "version": "0.4.30", "cuda": "12"}


@cases(
    ("group", "level"),
    {
        "no GPU": (cpu_torch(), MINOR),
        "a driver is assumed": (cpu_torch(has_assumed_driver=True), SURVIVED),
        "the run used a framework that has CUDA": (
            cpu_torch(JAX | {"is_used": True}, gpu_models=["H100"]),
            MINOR,
        ),
        "that framework is only installed": (cpu_torch(JAX, gpu_models=["H100"]), SURVIVED),
    },
)
def test_cpu_only_build(shop, group, level):
    assert impacts(shop, group) == {"cpu-only-build": level}


@cases(
    ("path", "level"),
    {
        "CUDA's": ("/lib/libcudart.so.12", SURVIVED),
        "a framework's": (f"{SITE}/torch/lib/libc10.so", SURVIVED),
        "any other": ("/lib/libz.so.1", MINOR),
    },
)
def test_file_that_was_replaced_under_a_running_process(shop, path, level):
    group = using(file(path, has_changed=True), ending={"kind": "running"})
    assert list(impacts(shop, group, source="machine", pid=7).values()) == [level]


def test_executable_stack_that_dlopen_will_refuse_is_an_error(shop):
    plugin = file("/app/plugin.so", has_executable_stack=True, load=1)
    opened = {"kind": "dlopen", "outcome": "resolved", "name": plugin["path"]}
    group = process(opened, libraries=[plugin], machine={"glibc": "2.41"}) | CHECK
    assert impacts(shop, group) == {"executable-stack": MAYBE}


def requiring(requirement, version, by="torch", **fields):
    """PyTorch is in use. The package `by` has the requirement, and that version is installed."""
    name, specifier = requirement.split()
    needs = [{"name": name, "specifier": specifier}]
    installed = [
        {"name": by, "version": "2.6.0", "requirements": needs, "has_libraries": True},
        {"name": name, "version": version},
    ]
    return using(python=torch() | {"distributions": installed}) | fields


CUDNN, NCCL = "nvidia-cudnn-cu12 ==9.5.1.17", "nvidia-nccl-cu12 ==2.21.5"


@cases(
    ("by", "requirement", "version", "level"),
    {
        "an older minor of cuDNN": ("torch", CUDNN, "9.1.0.70", MAYBE),
        "an older patch of cuDNN": ("torch", CUDNN, "9.5.0.50", SURVIVED),
        "a newer major of cuDNN": ("torch", CUDNN, "10.0.0.1", MAYBE),
        "a newer minor of cuDNN": ("torch", CUDNN, "9.8.0.87", MINOR),
        "a cuDNN above a ceiling": ("torch", "nvidia-cudnn-cu12 <9.5", "9.8.0.87", SURVIVED),
        "a newer minor of NCCL": ("torch", NCCL, "2.27.3", MINOR),
        "a newer major of NCCL": ("torch", NCCL, "3.0.1", SURVIVED),
        "an older wheel with no library": ("torch", "cuda-toolkit ==12.8.1", "12.6.0", SURVIVED),
        "an extension pins another minor": ("torchvision", "torch ==2.5.1", "2.6.0", MAYBE),
        "an extension pins another patch": ("torchvision", "torch ==2.5.1", "2.5.0", SURVIVED),
        "an extension pins another suffix": ("torchvision", "torch ==2.5.1", "2.5.1rc1", MINOR),
        "an extension only sets a floor": ("torchvision", "torch >=2.7", "2.6.0", SURVIVED),
        "a framework pins another patch of itself": ("jax", "jaxlib ==0.4.30", "0.4.31", MAYBE),
        "a framework pins another Triton": ("torch", "triton ==3.2.0", "3.1.0", SURVIVED),
    },
)
def test_unmet_requirement_in_an_audit(shop, by, requirement, version, level):
    group = requiring(requirement, version, by, **AUDIT)
    assert impacts(shop, group) == {"version-conflict": level}


TRITON = file(f"{SITE}/triton/_C/libtriton.so", owners=[wheel("triton")])
OPENS_A_FILE = process({"kind": "dlopen", "outcome": "resolved", "name": OWN_MODULE})["requests"]


@cases(
    ("group", "level"),
    {
        "a grave one in a failed run": (requiring(CUDNN, "9.1.0.70"), MAYBE),
        "a grave one in a good run": (requiring(CUDNN, "9.1.0.70", **GOOD_END), SURVIVED),
        "a mild one in a failed run": (requiring(CUDNN, "9.8.0.87"), MINOR),
        "on a package that was used": (
            requiring("triton ==3.2.0", "3.1.0", libraries=[TRITON]),
            SURVIVED,
        ),
        "on a package that was not": (requiring("triton ==3.2.0", "3.1.0"), HARMLESS),
        "the audit of one package leaves it to that of the environment": (
            requiring(CUDNN, "9.1.0.70", requests=OPENS_A_FILE, **AUDIT),
            HARMLESS,
        ),
    },
)
def test_unmet_requirement_counts_as_far_as_it_was_used(shop, group, level):
    assert impacts(shop, group) == only("version-conflict", level)
