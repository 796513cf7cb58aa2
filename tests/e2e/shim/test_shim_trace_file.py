"""The trace stays small, private and whole, and trouble with it never reaches the program."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from workshop import SHIM, require, search_path

MANY_FAILURES = """for (int i = 0; i < 300; i++) {
        char name[32];
        sprintf(name, "libabsent%d.so", i);
        dlopen(name, RTLD_NOW);
        CHECK(dlerror());
    }"""
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's file")
OTHER_USER = 54321


def with_tmpfs(shop, directory, options):
    """A command prefix that mounts a private file system on `directory`."""
    directory.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o {options} none "$0" && exec "$@"'
    prefix = ["unshare", "-rm", "sh", "-c", script, directory]
    if not shutil.which("unshare") or shop.run(*prefix, "true").returncode:
        pytest.skip("cannot mount a tmpfs in a user namespace")
    return prefix


def trace_size(shop):
    return sum(path.stat().st_size for path in shop.traces.iterdir())


def name_of_own_trace(shop):
    """Gives an environment that joins a run, and the file that this run's trace is to be."""
    environment = {"CUDATRACE_RUN": f"1-1,c,0,0,0,elsewhere,{shop.traces}"}
    shop.preloaded(shop.loader(), env=environment)
    (path,) = shop.traces.iterdir()
    path.unlink()
    return environment, path


@pytest.mark.parametrize(
    "call",
    [
        'dlsym(handle, "cudaMalloc")',
        'dlsym(RTLD_DEFAULT, "puts")',
        'if (i % 10 == 0) dlsym(handle, "cudaAbsent")',
        "if (i % 50 == 0) dlclose(dlopen(arguments[1], RTLD_NOW))",
        'if (i % 500 == 0) dlopen("libabsent.so", RTLD_NOW), dlerror()',
    ],
)
def test_a_loop_of_a_million_adds_no_record(shop, call):
    body = f"""void *handle = dlopen(arguments[1], RTLD_NOW);
        for (int i = 0, end = atoi(arguments[2]); i < end; i++) {{ {call}; }}"""
    program, library = shop.main(body), shop.cudart()
    shop.unchanged(program, library, 1000, watch_files=False)
    after_a_thousand = len(shop.records()), len(shop.symbols("hits"))
    shutil.rmtree(shop.traces)
    shop.unchanged(program, library, 1_000_000, watch_files=False)
    assert (len(shop.records()), len(shop.symbols("hits"))) == after_a_thousand


@pytest.mark.parametrize("pattern", ["%1$s/jit/m%2$d.so", "jit/m%2$d.so", "m%2$d.so"])
@pytest.mark.parametrize("closes", [0, 1])
def test_modules_are_recorded_without_reading_the_whole_map(shop, pattern, closes):
    require("strace")
    source = 'void *use() { return dlsym(dlopen("libcudart.so.12", RTLD_NOW), "cudaFree"); }'
    content = shop.module("template.so", source, soname="").read_bytes()
    names = {shop.write(f"jit/m{i}.so", content).name for i in range(200)}
    body = f"""dlopen("libcudart.so.12", RTLD_NOW);
        for (int i = 0; i < 200; i++) {{
            char name[999];
            sprintf(name, arguments[1], "{shop.root}", i);
            void *module = dlopen(name, RTLD_NOW);
            CHECK(((void *(*)())dlsym(module, "use"))());
            if ({closes} && i % 2) dlclose(module);
        }}"""
    watching = "strace", "-e", "openat", "-o", "calls", "-E", f"LD_PRELOAD={SHIM}"
    env = search_path(shop / "jit", shop.cudart().parent)
    assert shop.run(*watching, shop.main(body), pattern, env=env).returncode == 0
    assert names <= shop.objects()
    assert (shop / "calls").read_text().count("/proc/self/maps") == 1


