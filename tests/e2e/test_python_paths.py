"""Which Python ran, and which copy of a package it imported."""

import json
import shutil

import pytest

from python_packages import assert_nothing_blamed, diagnose, evidence, make_site
from workshop import CUDATRACE

site = pytest.fixture(make_site, name="site")


# Which Python ran


def test_shebang_names_the_system_python(shop, site):
    site.package("torch 2.6.0")
    script = shop.write("train.py", "#!/usr/bin/python3\nimport torch\n")
    script.chmod(0o755)
    report = diagnose(shop, "wrong-python", script, env=site.active)
    assert report.first["summary"].startswith("torch 2.6.0 is in the active environment, but /usr/bin/python3")  # fmt: skip
    assert "#! line" in evidence(report) and f"{site.python} {script}" in report.fix["summary"]


@pytest.mark.parametrize("arguments", [["train.py"], ["-m", "torch.run"], ["-m", "torch"]])
def test_project_venv_is_not_active(shop, site, arguments):
    site.package("torch 2.6.0", run="", __main__="")
    shop.write("train.py", "import torch")
    report = diagnose(shop, "wrong-python", "python3", *arguments)
    assert shop.paste(report.fix, "python3", *arguments).returncode == 0
    assert shop.cudatrace("fix", "--", "python3", *arguments).returncode == 0


def test_moved_venv(shop, site):
    site.package("torch 2.6.0")
    shop.write(site.prefix / "bin/activate", f"VIRTUAL_ENV='{site.prefix}'")
    shop.write(site.prefix / "bin/torchrun", f"#!{site.python}\n").chmod(0o755)
    site.prefix.rename(shop / ".elsewhere")
    report = diagnose(shop, "wrong-python", "python3", "-c", "import torch", env=site.active)
    assert "moved" in report.first["summary"] and ".elsewhere/bin" in report.fix["command"]
    for command in ([".elsewhere/bin/torchrun"], ["bash", "-c", ".elsewhere/bin/torchrun; exit"]):
        report = shop.trace(*command)
        assert (report.status, report.codes) == (127, ["wrong-python"])


def test_venv_whose_python_changed_or_is_gone(shop, site):
    site.package("torch 2.6.0")
    site.path.parent.rename(site.prefix / "lib/python3.6")
    report = diagnose(shop, "wrong-python", *site.running("import torch"))
    assert "installed for Python 3.6" in report.first["summary"]
    for command in ("check", "doctor"):
        assert shop.report(command, site.prefix).codes == ["wrong-python"]
    site.python.unlink()
    site.python.symlink_to("/removed/bin/python3.6")
    assert shop.trace(site.python).codes == ["wrong-python"]


def test_package_built_for_another_python(shop, site):
    record = site.package("torch 2.6.0", "from . import _C")
    shop.write(record / "WHEEL", "Tag: cp36-cp36m-manylinux1_x86_64\n")
    report = diagnose(shop, "wrong-python", *site.running("import torch"))
    assert "built for Python 3.6" in report.first["summary"]


def test_chosen_venv_is_not_wrong_because_another_has_the_package(shop, site):
    shop.write("project/.venv/pyvenv.cfg", "home = /usr/bin\n")
    site.package("torch 2.6.0", site=shop / "project/.venv" / site.path.relative_to(site.prefix))
    report = diagnose(shop, "not-installed", *site.running("import torch"), env=site.active)
    assert "project/.venv" in evidence(report)


def test_bare_preload_reports_only_what_concerns_the_gpu(shop, site):
    site.package("torch 2.6.0")
    env = {**site.active, "PATH": f"{CUDATRACE.parent}:/usr/bin"}
    done = shop.preloaded("/usr/bin/python3", "-c", "import torch", env=env)
    assert done.returncode == 1 and "error[wrong-python]" in done.stderr
    assert shop.report("report").codes == ["wrong-python"]
    own = "/usr/bin/python3", shop.write("own.py", "import my_model")
    done = shop.preloaded(*own, env=env)
    assert (done.returncode, done.stderr) == (1, shop.run(*own).stderr)


# Which copy it imported


