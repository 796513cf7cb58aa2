"""For each rule that reads a paste: texts that it must fire on, and near misses."""

from pastes import (
    NO_KERNEL,
    SITE,
    TOO_OLD,
    collect_env,
    not_found,
    nvcc,
    nvidia_smi,
    pip_list,
    traceback,
)

CASES = {}


def rule(name, *, fires, spares):
    CASES[name] = {"fires": fires, "spares": spares}


# pasted_builds.c

rule(
    "is_build_too_new",
    fires=[collect_env("2.9.0+cu130", "13.0")],
    spares=[
        collect_env("2.9.0+cu128", "12.8"),
        collect_env("2.9.0+cu130", "13.0") + "Is CUDA available: True\n",
    ],
)
rule(
    "refuses_shown_driver",
    fires=[TOO_OLD + nvidia_smi("470.57.02", "11.4")],
    spares=[TOO_OLD, TOO_OLD + nvidia_smi("580.65.06", "13.0")],
)
ERROR_36 = "CUDA error 36: API call is not supported in the installed CUDA driver\n"
rule(
    "has_newer_driver_than_build",
    fires=[ERROR_36 + "CUDA Toolkit 12.8, Driver 13.0\n"],
    spares=[ERROR_36, ERROR_36 + "CUDA Toolkit 12.8, Driver 12.2\n"],
)
ERROR_803 = "Error 803: system has unsupported display driver / cuda driver combination\n"
rule("has_second_libcuda", fires=[ERROR_803 + nvidia_smi()], spares=[ERROR_803])
rule(
    "lacks_code_for_named_gpu",
    fires=[
        NO_KERNEL + collect_env(gpu="NVIDIA GeForce RTX 5090", driver="570.86.10"),
        collect_env("2.9.0+cu130", "13.0", "580.65.06", "Tesla V100-SXM2-16GB"),
    ],
    spares=[NO_KERNEL + collect_env(gpu="NVIDIA GeForce RTX 4090")],
)
rule(
    "is_tensorflow_on_windows",
    fires=["C:\\work> pip list\n" + pip_list(tensorflow="2.16.1")],
    spares=["C:\\work> pip list\n" + pip_list(tensorflow="2.10.1"), pip_list(tensorflow="2.16.1")],
)
NO_DRIVER = "RuntimeError: Found no NVIDIA driver on your system.\n"
rule(
    "has_other_vendors_gpu",
    fires=[f"Radeon RX 7900 XTX\n{NO_DRIVER}", f"macOS-14.5-arm64\n{NO_DRIVER}"],
    spares=[NO_DRIVER, f"Radeon RX 7900 XTX\n{NO_DRIVER}{nvidia_smi()}"],
)

# pasted_imports.c

NO_TORCH = traceback("ModuleNotFoundError: No module named 'torch'")
TORCH = pip_list(numpy="1.26.4", torch="2.5.1")
rule(
    "lacks_unlisted_package",
    fires=[NO_TORCH, f"Getting requirements to build wheel\n{NO_TORCH}{TORCH}"],
    spares=[NO_TORCH + TORCH, traceback("ModuleNotFoundError: No module named 'my_model'")],
)
rule("lacks_listed_package", fires=[NO_TORCH + TORCH], spares=[NO_TORCH])
NO_NAME = "ImportError: cannot import name 'gone' from 'torch.utils'"
rule(
    "lacks_name_for_package",
    fires=[traceback(NO_NAME, f"{SITE}/deepspeed/utils.py")],
    spares=[traceback(NO_NAME)],
)
JAX = f"{SITE}/jax/__init__.py"
rule(
    "refuses_version",
    fires=[traceback("ImportError: jax requires ml_dtypes version 0.5.0 or newer", JAX)],
    spares=[traceback("ImportError: something is amiss", JAX)],
)

# pasted_libraries.c

CUBLAS = not_found("libcublas.so.12")
PROVIDER = "Failed to create CUDAExecutionProvider. Require cuDNN 9.* and CUDA 12.*\n"
rule(
    "lacks_cuda_of_provider",
    fires=[PROVIDER + nvcc("11.8")],
    spares=[PROVIDER, PROVIDER + nvcc("12.2")],
)
rule(
    "is_in_wsl_directory",
    fires=["WSL2\n" + not_found("libcuda.so")],
    spares=[not_found("libcuda.so"), "WSL2 with Docker\n" + not_found("libcuda.so")],
)
rule(
    "needs_split_torch",
    fires=[not_found("libtorch_cuda_cu.so")],
    spares=[not_found("libtorch_cuda.so")],
)


def lacks(user, symbol, version):
    return f"ImportError: {user}: undefined symbol: {symbol}, version {version}\n"


CUDNN = lacks("/usr/lib/libcudnn_cnn_train.so.8", "_ZN5cudnn3cnn4InitEv", "libcudnn_cnn_infer.so.8")
LINKER = ("__nvJitLinkComplete_12_4", "libnvJitLink.so.12")
IN_WHEEL = lacks(f"{SITE}/nvidia/cusparse/lib/libcusparse.so.12", *LINKER)
rule("lacks_symbol_of_own_set", fires=[CUDNN], spares=[IN_WHEEL])
rule("hides_wheel", fires=[IN_WHEEL], spares=[lacks("/usr/lib/libcusparse.so.12", *LINKER)])
rule(
    "has_old_cxx_library",
    fires=["/lib/libstdc++.so.6: version `GLIBCXX_3.4.29' not found (required by /x/_C.so)\n"],
    spares=["/lib/libc.so.6: version `GLIBC_2.34' not found (required by /x/_C.so)\n"],
)
rule(
    "is_shown_off_path",
    fires=[
        CUBLAS + "/usr/local/cuda-12.2/lib64/libcublas.so.12\n",
        CUBLAS + pip_list(ctranslate2="4.4.0", nvidia_cublas_cu12="12.4.5.8"),
    ],
    spares=[CUBLAS, CUBLAS + "/usr/local/cuda-12.2/lib64/stubs/libcublas.so.12\n"],
)
rule(
    "shows_only_other_versions",
    fires=[CUBLAS + nvcc("11.8"), CUBLAS + nvidia_smi("470.57.02", "11.4")],
    spares=[CUBLAS, CUBLAS + nvcc("12.1"), CUBLAS + nvidia_smi()],
)
