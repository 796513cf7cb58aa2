import os
import shutil
from pathlib import Path

import pytest

from workshop import Workshop, has_gpu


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
