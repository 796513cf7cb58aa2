"""fix --packages: what the clone holds, where it goes, and what runs in it. Python, the installers
and the faults of the disk are doubles; test_fix_packages.py has the real pip."""

import os
import shlex
import sys

import pytest

from doubles_for_clones import FAULTY_SYSTEM, Environment, clones
from packages import Site, conda_package
from workshop import BOUND_BY_MODES

MIB, GIB = 1 << 20, 1 << 30


@pytest.fixture
def venv(shop):
    return Environment(shop)


@pytest.fixture
def conda(shop):
    return Environment(shop, "conda", is_conda=True)


def faulty(shop, **faults):
    return {"LD_PRELOAD": shop.library("faults.so", source=FAULTY_SYSTEM), **faults}


def test_venv_is_cloned_without_the_project_around_it(shop, venv):
    shop.write("env/data/huge", ""), shop.write("env/share/data/small", "")
    os.mkfifo(shop / "env/share/pipe")
    for name in "lib64/file", "include/file", "etc/file", "pip.conf":
        shop.write(f"env/{name}", "")
    assert venv.shown("ls . share share/data") == (
        ".: bin etc include lib lib64 pip.conf pyvenv.cfg share share: data share/data: small"
    )


def test_conda_base_is_cloned_without_its_cache_its_environments_or_the_clone(shop, conda):
    for name in "pkgs", "envs", "targets":
        shop.write(f"conda/{name}/file", "")
    shop.traces = shop.environment["CUDATRACE_DIR"] = shop / "conda/traces"
    assert conda.shown("ls") == "bin conda-meta lib targets"


def test_only_small_scripts_and_settings_name_the_clones_python(shop, venv):
    line = f"#!{venv.python}\n"
    texts = dict.fromkeys(["bin/tool", "etc/hook", "lib/a.pth", "lib/a.egg-link"], line)
    texts |= {"pyvenv.cfg": f"home = /usr/bin\n{line}", "bin/largest": line.ljust(MIB - 1)}
    others = {"lib/notes": line, "bin/binary": line + "\0end", "bin/large": line.ljust(MIB)}
    for name, content in (texts | others).items():
        os.utime(shop.write(f"env/{name}", content), (1000, 2000))
    shown = venv.shown(f"grep -h python {' '.join(texts)}")
    assert shown.split() == ["#!CLONE/bin/python"] * len(texts)
    same = f"for f in lib/notes bin/binary bin/large; do cmp $f {venv.prefix}/$f; done"
    assert venv.shown(f"{same}; stat -c %Y lib/notes bin/tool") == "2000 2000"


@pytest.mark.parametrize("faults", [{}, {"HIDES_TYPES": 1}], ids=["", "listing without types"])
def test_links_lead_into_the_clone_or_are_copied_but_for_programs(shop, venv, faults):
    shop.write("env/lib/file", ""), shop.write("outside/file", ""), os.mkfifo(shop / "pipe")
    links = {
        "lib/relative": ("file", "CLONE/lib/file"),
        "lib/absolute": (shop / "env/lib/file", "CLONE/lib/file"),
        "lib/top": (shop / "env", "CLONE"),
        "lib/copied": (shop / "outside/file", "CLONE/lib/copied"),
        "lib/directory": ("../../outside", "CLONE/lib/directory"),
        "lib/pipe": (shop / "pipe", shop / "pipe"),
        "lib/dangling": (shop / "gone", shop / "gone"),
        "bin/relative": ("../../outside/file", shop / "outside/file"),
    }
    for name, (target, _) in links.items():
        shop.link(f"env/{name}", target)
    shown = venv.shown(f"realpath {' '.join(links)}; ls lib/directory", env=faulty(shop, **faults))
    assert shown.split() == [*(str(real) for _, real in links.values()), "file"]


