"""Writes small ELF libraries and programs that the real loader accepts, with no compiler."""

import os
import platform
import struct
from dataclasses import dataclass, field

IS_X86 = platform.machine() == "x86_64"
NATIVE_MACHINE, FOREIGN_MACHINE = (62, 183) if IS_X86 else (183, 62)
INTERPRETER = "/lib64/ld-linux-x86-64.so.2" if IS_X86 else "/lib/ld-linux-aarch64.so.1"
GLOB_DAT, JUMP_SLOT = (6, 7) if IS_X86 else (1025, 1026)

DT_NEEDED, DT_PLTRELSZ, DT_PLTGOT, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_RELA = range(1, 8)
DT_RELASZ, DT_RELAENT, DT_STRSZ, DT_SYMENT = range(8, 12)
DT_SONAME, DT_RPATH, DT_PLTREL, DT_JMPREL, DT_RUNPATH = 14, 15, 20, 23, 29
DT_GNU_HASH, DT_VERSYM, DT_FLAGS_1 = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFFB
DT_VERDEF, DT_VERNEED, DT_AUXILIARY, DT_FILTER = 0x6FFFFFFC, 0x6FFFFFFE, 0x7FFFFFFD, 0x7FFFFFFF
DF_1_NOW, DF_1_NODEFLIB, DF_1_PIE = 1, 0x800, 0x8000000
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_PHDR, PT_GNU_STACK = 1, 2, 3, 6, 0x6474E551
HEADERS_SIZE = 64 + 5 * 56


def sysv_hash(name):
    value = 0
    for byte in os.fsencode(name):
        value = (value << 4) + byte
        value = (value ^ (value & 0xF0000000) >> 24) & 0x0FFFFFFF
    return value


def gnu_hash(name):
    value = 5381
    for byte in os.fsencode(name):
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value


def words(*values):
    return struct.pack(f"<{len(values)}I", *values)


@dataclass
class Import:
    name: str
    version: tuple = None  # (library, version)
    weak: bool = False
    lazy: bool = False  # called through the PLT


@dataclass
class Elf:
    """No code, and no sections: only what the loader reads."""

    soname: str = None
    needed: list = field(default_factory=list)
    rpath: str = None
    runpath: str = None
    exports: list = field(default_factory=list)  # (name, version or None, is hidden)
    imports: list = field(default_factory=list)
    flags: int = 0  # DF_1_*
    named: list = field(default_factory=list)  # further (tag, string) entries
    interpreter: str = None
    hash_style: str = "gnu"

    def image(self):
        return _Writer(self).image()


