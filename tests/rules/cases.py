"""For each rule, by the name of its `matches` function: processes that it must fire on, and near misses."""

from snapshots import (
    SITE,
    SUCCEEDED,
    cu_init,
    distribution,
    failed_import,
    failed_load,
    file,
    good,
    missing,
    process,
    refused,
    torch,
    unbound,
    using,
    variables,
    wheel,
)

CASES = {}


def rule(name, *, fires, spares):
    CASES[name] = {"fires": fires, "spares": spares}


CUBLAS = "libcublas.so.12"
DRIVER = file("/usr/lib/libcuda.so.1", version="550.54", driver_release="12.4")
MODULE = {"module_version": "550.54"}

# missing_driver.c and not_installed.c

rule(
    "lacks_driver",
    fires=[missing("libcuda.so.1"), missing("libnvidia-ml.so.1")],
    spares=[missing(CUBLAS), missing("libnvidia-ml.so.1", group={"libraries": [DRIVER]})],
)
rule(
    "lacks_driver_part",
    fires=[missing("libnvidia-nvvm.so.4", group={"libraries": [DRIVER]})],
    spares=[missing("libnvidia-nvvm.so.4"), missing(CUBLAS, group={"libraries": [DRIVER]})],
)


def start_without(part, status):
    """libcuda fails to open that library, and cuInit then gives this status."""
    request = {"kind": "dlopen", "outcome": "failed", "name": part, "by": DRIVER["path"]}
    fault = {"kind": "not-found", "name": part, "load": 1, "requester": DRIVER, "is_direct": True}
    return cu_init(status, DRIVER, before=[request], faults=[fault])


rule(
    "failed_without_part",
    fires=[start_without("libnvdxgdmal.so.1", 500)],
    spares=[start_without("libnvdxgdmal.so.1", 100), start_without("libnuma.so.1", 500)],
)
rule("lacks_ptx_compiler", fires=[cu_init(221)], spares=[cu_init(222)])
rule(
    "has_other_version",
    fires=[missing(CUBLAS, file("/opt/libcublas.so.11"))],
    spares=[missing(CUBLAS), missing(CUBLAS, file("/opt/stubs/libcublas.so.11", is_stub=True))],
)
rule(
    "is_absent",
    fires=[missing(CUBLAS), missing("libzz.so.1")],
    spares=[missing("libzz.so.1", group={"ending": {"kind": "exit"}})],
)

# not_on_path.c


def nearly(reason, **fields):
    return missing(CUBLAS, good(f"/opt/{CUBLAS}", near_miss=reason, entry=1), **fields)


rule(
    "is_secure_execution",
    fires=[nearly("secure", group={"is_secure": True})],
    spares=[missing(CUBLAS, good(f"/opt/{CUBLAS}"), group={"is_secure": True})],
)
rule(
    "is_set_too_late",
    fires=[nearly("late", request={"setting": "/opt"})],
    spares=[missing(CUBLAS, good(f"/opt/{CUBLAS}"), request={"setting": "/srv"})],
)
TILDE = {"variables": variables(LD_LIBRARY_PATH="~/opt")}
rule(
    "is_malformed",
    fires=[nearly("malformed", group=TILDE)],
    spares=[missing(CUBLAS, good(f"/opt/{CUBLAS}"), group=TILDE), nearly("malformed")],
)
rule(
    "has_stale_cache",
    fires=[missing(CUBLAS, good(f"/opt/{CUBLAS}", is_configured=True))],
    spares=[missing(CUBLAS, good(f"/opt/{CUBLAS}"))],
)
rule(
    "lacks_link",
    fires=[missing("libcublas.so", good(f"/lib/{CUBLAS}", rule="default"))],
    spares=[missing("libcublas.so", good(f"/opt/{CUBLAS}"), good("/opt/libcublas.so"))],
)
rule(
    "is_off_path",
    fires=[missing(CUBLAS, good(f"/opt/{CUBLAS}"))],
    spares=[
        missing(CUBLAS, file(f"/opt/{CUBLAS}", state="empty")),
        missing("libcuda.so.1", good("/usr/local/cuda/compat/libcuda.so.1")),
    ],
)

# unloadable_file.c


def blocked(state, *copies, **fields):
    return missing(CUBLAS, *copies, found=file(f"/lib/{CUBLAS}", state=state, **fields))


