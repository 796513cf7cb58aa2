"""Which side effects of a change to LD_* are harm, and which are meant or were there before.

Most tests have one of two faults. NEEDED is in lib/, so the first proposal adds lib/ to the search;
or old/ hides a library, so the first proposal drops it. What else that directory holds decides.
"""

import os

import pytest

import doubles
from shadowing import SYMBOL, Shadowing
from test_harmful_fixes import NEEDED, withheld
from test_unusual_machines import program_that_refuses_two_runtimes
from workshop import IS_SANITIZED, LOADER, search_path

MPI = "libmpi.so.77"
NVML = "libnvidia-ml.so.1"
JIT = "libnvidia-ptxjitcompiler.so.1"
DROPPED = {"LD_LIBRARY_PATH": None}


def user_of(shop, name, *libraries, **options):
    """A library in app/, which finds the others there unless LD_LIBRARY_PATH has them."""
    return shop.library(f"app/{name}", needs=libraries, runpath="$ORIGIN", **options)


def absent(shop):
    return shop.library("never/searched/libabsent.so.1")


def versioned(shop, directory, name, version):
    if not version:
        return shop.library(f"{directory}/{name}")
    file = shop.library(f"{directory}/{name[:-1]}{version}", soname=name)
    return shop.link(f"{directory}/{name}", file.name)


@pytest.mark.parametrize(
    "missing, moved, is_meant",
    [
        ("libcudnn_ops.so.77", "libcudnn.so.77", True),
        ("libcudnn_ops.so.77", "libcublas.so.77", False),
        (NEEDED, "libcusparse.so.77", False),
        (NEEDED, NVML, False),
        (MPI, "libcudnn.so.77", False),
    ],
)
def test_added_directory_may_replace_only_a_library_of_the_same_set(shop, missing, moved, is_meant):
    shop.library(f"lib/{missing}")
    other = shop.library(f"lib/{moved}")
    user = user_of(shop, "ext.so", shop.library(f"app/{moved}"))
    report = shop.fix("not-on-path", shop.loader(), user, missing)
    assert (report.fix["env"] == search_path(shop / "lib")) == is_meant
    assert (f"would also load {other}" in withheld(report)) != is_meant


@pytest.mark.parametrize("moved, is_meant", [(NEEDED, True), (NVML, False), (MPI, False)])
def test_dropped_directory_may_take_the_rest_of_its_toolkit_along(shop, moved, is_meant):
    fault = Shadowing(shop)
    shop.library(f"old/{moved}")
    user = user_of(shop, "ext.so", shop.library(f"app/{moved}"))
    report = shop.fix("shadowed-library", shop.loader(), user, fault.user, env=fault.broken)
    assert (report.fix["env"] == DROPPED) == is_meant


@pytest.mark.parametrize("moved, is_meant", [(NVML, True), (MPI, False)])
def test_fix_for_the_driver_may_replace_only_its_other_libraries(shop, moved, is_meant):
    for directory in "stubs", "driver":
        shop.library(f"{directory}/{moved}")
    env = search_path(doubles.stub(shop).parent, doubles.driver(shop).parent)
    report = shop.fix("stub-driver", shop.loader(), moved, "libcuda.so.1", "@cuInit", env=env)
    assert (report.fix["env"] == search_path(shop / "driver")) == is_meant


@pytest.mark.parametrize("has_failed_before", [False, True])
def test_library_that_the_program_opens_by_name_must_stay_the_same(shop, has_failed_before):
    """It does not matter which copy an earlier load, which failed, would have got."""
    shop.library(f"lib/{NEEDED}")
    other, _ = shop.library(f"lib/{MPI}"), shop.library(f"bin/{MPI}")
    needs = [shop.library(f"plugin/{MPI}"), absent(shop)]
    earlier = [f"?{shop.library('plugin/p.so', needs=needs, rpath='$ORIGIN')}"] * has_failed_before
    report = shop.fix("not-on-path", shop.loader(runpath="$ORIGIN"), *earlier, MPI, NEEDED)
    assert f"would also load {other}" in withheld(report)