def test_link_has_the_same_content_in_the_clone(shop, venv):
    shop.write("env/src/mine", "project"), shop.link("env/lib/a", "../src/mine")
    (
        shop.write("env/lib/file", "roundabout"),
        shop.link("env/lib/b", f"../../../{shop.root.name}/env/lib/file"),
    )
    shop.write("scratch/file", "neighbour"), shop.link("scratch/package/c", "../file")
    shop.link("env/lib/package", shop / "scratch/package")
    assert venv.shown("for f in a b package/c; do cat lib/$f; echo; done") == (
        "project roundabout neighbour"
    )


@pytest.mark.parametrize(
    ("target", "culprit"), [("traces", "lib/link"), ("loop", "lib/link" + "/again" * 4)]
)
def test_link_that_would_be_copied_for_ever_is_named(shop, venv, target, culprit):
    shop.link("loop/again", shop / "loop"), shop.link("env/lib/link", shop / target)
    assert f"cloned: {venv.prefix}/{culprit}: Too many levels" in venv.refusal()


def test_unreadable_file_is_left_out_but_an_unreadable_directory_is_named(shop, venv):
    shop.write("env/share/secret", "").chmod(0), shop.write("env/share/public", "")
    assert venv.shown("ls share", wrapper=BOUND_BY_MODES) == "public"
    (shop / "env/share").chmod(0)
    assert f"{venv.prefix}/share: Permission denied" in venv.refusal(wrapper=BOUND_BY_MODES)
    (shop / "env/share").chmod(0o700)


def test_environment_may_have_more_files_than_we_have_descriptors(shop, venv):
    for number in range(70):
        shop.write(f"env/share/{number}/file", "")
    assert venv.shown("ls share/*/file | wc -l", wrapper=["prlimit", "--nofile=64"]) == "70"


@pytest.mark.parametrize(
    ("call", "name", "error"),
    [
        ("open", "lib/bad", "Disk quota exceeded"),
        ("sendfile", "lib/bad", "Disk quota exceeded"),
        ("close", "lib/bad", "Disk quota exceeded"),
        ("futimens", "lib/bad", "Input/output error"),
        ("mkdir", "share", "Disk quota exceeded"),
        ("read", "bin/bad", "Input/output error"),
        ("write", "bin/bad", "No space left"),
    ],
)
def test_file_that_cannot_be_copied_whole_is_named(shop, venv, call, name, error):
    shop.write("env/lib/bad", "text"), shop.write("env/bin/bad", "text")
    (shop / "env/share").mkdir()
    refusal = venv.refusal(env=faulty(shop, FAILS=call, FAILS_AT=f"env/{name}"))
    assert f"could not be cloned: {venv.prefix}/{name}: {error}" in refusal


@pytest.mark.parametrize(
    ("call", "place", "reason"),
    [
        ("mkdtemp", "", "/traces: Disk quota exceeded"),
        ("mkdir", "", ": Disk quota exceeded"),
        ("pipe2", "1", "/traces: Too many open files"),
        ("fork", "1", "/traces: Resource temporarily"),
        ("fork", "4", "no process could be started: Resource temporarily"),
    ],
    ids=["no directory", "no prefix", "no pipe", "no process to remove it", "no installer"],
)
def test_lack_of_resources_is_told_and_leaves_nothing(shop, venv, call, place, reason):
    refusal = venv.refusal(env=faulty(shop, FAILS=call, FAILS_AT=place))
    assert reason in refusal and "(null)" not in refusal


