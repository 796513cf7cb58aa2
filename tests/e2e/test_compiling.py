"""Programs that compile as they run, with this machine's C compiler and stand-ins for nvcc."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

import doubles
from packages import Site
from workshop import search_path

INCLUDE = Path(sysconfig.get_paths()["include"])
needs_python_headers = pytest.mark.skipif(
    not (INCLUDE / "Python.h").exists(), reason="this Python's headers are not installed"
)

# How Triton builds its launcher.
HELPER = """
cc = os.environ.get("CC") or shutil.which("gcc")
if not cc:
    raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")
subprocess.check_call([cc, "helper.c", "-shared", "-fPIC", "-o", "helper.so", *sys.argv[1:]])
"""
# How PyTorch finds nvcc.
EXTENSION = """
home = os.environ.get("CUDA_HOME") or os.path.dirname(os.path.dirname(shutil.which("nvcc") or ""))
if not home:
    raise OSError("CUDA_HOME environment variable is not set. Please set it to your CUDA install root.")
subprocess.check_call([home + "/bin/nvcc", *sys.argv[1:]])
"""
NVCC = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int count, char **arguments) {
    const char *host = getenv("CC"), *error = NULL;
    if (!strcmp(arguments[1], "--version")) return !puts("Cuda compilation tools, release " RELEASE ", V" RELEASE ".1");
    if (strstr(arguments[count - 1], "_120") && strcmp(RELEASE, "12.8") < 0) error = "nvcc fatal   : Unsupported gpu architecture 'compute_120'";
    if (!strcmp(arguments[1], "picky") && !(host && strstr(host, "gcc-9"))) error = "error: #error -- unsupported GNU version! gcc versions later than 9 are not supported!";
    if (!strcmp(arguments[1], "typo")) error = "k.cu(1): error: expected a \";\"";
    return error && fprintf(stderr, "%s\n", error);
}
"""


@pytest.fixture
def site(shop):
    site = Site(shop, f"home = {Path(sys.executable).resolve().parent}\n")
    site.python.unlink()
    version = f"python{sys.version_info.major}.{sys.version_info.minor}"
    site.path.parent.rename(site.path.parent.with_name(version))
    site.path = site.path.parent.with_name(version) / "site-packages"
    site.python.symlink_to(sys.executable)
    site.module = site.torch("2.8.0", "12.8")
    shop.write("helper.c", "int cuInit(); int start(void) { return cuInit(0); }\n")
    shop.environment |= search_path(doubles.driver(shop).parent)
    return site


def program(site, code, *arguments):
    start = f"import ctypes, os, shutil, subprocess, sys\nctypes.CDLL('{site.module}')\n"
    return site.python, "-c", start + code, *arguments


def toolkit(shop, release):
    shop.program(f"cuda-{release}/bin/nvcc", NVCC, flags=[f'-DRELEASE="{release}"'])
    return shop / f"cuda-{release}"


def evidence(report):
    return "\n".join(report.first["evidence"])


def test_compiler_that_is_off_the_path(shop, site):
    report = shop.fix("jit-prerequisite-missing", *program(site, HELPER), env={"PATH": "/none"})
    assert report.fix["proof"] == "loaded" and report.fix["env"]["PATH"].startswith("/none:")


@pytest.mark.parametrize("name", ["/opt/gone/compile-it", "compile-it", "gcc -pthread"])
def test_variable_that_names_no_compiler(shop, site, name):
    report = shop.fix("jit-prerequisite-missing", *program(site, HELPER), env={"CC": name})
    assert report.fix["env"] == {"CC": None} and name in report.first["summary"]


@pytest.mark.parametrize(
    "variable, name, code",
    [
        ("CC", "gcc-3", "jit-prerequisite-missing"),
        ("NVCC_CCBIN", "/gone/g++-3", "jit-prerequisite-missing"),
        ("NVCC", "/gone/nvcc", "tool-not-found"),
    ],
)
def test_variable_that_a_shell_expands(shop, site, variable, name, code):
    command = program(site, f"subprocess.check_call('${{{variable}:-true}} --version', shell=True)")
    report = shop.fix(code, *command, env={variable: name, "CUDA_HOME": toolkit(shop, "12.8")})
    assert list(report.fix["env"]) == [variable] and f"{variable} names" in report.first["summary"]


@pytest.mark.parametrize("name", ["/opt/gone/gcc", "gcc-3"])
def test_compiler_that_is_asked_for_by_name_has_no_substitute(shop, site, name):
    command = program(site, f"subprocess.check_call(['{name}'])")
    report = shop.diagnose("jit-prerequisite-missing", *command, env={"PATH": "/none"})
    assert name in report.first["summary"] and not report.fix["command"]


