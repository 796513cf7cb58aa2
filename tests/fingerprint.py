"""What a directory holds, to the byte."""

import hashlib
import os


def content_of(path):
    if path.is_symlink():
        return os.readlink(path)
    if path.is_dir():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha1").digest(), path.stat().st_mode


def fingerprint(directory):
    """Without the bytecode, which the program's own run writes."""
    return {
        path: content_of(path) for path in directory.rglob("*") if "__pycache__" not in path.parts
    }
