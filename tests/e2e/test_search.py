"""fix --search, on variables, paths and caches."""

import json
import math
import os
import signal
import subprocess
import time

import jsonschema
import pytest

import doubles
from fingerprint import fingerprint
from searching import ERROR, Engine, credited, decoys, tried
from workshop import BUILD, CUDATRACE, ROOT, search_path


@pytest.fixture
def engine(shop):
    shop.environment["USER"] = "nobody-here"  # whose torch.compile cache is empty
    return Engine(shop)


@pytest.mark.parametrize(
    ("count", "place"), [(1, 0), (2, 0), (2, 1), (7, 0), (7, 3), (7, 6), (14, 13), (100, 0), (100, 1), (100, 61), (100, 99)]
)  # fmt: skip
def test_one_culprit_takes_at_most_log2_n_plus_5_runs(shop, engine, count, place):
    culprit, env = f"NCCL_OPTION_{place}", decoys(count)
    engine.write(f"if get('{culprit}'): {ERROR}")
    before = fingerprint(engine.site.prefix)
    report = engine.search(f"if get('{culprit}'): {ERROR}", env=env)
    assert credited(report)["env"] == {culprit: None} and report.status == 0
    assert engine.runs <= math.log2(count) + 5 and len(tried(report)) == count
    assert report["search"]["experiments"][-1]["changes"] == [f"unset {culprit}"]
    assert report.first["code"] == "bad-setting" and fingerprint(engine.site.prefix) == before
    assert shop.paste(report.fix, *engine.command, env=env).returncode == 0


def test_it_says_first_what_it_will_do_and_hides_the_reruns_output(shop, engine):
    engine.write(f"print('out')\nif get('TORCH_X'): {ERROR}")
    done = shop.cudatrace("fix", "--search", "--", *engine.command, env={"TORCH_X": "1"})
    assert "run many times" in done.stderr.splitlines()[0] and done.stdout == "out\n" * 2
    assert "rerun 2 of at most 20, unset TORCH_X: succeeded" in done.stderr
    assert done.stderr.count("Traceback") == 1 and "\n  unset TORCH_X\n" in done.stderr
    assert len(list(shop.traces.glob("*.jsonl"))) == 1


@pytest.mark.parametrize(
    "code",
    [
        f"if get('NCCL_OPTION_3') or get('NCCL_OPTION_9'): {ERROR}",
        f"if get('NCCL_OPTION_3'): raise OSError('first')\nif get('NCCL_OPTION_9'): {ERROR}",
        f"if get('NCCL_OPTION_9'): raise OSError('first')\nif get('NCCL_OPTION_3'): {ERROR}",
    ],
)
def test_two_culprits(engine, code):
    report = engine.search(code, env=decoys(14))
    assert credited(report)["env"] == {"NCCL_OPTION_3": None, "NCCL_OPTION_9": None}
    assert [each["code"] for each in report["findings"]] == ["bad-setting"] * 2


@pytest.mark.parametrize("needed", [1, 12])
@pytest.mark.parametrize(
    "complaint", ["os.environ['{}']", "assert get('{}')", "get('{}') or os.abort()"]
)
@pytest.mark.parametrize("is_before", [True, False])
def test_variable_that_the_program_needs_is_kept(engine, needed, complaint, is_before):
    lines = [complaint.format(f"NCCL_OPTION_{needed}"), f"if get('NCCL_OPTION_6'): {ERROR}"]
    report = engine.search("\n".join(lines if is_before else lines[::-1]), env=decoys(14))
    assert credited(report)["env"] == {"NCCL_OPTION_6": None}


@pytest.mark.parametrize("condition", ["run == 1", "run <= 2", "run <= 3", "run % 2", "run % 3"])
@pytest.mark.parametrize("count", [4, 16])
def test_failure_that_goes_by_itself_credits_nothing(engine, condition, count):
    report = engine.search(f"if {condition}: {ERROR}", env=decoys(count))
    assert credited(report) is None and report.status == 1
    assert report.codes == ["flaky"] or (condition == "run <= 3" and engine.runs == 3)


def test_another_error_is_no_success(engine):
    report = engine.search(f"if get('TORCH_X'): {ERROR}\nraise OSError('no')", env={"TORCH_X": "1"})
    assert credited(report) is None and report.status == 1
    assert "'unset TORCH_X' gives another error" in report["search"]["conclusion"]