def test_scripts_that_are_named_like_compilers_are_not_run(shop, site):
    for name in "gcc-9-cleanup.sh", "my-conda-deploy-cc":
        shop.write(f"own/{name}", f"#!/bin/sh\n: > {shop / 'ran'}\n").chmod(0o755)
    shop.diagnose("jit-prerequisite-missing", *program(site, HELPER), env={"PATH": shop / "own"})
    assert not (shop / "ran").exists()


def test_header_of_another_cuda_is_not_offered(shop, site):
    other = toolkit(shop, "13.0")
    shop.write(other / "include/cusparseLt.h", "")
    shop.write("helper.c", "#include <cusparseLt.h>\n")
    report = shop.diagnose(
        "jit-prerequisite-missing", *program(site, HELPER), env={"CUDA_HOME": other}
    )
    assert "env" not in report.fix and "12.8" in report.fix["summary"]


@pytest.mark.parametrize(
    "triton, release, is_offered",
    [
        ("3.2.0", "12.8", False),
        ("3.4.0", "12.8", True),
        ("3.4.0", "13.0", False),
        ("3.5.0", "13.0", True),
    ],
)
def test_triton_gets_only_a_ptxas_that_it_accepts(shop, site, triton, release, is_offered):
    site.add(f"triton {triton}")
    own = site.path / "triton/backends/nvidia/bin/ptxas"
    source = NVCC.replace(
        "nvcc fatal   : Unsupported gpu architecture 'compute_120'",
        "Value 'sm_120' is not defined for option 'gpu-name'",
    )
    for path, version in (own, "12.4"), (shop / "cuda/bin/ptxas", release):
        shop.program(path, source, flags=[f'-DRELEASE="{version}"'])
    command = program(site, f"subprocess.check_call(['{own}', '--gpu-name=sm_120'])")
    report = shop.diagnose("tool-too-old", *command, env={"CUDA_HOME": shop / "cuda"})
    assert "upgrade PyTorch" in report.first["fixes"][-1]["summary"]
    assert (str(shop / "cuda/bin/ptxas") in str(report.first["fixes"])) == is_offered


def test_warning_is_not_the_verdict_on_a_build_that_failed_otherwise(shop, site):
    command = program(site, "ctypes.CDLL('libcuda.so.1').cuInit(0)" + EXTENSION, "typo")
    env = {"CUDA_HOME": toolkit(shop, "12.8"), "CUDA_VISIBLE_DEVICES": ""}
    report = shop.trace(*command, env=env)
    assert report.first["severity"] == "warning" and "expected a" in report["summary"]


def test_bundle_has_no_arguments_from_the_variables(shop, site):
    env = {
        "CC": "gcc -DWORD=swordfish",
        "XLA_FLAGS": "--dump=swordfish",
        "NVCC_PREPEND_FLAGS": "-Dswordfish",
    }
    shop.trace(*program(site, "os.environ['CXX'] = 'distcc swordfish g++'"), env=env)
    assert shop.cudatrace("bundle", "--output", "sent.json").returncode == 0
    assert "swordfish" not in (shop / "sent.json").read_text()


def test_variable_that_the_program_set_itself(shop, site):
    command = program(site, "os.environ['CC'] = '/gone/cc'" + HELPER)
    report = shop.diagnose("jit-prerequisite-missing", *command)
    assert "env" not in report.fix and "sets CC itself" in report.fix["summary"]


def test_driver_without_its_link(shop, site):
    report = shop.fix("missing-link", *program(site, HELPER, "-lcuda"))
    assert list(report.fix["env"]) == ["LIBRARY_PATH"] and report.fix["proof"] == "loaded"
    assert "first gcc on PATH" in evidence(report)
    own = program(site, HELPER, "-Ldriver", "-lcuda")
    assert shop.paste(report.first["fixes"][1], *own).returncode == 0


def test_link_that_the_linker_does_not_look_at(shop, site):
    shop.link("driver/libcuda.so", "libcuda.so.1")
    report = shop.fix("not-on-path", *program(site, HELPER, "-lcuda"))
    assert report.fix["env"] == {"LIBRARY_PATH": str(shop / "driver")}


def test_header_that_a_wheel_has(shop, site):
    header = shop.write(site.path / "nvidia/cusparse/include/cusparseLt.h", "")
    shop.write("helper.c", "#include <cusparseLt.h>\n")
    report = shop.fix("jit-prerequisite-missing", *program(site, HELPER))
    assert report.fix["env"] == {"CPATH": str(header.parent)}


