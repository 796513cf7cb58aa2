import os
import re
import shutil

import pytest
from environments import sh
from search_alone import MeasuringWorkshop

from workshop import STACKS

LEAST_FREE_BYTES = 12 << 30


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.name == "test_share_that_the_search_repairs_alone")


@pytest.fixture
def shop(tmp_path):
    return MeasuringWorkshop(tmp_path)


@pytest.fixture
def stack():
    def fetched(name):
        if not (STACKS / name / ".complete").exists():
            pytest.skip(f"run tests/real/fetch.sh {name} first")
        return STACKS / name

    return fetched


@pytest.fixture
def driver(stack):
    """A real libcuda, which loads without a GPU."""
    return stack("driver") / "cuda-compat"


@pytest.fixture
def installers(shop, stack):
    """Puts uv, conda and others on PATH, with the stacks' caches and this user's index settings."""
    shop.environment |= {
        name: value
        for name, value in os.environ.items()
        if re.search("(?i)^(pip|uv|conda|mamba)_|ssl|_ca_|_proxy$", name)
    }
    shop.environment |= {
        "PATH": f"/usr/bin:/bin:{os.path.dirname(shutil.which('micromamba'))}:{stack('installers')}/bin",
        "UV_CACHE_DIR": STACKS / ".uv",
        "UV_PYTHON": shutil.which("python3"),
        "MAMBA_ROOT_PREFIX": STACKS / ".mamba",
        "CONDA_OVERRIDE_CUDA": "13.0",
    }
    yield
    if shutil.disk_usage(STACKS).free < LEAST_FREE_BYTES:
        sh(shop, "uv cache clean")  # the stacks keep their own links to what they use
    shutil.rmtree(shop.root)
