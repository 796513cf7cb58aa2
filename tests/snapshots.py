"""Snapshots as plain data. Keyword arguments are the fields in tools/model/schema.c."""

import json
from pathlib import PurePath

PROGRAM = "/app/bin/train"
SITE = "/venv/lib/python3.11/site-packages"
FAILED = {"kind": "exit", "number": 1}
SUCCEEDED = {"kind": "exit"}


def file(path, **fields):
    name = PurePath(path).name
    return {"name": name, "path": path, "soname": name, **fields}


def good(path, **fields):
    """A copy that has all that is needed."""
    return file(path, symbol_check="present", **fields)


def wheel(name, version="1.0", **fields):
    return {"manager": "pip", "name": name, "version": version, "root": SITE, **fields}


def distribution(name, version, *requirements, **fields):
    """An installed package. Each requirement is a name, a specifier and perhaps an extra, with
    spaces between."""
    keys = ("name", "specifier", "under_extra")
    needs = [dict(zip(keys, each.split(), strict=False)) for each in requirements]
    return {"name": name, "version": version, "requirements": needs, **fields}


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def torch(**fields):
    framework = {"title": "PyTorch", "package": "torch", "version": "2.6.0", "is_used": True}
    return {"kind": "venv", "sites": [SITE], "frameworks": [framework | fields]}


def process(*requests, ending=FAILED, **fields):
    """A process that started, and then made these requests."""
    start = {"kind": "start", "outcome": "resolved", "name": PROGRAM}
    return {
        "members": [{"host": "elsewhere", "pid": 7, "rank": -1}],
        "program": PROGRAM,
        "folder": "/app",
        "is_first": True,
        "ending": ending,
        "run_ending": ending,
        "machine": {},
        "requests": [start, *requests],
        **fields,
    }


def failed_load(kind, name, request=None, group=None, **fields):
    """A process whose last act was to open ext.so, which has this fault."""
    request = {"kind": "dlopen", "outcome": "failed", "name": "/app/ext.so", **(request or {})}
    fault = {"kind": kind, "name": name, "load": 1, "requester": file("/app/ext.so"), **fields}
    return process(request, faults=[fault], **(group or {}))


def missing(name, *copies, **fields):
    return failed_load("not-found", name, copies=copies, **fields)


def unbound(symbol, found, *copies, **fields):
    """The file that was `found` lacks the symbol."""
    name = fields.pop("name", found and found["name"])
    return failed_load("no-symbol", name, symbol=symbol, found=found, copies=copies, **fields)


def refused(reason, found=None, **fields):
    found = file("/lib/libcudnn.so.9", **(found or {}))
    request = {"error": f"{found['name']}: {reason}"}
    return failed_load("refused", found["name"], request, found=found, **fields)


def using(*libraries, **fields):
    """A process in which every load succeeded."""
    return process(libraries=libraries, **fields)


def cu_init(status, driver=None, devices=None, before=(), after=(), **fields):
    """A process whose cuInit gave this status, with CUDA_VISIBLE_DEVICES set to `devices`."""
    driver = driver or file("/usr/lib/libcuda.so.1", version="550.54")
    call = {"kind": "cuInit", "name": "cuInit", "number": status, "setting": devices}
    return process(*before, call, *after, libraries=[driver], **fields)


def failed_import(error, package=None, **python):
    """A Python whose script failed with this error, in the package's __init__.py if one is named."""
    files = ["/app/train.py", *[f"{SITE}/{package}/__init__.py"] * bool(package)]
    frames = "".join(f'  File "{path}", line 1, in <module>\n    import x\n' for path in files)
    environment = {"kind": "venv", "version": "3.11", "sites": [SITE], "is_audited": True}
    output = f"Traceback (most recent call last):\n{frames}{error}\n"
    return process(output=output, python=environment | python)


def bundle(*groups, **fields):
    """A group's `snapshot` has fields for the snapshot."""
    snapshot = {"source": "trace", "stacks": groups, **fields}
    for group in groups:
        snapshot |= group.get("snapshot", {})
    return json.dumps({"cudatrace_bundle": 1, "snapshot": snapshot})