@pytest.mark.parametrize(
    ("size", "disk", "fits"),
    [
        pytest.param(2 * MIB, {"DISK": 100 * MIB, "FREE": 13 * MIB}, True, id="a tenth stays"),
        pytest.param(2 * MIB, {"DISK": 100 * MIB, "FREE": 11 * MIB}, False, id="less stays"),
        pytest.param(2 * MIB, {"DISK": 100 * GIB, "FREE": 2 * GIB}, True, id="1 GiB is enough"),
        pytest.param(2 * MIB, {"DISK": 100 * GIB, "FREE": GIB}, False, id="less than 1 GiB"),
        pytest.param(2 * MIB, {"DISK": 0, "FREE": 0}, True, id="disk that tells no size"),
        pytest.param(2 * MIB, {"DISK": GIB, "FREE": 0, "FAILS": "fstatvfs"}, True, id="no answer"),
        pytest.param(2 * MIB, {"DISK": GIB, "FREE": 0, "SHARES": 1}, True, id="copy-on-write"),
        pytest.param(MIB - 1, {"DISK": GIB, "FREE": MIB}, True, id="small files are not counted"),
        pytest.param(MIB, {"DISK": GIB, "FREE": MIB}, False, id="1 MiB is not small"),
    ],
)
def test_clone_leaves_room_on_the_disk(shop, venv, size, disk, fits):
    shop.write("env/lib/data", bytes(size))
    report = venv.fix(env=faulty(shop, **disk))
    assert (report.status == 0, "lib/data: No space left" in report.stderr) == (fits, not fits)


def test_clone_is_among_the_traces_unless_they_are_on_another_disk(shop, venv):
    def place(**options):
        return venv.fix('dirname "$(dirname "$VIRTUAL_ENV")"', **options).stdout.strip()

    assert place() == str(shop.traces)
    shop.environment["PATH"] = "/usr/bin:/bin"
    assert place(wrapper=shop.in_private_mounts("mount -t tmpfs none traces")) == str(shop.root)


@pytest.mark.parametrize("busy", [0, 1], ids=["at once", "once its files are no longer busy"])
def test_clone_is_removed(shop, venv, busy):
    assert venv.fix(env=faulty(shop, BUSY_FOR_PAUSES=busy)).status == 0
    assert [*shop.root.glob("pause")] == [shop / "pause"] * busy


def test_signal_to_every_process_while_copying_leaves_no_clone(shop, venv):
    """As a scheduler ends a job. Once cudatrace has ended, nothing may be left to do."""
    env = faulty(shop, ENDS_JOB=1, BUSY_FOR_PAUSES=1)
    shop.cudatrace("fix", "--packages", "--", venv.python, venv.module, env=env)
    assert (shop / "pause").exists() and not clones(shop) and not venv.calls()


@pytest.mark.parametrize(
    ("action", "changed"),
    [
        ("echo more >> lib/deep/file; touch -d @2000 lib/deep/file", "lib/deep/file"),
        ("touch -d @2001 lib/deep/file", "lib/deep/file"),
        ("touch -d @2000.5 lib/deep/file", "lib/deep/file"),
        ("chmod +x lib/deep/file", "lib/deep/file"),
        ("rm lib/deep/file", "lib/deep/file"),
        ("mkdir lib/deep/__pycache__; touch lib/deep/__pycache__/file.pyc", None),
        ("touch checkpoint", None),
    ],
)
def test_change_to_the_real_environment_is_named(shop, venv, action, changed):
    os.utime(shop.write("env/lib/deep/file", ""), (2000, 2000))
    told = f"has changed {venv.prefix}/{changed} in" if changed else f"{venv.prefix} is as it was"
    assert told in venv.fix(f"cd env; {action}").stderr


def test_paths_into_the_environment_lead_into_the_clone(shop, venv):
    shop.link("alias", venv.prefix)
    words = {
        "env/bin/python": "CLONE/bin/python",
        f"{shop / 'alias/bin'}:/usr/bin": "CLONE/bin:/usr/bin",
        f"--tool={venv.prefix}/bin/tool": "--tool=CLONE/bin/tool",
        f"{venv.prefix}/lib:{venv.prefix}/lib64/x": "CLONE/lib:CLONE/lib64/x",
        f"{venv.prefix}/data": f"{venv.prefix}/data",
    }
    env = {f"V{number}": word for number, word in enumerate(words)}
    shown = venv.shown(f'echo "$@"; printenv {" ".join(env)}', *words, env=env)
    assert shown.split() == [*words.values()] * 2


def test_directory_of_the_project_that_only_begins_like_lib_is_not_moved(venv):
    assert venv.shown('echo "$1"', venv.prefix / "librispeech") == f"{venv.prefix}/librispeech"