def test_repeats_are_known_after_any_number_of_events(shop):
    body = """for (int i = 0; i < 60000; i++) {
            char name[32];
            sprintf(name, "/no/lib%d.so", i % 20000);
            dlopen(name, RTLD_NOW);
        }"""
    shop.unchanged(shop.main(body), watch_files=False)
    assert len(shop.events("dlopen")) == 20000


def test_hits_are_batched_and_none_is_lost(shop):
    names = [f"cudaFunction{i}" for i in range(600)]
    library = shop.library("lib/libcudart.so.12", names)
    shop.unchanged(shop.loader(), library, *(f"@{name}" for name in names))
    assert sorted(shop.symbols("hits")) == sorted(names)
    assert len(shop.events("hits")) < 20


def test_other_lookups_cannot_crowd_out_the_cuda_ones(shop):
    body = """void *math = dlopen("libm.so.6", RTLD_NOW);
        for (int i = 0; i < 40000; i++) {
            char name[32];
            sprintf(name, "generated%d", i);
            dlsym(math, name);
        }
        dlsym(dlopen(arguments[1], RTLD_NOW), "cudaAbsent");"""
    shop.unchanged(shop.main(body), shop.cudart(), watch_files=False)
    assert shop.symbols("misses") == ["cudaAbsent"]


def test_reused_handle_is_judged_afresh(shop):
    plain = shop.library("lib/libplain0.so.12", ["cudaFree"])
    body = """for (int i = 0; i < 20; i++) {
            void *handle = dlopen(arguments[i < 19 ? 1 : 2], RTLD_NOW);
            dlsym(handle, i < 19 ? "cudaFree" : "cudaMalloc");
            dlclose(handle);
        }"""
    shop.unchanged(shop.main(body), plain, shop.cudart())
    assert shop.symbols("hits") == ["cudaMalloc"]
    assert shop.events("unloaded", path=str(plain))


def test_odd_bytes_in_a_name_stay_valid_json(shop):
    shop.unchanged(shop.loader(), '?lib"\\\n\udcffé.so')
    assert shop.events("dlopen", name='lib"\\\n\uf7ffé.so')


def test_reused_descriptors_get_no_record(shop):
    body = """dlopen("libm.so.6", RTLD_NOW);
        int file = open("precious", O_WRONLY | O_CREAT, 0600);
        for (int descriptor = 3; descriptor < 1000; descriptor++) dup2(file, descriptor);
        dlopen("libabsent.so", RTLD_NOW);"""
    shop.unchanged(shop.main(body), watch_files=False)
    assert (shop / "precious").read_bytes() == b""
    assert shop.events("dlopen", name="libabsent.so")


@pytest.mark.parametrize(
    ("resource", "limit"),
    [("RLIMIT_FSIZE", 0), ("RLIMIT_FSIZE", 8000), ("RLIMIT_NOFILE", 3), ("RLIMIT_AS", 0)],
)
def test_resource_limits_do_not_harm_the_program(shop, resource, limit):
    body = f"""puts("ran");
        CHECK(!setrlimit({resource}, &(struct rlimit){{{limit}, {limit}}}));
        {MANY_FAILURES}"""
    shop.unchanged(shop.main(body), watch_files=False)
    assert shop.events("start") and (resource == "RLIMIT_AS" or trace_size(shop) <= 8000)


def test_cap_is_kept_and_stated(shop):
    program = shop.main(MANY_FAILURES.replace("libabsent%d.so", "libcudnn.so.%d00"))
    shop.unchanged(program, env={"CUDATRACE_MAX_BYTES": 10000})
    assert 9000 < trace_size(shop) <= 10000
    assert shop.events("cap") == [shop.records()[-1]]


def test_cap_is_stated_after_racing_writers_passed_it(shop):
    environment, path = name_of_own_trace(shop)
    path.write_text('{"e":"filler"}\n' * 100)
    shop.unchanged(shop.loader(), "?libcuda.so.0", env={**environment, "CUDATRACE_MAX_BYTES": 1490})
    assert shop.records()[100:] == [{"v": 1, "e": "cap"}]


