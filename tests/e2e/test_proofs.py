"""How far a proposed change is tried, and what the report then claims for it."""

import shutil
from pathlib import Path

import pytest

import doubles
from shadowing import SYMBOL, Shadowing, bundle, report_on
from test_compiling import EXTENSION, HELPER, NVCC, program, site, toolkit  # noqa: F401
from test_harmful_fixes import NEEDED, beside_an_old_library, withheld
from test_unusual_machines import program_that_refuses_two_runtimes
from workshop import LOADER, search_path

# Prints a line to probed.log if anything but the test's program loads it.
LOGGING = r"""
#include <errno.h>
#include <stdio.h>
#include <string.h>
int assist(void) __attribute__((weak));
__attribute__((constructor)) static void start(void) {
    if (!strcmp(program_invocation_short_name, "loader")) return;
    FILE *log = fopen("probed.log", "a");
    fprintf(log, "%s%s\n", NAME, assist ? "+assist" : "");
    fclose(log);
}
"""


def logging(shop, path, **options):
    return shop.library(path, source=f'#define NAME "{Path(path).name}"{LOGGING}', **options)


def probed(shop):
    log = shop / "probed.log"
    return log.read_text().split() if log.exists() else []


def absent(shop):
    return shop.library("never/searched/libabsent.so.1")


def outcome(fix):
    return fix["env"], fix["proof"]


def cublas(shop, directory, release):
    """cuBLAS and cuBLASLt of one release. Returns the first."""
    lt = shop.library(f"{directory}/libcublasLt.so.{release}", soname="libcublasLt.so.12")
    shop.link(f"{directory}/libcublasLt.so.12", lt.name)
    name = f"{directory}/libcublas.so.{release}"
    return shop.library(name, soname="libcublas.so.12", needs=[lt], runpath="$ORIGIN")


def mixed_cublas(shop):
    """A cuBLAS, and the variables that give it another release's cuBLASLt. No load fails."""
    return cublas(shop, "app", "12.8.4"), search_path(cublas(shop, "old", "12.1.3").parent)


# The replay


def test_dropping_a_directory_is_no_fix_if_the_next_has_the_same_fault(shop):
    fault, second = Shadowing(shop), Shadowing(shop, old_directory="older").old.parent
    report = shop.fix("shadowed-library", *fault.command, env=search_path(fault.old.parent, second))
    assert f"{SYMBOL} would still be missing" in withheld(report)


@pytest.mark.parametrize("has_plugin", [False, True], ids=["alone", "after a load that fails"])
def test_where_no_load_failed_the_right_file_must_load(shop, has_plugin):
    """The plugin's RPATH reaches the right file, but the plugin does not stay loaded."""
    user, _ = mixed_cublas(shop)
    needs = [shop / "app/libcublasLt.so.12", absent(shop)]
    earlier = [f"?{shop.library('app/plugin.so', needs=needs, rpath='$ORIGIN')}"] * has_plugin
    env = search_path(shop / "old", cublas(shop, "older", "12.0.1").parent)
    report = shop.trace(shop.loader(), *earlier, user, env=env)
    assert report.codes == ["mixed-family"] and "would not make" in withheld(report)
    assert outcome(report.fix) == (search_path(user.parent, *env.values()), "loaded")


def test_same_fault_in_another_load_does_not_count_against_the_fix(shop):
    fault = Shadowing(shop)
    own = Shadowing(shop, old_directory="plugin").old
    plugin = shop.library("plugin/libcusparse.so.12", calls=[SYMBOL], needs=[own], rpath="$ORIGIN")
    report = shop.fix("shadowed-library", shop.loader(), f"?{plugin}", fault.user, env=fault.broken)
    assert outcome(report.fix) == ({"LD_LIBRARY_PATH": None}, "loaded")