def test_entry_of_the_library_path(shop, engine):
    needed, old, new = (shop.library(f"{d}/{n}", source=f"int f(void) {{ return {v}; }}")
        for d, n, v in (("needed", "liba.so", 0), ("old", "libb.so", 1), ("new", "libb.so", 0)))  # fmt: skip
    env = search_path("/none", needed.parent, old.parent, new.parent, old.parent)
    code = f"import ctypes\nctypes.CDLL('liba.so')\nif ctypes.CDLL('libb.so').f(): {ERROR}"
    report = engine.search(code, env=env | decoys(5))
    assert credited(report)["env"] == search_path("/none", needed.parent, new.parent)
    assert (report.first["code"], report.first["culprit"]) == ("shadowed-library", str(old.parent))


def test_entries_of_the_preload_and_of_pythons_path(shop, engine):
    kept, bad = shop.library("libkept.so"), shop.library("libbad.so")
    shop.write("mine/helper.py", ""), shop.write("stale/plugin.py", "")
    env = {"LD_PRELOAD": f"{bad} {kept}", "PYTHONPATH": f"{shop / 'mine'}:{shop / 'stale'}"}
    code = f"""import helper, importlib.util
if 'libbad' in open('/proc/self/maps').read() or importlib.util.find_spec('plugin'): {ERROR}"""
    report = engine.search(code, env=env)
    assert credited(report)["env"] == {"LD_PRELOAD": str(kept), "PYTHONPATH": str(shop / "mine")}


def test_user_site(shop, engine):
    shop.write("venv/pyvenv.cfg", "home = /usr/bin\ninclude-system-site-packages = true\n")
    shop.write(f"home/.local/lib/{engine.site.path.parent.name}/site-packages/plugin.py", "")
    report = engine.search(f"import importlib.util\nif importlib.util.find_spec('plugin'): {ERROR}")
    assert credited(report)["env"] == {"PYTHONNOUSERSITE": "1"}


def test_variable_and_the_build_that_it_left_in_a_cache(shop, engine):
    code = f"""cache = get('TORCH_EXTENSIONS_DIR', get('HOME') + '/.cache/torch_extensions')
os.makedirs(cache, exist_ok=True)
if not os.listdir(cache): open(cache + '/ext', 'w').write(get('TORCH_ARCH', 'right'))
if open(cache + '/ext').read() != 'right': {ERROR}"""
    env = {"TORCH_ARCH": "8.0", **decoys(3)}
    report = engine.search(code, env=env)
    old = shop / "home/.cache/torch_extensions"
    assert credited(report)["env"] == {"TORCH_ARCH": None, "TORCH_EXTENSIONS_DIR": f"{old}-2"}
    assert (old / "ext").read_text() == "8.0" and not list(shop.traces.glob(".cudatrace-cache*"))
    assert shop.paste(report.fix, *engine.command, env=env).returncode == 0


def test_variable_that_is_named_for_the_package_in_the_error(engine):
    report = engine.search(f"if get('ENGINE_FAST'): {ERROR}", env={"ENGINE_FAST": "1"})
    assert credited(report)["env"] == {"ENGINE_FAST": None}


def test_going_back_comes_before_the_bisection(shop, engine):
    shop.environment |= search_path(doubles.driver(shop).parent) | decoys(30)
    code = f"torch.cuda.is_available()\nif get('TORCH_X') != 'good': {ERROR}"
    engine.write(code)
    assert shop.trace(*engine.command, env={"TORCH_X": "good"}).status == 0
    report = engine.search(code, env={"TORCH_X": "bad"})
    assert credited(report)["env"] == {"TORCH_X": "good"} and engine.runs == 5


def test_fix_of_a_rule_comes_first_and_the_search_works_without_it(shop, engine):
    old, new = shop.library("old/libnvJitLink.so.12"), shop.library("new/libnvJitLink.so.12", ["f"])
    user = shop.library("libcusparse.so.12", calls=["f"], needs=[new])
    code, env = f"import ctypes\nctypes.CDLL('{user}')", search_path(old.parent, new.parent)
    report = engine.search(code + f"\nif get('NCCL_OPTION_2'): {ERROR}", env=env | decoys(4))
    assert credited(report)["env"] == search_path(new.parent) | {"NCCL_OPTION_2": None}
    assert report["search"]["experiments"][1]["changes"][0].startswith("the fix for shadowed-lib")
    engine.write(code)
    alone = BUILD / "tests/without-rules/cudatrace", "fix", "--search", "--", *engine.command
    done = shop.run(*alone, env=env)
    assert (
        "the fix for" not in done.stderr
        and "succeeded" in done.stderr
        and f"LD_LIBRARY_PATH='{new.parent}'" in done.stderr
    )


