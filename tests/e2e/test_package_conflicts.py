"""What packages declare, against what is installed and what loads."""

import pytest

from packages import Site, conda_package
from shadowing import bundle, report_on
from workshop import search_path

CUDNN_PIN = "nvidia-cudnn-cu12==9.1.0.70"


@pytest.fixture
def site(shop):
    return Site(shop)


def installs(report):
    return report.fix["packages"]["install"]


def severities(report):
    return [(f["code"], f["severity"]) for f in report["findings"] if f["code"] != "no-driver"]


def python_with(site, *files, then=""):
    """A real Python, which finds the environment by the files that it loads."""
    return (
        "/usr/bin/python3",
        "-c",
        "".join(f"__import__('ctypes').CDLL('{f}'); " for f in files) + then,
    )


def test_stale_companions_are_one_finding(shop, site):
    torch = site.torch()
    vision = site.extension("torchvision 0.20.1", "torch (==2.5.1)", calls=["_ZN3c103oldEv"])
    site.extension("torchaudio 2.5.1", "torch==2.5.1")
    site.extension("xformers 0.0.28.post3", "torch==2.5.1")
    report = shop.diagnose("version-conflict", site.python, torch, vision)
    summary = "torchvision 0.20.1 is built for torch 2.5.1, and 2.6.0 is installed"
    assert report.first["summary"] == summary
    wanted = {"torchvision==0.21.0", "torchaudio==2.6.0", "xformers==0.0.29.post3", "torch==2.6.0"}
    for each in (report, report_on(shop, bundle(shop)), site.check()):
        assert each.codes == ["version-conflict"] and set(installs(each)) == wanted
    assert site.trace(torch).codes == []


def test_stale_companion_is_replaced_instead_of_installing_its_cuda(shop, site):
    torch = site.torch("2.99.0", "13.2")
    old = shop.library("cuda-12/libnvjpeg.so.12")
    vision = site.extension("torchvision 0.21.0", "torch==2.6.0", needs=[old])
    report = site.trace(torch, vision, env={"CUDA_HOME": old.parent})
    assert (report.codes, installs(report)) == (
        ["version-conflict"],
        ["torchvision", "torch==2.99.0"],
    )


def test_framework_is_downgraded_for_a_package_that_pins_it(site):
    site.torch("2.7.0", "12.6")
    site.extension("vllm 0.8.5", "torch==2.6.0", "torchvision==0.21.0")
    site.extension("torchvision 0.21.0", "torch==2.6.0")
    report = site.check()
    assert report.codes == ["version-conflict"] and installs(report)[0] == "torch==2.6.0"


@pytest.mark.parametrize(
    ("companion", "tag", "found"),
    [
        ("torchvision 0.23.0", "cu126", []),
        ("torchvision 0.23.0", "cu118", [("version-conflict", "error")]),
        ("torchvision 0.23.0", "cpu", [("version-conflict", "warning")]),
        ("torchaudio 2.8.0", "cu126", [("version-conflict", "error")]),
        ("torchaudio 2.8.0", "cu128", []),
    ],
)
def test_companion_from_another_index(shop, site, companion, tag, found):
    site.torch("2.8.0", "12.8")
    name, version = companion.split()
    site.extension(companion, "torch==2.8.0")
    shop.write(site.path / name / "version.py", f"__version__ = '{version}+{tag}'\n")
    report = site.check()
    assert severities(report) == found
    assert not found or report.fix["packages"]["remove"] == [name]


@pytest.mark.parametrize(
    ("installed", "severity"),
    [("9.1.0.70", None), ("9.5.1.17", "note"), ("9.1.0.1", "warning"), ("9.0.0.312", "error")],
)
def test_severity_depends_on_how_far_a_wheel_is_from_its_pin(site, installed, severity):
    site.torch(requires=[CUDNN_PIN], needs=[site.cudnn(installed)])
    report = site.check()
    assert severities(report) == [("version-conflict", severity)] * bool(severity)
    assert not severity or installs(report) == [CUDNN_PIN]


