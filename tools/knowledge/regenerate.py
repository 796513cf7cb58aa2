"""Rewrites published.def from the metadata and headers of the packages that it names.

Usage: python3 tools/knowledge/regenerate.py build/cudatrace

Each package is read from the release of its first row on. This asks the index that pip (25.3 or
newer) is set up for, and reads single files out of the x86-64 wheels by HTTP ranges.
"""

import io
import json
import re
import subprocess
import sys
import tempfile
import urllib.request
import zipfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

TABLES = Path(__file__).with_name("published.def")
PYTHON_MINORS = range(8, 16)
PLATFORMS = ["manylinux2014_x86_64", *(f"manylinux_2_{n}_x86_64" for n in range(17, 40))]
# driver_symbols.c has the functions up to this release, checked against a real driver.
LAST_CHECKED_API = 13020


class RemoteFile(io.RawIOBase):
    def __init__(self, url: str) -> None:
        self.url, self.position = url, 0
        self.size = int(self.request(0, 0).headers["Content-Range"].split("/")[1])

    def request(self, first: int, last: int) -> Any:
        headers = {"Range": f"bytes={first}-{last}"}
        return urllib.request.urlopen(urllib.request.Request(self.url, headers=headers))

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self.position = (0, self.position, self.size)[whence] + offset
        return self.position

    def readinto(self, buffer: Any) -> int:
        end = min(self.size, self.position + len(buffer))
        data = self.request(self.position, end - 1).read() if end > self.position else b""
        buffer[: len(data)] = data
        self.position += len(data)
        return len(data)


def pip(minor: int, *arguments: str) -> str:
    wheels = ["--only-binary=:all:", f"--python-version=3.{minor}"]
    wheels += [f"--platform={platform}" for platform in PLATFORMS]
    command = [sys.executable, "-m", "pip", *arguments, *wheels]
    return subprocess.run(command, capture_output=True, text=True).stdout


def fields(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def capture(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None


@dataclass
class Release:
    name: str
    version: str
    minors: list[int]

    def look_up(self) -> "Release":
        options = ["-q", "--dry-run", "--no-deps", "--report=-", "--target=unused"]
        options.append("--use-feature=fast-deps")
        report = pip(self.minors[-1], "install", *options, f"{self.name}=={self.version}")
        entry = json.loads(report)["install"][0]
        self.url: str = entry["download_info"]["url"]
        self.requirements = "\n".join(entry["metadata"].get("requires_dist", []))
        self.extras: list[str] = entry["metadata"].get("provides_extra", [])
        return self

    def read(self, pattern: str) -> bytes:
        wheel = zipfile.ZipFile(io.BufferedReader(RemoteFile(self.url), 1 << 22))
        return wheel.read(next(name for name in wheel.namelist() if re.fullmatch(pattern, name)))

    def cudnn(self) -> str | None:
        return capture(r"nvidia-cudnn-cu\d+[^;\n]*?[=>~]=([\d.]+)", self.requirements)


def releases_of(name: str, oldest: str) -> list[Release]:
    minors: dict[str, list[int]] = {}
    for minor in PYTHON_MINORS:
        listing = json.loads(pip(minor, "index", "versions", "--json", name) or "{}")
        for version in listing.get("versions", []):
            if fields(version) >= fields(oldest) and "+" not in version:
                minors.setdefault(version, []).append(minor)
    if not minors:
        sys.exit(f"pip lists no release of {name}")
    releases = [Release(name, version, minors[version]) for version in sorted(minors, key=fields)]
    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(Release.look_up, releases))


# The CUDA release, the cuDNN release, and the device code; None for code that is made at run time.
Facts = tuple[str | None, str | None, str | None]


def pytorch(release: Release) -> Facts:
    cuda = capture(r"\ncuda.*'([\d.]+)'", release.read("torch/version.py").decode())
    flags = re.search(
        rb"((?:(?:sm|compute)_\d+a? ?){3,})\0", release.read("torch/lib/libtorch_python.so")
    )
    assert flags, release
    return cuda, release.cudnn(), flags[1].decode().strip()


def tensorflow(release: Release) -> Facts:
    text = release.read("tensorflow/python/platform/build_info.py").decode()
    targets = " ".join(re.findall(r"(?:sm|compute)_\d+a?", text))
    # Here compute_80 stands for the PTX and the native code together.
    targets = re.sub(r"compute_(\d+)", r"sm_\1 compute_\1", targets)
    cuda = capture(r"'cuda_version', '(\d+\.\d+)", text)
    return cuda or capture(r"nvidia-cudnn-cu(\d+)", release.requirements), release.cudnn(), targets


def onnxruntime(release: Release) -> Facts:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "provider.so")
        path.write_bytes(release.read(".*/libonnxruntime_providers_cuda.so"))
        command = [sys.argv[1], "check", "--format=json", str(path)]
        report = json.loads(subprocess.run(command, capture_output=True).stdout)
        needs = " ".join(request["name"] for request in report["requests"])
    targets = " ".join(report["libraries"][0]["device_code"])
    cudnn = capture(r"libcudnn\.so\.(\d+)", needs) or release.cudnn()
    return capture(r"libcublas(?:Lt)?\.so\.(\d+)", needs), cudnn, targets