@pytest.mark.parametrize("versions", [(None, None), ("JIT_2", "FFT_2")], ids=["symbol", "version"])
def test_fix_for_one_of_two_old_libraries_is_offered_as_not_enough(shop, versions):
    jit, fft = "libnvJitLink.so.12", "libcufft.so.77"
    needs = [shop.library(f"app/{jit}", [SYMBOL], version=versions[0])]
    needs += [shop.library(f"never/searched/{fft}", ["cufftPlan1d"], version=versions[1])]
    user = shop.library("app/ext.so", calls=[SYMBOL, "cufftPlan1d"], needs=needs, runpath="$ORIGIN")
    for name in f"old/{jit}", f"app/{fft}":
        shop.library(name, version=versions[0] and "OLD_1")
    report = shop.trace(shop.loader(), user, env=search_path(shop / "old"))
    fix = next(f for f in report["findings"] if f["code"] == "shadowed-library")["fixes"][0]
    assert outcome(fix) == ({"LD_LIBRARY_PATH": None}, "none") and "cuFFT" in fix["proof_detail"]


@pytest.mark.parametrize("needed_by", ["the library", "its user"])
def test_fix_that_leaves_another_library_missing_is_offered_as_not_enough(shop, needed_by):
    if needed_by == "the library":
        load = shop.library(f"lib/{NEEDED}", needs=[absent(shop)]).name
    else:
        load = shop.library("app/ext.so", needs=[shop.library(f"lib/{NEEDED}"), absent(shop)])
    report = shop.trace(shop.loader(), load)
    fix = next(f for f in report["findings"] if f["code"] == "not-on-path")["fixes"][0]
    assert outcome(fix) == (search_path(shop / "lib"), "none")


def test_fault_in_an_optional_load_is_not_in_the_way(shop):
    shop.library(f"lib/{NEEDED}")
    report = shop.fix("not-on-path", shop.loader(), "?libcufft.so.77", NEEDED)
    assert outcome(report.fix) == (search_path(shop / "lib"), "loaded")


def test_fault_that_stops_the_start_is_in_the_way_of_any_fix(shop):
    user, env = mixed_cublas(shop)
    shop.link("app/libcublas.so.12", user.name)
    needs = [user, shop.library("never/searched/libcufft.so.77")]
    train = shop.program("app/train", LOADER, needs=needs, runpath="$ORIGIN")
    report = shop.report("check", train, env=env)
    fix = next(f for f in report["findings"] if f["code"] == "mixed-family")["fixes"][0]
    assert fix["proof"] == "none" and "libcufft.so.77" in fix["proof_detail"]


def test_symbol_that_is_never_called_is_not_in_the_way_of_a_missing_library(shop):
    too_old = shop.library("lib/libcufft.so.77")
    curand = shop.library(f"lib/{NEEDED}", calls=["cufftPlan1d"], needs=[too_old])
    report = shop.fix("not-on-path", shop.program("bin/train", LOADER, needs=[curand]))
    assert report.fix["env"] == search_path(shop / "lib")


def test_symbol_that_ended_the_program_leaves_the_next_such_symbol_in_the_way(shop):
    fault = Shadowing(shop)
    too_old = {"needs": [shop.library("app/libcufft.so.77")], "runpath": "$ORIGIN"}
    shop.library("app/libnvJitLink.so.12", [SYMBOL], ["cufftPlan1d"], **too_old)
    train = shop.program("app/train", "main() { use(); }", needs=[fault.user], runpath="$ORIGIN")
    fix = shop.diagnose("shadowed-library", train, env=fault.broken).fix
    assert fix["proof"] == "none" and "cufftPlan1d" in fix["proof_detail"]


# Faults that the first one hid


def chain(shop, length):
    """Libraries of which each needs the next, each in a wheel's directory. Returns the command."""
    python, packages = shop.venv()
    needs = []
    for name in ["cufft", "cusolver", "cusparse", "cublas", "cudnn", "curand"][-length:]:
        needs = [shop.library(packages / f"nvidia/{name}/lib/lib{name}.so.77", needs=needs)]
    return python, NEEDED