def test_copy_on_pythonpath_breaks_a_pin(shop, site):
    site.package("torch 2.6.0")
    site.package("torchvision 0.21.0", "import torch\nassert not hasattr(torch, 'old')", requires=["torch==2.6.0"])  # fmt: skip
    site.package("torch 2.5.1", "old = 1", site=shop / "old")
    command, env = site.running("import torchvision"), {"PYTHONPATH": f"/secret:{shop / 'old'}"}
    report = diagnose(shop, "shadowed-package", *command, env=env)
    assert "torch 2.5.1 from PYTHONPATH" in report.first["summary"]
    assert "/secret" not in shop.cudatrace("bundle").stdout
    assert report.fix["env"] == {"PYTHONPATH": "/secret"}
    assert shop.paste(report.fix, *command, env=env).returncode == 0
    assert shop.report("check", site.prefix, env=env).codes == ["shadowed-package"]


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("torch.py", "import torch; torch.cuda"),
        ("torch/__init__.py", "import torch.cuda"),
        ("random.py", "import torch"),
    ],
)
def test_file_beside_the_script(shop, site, name, program):
    site.package("torch 2.6.0", "from random import Random", cuda="")
    path = shop.write(f"project/{name}", "")
    report = diagnose(shop, "shadowed-package", *site.running(program))
    assert str(path).startswith(report.first["culprit"])


def test_user_site_comes_after_a_venv_and_before_conda(shop, site):
    user_site = shop / "home/.local" / site.path.relative_to(site.prefix)
    site.package("torch 2.6.0")
    site.package("torch 2.5.1", "raise ImportError('too old')", site=user_site)
    shop.write(site.prefix / "pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = true\n")
    assert shop.report("check", site.prefix)["findings"] == []
    (site.prefix / "pyvenv.cfg").unlink()
    (site.prefix / "conda-meta").mkdir()
    report = shop.report("check", site.prefix)
    assert (report.first["code"], report.fix["env"]) == ("shadowed-package", {"PYTHONNOUSERSITE": "1"})  # fmt: skip
    assert shop.report("check", site.prefix, env={"PYTHONNOUSERSITE": 1})["findings"] == []


def test_usr_local_comes_first_in_an_image(shop, site):
    shutil.copy("/usr/bin/python3", shop.write("image/usr/bin/python3.11", ""))
    shop.link("image/usr/bin/python3", "python3.11")
    (shop / "image/usr/bin/python3.11").chmod(0o755)
    for version, directory in ("1.13.0", "lib/python3"), ("2.6.0", "local/lib/python3.11"):
        site.package(f"torch {version}", site=shop / f"image/usr/{directory}/dist-packages")
    site.package("torchvision 0.21.0", requires=["torch==2.6.0"], site=shop / "image/usr/local/lib/python3.11/dist-packages")  # fmt: skip
    assert "version-conflict" not in shop.report("check", "--root", shop / "image", "/usr").codes


@pytest.mark.parametrize("option", ["-E", "-BI"])
def test_python_that_ignores_pythonpath(shop, site, option):
    site.package("torch 2.6.0")
    site.package("torchvision 0.21.0", "raise OSError('odd')", requires=["torch==2.6.0"])
    site.package("torch 2.5.1", site=shop / "old")
    python, script = site.running("import torchvision")
    diagnose(shop, "unexplained", python, option, script, env={"PYTHONPATH": shop / "old"})


def test_pth_file_adds_packages(shop, site):
    site.package("torch 2.5.1", site=shop / "extra")
    site.package("torchvision 0.21.0", requires=["torch==2.6.0"])
    assert shop.report("check", site.prefix).codes == []
    shop.write(site.path / "extra.pth", f"# comment\nimport os\n{shop / 'extra'}\n")
    assert shop.report("check", site.prefix).codes == ["version-conflict"]


def test_pip_has_written_over_condas_package(shop, site):
    def conda(package, *listed, depends=()):
        record = {
            "depends": depends,
            "files": [f"{site.path.relative_to(site.prefix)}/{name}" for name in listed],
        }
        shop.write(site.prefix / f"conda-meta/{package}-h0.json", json.dumps(record))

    shop.tool("conda")
    (site.prefix / "pyvenv.cfg").unlink()
    conda("pytorch-2.5.1", "torch-2.5.1-py3.11.egg-info/PKG-INFO")
    conda("pytorch_scatter-2.1.2", "torch_scatter/_ops.so", depends=["pytorch >=2.5.1,<2.6"])
    site.library("torch_scatter/_ops.so")
    shop.write(site.package("torch 2.6.0") / "INSTALLER", "pip\n")
    report = shop.report("check", site.prefix)
    assert report.first["summary"].startswith("pip replaced conda's pytorch 2.5.1")
    assert "pip uninstall -y torch && " in report.fix["command"]
    assert report.fix["command"].endswith("pytorch=2.5.1")


@pytest.mark.parametrize("program", ["import torch; torch.nnn", "import torch; torch.fit(None)"])
def test_deliberate_copy_is_not_blamed_for_the_programs_mistake(shop, site, program):
    site.package("torch 2.6.0", "nn = 1")
    site.package("torch 2.7.0", "def fit(x): x.shape", site=shop / "dev")
    assert_nothing_blamed(shop.trace(*site.running(program), env={"PYTHONPATH": shop / "dev"}))
