"""A package that has a file for each major release of FFmpeg, and tries them in turn."""

import pytest

from workshop import search_path

# Older releases quote each error in one line, and newer ones quote its traceback.
IMPORT = """import ctypes, os, sys, traceback
errors = []
for major in 7, 6, 5, 4:
    try:
        ctypes.CDLL(f"{sys.argv[1]}/libtorchcodec_core{major}.so")
        sys.exit()
    except OSError as error:
        errors.append(f"FFmpeg {major}: {error}" if "BRIEF" in os.environ else traceback.format_exc())
raise RuntimeError("Could not load libtorchcodec. Likely causes:\\n" + "\\n".join(errors))"""


@pytest.fixture(autouse=True)
def no_real_ffmpeg(shop):
    if "libavutil.so" in shop.run("/sbin/ldconfig", "-p").stdout:
        pytest.skip("this machine has an FFmpeg, which the tests would find")


def ffmpeg(shop, directory, major):
    names = f"libavutil.so.{major + 52}", f"libavdevice.so.{major + 54}", "libswresample.so.4"
    return [shop.library(f"{directory}/{name}") for name in names]


def torchcodec(shop, calls=()):
    package = shop / "site-packages/torchcodec"
    for major in 4, 5, 6, 7:
        needs = ffmpeg(shop, f"built/with/{major}", major)
        shop.library(package / f"libtorchcodec_core{major}.so", calls=calls, needs=needs)
    return "/usr/bin/python3", "-c", IMPORT, package


def only_finding(report):
    (finding,) = report["findings"]
    return finding["summary"]


def test_no_ffmpeg_is_one_finding(shop):
    report = shop.diagnose("not-installed", *torchcodec(shop))
    assert only_finding(report) == "torchcodec needs FFmpeg 4 to 7, which is not installed"


def test_ffmpeg_that_is_too_new(shop):
    env = search_path(ffmpeg(shop, "ffmpeg", 8)[0].parent)
    report = shop.diagnose("version-not-installed", *torchcodec(shop), env=env)
    assert only_finding(report).endswith("FFmpeg 4 to 7, and only FFmpeg 8 is installed")


def test_ffmpeg_that_lacks_one_library(shop):
    _, device, _ = ffmpeg(shop, "ffmpeg", 6)
    device.unlink()
    report = shop.diagnose("not-installed", *torchcodec(shop), env=search_path(device.parent))
    assert only_finding(report).endswith("FFmpeg 6 that is installed lacks libavdevice.so.60")


def test_ffmpeg_that_is_not_on_the_path(shop):
    ffmpeg(shop, "conda/lib", 6)
    (shop / "conda/conda-meta").mkdir()
    command, env = torchcodec(shop), {"CONDA_PREFIX": shop / "conda"}
    report = shop.diagnose("not-on-path", *command, env=env)
    assert "FFmpeg 4 to 7" in only_finding(report)
    assert shop.paste(report.fix, *command, env=env).returncode == 0


def test_other_majors_are_not_blamed_where_one_was_found(shop):
    env = search_path(ffmpeg(shop, "ffmpeg", 6)[0].parent)
    assert shop.trace(*torchcodec(shop), env=env)["findings"] == []
    command = torchcodec(shop, calls=["_ZN3c106detail14torchCheckFailEv"])
    for variables in {"BRIEF": 1}, {"CUDATRACE_OUTPUT": 0}:
        assert shop.trace(*command, env=env | variables).codes == ["stale-extension"]
