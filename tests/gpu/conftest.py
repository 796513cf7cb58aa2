import fcntl
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest

from workshop import Workshop, has_gpu


def needs_the_gpu_alone(test):
    """ncu makes a program fail or hang while others use the GPU, whether it is traced or not."""
    return "full_gpu" in test.name or "ncu" in re.split(r"\W", test.name)


def pytest_collection_modifyitems(items):
    items.sort(key=needs_the_gpu_alone)


@pytest.fixture
def shop(tmp_path):
    """The machine's own environment, since its driver may be reached through it."""
    if not has_gpu():
        pytest.skip("this machine has no NVIDIA GPU")
    workshop = Workshop(tmp_path)
    workshop.environment = {**os.environ, "CUDATRACE_DIR": str(workshop.traces)}
    return workshop


@pytest.fixture
def toolkit():
    nvcc = shutil.which("nvcc")
    if not nvcc:
        pytest.skip("nvcc is not on PATH")
    return Path(nvcc).resolve().parent.parent


@pytest.fixture(autouse=True)
def turn(request, shop):
    """Waits until the test may use the GPU. CUDATRACE_KEEP gets each test's traces."""
    shop.environment["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    with open(Path(tempfile.gettempdir(), "cudatrace-gpu-tests.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if needs_the_gpu_alone(request.node) else fcntl.LOCK_SH)
        yield
    if os.environ.get("CUDATRACE_KEEP") and shop.traces.exists():
        shutil.copytree(shop.traces, Path(os.environ["CUDATRACE_KEEP"], request.node.name))