rule(
    "is_damaged",
    fires=[
        failed_load("bad-file", CUBLAS, found=file(f"/lib/{CUBLAS}", state="empty")),
        blocked("link-loop"),
    ],
    spares=[blocked("dangling-link")],
)
rule(
    "is_for_other_architecture",
    fires=[blocked("wrong-class", detail="32-bit"), blocked("wrong-machine", detail="Arm")],
    spares=[blocked("denied")],
)
rule(
    "is_denied",
    fires=[blocked("denied", closed_path=f"/lib/{CUBLAS}"), blocked("denied", closed_path="/lib")],
    spares=[blocked("denied", good(f"/opt/{CUBLAS}"), closed_path="/lib")],
)
UNMAPPED = "failed to map segment from shared object"
NO_TLS = "cannot allocate memory in static TLS block"
NO_STACK = "cannot enable executable stack as shared object requires"
rule(
    "is_mounted_noexec",
    fires=[refused(UNMAPPED, {"is_on_noexec_mount": True})],
    spares=[refused(UNMAPPED), refused(NO_TLS, {"is_on_noexec_mount": True})],
)
rule(
    "hit_address_limit",
    fires=[refused(UNMAPPED, group={"address_limit": 1 << 30})],
    spares=[refused(UNMAPPED), refused(NO_TLS, group={"address_limit": 1 << 30})],
)
rule(
    "needs_executable_stack",
    fires=[refused(NO_STACK)],
    spares=[refused(NO_TLS, {"has_executable_stack": True})],
)
rule(
    "lacks_static_tls",
    fires=[refused(NO_TLS)],
    spares=[refused(NO_STACK, {"uses_static_tls": True})],
)
NO_FILE = "cannot open shared object file: No such file or directory"
WRAPPED = {"libraries": [file("/lib/libspy.so", rule="preload", wraps_dlopen=True)]}
rule(
    "is_hidden_by_dlopen_wrapper",
    fires=[refused(NO_FILE, {"rule": "runpath"}, is_direct=True, group=WRAPPED)],
    spares=[
        refused(NO_FILE, {"rule": "runpath"}, is_direct=True),
        refused(NO_FILE, {"rule": "cache"}, is_direct=True, group=WRAPPED),
    ],
)

# undefined_symbol.c

OLD_CUBLAS = file(f"/old/{CUBLAS}", rule="ld_library_path", entry=1)
C10 = file(f"{SITE}/torch/lib/libc10.so")
OLD_STRING, NEW_STRING = (
    "_ZN3c104warnERKSs",
    "_ZN3c104warnERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE",
)


def lacking_version(path, version):
    return failed_load("no-version", file(path)["name"], version=version, found=file(path))


rule(
    "needs_newer_glibc",
    fires=[lacking_version("/lib/libc.so.6", "GLIBC_2.38")],
    spares=[lacking_version("/lib/libstdc++.so.6", "GLIBCXX_3.4.30")],
)
rule(
    "is_underlinked",
    fires=[unbound("cuCtxPushCurrent_v2", DRIVER, provider_is_out_of_scope=True)],
    spares=[unbound("cuCtxPushCurrent_v2", DRIVER)],
)
rule(
    "has_other_abi",
    fires=[unbound(OLD_STRING, C10, nearest=NEW_STRING)],
    spares=[unbound(OLD_STRING, C10, nearest="_ZN3c104warnEi")],
)
rule(
    "is_stale_extension",
    fires=[unbound("_ZN3c104warnEi", C10), unbound("_ZN3c104warnEi", None)],
    spares=[unbound("_ZN3c104warnEi", C10, good("/opt/libc10.so")), unbound("_Z4warni", None)],
)
rule(
    "wants_other_framework_build",
    fires=[missing("libtorch_cuda_cu.so", group={"python": torch()})],
    spares=[missing("libtorch_cuda_cu.so"), missing(CUBLAS, group={"python": torch()})],
)


def vision_beside_torch_from(manager):
    extension = file(f"{SITE}/torchvision/_C.so", owners=[wheel("torchvision", "0.21.0")])
    vision = distribution(
        "torchvision", "0.21.0", root=SITE, origin="index", modules=["torchvision"]
    )
    python = torch(manager=manager) | {"distributions": [vision]}
    return missing("libc10_cuda.so", requester=extension, group={"python": python})


rule(
    "is_companion_wheel",
    fires=[vision_beside_torch_from("conda")],
    spares=[vision_beside_torch_from("pip")],
)
rule(
    "has_old_provider",
    fires=[unbound("cublasNew", OLD_CUBLAS)],
    spares=[unbound("mystery", None)],
)

# wrong_copy.c and mixed_releases.c

rule(
    "is_renamed",
    fires=[using(file(f"/lib/{CUBLAS}", soname="libcublas.so.11"))],
    spares=[using(file("/lib/libcudart.so.11", soname="libcudart.so.11.0"))],
)
OWN_CUBLAS = good(f"/own/{CUBLAS}", rule="runpath")
rule(
    "is_shadowed",
    fires=[
        unbound("cublasNew", OLD_CUBLAS, OWN_CUBLAS),
        unbound("cublasNew", OLD_CUBLAS, OWN_CUBLAS, requester=file("/a/libcublasLt.so.12")),
    ],
    spares=[unbound("cublasNew", OLD_CUBLAS, good(f"/far/{CUBLAS}"))],
)
FIRST_CUBLAS = file(f"/other/{CUBLAS}", rule="runpath", needed_by="/other/first.so")
rule(
    "is_soname_taken",
    fires=[unbound("cublasNew", FIRST_CUBLAS, OWN_CUBLAS, provider_was_reused=True)],
    spares=[
        unbound("cublasNew", FIRST_CUBLAS, OWN_CUBLAS),
        unbound("cublasNew", OLD_CUBLAS, OWN_CUBLAS, provider_was_reused=True),
    ],
)


def cudnn_over(own, rule="ld_library_path", **fields):
    """ext.so, which is for CUDA 12, gets one cuDNN while its RUNPATH has another."""
    rivals = [file("/own/libcudnn.so.9", rule="runpath", **own)]
    winner = file("/x/libcudnn.so.9", rule=rule, needed_by="/app/ext.so", rivals=rivals, **fields)
    return using(file("/app/ext.so", needs=["libcudart.so.12"]), winner)


