"""Python errors in real packages: whose each is, and whether the printed fix works."""

import json

import pytest
from environments import OF_NO_GPU, sh, venv

from workshop import search_path

pytestmark = pytest.mark.usefixtures("installers")

TORCH = "torch==2.6.0 torchvision==0.21.0"
CONDA = "micromamba create -qy -p ./env -c conda-forge --override-channels python=3.11 pip"


def importing(shop, code):
    return shop / "env/bin/python", shop.write("train.py", code)


def mend(shop, code, *command, env=None):
    """Asserts the cause, pastes the first fix, and returns the report."""
    report = shop.diagnose(code, *command, env=env)
    done = shop.paste(report.fix, *command, env=env, timeout=1800)
    assert done.returncode == 0, (report.fix, done.stderr[-2000:])
    return report


def doctor_codes(shop, **options):
    report = shop.report("doctor", shop / "env", **options)
    return [code for code in report.codes if code not in OF_NO_GPU], report


def activated(shop, name="env"):
    return {"VIRTUAL_ENV": shop / name, "PATH": f"{shop / name}/bin:{shop.environment['PATH']}"}


def write_notebook(shop, source):
    cell = {"cell_type": "code", "id": "a", "metadata": {}, "source": source}
    kernel = {"name": "python3", "display_name": "Python", "language": "python"}
    notebook = {
        "cells": [cell | {"outputs": [], "execution_count": None}],
        "metadata": {"kernelspec": kernel},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
    return shop.write("in.ipynb", json.dumps(notebook))


@pytest.mark.parametrize(
    ("packages", "module", "words", "wanted"),
    [
        ("onnxruntime-gpu==1.18.0", "onnxruntime", "built for NumPy 1", "numpy<2"),
        ("cupy-cuda12x==12.3.0", "cupy", "needs numpy<1.29", "numpy<1.29,>=1.20"),
    ],
)
def test_wheel_built_for_numpy_1(shop, driver, packages, module, words, wanted):
    venv(shop, packages, over="numpy==2.2.6")
    libraries = "cuda-runtime cuda-nvrtc cublas cufft curand cusolver cusparse nvjitlink nvtx"
    wheels = " ".join(f"'nvidia-{name}-cu12<12.5'" for name in libraries.split())
    older = "'nvidia-cusparse-cu12<12.4' 'nvidia-cusolver-cu12<11.7'"
    sh(shop, f"uv pip install --python env {wheels} {older}")
    env = search_path(driver, *shop.root.glob("env/lib/*/*/nvidia/*/lib"))
    assert doctor_codes(shop, env=env)[0][:1] == ["version-conflict"]
    report = mend(shop, "version-conflict", *importing(shop, f"import {module}"), env=env)
    assert words in report.first["summary"] and report.fix["packages"]["install"][0] == wanted


def test_conda_pytorch_built_for_numpy_1(shop):
    sh(shop, f"{CONDA} 'pytorch=2.1=cpu*' && env/bin/python -m pip install -q numpy==2.2.6")
    survived = shop.trace(*importing(shop, "import torch"))
    assert (survived.status, survived.codes) == (0, ["version-conflict"])
    report = mend(shop, "version-conflict", *importing(shop, "import torch; torch.ones(1).numpy()"))
    assert "built for NumPy 1" in report.first["summary"] and "numpy<2" in report.fix["command"]


def test_pin_of_a_package_that_cudf_imports(shop):
    venv(shop, "cudf-cu12==25.6.0 numba==0.61.2", over="numpy==2.4.6")
    report = shop.diagnose("version-conflict", *importing(shop, "import cudf"))
    assert report.first["summary"].startswith("numba 0.61.2 needs numpy<2.3")
    assert report["failure"]["origin"]["package"] == "numba"
    sh(shop, report.fix["command"] + " && env/bin/python -c 'import numba'")


def test_removing_one_of_two_onnxruntimes(shop):
    venv(shop, "onnxruntime-gpu==1.22.0", over="onnxruntime==1.22.0", without="onnxruntime")
    assert shop.report("check", shop / "env").codes[:1] == ["package-damaged"]
    mend(shop, "package-damaged", *importing(shop, "import onnxruntime as o; o.InferenceSession"))


@pytest.mark.parametrize("older", ["torch==2.5.1", "torchvision==0.20.1"])
def test_older_copy_on_pythonpath(shop, older):
    venv(shop, TORCH)
    sh(shop, f"uv pip install --python env --no-deps --target old {older}")
    env = {"PYTHONPATH": shop / "old"}
    codes, doctor = doctor_codes(shop, env=env)
    versions = {run["package"]: run["version"] for run in doctor["frameworks"] + doctor["imports"]}
    name, version = older.split("==")
    assert codes[:1] == ["shadowed-package"] and versions[name].startswith(version), doctor
    assert shop.report("check", shop / "env", env=env).codes[:1] == ["shadowed-package"]
    report = mend(shop, "shadowed-package", *importing(shop, "import torchvision"), env=env)
    assert f"{name} {version} from PYTHONPATH" in report.first["summary"]
    assert [code for code in report.codes if code not in OF_NO_GPU] == ["shadowed-package"]


def test_shebang_and_moved_venv(shop):
    venv(shop, TORCH)
    script = shop.write("train.py", "#!/usr/bin/python3\nimport torch\n")
    script.chmod(0o755)
    report = shop.diagnose("wrong-python", script, env=activated(shop))
    assert f"{shop / 'env/bin/python'} {script}" in report.fix["summary"]
    (shop / "env").rename(shop / "moved")
    mend(shop, "wrong-python", "python3", script, env=activated(shop))
    assert shop.trace(shop / "moved/bin/torchrun").codes == ["wrong-python"]


def test_base_python_of_another_version(shop):
    venv(shop, TORCH)
    sh(shop, CONDA.replace("./env", "./base").replace("3.11", "3.12"))
    (shop / "env/bin/python").unlink()
    shop.link("env/bin/python", shop / "base/bin/python3.12")
    report = shop.diagnose("wrong-python", *importing(shop, "import torch"))
    assert "for Python 3.11" in report.first["summary"]
    assert shop.report("check", shop / "env").codes == ["wrong-python"]
    assert doctor_codes(shop)[0] == ["wrong-python"]


def test_kernel_of_another_venv(shop):
    venv(shop, f"{TORCH} papermill ipykernel")
    sh(shop, "uv venv other && uv pip install --python other ipykernel")
    sh(shop, "other/bin/python -m ipykernel install --user --name other")
    command = "papermill", "-k", "other", write_notebook(shop, "import torch"), "out.ipynb"
    report = shop.diagnose("wrong-python", *command, env=activated(shop))
    assert report.first["culprit"] == str(shop / "other/bin/python")


def test_pip_replaces_the_torch_of_a_conda_extension(shop):
    sh(shop, f"{CONDA} pytorch=2.5.1 pytorch_scatter")
    sh(shop, "env/bin/python -m pip install -q torch==2.6.0")
    assert shop.report("check", shop / "env").codes[:1] == ["shadowed-package"]
    report = mend(shop, "shadowed-package", *importing(shop, "import torch, torch_scatter"))
    assert report.first["summary"].startswith("pip replaced conda's pytorch 2.5.1")


@pytest.mark.parametrize(
    "runner", ["papermill in.ipynb out.ipynb", "jupyter nbconvert --execute --to notebook in.ipynb"]
)
def test_failed_load_in_a_notebook(shop, runner):
    venv(shop, f"{TORCH} papermill nbconvert ipykernel", over="nvidia-nvjitlink-cu12==12.1.105")
    write_notebook(shop, "import torch")
    report = mend(shop, "version-conflict", *runner.split(), env=activated(shop))
    assert "undefined symbol: __nvJitLink" in report["failure"]["text"]
    assert report["failure"]["related"] and report["failure"]["origin"]["package"] == "torch"


def test_pytest_prints_its_error_on_standard_output(shop):
    venv(shop, "numba==0.61.2 pytest", over="numpy==2.4.6")
    shop.write("test_it.py", "def test_it():\n    import numba\n")
    report = mend(shop, "version-conflict", "pytest", env=activated(shop))
    assert report["failure"]["text"].startswith("ImportError: Numba needs NumPy")


def test_spacy_without_cupy(shop):
    venv(shop, "spacy==3.8.7 click")
    command = importing(shop, "import spacy; spacy.require_gpu()")
    report = shop.diagnose("not-installed", *command)
    assert report.fix["packages"]["install"][0].startswith("cupy-cuda1")
    sh(shop, report.fix["command"])
    assert "CuPy is not installed" not in shop.run(*command).stderr
