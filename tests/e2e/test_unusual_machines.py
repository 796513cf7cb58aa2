"""Machines, containers and installs that are not the usual ones."""

import shutil

import pytest

import doubles
from packages import Site, conda_package
from snapshots import bundle, file, using
from workshop import search_path

INIT = "libcuda.so.1", "@cuInit"
SPARSE = "conda/lib/python3.11/site-packages/sparse/libcusparse.so.12"


def with_driver(shop, **options):
    return search_path(doubles.driver(shop, **options).parent)


def with_file(shop, path):
    """A machine that also has that file in /etc or /dev."""
    directory = path.rsplit("/", 1)[0]
    if directory == "/etc":
        return shop.with_private_etc({path.removeprefix("/etc/"): ""})
    setup = "mount --bind /dev/null null && mount -t tmpfs none /dev && touch /dev/null"
    shop.write("null", "")
    return shop.in_private_mounts(f"{setup} {path} && mount --bind null /dev/null")


def test_error_804_from_the_systems_own_driver(shop):
    env = with_driver(shop, version="550.120", status=804)
    wrapper = shop.with_kernel_module("550.107.02")
    report = shop.diagnose("kernel-module-mismatch", shop.loader(), *INIT, env=env, wrapper=wrapper)
    assert "reboot" in report.fix["summary"]


def test_video_library_needs_the_video_capability(shop):
    env = with_driver(shop) | {"NVIDIA_DRIVER_CAPABILITIES": "compute,utility"}
    report = shop.diagnose("driver-incomplete", shop.loader(), *INIT, "libnvcuvid.so.1", env=env)
    assert "CAPABILITIES=compute,utility,video" in report.fix["summary"]


def test_jetsons_driver_has_no_version_in_its_name(shop):
    env, wrapper = with_driver(shop, version="1.1"), shop.with_kernel_module("540.4.0")
    assert shop.report("check", env=env, wrapper=wrapper).codes == []
    assert shop.trace(shop.loader(), "libcuda.so.1", env=env, wrapper=wrapper)["findings"] == []


def test_jetson_is_not_expected_to_have_nvidia_uvm(shop):
    env, wrapper = with_driver(shop, status=999), with_file(shop, "/etc/nv_tegra_release")
    report = shop.diagnose("device-access", shop.loader(), *INIT, env=env, wrapper=wrapper)
    assert "/dev/nvmap" in report.first["summary"] and "uvm" not in str(report.first["evidence"])


def test_wsl_has_no_kernel_module_to_miss(shop):
    env = with_driver(shop, status=100) | {"CUDA_VISIBLE_DEVICES": "0"}
    wrapper = with_file(shop, "/dev/dxg")
    shop.diagnose("wsl-linux-driver", shop.loader(), *INIT, env=env, wrapper=wrapper)
    healthy = shop.cudatrace(
        "run",
        "--",
        shop.loader(),
        *INIT,
        env=with_driver(shop, directory="wsl/lib"),
        wrapper=wrapper,
    )
    assert healthy.returncode == 0 and "kernel module" not in healthy.stderr


def test_pod_without_a_token_is_a_pod(shop):
    wrapper = with_file(shop, "/dev/termination-log")
    report = shop.diagnose("no-driver", shop.loader(), "libcuda.so.1", wrapper=wrapper)
    assert "nvidia.com/gpu" in report.fix["summary"]


def test_enroot_is_known_by_its_lock(shop):
    # A root of its own, since this machine's may have the marks of another kind of container.
    setup = (
        "mkdir -p new && mount -t tmpfs none new && for top in /*/; do "
        "mkdir new$top && mount --rbind $top new$top; done && "
        "touch new/.lock && mount --bind new/.lock new/.lock"
    )
    wrapper = [*shop.in_private_mounts(setup), "unshare", "--root=new", f"--wd={shop.root}"]
    report = shop.diagnose("no-driver", shop.loader(), "libcuda.so.1", wrapper=wrapper)
    assert "ask the scheduler" in report.fix["summary"]


def test_cuda_13_has_dropped_pascal(shop):
    runtime = doubles.runtime(shop, level=13000)
    env = search_path(doubles.driver(shop, capability=61).parent, runtime.parent)
    report = shop.diagnose("no-kernel-image", shop.loader(), runtime, "@cudaFree", env=env)
    assert "no longer supports" in report.first["summary"] and "upgrade" not in str(
        report.first["fixes"]
    )


def test_new_driver_without_an_old_function(shop):
    user = shop.library("ext.so", calls=["cuMemGetInfo"], needs=[doubles.driver(shop)])
    env = with_driver(shop, directory="new", version="580.95.05", level=13000)
    report = shop.diagnose("driver-incomplete", shop.loader(), user, env=env)
    assert "not a complete driver" in report.first["summary"]


@pytest.mark.parametrize("glibc, codes", [("2.40", []), ("2.41", ["executable-stack"])])
def test_check_predicts_a_refused_executable_stack(shop, glibc, codes):
    library = file("/env/libctranslate2.so.4", has_executable_stack=True, load=1)
    group = using(library, machine={"glibc": glibc})
    report = shop.report("report", shop.write("check.json", bundle(group, source="files")))
    assert report.codes == codes
    assert not codes or report.fix["env"] == {"GLIBC_TUNABLES": "glibc.rtld.execstack=2"}


