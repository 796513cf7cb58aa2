"""Asks the real loader and `cudatrace check` the same questions."""

import os
import re
import shutil
from collections import Counter
from dataclasses import dataclass, field

from elf_writer import INTERPRETER
from random_trees import PLATFORMS, TreeWriter
from workshop import Workshop

# Sets LD_PRELOAD once cudatrace has started, which a broken preload would not let it do.
LATE_PRELOAD = r"""
#include <stdlib.h>
__attribute__((constructor)) static void swap(void) { setenv("LD_PRELOAD", getenv("LATER"), 1); }
"""
UNDEFINED = r"^undefined symbol: (.*?)(?:, version (.*))?\t\((.*)\)"


@dataclass
class Answer:
    """What the loader did, with files as real paths. If `stopped_at` is set, the rest is empty."""

    stopped_at: tuple = None  # (name, the file that asked for it)
    files: list = field(default_factory=list)  # in the order of loading
    missing: set = field(default_factory=set)
    undefined: set = field(default_factory=set)  # (symbol, version, file)

    def difference_from(self, other):
        return {
            name: value ^ vars(other)[name]
            if isinstance(value, set)
            else (value, vars(other)[name])
            for name, value in vars(self).items()
            if value != vars(other)[name]
        }


def resolved(shop, path):
    return os.path.realpath(shop.root / path)


def stem(name):
    """The loader shows a name with its tokens filled in, and the report as it was written."""
    return re.sub(rf"^(\$PLATFORM|{'|'.join(PLATFORMS)})-", "-", os.path.basename(name))


def without_loader(paths):
    """The real loader lists itself only where something needs it, so it is not compared."""
    return [path for path in paths if path != os.path.realpath(INTERPRETER)]


def list_with_loader(shop, target, env, is_program, **variables):
    """Lists the target's libraries. ldd is a shell script, which the variables would affect."""
    command = [target] if is_program else [INTERPRETER, target]
    return shop.run(*command, env={**(env or {}), "LD_TRACE_LOADED_OBJECTS": "1", **variables})


def ask_loader(shop, target, env=None, is_program=False, binds=True):
    binding = {"LD_WARN": "1", "LD_BIND_NOW": "1"} if binds else {}
    done = list_with_loader(shop, target, env, is_program, LD_DEBUG="files", **binding)
    if "error while loading shared libraries" in done.stderr:
        name, by = re.findall(r"file=(.*) \[0\];  needed by (.*) \[0\]", done.stderr)[-1]
        return Answer(stopped_at=(stem(name), resolved(shop, by)))
    assert done.returncode == 0, done.stderr[-2000:]
    files = re.findall(r"^\t(?!linux-vdso)(?:.* => )?(.*) \(0x", done.stdout, re.M)
    return Answer(
        files=without_loader(resolved(shop, path) for path in [target, *files]),
        missing={stem(name) for name in re.findall(r"\t(.*) => not found", done.stdout)},
        undefined={
            (symbol, version or None, resolved(shop, by))
            for symbol, version, by in re.findall(UNDEFINED, done.stderr, re.M)
        },
    )


def would_start(shop, tree):
    """Whether a tree whose libraries are all found has its versions and non-lazy symbols too."""
    done = list_with_loader(shop, tree.target, tree.env, tree.is_program, LD_WARN="1")
    return not re.search(r"undefined symbol|version `.*' not found", done.stderr)


def with_late_preload(shop, env):
    if "LD_PRELOAD" not in env:
        return env
    swapper = shop / "late_preload.so"
    if not swapper.exists():
        shop.library(swapper.name, source=LATE_PRELOAD)
    options = shop.environment["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
    return {**env, "LATER": env["LD_PRELOAD"], "LD_PRELOAD": swapper, "ASAN_OPTIONS": options}


def answer_in(shop, report):
    failed = [request for request in report["requests"] if request["outcome"] == "failed"]
    for request in failed:
        if request["error"] != "not found":
            return Answer(stopped_at=(stem(request["name"]), resolved(shop, request["by"])))
    return Answer(
        files=without_loader(resolved(shop, entry["path"]) for entry in report["libraries"]),
        missing={stem(request["name"]) for request in failed},
        undefined={
            (entry["symbol"], entry["version"], resolved(shop, entry["needed_by"]))
            for entry in report["undefined_symbols"]
        },
    )


def compare_tree(shop, tree, report):
    """Asserts that the report agrees with the loader. Returns which outcomes the tree had."""
    real = ask_loader(shop, tree.target, tree.env, tree.is_program, binds=False)
    model = answer_in(shop, report)
    if real.missing and tree.has_versions:
        # The loader never binds such a process. If forced to, it reads past its table of versions.
        model.undefined = set()
    else:
        real = ask_loader(shop, tree.target, tree.env, tree.is_program)
    assert model == real, f"{tree}\n{model.difference_from(real)}"
    starts = not (real.stopped_at or real.missing) and would_start(shop, tree)
    assert report.status == (0 if starts else 1), f"{tree}\n{report['findings']}"
    kinds = [name for name, value in vars(real).items() if value]
    return kinds + ["starts"] * starts + ["lazy"] * bool(starts and real.undefined)


def compare_trees(shop, seeds):
    """Fails at the first tree that the two disagree on, and leaves that one on disk."""
    compared = Counter()
    for seed in seeds:
        root = shop / f"seed-{seed}"
        tree = TreeWriter(root, seed).write_tree()
        inside = Workshop(root)
        report = inside.report("check", tree.target, env=with_late_preload(shop, tree.env))
        compared.update(compare_tree(inside, tree, report))
        shutil.rmtree(root)
    return compared
