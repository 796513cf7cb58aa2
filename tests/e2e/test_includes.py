"""The lint that keeps the directories of tools/ in one order."""

import pytest

from workshop import ROOT


@pytest.mark.parametrize(
    "source, header, complaint",
    [
        ("cli/a.c", "system/root.h", None),
        ("model/a.h", "render/report.h", "comes after it"),
        ("diagnose/rules/a.c", "system/root.h", "opens files"),
        ("prove/a.c", "launch/launch.h", None),
        ("launch/a.c", "prove/prove.h", "comes after it"),
        ("render/a.c", "launch/launch.h", "opens files"),
        ("novel/a.c", "base/text.h", "no place in the order"),
        ("base/a.c", "../cli/options.h", "no place in the order"),
    ],
)
def test_include(shop, source, header, complaint):
    shop.write(f"tools/{source}", f'#include "{header}"\n')
    done = shop.run(ROOT / ".ci/check-includes", shop / "tools")
    assert done.returncode == bool(complaint)
    assert complaint in done.stdout if complaint else not done.stdout
