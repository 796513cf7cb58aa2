"""`ok` and `program-error` each need evidence. Without it, the verdict is `unknown`."""

import json
import signal

import pytest

import doubles
from packages import Site
from shadowing import Shadowing, bundle, report_on
from workshop import require, search_path

PYTHON = "/usr/bin/python3"
SITE = "env/lib/python3.11/site-packages"
NOISE = "W tensorflow/compiler/tf2tensorrt/utils/py_utils.cc:38] TF-TRT Warning: Could not find TensorRT\n"


def train(shop, code, files=None, env=None):
    for name, content in (files or {}).items():
        shop.write(name, content)
    paths = f"{shop / SITE}:{shop / 'checkout'}"
    return shop.trace(
        PYTHON, shop.write("app/train.py", code), env={"PYTHONPATH": paths, **(env or {})}
    )


@pytest.mark.parametrize(
    ("code", "files", "place"),
    [
        ("rates = {}\nrates['lr']", {}, "train.py, line 2"),
        ("raise RuntimeError('the loss is not finite')", {}, "train.py, line 1"),
        ("import data.rows\ndata.rows.mean([])", {"app/data/rows.py": "def mean(rows):\n    return 1 / len(rows)"}, "rows.py, line 2"),
        ("import engine\nengine.call(lambda: [][0])", {f"{SITE}/engine.py": "def call(f): f()"}, "train.py, line 2"),
        ("open('absent.csv')", {}, "train.py, line 1"),
        ("def f(:", {}, "train.py, line 1"),
    ],
)  # fmt: skip
def test_error_in_the_users_own_file(shop, code, files, place):
    report = train(shop, code, files)
    assert report["verdict"] == "program-error" and f"raised in your {place}:" in report["summary"]
    assert report["ending"] == {"status": 1, "signal": None}
    sent = bundle(shop)
    assert json.loads(sent.read_text())["verdict"] == "program-error"
    assert report_on(shop, sent)["verdict"] == "program-error"
    log = shop.write("job.log", report.stderr)
    assert shop.report("explain", log)["verdict"] == "program-error"


@pytest.mark.parametrize(
    ("code", "files"),
    [
        ("import engine\nengine.run()", {f"{SITE}/engine.py": "def run(): {}['lr']"}),
        ("import engine\nengine.run()", {"checkout/engine.py": "def run(): {}['lr']"}),
        ("import engine", {"app/engine/__init__.py": "raise ValueError('bad build')"}),
        ("import engine", {f"{SITE}/engine/__init__.py": "import hooks", "app/hooks.py": "{}['lr']"}),
        ("import engine\nengine.run()", {f"{SITE}/engine.py": "def run(): exec('{}[0]')"}),
        ("import engine\nengine.row_stack", {f"{SITE}/engine.py": ""}),
        ("import engine\nengine.run(fused=1)", {f"{SITE}/engine.py": "def run(): pass"}),
        ("from engine import run", {f"{SITE}/engine.py": ""}),
        ("import engine\ntry: engine.run()\nexcept KeyError as e: raise ValueError('no') from e", {f"{SITE}/engine.py": "def run(): {}['lr']"}),
        ("gpus = []\ngpus[0]", {}),
        ("import os\nos.environ['CUDA_HOME']", {}),
        ("device = 'cpu'\nassert device != 'cpu'", {}),
        ("import ctypes\nctypes.pythonapi.PyErr_SetString(ctypes.py_object(RuntimeError), b'op failed')", {}),
        ("import sys\nsys.exit('bad config')", {}),
        ("import traceback\ntry: 1 / 0\nexcept Exception: traceback.print_exc()\nexit(3)", {}),
        ("import logging\ntry: 1 / 0\nexcept Exception: logging.exception('skipped')\nexit(1)", {}),
        ("import threading\nt = threading.Thread(target=lambda: 1 / 0)\nt.start(), t.join(), exit(1)", {}),
        ("raise RuntimeError('CUDA error: an illegal memory access was encountered')", {}),
    ],
)  # fmt: skip
def test_error_that_may_be_the_environments(shop, code, files):
    assert train(shop, code, files)["verdict"] == "unknown"
    assert report_on(shop, bundle(shop))["verdict"] == "unknown"


def test_name_that_a_failed_load_left_undefined_is_not_the_users_error(shop):
    code = "import ctypes\ntry: fast = ctypes.CDLL('{}')\nexcept OSError: pass\n{}"
    assert train(shop, code.format("libcudart.so.77", "fast.run()"))["verdict"] == "unknown"
    assert train(shop, code.format("libcudart.so.77", "{}['lr']"))["verdict"] == "program-error"