@pytest.mark.parametrize("length, proof", [(5, "resolved"), (6, "none")])
def test_fix_takes_in_up_to_four_further_faults(shop, length, proof):
    fix = shop.diagnose("not-on-path", *chain(shop, length)).fix
    assert (len(fix["env"]["LD_LIBRARY_PATH"].split(":")), fix["proof"]) == (min(length, 5), proof)


def test_probe_tries_both_changes_together(shop):
    shop.library(f"lib/{NEEDED}", needs=[shop.library("cuda/lib64/libcudnn.so.77")])
    fix = shop.fix("not-on-path", shop.loader(), NEEDED, env={"CUDA_HOME": shop / "cuda"}).fix
    assert outcome(fix) == (search_path(shop / "lib", shop / "cuda/lib64"), "loaded")


def test_change_for_a_further_fault_must_do_no_harm_either(shop):
    python, _ = chain(shop, 2)
    harmful = next(shop.root.rglob("libcudnn.so.77")).parent
    shop.library(harmful / "libmpi.so.77")
    user = shop.library("app/ext.so", needs=[shop.library("app/libmpi.so.77")], runpath="$ORIGIN")
    assert str(harmful) not in shop.fix("not-on-path", python, user, NEEDED).fix["command"]


def test_further_fault_that_has_a_fix_is_taken_in_before_one_that_has_none(shop):
    needs = [shop.library(f"{name}.so.77") for name in ("far/away/libcufft", "cuda/lib64/libcudnn")]
    shop.library(f"lib/{NEEDED}", needs=needs)
    fix = shop.diagnose("not-on-path", shop.loader(), NEEDED, env={"CUDA_HOME": shop / "cuda"}).fix
    assert outcome(fix) == (search_path(shop / "lib", shop / "cuda/lib64"), "none")


def test_further_fault_is_not_confused_with_a_warning_that_has_a_fix(shop):
    user, env = mixed_cublas(shop)
    old = shop.library("lib/libcufft.so.77")
    shop.library(f"lib/{NEEDED}", calls=["cufftPlan1d"], needs=[old])
    fix = shop.diagnose("not-on-path", shop.loader(), user, NEEDED, env=env).fix
    assert outcome(fix) == (search_path(shop / "old", shop / "lib"), "none")
    assert "cufftPlan1d" in fix["proof_detail"]


def test_further_fault_is_traced_to_its_package(shop):
    python, packages = shop.venv()
    part = shop.library(packages / "kernels/libpart.so.1")
    shop.wheel(packages, "kernels-1.0", part)
    shop.library(packages / f"nvidia/curand/lib/{NEEDED}", needs=[part])
    part.unlink()
    assert "kernels" in shop.diagnose("not-on-path", python, NEEDED).fix["proof_detail"]


# The directory of links


def test_trial_leaves_no_files_once_the_first_proposal_is_enough(shop):
    shop.library(f"lib/{NEEDED}")
    shop.fix("not-on-path", shop.loader(), NEEDED, env={"TMPDIR": shop / "home"})
    assert not list((shop / "home").iterdir()) and not (shop.traces / "links").exists()
    assert {p.name for p in shop.root.iterdir()} == {"bin", "home", "lib", "report.json", "traces"}


def test_link_is_kept_if_right_mended_if_wrong_and_not_offered_if_it_cannot_be(shop):
    command = *beside_an_old_library(shop).split(), NEEDED
    link = Path(shop.fix("not-on-path", *command).fix["env"]["LD_LIBRARY_PATH"]) / NEEDED
    inode = link.lstat().st_ino
    assert shop.trace(*command).fix["proof"] == "loaded" and link.lstat().st_ino == inode
    link.unlink()
    link.symlink_to("elsewhere")
    assert shop.trace(*command).fix["env"] == search_path(link.parent)
    link.unlink()
    link.mkdir()
    assert f"needs {link.parent}" in withheld(shop.fix("not-on-path", *command))


# The probe