def test_full_disk_costs_only_the_records_that_did_not_fit(shop):
    prefix = with_tmpfs(shop, shop.traces, "size=16k")
    program = shop.main(f'{MANY_FAILURES} unlink("traces/filler"); dlopen("libafter.so", 2);')
    script = 'head -c 8192 /dev/zero >traces/filler; "$@" && find traces -type f | xargs cat >copy'
    shop.unchanged(program, wrapper=[*prefix, "sh", "-c", script, "sh"])
    (line,) = [line for line in (shop / "copy").read_text().splitlines() if "libafter" in line]
    assert line.count('{"v"') == 1
    assert "libabsent299" not in (shop / "copy").read_text()


@pytest.mark.parametrize("home", ["unset", "missing", "read-only", "another user's"])
def test_unusable_home_falls_back_and_is_left_alone(shop, home):
    prefix, directory = [], shop / "home"
    if home == "missing":
        directory.rmdir()
    elif home == "read-only":
        prefix = with_tmpfs(shop, directory, "ro")
    elif home == "another user's":
        if os.geteuid() != 0:
            pytest.skip("only root can write in another user's home")
        os.chown(directory, OTHER_USER, OTHER_USER)
    body = """FILE *note = fopen("run", "w"); fputs(getenv("CUDATRACE_RUN") ?: "", note);"""
    environment = {"CUDATRACE_DIR": None, "HOME": None if home == "unset" else directory}
    shop.unchanged(shop.main(body), env=environment, wrapper=prefix)
    run = (shop / "run").read_text().split(",")[0]
    traces = list(Path("/tmp").glob(f"cudatrace-[0-9]*/{run}.*"))
    for trace in traces:
        trace.unlink()
    assert traces
    assert not list(directory.glob("*")) and directory.exists() == (home != "missing")


@pytest.mark.parametrize(
    ("state", "directory"), [(None, "home/.local/state/cudatrace"), ("state", "state/cudatrace")]
)
def test_default_directory_is_private(shop, state, directory):
    environment = {"CUDATRACE_DIR": None, "XDG_STATE_HOME": state and shop / state}
    shop.unchanged(shop.loader(), env=environment, umask=0)
    (trace,) = (shop / directory).iterdir()
    assert stat.S_IMODE(trace.stat().st_mode) == 0o600
    assert stat.S_IMODE(trace.parent.stat().st_mode) == 0o700


def test_relative_directory_stays_put_after_chdir(shop):
    program = shop.main('chdir("home"); dlopen("libabsent.so", RTLD_NOW);')
    shop.unchanged(program, env={"CUDATRACE_DIR": "traces"})
    assert shop.events("dlopen", name="libabsent.so", cwd=str(shop / "home"))


@pytest.mark.parametrize(
    "plant", [os.symlink, os.link, lambda _, path: os.mkfifo(path)], ids=["link", "hard", "fifo"]
)
def test_nothing_planted_under_the_traces_name_is_written(shop, plant):
    environment, path = name_of_own_trace(shop)
    precious = shop.write("precious", "kept")
    plant(precious, path)
    shop.unchanged(shop.loader(), "?libabsent.so", env=environment)
    assert precious.read_text() == "kept"


@needs_root
def test_another_users_file_is_not_written(shop):
    environment, path = name_of_own_trace(shop)
    path.touch()
    os.chown(path, OTHER_USER, OTHER_USER)
    shop.unchanged(shop.loader(), env=environment)
    assert path.read_bytes() == b""


@needs_root
@pytest.mark.parametrize(("owner", "followed"), [(OTHER_USER, False), (0, True)])
def test_link_in_a_shared_directory_is_followed_only_if_ours(shop, owner, followed):
    link = shop.link("shared/traces", shop / "home")
    link.parent.chmod(0o777)
    os.lchown(link, owner, owner)
    shop.unchanged(shop.loader(), env={"CUDATRACE_DIR": link})
    assert bool(list((shop / "home").iterdir())) == followed