def test_other_libraries_of_the_failed_load_must_stay_the_same(shop):
    other = shop.library(f"lib/{MPI}")
    user = user_of(shop, "ext.so", shop.library(f"app/{MPI}"), shop.library(f"lib/{NEEDED}"))
    assert f"would also load {other}" in withheld(shop.fix("not-on-path", shop.loader(), user))


def test_failed_load_must_not_lose_a_library_that_it_had(shop):
    fault = Shadowing(shop)
    user = user_of(shop, "ext.so", fault.user, shop.library(f"old/{MPI}"))
    report = shop.fix("shadowed-library", shop.loader(), user, env=fault.broken)
    assert f"would break ext.so, which needs {MPI}" in withheld(report)


def test_failed_load_must_not_get_a_copy_that_lacks_a_symbol(shop):
    fault = Shadowing(shop)
    shop.library(f"app/{NEEDED}")
    curand = shop.library(f"old/{NEEDED}", ["curandCreate"])
    user = user_of(shop, "ext.so", fault.user, curand, calls=["curandCreate"])
    report = shop.fix("shadowed-library", shop.loader(), user, env=fault.broken)
    assert "would break ext.so, which needs curandCreate" in withheld(report)


@pytest.mark.parametrize("calls", [[], ["never_called"]], ids=["sound", "with a lazy symbol"])
def test_load_that_worked_must_not_come_to_need_an_absent_library(shop, calls):
    fault = Shadowing(shop)
    shop.library(f"app/{NEEDED}", needs=[absent(shop)])
    user = user_of(shop, "libuser.so", shop.library(f"old/{NEEDED}"), calls=calls)
    program = shop.program("app/train", LOADER, needs=[user], runpath="$ORIGIN")
    report = shop.fix("shadowed-library", program, fault.user, env=fault.broken)
    assert f"would break {NEEDED}, which needs libabsent" in withheld(report)


def test_new_symbol_that_is_bound_only_when_called_breaks_no_load(shop):
    fault = Shadowing(shop)
    shop.library(f"old/{NEEDED}")
    curand = shop.library(f"app/{NEEDED}", calls=["never_called"])
    program = shop.program("app/train", LOADER, needs=[curand], runpath="$ORIGIN")
    report = shop.fix("shadowed-library", program, fault.user, env=fault.broken)
    assert (report.fix["env"], report.fix["proof"]) == (DROPPED, "loaded")


def test_load_that_fails_either_way_is_no_harm(shop):
    """The program tries one place for a library, and then another."""
    shop.library(f"lib/{NEEDED}")
    tries = f"?{shop / 'gone' / MPI}", shop.library(f"app/{MPI}")
    report = shop.fix("not-on-path", shop.loader(), *tries, NEEDED)
    assert report.fix["env"] == search_path(shop / "lib")


def test_load_that_fails_either_way_in_another_process_is_no_harm(shop):
    shop.library(f"lib/{NEEDED}")
    script = f"{shop.loader()} '?libabsent.so.1' && {shop.loader()} {NEEDED}; exit $?"
    assert shop.fix("not-on-path", "sh", "-c", script).fix["env"] == search_path(shop / "lib")


def test_fault_that_only_comes_into_view_is_no_harm(shop):
    """The loader stops at the missing library, before it looks for any symbol."""
    needs = shop.library(f"lib/{NEEDED}"), shop.library("app/libcufft.so.77")
    user = user_of(shop, "ext.so", *needs, calls=["cufftPlan1d"])
    fix = shop.diagnose("not-on-path", shop.loader(), user).fix
    assert (fix["env"], fix["proof"]) == (search_path(shop / "lib"), "none")


def test_better_copy_that_lacks_what_another_library_needs_is_offered_as_not_enough(shop):
    fault = Shadowing(shop)
    user = user_of(shop, "ext.so", fault.user, fault.old, calls=[SYMBOL.replace("12_4", "12_1")])
    fix = shop.diagnose("shadowed-library", shop.loader(), user, env=fault.broken).fix
    assert (fix["env"], fix["proof"]) == (DROPPED, "none")