def test_programs_own_check_for_a_gpu_is_not_its_error(shop):
    code = "import ctypes\ncount = not ctypes.CDLL('libcuda.so.1').cuInit(0)\n{}"
    env = search_path(doubles.driver(shop, status=100).parent)
    for ending in "64 // count", "raise RuntimeError('nothing to train on')":
        assert train(shop, code.format(ending), env=env)["verdict"] == "unknown"
    assert train(shop, code.format("{}['lr']"), env=env)["verdict"] == "program-error"


def test_one_tasks_own_error_does_not_cover_anothers_crash(shop):
    for task, code in enumerate(["{}['lr']", "import os; os.kill(os.getpid(), 11)"]):
        variables = {"SLURM_ARRAY_JOB_ID": 7, "SLURM_ARRAY_TASK_ID": task, "SLURM_PROCID": 0}
        train(shop, code, env=variables)
    assert report_on(shop)["verdict"] == "unknown"


@pytest.mark.parametrize(
    ("ending", "verdict"),
    [("true", "ok"), ("exec ls", "ok"), ("exit 3", "unknown"), ("kill -9 $$", "unknown")],
)
def test_script_under_the_bare_preload(shop, ending, verdict):
    shop.preloaded("bash", "-c", f'"$@"; {ending}', "bash", shop.loader(), doubles.runtime(shop))
    assert report_on(shop)["verdict"] == verdict


def test_kernel_fault_is_the_programs_only_if_no_library_has_kernels(shop):
    env = search_path(doubles.driver(shop).parent)
    source = """#include <stdio.h>
        int main(int count, char **names) {
            while (*++names) dlopen(*names, 2);
            return fputs("CUDA error: misaligned address\\n", stderr), 1;
        }"""
    command = shop.program("app", source), "libcuda.so.1"
    assert shop.trace(*command, env=env)["verdict"] == "program-error"
    assert shop.trace(*command, doubles.cublas(shop), env=env)["verdict"] == "unknown"


def test_crash(shop):
    report = shop.trace("sh", "-c", "ulimit -c 0; kill -SEGV $$")
    sent = json.loads(bundle(shop).read_text())
    for each in report, sent:
        assert each["verdict"] == "unknown"
        assert each["ending"] == {"status": None, "signal": signal.SIGSEGV}


def test_ending_that_the_preload_could_not_record(shop):
    source = "int main(int count, char **names) { dlopen(names[1], 2); raise(9); }"
    shop.preloaded(shop.program("app", source), doubles.runtime(shop))
    report = report_on(shop)
    assert (report["verdict"], report["ending"]) == ("unknown", None)


@pytest.mark.parametrize(
    ("log", "verdict"),
    [
        ("step 1\nstep 2\n", "unknown"),
        (NOISE, "ok"),
        (NOISE + "Segmentation fault (core dumped)\n", "unknown"),
        (NOISE + "Fatal: the frobnicator stopped\n", "unknown"),
    ],
)
def test_log(shop, log, verdict):
    report = shop.report("explain", shop.write("job.log", log))
    assert (report.status, report["verdict"], report["ending"]) == (0, verdict, None)
    assert shop.cudatrace("explain", "--strict", "job.log").returncode == (verdict != "ok")


def static(shop, name="bin/static", source="int main() {}"):
    return shop.program(name, source, flags=["-static"])


def strictly(shop, script):
    """The verdict of a shell script, in which $0 is a program that uses CUDA."""
    env = {"PATH": f"{shop / 'bin'}:/usr/bin:/bin:/sbin"}
    program = shop.program(
        "bin/gpu", "int main() {}", needs=[doubles.runtime(shop)], rpath=shop / "cuda"
    )
    report = shop.report("run", "--strict", "--", "sh", "-c", script, program, env=env)
    assert report.status == (report["verdict"] != "ok") and report["ending"]["status"] == 0
    assert report_on(shop, bundle(shop))["verdict"] == report["verdict"]
    return report["verdict"]