class _Writer:
    """One segment holds the whole file, so an address is also an offset."""

    def __init__(self, elf):
        self.elf = elf
        self.body = bytearray(HEADERS_SIZE)
        self.strings = bytearray(1)
        self.offsets = {}
        self.dynamic = []

    def string(self, text):
        if text not in self.offsets:
            self.offsets[text] = len(self.strings)
            self.strings += os.fsencode(text) + b"\0"
        return self.offsets[text]

    def place(self, content, tag=None):
        self.body += bytes(-len(self.body) % 8)
        address = len(self.body)
        self.body += content
        if tag:
            self.dynamic.append((tag, address))
        return address

    def add_names(self):
        elf = self.elf
        named = [(DT_NEEDED, name) for name in elf.needed] + elf.named
        named += [(DT_SONAME, elf.soname), (DT_RPATH, elf.rpath), (DT_RUNPATH, elf.runpath)]
        self.dynamic += [(tag, self.string(text)) for tag, text in named if text is not None]

    def add_symbols(self):
        elf = self.elf
        table = bytearray(24)
        for wanted in elf.imports:
            kind = 0x22 if wanted.weak else 0x12
            table += struct.pack("<IBBHQQ", self.string(wanted.name), kind, 0, 0, 0, 0)
        for name, _, _ in elf.exports:
            table += struct.pack("<IBBHQQ", self.string(name), 0x12, 0, 1, 8, 0)
        self.place(table, DT_SYMTAB)
        self.dynamic.append((DT_SYMENT, 24))

    def add_hash_table(self):
        """With a single bucket, the symbols can stay in any order."""
        first, count = 1 + len(self.elf.imports), len(self.elf.exports)
        if self.elf.hash_style == "sysv":
            chains = [0, *range(2, first + count), 0][: first + count]
            self.place(words(1, first + count, int(first + count > 1), *chains), DT_HASH)
            return
        hashes = [gnu_hash(name) for name, _, _ in self.elf.exports]
        bloom = sum({1 << (value >> shift) % 64 for value in hashes for shift in (0, 6)})
        chains = [value & ~1 | (index == count - 1) for index, value in enumerate(hashes)]
        header = words(1, first, 1, 6) + struct.pack("<Q", bloom)
        self.place(header + words(first if count else 0, *chains), DT_GNU_HASH)

    def add_versions(self):
        elf = self.elf
        defined = list(dict.fromkeys(version for _, version, _ in elf.exports if version))
        needed = list(dict.fromkeys(wanted.version for wanted in elf.imports if wanted.version))
        index = {None: 1} | {key: number for number, key in enumerate(defined + needed, 2)}
        if defined:
            table = b""
            for number, name in enumerate([elf.soname or "base", *defined], 1):
                step = 28 * (number <= len(defined))
                table += struct.pack("<4H", 1, number == 1, number, 1)
                table += words(sysv_hash(name), 20, step, self.string(name), 0)
            self.place(table, DT_VERDEF)
        if needed:
            table = b""
            for need in needed:
                library, name = need
                table += struct.pack("<2H", 1, 1)
                table += words(self.string(library), 16, 32 * (need != needed[-1]))
                table += struct.pack(
                    "<IHHII", sysv_hash(name), 0, index[need], self.string(name), 0
                )
            self.place(table, DT_VERNEED)
        if defined or needed:
            numbers = [0] + [index[wanted.version] for wanted in elf.imports]
            numbers += [index[version] | hidden << 15 for _, version, hidden in elf.exports]
            self.place(struct.pack(f"<{len(numbers)}H", *numbers), DT_VERSYM)

    def add_relocations(self):
        slots = self.place(bytes(8 * (4 + len(self.elf.imports))), DT_PLTGOT) + 24
        for lazy, kind, tag, size_tag, other in (
            (False, GLOB_DAT, DT_RELA, DT_RELASZ, (DT_RELAENT, 24)),
            (True, JUMP_SLOT, DT_JMPREL, DT_PLTRELSZ, (DT_PLTREL, DT_RELA)),
        ):
            table = b"".join(
                struct.pack("<QIIq", slots + 8 * number, kind, number, 0)
                for number, wanted in enumerate(self.elf.imports, 1)
                if wanted.lazy == lazy
            )
            if table:
                self.place(table, tag)
                self.dynamic += [(size_tag, len(table)), other]

    def image(self):
        self.add_names()
        self.add_symbols()
        self.add_hash_table()
        self.add_versions()
        self.add_relocations()
        self.place(self.strings, DT_STRTAB)
        flags = self.elf.flags | (DF_1_PIE if self.elf.interpreter else 0)
        self.dynamic += [(DT_STRSZ, len(self.strings)), (DT_FLAGS_1, flags), (0, 0)]

        segments = []
        if self.elf.interpreter:
            name = os.fsencode(self.elf.interpreter) + b"\0"
            segments += [(PT_PHDR, 64, 5 * 56, 8), (PT_INTERP, self.place(name), len(name), 1)]
        dynamic = b"".join(struct.pack("<qQ", *entry) for entry in self.dynamic)
        dynamic_segment = (PT_DYNAMIC, self.place(dynamic), len(dynamic), 8)
        segments += [(PT_LOAD, 0, len(self.body), 65536), dynamic_segment, (PT_GNU_STACK, 0, 0, 16)]

        headers = struct.pack(
            "<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, NATIVE_MACHINE, 1, 0, 64, 0, 0, 64, 56,
            len(segments), 64, 0, 0,
        )  # fmt: skip
        for kind, start, size, alignment in segments:
            headers += struct.pack("<II6Q", kind, 6, start, start, start, size, size, alignment)
        self.body[: len(headers)] = headers
        return bytes(self.body)