def test_plain_word_is_no_program_even_in_the_bin_directory(venv):
    assert venv.shown('echo "$1"', "train", cwd=venv.prefix / "bin") == "train"


def test_variables_that_select_the_environment_name_the_clone(shop, conda):
    env = {"CONDA_PREFIX": conda.prefix, "CUDA_HOME": conda.prefix, "CUDA_PATH": shop.root}
    shown = conda.shown(
        "printenv CONDA_PREFIX CUDA_HOME CUDA_PATH OUT VIRTUAL_ENV; true",
        env=env | {"OUT": conda.prefix},
    )
    assert shown == f"CLONE CLONE {shop.root} {conda.prefix}"
    assert conda.calls() == [
        "conda install -y -p CLONE -c conda-forge libnvjitlink>=12.4,<13 cuda-version=12"
    ]


def test_every_variable_that_selects_a_prefix_names_the_clone(conda):
    names = ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"]
    shown = conda.shown(f"printenv {' '.join(names)}", env=dict.fromkeys(names, conda.prefix))
    assert shown.split() == ["CLONE"] * len(names)


def test_uv_project_is_proved_with_uv_pip_and_run_without_syncing(shop):
    venv = Environment(shop, "project/.venv", settings="home = /usr/bin\nuv = 0.5\n")
    shop.write("project/uv.lock", ""), venv.tool("uv"), venv.tool("pip")
    assert venv.shown("printenv UV_PROJECT_ENVIRONMENT UV_NO_SYNC VIRTUAL_ENV") == "CLONE 1 CLONE"
    question, install = venv.calls()
    assert question == "uv pip install --show-settings x"
    assert install.startswith("uv pip install --upgrade nvidia-nvjitlink-cu12")
    assert install.endswith("--only-binary=:all: --python CLONE/bin/python")


@pytest.mark.parametrize(
    ("tool", "setting", "is_run"),
    [
        ("uv", "  target: Some(", False),
        ("uv", "  prefix: Some(", False),
        ("uv", "  target: None,", True),
        ("pip", "install.user='true'", False),
        ("pip", "global.target='/opt'", False),
        ("pip", ":env:.prefix='/opt'", False),
        ("pip", "install.root='/opt'", False),
        ("pip", "global.timeout='9'\nglobal.python='/opt/python'", False),
        ("pip", "".join(f"install.user='{no}'\n" for no in ("0", "False", "no", "off", "")), True),
    ],
)
def test_installer_is_run_unless_set_to_install_elsewhere(shop, venv, tool, setting, is_run):
    if tool == "uv":
        shop.write("env/pyvenv.cfg", "home = /usr/bin\nuv = 0.5\n"), venv.tool("uv")
    shop.write("settings", setting)
    assert ("set to install elsewhere" not in venv.fix().stderr) == is_run
    assert len(venv.calls()) == 1 + is_run


def test_installer_is_asked_for_its_settings_before_it_removes_too(venv):
    venv.module = venv.overwritten("cudnn")
    venv.fix()
    question, removal = venv.calls()[:2]
    assert question == "pip config list" and removal.startswith("pip uninstall")


def test_installer_sees_neither_other_packages_nor_the_programs_input(shop, venv):
    shop.write("hook", "env > seen; echo installer: $(cat) end")
    env = {"PYTHONPATH": shop.root, "PYTHONHOME": venv.prefix, "LD_PRELOAD": "libm.so.6"}
    report = venv.fix("cat", env=env, input="data")
    assert "installer: end" in report.stderr and report.stdout == "data"
    assert "with a preload" not in " ".join(venv.calls())
    seen = (shop / "seen").read_text().splitlines()
    assert not [line for line in seen if line.split("=")[0] in env]
    assert set(seen) >= {
        "PYTHONNOUSERSITE=1",
        "UV_LINK_MODE=copy",
        "CONDA_ALWAYS_COPY=true",
        "MAMBA_ALWAYS_COPY=true",
        "CONDA_REGISTER_ENVS=false",
        "MAMBA_REGISTER_ENVS=false",
    }