def test_copy_for_a_newer_glibc_hides_a_good_one(shop):
    libm = shop.library("far/away/libm.so.6", ["future"], version="GLIBC_2.99")
    shop.library("new/libcudnn.so.9", ["cudnnCreate"], ["future"], needs=[libm])
    good = shop.library("own/libcudnn.so.9", ["cudnnCreate"])
    user = shop.library("ext.so", calls=["cudnnCreate"], needs=[good], runpath=good.parent)
    report = shop.fix("glibc-too-old", shop.loader(), user, env=search_path(shop / "new"))
    assert report.fix["env"] == {"LD_LIBRARY_PATH": None}


def test_collision_in_uvs_symlink_mode(shop):
    site, name = Site(shop), "nvidia/nccl/lib/libnccl.so.2"
    for major in 12, 13:
        cache = shop / f"cache/{major}"
        library = shop.library(cache / name, source=f"char size[{major * 999}] = {{1}};")
        record = shop.wheel(cache, f"nvidia_nccl_cu{major}-2.27.3", library)
        shutil.copytree(record, site.path / record.name)
    shop.link(site.path / name, library)
    assert site.check().codes == ["package-collision"]


def test_framework_with_an_egg_info(shop):
    site = Site(shop)
    module = site.torch()
    shutil.rmtree(site.path / "torch-2.6.0.dist-info")
    shop.write(site.path / "torch-2.6.0-py3.11.egg-info/PKG-INFO", "Name: torch\nVersion: 2.6.0\n")
    done = shop.cudatrace("run", "--", site.python, module)
    assert "PyTorch 2.6.0, built for CUDA 12.4" in done.stderr


@pytest.fixture
def activated(shop):
    """A conda prefix whose activation puts an old nvJitLink first. Returns the script."""
    shop.library("old/libnvJitLink.so.12", ["__nvJitLinkComplete_12_1"])
    good = shop.library("conda/lib/libnvJitLink.so.12", ["__nvJitLinkComplete_12_4"])
    user = shop.library(
        SPARSE,
        calls=["__nvJitLinkComplete_12_4"],
        needs=[good],
        runpath=good.parent,
        flags=["-Wl,-z,now"],
    )
    conda_package(shop, "libcusparse 12.3", good, user)
    shop.loader("conda/bin/python")
    line = 'export LD_LIBRARY_PATH="$CONDA_PREFIX/../old${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"\n'
    return shop.write("conda/etc/conda/activate.d/paths.sh", line)


def test_activation_script_is_named(shop, activated):
    checked = shop.report("check", shop / "conda")
    line = f"export CONDA_PREFIX=$PWD/conda; . {activated}; conda/bin/python {SPARSE}; exit"
    traced = shop.diagnose("shadowed-library", "bash", "-c", line)
    assert checked.codes == ["shadowed-library"]
    for report in checked, traced:
        assert f"{activated} sets LD_LIBRARY_PATH itself" in str(report.first["fixes"])


def test_activation_script_that_only_a_shell_can_read(shop, activated):
    activated.write_text("export LD_LIBRARY_PATH=$(touch ran)\n")
    done = shop.cudatrace("check", shop / "conda")
    assert str(activated) in done.stdout and not (shop / "ran").exists()


def test_check_says_that_an_environment_was_not_audited(shop):
    site = Site(shop)
    env = with_driver(shop) | {"VIRTUAL_ENV": site.prefix}
    for done in shop.cudatrace("check", site.python), shop.cudatrace("check", env=env):
        assert "not audited" in done.stdout and f"cudatrace check {site.prefix}\n" in done.stdout


def program_that_refuses_two_runtimes(shop):
    """No machine has a runtime of the other number in its own directories."""
    site = Site(shop)
    own = site.library("nvidia/cuda_runtime/lib/libcudart.so.12")
    source = """#include <dlfcn.h>
    #include <stdio.h>
    #include <stdlib.h>
    int start(void) {
        void *other = dlopen("libcudart.so.99", RTLD_NOW);
        if (!other || dlclose(other)) return 0;
        return fputs("Error: Multiple libcudart libraries found: libcudart.so.12 and libcudart.so.99\\n", stderr), exit(1), 1;
    }"""
    return site.python, site.torch(needs=[own]), shop.library("te.so", source=source), "@start"


def test_second_runtime_on_the_path_is_taken_off_it(shop):
    other = shop.library("cuda/libcudart.so.99")
    report = shop.fix(
        "two-runtimes", *program_that_refuses_two_runtimes(shop), env=search_path(other.parent)
    )
    assert report.first["culprit"] == str(other) and report.fix["env"] == {"LD_LIBRARY_PATH": None}


def test_second_runtime_with_a_copy_behind_it_gets_no_fix_that_fails(shop):
    env = search_path(*(shop.library(f"{name}/libcudart.so.99").parent for name in "ab"))
    report = shop.diagnose("two-runtimes", *program_that_refuses_two_runtimes(shop), env=env)
    assert report.first["fixes"] and not any("env" in fix for fix in report.first["fixes"])


def test_nvrtc_that_does_not_know_the_gpu_fails_the_verification(shop):
    nvrtc = doubles.nvrtc(shop, newest_gpu=80)
    report = shop.report("verify", nvrtc, env=with_driver(shop))
    assert (report.status, report.codes) == (1, ["tool-too-old"])