FOR_12 = {"needs": [CUBLAS]}
rule(
    "hides_intended_copy",
    fires=[
        cudnn_over(FOR_12, needs=["libcublas.so.13"]),
        cudnn_over({"version": "9.10.2"}, version="9.1.0"),
        cudnn_over({"owners": [wheel("nvidia-cudnn-cu12")]}, owners=[wheel("nvidia-cudnn-cu13")]),
    ],
    spares=[
        cudnn_over(FOR_12, **FOR_12),
        cudnn_over(FOR_12, "rpath", needs=["libcublas.so.13"]),
        *(cudnn_over({"version": "9.10.2"}, version=v) for v in ("9.10.0", "9.11.0")),
    ],
)
PINNED = torch(missing_requirements=["nvidia-cudnn-cu12==9.10.2.21"])
rule(
    "is_older_than_build",
    fires=[using(file("/lib/libcudnn.so.9", version="9.1.0"), python=PINNED)],
    spares=[
        using(file("/lib/libcudnn.so.9", version="9.11.0"), python=PINNED),
        using(file("/lib/libcudnn.so.9", version="9.1.0"), python=torch()),
    ],
)
LACKS_SPARSE = torch(cuda="12.4", missing_requirements=["nvidia-cusparse-cu12==12.3.1.170"])
rule(
    "is_from_other_cuda",
    fires=[
        using(file("/lib/libcusparse.so.12", needs=["libnvJitLink.so.13"]), python=LACKS_SPARSE)
    ],
    spares=[
        using(file("/lib/libcusparse.so.12", needs=["libnvJitLink.so.12"]), python=LACKS_SPARSE),
        using(
            file("/lib/libcusparse.so.12", needs=["libnvJitLink.so.13"]), python=torch(cuda="12.4")
        ),
    ],
)
CUBLAS_12_4 = file(f"/a/{CUBLAS}", version="12.4.5")
rule(
    "is_in_mixed_set",
    fires=[using(CUBLAS_12_4, file("/b/libcublasLt.so.12", version="12.1.3"))],
    spares=[
        using(CUBLAS_12_4, file("/b/libcublasLt.so.12", version="12.4.5.8")),
        using(CUBLAS_12_4, file("/b/libcublasLt.so.11", version="11.11.3")),
    ],
)


def linking(linker, compiler, error="fatal: nvJitLinkError: ERROR_PTX_COMPILE (4)"):
    libraries = (
        file("/a/libnvJitLink.so.12", version=linker),
        file("/b/libnvrtc.so.12", version=compiler),
    )
    return using(*libraries, output=f"{error}\n")


rule(
    "is_older_than_compiler",
    fires=[linking("12.4.127", "12.9.86")],
    spares=[linking("12.9.41", "12.9.86"), linking("12.4.127", "12.9.86", "fatal: no such key")],
)
rule(
    "fails_within_set",
    fires=[unbound("cublasLtNew", file("/b/libcublasLt.so.12"), requester=CUBLAS_12_4)],
    spares=[unbound("cublasLtNew", file("/b/libcublasLt.so.12"))],
)

# old_driver.c, wrong_driver.c and driver_init.c

COMPAT = file("/usr/local/cuda/compat/libcuda.so.1", version="525.60")
STUB = file("/usr/local/cuda/lib64/stubs/libcuda.so.1", is_stub=True)


def last_lookup(symbol):
    lookup = {"kind": "symbol", "outcome": "failed", "name": "libcuda.so.1", "symbols": [symbol]}
    return cu_init(0, file("/usr/lib/libcuda.so.1", driver_release="11.4"), after=[lookup])


def runtime_of(version):
    asked = {"kind": "symbol", "outcome": "resolved", "name": "libcuda.so.1"}
    return cu_init(0, DRIVER, before=[asked | {"symbols": [f"cuGetProcAddress@{version}"]}])


rule(
    "lacks_driver_function",
    fires=[unbound("cuTensorMapEncodeTiled", file("/usr/lib/libcuda.so.1"))],
    spares=[unbound("cuCtxPushCurrent_v2", DRIVER, provider_is_out_of_scope=True)],
)
NVML = file("/usr/lib/libnvidia-ml.so.1", version="535.54")
rule(
    "lacks_function_of_part",
    fires=[unbound("nvmlDeviceGetGpuFabricInfoV", NVML)],
    spares=[
        unbound("nvmlDeviceGetGpuFabricInfoV", NVML, group={"machine": MODULE}),
        unbound("nvmlDeviceGetGpuFabricInfoV", NVML | {"is_stub": True}),
    ],
)
rule(
    "lacks_last_lookup",
    fires=[last_lookup("cuTensorMapEncodeTiled")],
    spares=[last_lookup("cuCtxPushCurrent_v2"), last_lookup("cuNeverHeardOf")],
)
PASCAL = {"driver": {"gpus": [{"name": "GTX 1080", "capability": 61}]}}
rule(
    "is_driver_older_than_runtime",
    fires=[cu_init(35), runtime_of(13000)],
    spares=[runtime_of(12080)],
)
rule("has_dropped_gpu", fires=[runtime_of(13000) | PASCAL], spares=[runtime_of(12080) | PASCAL])
rule(
    "lacks_older_function",
    fires=[unbound("cuMemAlloc", DRIVER)],
    spares=[unbound("cuCheckpointProcessLock", DRIVER)],
)
rule(
    "is_wrong_compat",
    fires=[cu_init(804, COMPAT), cu_init(803, COMPAT), cu_init(35, COMPAT, machine=MODULE)],
    spares=[cu_init(803), cu_init(804), cu_init(0, COMPAT, machine=MODULE)],
)
rule(
    "is_stub",
    fires=[cu_init(34), using(STUB), unbound("cuInit", STUB)],
    spares=[cu_init(100), using(file(f"/stubs/{CUBLAS}", is_stub=True))],
)
BAKED_IN = file("/env/lib/libcuda.so.1", version="470.82", rule="ld_library_path", entry=1)
rule(
    "hides_matching_driver",
    fires=[cu_init(803, BAKED_IN, machine=MODULE, drivers=[DRIVER])],
    spares=[cu_init(803, BAKED_IN, machine={"module_version": "535.1"}, drivers=[DRIVER])],
)

