"""A change of variables is withheld if it would break or alter something else in the run."""

import doubles
from shadowing import Shadowing
from workshop import search_path

NEEDED = "libcurand.so.77"


def withheld(report):
    return " ".join(line for line in report.first["evidence"] if line.startswith("withheld"))


def beside_an_old_library(shop):
    """Puts NEEDED in lib/, beside a library that would break the command that is returned."""
    shop.library(f"lib/{NEEDED}")
    return " ".join(map(str, Shadowing(shop, old_directory="lib").command))


def test_directory_that_would_break_another_process(shop):
    script = f"{beside_an_old_library(shop)} && {shop.loader()} {NEEDED}; exit $?"
    report = shop.fix("not-on-path", "sh", "-c", script)
    assert str(shop / "lib") in withheld(report) and "libcusparse.so.12" in withheld(report)


def test_process_with_its_own_search_path_is_not_at_risk(shop):
    other = f"LD_LIBRARY_PATH=/its/own {beside_an_old_library(shop)}"
    report = shop.fix("not-on-path", "sh", "-c", f"{other} && {shop.loader()} {NEEDED}; exit $?")
    assert report.fix["env"] == search_path(shop / "lib")


def test_directory_of_links_that_others_could_replace(shop):
    command = *beside_an_old_library(shop).split(), NEEDED
    links = shop.traces / "links"
    assert str(links) in shop.fix("not-on-path", *command).fix["command"]
    links.chmod(0o777)
    assert str(links) not in shop.fix("not-on-path", *command).fix["command"]


def test_directory_with_another_copy_of_a_library_that_works(shop):
    shop.library(f"lib/{NEEDED}")
    other = shop.library("lib/libmpi.so.77")
    user = shop.library("app/ext.so", needs=[shop.library("app/libmpi.so.77")], runpath="$ORIGIN")
    report = shop.fix("not-on-path", shop.loader(), user, NEEDED)
    assert str(other) in withheld(report) and report.fix["env"] != search_path(other.parent)


def test_preload_that_would_stop_every_shell(shop):
    """Only the program's own RPATH finds what the library needs."""
    private = shop.library("private/libprivate.so.1")
    helper = shop.library("elsewhere/libhelper.so.1", ["assist"], needs=[private])
    user = shop.library("app/ext.so", calls=["assist"])
    report = shop.diagnose("underlinked", shop.loader(rpath=private.parent), helper, user)
    assert private.name in withheld(report)
    assert not any("env" in fix for fix in report.first["fixes"])


def test_dropping_the_directory_that_also_has_the_driver(shop):
    """The run fails before it asks for the driver."""
    fault, driver = Shadowing(shop), doubles.driver(shop, "old")
    report = shop.fix("shadowed-library", *fault.command, driver.name, env=fault.broken)
    assert str(driver) in withheld(report)
