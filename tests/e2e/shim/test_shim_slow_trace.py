"""Where each open of the trace is slow, records wait in a local file, and none is lost."""

import os
from pathlib import Path

import pytest

from slow_disk import slow_disk


def loads(shop, count):
    template = shop.library("template.so", soname="").read_bytes()
    return [shop.write(f"libcudnn_{number}.so", template) for number in range(count)]


def loaded(shop):
    return [record["name"] for record in shop.records() if record["e"] == "dlopen"]


def pending(shop):
    directory = Path(f"/tmp/cudatrace-{os.geteuid()}")
    return [
        path for trace in shop.traces.glob("*.jsonl") for path in directory.glob(f"{trace.name}.*")
    ]


def test_records_keep_their_order_and_take_few_opens(shop):
    libraries = loads(shop, 100)
    done = shop.run(*slow_disk(shop), shop.loader(), *libraries, env={"CUDATRACE_LOG": "off"})
    assert loaded(shop) == list(map(str, libraries)) and not pending(shop)
    assert 3 <= int(done.stdout) < 50


@pytest.mark.parametrize("ending", ["raise(9)", "*(volatile int *)0 = 0"])
def test_killed_process_loses_no_record(shop, ending):
    last = shop.library("libcudnn_last.so", source=f"int end(void) {{ {ending}; }}")
    libraries = [*loads(shop, 20), last]
    shop.run(*slow_disk(shop), shop.loader(), *libraries, "@end")
    assert pending(shop)
    shop.report("report")
    assert loaded(shop) == list(map(str, libraries)) and not pending(shop)