def test_conflict_is_an_error_only_where_the_programs_error_points_to_it(shop, site):
    torch = site.torch(requires=[CUDNN_PIN], needs=[site.cudnn("9.0.0.312")])
    for ending, severity in (
        ("pass", "warning"),
        ("raise ValueError('torch got a bad batch')", "warning"),
        ("raise RuntimeError('cuDNN version incompatibility: (9, 1, 0)')", "error"),
    ):
        report = shop.trace(*python_with(site, torch, then=ending))
        assert severities(report) == [("version-conflict", severity)], ending


def test_pins_behind_a_meta_package(shop, site):
    linker = site.library("nvidia/cu13/lib/libnvJitLink.so.13")
    site.add("nvidia-nvjitlink 13.0.39", linker)
    site.add("nvidia-npp 13.0.1")
    pins = [
        "nvidia-nvjitlink==13.0.88.*; extra == 'nvjitlink'",
        "nvidia-npp==13.0.2.*; extra == 'npp'",
    ]
    site.add("cuda-toolkit 13.0.2", requires=pins)
    site.torch("2.11.0", "13.0", ["cuda-toolkit[nvjitlink]==13.0.2; os_name == 'posix'"], [linker])
    assert installs(site.check()) == ["nvidia-nvjitlink==13.0.88.*"]


def test_conflicts_that_affect_nothing_are_left_out(shop, site):
    torch = site.torch(requires=["sympy==1.13.1", "triton==3.2.0; sys_platform == 'win32'"])
    site.add("sympy 1.14.0")
    site.add("triton 3.3.0")
    site.add("lightning 2.0.0", requires=["torch<2.1"])
    site.add("trainer 1.0", requires=["numpy<2"])
    site.add("numpy 2.1.0")
    assert severities(site.check()) == []
    importing = python_with(
        site, torch, then=f"import sys; sys.path.append('{site.path}'); import trainer"
    )
    shop.write(site.path / "trainer/__init__.py", "raise KeyError('lr')")
    assert severities(shop.trace(*importing)) == [("unexplained", "note")]
    shop.write(site.path / "trainer/__init__.py", "raise ValueError('numpy.dtype size changed')")
    assert installs(shop.diagnose("version-conflict", *importing)) == ["numpy<2"]


def test_import_that_fails_before_it_loads_anything(shop, site):
    site.add("jax 0.7.2", requires=["jaxlib<=0.7.2,>=0.7.2"])
    site.add("jaxlib 0.6.2")
    other = site.torch()
    importing = python_with(
        site, other, then=f"import sys; sys.path.append('{site.path}'); import jax"
    )
    shop.write(site.path / "jax/__init__.py", "import ml_dtypes")
    assert shop.trace(*importing).codes == ["not-installed"]
    shop.write(site.path / "jax/__init__.py", "raise RuntimeError('jaxlib is version 0.6.2')")
    assert installs(shop.diagnose("version-conflict", *importing)) == ["jaxlib<=0.7.2,>=0.7.2"]


def test_pinned_wheel_is_restored_instead_of_using_another_packages_copy(shop, site):
    pin = "nvidia-cuda-cupti-cu12==12.4.127"
    borrowed = site.library("triton/lib/libcupti.so.12")
    site.add("triton 3.2.0", borrowed)
    own = site.library("nvidia/cuda_cupti/lib/libcupti.so.12")
    torch = site.torch(requires=[pin], needs=[own])
    own.unlink()
    report = shop.diagnose("not-installed", site.python, torch)
    assert [fix.get("packages", {}).get("install") for fix in report.first["fixes"]] == [[pin]]


def test_many_pins_are_restored_by_the_framework_itself(site):
    names = "cublas cufft curand cusparse".split()
    for name in names:
        site.add(f"nvidia-{name}-cu12 12.0.1")
    site.torch(requires=[f"nvidia-{name}-cu12==12.4.1" for name in names])
    report = site.check()
    assert (report.codes, installs(report)) == (["version-conflict"], ["torch==2.6.0"])


