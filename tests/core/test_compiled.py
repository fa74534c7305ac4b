"""The code that runs is the code that is installed, whatever the cache holds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import svmbench
from svmbench.core.lanes import REGISTER_BYTES
from svmbench.core.tiles import transpose

# (x·z + 1)², where the loop is in one file and its formula in another.
SQUARE = """
import numpy as np
from svmbench.core.tiles import from_dots
out = np.empty((1, 1))
from_dots(np.full((1, 1), 2.0), np.zeros(1), np.zeros(1), (2, 1.0, 1.0), out)
print(out[0, 0])
"""


def installed(folder):
    shutil.copytree(Path(svmbench.__file__).parent, folder / "svmbench", ignore=shutil.ignore_patterns("__pycache__"))
    return folder


def started(folder, cache, **more):
    settings = {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(cache), "PYTHONDONTWRITEBYTECODE": "1", **more}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", SQUARE], cwd=folder, env=os.environ | settings, **pipes)


def outcome(process):
    """The value, and whether anything was compiled."""
    printed, said = process.communicate(timeout=300)
    assert process.returncode == 0, said
    return float(printed), "compiling" in said


def test_compiled_code_follows_the_content_of_its_sources_and_the_processor(tmp_path):
    one, other, cache = installed(tmp_path / "one"), installed(tmp_path / "other"), tmp_path / "cache"
    width = {"SVMBENCH_REGISTER_BYTES": str(96 - REGISTER_BYTES)}
    together = started(one, cache), started(one, cache, **width)
    assert [outcome(process) for process in together] == [(9, True), (9, True)]
    assert len(list(cache.rglob("*.nbc"))) == 2
    assert outcome(started(other, cache)) == (9, False)

    formulas = other / "svmbench/core/lanes.py"
    before = formulas.stat()
    formulas.write_text(formulas.read_text("utf-8").replace("values * bases", "values + bases"), "utf-8")
    os.utime(formulas, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert outcome(started(other, cache)) == (6, True)

    for file in cache.rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert outcome(started(one, cache)) == (9, True)


def test_a_loop_takes_only_its_declared_types():
    with pytest.raises(TypeError, match="transpose takes"):
        transpose(np.zeros((1, 1), int), np.zeros((1, 1), int), 0, 0)