def ctranslate2(release: Release) -> Facts:
    library = release.read(r".*/libctranslate2.*\.so.*").decode("latin-1")
    cudnn = capture(r"libcudnn[-\w]*\.so\.(\d+)", library)
    return capture(r"libcublas\.so\.(\d+)", library), cudnn, None


def by_name(release: Release) -> Facts:
    cudnn = release.cudnn() if "jax" in release.name else None
    return capture(r"cu(?:da)?(\d\d)", release.name), cudnn, None


READERS: dict[str, Callable[[Release], Facts]] = {
    "torch": pytorch,
    "tensorflow": tensorflow,
    "onnxruntime-gpu": onnxruntime,
    "ctranslate2": ctranslate2,
}


def oldest_releases(pattern: str) -> dict[str, str]:
    """The packages that the pattern finds in published.def, each with its first release there."""
    oldest: dict[str, str] = {}
    for name, version in re.findall(pattern, TABLES.read_text()):
        oldest.setdefault(name, version)
    return oldest


def row(macro: str, *values: str | int | None) -> str:
    return f"{macro}({', '.join(json.dumps(value).replace('null', 'NULL') for value in values)})"


def build_fields(release: Release) -> tuple[str | int | None, ...]:
    facts = READERS.get(release.name, by_name)(release)
    glibc = min(re.findall(r"manylinux_2_(\d+)", release.url) or ["17"])
    extras = ",".join(
        each for each in release.extras if each in ("and-cuda", "cuda", "cudnn", "ctk")
    )
    return *facts, release.minors[0], release.minors[-1], f"2.{glibc}", extras or None


def build_rows() -> Iterator[str]:
    """Releases that follow each other with the same fields share a row."""
    for name, oldest in oldest_releases(r'\nBUILD\("(.*?)", "([^" ]*)').items():
        releases = releases_of(name, oldest)
        with ThreadPoolExecutor(3) as pool:
            pairs = list(zip(releases, pool.map(build_fields, releases), strict=True))
        for shared, alike in groupby(pairs, key=lambda pair: pair[1]):
            yield row("BUILD", name, " ".join(release.version for release, _ in alike), *shared)


def cuda_tag(release: Release) -> str | None:
    return capture(
        r"__version__ = '[^']*\+(\w+)", release.read(f"{release.name}/version.py").decode()
    )


def companion_rows() -> Iterator[str]:
    """A release that pins no torch may still need a newer one than it declares. It is paired with
    the oldest that was built for the same CUDA."""
    torches = releases_of("torch", "2.10")
    tags = {torch.version: cuda_tag(torch) for torch in torches}
    rows: dict[tuple[str, bool], dict[str, str]] = {}
    for name, oldest in oldest_releases(r"(\w+)==([\w.]+)").items():
        for release in releases_of(name, oldest):
            if pin := capture(r"(?m)^torch ?\(?==([\d.]+)\)?$", release.requirements):
                rows.setdefault((pin, False), {})[name] = release.version
            elif name.startswith("torch"):
                floor = capture(r"(?m)^torch ?\(?>=([\d.]+)", release.requirements) or "0"
                tag = cuda_tag(release)
                alike = [v for v in tags if tags[v] == tag and fields(v) >= fields(floor)]
                if alike:
                    rows.setdefault((alike[0], True), {})[name] = release.version
    for torch, takes_newer in sorted(rows, key=lambda key: (fields(key[0]), key[1])):
        pins = " ".join(map("==".join, rows[torch, takes_newer].items()))
        yield row("COMPANIONS", torch, pins, takes_newer)


def export_rows() -> Iterator[str]:
    header = releases_of("nvidia-cuda-runtime", "13.2")[-1].read(".*/cudaTypedefs.h").decode()
    first: dict[str, int] = {}
    for name, api in re.findall(r"\*PFN_(cu\w+?)_v(\d+)\)", header):
        first[name] = min(int(api), first.get(name, int(api)))
    for api_version in sorted({number for number in first.values() if number > LAST_CHECKED_API}):
        names = " ".join(sorted(name for name in first if first[name] == api_version))
        yield row("EXPORTS", f"{api_version // 1000}.{api_version % 1000 // 10}", names)


if __name__ == "__main__":
    lines = [TABLES.read_text().split("\n\n")[0]]  # the comment at the top
    tables = {"BUILD": build_rows, "COMPANIONS": companion_rows, "EXPORTS": export_rows}
    for macro, rows in tables.items():
        lines += ["", f"#ifdef {macro}", *rows(), f"#undef {macro}", "#endif"]
    TABLES.write_text("\n".join(lines) + "\n")
