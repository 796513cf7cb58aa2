"""Installed packages that declare what the real ones do, around tiny libraries."""

import json

import doubles
from workshop import search_path

CUDNN = "nvidia/cudnn/lib/libcudnn.so.9"


class Site:
    def __init__(self, shop, settings="home = /usr/bin\n"):
        self.shop = shop
        self.python, self.path = shop.venv(settings)
        self.prefix = shop / "venv"

    def add(self, package, *files, requires=(), tag="manylinux_2_28_x86_64"):
        """`package` is "name version"."""
        name, version = package.split()
        record = self.shop.wheel(self.path, f"{name.replace('-', '_')}-{version}", *files)
        lines = "".join(f"Requires-Dist: {line}\n" for line in requires)
        self.shop.write(record / "METADATA", f"Name: {name}\n{lines}")
        self.shop.write(record / "WHEEL", f"Tag: cp311-cp311-{tag}\n")
        return record

    def library(self, name, *arguments, **options):
        return self.shop.library(self.path / name, *arguments, **options)

    def cudnn(self, version, cuda=12):
        library = self.library(CUDNN, source=f"char size[{len(version) * cuda * 99}] = {{1}};")
        self.add(f"nvidia-cudnn-cu{cuda} {version}", library)
        return library

    def torch(self, version="2.6.0", cuda="12.4", requires=(), needs=(), **options):
        self.shop.write(self.path / "torch/version.py", f"\ncuda = {cuda!r}\n")
        search = ":".join(str(library.parent) for library in needs) or None
        core = self.library(
            "torch/lib/libc10.so", ["c10_call"], needs=needs, rpath=search, **options
        )
        module = self.library("torch/_C.cpython.so", needs=[core], runpath="$ORIGIN/lib")
        self.add(f"torch {version}", core, module, requires=requires)
        return module

    def extension(self, package, *requires, calls=("c10_call",), needs=(), **options):
        needs = [self.path / "torch/lib/libc10.so", *needs]
        module = self.library(f"{package.split()[0]}/_C.so", calls=calls, needs=needs)
        self.add(package, module, requires=requires, **options)
        return module

    def tensorflow(self, version="2.19.0", cudnn="9.3.0.75"):
        core = self.library("tensorflow/libtensorflow_framework.so.2")
        pins = [f"nvidia-cudnn-cu12=={cudnn}", "nvidia-cublas-cu12==12.5.3.2"]
        self.add(
            f"tensorflow {version}", core, requires=[f"{pin}; extra == 'and-cuda'" for pin in pins]
        )
        return core

    def toolkit(self):
        """Installs the CUDA 12.4 libraries that TensorFlow opens, except for cuDNN."""
        names = "cudart.so.12 cublas.so.12 cublasLt.so.12 cufft.so.11 cusolver.so.11 cusparse.so.12"
        files = [self.library(f"nvidia/cublas/lib/lib{name}") for name in names.split()]
        self.add("nvidia-cublas-cu12 12.4.5.8", *files)

    def check(self, *options, **more):
        return self.shop.report("check", *options, self.prefix, **more)

    def trace(self, *files, **options):
        return self.shop.trace(self.python, *files, **options)


def machine(shop, driver, capability):
    """The variables of a machine with that driver branch and GPU."""
    level = {470: 11040, 550: 12040, 575: 12090, 580: 13000}[driver]
    library = doubles.driver(shop, version=f"{driver}.1.1", level=level, capability=capability)
    return search_path(library.parent)


def conda_package(shop, package, *files, depends=()):
    record = {"depends": depends, "files": [str(f.relative_to(shop / "conda")) for f in files]}
    shop.write(f"conda/conda-meta/{package.replace(' ', '-')}-h0.json", json.dumps(record))