def test_fixes_of_causes_that_tie_are_tried(shop):
    shop.library("app/private/libcudnn_graph.so.77")
    source = """#include <dlfcn.h>
    static int has_failed;
    void *dlopen(const char *name, int flags) {
        void *volatile handle = ((void *(*)(const char *, int))dlsym(RTLD_NEXT, "dlopen"))(name, flags);
        has_failed = !handle;
        return handle;
    }
    char *dlerror(void) {
        return has_failed ? "libcudnn_graph.so.77: cannot allocate memory in static TLS block: No such file" : 0;
    }"""
    command = shop.loader("app/loader", runpath="$ORIGIN/private"), "libcudnn_graph.so.77"
    env = {"LD_PRELOAD": shop.library("libprofiler.so", source=source)}
    assert len(shop.trace(*command, env=env).first["candidates"]) == 2
    report = shop.report("fix", "--search", "--", *command, env=env)
    assert credited(report) and all(name.startswith("the fix for") for name in tried(report))


def test_what_belongs_to_the_job_or_the_user_is_never_touched(shop, engine):
    env = {
        "CUDA_VISIBLE_DEVICES": "-1",
        "NVIDIA_VISIBLE_DEVICES": "GPU-1",
        "JAX_CUDA_VISIBLE_DEVICES": "0",
        "CUDA_DEVICE_ORDER": "PCI_BUS_ID",
        "CUDA_MPS_PIPE_DIRECTORY": "/run/mps",
        "SLURM_JOB_ID": "7",
        "TORCHELASTIC_RUN_ID": "7",
        "VLLM_API_KEY": "hunter2",
        "VLLM_API_KEYS": "hunter2",
        "JAX_LOCAL_DEVICE_IDS": "0",
        "ENGINE_DRY_RUN": "1",
        "TORCH_MIRROR": "https://me:hunter2@example.org",
        "OUTPUT_DIR": "/data",
        "PYTHONDONTWRITEBYTECODE": "1",
    }
    code = f"if {{k: get(k) for k in {list(env)}}} != {env}: open('touched', 'w')\n"
    code += "assert torch.cuda.is_available(), 'No CUDA GPUs are available'"
    report = engine.search(code, env=env | search_path(doubles.driver(shop).parent) | decoys(2))
    assert not (shop / "touched").exists() and credited(report) is None
    assert "CUDA_VISIBLE_DEVICES" in str(report["search"]["not_tried"])


@pytest.mark.parametrize("is_started_first", [True, False])
def test_hiding_the_driver_is_no_fix(shop, engine, is_started_first):
    driver = doubles.driver(shop).parent
    start = "torch.cuda.is_available()"
    condition = start if is_started_first else f"'driver' in get('LD_LIBRARY_PATH', '') or {start}"
    report = engine.search(f"if {condition}: {ERROR}", env=search_path(driver))
    assert credited(report) is None and "without entry 1 of LD_LIBRARY_PATH" in tried(report)


def test_run_that_only_fell_back_to_the_cpu(shop, engine):
    bad, good = doubles.driver(shop, "bad", status=999).parent, doubles.driver(shop).parent
    report = engine.search("torch.cuda.is_available()", env=search_path(bad, good))
    assert credited(report)["env"] == search_path(good) and report["verdict"] == "ok"


def test_nothing_helps_and_the_bundle_says_what_was_tried(shop, engine):
    code = f"if not get('TORCH_X'): raise OSError('private words')\n{ERROR}"
    env = {"TORCH_X": "private-value", "PYTHONPATH": "/srv/private-path", **decoys(2)}
    report = engine.search(code, env=env)
    assert credited(report) is None and "--packages" in str(report["search"]["not_tried"])
    jsonschema.validate(report, json.loads((ROOT / "docs/report.schema.json").read_text()))
    sent = shop.cudatrace("bundle").stdout
    received = shop.report("report", shop.write("sent.json", sent))
    assert "private" not in sent and tried(received) == tried(report)
    assert "without entry 1 of PYTHONPATH" in shop.cudatrace("bundle", "--format=markdown").stdout


