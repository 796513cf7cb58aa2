"""What people paste, made up in the format of each tool."""

SITE = "/home/ann/venv/lib/python3.11/site-packages"
NO_KERNEL = "RuntimeError: CUDA error: no kernel image is available for execution on the device\n"
TOO_OLD = "CUDA driver version is insufficient for CUDA runtime version\n"


def nvidia_smi(driver="550.54.15", cuda="12.4", gpu="NVIDIA A100-SXM4-80GB"):
    return (
        f"+{'-' * 77}+\n"
        f"| NVIDIA-SMI {driver}    Driver Version: {driver}    CUDA Version: {cuda}     |\n"
        "| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |\n"
        f"|   0  {gpu}  Off  | 00000000:01:00.0 Off |                  N/A |\n"
        f"+{'-' * 77}+\n"
    )


def collect_env(torch="2.5.1+cu124", cuda="12.4", driver="550.54.15", gpu="NVIDIA L4", others=()):
    return (
        "Collecting environment information...\n"
        f"PyTorch version: {torch}\nIs debug build: False\nCUDA used to build PyTorch: {cuda}\n"
        "ROCM used to build PyTorch: N/A\n\nOS: Ubuntu 22.04.4 LTS (x86_64)\n"
        "GCC version: (Ubuntu 11.4.0-1ubuntu1~22.04) 11.4.0\nLibc version: glibc-2.35\n\n"
        "Python version: 3.11.9 (main, Apr 19 2024, 16:48:06) [GCC 11.2.0] (64-bit runtime)\n"
        "Python platform: Linux-5.15.0-105-generic-x86_64-with-glibc2.35\n"
        f"GPU models and configuration: GPU 0: {gpu}\nNvidia driver version: {driver}\n\n"
        "Versions of relevant libraries:\n"
        + "".join(f"[pip3] {each}\n" for each in [f"torch=={torch}", *others])
    )


def pip_list(**packages):
    rows = "".join(f"{name.replace('_', '-'):24} {version}\n" for name, version in packages.items())
    return f"{'Package':24} Version\n{'-' * 24} -------\n{rows}"


def nvcc(release):
    return f"Cuda compilation tools, release {release}, V{release}.89\n"


def not_found(name):
    return f"OSError: {name}: cannot open shared object file: No such file or directory\n"


def traceback(error, *files):
    frames = "".join(f'  File "{file}", line 3, in <module>\n' for file in ("a.py", *files))
    return f"Traceback (most recent call last):\n{frames}{error}\n"


def ticket(words, *blocks):
    return f"### Describe the bug\n\n{words}\n\n" + "".join(f"```\n{b}```\n\n" for b in blocks)
