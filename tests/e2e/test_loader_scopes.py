"""What a dlopen can see, by the real loader's outcome and the model's account of it."""

import pytest

from elf_writer import DT_AUXILIARY, DT_FILTER, Elf, Import
from real_loader import answer_in, ask_loader

SYMBOL = "shared_function"
EXPORT = (SYMBOL, None, False)


def write(shop, path, **contents):
    return shop.write(path, Elf(soname=path.split("/")[-1], **contents).image())


def trace(shop, *steps):
    report = shop.trace(shop.loader(), *steps, env={"LD_LIBRARY_PATH": shop / "lib"})
    assert report["limits"] == []  # where a disagreement between trace and model would be reported
    return report


@pytest.mark.parametrize(
    ("steps", "is_visible"),
    [
        (["+libprovider.so"], True),
        (["libprovider.so"], False),
        (["libprovider.so", "+libprovider.so"], True),
        (["+libparent.so"], True),
        (["libparent.so"], False),
        (["?+libbroken.so", "libprovider.so"], False),
    ],
    ids=["global", "local", "promoted", "global-parent", "local-parent", "failed-global"],
)
def test_only_a_global_library_serves_a_later_one(shop, steps, is_visible):
    write(shop, "lib/libprovider.so", exports=[EXPORT])
    write(shop, "lib/libparent.so", needed=["libprovider.so"])
    write(shop, "lib/libbroken.so", needed=["libprovider.so"], imports=[Import("absent")])
    # The model binds only loads that fail, and names the first symbol that it cannot find.
    user = write(shop, "lib/libuser.so", imports=[Import(SYMBOL), Import("never_defined")])
    report = trace(shop, *steps, "libuser.so")
    first_undefined = "never_defined" if is_visible else SYMBOL
    assert f"undefined symbol: {first_undefined}" in report.stderr
    assert (report.first["symbol"], report.first["needed_by"]) == (first_undefined, str(user))


def test_a_sibling_serves_within_one_dlopen(shop):
    write(shop, "lib/libprovider.so", exports=[EXPORT])
    write(shop, "lib/libuser.so", imports=[Import(SYMBOL), Import("never_defined")])
    write(shop, "lib/libparent.so", needed=["libuser.so", "libprovider.so"])
    report = trace(shop, "libparent.so")
    assert "undefined symbol: never_defined" in report.stderr
    assert report.first["symbol"] == "never_defined"


def test_a_local_library_is_still_reused_by_its_soname(shop):
    early = write(shop, "early/libprovider.so")
    write(shop, "lib/libprovider.so", exports=[EXPORT])
    write(shop, "lib/libuser.so", needed=["libprovider.so"], imports=[Import(SYMBOL)])
    report = trace(shop, early, "libuser.so")
    assert (report.first["code"], report.first["culprit"]) == ("already-loaded", str(early))


def test_a_failed_dlopen_leaves_nothing_to_reuse(shop):
    write(shop, "early/libprovider.so")
    write(
        shop, "lib/libbroken.so", needed=["libprovider.so", "libgone.so"], rpath="$ORIGIN/../early"
    )
    later = write(shop, "lib/libprovider.so")
    report = trace(shop, "?libbroken.so", "libprovider.so")
    assert report.library("libprovider.so")["path"] == str(later)
    assert report.library("libprovider.so")["rule"] == "ld_library_path"


def test_rpath_serves_a_dlopen_but_not_what_that_needs(shop):
    source = '#include <dlfcn.h>\nint go(void) { return !dlopen("libplugin.so", RTLD_NOW); }'
    shop.library("lib/libhost.so", source=source, rpath=str(shop / "private"))
    plugin = write(shop, "private/libplugin.so", needed=["libhelper.so"])
    write(shop, "private/libhelper.so")
    report = trace(shop, "libhost.so", "@go")
    assert report.status == 1
    assert (report.first["library"], report.first["needed_by"]) == ("libhelper.so", str(plugin))


def test_a_version_is_looked_up_in_the_named_file_and_not_in_one_with_its_soname(shop):
    write(shop, "lib/libreal.so", exports=[(SYMBOL, "V1", False)])
    shop.write(
        "lib/libclaimant.so", Elf(soname="libreal.so", exports=[(SYMBOL, "V2", False)]).image()
    )
    needs = ["libclaimant.so", "libreal.so"]
    write(shop, "lib/libuser.so", needed=needs, imports=[Import(SYMBOL, ("libreal.so", "V2"))])
    report = trace(shop, "libreal.so", "libuser.so")
    assert "version `V2' not found" in report.stderr
    assert report.first["culprit"] == str(shop / "lib/libreal.so")


@pytest.mark.parametrize("tag", [DT_FILTER, DT_AUXILIARY], ids=["filter", "auxiliary"])
def test_a_filter_brings_its_filtee_into_scope(shop, tag):
    write(shop, "lib/libfiltee.so", exports=[EXPORT])
    write(shop, "lib/libfilter.so", named=[(tag, "libfiltee.so")])
    user = write(shop, "lib/libuser.so", needed=["libfilter.so"], imports=[Import(SYMBOL)])
    env = {"LD_LIBRARY_PATH": shop / "lib"}
    real, model = ask_loader(shop, user, env), answer_in(shop, shop.report("check", user, env=env))
    assert model.undefined == real.undefined == set()
    assert sorted(model.files) == sorted(real.files)


def test_an_auxiliary_filtee_may_be_absent(shop):
    library = write(shop, "lib/libfilter.so", named=[(DT_AUXILIARY, "libabsent.so")])
    assert shop.run(shop.loader(), library).returncode == 0
    assert shop.report("check", library).codes == []
