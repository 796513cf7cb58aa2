"""--help, --version, suggestions, and that the man pages and the completion keep up with them."""

import re
import shlex

import pytest

import doubles
from e2e.packaging.installs import require, succeed
from workshop import CUDATRACE, ROOT

COMMANDS = "doctor run report check explain triage verify fix bundle diff".split()
COMMON_OPTIONS = {"--format", "--output", "--help"}


def options_in_help(shop, *command):
    text = succeed(shop.cudatrace(*command, "--help"))
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", text, re.M))


def page(name):
    return (ROOT / "docs" / name).read_text().replace("\\-", "-")


def options_described(text):
    return {re.search(r"--[\w-]+", tag)[0] for tag in re.findall(r"^\.TP\n(.*--.*)", text, re.M)}


def complete(shop, *words):
    script = """source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _cudatrace "$1"; printf '%s\\n' "${COMPREPLY[@]}" """
    completion = ROOT / "tools/packaging/completion.bash"
    done = shop.run("bash", "-c", script, "bash", completion, CUDATRACE, *words)
    assert not done.stderr
    return set(succeed(done).split())


def test_version_is_the_projects(shop):
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    assert succeed(shop.cudatrace("--version")) == f"cudatrace {version}\n"


def test_every_command_is_listed(shop):
    listing = succeed(shop.cudatrace("--help")).split("Commands:\n")[1].split("\n\n")[0]
    assert [line.split()[0] for line in listing.splitlines()] == COMMANDS
    assert re.findall(r"^\.SS cudatrace (\w+)", page("cudatrace.1"), re.M) == COMMANDS
    assert complete(shop, "") == {*COMMANDS, *options_in_help(shop), "--help"}
    general = page("cudatrace.1").split(".SH OPTIONS")[1].split(".SH")[0]
    assert options_described(general) == options_in_help(shop) | COMMON_OPTIONS


@pytest.mark.parametrize("command", COMMANDS)
def test_help_man_page_and_completion_agree(shop, command):
    options = options_in_help(shop, command)
    section = page("cudatrace.1").split(f".SS cudatrace {command} ")[1].split("\n.S")[0]
    assert options_described(section) | COMMON_OPTIONS == options
    assert complete(shop, command, "--") == options


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_examples_whose_options_parse(shop, command):
    text = succeed(shop.cudatrace(command, "--help"))
    assert (
        text == succeed(shop.cudatrace("help", command)) == succeed(shop.cudatrace(command, "-h"))
    )
    examples = text.split("Examples:\n")[1].splitlines()
    assert examples
    for example in examples:
        name, *words = shlex.split(example.split(" -- ")[0])
        assert [name, words[0]] == ["cudatrace", command]
        assert succeed(shop.cudatrace(*words, "--help")) == text


def test_man_pages_name_every_variable():
    sources = [*ROOT.glob("shim/*.c"), *ROOT.glob("tools/**/*.c"), *ROOT.glob("include/*/*.h")]
    read = {name for path in sources for name in re.findall(r'"(CUDATRACE_\w+)"', path.read_text())}
    assert set(re.findall(r"^\.TP\n\.B (CUDATRACE_\w+)", page("libcudatrace.8"), re.M)) == read
    set_by_shim = {"CUDATRACE_RUN", "CUDATRACE_OFFSET"}
    assert set(re.findall(r"CUDATRACE_\w+", page("cudatrace.1"))) == read - set_by_shim


@pytest.mark.parametrize("name", ["cudatrace.1", "libcudatrace.8"])
def test_man_page_formats_without_warnings(shop, name):
    done = shop.run(require("groff"), "-man", "-ww", "-Tascii", ROOT / "docs" / name)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["re"], {"report"}),
        (["check", "--format", "j"], {"json"}),
        (["check", "--format", "=", "h"], {"html"}),
        (["explain", "shadowed"], {"shadowed-library", "shadowed-package"}),
        (["run", "--output", "out", "--v"], {"--verify", "--verbose"}),
        (["run", "--", "readel"], {"readelf"}),
        (["run", "python", "--v"], set()),
    ],
)
def test_completion(shop, words, offered):
    assert complete(shop, *words) == offered


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("", "no command given; try cudatrace run -- PROGRAM, or see cudatrace --help"),
        ("reprot", "there is no command 'reprot'; did you mean report?"),
        ("help chekc", "there is no command 'chekc'; did you mean check?"),
        ("version", "there is no command 'version'; did you mean --version?"),
        ("--verison", "there is no option '--verison'; did you mean --version?"),
        ("--quiet", "there is no option '--quiet'; see cudatrace --help"),
        ("--verify run true", "--verify goes after the command, as in cudatrace run --verify"),
        ("-- python", "to trace a program, use cudatrace run -- PROGRAM"),
        ("env", "there is no command 'env'; to trace a program, use cudatrace run -- env"),
        ("./a", "there is no command './a'; to trace a program, use cudatrace run -- ./a"),
        ("run --stirct true", "run has no option --stirct; did you mean --strict?"),
        ("fix --dry true", "fix has no option --dry; did you mean --dry-run?"),
        ("check --verify", "check has no option --verify; see cudatrace check --help"),
        ("check --json", "check has no option --json; did you mean --format json?"),
        ("check --format", "--format needs a value: --format FORMAT"),
        ("check --output=", "--output needs a value: --output FILE"),
        ("run --output -- true", "--output needs a value: --output FILE"),
        ("run --strict=1 true", "--strict takes no value"),
        ("fix --rounds 0 true", "--rounds takes a number from 1 to 99, not '0'"),
        ("check --gpu h100", "--gpu takes an architecture such as sm_90, not 'h100'"),
        (
            "check --format jsno",
            "--format takes text, json, markdown or html, not 'jsno'; did you mean json?",
        ),
    ],
)
def test_mistake_gets_one_line(shop, line, message):
    done = shop.cudatrace(*line.split())
    assert (done.returncode, done.stdout, done.stderr) == (2, "", f"cudatrace: {message}\n")


def test_slow_work_shows_progress_on_a_terminal_only(shop):
    doubles.driver(shop)
    env = {"LD_LIBRARY_PATH": shop / "driver", "HANG": "cuInit", "CUDATRACE_PROBE_SECONDS": 2}
    on_terminal = [require("script"), "-qc", f"{shlex.quote(str(CUDATRACE))} verify", "/dev/null"]
    before_report = shop.run(*on_terminal, env=env).stdout.split("cudatrace report")[0]
    assert "cudatrace: verifying on the GPU..." in before_report
    assert "\033[K" in before_report.rsplit("...", 1)[1], "the line was not cleared"
    assert shop.cudatrace("verify", env=env).stderr == ""