WSL = {"is_wsl": True}
rule(
    "is_linux_driver_in_wsl",
    fires=[cu_init(100, machine=WSL)],
    spares=[cu_init(100, file("/usr/lib/wsl/lib/libcuda.so.1"), machine=WSL), cu_init(100)],
)
rule(
    "differs_from_module",
    fires=[
        cu_init(803),
        cu_init(804),
        using(DRIVER | {"calls_driver": True}, machine={"module_version": "535"}),
    ],
    spares=[cu_init(0, machine={"module_version": "535"}), using(DRIVER, machine=MODULE)],
)
rule("is_fabric_not_ready", fires=[cu_init(802)], spares=[cu_init(801)])
PARENTS_INIT = {"kind": "cuInit", "name": "cuInit", "is_inherited": True}
rule(
    "was_forked_after_init",
    fires=[cu_init(3, before=[PARENTS_INIT], is_fork=True)],
    spares=[cu_init(3, is_fork=True), cu_init(3)],
)
ONE_GPU = MODULE | {"gpu_models": ["H100"]}
rule(
    "are_devices_hidden",
    fires=[cu_init(100, devices=value, machine=ONE_GPU) for value in ("", "-1", "1")],
    spares=[cu_init(100, devices=value, machine=ONE_GPU) for value in (None, "0")],
)
CLOSED = {"closed_devices": ["/dev/nvidiactl: Permission denied"]}
rule(
    "cannot_open_devices",
    fires=[cu_init(999, machine=CLOSED), cu_init(100, machine=MODULE | CLOSED)],
    spares=[cu_init(999, machine=MODULE), cu_init(100, machine=CLOSED)],
)
rule("has_no_device", fires=[cu_init(100)], spares=[cu_init(0), cu_init(999)])

# missing_ffmpeg.c


def without_ffmpeg(*copies):
    """A process that tried its files for FFmpeg 6 and 5, with these copies on disk."""
    names = ["libavutil.so.58", "libavutil.so.57"]
    users = [file(f"/app/codec{number}.so", needs=[name]) for number, name in enumerate(names)]
    requests = [{"kind": "dlopen", "outcome": "failed", "name": user["path"]} for user in users]
    faults = [
        {"kind": "not-found", "name": name, "load": load, "requester": user, "copies": copies}
        for load, (name, user) in enumerate(zip(names, users, strict=True), 1)
    ]
    return process(*requests, faults=faults)


ACCEPTED, TOO_NEW = good("/opt/libavutil.so.58"), file("/lib/libavutil.so.60")
rule("lacks_ffmpeg", fires=[without_ffmpeg()], spares=[missing(CUBLAS)])
rule("has_other_ffmpeg", fires=[without_ffmpeg(TOO_NEW)], spares=[without_ffmpeg(ACCEPTED)])
rule("has_unreached_ffmpeg", fires=[without_ffmpeg(ACCEPTED)], spares=[without_ffmpeg(TOO_NEW)])

# device_code.c

H100 = {"release": "12.4", "gpus": [{"name": "H100", "capability": 90}]}


def kernels(*targets, isa=None, needs=()):
    ptx = [f"{target} {isa}" for target in targets if isa]
    return using(file("/app/ext.so", device_code=targets, ptx=ptx, needs=needs), driver=H100)


rule(
    "has_no_fitting_code",
    fires=[kernels("sm_80"), kernels("compute_100", isa="8.0")],
    spares=[kernels("sm_80", "sm_90"), kernels("compute_80", isa="8.0"), kernels("lto_80")],
)
rule(
    "has_only_newer_ptx",
    fires=[kernels("compute_80", isa="8.7")],
    spares=[
        kernels("compute_80", isa="8.4"),
        kernels("sm_90", "compute_80", isa="8.7"),
        kernels("compute_80", isa="9.0", needs=["libcudart.so.13"]),
    ],
)
rule(
    "is_tool_older_than_gpu",
    fires=[using(tools=[file("/bin/ptxas", version="11.7")], driver=H100)],
    spares=[using(tools=[file("/bin/ptxas", version="11.8")], driver=H100)],
)

# package_files.c and cpu_only.c


def shared_by(*hashes):
    owners = [wheel(f"nccl-cu{12 + n}", listed_hash=digest) for n, digest in enumerate(hashes)]
    return using(file(f"{SITE}/nvidia/libnccl.so.2", owners=owners))


def listed(size, state="ok"):
    owners = [wheel("nvidia-cublas-cu12", listed_size=900)]
    return file(f"{SITE}/nvidia/{CUBLAS}", state=state, size=size, owners=owners)


