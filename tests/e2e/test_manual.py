"""Runs every shell block of the README and the manual on a project with a known fault."""

import re
import shlex

import pytest

import doubles
from frameworks import Frameworks
from shadowing import Shadowing, bundle
from workshop import CUDATRACE, ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {
    f"{page.name}-{number}": block
    for page in PAGES
    for number, block in enumerate(re.findall(r"^```sh\n(.*?)^```", page.read_text(), re.M | re.S))
}

# Each keeps the one trait of the real program that its recipe depends on.
STAND_INS = {
    "python": 'exec /usr/bin/python3 "$@"',
    "srun": 'SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 exec "$@"',
    "torchrun": 'shift; RANK=0 python "$@"',
    "mpirun": 'shift 2; OMPI_COMM_WORLD_RANK=0 "$@"',
    "jupyter": "python train.py",
    "gh": 'if [ "$2" = view ]; then cat job.log; else cat "$5"; fi',
    "sudo": 'unset LD_PRELOAD; exec "$@"',
    "docker": """until [ "$1" = -v ]; do shift; done
        outside=${2%%:*} inside=$(echo "$2" | cut -d: -f2) program=$4
        shift 4; exec "$outside${program#"$inside"}" "$@" """,
}

# The first pattern that a line matches says what it must print, or write to its --output.
EXPECTATIONS = [
    (r"CUDATRACE_LOG=off", "undefined symbol"),
    (r"cudatrace fix -- ", "the program succeeded with this change"),
    (r"cudatrace verify", r"context +passed"),
    (r"cudatrace run --verify", r"kernel +passed(.|\n)*shadowed-library"),
    (r"cudatrace doctor", r"torch 2.6.0\+cu124: on the GPU"),
    (r"cudatrace check$", "Test GPU"),
    (r"cudatrace (explain( job.log|$)|triage)", "nvJitLink 12.4"),
    (r"cudatrace diff", "LD_LIBRARY_PATH"),
    (r"cudatrace", "shadowed-library"),
]


@pytest.fixture
def project(shop):
    """Returns the environment of a user whose train.py has just failed."""
    fault = Shadowing(shop)
    for name, script in STAND_INS.items():
        shop.write(f"tools/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)
    shop.link("cudatrace/bin/cudatrace", CUDATRACE)
    shop.write("train.py", f"from ctypes import CDLL; CDLL('libcuda.so.1'); CDLL('{fault.user}')")
    frameworks = Frameworks(shop)
    frameworks.with_torch()
    site = frameworks.path
    shop.link(".venv", "venv")
    for path in ("build/extension.so", site / "package/extension.so"):
        extension = shop.library(path, needs=[fault.user], runpath=str(fault.user.parent))
    shop.wheel(site, "package-1.0", extension)

    driver = doubles.driver(shop).parent
    env = {"PATH": f"{shop / 'tools'}:{shop / 'cudatrace/bin'}:/usr/bin:/bin"}
    shop.trace("python", "train.py", env={**env, "LD_LIBRARY_PATH": driver})
    bundle(shop, name="good.json")
    env["LD_LIBRARY_PATH"] = f"{fault.old.parent}:{driver}"
    shop.write("job.log", shop.run("python", "train.py", env=env).stderr)
    shop.write("tickets/1.md", (shop / "job.log").read_text())
    shop.trace("python", "train.py", env=env)
    bundle(shop)
    return env


@pytest.mark.parametrize("name", [name for name in BLOCKS if not BLOCKS[name].startswith("make")])
def test_block(shop, project, name):
    exports = ""
    for line in BLOCKS[name].splitlines():
        line = line.split("  #")[0].strip()
        if line.startswith("export "):
            exports += f"{line}; "
            continue
        output = re.search(r"--output (\S+)", line)
        if output:
            (shop / output[1]).unlink(missing_ok=True)
        done = shop.run("sh", "-c", exports + line, env=project)
        shown = (shop / output[1]).read_text() if output else done.stdout + done.stderr
        expected = next(text for pattern, text in EXPECTATIONS if re.search(pattern, line))
        assert done.returncode in (0, 1) and re.search(expected, shown), (line, shown)


def test_workflow_comments_only_on_a_fault(shop, project):
    script = re.search(r"run: \|\n(.*?)```", (ROOT / "docs/pasted-tickets.md").read_text(), re.S)[1]
    for body, has_comment in ((shop / "job.log").read_text(), True), ("Thanks!", False):
        issue = {"TITLE": "$(touch ran)", "BODY": body, "ISSUE": "1"}
        done = shop.run("bash", "-e", "-c", script, env=project | issue)
        assert (done.returncode, "nvJitLink" in done.stdout) == (0, has_comment)
    assert not (shop / "ran").exists()


def test_make_targets_exist():
    """Running them is the job of .ci/run."""
    targets = re.search(r"^\.PHONY: (.*)", (ROOT / "Makefile").read_text(), re.M)[1].split()
    named = {
        name
        for page in PAGES
        for name in re.findall(r"(?m)(?:^|`)make ([a-z][\w-]*)", page.read_text())
    }
    assert {"demo", "test"} <= named <= {*targets, "fuzz-elf"}


def test_the_readmes_report_is_worded_as_the_real_one(shop, project):
    sample = re.search(r"```console\n\$ (.*?)\n(.*?)```", PAGES[0].read_text(), re.S)
    real = shop.run(*shlex.split(sample[1]), env=project).stderr

    shown = sample[2][sample[2].index("error[") :].splitlines()
    # Paths, versions and the rule that lost are the sample's own.
    starts = [
        re.split(r"/|__nv|(?<=searched before)", line)[0]
        for line in shown
        if "--verbose" not in line
    ]
    assert [start for start in starts if f"\n{start}" not in real] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_source_files_and_functions_that_it_names_exist(page):
    named = re.findall(
        r"(?:`(\w+)` in )?`((?:tools|shim|include|tests)/[\w./-]+)`", page.read_text()
    )
    for name, path in named:
        assert (ROOT / path).exists(), path
        assert not name or re.search(rf"\b{name}\b", (ROOT / path).read_text()), (name, path)