@pytest.mark.parametrize("lost", ["another library", "a need of the runtime"])
def test_hiding_a_second_runtime_must_break_no_other_load(shop, lost):
    runtime = shop.library("cuda/libcudart.so.99")
    python, *loads = program_that_refuses_two_runtimes(shop)
    if lost == "another library":
        first = shop.library(f"cuda/{MPI}").name
    else:
        first = user_of(shop, "ext.so", runtime)
    report = shop.diagnose("two-runtimes", python, first, *loads, env=search_path(runtime.parent))
    assert "would break" in withheld(report) and "env" not in report.fix


def test_preload_that_already_stops_every_shell_is_not_blamed_on_the_fix(shop):
    shop.library(f"lib/{NEEDED}")
    helper = shop.library("helper/libhelper.so.1", needs=[shop.library("bin/libprivate.so.1")])
    command = "sh", "-c", f'LD_PRELOAD=$LD_PRELOAD:{helper} exec "$0" {NEEDED}'
    report = shop.fix("not-on-path", *command, shop.loader(rpath="$ORIGIN"))
    assert report.fix["env"] == search_path(shop / "lib")


def test_preload_cannot_stop_a_shell_where_there_is_none(shop):
    helper = shop.library("app/libhelper.so.1", ["assist"], needs=[shop.library("bin/libown.so")])
    command = shop.loader(rpath="$ORIGIN"), helper, shop.library("app/ext.so", calls=["assist"])
    no_shell = shop.in_private_mounts(f"mount --bind /dev/null {os.path.realpath('/bin/sh')}")
    report = shop.diagnose("underlinked", *command, wrapper=no_shell)
    assert report.fix["env"] == {"LD_PRELOAD": str(helper)}


@pytest.mark.skipif(IS_SANITIZED, reason="AddressSanitizer cannot start under an address limit")
def test_change_that_could_not_be_replayed_is_not_offered(shop):
    shop.library(f"lib/{NEEDED}")
    too_large = shop.library(f"lib/{MPI}")
    os.truncate(too_large, 16 << 30)
    limit = "sh", "-c", 'ulimit -v 4000000 && exec "$@"', "sh"
    user = user_of(shop, "ext.so", shop.library(f"app/{MPI}"))
    report = shop.fix("not-on-path", shop.loader(), user, NEEDED, wrapper=limit)
    too_large.unlink()
    assert "could not be tried" in withheld(report)


@pytest.mark.parametrize("others, proof", [(64, "loaded"), (65, "none")])
def test_fix_is_called_checked_only_if_replayed_in_every_other_program(shop, others, proof):
    """Past the limit, the last would get another library."""
    shop.library(f"lib/{NEEDED}")
    shop.library(f"lib/{MPI}")
    user = user_of(shop, "ext.so", shop.library(f"app/{MPI}"))
    loads = [f"'?libabsent{i}.so'" for i in range(others)]
    if proof == "none":
        loads[-1] = user
    script = "".join(f"{shop.loader()} {load}; " for load in [*loads, NEEDED]) + "exit $?"
    fix = shop.trace("sh", "-c", script).fix
    assert (fix["env"], fix["proof"]) == (search_path(shop / "lib"), proof)


def test_process_whose_program_is_gone_is_not_replayed(shop):
    """Without that program's RPATH, a replay would show its library to be replaced."""
    shop.library(f"lib/{NEEDED}")
    for directory in "lib", "gone", "path":
        shop.library(f"{directory}/{MPI}")
    gone = shop.loader("gone/loader", rpath="$ORIGIN")
    script = f"{gone} {MPI}; rm {gone}; {shop.loader()} {NEEDED}; exit $?"
    assert shop.trace("sh", "-c", script).fix["env"] == search_path(shop / "lib")


def test_driver_that_is_opened_by_its_path_is_not_at_risk(shop):
    shop.library(f"lib/{NEEDED}")
    doubles.driver(shop, "lib")
    doubles.driver(shop, "bin")
    command = shop.loader(runpath="$ORIGIN"), doubles.driver(shop), NEEDED
    assert shop.fix("not-on-path", *command).fix["env"] == search_path(shop / "lib")