def test_limit_on_reruns_is_kept_and_said(engine):
    report = engine.search(ERROR, "--rounds", "2", env=decoys(3))
    assert engine.runs <= 3 and "limit of 2 reruns" in report["search"]["not_tried"][-1]
    report = engine.search(f"if get('NCCL_OPTION_20'): {ERROR}", "--rounds=6", env=decoys(64))
    assert engine.runs <= 7 and "fewer may do" in credited(report)["summary"]


def is_alive(pid):
    try:
        return ") Z " not in open(f"/proc/{pid}/stat").read()
    except OSError:
        return False


HANG = """import subprocess
worker = subprocess.Popen(['sh', '-c', 'trap "" TERM; exec sleep 600'], start_new_session=True)
open('pids.new', 'w').write(f'{os.getpid()} {worker.pid}'); os.rename('pids.new', 'pids')
time.sleep(600)"""


def test_rerun_that_hangs_is_stopped_with_its_workers(shop, engine):
    report = engine.search(f"if get('TORCH_X'): {ERROR}\n{HANG}", env={"TORCH_X": "1"})
    assert not any(map(is_alive, (shop / "pids").read_text().split()))
    assert "either works or hangs" in report.first["summary"] and report.status == 1
    assert (report.fix["env"], report.fix["proof"]) == ({"TORCH_X": None}, "none")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interruption_gives_what_is_known(shop, engine, number):
    engine.write(f"if get('TORCH_X'): {ERROR}\n{HANG}")
    env = {name: str(value) for name, value in shop.environment.items()} | {"TORCH_X": "1"}
    command = CUDATRACE, "fix", "--search", "--", *engine.command
    options = {"env": env, "cwd": shop.root, "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen(command, text=True, stdin=subprocess.DEVNULL, **options) as search:
        while not (shop / "pids").exists() and search.poll() is None:
            time.sleep(0.02)
        os.killpg(search.pid, number)
        text = search.communicate(timeout=60)[1]
    assert search.returncode == -number
    assert "no change: the same error" in text.split("What fix --search tried")[1]
    assert "the search was interrupted" in text and "verdict: " in text
    assert not any(map(is_alive, (shop / "pids").read_text().split()))


def test_input_from_a_file_is_read_again(shop, engine):
    with shop.write("input", "data").open() as file:
        code = f"assert sys.stdin.read() == 'data'\nif get('TORCH_X'): {ERROR}"
        assert credited(engine.search(code, env={"TORCH_X": "1"}, stdin=file))


def test_input_from_a_pipe_is_replayed(shop, engine):
    code = f"data = sys.stdin.read()\nif get('TORCH_X'): {ERROR}\nopen('out', 'w').write(data)"
    assert credited(engine.search(code, env={"TORCH_X": "1"}, input="data"))
    assert (shop / "out").read_text() == "data"


def test_input_that_comes_late_ends_the_search_and_an_idle_pipe_does_not(shop, engine):
    late = "sh", "-c", '(until [ -s runs ]; do sleep .05; done; echo data) | "$@"', "sh"
    report = engine.search(f"sys.stdin.read()\n{ERROR}", env={"TORCH_X": "1"}, wrapper=late)
    assert engine.runs == 1 and "there was no search" in report.stderr
    reading, writing = os.pipe()
    assert credited(
        engine.search(f"if get('TORCH_X'): {ERROR}", env={"TORCH_X": "1"}, stdin=reading)
    )
    os.close(reading), os.close(writing)


@pytest.mark.parametrize(("then", "is_fixed"), [("", True), ("open('absent')", False)])
def test_script_that_hides_its_pythons_status(shop, engine, then, is_fixed):
    engine.command = "sh", "-c", '"$@" | cat', "sh", *engine.command
    report = engine.search(f"if get('TORCH_X'): {ERROR}\n{then}", env={"TORCH_X": "1"})
    assert bool(credited(report)) == is_fixed and report["search"]
    assert (
        "no fault to fix"
        not in shop.cudatrace("fix", "--", *engine.command, env={"TORCH_X": "1"}).stderr
    )


def test_fallback_from_a_gpu_that_does_not_start_is_no_fix(shop, engine):
    code = "if get('JAX_PLATFORMS'): raise RuntimeError('CUDA error: no backend')\ntorch.cuda.is_available()"
    env = search_path(doubles.driver(shop, status=100).parent) | {"JAX_PLATFORMS": "cuda"}
    assert credited(engine.search(code, env=env)) is None


@pytest.mark.parametrize("word", ["uuid.uuid4()", "tempfile.mkdtemp(prefix='build_', dir='.')"])
def test_error_with_a_random_word(engine, word):
    code = f"import tempfile, uuid\nif get('NCCL_OPTION_2'): raise RuntimeError(f\"{{{word}}} failed\")"
    assert credited(engine.search(code, env=decoys(5)))["env"] == {"NCCL_OPTION_2": None}


def test_command_that_cannot_be_repeated_rules_nothing_out(engine):
    report = engine.search(f"os.mkdir('out')\nif get('TORCH_X'): {ERROR}", env={"TORCH_X": "1"})
    assert "did not repeat" in report["search"]["conclusion"] and not tried(report)


def test_variables_that_the_command_sets_are_not_ruled_out(shop, engine):
    script = shop.write("job.sh", 'export TORCH_X=1\nexec "$@"\n')
    engine.command = "sh", script, "env", "NCCL_Y=1", *engine.command
    left = str(engine.search(f"if get('TORCH_X'): {ERROR}")["search"]["not_tried"])
    assert "TORCH_X that the command sets" in left and "NCCL_Y" in left


def test_workers_do_not_outlive_their_rerun(shop, engine):
    code = "import subprocess\nif run > 1: open('pid', 'w').write(str(subprocess.Popen(['sleep', '600']).pid))"
    engine.search(f"{code}\n{ERROR}")
    assert not is_alive((shop / "pid").read_text())


def test_blocking_launches_name_the_extension(shop, engine):
    shop.environment |= search_path(doubles.driver(shop, logs=True).parent)
    guilty, innocent = (doubles.failing(shop, engine.site.path / name, 700)
                        for name in ("fastops/_C.so", "torch/lib/libnext.so"))  # fmt: skip
    engine.site.add("fastops 1.0", guilty)
    code = f"""import ctypes
torch.cuda.is_available()
guilty, innocent = ctypes.CDLL('{guilty}'), ctypes.CDLL('{innocent}')
if get('CUDA_LAUNCH_BLOCKING'): guilty.launch(), innocent.launch(), guilty.launch()
else: innocent.launch()
raise RuntimeError('CUDA error: an illegal memory access was encountered')"""
    report = engine.search(code)
    assert (report.codes[0], report.first["culprit"]) == ("kernel-fault", str(guilty))
    assert "fastops 1.0" in report.first["summary"] and credited(report) is None
    assert "fastops 1.0" in shop.cudatrace("bundle").stdout


def test_healthy_command_is_run_once(engine):
    report = engine.search("")
    assert (engine.runs, report["search"]) == (1, None) and "no fault to fix" in report.stderr


def test_search_cannot_be_a_dry_run(shop):
    done = shop.cudatrace("fix", "--search", "--dry-run", "--", "true")
    assert done.returncode == 2 and "give one of them" in done.stderr


def test_plain_fix_suggests_the_search(shop, engine):
    engine.write(ERROR)
    done = shop.cudatrace("fix", "--", *engine.command)
    assert "fix --search" in done.stderr.splitlines()[-1] and "no fault to fix" not in done.stderr


@pytest.mark.parametrize(
    "later", ["ctypes.CDLL(open('cached').read())", "sys.exit(open('cached').read())"]
)
def test_plain_fix_does_not_repeat_or_credit_a_change_that_a_cache_defeats(shop, engine, later):
    env = search_path(shop.library("old/libcudart.so.11.0").parent)
    engine.site.library("nvidia/cublas/lib/libcublas.so.12")
    error = "libcublas.so.12: cannot open shared object file: No such file or directory"
    cached = "/gone/libcublas.so.12" if "CDLL" in later else f"OSError: {error}"
    engine.write(f"""import ctypes
if os.path.exists('cached'): {later}
open('cached', 'w').write({cached!r})
ctypes.CDLL('libcublas.so.12')""")
    done = shop.cudatrace("fix", "--", *engine.command, env=env)
    text = " ".join(done.stderr.split())
    assert engine.runs == 2 and "fixed what it could" not in text and "fix --search" in text
