"""A PEP 517 backend that runs `make install` and packs the result. The wheel holds no Python.

`wheel_backend.py TREE DIRECTORY` packs a tree that is already installed.
"""

from __future__ import annotations

import base64
import csv
import hashlib
import io
import os
import platform
import re
import shutil
import stat
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

PACKAGING = Path(__file__).resolve().parent
PROJECT = PACKAGING.parent.parent
LICENCE_FILES = ("LICENSE", "NOTICES")


def project_field(name: str) -> str:
    # tomllib came only with Python 3.11.
    text = (PROJECT / "pyproject.toml").read_text(encoding="utf-8")
    match = re.search(rf'^{name} = "(.*)"', text, re.MULTILINE)
    if not match:
        raise SystemExit(f"pyproject.toml has no {name}")
    return match[1]


def release_name() -> str:
    return f"{project_field('name')}-{project_field('version')}"


def metadata() -> bytes:
    readme = PROJECT / project_field("readme")
    headers = (
        "Metadata-Version: 2.2\n"
        f"Name: {project_field('name')}\n"
        f"Version: {project_field('version')}\n"
        f"Summary: {project_field('description')}\n"
        "License: MIT; NOTICES covers the libraries that are linked in, elfutils under the LGPL\n"
        "Description-Content-Type: text/markdown\n\n"
    )
    return headers.encode() + (readme.read_bytes() if readme.exists() else b"")


def platform_tags(tree: Path) -> list[str]:
    machine = platform.machine()
    binaries = [tree / "bin/cudatrace", tree / "lib/libcudatrace.so"]
    if subprocess.run([PACKAGING / "check-portable.sh", *binaries]).returncode:
        return [f"linux_{machine}"]
    # pip before 20.3 knows only the first name.
    return [f"manylinux2014_{machine}", f"manylinux_2_17_{machine}"]


def name_in_wheel(path: Path) -> str:
    """Installers put scripts in PREFIX/bin and data in PREFIX, which restores the tree."""
    if path.parts[0] == "bin":
        return f"{release_name()}.data/scripts/{path.name}"
    return f"{release_name()}.data/data/{path}"


def record_of(files: dict[str, bytes], own_name: str) -> bytes:
    text = io.StringIO()
    rows = csv.writer(text, lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(content)])
    rows.writerow([own_name, "", ""])
    return text.getvalue().encode()


def pack_wheel(tree: Path, directory: Path) -> str:
    tags = platform_tags(tree)
    info = f"{release_name()}.dist-info"
    paths = sorted(path for path in tree.rglob("*") if path.is_file())
    files = {name_in_wheel(path.relative_to(tree)): path.read_bytes() for path in paths}
    for name in LICENCE_FILES:
        files[f"{info}/licenses/{name}"] = (tree / "share/doc/cudatrace" / name).read_bytes()
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = (
        "Wheel-Version: 1.0\nGenerator: cudatrace\nRoot-Is-Purelib: false\n"
        + "".join(f"Tag: py3-none-{tag}\n" for tag in tags)
    ).encode()
    files[f"{info}/RECORD"] = record_of(files, f"{info}/RECORD")

    wheel_name = f"{release_name()}-py3-none-{'.'.join(tags)}.whl"
    with zipfile.ZipFile(directory / wheel_name, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            is_program = "/scripts/" in name or name.endswith(".so")
            entry.external_attr = (stat.S_IFREG | (0o755 if is_program else 0o644)) << 16
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel_name


def make(*arguments: str) -> None:
    if not shutil.which("make"):
        raise SystemExit("cudatrace is a C program: install make and gcc, or use a built wheel")
    if subprocess.run(
        ["make", "-s", f"-j{os.cpu_count() or 1}", *arguments], cwd=PROJECT
    ).returncode:
        raise SystemExit("cudatrace did not build; the reason is above")


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    with tempfile.TemporaryDirectory() as work:
        make("install", f"BUILD={work}/build", f"DESTDIR={work}/tree", "PREFIX=")
        return pack_wheel(Path(work, "tree"), Path(wheel_directory))


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{release_name()}.tar.gz"
    with tempfile.TemporaryDirectory() as work:
        make(f"{work}/source.tar.gz", f"BUILD={work}")
        with tarfile.open(Path(work, "source.tar.gz")) as source:
            with tarfile.open(Path(sdist_directory, name), "w:gz") as sdist:
                for member in source:
                    sdist.addfile(member, source.extractfile(member))
                entry = tarfile.TarInfo(f"{release_name()}/PKG-INFO")
                entry.size = len(metadata())
                sdist.addfile(entry, io.BytesIO(metadata()))
    return name


if __name__ == "__main__":
    if len(sys.argv) != 3:
        raise SystemExit(__doc__)
    pack_wheel(Path(sys.argv[1]), Path(sys.argv[2]))