def test_check_covers_what_a_framework_opens_late(site):
    site.tensorflow()
    report = site.check()
    assert "libcufft.so.11" in report.first["libraries"] and report["verdict"] == "degraded"
    # The real extra has every wheel. Those that this one lacks are named beside it.
    assert installs(report)[0] == "tensorflow[and-cuda]==2.19.0"
    assert "nvidia-cufft-cu12" in installs(report) and "cublas" not in str(installs(report))
    site.toolkit()
    site.cudnn("9.10.2.21")
    assert site.check().codes == []


def test_cudnn_that_no_wheel_brought_is_compared_with_the_build(shop, site):
    site.tensorflow()
    site.toolkit()
    shop.library("system/libcudnn.so.9.1.0", soname="libcudnn.so.9")
    report = site.check(
        env=search_path(shop.link("system/libcudnn.so.9", "libcudnn.so.9.1.0").parent)
    )
    assert report.first["summary"] == "tensorflow 2.19.0 is built for cuDNN 9.3, and gets 9.1.0"


def test_two_frameworks_that_cannot_share_a_cudnn(site):
    site.tensorflow()
    site.toolkit()
    site.torch(requires=[CUDNN_PIN], needs=[site.cudnn("9.1.0.70")])
    site.extension("torchvision 0.21.0", "torch==2.6.0")
    report = site.check()
    assert report.codes == ["version-conflict"] and "cannot hold both" in report.first["summary"]
    assert installs(report) == ["torch==2.7.0", "torchvision==0.22.0"]
    site.extension("server 0.8.5", "torch==2.6.0")
    assert [fix["command"] for fix in site.check().first["fixes"]] == [None]


def test_cudnn_8_is_not_installed_under_a_torch_that_pins_9(shop, site):
    site.toolkit()
    site.torch(requires=[CUDNN_PIN], needs=[site.cudnn("9.1.0.70")])
    site.add("ctranslate2 4.4.0", site.library("ctranslate2/_ext.cpython.so"))
    report = site.check()
    assert (report.status, report.codes) == (1, ["version-conflict"])
    assert installs(report) == ["ctranslate2==4.5.0", "torch==2.6.0"]
    other = shop.library("ext.so", needs=[shop.library("far/away/libcudnn.so.8")])
    program = site.python, site.path / "torch/_C.cpython.so", other
    fix = shop.trace(*program).fix
    assert "would break torch 2.6.0" in fix["summary"]
    assert fix["packages"]["install"] == ["nvidia-cudnn-cu12==8.*"]
    assert "--target ~/nvidia-cudnn-cu12-8 && export LD_LIBRARY_PATH=" in fix["command"]
    refusal = shop.cudatrace("fix", "--packages", "--", *program).stderr
    assert "not proved, because it installs outside the environment" in refusal


def test_only_the_variant_that_would_load_is_judged(shop, site):
    site.torch()
    old = shop.library("far/away/libnvjpeg.so.11")
    site.library("bnb/libbnb_cuda118.so", needs=[old])
    chosen = site.library(
        "bnb/libbnb_cuda124.so",
        needs=[site.library("nvidia/x/lib/libnppc.so.77")],
        runpath="$ORIGIN/../nvidia/x/lib",
    )
    assert site.check().codes == []
    site.library(chosen, needs=[old])
    assert site.check().first["needed_by"] == str(chosen)


def test_collision_has_one_fix_which_keeps_the_pin(site):
    pinned = site.cudnn("9.28.1.4", 13)
    site.torch("2.16.0", "13.2", ["nvidia-cudnn-cu13==9.28.1.4"], [pinned])
    site.add(
        "nvidia-cudnn-cu13 9.28.1.4", pinned, site.library("nvidia/cudnn/lib/libcudnn_ext.so.9")
    )
    site.cudnn("9.1.0.70")
    report = site.check()
    assert (report.codes, installs(report)) == (
        ["package-collision"],
        ["nvidia-cudnn-cu13==9.28.1.4"],
    )
    site.add("jaxlib 0.8.0")
    site.add("jax-cuda12-plugin 0.8.0", requires=["nvidia-cudnn-cu12>=9.8; extra == 'with-cuda'"])
    packages = site.check().fix["packages"]
    assert "jax[cuda13]==0.8.0" in packages["install"] and "jax-cuda12-plugin" in packages["remove"]


