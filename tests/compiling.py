"""Runs the compiler, and caches each output, since many tests build the same files."""

import re
import subprocess
from pathlib import Path

outputs = {}


def key_of(arguments, source, root):
    """The cache key, which does not depend on the test's directory `root`.

    None if an argument names a directory under `root`, since that may hold anything.
    """
    words = tuple(map(str, arguments))
    named = [Path(path) for word in words for path in re.findall(f"{re.escape(root)}.*", word)]
    if not all(path.is_file() for path in named):
        return None
    return source, *(word.replace(root, "") for word in words), *map(Path.read_bytes, named)


def compile_to(path, arguments, source, root):
    key = key_of(arguments, source, str(root))
    if key in outputs:
        content, mode = outputs[key]
        path.unlink(missing_ok=True)  # as the linker does, since the old file may be in use
        path.write_bytes(content)
        path.chmod(mode)
        return
    done = subprocess.run([*arguments, "-o", path], input=source.encode(), capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    content = path.read_bytes()
    if key and bytes(root) not in content:
        outputs[key] = content, path.stat().st_mode
