import pytest

from workshop import STACKS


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
