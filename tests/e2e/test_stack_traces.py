"""The error that is quoted, and its origin, for each language and each style of traceback."""

import pytest

from workshop import require

SITE = "/venv/lib/python3.11/site-packages"
HEADER = "Traceback (most recent call last):\n"
IN_SCRIPT = '  File "/app/train.py", line 3, in <module>\n    import fastk\n'
IN_PACKAGE = f'  File "{SITE}/fastk/core.py", line 5, in start\n    raise ImportError(why)\n'
REFUSED = "ImportError: the backend cannot be used"
OF_FASTK = ("package", "fastk", 5)

# fmt: off
CASES = {
    "chain": (
        f"{HEADER}{IN_PACKAGE}{REFUSED}\n\nThe above exception was the direct cause of the following exception:\n\n"
        f'{HEADER}{IN_SCRIPT}  File "{SITE}/lazy/hub.py", line 9, in load\n    raise ImportError from e\nImportError\n',
        REFUSED, OF_FASTK),
    "bare": (f"{HEADER}{IN_SCRIPT}{IN_PACKAGE}ImportError\n", "ImportError, raised in fastk/core.py, line 5", OF_FASTK),
    "message-below-a-rule": (f"{HEADER}{IN_SCRIPT}{IN_PACKAGE}ImportError: \n=========\nthe backend cannot be used\n=========\n", REFUSED, OF_FASTK),
    "statement-that-looks-like-an-exception": (
        f'{HEADER}  File "/app/train.py", line 2, in <module>\n    fastk.Session\nAttributeError: module \'fastk\' has no attribute \'Session\'\n',
        "AttributeError: module 'fastk' has no attribute 'Session'", ("program", None, 2)),
    "getattr-of-a-module": (
        f'{HEADER}{IN_SCRIPT}{IN_PACKAGE}  File "{SITE}/numpy/__init__.py", line 400, in __getattr__\n    raise AttributeError(\n'
        "AttributeError: `np.float_` was removed\n", "AttributeError: `np.float_` was removed", OF_FASTK),
    "cython": (
        f'{HEADER}{IN_SCRIPT}  File "fastk/ops.pyx", line 5, in init fastk.ops\nValueError: size changed\n', "ValueError: size changed", OF_FASTK),
    "group": (
        '  + Exception Group Traceback (most recent call last):\n  |   File "/app/train.py", line 3, in <module>\n  |     run()\n'
        "  | ExceptionGroup: unhandled errors in a TaskGroup (2 sub-exceptions)\n  +-+---------------- 1 ----------------\n"
        f'    | {HEADER}    |   File "{SITE}/fastk/core.py", line 5, in start\n    |     raise ImportError(why)\n    | {REFUSED}\n'
        f'    +---------------- 2 ----------------\n    | {HEADER}    |   File "/app/train.py", line 8, in job\n    |     rates[0]\n    | KeyError: 0\n'
        "    +------------------------------------\n", REFUSED, OF_FASTK),
    "pool": (
        f'concurrent.futures.process._RemoteTraceback: \n"""\n{HEADER}{IN_PACKAGE}{REFUSED}\n"""\n\n'
        f"The above exception was the direct cause of the following exception:\n\n{HEADER}{IN_SCRIPT}"
        f'  File "/usr/lib/python3.11/concurrent/futures/_base.py", line 401, in result\n    raise self._exception\n{REFUSED}\n', REFUSED, OF_FASTK),
    "ipython": (
        "---------------------------\nImportError                  Traceback (most recent call last)\nCell In[1], line 1\n----> 1 import fastk\n\n"
        f"File {SITE}/fastk/core.py:5, in start()\n      4 except OSError:\n----> 5     raise ImportError(why)\n\n{REFUSED}\n", REFUSED, OF_FASTK),
    "old-ipython": (
        "ImportError                  Traceback (most recent call last)\n<ipython-input-1-5f2c> in <module>\n----> 1 import fastk\n\n"
        f"{SITE}/fastk/core.py in start(why)\n      4 except OSError:\n----> 5     raise ImportError(why)\n\n{REFUSED}\n", REFUSED, OF_FASTK),
    "rich": (
        "╭────── Traceback (most recent call last) ──────╮\n│ /app/train.py:3 in <module>                   │\n│                                               │\n"
        f"│ ❱ 3 import fastk                              │\n│                                               │\n│ {SITE}/fastk/core │\n"
        "│ .py:5 in start                                │\n│                                               │\n│   4 │   except OSError:                       │\n"
        "│ ❱ 5 │   │   raise ImportError(why)            │\n│ ╭─ locals ─╮                                  │\n│ │ why = 1  │                                  │\n"
        f"│ ╰──────────╯                                  │\n╰───────────────────────────────────────────────╯\n{REFUSED}\n", REFUSED, OF_FASTK),
    "pytest": (
        "====== FAILURES ======\n______ test_it ______\n\n    def test_it():\n>       fastk.start()\n\ntest_it.py:4: \n_ _ _ _ _ _ _ _\n\n    def start():\n"
        f">       raise ImportError(why)\nE       {REFUSED}\n\n{SITE}/fastk/core.py:5: ImportError\n====== short test summary info ======\n"
        "FAILED test_it.py::test_it - ImportError: the ba...\n====== 1 failed in 0.02s ======\n", REFUSED, OF_FASTK),
    "short-pytest": (
        f"______ ERROR collecting test_it.py ______\ntest_it.py:1: in <module>\n    import fastk\n{SITE}/fastk/core.py:5: in start\n"
        f"    raise ImportError(why)\nE   {REFUSED}\n!!!!!! Interrupted: 1 error during collection !!!!!!\n1 error in 0.11s\n", REFUSED, OF_FASTK),
    "c++": (
        "terminate called after throwing an instance of 'c10::Error'\n  what():  the pool is empty\nException raised from take at pool.cpp:9 (most recent call first):\n"
        "frame #0: c10::Error::Error(std::string) + 0x96 (0x7f1 in /lib/libc10.so)\nframe #1: take(int) + 0x64 (0x7f2 in /lib/libpool.so)\n",
        "c10::Error: the pool is empty", ("library", None, None)),
    "java": (
        'Exception in thread "main" java.lang.ExceptionInInitializerError\n\tat com.shop.App.main(App.java:7)\n'
        "Caused by: ai.djl.engine.EngineException: no engine\n\tat java.base/java.util.Optional.orElseThrow(Optional.java:403)\n"
        "\tat ai.djl.engine.Engine.get(Engine.java:5)\n\t... 1 more\n", "ai.djl.engine.EngineException: no engine", ("package", "ai.djl", 5)),
    "node": (
        "/app/node_modules/@fast/k/index.js:5\n  throw e;\n  ^\n\nError: no engine\n    at Module._load (node:internal/modules/cjs/loader:9:1)\n"
        "    at Object.<anonymous> (/app/node_modules/@fast/k/index.js:5:3)\n    at /app/main.js:1:1 {\n  code: 'ERR_FAILED'\n}\n\nNode.js v18.19.0\n",
        "Error: no engine", ("package", "@fast/k", 5)),
    "rust": (
        "thread 'main' panicked at /home/a/.cargo/registry/src/index-6f/fastk-0.9.1/src/lib.rs:5:9:\nno engine\nstack backtrace:\n   0: rust_begin_unwind\n"
        "             at /rustc/82e/library/std/src/panicking.rs:645:5\nnote: Some details are omitted, run with `RUST_BACKTRACE=full`\n", "panic: no engine", OF_FASTK),
    "old-rust": ("thread 'main' panicked at 'no engine', src/main.rs:5:9\nnote: run with `RUST_BACKTRACE=1`\n", "panic: no engine", ("program", None, 5)),
    "go": (
        "panic: no engine\n\ngoroutine 1 [running]:\npanic({0x4, 0x5})\n\t/usr/local/go/src/runtime/panic.go:914 +0x21f\nexample.org/fastk.Start(...)\n"
        "\t/go/pkg/mod/example.org/fastk@v1.2.0/start.go:5 +0x1d\nmain.main()\n\t/app/main.go:8 +0x18\n\ngoroutine 7 [sleep]:\nmain.tick()\n\t/app/tick.go:3 +0x9\nexit status 2\n",
        "panic: no engine", ("package", "example.org/fastk", 5)),
    "compiler": (
        'kernel.cu(5): error: identifier "n" is undefined\n  int m = n;\n          ^\nkernel.cu(9): error: expected a ";"\n'
        '2 errors detected in the compilation of "kernel.cu".\n', 'kernel.cu(5): error: identifier "n" is undefined', ("program", None, 5)),
    "rustc": ("error[E0308]: mismatched types\n --> a.rs:1:21\n  |\n1 | let x: i32 = 'a';\n\nerror: aborting due to 1 previous error\n", "error[E0308]: mismatched types", None),
    "footer": ("-------\nFatal error:\nNo input was given.\n\nFor more information, see the\nwebsite at https://example.org/errors.html\n-------\n",
               "Fatal error: No input was given.", None),
    "backtrace-of-a-handler": ("error: out of slots\n[node:77] [ 0] /lib/libc.so.6(+0x3c050)[0x7f1]\n./solver(fail+0x1d)[0x4011]\n", "error: out of slots", None),
}
# fmt: on