def test_all_findings_share_one_command(site):
    library = site.cudnn("9.1.0.70")
    site.torch(requires=[CUDNN_PIN], needs=[library])
    site.extension("torchvision 0.20.1", "torch==2.5.1")
    library.unlink()
    report = site.check()
    assert sorted(report.codes) == ["package-damaged", "version-conflict"]
    assert report.fix["command"] == report["findings"][1]["fixes"][0]["command"]
    assert installs(report) == [CUDNN_PIN, "torchvision==0.21.0", "torch==2.6.0"]


def test_shared_command_leaves_out_the_fix_of_a_note(site):
    site.torch(requires=[CUDNN_PIN], needs=[site.cudnn("9.5.1.17")])
    site.add("nvidia-npp-cu12 1.0", library := site.library("nvidia/libnppc.so.77"))
    library.unlink()
    report = site.check()
    assert report.codes == ["package-damaged"] and ("version-conflict", "note") in severities(
        report
    )
    assert installs(report) == ["nvidia-npp-cu12==1.0"]


def test_two_pins_that_are_both_broken_do_not_share_a_command_that_meets_one(site):
    site.tensorflow()
    site.toolkit()
    site.torch(requires=[CUDNN_PIN], needs=[site.cudnn("9.0.0.312")])
    report = site.check()
    assert (report.codes, installs(report)) == (["version-conflict"], ["torch==2.7.0"])


def test_plan_names_the_packages_that_pin_what_it_changes(shop, site):
    site.torch()
    site.extension("torchvision 0.20.1", "torch==2.5.1")
    record = site.add("models 1.0", requires=["torchvision==0.20.1"])
    assert installs(site.check()) == ["torchvision==0.21.0", "torch==2.6.0", "models"]
    shop.write(record / "direct_url.json", "{}")
    report = site.check()
    assert "models" not in installs(report) and "your own models" in report.fix["summary"]


def test_packages_of_another_python_are_no_conflict(shop, site):
    site.torch()
    for other in ("venv/lib/python3.12", "home/.local/lib/python3.11"):
        record = shop.write(f"{other}/site-packages/torchvision-0.20.1.dist-info/RECORD", "").parent
        shop.write(record / "METADATA", "Requires-Dist: torch==2.5.1\n")
    assert site.check().codes == []
    shop.write("venv/pyvenv.cfg", "include-system-site-packages = true\n")
    assert site.check(env={"PYTHONNOUSERSITE": "1"}).codes == []
    assert site.check(env={"PYTHONNOUSERSITE": ""}).codes == site.check().codes != []
    assert site.check().codes == ["version-conflict"]


@pytest.mark.parametrize("is_listed", [False, True])
def test_system_copy_that_silently_stands_in_for_a_wheel(shop, site, is_listed):
    own = site.cudnn("9.1.0.70") if is_listed else site.library("nvidia/cudnn/lib/libcudnn.so.9")
    torch = site.torch(requires=[CUDNN_PIN], needs=[own])
    own.unlink()
    report = site.trace(torch, env=search_path(shop.library("cuda-13.0/lib/libcudnn.so.9").parent))
    assert (report["verdict"], installs(report)) == ("degraded", [CUDNN_PIN])


def test_deleted_wheels_are_one_finding(site):
    for name in ("cufft", "curand"):
        site.add(f"nvidia-{name}-cu12 1.0", library := site.library(f"nvidia/lib{name}.so.77"))
        library.unlink()
    report = site.check()
    assert report.codes == ["package-damaged"] and len(installs(report)) == 2