def test_python_without_its_headers(shop, site):
    shop.write("helper.c", "#include <Python.h>\n")
    hidden = shop.in_private_mounts(f"(! test -d {INCLUDE} || mount -t tmpfs none {INCLUDE})")
    report = shop.diagnose("jit-prerequisite-missing", *program(site, HELPER), wrapper=hidden)
    assert f" {INCLUDE.name}-dev" in report.fix["command"] and report["failure"]["related"]


def test_ninja_of_an_environment_that_is_not_active(shop, site):
    shutil.copy("/bin/true", site.prefix / "bin/ninja")
    code = "try: subprocess.call(['ninja'])\nexcept OSError: raise RuntimeError('Ninja is required to load C++ extensions')"
    report = shop.fix("jit-prerequisite-missing", *program(site, code), env={"PATH": "/none"})
    assert report.fix["env"] == {"PATH": f"/none:{site.prefix}/bin"}


def test_libdevice_that_xla_does_not_look_at(shop, site):
    shop.write(site.path / "nvidia/cuda_nvcc/nvvm/libdevice/libdevice.10.bc", "")
    code = """top = os.environ["XLA_FLAGS"].partition("data_dir=")[2]
if not os.path.exists(top + "/nvvm/libdevice"): raise RuntimeError("libdevice not found at ./libdevice.10.bc")"""
    report = shop.fix("jit-prerequisite-missing", *program(site, code), env={"XLA_FLAGS": "--a"})
    assert report.fix["env"]["XLA_FLAGS"].startswith("--a --xla_gpu_cuda_data_dir=")


@pytest.mark.parametrize("chosen_by", ["PATH", "CUDA_HOME"])
def test_old_nvcc_beside_one_that_fits(shop, site, chosen_by):
    old, new = toolkit(shop, "12.4"), toolkit(shop, "12.8")
    toolkit(shop, "13.0")
    env = {"PATH": f"{old}/bin:/usr/bin:/bin"} if chosen_by == "PATH" else {"CUDA_HOME": old}
    report = shop.fix("tool-too-old", *program(site, EXTENSION, "-arch=sm_120"), env=env)
    assert report.first["culprit"] == f"{old}/bin/nvcc" and chosen_by in evidence(report)
    assert (report.fix["env"]["CUDA_HOME"], report.fix["proof"]) == (str(new), "loaded")


def test_toolkit_whose_nvcc_cannot_build_is_not_called_checked(shop, site):
    old, new = toolkit(shop, "12.4"), shop / "cuda-12.8"
    broken = NVCC.replace("*error = NULL", '*error = "cicc: not found"')
    shop.program(new / "bin/nvcc", broken, flags=['-DRELEASE="12.8"'])
    command = program(site, EXTENSION, "-arch=sm_120")
    fix = shop.diagnose("tool-too-old", *command, env={"CUDA_HOME": old}).fix
    assert (fix["env"]["CUDA_HOME"], fix["proof"]) == (str(new), "none")
    assert "cicc: not found" in fix["proof_detail"]


def test_toolkit_whose_directory_has_another_python(shop, site):
    old, new = toolkit(shop, "12.4"), toolkit(shop, "12.8")
    shutil.copy("/bin/true", new / "bin/python")
    env = {"CUDA_HOME": old, "PATH": f"{site.prefix}/bin:/usr/bin:/bin"}
    report = shop.fix("tool-too-old", *program(site, EXTENSION, "-arch=sm_120"), env=env)
    assert report.fix["env"] == {"CUDA_HOME": str(new)}


def test_toolkit_that_another_user_could_replace_is_not_offered(shop, site):
    old, new = toolkit(shop, "12.4"), toolkit(shop, "12.8")
    (new / "bin").chmod(0o777)
    command = program(site, EXTENSION, "-arch=sm_120")
    report = shop.diagnose("tool-too-old", *command, env={"CUDA_HOME": old})
    assert str(new) not in str(report.first["fixes"])


def test_nvcc_that_the_programs_shell_did_not_find(shop, site):
    new = toolkit(shop, "12.8")
    toolkit(shop, "11.8")
    code = "subprocess.check_call('$CUDA_HOME/bin/nvcc k.cu', shell=True)"
    report = shop.fix("tool-not-found", *program(site, code), env={"CUDA_HOME": shop / "cuda-9"})
    assert report.fix["env"]["CUDA_HOME"] == str(new)


