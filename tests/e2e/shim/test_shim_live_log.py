"""The live lines and the report at exit. A shell script takes the place of the command."""

import os
import subprocess

import pytest

from workshop import CUDATRACE

LOAD = "dlopen(arguments[1], RTLD_NOW);"
LIVE = {"CUDATRACE_LOG": "live"}


def first_words(stderr):
    return [line.removeprefix("cudatrace: ").split()[0] for line in stderr.splitlines()]


@pytest.mark.parametrize(
    ("level", "words"),
    [
        (None, "read loaded failed report"),
        ("live", "read loaded failed report"),
        ("nonsense", "read loaded failed report"),
        ("all", "read opening loaded found missed opening failed report"),
        ("summary", "report"),
        ("off", ""),
    ],
)
def test_log_levels(shop, level, words):
    body = """void *handle = dlopen(arguments[1], RTLD_NOW);
        dlsym(handle, "cudaMalloc");
        dlsym(handle, "cudaAbsent");
        for (int i = 0; i < 3; i++) dlopen("libcudnn.so.0", RTLD_NOW), dlerror();"""
    environment = {"LD_PRELOAD": shop.install(), "CUDATRACE_LOG": level}
    done = shop.run(shop.main(body), shop.cudart(), env=environment)
    assert (done.returncode, done.stdout, first_words(done.stderr)) == (0, "", words.split())
    assert shop.symbols("misses") == ["cudaAbsent"]


def test_lines_name_the_trace_and_the_version(shop):
    library = shop.library("lib/libcublas.so.12.4.5.8")
    shim = shop.install('echo "$@" >&2; env >&2')
    done = shop.run(shop.loader(), library, env={"LD_PRELOAD": shim, "LD_LIBRARY_PATH": "/broken"})
    (trace,) = shop.traces.iterdir()
    assert done.stderr.splitlines()[:3] == [
        f"cudatrace: read this trace later with: cudatrace report '{trace}'",
        f"cudatrace: loaded {library} (version 12.4.5.8)",
        f"--report-at-exit {trace} {shop.events('start')[0]['pid']}",
    ]
    assert "\nHOME=" in done.stderr and "\nLD_" not in done.stderr


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ('dlopen("libm.so.6", RTLD_NOW); return 1;', 1),
        ('dlopen("libabsent.so", RTLD_NOW); dlerror();', 0),
        ('dlopen("libcuda.so.0", RTLD_NOW | RTLD_NOLOAD); dlerror(); return 1;', 1),
    ],
)
def test_silent_without_cuda_or_a_fatal_load(shop, body, status):
    shop.unchanged(shop.main(body), status=status, env=LIVE, shim=shop.install())


@pytest.mark.parametrize(("ending", "status"), [("return 1", 1), ("_exit(2)", 2)])
def test_failed_load_and_a_bad_end_get_a_report(shop, ending, status):
    program = shop.main(f'dlopen("libabsent.so", RTLD_NOW); dlerror(); {ending};')
    done = shop.run(program, env={"LD_PRELOAD": shop.install()})
    assert (done.returncode, done.stderr) == (status, "report --report-at-exit\n")


@pytest.mark.parametrize(
    "child",
    [
        'if (!fork()) { dlopen("libm.so.6", RTLD_NOW); exit(0); }',
        'if (!vfork()) { setenv("CUDA_VISIBLE_DEVICES", "1", 1); _exit(0); }',
    ],
)
def test_only_the_parent_reports(shop, child):
    environment = {"LD_PRELOAD": shop.install('echo "$3" >&2'), "CUDATRACE_LOG": "summary"}
    done = shop.run(shop.main(f"{LOAD} {child} wait(NULL);"), shop.cudart(), env=environment)
    assert done.stderr == f"{shop.events('start')[0]['pid']}\n"


@pytest.mark.parametrize("name", ["libcudart.so.12", "lib/libcudart.so.12"])
def test_load_takes_one_line(shop, name):
    library = shop.cudart()
    done = shop.run(shop.loader(runpath=shop / "lib"), name, env={"LD_PRELOAD": shop.install()})
    assert [line for line in done.stderr.splitlines() if "libcudart" in line] == [
        f"cudatrace: loaded {library}"
    ]


@pytest.mark.parametrize("level", ["live", "all"])
@pytest.mark.parametrize("name", ["libcudart.so.12", "lib/libcudart.so.12"])
def test_load_that_never_returns_is_named(shop, name, level):
    shop.module(
        "lib/libcudart.so.12", "__attribute__((constructor)) void die() { raise(SIGKILL); }"
    )
    done = shop.preloaded(shop.loader(runpath=shop / "lib"), name, env={"CUDATRACE_LOG": level})
    (trace,) = shop.traces.iterdir()
    first, *rest = done.stderr.splitlines()
    assert first.endswith(f"cudatrace report '{trace}'")
    assert rest == ([f"cudatrace: opening {name}"] if level == "all" else [])
    assert (shop.records()[-1]["e"], shop.records()[-1]["name"]) == ("dlopen", name)
    assert "libcudart.so.12" in shop.run(CUDATRACE, "report", trace).stdout


def test_nothing_goes_into_a_file_that_took_descriptor_two(shop):
    body = f'close(2); CHECK(open("precious", O_WRONLY | O_CREAT, 0600) == 2); {LOAD}'
    shop.unchanged(shop.main(body), shop.cudart(), env=LIVE, shim=shop.install())
    assert (shop / "precious").read_bytes() == b""
    assert "libcudart.so.12" in shop.objects()


def test_nothing_goes_into_a_childs_captured_output(shop):
    script = f'echo "[$({shop.loader()} {shop.cudart()} 2>&1)]"'
    assert shop.unchanged("sh", "-c", script, env=LIVE, shim=shop.install()).stdout == "[]\n"
    assert "libcudart.so.12" in shop.objects()


@pytest.mark.parametrize("pipe", ["closed", "full"])
def test_unread_stderr_neither_kills_nor_stops_the_program(shop, pipe):
    reader, writer = os.pipe()
    with open(reader, "rb") as reading, open(writer, "wb", buffering=0) as writing:
        if pipe == "closed":
            reading.close()
        else:
            os.set_blocking(writer, False)
            writing.write(bytes(1 << 20))
            os.set_blocking(writer, True)
        environment = {**shop.environment, "LD_PRELOAD": shop.install(None)}
        command = [shop.loader(), shop.cudart()]
        assert subprocess.run(command, env=environment, stderr=writing, timeout=120).returncode == 0
    assert "libcudart.so.12" in shop.objects()


def test_control_characters_do_not_reach_the_terminal(shop):
    library = shop.library("\x1b[2J/libcudart.so.12")
    done = shop.run(shop.loader(), library, env={"LD_PRELOAD": shop.install()})
    assert "\\x1b[2J/libcudart" in done.stderr and "\x1b" not in done.stderr