@pytest.mark.parametrize(
    ("script", "verdict"),
    [
        ("docker run image; true", "unknown"),
        ('"$0"; docker run image; true', "unknown"),
        ('apptainer "$0"', "ok"),
        ("ssh node train; true", "unknown"),
        ('"$0"; ssh node true; true', "ok"),
        ('env -i "$0"; true', "unknown"),
        (f'"$0"; env -i {PYTHON} -c ""; true', "unknown"),
        ('env -i /usr/bin/timeout 99 "$0"; true', "unknown"),
        (
            f"""{PYTHON} -c 'import os; del os.environ["LD_PRELOAD"]; os.system("true")'""",
            "unknown",
        ),
        (f"""{PYTHON} -c 'import os; os.system("true")'""", "ok"),
        ("ldd /bin/ls >/dev/null; true", "ok"),
        ("exec static", "unknown"),
        ("static; true", "unknown"),
        ('static; "$0"', "ok"),
        ('exec static-launcher "$0"', "ok"),
        ("ldconfig -p >/dev/null; env -i uname; true", "ok"),
        ("absent 2>/dev/null; /absent/docker 2>/dev/null; true", "ok"),
    ],
)
def test_verdict_when_a_child_is_not_traced(shop, script, verdict):
    for name in "static", "docker", "ssh":
        static(shop, f"bin/{name}")
    for name in "apptainer", "static-launcher":
        static(
            shop,
            f"bin/{name}",
            "int main(int c, char **v) { if (!fork()) execv(v[1], v + 1); wait(0); }",
        )
    assert strictly(shop, script) == verdict


def test_program_for_musl_is_not_called_ok(shop):
    require("musl-gcc")
    shop.run("musl-gcc", "-xc", "-", "-o", "app", input="int main() {}", check=True)
    assert shop.trace(shop / "app")["verdict"] == "unknown"


def test_every_gpu_option_is_judged(shop):
    library = shop.library("ext.so", source=doubles.device_code("sm_80"))
    gpus = [word for gpu in ("sm_75", "sm_80", "sm_120") for word in ("--gpu", gpu)]
    report = shop.report("check", *gpus, library)
    assert report.codes == ["no-kernel-image"] and "(sm_75, sm_120)" in report.first["summary"]
    assert "code=sm_75 -gencode arch=compute_120" in report.fix["summary"]


@pytest.mark.parametrize("words", [["check", "--driver", "535"], ["report", "--log", "a"]])
def test_second_input_that_would_replace_the_first_is_refused(shop, words):
    done = shop.cudatrace(*words, *words[1:])
    assert done.returncode == 2 and "only once" in done.stderr


UNKNOWN_ERROR = "RuntimeError: CUDA error: a new kind of failure\n"


def test_error_long_before_the_end_of_a_log(shop):
    log = shop.write("job.log", f"{NOISE}{UNKNOWN_ERROR}" + "shutting down worker\n" * 30_000)
    shop.trace("false")
    for report in shop.report("explain", log), shop.report("report", "--log", log):
        assert report.codes == ["unexplained"] and "a new kind" in report.first["summary"]


def test_log_past_the_size_limit_is_not_called_ok(shop):
    shop.trace("true")
    with (shop / "job.log").open("w") as log:
        log.write(UNKNOWN_ERROR)
        log.truncate(65 << 20)
    report = shop.report("report", "--log", "job.log")
    assert report["verdict"] == "unknown" and "last 32 MiB" in report["limits"][0]


def test_packages_past_the_limit(shop):
    site = Site(shop)
    site.torch()
    for number in range(1001):
        site.add(f"p{number} 1", requires=["torch>=2"])
    report = site.check()
    assert report["verdict"] == "unknown" and "limit of 1000" in report["summary"]
    site.extension("torchvision 0.20.1", "torch==2.5.1")
    assert site.check().codes == ["version-conflict"]


@pytest.mark.parametrize(("depth", "verdict"), [(10, "failed"), (70, "unknown")])
def test_extension_deep_in_a_package(shop, depth, verdict):
    site = Site(shop)
    site.library("a/" * depth + "ext.so", needs=[shop.library("gone/libcudnn.so.77")])
    assert site.check()["verdict"] == verdict


def test_log_setting_off_silences_run(shop):
    fault = Shadowing(shop)
    env = {**fault.broken, "CUDATRACE_LOG": "off"}
    plain = shop.run(*fault.command, env=env)
    assert shop.cudatrace("run", "--", *fault.command, env=env).stderr == plain.stderr
    assert report_on(shop).codes == ["shadowed-library"]
    for options in ["--format=text"], ["--output", "/dev/stderr"]:
        assert "verdict" in shop.cudatrace("run", *options, "--", *fault.command, env=env).stderr