def test_probe_loads_what_the_program_had_loaded_up_to_the_failed_file(shop):
    first, later = logging(shop, "app/first.so"), logging(shop, "app/later.so")
    needs = [logging(shop, "app/unused.so"), absent(shop)]
    broken = shop.library("app/broken.so", needs=needs, runpath="$ORIGIN")
    user = logging(shop, "app/ext.so", needs=[shop.library(f"lib/{NEEDED}")])
    report = shop.trace(shop.loader(), first, f"?{broken}", f"?{user}", later, user)
    assert (report.fix["proof"], probed(shop)) == ("loaded", ["first.so", "ext.so"])


@pytest.mark.parametrize(
    "how, is_visible", [("linked", True), ("global", True), ("local", False), ("needed", False)]
)
def test_probe_gives_each_library_the_scope_that_it_had(shop, how, is_visible):
    logging(shop, f"lib/{NEEDED}")
    helper = shop.library("bin/libhelper.so.1", ["assist"])
    user = shop.library("bin/ext.so", needs=[helper], runpath="$ORIGIN")
    loader = shop.loader(needs=[helper] * (how == "linked"), runpath="$ORIGIN")
    loads = {"linked": [], "global": [f"+{helper}"], "local": [helper], "needed": [user]}[how]
    shop.trace(loader, *loads, NEEDED)
    assert probed(shop) == [NEEDED + "+assist" * is_visible]


@pytest.mark.parametrize("linked", [NEEDED, "libuser.so"])
def test_probe_stands_in_for_a_program_that_could_not_start(shop, linked):
    curand = shop.library(f"lib/{NEEDED}")
    user = curand if linked == NEEDED else shop.library(f"bin/{linked}", needs=[curand])
    needs = [user, shop.library("bin/liblast.so")]
    fix = shop.fix("not-on-path", shop.loader(needs=needs, runpath="$ORIGIN")).fix
    assert fix["proof"] == "loaded" and f"{linked} loads" in fix["proof_detail"]


def test_probe_loads_the_better_file_where_no_load_failed(shop):
    user, env = mixed_cublas(shop)
    fix = shop.trace(shop.loader(), user, shop.library("app/last.so"), env=env).fix
    assert fix["proof"] == "loaded" and "libcublasLt.so.12 loads" in fix["proof_detail"]


def test_probe_loads_the_better_file_even_if_it_has_another_name(shop):
    stub = doubles.stub(shop).rename(shop / "stubs/libcuda.so")
    env = search_path(doubles.driver(shop).parent) | {"LD_PRELOAD": stub}
    fix = shop.fix("stub-driver", shop.loader(), "libcuda.so.1", "@cuInit", env=env).fix
    assert outcome(fix) == ({"LD_PRELOAD": None}, "loaded")


def test_change_that_only_hides_a_file_leaves_nothing_to_load(shop):
    env = search_path(shop.library("cuda/libcudart.so.99").parent)
    fix = shop.fix("two-runtimes", *program_that_refuses_two_runtimes(shop), env=env).fix
    assert fix["proof"] == "resolved" and "probe" not in fix["proof_detail"]


def test_file_that_loads_only_in_the_program_keeps_the_replays_proof(shop):
    shop.library(f"lib/{NEEDED}", calls=["main"])
    fix = shop.fix("not-on-path", shop.loader(flags=["-rdynamic"]), NEEDED).fix
    assert fix["proof"] == "resolved" and "undefined symbol: main" in fix["proof_detail"]


@pytest.mark.parametrize("missing, loads_driver", [(NEEDED, True), ("libnvcuvid.so.1", False)])
def test_driver_is_started_only_if_in_use_and_changed(shop, missing, loads_driver):
    shop.library(f"lib/{missing}")
    driver = doubles.driver(shop, status=803)
    command = shop.loader(), *[driver.name] * loads_driver, missing
    assert shop.trace(*command, env=search_path(driver.parent)).fix["proof"] == "loaded"


