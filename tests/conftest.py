import subprocess

import pytest

from workshop import Workshop


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)


@pytest.fixture(scope="session")
def empty_venv(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("empty") / "env"
    subprocess.run(["/usr/bin/python3", "-m", "venv", prefix], check=True)
    return prefix