rule("involves_collision", fires=[shared_by("a", "b")], spares=[shared_by("a", "a")])
rule(
    "involves_damage",
    fires=[
        missing(CUBLAS, group={"packaged": [listed(0, "missing")]}),
        failed_load("bad-file", CUBLAS, found=listed(10, "truncated")),
    ],
    spares=[failed_load("bad-file", CUBLAS, found=listed(900, "malformed"))],
)
rule(
    "is_cpu_build",
    fires=[
        using(python=torch(lacks_cuda_backend=True), machine=ONE_GPU),
        missing("libtorch_cuda.so", group={"python": torch(lacks_cuda_backend=True)}),
    ],
    spares=[using(python=torch(), machine=ONE_GPU)],
)

# gpu_busy.c and bad_variable.c


def failed_call(status, by="/app/ext.so", **fields):
    """A process that failed right after the driver logged this."""
    return cu_init(0, driver_errors=[{"status": status, "call": "cuCall", "by": by}], **fields)


def gpu_with(free, mode=0):
    holders = [{"pid": 9, "megabytes": 1000 - free}]
    use = {"total_megabytes": 1000, "free_megabytes": free, "compute_mode": mode}
    return [{"place": 1, "holders": holders, **use}]


def nccl_on(setting):
    return using(
        output="NCCL WARN Bootstrap : no socket interface found\nfatal: no socket interface found\n",
        variables=variables(NCCL_SOCKET_IFNAME=setting),
        machine={"interfaces": ["lo", "eth0"]},
    )


def jax_on(platforms):
    return using(python=torch(title="JAX"), variables=variables(JAX_PLATFORMS=platforms))


rule("lacks_address_space", fires=[cu_init(2, address_limit=1 << 32)], spares=[cu_init(2)])
rule(
    "is_held_by_others",
    fires=[failed_call(2, gpu_uses=gpu_with(10)), failed_call(46, gpu_uses=gpu_with(900, mode=3))],
    spares=[failed_call(2, gpu_uses=gpu_with(900)), failed_call(46, gpu_uses=gpu_with(10))],
)
rule("ran_out_of_memory", fires=[failed_call(2, f"/lib/{CUBLAS}")], spares=[cu_init(2)])
rule(
    "forces_or_forbids_ptx",
    fires=[
        failed_call(209, variables=variables(CUDA_FORCE_PTX_JIT="1")),
        failed_call(223, variables=variables(CUDA_DISABLE_PTX_JIT="1")),
    ],
    spares=[
        failed_call(209, variables=variables(CUDA_DISABLE_PTX_JIT="1")),
        failed_call(209, variables=variables(CUDA_FORCE_PTX_JIT="0")),
        failed_call(209, "/lib/libnccl.so.2", variables=variables(CUDA_FORCE_PTX_JIT="1")),
    ],
)
rule(
    "names_no_interface",
    fires=[nccl_on("ib0"), nccl_on("=eth"), nccl_on("^lo,eth")],
    spares=[nccl_on("ib,eth"), nccl_on("=eth0"), nccl_on("^docker")],
)
rule("keeps_jax_on_cpu", fires=[jax_on("cpu")], spares=[jax_on("cuda,cpu")])

# incomplete_trace.c

rule(
    "may_hide_fault",
    fires=[using(gap="end", ending={"kind": "exit"}), using(gap="failures"), using(gap="process")],
    spares=[using(), using(gap="routine"), using(gap="failures", ending={"kind": "exit"})],
)

# version_conflict.c


def with_cudnn(version):
    pin = {"name": "nvidia-cudnn-cu12", "specifier": "==9.5.1.17"}
    installed = [
        {"name": "torch", "version": "2.6.0", "requirements": [pin]},
        {"name": "nvidia-cudnn-cu12", "version": version},
    ]
    return process(python=torch() | {"distributions": installed})


rule("has_conflict", fires=[with_cudnn("9.1.0.70")], spares=[with_cudnn("9.5.1.17")])

# missing_tool.c, missing_build_file.c and wrong_compiler.c


def build_that_said(words, *parts, **fields):
    return using(output=f"fatal: {words}\n", toolchain={"parts": parts}, **fields)


def sought(name, **fields):
    return failed_load("no-tool", name, {"kind": "exec", "name": name}, **fields)


def nvcc(version, words, gcc="12.2.0", **fields):
    tools = [file("/bin/nvcc", version=version, has_failed=True), file("/bin/gcc", version=gcc)]
    return build_that_said(words, tools=tools, **fields)


NO_COMPILER, NO_LINK = "Failed to find C compiler", "cannot find -lcuda"
NO_TARGET = "Unsupported gpu architecture 'compute_{}'"
BARE_DRIVER = file("/lib/libcuda.so", soname="libcuda.so.1")


def unlinked(**found):
    symbols = [{"name": "cudaFree_v2", **found}]
    toolchain = {"parts": [file("/lib/libcudart.so")], "symbols": symbols}
    return using(output="fatal: undefined reference to `cudaFree_v2'\n", toolchain=toolchain)