def test_other_driver_that_crashes_in_the_probe_is_not_called_checked(shop):
    env = search_path(doubles.stub(shop).parent, doubles.driver(shop).parent) | {"CRASH": "cuInit"}
    fix = shop.diagnose("stub-driver", shop.loader(), "libcuda.so.1", "@cuInit", env=env).fix
    assert fix["proof"] == "none" and "does not start" in fix["proof_detail"]


def hidden_gpus(shop, otherwise="return 0"):
    """Returns a command and its variables. If no GPU is hidden, cuInit does `otherwise`."""
    source = doubles.DRIVER.replace("return visible &&", f"if (!visible) {otherwise};\nreturn 1 &&")
    flags = [f"-D{name}" for name in ("STATUS", "LEVEL=12040", "GPUS", "CAPABILITY", "LOAD_STATUS")]
    shop.library("driver/libcuda.so.1", source=doubles.COMMON + source, flags=flags)
    env = search_path(shop / "driver") | {"CUDA_VISIBLE_DEVICES": ""}
    return (shop.loader(), "libcuda.so.1", "@cuInit"), env


@pytest.mark.parametrize(
    "otherwise, proof",
    [
        pytest.param('return !dlopen("libpart.so.1", RTLD_NOW)', "loaded", id="starts"),
        pytest.param("return 100", "none", id="has no GPU"),
        pytest.param("abort()", "none", id="crashes"),
    ],
)
def test_showing_the_gpus_is_checked_by_starting_the_driver(shop, otherwise, proof):
    command, env = hidden_gpus(shop, otherwise)
    shop.library("driver/libpart.so.1")  # only the run's other variables lead to it
    fix = shop.diagnose("devices-hidden", *command, env=env).fix
    assert fix["proof"] == proof and ("finds no GPU" in fix["proof_detail"]) == (proof == "none")


def test_report_at_exit_starts_no_driver(shop):
    command, env = hidden_gpus(shop)
    shop.preloaded(*command, env=env)
    assert outcome(report_on(shop, bundle(shop)).fix) == ({"CUDA_VISIBLE_DEVICES": None}, "none")


def test_fix_for_a_program_that_cannot_be_read_is_not_tried(shop):
    command, env = hidden_gpus(shop)
    shop.preloaded(*command, env=env | {"CUDATRACE_LOG": "off"})
    command[0].unlink()
    assert outcome(report_on(shop).fix) == ({"CUDA_VISIBLE_DEVICES": None}, "none")


def test_driver_that_starts_proves_nothing_about_a_kernel(shop):
    env = search_path(doubles.driver(shop, logs=True).parent) | {"CUDA_FORCE_PTX_JIT": "1"}
    user = doubles.failing(shop, "app/ext.so", 209, code=["sm_90"])
    command = shop.loader(), "libcuda.so.1", "@cuInit", user, "@launch"
    fix = shop.diagnose("bad-setting", *command, env=env).fix
    assert outcome(fix) == ({"CUDA_FORCE_PTX_JIT": None}, "none")


@pytest.mark.parametrize("options", [[], ["--log", "run.log"]], ids=["alone", "with a log"])
def test_later_report_does_not_probe_again(shop, options):
    logging(shop, f"lib/{NEEDED}")
    shop.write("run.log", shop.trace(shop.loader(), NEEDED).stderr)
    assert report_on(shop, *options).fix["proof"] == "loaded" and probed(shop) == [NEEDED]


def test_only_the_first_sixteen_findings_are_proved(shop):
    curand = shop.library(f"lib/{NEEDED}")
    user, files = shop.library("bin/ext.so", needs=[curand]), []
    for major in range(80, 97):
        name = f"libcurand.so.{major}"
        for model, copy in (curand, f"lib/{name}"), (user, f"bin/{major}.so"):
            shop.write(copy, model.read_bytes().replace(NEEDED.encode(), name.encode()))
        files.append(f"bin/{major}.so")
    report = shop.report("check", *files)
    proofs = [found["fixes"][0]["proof"] for found in report["findings"]]
    assert sorted(proofs) == ["none"] + ["resolved"] * 16