def quoted(report):
    origin = report["failure"]["origin"]
    return report["failure"]["text"], origin and (origin["kind"], origin["package"], origin["line"])


@pytest.mark.parametrize("name", CASES)
def test_error_of_a_run(shop, name):
    output, text, origin = CASES[name]
    code = "import sys; sys.stderr.write(open(sys.argv[1]).read()); sys.exit(1)"
    report = shop.trace("/usr/bin/python3", "-c", code, shop.write("output", output))
    assert quoted(report) == (text, origin)
    assert (report["verdict"], report.codes) == ("unknown", [])


@pytest.mark.parametrize("name", [n for n in CASES if n not in ("compiler", "rustc", "footer", "backtrace-of-a-handler")])  # fmt: skip
def test_error_of_a_pasted_log(shop, name):
    output, text, origin = CASES[name]
    assert quoted(shop.explain(output)) == (text, origin)


@pytest.fixture
def extension(shop):
    """It needs a runtime that is not installed."""
    return shop.library("libgpu.so", needs=[shop.library("far/away/libcudart.so.77")])


def assert_load_is_the_cause(report):
    assert (report["verdict"], report["failure"]["related"]) == ("failed", True), report["findings"]
    assert "libcudart.so.77: cannot open" in report["failure"]["text"]


def test_real_java(shop, extension):
    require("java")
    main = "class J {{ public static void main(String[] a) {{ {} }} }}".format
    loading = shop.write("J.java", main('System.loadLibrary("gpu");'))
    assert_load_is_the_cause(shop.trace("java", f"-Djava.library.path={shop.root}", loading))
    report = shop.trace("java", shop.write("J.java", main("System.out.println(1 / a.length);")))
    assert report["verdict"] == "program-error" and "your J.java, line 1" in report["summary"]