HAS_SYMBOL, HAS_OTHER = (
    {"defined_in": ["/lib/libcudart.so"]},
    {"other_version_in": ["/lib/libcudart.so"]},
)
rule(
    "links_to_other_release",
    fires=[unlinked(**HAS_OTHER)],
    spares=[unlinked(**HAS_SYMBOL), unlinked()],
)
rule("omits_library", fires=[unlinked(**HAS_SYMBOL)], spares=[unlinked(**HAS_OTHER), unlinked()])
rule("lacks_cuda_tool", fires=[sought("nvcc")], spares=[sought("nvcc", was_run_later=True)])
rule("lacks_host_tool", fires=[build_that_said(NO_COMPILER)], spares=[sought("nvcc")])
rule(
    "lacks_header",
    fires=[build_that_said("Python.h: No such file"), build_that_said("cuda.h: No such file")],
    spares=[build_that_said("mine.h: No such file")],
)
rule(
    "lacks_libdevice",
    fires=[build_that_said("libdevice not found")],
    spares=[build_that_said(NO_COMPILER)],
)
rule(
    "lacks_link_name",
    fires=[build_that_said(NO_LINK, DRIVER)],
    spares=[build_that_said(NO_LINK, BARE_DRIVER), build_that_said(NO_LINK, STUB)],
)
rule(
    "has_linkable_copy",
    fires=[build_that_said(NO_LINK, BARE_DRIVER)],
    spares=[build_that_said(NO_LINK, STUB)],
)
rule(
    "cannot_link_to_driver",
    fires=[build_that_said(NO_LINK, STUB)],
    spares=[build_that_said("cannot find -lcudart")],
)
rule(
    "predates_target",
    fires=[nvcc("11.5", NO_TARGET.format(90)), nvcc("11.5", "nvcc failed", driver=H100)],
    spares=[nvcc("13.0", NO_TARGET.format(61)), nvcc("12.4", "nvcc failed", driver=H100)],
)
rule(
    "has_dropped_target",
    fires=[nvcc("13.0", NO_TARGET.format(61))],
    spares=[nvcc("12.4", NO_TARGET.format(101))],
)
rule(
    "differs_from_framework",
    fires=[nvcc("13.0", "nvcc failed", python=torch(cuda="12.4"))],
    spares=[nvcc("12.8", "nvcc failed", python=torch(cuda="12.4"))],
)
rule(
    "rejects_host_compiler",
    fires=[nvcc("12.1", "gcc versions later than 12", "13.1"), nvcc("12.1", "nvcc failed", "13.1")],
    spares=[nvcc("12.4", "nvcc failed", "13.1")],
)
UNKNOWN_PTXAS = "Triton only support CUDA 10.0 or higher, but got CUDA version: 13.0"
rule(
    "was_given_unknown_ptxas",
    fires=[build_that_said(UNKNOWN_PTXAS, variables=variables(TRITON_PTXAS_PATH="/bin/ptxas"))],
    spares=[build_that_said(UNKNOWN_PTXAS)],
)

# cpu_only.c, the two runtimes of mixed_releases.c, replaced_files.c and device_code.c

GGML_CPU = file("/lib/libggml-cpu-haswell.so")
TWO_RUNTIMES = "fatal: Multiple libcudart libraries found: libcudart.so.12 and libcudart.so.13\n"
RUNTIMES = [file(f"/{major}/libcudart.so.{major}") for major in (12, 13)]
rule(
    "has_only_cpu_backend",
    fires=[using(GGML_CPU, machine=ONE_GPU)],
    spares=[using(GGML_CPU), using(GGML_CPU, file("/lib/libggml-vulkan.so"), machine=ONE_GPU)],
)
rule(
    "opens_two_runtimes",
    fires=[using(*RUNTIMES, output=TWO_RUNTIMES)],
    spares=[using(*RUNTIMES)],
)
RUNNING = {"ending": {"kind": "running"}, "snapshot": {"source": "machine", "pid": 7}}
rule(
    "was_replaced",
    fires=[using(file("/lib/libcudart.so.12", has_changed=True), **RUNNING)],
    spares=[using(RUNTIMES[0], **RUNNING), using(file("/lib/libcudart.so.12", has_changed=True))],
)
NO_CODE = "fatal: CUDA capability sm_120 is not compatible with the current PyTorch installation\n"
rule(
    "names_gpu_without_code",
    fires=[using(output=NO_CODE, is_unread=True)],
    spares=[using(output=NO_CODE)],
)

# missing_module.c, shadowed_package.c, undeclared_conflict.c and wrong_python.c

NO_TORCH = "ModuleNotFoundError: No module named 'torch'"
TORCH_COPY = {"name": "torch", "path": f"{SITE}/torch", "package": "torch", "version": "2.6.0"}
OLD_COPY = TORCH_COPY | {"path": "/old/torch", "version": "2.5.1", "source": "PYTHONPATH"}


def installed(name, version, *requirements, **fields):
    return distribution(name, version, *requirements, root=SITE, modules=[name], **fields)


def in_other_python(relation, kind):
    other = {"relation": relation, "prefix": "/venv", "module": TORCH_COPY}
    return failed_import(NO_TORCH, kind=kind, others=[other | {"interpreter": "/venv/bin/python"}])


def torch_built_for(version):
    packages = [installed("torch", "2.6.0", python_version=version)]
    return failed_import("ImportError: no C extension", "torch", distributions=packages)


def vision_beside(*copies):
    packages = [installed("torchvision", "0.21.0", "torch ==2.6.0"), installed("torch", "2.5.1")]
    return failed_import("RuntimeError: no", "torchvision", distributions=packages, modules=copies)