def test_installer_is_silent_when_the_report_is_for_a_program(shop, venv):
    shop.write("hook", "echo chatter; echo chatter >&2")
    done = shop.cudatrace("fix", "--packages", "--format=json", "--", venv.python, venv.module)
    assert done.returncode == 0 and "chatter" not in done.stdout + done.stderr


def test_progress_line_gives_way_to_a_slow_installer(shop, venv):
    shop.write("hook", "echo downloading; sleep 1.2; echo done")
    on_terminal = [sys.executable, "-c", "import pty, sys; pty.spawn(sys.argv[1:])"]
    screen = venv.fix(wrapper=on_terminal).stdout
    assert "downloading\ndone" in screen and "the program succeeded" in screen


def test_missing_installer_is_named(shop, venv):
    shop.write("env/pyvenv.cfg", "home = /usr/bin\nuv = 0.5\n")
    (venv.site / "pip").rmdir()
    refusal = venv.refusal()
    assert refusal.count("cannot run uv: No such file") == refusal.count("installer failed") == 1


def test_interrupted_installer_ends_the_search(shop, venv):
    shop.write("hook", 'sh -c "kill $PPID" & exec sleep 10')
    assert "the installer was interrupted" in venv.refusal()


def test_python_that_insists_on_the_real_environment_installs_nothing(venv):
    assert "does not take the clone" in venv.refusal(env={"FIXED_PREFIX": venv.prefix})
    assert not venv.calls()


def test_conda_prefix_needs_no_python(conda):
    conda.python = conda.python.rename(conda.prefix / "bin/app")
    assert conda.fix().status == 0


def test_package_name_that_could_pass_for_an_option_is_not_installed(shop, venv):
    record = next(venv.site.glob("*.dist-info"))
    record.rename(venv.site / "@nvjitlink-12.1.105.dist-info")
    assert "it has no command" in venv.refusal() and not venv.calls()


def test_system_python_is_not_cloned(shop, venv):
    (venv.prefix / "pyvenv.cfg").unlink()
    assert "only a venv or a conda environment" in venv.refusal() and not venv.calls()


def test_program_without_an_environment_is_not_cloned(shop, venv):
    venv.python, venv.module = shop.loader(), "libnvrtc.so.11.2"
    assert "only a venv or a conda environment" in venv.refusal() and not venv.calls()


def test_package_of_another_prefix_is_not_installed(shop, venv):
    library = shop.library("conda/lib/libnvJitLink.so.12")
    conda_package(shop, "libnvjitlink 12.1.105", library), venv.tool("conda")
    assert "installs outside" in venv.refusal(preloads=[library]) and not venv.calls()


def test_package_is_not_built_from_source(shop, venv):
    site = Site(shop)
    torch = site.torch()
    stale = site.extension("kernels 1.0", "torch", calls=["_ZN3c103oldEv"], tag="linux_x86_64")
    venv.python, venv.module = site.python, stale
    assert "it builds from source" in venv.refusal(preloads=[torch]) and not venv.calls()


def test_only_one_of_two_environments_is_cloned(shop, venv):
    other = Environment(shop, "other/.venv")
    shop.write("other/poetry.lock", "")
    report = venv.fix(shlex.join([str(other.python), str(other.module)]))
    assert "installs outside the environment: poetry add" in report.stderr
    assert report.fix["command"].startswith("poetry add") and len(venv.installed()) == 1


def test_second_environment_does_not_take_the_project_of_the_first(shop):
    venv, other = Environment(shop, "project/.venv"), Environment(shop, "other")
    shop.write("project/poetry.lock", "")
    report = venv.fix(shlex.join([str(other.python), str(other.module)]))
    assert report.fix["command"].startswith(f"{other.python} -m pip")