def test_stub_may_give_way_to_the_real_driver(shop):
    fault, driver = Shadowing(shop), doubles.driver(shop)
    env = search_path(doubles.stub(shop, "old").parent, driver.parent)
    report = shop.fix("shadowed-library", *fault.command, env=env)
    assert report.fix["env"] == search_path(driver.parent)


def test_better_driver_that_lacks_a_library_is_offered_as_not_enough(shop):
    source = "int cuNew(void) { return ioctl(0, 0); }"
    new = shop.library("driver/libcuda.so.1", source=source, needs=[absent(shop)])
    env = search_path(doubles.driver(shop, "old").parent, new.parent)
    user = shop.library("app/ext.so", calls=["cuNew"], needs=[new])
    fix = shop.trace(shop.loader(), user, env=env).fix
    assert (fix["env"], fix["proof"]) == (search_path(new.parent), "none")


def test_old_compat_driver_that_was_there_before_is_not_blamed_on_the_fix(shop):
    shop.library(f"lib/{NEEDED}")
    compat = doubles.driver(shop, "cuda/compat", version="535.104.05").parent
    wrapper = shop.with_kernel_module("550.54.15")
    report = shop.fix(
        "not-on-path", shop.loader(), NEEDED, env=search_path(compat), wrapper=wrapper
    )
    assert report.fix["env"] == search_path(compat, shop / "lib")


def test_old_driver_that_is_not_compat_is_left_to_the_probe(shop):
    real = doubles.driver(shop, version="535.104.05", status=803)
    env = search_path(doubles.stub(shop).parent, real.parent)
    command, wrapper = ("libcuda.so.1", "@cuInit"), shop.with_kernel_module("550.54.15")
    report = shop.diagnose("stub-driver", shop.loader(), *command, env=env, wrapper=wrapper)
    assert report.fix["env"] == search_path(real.parent) and report.fix["proof"] == "none"


@pytest.mark.parametrize(
    "directory, driver_version, part_version",
    [
        pytest.param("cuda/compat", "570.133.07", "550.54.15", id="compat driver, system's part"),
        pytest.param("driver", "550.54.15", None, id="part of unknown release"),
        pytest.param("driver", "550.54.15", "1.2.3", id="part not numbered as a driver"),
        pytest.param("driver", "1.1", "550.54.15", id="driver of unknown release"),
    ],
)
def test_part_is_offered_unless_known_to_clash(shop, directory, driver_version, part_version):
    driver = doubles.driver(shop, directory, version=driver_version)
    versioned(shop, "lib", JIT, part_version)
    shop.library(f"lib/{NEEDED}")
    command = shop.loader(), driver, f"?{shop.library('app/jit.so', needs=[shop / 'lib' / JIT])}"
    assert shop.fix("not-on-path", *command, NEEDED).fix["env"] == search_path(shop / "lib")


def test_part_of_another_driver_that_was_there_before_is_not_blamed_on_the_fix(shop):
    shop.library(f"lib/{NEEDED}")
    loads = doubles.driver(shop), versioned(shop, "app", JIT, "535.104.05"), NEEDED
    assert shop.fix("not-on-path", shop.loader(), *loads).fix["env"] == search_path(shop / "lib")


def test_second_driver_of_another_release_is_not_offered(shop):
    doubles.driver(shop, "lib", version="535.104.05").rename(shop / "lib/libcuda.so")
    report = shop.trace(shop.loader(), doubles.driver(shop), "libcuda.so")
    assert "belongs to another driver" in withheld(report)
    assert not any("env" in fix for fix in report.first["fixes"])


def test_toolkit_library_in_a_compat_directory_is_no_part_of_a_driver(shop):
    compat = shop.library(f"cuda/compat/{NEEDED}").parent
    command = shop.loader(), doubles.driver(shop), NEEDED
    report = shop.fix("not-on-path", *command, env={"CUDA_HOME": compat.parent})
    assert report.fix["env"] == search_path(compat)
