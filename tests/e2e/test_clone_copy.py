"""fix --packages: what the clone holds, and where it goes. Python, the installers and the faults of
the disk are doubles; test_fix_packages.py has the real pip."""

import os

import pytest

from doubles_for_clones import Environment, clones, faulty
from workshop import BOUND_BY_MODES

MIB, GIB = 1 << 20, 1 << 30


@pytest.fixture
def venv(shop):
    return Environment(shop)


@pytest.fixture
def conda(shop):
    return Environment(shop, "conda", is_conda=True)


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