def scatter_under_conda(**pytorch):
    record = {"origin": "conda-record", "root": "/conda"}
    packages = [
        installed("scatter", "2.1", origin="conda"),
        distribution("scatter", "2.1", "pytorch >=2.5,<2.6", modules=["scatter"], **record),
        distribution("pytorch", "2.6.0", modules=["torch"], **record, **pytorch),
    ]
    return failed_import("ImportError: no", "scatter", distributions=packages)


def cupy_beside_numpy2(error):
    extension = file(f"{SITE}/cupy/_core.so", owners=[wheel("cupy")])
    packages = [installed("cupy", "12.3.0"), installed("numpy", "2.2.0")]
    return failed_import(error, "cupy", distributions=packages, numpy1_extensions=[extension])


def raised_by_torch(error, fields=(), **python):
    torch = installed("torch", "2.6.0") | dict(fields)
    return failed_import(error, "torch", distributions=[torch], **python)


def lacking_its_part(**fields):
    copy = {"name": "torch", "path": f"{SITE}/torch", "source": "site"} | fields
    error = "ModuleNotFoundError: No module named 'torch.version'"
    return failed_import(error, "torch", modules=[copy], script_imports=["torch"])


def lacking_file(name):
    run = {"kind": "exec", "outcome": "failed", "name": "dot", "number": 2}
    group = raised_by_torch(f"FileNotFoundError: [Errno 2] No such file or directory: '{name}'")
    return group | {"requests": [run]}


def importing_from_hub(module):
    packages = [installed("vllm", "0.8.5"), installed("hub", "1.0")]
    error = f"ImportError: cannot import name 'fetch' from '{module}'"
    return failed_import(error, "vllm", distributions=packages)


rule(
    "lacks_module",
    fires=[failed_import(NO_TORCH)],
    spares=[failed_import("ModuleNotFoundError: No module named 'my_model'")],
)
rule(
    "is_in_other_python",
    fires=[in_other_python("active", "venv"), in_other_python("project", "system")],
    spares=[in_other_python("project", "venv")],
)
rule("has_lost_its_python", fires=[process(missing_python="/old/bin/python")], spares=[process()])
rule("is_built_for_other_python", fires=[torch_built_for("3.10")], spares=[torch_built_for("3.11")])
rule(
    "is_from_hiding_copy",
    fires=[vision_beside(OLD_COPY, TORCH_COPY)],
    spares=[vision_beside(OLD_COPY), vision_beside(OLD_COPY, TORCH_COPY | {"version": "2.4.0"})],
)
rule(
    "was_replaced_by_pip",
    fires=[scatter_under_conda(replaced_version="2.5.1", replaced_by="torch")],
    spares=[scatter_under_conda()],
)
rule(
    "is_built_for_numpy1",
    fires=[cupy_beside_numpy2("ImportError: numpy.core.multiarray failed to import")],
    spares=[cupy_beside_numpy2("ModuleNotFoundError: No module named 'fastrlock'")],
)
rule(
    "is_half_installed",
    fires=[lacking_its_part()],
    spares=[lacking_its_part(package="torch"), lacking_its_part(source="PYTHONPATH")],
)
rule(
    "has_refused_value",
    fires=[raised_by_torch("ValueError: invalid level 'loud'", refused_variable="TORCH_LOGS")],
    spares=[raised_by_torch("ValueError: invalid level 'loud'")],
)
rule(
    "is_for_other_platform",
    fires=[raised_by_torch("ImportError: no extension", {"other_platform": "win_amd64"})],
    spares=[raised_by_torch("ImportError: no extension")],
)
rule("lacks_program", fires=[lacking_file("dot")], spares=[lacking_file("data.csv")])
rule("is_outdated_package", fires=[importing_from_hub("hub")], spares=[importing_from_hub("vllm")])
rule(
    "is_outdated_program",
    fires=[raised_by_torch("RuntimeError: eig was removed in version 1.13")],
    spares=[raised_by_torch("RuntimeError: eig will be removed in version 2.9")],
)

# crash.c, stalled.c, too_few_gpus.c, slow_start.c and known_bug.c

CAPTURE = {"library": "/b/libb.so", "captured_by": "/a/liba.so", "earlier_load": "/a/liba.so"}


def crashed(**fields):
    crash = {"signal": 11, "frames": [{"file": "/b/libb.so", "function": "f"}], **fields}
    return process(ending={"kind": "signal", "number": 11}, crash=crash)


CAPTURED = crashed(load="/b/libb.so", capture=CAPTURE)
rule("has_captured_symbols", fires=[CAPTURED], spares=[crashed(load="/b/libb.so")])
rule(
    "has_place_of_crash",
    fires=[crashed(), crashed(load="/b/libb.so", frames=[])],
    spares=[CAPTURED, crashed(frames=[])],
)


def waiting(kind):
    return process(wait={"kind": kind, "subject": "/build/lock"}, **RUNNING)


rule("waits_for_stale_lock", fires=[waiting("stale-lock")], spares=[waiting("held-lock")])
rule("waits_inside_load", fires=[waiting("load")], spares=[waiting("compiler")])
rule("waits_inside_init", fires=[waiting("cuInit")], spares=[waiting("ptx")])
rule("waits_for_ranks", fires=[waiting("ranks")], spares=[waiting("unknown")])

BAD_ORDINAL = "RuntimeError: CUDA error: invalid device ordinal\n"
SHARED_GPU = "RuntimeError: Duplicate GPU detected : rank 1 and rank 0 both on CUDA device 1000\n"