# Compilers


@pytest.fixture
def builder(shop, site):  # noqa: F811
    """Makes the command of a Python program from its code and arguments."""
    shop.environment["TMPDIR"] = shop / "home"
    return lambda *words: program(site, *words)


def test_report_at_exit_builds_nothing(shop, builder):
    shop.preloaded(*builder(HELPER), env={"CC": "gone"})
    assert outcome(report_on(shop, bundle(shop)).fix) == ({"CC": None}, "resolved")


@pytest.mark.parametrize("error, proof", [("NULL", "loaded"), ('"error: no cicc"', "none")])
def test_other_toolkit_is_checked_by_a_small_build(shop, builder, error, proof):
    """PATH has no Python, so the toolkit's own replaces none."""
    source = NVCC.replace("*error = NULL", f"*error = {error}")
    new = shop.program("cuda-12.8/bin/nvcc", source, flags=['-DRELEASE="12.8"']).parent
    shutil.copy("/bin/true", new / "python")
    env = {"CUDA_HOME": toolkit(shop, "12.4"), "PATH": "/none"}
    fix = shop.trace(*builder(EXTENSION, "-arch=sm_120"), env=env).fix
    assert outcome(fix) == ({"CUDA_HOME": str(new.parent), "PATH": f"{new}:/none"}, proof)
    assert ("no cicc" in fix["proof_detail"]) == (proof == "none")


@pytest.mark.parametrize("name", ["python", "python3", "pip"])
def test_toolkit_that_would_replace_python_is_named_only_in_cuda_home(shop, builder, name):
    old, new = toolkit(shop, "12.4"), toolkit(shop, "12.8")
    for directory in new / "bin", shop / "tools":
        shop.write(directory / name, "").chmod(0o755)
    env = {"CUDA_HOME": old, "PATH": shop / "tools"}
    report = shop.trace(*builder(EXTENSION, "-arch=sm_120"), env=env)
    assert outcome(report.fix) == ({"CUDA_HOME": str(new)}, "loaded")
    assert f"would also run {new}/bin/{name} " in withheld(report)


def test_tool_that_is_sought_on_the_path_need_not_be_in_cuda_home(shop, builder):
    tool = shop.program("cuda-12.8/bin/ptxas", NVCC, flags=['-DRELEASE="12.8"'])
    env = {"CUDA_HOME": toolkit(shop, "12.4"), "PATH": "/none"}
    fix = shop.trace(*builder("subprocess.call(['ptxas'])"), env=env).fix
    assert outcome(fix) == ({"PATH": f"/none:{tool.parent}"}, "resolved")


def test_tool_that_a_variable_names_need_not_be_found_by_a_search(shop, builder):
    nvcc = toolkit(shop, "12.8") / "bin/nvcc"
    env = {"CUDA_HOME": toolkit(shop, "11.8"), "NVCC": "/gone/nvcc"}
    fix = shop.trace(*builder("subprocess.call([os.environ['NVCC']])"), env=env).fix
    assert outcome(fix) == ({"NVCC": str(nvcc)}, "resolved")


def test_toolkit_is_not_offered_where_a_variable_would_still_name_the_old_tool(shop, builder):
    old, new = (
        shop.program(f"cuda-{release}/bin/ptxas", NVCC, flags=[f'-DRELEASE="{release}"'])
        for release in ("12.4", "12.8")
    )
    shutil.copy("/bin/true", new.parent / "python")
    env = {"CUDA_HOME": old.parents[1], "PATH": shop / "venv/bin", "TRITON_PTXAS_PATH": "/gone/x"}
    code = "subprocess.call([os.environ['CUDA_HOME'] + '/bin/ptxas'])"
    old.unlink()
    report = shop.trace(*builder(code), env=env)
    assert f"would not find {new}" in withheld(report)
