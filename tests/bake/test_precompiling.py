"""Compiling a first bake's kernels in several processes."""

import os
import subprocess
import sys

import pytest

from tests.bake.first_kernels import LISTS
from tests.support import ROOT
from worldbake_pipeline.bake.precompiling import KERNEL_LIST, parse_kernel_line

pytestmark = pytest.mark.slow

# Precompiles the list that it is given, then prints how many of its kernels this process still had to compile.
PROGRAM = """
import sys
from pathlib import Path
from worldbake_pipeline.bake import precompiling
from worldbake_pipeline.base.jit import when_compiling
precompiling.KERNEL_LIST, precompiling.KERNELS_PER_CHILD, precompiling.usable_cores = Path("list.txt"), 1, lambda: 2
sys.executable = sys.argv[1]
with when_compiling(lambda: print("announced", end=" ")):
    precompiling.precompile()
kernels = [precompiling.parse_kernel_line(line) for line in precompiling.KERNEL_LIST.read_text().splitlines()]
for kernel, signature in kernels:
    kernel.compile(signature)
print(sum(kernel.stats.cache_misses.total() for kernel, _ in kernels))
"""


def precompiled(folder, python):
    lines = [line for line in KERNEL_LIST.read_text().splitlines(True) if line.startswith("store.format.compression.")]
    (folder / "list.txt").write_text("".join(lines))
    environment = os.environ | {"WORLDBAKE_CACHE": str(folder / "cache")}
    command = [sys.executable, "-c", PROGRAM, python]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True).stdout


def test_children_compile_what_is_missing_and_a_later_run_starts_none(tmp_path):
    assert precompiled(tmp_path, sys.executable) == "announced 0\n"
    assert precompiled(tmp_path, sys.executable) == "0\n"


def test_if_no_child_can_start_the_kernels_are_compiled_when_called(tmp_path):
    assert precompiled(tmp_path, tmp_path / "no-python") == "announced 2\n"


def test_the_lists_are_what_a_default_bake_and_its_exports_call():
    """If not, run `python -m tests.bake.first_kernels --write`."""
    called = subprocess.check_output([sys.executable, "-m", "tests.bake.first_kernels"], cwd=ROOT, text=True)
    assert called.splitlines() == [line for path in LISTS for line in path.read_text().splitlines()]
    assert all(len(signature) for _, signature in map(parse_kernel_line, called.splitlines()))
