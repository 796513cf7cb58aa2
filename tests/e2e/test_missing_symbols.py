"""The many causes of "undefined symbol" and "version not found"."""

import shutil

import pytest

import doubles
from workshop import search_path

JITLINK, PUSH = "libnvJitLink.so.12", "cuCtxPushCurrent_v2"
NEW_SYMBOL = "__nvJitLinkComplete_12_4"


@pytest.fixture
def sparse(shop):
    """Needs the nvJitLink in new/; the one in old/ lacks its symbol."""
    shop.library(f"old/{JITLINK}", ["__nvJitLinkComplete_12_1"], version=JITLINK)
    new = shop.library(f"new/{JITLINK}", ["__nvJitLinkComplete_12_1", NEW_SYMBOL], version=JITLINK)
    return shop.library(
        "user/libcusparse.so.12", calls=[NEW_SYMBOL], needs=[new], runpath="$ORIGIN/../new"
    )


def test_shadowed_library(shop, sparse):
    report = shop.fix(
        "shadowed-library", shop.loader(), sparse, env=search_path(shop / "old", "/opt/mpi/lib")
    )
    assert {key: report.first[key] for key in ("library", "symbol", "needed_by", "culprit")} == {
        "library": JITLINK,
        "symbol": NEW_SYMBOL,
        "needed_by": str(sparse),
        "culprit": str(shop / "old" / JITLINK),
    }
    assert report.fix["command"] == "export LD_LIBRARY_PATH='/opt/mpi/lib'"


def test_shadowing_needs_no_cuda_name_or_symbol_version(shop):
    shop.library("old/libwidget.so.2", ["spin"])
    new = shop.library("new/libwidget.so.2", ["spin", "twirl"])
    user = shop.library(
        "ext.so",
        calls=["twirl"],
        needs=[new, shop.library("libother.so")],
        runpath="$ORIGIN:$ORIGIN/new",
    )
    report = shop.fix("shadowed-library", shop.loader(), user, env=search_path(shop / "old"))
    assert report.fix["env"] == {"LD_LIBRARY_PATH": None}


def test_already_loaded(shop, sparse):
    first = shop.library("first.so", needs=[shop / "old" / JITLINK], runpath="$ORIGIN/old")
    report = shop.fix("already-loaded", shop.loader(), first, sparse)
    assert "first.so" in report.first["summary"]
    assert shop.run(shop.loader(), sparse, first).returncode == 0


def test_library_too_old(shop, sparse):
    python, site = shop.venv()
    old = site / "nvidia/nvjitlink/lib" / JITLINK
    shop.write(old, (shop / "old" / JITLINK).read_bytes())
    shop.wheel(site, "nvidia_nvjitlink_cu12-12.1.105", old)
    new = (shop / "new" / JITLINK).rename(shop / "saved")
    report = shop.diagnose("library-too-old", python, sparse, env=search_path(old.parent))
    assert report.fix["command"].endswith("install --upgrade 'nvidia-nvjitlink-cu12>=12.4'")
    shutil.copy(new, old)
    assert shop.run(python, sparse, env=search_path(old.parent)).returncode == 0


def test_missing_glibcxx_version_with_a_newer_copy_off_the_path(shop):
    shop.library("system/libstdc++.so.77", ["old"], version="GLIBCXX_3.4.29")
    new = shop.library("app/lib/libstdc++.so.77", ["new"], version="GLIBCXX_3.4.32")
    user = shop.library("app/python/ext.so", calls=["new"], needs=[new])
    report = shop.fix("library-too-old", shop.loader(), user, env=search_path(shop / "system"))
    assert report.first["symbol"] == "GLIBCXX_3.4.32"


def test_glibc_too_old(shop):
    libm = shop.library("far/away/libm.so.6", ["future"], version="GLIBC_2.99")
    shop.diagnose(
        "glibc-too-old", shop.loader(), shop.library("ext.so", calls=["future"], needs=[libm])
    )
    assert shop.run(shop.loader(), shop.library("ext.so")).returncode == 0


def versioned(shop, directory, soname, version, **options):
    shop.library(f"{directory}/{soname}.{version}", soname=soname, **options)
    return shop.link(f"{directory}/{soname}", f"{soname}.{version}")


def test_mixed_family_that_fails(shop):
    good = versioned(shop, "far/away", "libcublasLt.so.11", "11.3", defines=["cublasLtNew"])
    versioned(shop, "cuda", "libcublasLt.so.11", "2.0", defines=["cublasLtOld"])
    cublas = versioned(shop, "cuda", "libcublas.so.11", "11.3", calls=["cublasLtNew"], needs=[good])
    shop.diagnose("mixed-family", shop.loader(), cublas, env=search_path(shop / "cuda"))
    assert shop.run(shop.loader(), cublas, env=search_path(good.parent)).returncode == 0


