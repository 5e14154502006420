import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support import ROOT, SMALL, assert_same_world
from worldbake import StoreError, bake, open_world
from worldbake_pipeline.check.world import check_world

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and users")]


def test_a_killed_bake_leaves_a_whole_world_and_resumes_to_the_same_bits():
    result = subprocess.run([sys.executable, "-m", "tests.bake.killing", "8"], cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("8 kills") and not result.stdout.startswith("8 kills: 0")


def test_a_write_that_fails_half_way_loses_nothing(island, island_copy):
    import resource

    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, usual[1]))  # fails a write as a full disk does
    try:
        with pytest.raises(StoreError, match=r"\.h5: cannot be written: File too large"):
            bake("island", island_copy.path, overrides=SMALL | {"seed": 8})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert_same_world(open_world(island_copy.path), island)
    assert not list(island_copy.path.rglob("*.partial"))
    assert check_world(bake("island", island_copy.path, overrides=SMALL | {"seed": 8}).path) == []


def test_a_read_only_folder_is_named(island):
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o555)
        user, recipe = os.geteuid(), island.recipe
        os.seteuid(user or 65534)  # root may write anywhere
        try:
            with pytest.raises(StoreError, match="world: cannot be written: Permission denied"):
                bake(recipe, Path(scratch, "world"))
        finally:
            os.seteuid(user)
