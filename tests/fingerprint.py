"""Hashes a directory, so that a test can show that nothing in it changed."""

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
    """The content of each path, except for bytecode, which any run of Python may write."""
    return {
        path: content_of(path) for path in directory.rglob("*") if "__pycache__" not in path.parts
    }