def test_mixed_family_that_loads(shop):
    graph = versioned(shop, "wheel", "libcudnn_graph.so.9", "19.0")
    front = versioned(shop, "wheel", "libcudnn.so.9", "19.0", needs=[graph], runpath="$ORIGIN")
    env = search_path(versioned(shop, "system", "libcudnn_graph.so.9", "14.0").parent)
    report = shop.trace(shop.loader(), front, env=env)
    assert (report.status, report["verdict"], report.codes) == (0, "degraded", ["mixed-family"])
    assert report.fix["env"] == {"LD_LIBRARY_PATH": None}
    assert shop.trace(shop.loader(), front)["verdict"] == "ok"


def test_renamed_library(shop):
    real = shop.library("far/away/libcublas.so.9.0", ["cublasInit"], version="libcublas.so.9.0")
    user = shop.library("app/ext.so", calls=["cublasInit"], needs=[real])
    shop.library("cuda/libcublas.so.9.1", ["cublasInit"], version="libcublas.so.9.1")
    link, env = shop.link("cuda/libcublas.so.9.0", "libcublas.so.9.1"), search_path(shop / "cuda")
    assert shop.diagnose("renamed-library", shop.loader(), user, env=env).first["culprit"] == str(
        link
    )
    assert shop.trace(shop.loader(), link.name, env=env).codes == ["renamed-library"]
    link.unlink()
    shutil.copy(real, link)
    assert shop.run(shop.loader(), user, env=env).returncode == 0


def test_push_current_from_a_driver_that_is_too_old(shop):
    user = shop.library("_driver.so", calls=[PUSH], needs=[doubles.driver(shop, "far/away")])
    old = doubles.driver(shop, version="260.19.06", level=3020, also=[])
    report = shop.diagnose("driver-too-old", shop.loader(), user, env=search_path(old.parent))
    assert f"undefined symbol: {PUSH}" in report.stderr
    assert "CUDA 4.0" in report.first["summary"] and "270" in report.fix["summary"]
    assert shop.run(shop.loader(), user, env=search_path(shop / "far/away")).returncode == 0


def test_push_current_from_a_library_that_is_underlinked(shop):
    driver, user = doubles.driver(shop), shop.library("_driver.so", calls=[PUSH])
    report = shop.fix("underlinked", shop.loader(), user, env=search_path(driver.parent))
    assert f"undefined symbol: {PUSH}" in report.stderr
    assert report.fix["env"] == {"LD_PRELOAD": str(driver)}


def test_underlinked_to_a_library_that_is_loaded_locally(shop):
    helper = shop.library("elsewhere/libhelper.so.1", ["assist"])
    report = shop.fix(
        "underlinked", shop.loader(), helper, shop.library("app/ext.so", calls=["assist"])
    )
    assert report.first["library"] == "libhelper.so.1"


def test_lazy_symbol_matters_only_when_it_is_called(shop):
    env = search_path(doubles.driver(shop).parent)
    user = shop.library("libuser.so", calls=[PUSH], flags=["-Wl,-z,lazy"])
    source = "int use(void); int main(int count) { return count > 1 ? use() : 0; }"
    program = shop.program("main", source, needs=[user], runpath="$ORIGIN")
    assert shop.trace(program, env=env)["verdict"] == "ok"
    assert shop.fix("underlinked", program, "call", env=env).status == 127
    shop.preloaded(program, "call", env=env)
    assert shop.report("report").codes == ["underlinked"]


def framework(shop, site, parameters, abi=1):
    source = f"#include <string>\nnamespace c10 {{ void warn({parameters}) {{}} }}"
    return shop.library(
        site / "torch/lib/libc10.so",
        source=source,
        cc="g++",
        flags=[f"-D_GLIBCXX_USE_CXX11_ABI={abi}"],
    )


def extension(shop, site, abi=1):
    source = '#include <string>\nnamespace c10 { void warn(const std::string &); }\nvoid f() { c10::warn("x"); }'
    flags = [f"-D_GLIBCXX_USE_CXX11_ABI={abi}"]
    needs = [site / "torch/lib/libc10.so"]
    return shop.library(site / "flash/_C.so", source=source, cc="g++", flags=flags, needs=needs)


