"""Writes ld.so.cache files, for where ldconfig cannot or must not be run."""

import platform
import struct

FORMATS = ("old", "compat", "new")
NATIVE_FLAGS = 0x0303 if platform.machine() == "x86_64" else 0x0A03


def ld_cache(entries, layout):
    """`entries` are (name, path) pairs, in the order that the file is to have them."""
    new_size = 0 if layout == "old" else 48 + 24 * len(entries)
    strings, rows = b"", []
    for name, path in entries:
        start = new_size + len(strings)
        rows.append(struct.pack("<III", NATIVE_FLAGS, start, start + len(name) + 1))
        strings += f"{name}\0{path}\0".encode()
    old = struct.pack("<12sI", b"ld.so-1.7.0", len(rows)) + b"".join(rows)
    new = struct.pack("<20sIIB19x", b"glibc-ld.so.cache1.1", len(rows), len(strings), 2)
    new += b"".join(row + bytes(12) for row in rows)
    return {"old": old, "compat": old + bytes(-len(old) % 8) + new, "new": new}[layout] + strings