def second_rank(error, gpus):
    return process(
        members=[{"host": "elsewhere", "pid": 7, "rank": 1}],
        variables=variables(RANK="1", LOCAL_WORLD_SIZE="2"),
        output=error,
        driver=H100 | {"gpus": H100["gpus"] * gpus},
    )


rule(
    "has_more_ranks_than_gpus",
    fires=[second_rank(BAD_ORDINAL, 1), second_rank(SHARED_GPU, 1)],
    spares=[second_rank(BAD_ORDINAL, 2), second_rank("ValueError: bad batch\n", 1)],
)
rule(
    "shares_gpu_needlessly",
    fires=[second_rank(SHARED_GPU, 2)],
    spares=[second_rank(SHARED_GPU, 1), second_rank(BAD_ORDINAL, 2)],
)

PTX_COMPILER = file("/lib/libnvidia-ptxjitcompiler.so.1")
NO_CACHE = {"variables": variables(CUDA_CACHE_DISABLE="1"), "ending": SUCCEEDED, "driver": H100}
NATIVE_CUBLAS = file(f"/lib/{CUBLAS}", device_code=["sm_90"])


def with_ptx(path, *others):
    return file(path, device_code=["compute_80", *others], ptx=["compute_80 8.0"])


rule(
    "has_only_ptx",
    fires=[
        using(PTX_COMPILER, NATIVE_CUBLAS, with_ptx("/app/ext.so"), **NO_CACHE),
        using(PTX_COMPILER, with_ptx(f"/lib/{CUBLAS}"), **NO_CACHE),
    ],
    spares=[
        using(with_ptx("/app/ext.so"), **NO_CACHE),
        using(PTX_COMPILER, with_ptx("/app/ext.so", "sm_90"), **NO_CACHE),
        using(PTX_COMPILER, NATIVE_CUBLAS, with_ptx("/lib/libcufile.so.0"), **NO_CACHE),
    ],
)


def cublas_on(capability, version):
    gpus = [{"name": "Test GPU", "capability": capability}]
    library = file(f"/lib/{CUBLAS}", version=version)
    return using(library, driver={"release": "12.9", "gpus": gpus}, ending=SUCCEEDED)


rule(
    "has_known_bug",
    fires=[cublas_on(100, "12.8.4"), cublas_on(103, "12.9.1")],
    spares=[cublas_on(90, "12.8.4"), cublas_on(100, "12.8.5"), cublas_on(100, "12.8")],
)


def nvrtc_beside(driver, **fields):
    nvrtc = file("/lib/libnvrtc.so.12", version="12.9.86")
    user = file("/lib/libmd.so", **fields)
    return using(nvrtc, user, machine={"module_version": driver}, is_audit=True)


rule(
    "makes_newer_ptx",
    fires=[nvrtc_beside("550.54", compiles_only_ptx=True)],
    spares=[nvrtc_beside("550.54"), nvrtc_beside("575.57", compiles_only_ptx=True)],
)

# unportable_artifact.c


def in_wheel(name=None, link=None, driver=None, **fields):
    links = [{"name": name, "by": "/a.whl/ext.so", **(link or {})}] * bool(name)
    machine = {"module_version": driver, "has_assumed_driver": bool(driver)}
    artifact = {"kind": "wheel", "path": "/a.whl", "links": links, **fields}
    return process(artifact=artifact, machine=machine, ending={})


INSIDE = {"inside": "/a.whl/lib/libx.so"}
GLIBC = {"name": "2.28", "by": "/a.whl/ext.so"}
NEW_FUNCTION = {"name": "cuMemcpyBatchAsync", "by": "/a.whl/ext.so"}
rule(
    "lacks_runpath",
    fires=[in_wheel("libx.so", INSIDE), in_wheel("libx.so", {"absolute_directories": ["/build"]})],
    spares=[in_wheel("libx.so", INSIDE | {"is_loaded_by_python": True}), in_wheel("libx.so")],
)
rule(
    "is_not_required",
    fires=[in_wheel(CUBLAS)],
    spares=[in_wheel("libcuda.so.1"), in_wheel(CUBLAS, requirements=[{"name": "torch"}])],
)
rule(
    "has_damaged_file",
    fires=[in_wheel("libx.so", INSIDE | {"flaw": "it is empty"})],
    spares=[in_wheel("libx.so", INSIDE)],
)
rule(
    "uses_unlinked_library",
    fires=[in_wheel("libcuda.so.1", {"symbol": "cuInit"})],
    spares=[in_wheel("libcuda.so.1")],
)
rule(
    "needs_newer_driver",
    fires=[in_wheel(driver="550.54", driver_function=NEW_FUNCTION)],
    spares=[in_wheel(driver="570.26", driver_function=NEW_FUNCTION)],
)
rule(
    "has_tag_of_other_processor",
    fires=[in_wheel(processor="x86-64", processors=["x86-64"], tagged_processor="aarch64")],
    spares=[in_wheel(processors=["aarch64", "x86-64"], tagged_processor="aarch64")],
)
rule(
    "breaks_its_tag",
    fires=[in_wheel(glibc=GLIBC, tagged_glibc="2.17")],
    spares=[in_wheel(glibc=GLIBC, tagged_glibc="2.28"), in_wheel(glibc=GLIBC)],
)