@pytest.mark.parametrize("abi", [0, 1])
def test_cxx_abi_mismatch(shop, abi):
    python, site = shop.venv()
    c10 = framework(shop, site, "const std::string &", abi)
    report = shop.diagnose("cxx-abi-mismatch", python, c10, extension(shop, site, 1 - abi))
    assert f"_GLIBCXX_USE_CXX11_ABI={abi}" in report.fix["summary"]
    assert shop.run(python, c10, extension(shop, site, abi)).returncode == 0


def test_stale_extension_shows_the_nearest_symbol(shop):
    python, site = shop.venv()
    c10 = framework(shop, site, "const std::string &, bool")
    built = extension(shop, site)
    shop.wheel(site, "flash_attn-2.5.0", built)
    report = shop.diagnose("stale-extension", python, c10, built)
    assert "nearest: c10::warn(std::__cxx11::string const&, bool)" in report.first["evidence"]
    assert "--no-cache-dir" in report.fix["command"] and "flash-attn" in report.fix["command"]
    assert shop.run(python, framework(shop, site, "const std::string &"), built).returncode == 0


def test_symbol_that_nothing_has_is_unexplained(shop):
    report = shop.diagnose(
        "unexplained", shop.loader(), shop.library("ext.so", calls=["zq_mystery"])
    )
    assert report.first["symbol"] == "zq_mystery" and report.first["culprit"] is None


def test_trace_wins_over_files_that_changed(shop):
    needed = shop.library("far/away/libcurand.so.77")
    user = shop.library("app/ext.so", needs=[needed], runpath="$ORIGIN")
    shop.preloaded(shop.loader(), user, env={"CUDATRACE_LOG": "off"})
    shutil.copy(needed, user.parent)
    report = shop.report("report")
    assert report.codes == ["unexplained"] and "as they are now; one may" in " ".join(
        report.first["evidence"]
    )


def test_trace_wins_over_the_search_model(shop):
    """The loader remembers that a directory was missing, so one created later is never searched."""
    real = shop.library("second/libcurand.so.77")
    decoy = shop.library("later/libcurand.so.77")
    env = {"CUDATRACE_LOG": "off", **search_path(shop / "first", real.parent)}
    shop.preloaded(shop.loader(), real.name, env=env)
    decoy.parent.rename(shop / "first")
    report = shop.report("report")
    assert report.library(real.name)["path"] == str(real)
    assert "disagree" in report["limits"][0]


def test_fatal_lookup_in_a_shadowed_library(shop):
    old = shop.library("old/libnccl.so.77", ["ncclOld"])
    new = shop.library("new/libnccl.so.77", ["ncclNew"])
    command = shop.loader(), "libnccl.so.77", "@ncclNew"
    report = shop.fix("shadowed-library", *command, env=search_path(old.parent, new.parent))
    assert (report.first["symbol"], report.first["culprit"]) == ("ncclNew", str(old))


def test_last_lookup_of_a_symbol_that_no_copy_has_is_only_a_note(shop):
    env = search_path(shop.library("old/libnccl.so.77", ["ncclOld"]).parent)
    command = shop.loader(), "libnccl.so.77", "@ncclNew"
    report = shop.trace(*command, env={**env, "CUDATRACE_OUTPUT": 0})
    assert (report["verdict"], report.first["code"]) == ("unknown", "library-too-old")
    shop.diagnose("library-too-old", *command, env=env)  # unless the program's error names it
    assert shop.trace(shop.loader(), "libnccl.so.77", "?@ncclNew", env=env)["findings"] == []


def test_extensions_own_missing_function_is_not_blamed_on_its_framework(shop):
    framework = shop.library("torch/lib/libc10.so", ["_ZN3c105ErrorC1Ev"])
    extension = shop.library(
        "ext.so", calls=["_Z11launch_attnPf"], needs=[framework], runpath="$ORIGIN/torch/lib"
    )
    shop.diagnose("unexplained", shop.loader(), extension)


@pytest.mark.parametrize("symbol", ["cuda_forward", "cuComputeDistance"])
def test_own_function_with_a_name_like_cudas(shop, symbol):
    runtime = shop.library("libcudart.so.77", ["cudaFree"])
    extension = shop.library("ext.so", calls=[symbol], needs=[runtime], runpath="$ORIGIN")
    shop.diagnose("unexplained", shop.loader(), extension)


def test_underlinked_file_gets_the_copy_that_is_already_loaded(shop):
    loaded = shop.library("wheel/libcudart.so.12", ["cudaFree"])
    other = shop.library("system/libcudart.so", ["cudaFree"], soname="libcudart.so.13")
    command = shop.loader(), loaded, shop.library("ext.so", calls=["cudaFree"])
    report = shop.fix("underlinked", *command, env=search_path(other.parent))
    assert report.fix["env"] == {"LD_PRELOAD": str(loaded)}
