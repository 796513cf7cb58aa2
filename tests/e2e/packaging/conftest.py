import fcntl

import pytest

from e2e.packaging.installs import make


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The directory that `make dist` filled. Parallel workers share it, as they share the build."""
    shared = tmp_path_factory.getbasetemp()
    if shared.name.startswith("popen-"):
        shared = shared.parent
    directory = shared / "dist"
    with open(shared / "dist.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not list(directory.glob("*.tar.gz")):
            make("dist", f"DIST={directory}")
    return directory
