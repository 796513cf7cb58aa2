"""Rewrites knowledge/published.def from the packages themselves; `make tables` runs it.

Usage: regenerate.py build/cudatrace
"""

import datetime
import json
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

from packaging.specifiers import SpecifierSet

from builds import (
    cuda_extras,
    cuda_tag,
    facts_of,
    kernels,
    platform_of,
    sglang_kernel,
    torch_specifier,
)
from index import Release, releases_of

TABLES = Path(__file__).parent.parent / "knowledge/published.def"
PROCESSORS = "x86_64", "aarch64"
# Each package, and the oldest release that the tables have.
FRAMEWORKS = {
    "torch": "2.0.0",
    "tensorflow": "2.14.0",
    "jax-cuda12-plugin": "0.4.30",
    "jax-cuda13-plugin": "0.7.2",
    "cupy-cuda11x": "12.3.0",
    "cupy-cuda12x": "12.3.0",
    "cupy-cuda13x": "13.6.0",
    "onnxruntime-gpu": "1.18.0",
    "ctranslate2": "3.24.0",
}
EXTENSIONS = {
    "torchvision": "0.15.1",
    "torchaudio": "2.0.1",
    "xformers": "0.0.22",
    "torchao": "0.4.0",
    "torchcodec": "0.1.0",
    "torchtext": "0.15.1",
    "vllm": "0.7.0",
    "sglang": "0.5.4",
}
# These vLLMs pin xgrammar 0.1.16, which the index no longer has. The wheels of this torchtext
# disagree on which torch they pin.
UNINSTALLABLE = "vllm 0.8.0", "vllm 0.8.1", "vllm 0.8.2", "torchtext 0.16.2"
# driver_symbols.c has the functions up to this release, checked against a real driver.
LAST_CHECKED_API = 13020

Fields = tuple[str | int | None, ...]


def row(macro: str, *values: str | int | None) -> str:
    return f"{macro}({', '.join(json.dumps(value).replace('null', 'NULL') for value in values)})"


def platform_fields(*releases: Release) -> Fields:
    """The Pythons and the glibc that suit all the releases."""
    platforms = [platform_of(each) for each in releases]
    minors = sorted(set.intersection(*(set(own) for own, _ in platforms)))
    glibc = max(own for _, own in platforms)
    return minors[0], minors[-1], f"2.{glibc}", releases[0].processor


def newest_cuda_on(date: str) -> str:
    names = "nvidia-cuda-nvrtc-cu11", "nvidia-cuda-nvrtc-cu12", "nvidia-cuda-nvrtc"
    releases = [each for name in names for each in releases_of(name, "x86_64", "11")]
    newest = max(each.version for each in releases if each.date <= date)
    return f"{newest.major}.{newest.minor}"


def build_fields(release: Release) -> Fields | None:
    """A PyTorch without CUDA gets a row too, since its own index has other builds of it."""
    cuda, cudnn, targets = facts_of(release)
    if not cuda and release.name != "torch":
        return None
    known_cuda = newest_cuda_on(release.date) if cuda and not targets else None
    return cuda, cudnn, targets, *platform_fields(release), cuda_extras(release), known_cuda


def torch_of_same_cuda(release: Release) -> str | None:
    """A companion that pins no torch may still need a newer one than it declares. It is paired
    with the oldest that was built for the same CUDA."""
    declared = SpecifierSet(torch_specifier(release))
    for torch in releases_of("torch", release.processor, "2.10"):
        if torch.version in declared and cuda_tag(torch) == cuda_tag(release):
            return f">={torch.version}"
    return None


def torch_released_just_before(release: Release) -> str | None:
    """For a package that pins no torch, and makes a release after each minor release of it."""
    torches = releases_of("torch", "x86_64", FRAMEWORKS["torch"])
    torch = [each for each in torches if each.version.micro == 0 and each.date <= release.date][-1]
    since = [each for each in releases_of(release.name, "x86_64") if each.date >= torch.date]
    is_first = since and since[0].version.release[:2] == release.version.release[:2]
    return f"=={torch.version.major}.{torch.version.minor}.*" if is_first else None


def extension_fields(release: Release) -> Fields | None:
    if f"{release.name} {release.version}" in UNINSTALLABLE:
        return None
    torch: str | None = torch_specifier(release)
    is_pinned = re.fullmatch(r"==[\d.]+", torch or "")
    if release.name in ("torchao", "torchcodec") or (release.name == "torchtext" and not is_pinned):
        torch = torch_released_just_before(release)
    elif not is_pinned:
        torch = torch_of_same_cuda(release) if release.name.startswith("torch") else None
    if release.name not in ("vllm", "sglang"):
        return (torch, None, None, *platform_fields(release)) if torch else None
    native = sglang_kernel(release) if release.name == "sglang" else release
    cuda, _, targets = kernels(native) if native and torch else (None, None, None)
    return (torch, cuda, targets, *platform_fields(release, native)) if native and cuda else None


def rows_of(
    macro: str, packages: dict[str, str], fields_of: Callable[[Release], Fields | None]
) -> Iterator[str]:
    """Releases that follow each other with the same fields share a row."""
    for processor in PROCESSORS:
        for name, oldest in packages.items():
            print(f"reading {name} for {processor}", file=sys.stderr)
            releases = releases_of(name, processor, oldest)
            with ThreadPoolExecutor(4) as pool:
                pairs = list(zip(releases, pool.map(fields_of, releases), strict=True))
            for shared, alike in groupby(pairs, key=lambda pair: pair[1]):
                if shared:
                    yield row(
                        macro, name, " ".join(str(each.version) for each, _ in alike), *shared
                    )


def export_rows() -> Iterator[str]:
    runtime = releases_of("nvidia-cuda-runtime", "x86_64")[-1]
    header = runtime.read(".*/cudaTypedefs.h").decode()
    first: dict[str, int] = {}
    for name, api in re.findall(r"\*PFN_(cu\w+?)_v(\d+)\)", header):
        first[name] = min(int(api), first.get(name, int(api)))
    for api_version in sorted({number for number in first.values() if number > LAST_CHECKED_API}):
        names = " ".join(sorted(name for name in first if first[name] == api_version))
        yield row("EXPORTS", f"{api_version // 1000}.{api_version % 1000 // 10}", names)


if __name__ == "__main__":
    lines = [TABLES.read_text().split("\n\n")[0]]  # the comment at the top
    tables = {
        "MADE_ON": iter([row("MADE_ON", datetime.date.today().isoformat())]),
        "BUILD": rows_of("BUILD", FRAMEWORKS, build_fields),
        "EXTENSION": rows_of("EXTENSION", EXTENSIONS, extension_fields),
        "EXPORTS": export_rows(),
    }
    for macro, rows in tables.items():
        lines += ["", f"#ifdef {macro}", *rows, f"#undef {macro}", "#endif"]
    TABLES.write_text("\n".join(lines) + "\n")
