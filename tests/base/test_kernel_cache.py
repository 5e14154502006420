"""The kernel cache, across real processes."""

import os
import subprocess
import sys
import time

import pytest

from tests.support import ROOT
from worldbake_pipeline.base.eviction import DAY, evict

pytestmark = pytest.mark.slow

INNER = "from worldbake_pipeline.base.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
OUTER = "from inner import inner, kernel\n@kernel\ndef outer(x):\n    return 2 * inner(x)\n"
SHARED = """import numpy as np
from worldbake_pipeline.base.jit import kernel
AROUND = ((0, 1), (1, 0))
WEIGHTS = np.array([1, 10])
@kernel
def shifted(x):
    return x + 100
"""
# A kernel for each way of using another module, so that one which is compiled again cannot hide a stale one.
USERS = """import shared
from shared import AROUND, WEIGHTS, kernel
@kernel
def by_tuple(x):
    return x * AROUND[0][1]
@kernel
def by_array(x):
    return x * WEIGHTS[1]
@kernel
def by_module(x):
    return shared.shifted(x)
def outer(x):
    return by_tuple(x), by_array(x), by_module(x)
"""
PROGRAM = """from outer import outer
from worldbake._cli.display import progress_bars
with progress_bars():
    results = {}
print(*results)"""


@pytest.fixture
def run(tmp_path):
    """Gives the program's output, and whether it said that it was compiling."""
    (tmp_path / "inner.py").write_text(INNER.format(1))
    (tmp_path / "outer.py").write_text(OUTER)
    environment = os.environ | {"WORLDBAKE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}

    def run(results="outer(1), outer(0.25)"):
        result = subprocess.run(
            [sys.executable, "-Bc", PROGRAM.format(results)],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            check=True,
        )
        return result.stdout.strip(), "Compiling kernels" in result.stderr

    return run


def test_a_kernel_is_compiled_once_and_again_after_damage_or_an_edit_to_one_that_it_calls(run, tmp_path):
    assert [run(), run()] == [("4 2.5", True), ("4 2.5", False)]
    damaged = next((tmp_path / "cache" / "kernels").glob("outer.*"))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert run() == ("4 2.5", True)
    (tmp_path / "inner.py").write_text(INNER.format(2))
    assert run() == ("6 4.5", True)


def test_an_edit_to_another_modules_constant_or_kernel_is_seen_and_a_comment_is_not(run, tmp_path):
    (tmp_path / "outer.py").write_text(USERS)
    (tmp_path / "shared.py").write_text(SHARED)
    assert run("outer(1)") == ("1 10 101", True)

    for path in (tmp_path / "outer.py", tmp_path / "shared.py"):
        path.write_text(path.read_text().replace("    return", "    # A comment.\n    return"))
    assert run("outer(1)") == ("1 10 101", False)

    (tmp_path / "shared.py").write_text(SHARED.replace("(0, 1)", "(0, 2)").replace("10", "20"))
    assert run("outer(1)") == ("2 20 201", True)


def set_age(path, days):
    os.utime(path, (time.time() - days * DAY,) * 2)


def test_compiling_evicts_the_kernels_that_have_long_been_unused(run, tmp_path):
    run("[outer(1)]")
    (unused := tmp_path / "cache" / "kernels" / "unused").write_bytes(b"0")
    for path in unused.parent.iterdir():
        set_age(path, 100)
    [used] = unused.parent.glob("outer.*")
    assert run() == ("4 2.5", True)
    assert not unused.exists() and used.stat().st_mtime > time.time() - DAY


@pytest.mark.parametrize(("max_bytes", "kept"), [(100, [0, 0.5, 2, 3]), (30, [0, 0.5, 2]), (1, [0, 0.5])])
def test_eviction_takes_the_oldest_first_and_nothing_of_the_last_day(tmp_path, max_bytes, kept):
    for days in (3, 0, 40, 2, 0.5):
        (path := tmp_path / str(days)).write_bytes(bytes(10))
        set_age(path, days)
    evict(tmp_path, 30, max_bytes)
    assert sorted(float(path.name) for path in tmp_path.iterdir()) == kept


def test_the_folder_that_stands_in_for_an_unwritable_cache_is_removed(tmp_path):
    (file := tmp_path / "file").touch()
    program = "from worldbake_pipeline.base import kernel_cache as k; print(k.cache_root())"
    environment = os.environ | dict.fromkeys(("WORLDBAKE_CACHE", "XDG_CACHE_HOME", "HOME"), str(file))
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment | {"TMPDIR": str(tmp_path)})
    assert printed.startswith(bytes(tmp_path)) and list(tmp_path.iterdir()) == [file]