def test_real_node(shop, extension):
    require("node")
    addon = extension.rename(shop / "gpu.node")
    assert_load_is_the_cause(shop.trace("node", "-e", f"require('{addon}')"))
    report = shop.trace("node", shop.write("main.js", "\nlosses.push(1)"))
    assert report["verdict"] == "program-error" and "your main.js, line 2" in report["summary"]


@pytest.mark.parametrize(
    "pool",
    [
        "ProcessPoolExecutor(1, get_context('spawn'), start).submit(int).result()",
        "with ProcessPoolExecutor(1, get_context('spawn')) as pool: pool.submit(start).result()",
        "with get_context('fork').Pool(1) as pool: pool.apply(start)",
    ],
)
def test_worker_that_exits_without_failing(shop, extension, pool):
    script = shop.write(
        "train.py",
        "from concurrent.futures import ProcessPoolExecutor\nfrom multiprocessing import get_context\n"
        f"def start(): __import__('ctypes').CDLL('{extension}')\nif __name__ == '__main__':\n  {pool}\n",
    )
    report = shop.trace("/usr/bin/python3", script)
    assert_load_is_the_cause(report)
    sent = shop.report("report", shop.write("sent.json", shop.cudatrace("bundle").stdout))
    assert (sent["verdict"], sent.codes) == ("failed", report.codes)


def test_own_bug_in_a_worker(shop):
    script = shop.write(
        "train.py",
        "from concurrent.futures import ProcessPoolExecutor\ndef job(): {}['rate']\n"
        "ProcessPoolExecutor(1).submit(job).result()\n",
    )
    report = shop.trace("/usr/bin/python3", script)
    assert report["verdict"] == "program-error" and "your train.py, line 2" in report["summary"]


def test_only_the_failures_of_pytest_are_kept_from_standard_output(shop, extension):
    shop.write(
        "test_it.py",
        f"import ctypes\ndef test_it():\n    print('pri' + 'vate')\n    ctypes.CDLL('{extension}')\n",
    )
    command = "/usr/bin/python3", "-m", "pytest", "-q", "-p", "no:cacheprovider"
    plain, report = shop.run(*command), shop.trace(*command)
    assert_load_is_the_cause(report)
    assert "private" in report.stdout and "private" not in str(shop.records())
    assert len(report.stdout.splitlines()) == len(plain.stdout.splitlines())
    assert shop.trace(*command, env={"CUDATRACE_OUTPUT": 0})["failure"] is None


@pytest.mark.parametrize("options", [[], ["--showlocals"], ["--tb=short"]])
def test_pytest_failure_that_is_not_the_programs_own_counts(shop, extension, options):
    wrong = "    size = 1\n    assert size == 2\n"
    shop.write(
        "test_it.py",
        f"import ctypes\ndef test_a():\n{wrong}def test_b():\n    ctypes.CDLL('{extension}')\n"
        f"def test_c():\n{wrong}",
    )
    python = "/usr/bin/python3", "-u", "-X", "faulthandler"
    assert_load_is_the_cause(
        shop.trace(*python, "-m", "pytest", "-p", "no:cacheprovider", *options)
    )
