"""A script between the user and the program may set the very variable that a fix changes."""

import pytest

from shadowing import Shadowing, bundle, report_on
from workshop import search_path


def wrapper(shop, line):
    script = shop.write("start.sh", f'#!/bin/sh\n{line}\n"$@"\n')
    script.chmod(0o755)
    return script


@pytest.mark.parametrize("tail", ["", ":$LD_LIBRARY_PATH"], ids=["replaces", "prepends"])
def test_fix_gets_past_a_script_that_adds_the_bad_directory(shop, tail):
    fault = Shadowing(shop)
    script = wrapper(shop, f"export LD_LIBRARY_PATH={fault.old.parent}{tail}")
    report = shop.fix("shadowed-library", script, *fault.command)
    assert report.fix["env"] == {"LD_PRELOAD": str(fault.new)}
    assert report.first["fixes"][1]["summary"].startswith("start.sh sets LD_LIBRARY_PATH itself")
    assert report_on(shop, bundle(shop, "--no-redact"))["findings"] == report["findings"]


def test_fix_changes_only_the_users_part_of_the_path(shop):
    fault = Shadowing(shop)
    script = wrapper(shop, "export LD_LIBRARY_PATH=/front:$LD_LIBRARY_PATH:/back")
    env = search_path("/mine", fault.old.parent)
    report = shop.fix("shadowed-library", script, *fault.command, env=env)
    assert report.fix["env"] == search_path("/mine")


def test_fix_gets_past_a_script_that_appends_the_bad_directory(shop):
    fault = Shadowing(shop)
    script = wrapper(shop, f"export LD_LIBRARY_PATH=$LD_LIBRARY_PATH:{fault.old.parent}")
    report = shop.fix("shadowed-library", script, *fault.command, env=search_path("/mine"))
    assert report.fix["env"] == search_path(fault.new.parent, "/mine")


def test_unset_path_leaves_no_empty_entry_in_the_fix(shop):
    directory = shop.library("lib/libcurand.so.77").parent
    script = wrapper(shop, "export LD_LIBRARY_PATH=/front:$LD_LIBRARY_PATH")
    report = shop.fix("not-on-path", script, shop.loader(), "libcurand.so.77")
    assert report.fix["env"] == search_path(directory)


def test_library_on_the_path_that_a_script_dropped_is_found(shop):
    env = search_path(shop.library("far/away/libcurand.so.77").parent)
    command = wrapper(shop, "unset LD_LIBRARY_PATH"), shop.loader(), "libcurand.so.77"
    report = shop.fix("not-on-path", *command, env=env)
    assert "start.sh changed LD_LIBRARY_PATH" in " ".join(report.first["evidence"])


def test_no_fix_is_offered_that_a_cleared_environment_would_lose(shop):
    library = shop.library("far/away/libcurand.so.77")
    program = shop.program("worker", "int main() {}", needs=[library])
    report = shop.diagnose("not-on-path", "env", "-i", program, env=search_path(library.parent))
    assert report.first["fixes"] and not any("env" in fix for fix in report.first["fixes"])


def test_program_that_corrects_its_path_and_starts_again_is_healthy(shop):
    directory = shop.library("far/away/libcurand.so.77").parent
    source = f"""#include <dlfcn.h>
    int main(int count, char **words) {{
        if (dlopen("libcurand.so.77", RTLD_NOW)) return 0;
        setenv("LD_LIBRARY_PATH", "{directory}", 1);
        return execv(*words, words);
    }}"""
    report = shop.trace(shop.program("main", source))
    assert (report.status, report["findings"]) == (0, [])


def test_fix_drops_a_change_that_a_script_overwrote(shop):
    """The script sets what the user has too, so the first run cannot show that it does."""
    fault = Shadowing(shop)
    script = wrapper(shop, f"export LD_LIBRARY_PATH={fault.old.parent}")
    done = shop.cudatrace("fix", "--rounds=1", "--", script, *fault.command, env=fault.broken)
    assert done.returncode == 1 and "is left out" in done.stderr
    assert "addressed" not in done.stderr and "To keep it" not in done.stderr


def test_fix_remembers_a_directory_that_it_took_off_the_path(shop):
    fault = Shadowing(shop)
    shop.library("old/libcurand.so.77")
    command = *fault.command, "libcurand.so.77"
    report = shop.report("fix", "--", *command, env=fault.broken)
    assert (report.status, report.fix["proof"]) == (0, "rerun")
    assert shop.paste(report.fix, *command, env=fault.broken).returncode == 0


def test_script_that_drops_the_shim_is_named(shop):
    fault = Shadowing(shop)
    report = shop.trace(
        wrapper(shop, "export LD_PRELOAD=libm.so.6"), *fault.command, env=fault.broken
    )
    assert report.status == 1 and "ran without the shim" in report["summary"]
    assert report["limits"][0].startswith("start.sh took the shim out of LD_PRELOAD")


def test_script_that_sets_path_is_named(shop):
    shop.write("cuda/bin/nvcc", "#!/bin/sh\n").chmod(0o755)
    command = "/usr/bin/python3", "-c", "import subprocess; subprocess.run('nvcc')"
    script = wrapper(shop, "export PATH=/nowhere")
    report = shop.diagnose("tool-not-found", script, *command, env={"CUDA_HOME": shop / "cuda"})
    assert "env" not in report.fix and report.fix["summary"].startswith("start.sh sets PATH")