def test_success_in_another_environment_proves_nothing(shop, venv):
    script = f"[ -e calls ] || exec {venv.python} {venv.module}; exec {venv.python} ?libcudnn.so.77"
    report = shop.report("fix", "--packages", "--", "/bin/sh", shop.write("job", script))
    assert "chose the real environment" in report.stderr and report.status == 1


def test_fixes_build_on_each_other_in_one_clone(venv):
    venv.module = venv.outdated("cudnn")
    assert venv.fix(preloads=[venv.outdated("nvjitlink")]).status == 0
    assert venv.installed() == ["nvjitlink", "cudnn"]


@pytest.mark.parametrize("hook", ["exit 1", "exit 0"], ids=["installer fails", "does not help"])
def test_fix_that_is_undone_leaves_no_trace_in_the_next_clone(shop, venv, hook):
    shop.write("hook", f'case "$*" in *cudnn*) touch "$prefix/half"; {hook};; esac')
    shop.library("cuda/lib64/libnppc.so.77")
    loads = f"{venv.python} libnppc.so.77; {venv.python} {venv.outdated('cudnn')}"
    venv.fix(f'ls "$VIRTUAL_ENV" > listing; {loads}', env={"CUDA_HOME": shop / "cuda"})
    assert venv.installed() == ["nvjitlink", "cudnn", "nvjitlink"]
    assert "half" not in (shop / "listing").read_text()


def test_variable_is_not_tried_in_a_clone_that_could_not_be_made_again(shop, venv):
    shop.write("hook", "[ ! -e once ] || exit 1; touch once")
    shop.library("one/lib64/libnppc.so.77"), shop.library("two/lib64/libnppig.so.77")
    loads = "libnppc.so.77", "libnppig.so.77", venv.outdated("cudnn")
    env = {"CUDA_HOME": shop / "one", "CUDA_PATH": shop / "two"}
    report = venv.fix("; ".join(f"{venv.python} {name}" for name in loads), env=env)
    assert report.stderr.count("could not be tried (the installer failed)") == 2


def test_variable_is_still_tried_with_the_same_input_if_there_can_be_no_clone(shop, venv):
    shop.library("cuda/lib64/libnppc.so.77")
    script = f"/bin/cat; {venv.python} libnppc.so.77; {venv.python} {venv.module}"
    env = faulty(shop, FAILS="mkdtemp", CUDA_HOME=shop / "cuda")
    with shop.write("input", "data ").open() as data:
        done = shop.cudatrace(
            "fix", "--packages", "--", "/bin/sh", "-c", script, env=env, stdin=data
        )
    assert "could not be cloned" in done.stderr and done.stdout == "data data "


def test_variable_that_a_fix_unsets_stays_unset_in_the_clone(shop, venv):
    module = venv.outdated("cudnn")
    shop.wheel(
        venv.site,
        "nvidia_cudnn_cu12-9.0.0.312",
        shop.library(venv.site / "libcudnn.so.9", ["cudnnNew"]),
    )
    env = {"LD_LIBRARY_PATH": shop.library("old/libcudnn.so.9").parent}
    assert venv.shown("echo ${LD_LIBRARY_PATH-unset}", preloads=[module], env=env) == "unset"


@pytest.mark.parametrize("declared", ["nvidia-cudnn-cu11", "nvidia-nvjitlink-cu12"])
def test_remaining_fault_is_told_for_the_real_project(shop, declared):
    venv = Environment(shop, "project/.venv")
    shop.write("project/poetry.lock", "")
    shop.write("project/pyproject.toml", f"dependencies = ['{declared}']")
    shop.write("hook", 'case "$*" in *cudnn*) exit 1;; esac')
    module = venv.overwritten("cudnn")
    report = venv.fix(f"{venv.python} {module}")
    removal = (
        f"poetry remove --no-interaction --lock nvidia-cudnn-cu11 --directory {shop / 'project'}"
    )
    assert ".cudatrace-clone" not in str(report) and "uninstall" in report.fix["command"]
    assert (removal in report.fix["command"]) == ("cudnn" in declared)
