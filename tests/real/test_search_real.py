"""`fix --search` on real packages whose fault no rule can mend."""

import pytest
from environments import sh, venv
from search_alone import RESULTS

from fingerprint import fingerprint

TORCH = "torch==2.6.0 torchvision==0.21.0"
FFMPEG = "micromamba create -qy -p ./ffmpeg -c conda-forge --override-channels 'ffmpeg=6=lgpl*'"
PIP = '"$UV_PYTHON" -m venv'


def search(shop, code, env=None):
    """Returns the fix that was found, once it has been pasted."""
    command = shop / "env/bin/python", "-c", code
    assert shop.run(*command, env=env).returncode != 0
    before = fingerprint(shop / "env")
    report = shop.report("fix", "--search", "--packages", "--", *command, env=env, timeout=3600)
    print(report.stderr[report.stderr.find("cudatrace: rerun 1 ") :])
    fix = next(f for each in report["findings"] for f in each["fixes"] if f["proof"] == "rerun")
    assert report.status == 0 and fingerprint(shop / "env") == before
    assert "--no-binary" not in str(shop.trace(*command, env=env))
    assert shop.paste(fix, *command, env=env, timeout=1800).returncode == 0
    return fix


@pytest.mark.usefixtures("installers")
@pytest.mark.parametrize("maker", ["uv venv", PIP])
def test_torchao_that_is_too_new(shop, maker):
    venv(shop, f"{TORCH} torchao==0.18.0", maker=maker)
    installed = search(shop, "import torchao")["packages"]["install"]
    assert installed == [
        "torchao==0.9.0",
        "torch==2.6.0",
    ]  # up to 0.16 imports, without its kernels


@pytest.mark.usefixtures("installers")
def test_torchcodec_that_is_too_new(shop):
    venv(shop, f"{TORCH} torchcodec==1.0.0")
    sh(shop, FFMPEG)
    env, code = {"LD_LIBRARY_PATH": shop / "ffmpeg/lib"}, "import torchcodec.decoders"
    assert search(shop, code, env)["packages"]["install"] == ["torchcodec==0.2.1", "torch==2.6.0"]


@pytest.mark.usefixtures("installers")
def test_tensorflow_2_15_with_numpy_2(shop):
    venv(shop, "tensorflow==2.15.0", over="numpy==2.2.6")
    installed = search(shop, "import tensorflow")["packages"]["install"]
    assert installed[0].startswith("numpy<2") and "and-cuda" not in str(installed)


@pytest.mark.usefixtures("installers")
def test_going_back_to_the_numpy_that_worked(shop, driver):
    venv(shop, "cupy-cuda12x[ctk]==14.3.0 numba==0.61.2 numpy==2.2.6")
    command, env = (
        (
            shop / "env/bin/python",
            "-c",
            "import cupy_backends.cuda.libs.nvrtc as n, numba; n.getVersion()",
        ),
        {"LD_LIBRARY_PATH": driver},
    )
    assert shop.trace(*command, env=env).status == 0
    sh(shop, "uv pip install --python env --no-deps numpy==2.4.6 six")
    report = shop.trace(*command, env=env)
    changes = [(each["name"], each["from"], each["related"]) for each in report["changes"]]
    assert changes == [("numpy", "2.2.6", True), ("six", None, False)]
    sh(shop, report["last_good_run"]["command"])
    assert shop.run(*command, env=env).returncode == 0


def test_share_that_the_search_repairs_alone(capsys):
    """conftest.py runs this last."""
    if len(RESULTS) < 30:
        pytest.skip("it needs the results of all the real tests, in one process")
    missed = [name for name, is_repaired in RESULTS.items() if not is_repaired]
    with capsys.disabled():
        print(f"\n{len(RESULTS) - len(missed)} of {len(RESULTS)} repaired; not:", *missed, sep="\n")
    assert len(missed) <= 0.2 * len(RESULTS)