def test_host_compiler_that_nvcc_refuses(shop, site):
    for name in "gcc-9", "g++-9":
        shop.write(f"old/{name}", "#!/bin/sh\necho 'gcc (GCC) 9.5.0'\n").chmod(0o755)
    env = {"CUDA_HOME": toolkit(shop, "12.8"), "PATH": f"/usr/bin:/bin:{shop / 'old'}"}
    report = shop.fix("toolkit-mismatch", *program(site, EXTENSION, "picky"), env=env)
    assert report.fix["env"]["NVCC_PREPEND_FLAGS"] == f"-ccbin={shop / 'old'}/g++-9"


@pytest.mark.parametrize("release, codes", [("12.9", []), ("11.8", ["toolkit-mismatch"])])
def test_typo_in_a_kernel_is_never_an_error_of_the_stack(shop, site, release, codes):
    env = {"CUDA_HOME": toolkit(shop, release)}
    report = shop.trace(*program(site, EXTENSION, "typo"), env=env)
    assert report.codes == codes and report["verdict"] != "failed"


@pytest.mark.parametrize("ending", ["pass", "{}['lr']", "assert 0", "os.abort()", "sys.exit(3)"])
def test_probes_that_the_program_survives_are_harmless(shop, site, ending):
    shop.write("helper.c", "#include <Python.h>\n")
    code = f"""subprocess.call(["gcc", "helper.c", "-lcuda"])
subprocess.call(["{toolkit(shop, "11.8")}/bin/nvcc", "-arch=sm_120"])
os.system("g++-3 --version")
try: subprocess.call(["/gone/g++"])
except OSError: pass
{ending}"""
    assert shop.trace(*program(site, code))["findings"] == []


def test_fix_repairs_one_missing_prerequisite_after_another(shop, site):
    command = program(site, HELPER, "-lcuda")
    report = shop.report("fix", "--", *command, env={"PATH": "/none", "CC": "gone"})
    assert (report.status, report.fix["proof"]) == (0, "rerun")
    assert set(report.fix["env"]) == {"PATH", "CC", "LIBRARY_PATH"}


def test_bundle_keeps_the_diagnosis(shop, site):
    report = shop.trace(*program(site, HELPER, "-lcuda"))
    assert shop.cudatrace("bundle", "--output", "sent.json").returncode in (0, 1)
    assert shop.report("report", "sent.json").codes == report.codes == ["missing-link"]
    assert shop.cudatrace("report", "--format", "html", "sent.json").returncode == 1


def toolchain_step(report):
    return next((s for s in report["verification"] if s["step"] == "toolchain"), None)


@needs_python_headers
@pytest.mark.parametrize(
    "code, env, status",
    [("", {}, "passed"), ("", {"CC": "gone"}, "skipped"), (HELPER, {"CC": "gone"}, "failed")],
    ids=["present", "not needed", "needed"],
)
def test_toolchain_step(shop, site, code, env, status):
    site.add("triton 3.4.0")
    command = program(site, "ctypes.CDLL('libcuda.so.1').cuInit(0)" + code)
    report = shop.report("run", "--verify", "--", *command, env=env | {"TMPDIR": shop / "home"})
    assert toolchain_step(report)["status"] == status
    assert report.codes == ["jit-prerequisite-missing"] * (status == "failed")
    assert not list((shop / "home").glob("cudatrace-build-*"))


@needs_python_headers
def test_verify_builds_only_where_a_package_compiles(shop, site):
    env = {"VIRTUAL_ENV": site.prefix}
    assert toolchain_step(shop.report("verify", "libcuda.so.1", env=env)) is None
    site.add("triton 3.4.0")
    assert toolchain_step(shop.report("verify", "libcuda.so.1", env=env))["status"] == "passed"
    lacking = shop.report("verify", "libcuda.so.1", env=env | {"CC": "gone"})
    assert (lacking.status, toolchain_step(lacking)["status"]) == (0, "skipped")


@pytest.mark.parametrize("module, is_error", [("torch/utils/cpp_extension", True), ("own", False)])
def test_index_error_counts_only_in_pytorchs_extension_builder(shop, module, is_error):
    script = shop.write(f"{module}.py", "arch_list = []\narch_list[-1] += '+PTX'\n")
    report = shop.report("run", "--", sys.executable, script)
    assert any(found["severity"] == "error" for found in report["findings"]) == is_error


def test_workaround_is_offered_after_the_causes_own_fix(shop):
    code = "import ctypes\nctypes.CDLL('libcuda.so.1').cuInit(0)\narch_list = []\narch_list[-1] += '+PTX'"
    script = shop.write("torch/utils/cpp_extension.py", code)
    env = search_path(doubles.driver(shop, status=100).parent)
    report = shop.diagnose("no-device", sys.executable, script, env=env)
    assert report.first["fixes"][-1]["summary"].startswith("or, to build without a GPU")
