"""The kernel cache, across real processes."""

import os
import subprocess
import sys

import pytest

from tests.support import ROOT

INNER = "from worldbake_pipeline.base.jit import kernel\n@kernel\ndef inner(x):\n    return x + {}\n"
OUTER = "from inner import inner, kernel\n@kernel\ndef outer(x):\n    return 2 * inner(x)\n"
PROGRAM = """from outer import outer
from worldbake._cli.display import progress_bars
with progress_bars():
    results = outer(1), outer(0.25)
print(*results)"""


@pytest.fixture
def run(tmp_path):
    """Gives the program's output, and whether it said that it was compiling."""
    (tmp_path / "inner.py").write_text(INNER.format(1))
    (tmp_path / "outer.py").write_text(OUTER)
    environment = os.environ | {"WORLDBAKE_CACHE": str(tmp_path / "cache"), "PYTHONPATH": str(ROOT)}

    def run():
        result = subprocess.run(
            [sys.executable, "-Bc", PROGRAM], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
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
