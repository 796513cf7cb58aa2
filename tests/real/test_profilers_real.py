"""Real profilers that hook the loader. The driver loads without a GPU, and then finds none."""

import pytest

from workshop import CUDATRACE, SHIM, search_path

COUNT_DEVICES = (
    "import ctypes; print('status', ctypes.CDLL('libcudart.so.12').cudaGetDeviceCount(bytes(4)))"
)
RUN = [CUDATRACE, "run", "--"]


@pytest.fixture
def env(stack, driver):
    return search_path(driver, stack("cudart-12.9") / "lib")


@pytest.mark.parametrize(
    "before, behind",
    [(RUN, []), (["env", f"LD_PRELOAD={SHIM}"], []), ([], RUN)],
    ids=["run", "preload", "inside"],
)
def test_runtime_finds_the_driver_under_nsight_compute(shop, stack, env, before, behind):
    (ncu,) = stack("nsight").glob("nsight-compute-*/ncu")
    command = "/usr/bin/python3", "-c", COUNT_DEVICES
    assert "status 100" in shop.run(ncu, *command, env=env).stdout
    assert "status 100" in shop.run(*before, ncu, *behind, *command, env=env).stdout


@pytest.mark.parametrize("before", [RUN, ["env", f"LD_PRELOAD={SHIM}"]], ids=["run", "preload"])
def test_memray_profiles_a_program_that_needs_its_runpath(shop, stack, env, before):
    shop.library("app/lib/libown.so")
    source = '#include <dlfcn.h>\nint use() { return !!dlopen("libown.so", RTLD_NOW); }'
    opener = shop.library("app/opener.so", source=source, runpath="$ORIGIN/lib")
    code = f"{COUNT_DEVICES}; print(ctypes.CDLL('{opener}').use()); bytearray(77 << 20)"
    memray = stack("memray") / "bin/python", "-m", "memray"
    command = *memray, "run", "--quiet", "--native", "--force", "-o", "profile", "-c", code
    plain, traced = shop.run(*command, env=env), shop.run(*before, *command, env=env)
    assert (
        (traced.returncode, traced.stdout)
        == (plain.returncode, plain.stdout)
        == (0, "status 100\n1\n")
    )
    assert "libcudart.so.12" in traced.stderr and "verdict" in traced.stderr
    assert "80.740MB" in shop.run(*memray, "stats", "profile").stdout.replace(" ", "")