def test_collision_beats_a_copy_elsewhere_and_covers_every_pair(shop, site):
    nccl = site.library("nvidia/nccl/lib/libnccl.so.2", ["ncclNew"])
    site.add("nvidia-nccl-cu13 2.28.9", nccl)
    site.cudnn("9.19.0.56", 13)
    pins = ["nvidia-nccl-cu13==2.28.9", "nvidia-cudnn-cu13==9.19.0.56"]
    site.torch("2.11.0", "13.0", pins, [nccl], calls=["ncclNew"])
    site.add("nvidia-nccl-cu12 2.23.4", site.library(nccl))
    site.cudnn("9.3.0.75")
    report = site.check(env=search_path(shop.library("system/libnccl.so.2", ["ncclNew"]).parent))
    assert report.codes == ["package-collision"] and set(installs(report)) == set(pins)


def test_framework_is_switched_to_the_cuda_of_the_torch_beside_it(shop, site):
    site.torch("2.11.0", "13.0", ["nvidia-cudnn-cu13==9.19.0.56"], [site.cudnn("9.19.0.56", 13)])
    module = site.library("cupy/fft.so", needs=[shop.library("far/away/libnvjpeg.so.12")])
    site.add("cupy-cuda12x 14.2.0", module)
    assert installs(site.check()) == ["cupy-cuda13x==14.2.0", "torch==2.11.0"]


def test_jax_without_one_of_its_plug_ins_packages_is_cpu_only(site):
    site.add("jaxlib 0.8.0")
    site.add("jax-cuda12-plugin 0.8.0", requires=["jax-cuda12-pjrt==0.8.0"])
    report = site.check("--gpu", "sm_70")
    assert (report.codes, installs(report)[0]) == (["cpu-only-build"], "jax[cuda12]==0.8.0")


def test_own_import_of_a_package_that_is_off_its_pin(shop, site):
    torch = site.torch(requires=["triton==3.2.0"])
    site.add("triton 3.4.0", triton := site.library("triton/_C/libtriton.so"))
    ending = "raise ImportError(\"cannot import name 'lod' from 'triton.language'\")"
    report = shop.trace(*python_with(site, torch, triton, then=ending))
    assert severities(report) == [("version-conflict", "warning"), ("unexplained", "note")]


def test_conda_depends(shop):
    shop.loader("conda/bin/python")
    conda_package(shop, "libnvjitlink 12.1.105", shop.library("conda/lib/libnvJitLink.so.12"))
    user = shop.library(
        "conda/lib/libcusparse.so.12",
        needs=[shop / "conda/lib/libnvJitLink.so.12"],
        runpath="$ORIGIN",
    )
    conda_package(
        shop, "libcusparse 12.5.4", user, depends=["libnvjitlink >=12.6.85,<13.0a0", "zlib >=9"]
    )
    conda_package(shop, "zlib 1.3")
    conda_package(shop, "cuda-version 12.6")
    report = shop.report("check", shop / "conda")
    assert report.codes == ["version-conflict"]
    assert installs(report) == ["libnvjitlink>=12.6.85,<13.0a0", "cuda-version=12"]


@pytest.mark.parametrize("ending", ["", "assert not 'its own bug'"])
def test_warning_about_a_failed_extension_is_no_second_finding(shop, site, ending):
    torch = site.torch()
    extension = site.extension("xformers 0.0.28.post3", "torch==2.5.1", calls=["_ZN3c103oldEv"])
    script = shop.write(
        "train.py",
        f"import ctypes, sys\nctypes.CDLL('{torch}')\ntry:\n    ctypes.CDLL('{extension}')\n"
        "except OSError:\n"
        '    print("WARNING: xFormers can\'t load C++/CUDA extensions", file=sys.stderr)\n'
        f"{ending}\n",
    )
    assert severities(shop.trace("/usr/bin/python3", script)) == [("version-conflict", "warning")]


