"""Random trees of libraries, each with a program and the environment to start it in."""

import os
import random
import struct
from dataclasses import dataclass
from pathlib import Path

import elf_writer
from elf_writer import DF_1_NODEFLIB, DF_1_NOW, FOREIGN_MACHINE, INTERPRETER, Elf, Import

DIRECTORYS = ["a", "b", "c", "a/deep", "bin", "."]
ODD_DIRECTORYS = ["absent", "loop", "file", "linked", "linked/..", "x" * 300]
NAMES = ["libp.so", "libq.so.1", "libr.so.1", "libs.so.2", "libt.so"]
SYMBOLS = ["alpha", "beta", "gamma", "delta"]
VERSIONS = ["V1", "V2", "V3"]
PLATFORMS = ["x86_64", "haswell", "aarch64"]
# What the loader may add to a directory, for the processor or in place of a token.
SUBDIRECTORYS = [
    *(f"glibc-hwcaps/x86-64-v{level}" for level in (2, 3, 4, 9)),
    *("tls", "tls/x86_64", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu"),
    *PLATFORMS,
]
# Offsets into the ELF header and the first program header, and what to write there.
DAMAGE = [
    (4, b"\1"),  # 32-bit
    (18, struct.pack("<H", FOREIGN_MACHINE)),
    (5, b"\2"),  # big-endian
    (6, b"\2"),  # identification version
    (7, b"\x09"),  # FreeBSD
    (7, b"\3\3"),  # GNU, with the last ABI version that glibc knows
    (7, b"\3\x09"),
    (8, b"\1"),
    (12, b"\1"),  # padding
    (16, b"\1"),  # an object file
    (16, b"\2"),  # a program
    (20, b"\2"),  # file version
    (40, b"\xff\xff\xff"),  # the section table, which the loader never reads
    (54, b"\x20"),  # the size of a program header
    (64 + 16, b"\x08"),  # a segment's address, off its page
]


@dataclass
class Tree:
    target: Path
    is_program: bool
    has_versions: bool
    env: dict


class TreeWriter:
    def __init__(self, root, seed):
        self.root = Path(root)
        self.random = random.Random(seed)
        self.has_versions = self.chance(0.6)
        self.share_broken = self.random.choice([0, 0.1, 0.25])
        self.share_with_imports = self.random.choice([0.2, 0.5, 1])
        self.libraries = []

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, items, fewest, most):
        return self.random.sample(items, self.random.randint(fewest, most))

    def directory(self):
        directory = self.random.choice(DIRECTORYS)
        if self.chance(0.15):
            directory = self.random.choice(ODD_DIRECTORYS)
        plain = [
            f"{self.root}/{directory}",
            f"{self.root}//{directory}/",
            directory,
            f"./{directory}",
        ]
        tokens = ["$ORIGIN", f"$ORIGIN/../{directory}", f"${{ORIGIN}}/{directory}", "$ORIGINAL", ""]
        tokens += [f"{self.root}/{directory}/{token}" for token in ("$LIB", "${PLATFORM}")]
        return self.random.choice(plain if self.chance(0.6) else tokens)

    def search_list(self, separators=":"):
        text = self.directory()
        for _ in range(self.random.randint(0, 4)):
            text += self.random.choice(separators) + self.directory()
        return text

    def request(self, name):
        if self.chance(0.88):
            return name
        directory = self.random.choice(DIRECTORYS)
        spellings = [f"{self.root}/{directory}/", f"{directory}/", "$ORIGIN/", "$PLATFORM-"]
        return self.random.choice(spellings) + name

    def exports(self):
        exports = []
        for symbol in self.some(SYMBOLS, 0, 3):
            is_versioned = self.has_versions and self.chance(0.7)
            for version in self.some(VERSIONS, 1, 2) if is_versioned else [None]:
                exports.append((symbol, version, is_versioned and self.chance(0.3)))
        # The loader aborts where a versioned symbol is found in a library with no version table.
        return exports + [("anchor", "ANCHOR", False)] * self.has_versions

    def imports(self, needed):
        # The loader aborts, too, on a version need that names a library by a token.
        providers = [name for name in needed if name in NAMES] * self.has_versions
        imports = []
        for symbol in self.some(SYMBOLS, 0, 3):
            imports.append(Import(symbol, weak=self.chance(0.15), lazy=self.chance(0.4)))
            if providers and self.chance(0.5):
                imports[-1].version = (self.random.choice(providers), self.random.choice(VERSIONS))
        return imports

    def elf(self, soname, fewest_needs=0):
        needed = [self.request(name) for name in self.some(NAMES, fewest_needs, 3)]
        needed += ["libc.so.6"] * self.chance(
            0.1
        )  # for the cache, the default directories, NODEFLIB
        return Elf(
            soname=soname,
            needed=needed,
            rpath=self.search_list() if self.chance(0.45) else None,
            runpath=self.search_list() if self.chance(0.3) else None,
            exports=self.exports(),
            imports=self.imports(needed) if self.chance(self.share_with_imports) else [],
            flags=DF_1_NODEFLIB * self.chance(0.15) | DF_1_NOW * self.chance(0.2),
            hash_style=self.random.choice(["gnu", "sysv"]),
        )

    def damaged(self, image):
        for offset, patch in self.some(DAMAGE[:2] if self.chance(0.5) else DAMAGE, 1, 2):
            image = image[:offset] + patch + image[offset + len(patch) :]
        return image

    def write_broken_file(self, path, elf):
        kind = self.random.choice(["link", "content", "header", "header", "header", "directory"])
        if kind == "link":
            path.symlink_to(self.random.choice([path.name, "gone", self.root / "file/below"]))
        elif kind == "directory":
            path.mkdir()
        elif kind == "header":
            path.write_bytes(self.damaged(elf.image()))
        else:
            program = Elf(flags=elf_writer.DF_1_PIE).image()
            contents = [b"", b"INPUT(libc.so.6)\n" * 9, elf.image()[:40], elf.image()[:90], program]
            path.write_bytes(self.random.choice(contents))

    def write_library(self, directory, name):
        if self.chance(0.2):
            directory /= self.random.choice(SUBDIRECTORYS)
        path = directory / name
        if os.path.lexists(path):
            return
        directory.mkdir(parents=True, exist_ok=True)
        elf = self.elf(name if self.chance(0.8) else self.random.choice([None, *NAMES]))
        if self.chance(self.share_broken):
            self.write_broken_file(path, elf)
        elif self.libraries and self.chance(0.12):
            self.random.choice([os.link, os.symlink])(self.random.choice(self.libraries), path)
        else:
            path.write_bytes(elf.image())
            self.libraries.append(path)

    def environment(self, is_program):
        env = {}
        if self.chance(0.85):
            env["LD_LIBRARY_PATH"] = self.search_list("::;") + ":a:b;c:bin" * self.chance(0.7)
        if self.chance(0.25):
            names = [self.request(name) for name in self.some(NAMES, 1, 2)]
            env["LD_PRELOAD"] = self.random.choice(": ").join(names)
        if self.chance(0.3) or not is_program:  # `check` binds a library as Python would
            env["LD_BIND_NOW"] = "1"
        return env

    def write_tree(self):
        for directory in DIRECTORYS:
            (self.root / directory).mkdir(parents=True, exist_ok=True)
        (self.root / "loop").symlink_to("loop")
        (self.root / "linked").symlink_to("a/deep")
        (self.root / "file").touch()
        for name in NAMES:
            for directory in self.some(DIRECTORYS, 3, 6):
                self.write_library(self.root / directory, name)
            for platform in PLATFORMS if self.chance(0.3) else []:
                self.write_library(self.root / "a", f"{platform}-{name}")

        is_program = self.chance(0.7)
        elf = self.elf(None if is_program else self.random.choice(NAMES), fewest_needs=1)
        elf.interpreter = INTERPRETER if is_program else None
        target = self.root / "bin/target"
        target.write_bytes(elf.image())
        target.chmod(0o755)
        if self.chance(0.2):  # a program's $ORIGIN follows links, and a library's does not
            (self.root / "c/target").symlink_to(target)
            target = self.root / "c/target"
        return Tree(target, is_program, self.has_versions, self.environment(is_program))