def test_plugin_of_another_release_is_matched_before_it_gets_its_libraries(shop, site):
    plugin = site.library(
        "jax_cuda12_plugin/_solver.so", needs=[shop.library("far/libcudart.so.12")]
    )
    site.add("jaxlib 0.6.2", site.library("jaxlib/libjax_common.so"))
    site.add("jax 0.6.2", requires=["jax-cuda12-plugin[with-cuda]==0.6.2; extra == 'cuda12'"])
    site.add("jax-cuda12-plugin 0.4.38", plugin)
    site.add("jax-cuda12-pjrt 0.4.38")
    (shop / "far/libcudart.so.12").unlink()
    report = shop.trace(*python_with(site, plugin))
    assert report.codes == ["version-conflict"]
    assert installs(report) == ["jax-cuda12-plugin[with-cuda]==0.6.2"]


@pytest.mark.parametrize(("version", "sets_path"), [("13.6.0", True), ("14.0.0", False)])
def test_wheel_goes_on_the_path_of_a_release_that_does_not_search_wheels(site, version, sets_path):
    core = site.library("cupy/_core.so")
    site.add(f"cupy-cuda12x {version}", core)
    report = site.shop.trace(*python_with(site, core, "libnvrtc.so.12"))
    assert ("/nvidia/cuda_nvrtc/lib" in report.fix["command"]) == sets_path


def test_optional_library_that_is_tried_by_its_full_version(site):
    core = site.library("cupy/_core.so")
    site.add("cupy-cuda12x 12.3.0", core)
    then = "\ntry: __import__('ctypes').CDLL('libnccl.so.2.16.2')\nexcept OSError: pass"
    assert site.shop.trace(*python_with(site, core, then=then))["verdict"] == "ok"


@pytest.mark.parametrize(("version", "pin"), [("0.18.0", ">=2.3.0"), ("0.17.2", "==2.2.2")])
def test_torch_goes_back_for_a_discontinued_extension(shop, site, version, pin):
    torch = site.torch()
    text = site.extension(
        f"torchtext {version}", f"torch{pin}", calls=["_ZN3c103oldEv"], tag="linux_x86_64"
    )
    report = site.trace(torch, text)
    assert installs(report)[0] == ("torch==2.3.1" if version == "0.18.0" else "torch==2.2.2")
    assert not any("2.6.0" in (fix.get("command") or "") for fix in report.first["fixes"])


@pytest.mark.parametrize(
    ("torch", "requires", "outcome"),
    [("2.2.2", [], "goes back"), ("2.2.2", ["numpy>=2"], "warns"), ("2.3.1", [], "stays")],
)
def test_numpy_follows_torch_to_before_numpy_2(shop, site, torch, requires, outcome):
    site.torch()
    site.extension("fused 1.0", f"torch=={torch}", *requires)
    site.add("numpy 2.2.6", shop.write(site.path / "numpy/__init__.py", ""))
    report = site.check()
    assert installs(report)[0] == f"torch=={torch}"
    assert ("numpy<2" in installs(report)) == (outcome == "goes back")
    assert ("NumPy 2" in str(report.fix.get("warnings"))) == (outcome == "warns")


@pytest.mark.parametrize(
    ("symbol", "code"),
    [
        ("torch_library_impl", "stale-extension"),
        ("aoti_torch_get_dim", "stale-extension"),
        ("_Z17torch_launch_add2Pf", "unexplained"),
    ],
)
def test_extension_needs_a_c_function_of_a_later_torch(site, symbol, code):
    module = site.torch()
    assert site.trace(module, site.extension("torchaudio 2.11.0", calls=[symbol])).codes == [code]


def test_extension_that_crashes_in_torch_while_it_loads_is_the_one_to_change(site):
    call = "void _ZN3c104callEv(void)"
    module = site.torch("2.8.0", "12.8", source=call + " { *(volatile int *)0 = 0; }")
    start = call + "; __attribute__((constructor)) void start(void) { _ZN3c104callEv(); }"
    core = site.path / "torch/lib/libc10.so"
    extension = site.library("torchcodec/libops.so", needs=[core], source=start)
    site.shop.write(site.add("torchcodec 0.9.1", extension) / "WHEEL", "Tag: py3-none-any\n")
    report = site.shop.report("run", "--backtrace", "--", site.python, module, extension)
    assert report.codes == ["crash"] and installs(report) == ["torchcodec==0.6.0", "torch==2.8.0"]
