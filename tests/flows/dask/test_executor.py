"""A local Dask cluster. The fleet's tests have a scheduler of its own, and kill a worker."""

import pytest

from tests.support import SMALL, assert_same_world
from worldbake import open_world
from worldbake_flows.dask.executor import MAX_IN_BATCH, dask_executor, shrinking_batches
from worldbake_pipeline.bake.loading.recipes import load_recipe
from worldbake_pipeline.bake.planning import make_plan
from worldbake_pipeline.bake.runner import run_plan
from worldbake_pipeline.store.files import disk
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow


def test_a_local_cluster_gives_the_same_bits_and_the_coordinator_hashes_no_region(island, tmp_path, monkeypatch):
    plan, hashed, hash_file = make_plan(load_recipe("island", SMALL), tmp_path), [], disk.hash_file
    monkeypatch.setattr(disk, "hash_file", lambda path: hashed.append(path.parent.name) or hash_file(path))
    with open_for_writing(tmp_path), dask_executor(plan, 1) as executor:
        run_plan(
            plan, lambda tasks: (reused for batch in executor.batches(tasks) for reused in executor.run(batch)), None
        )
    assert "regions" not in hashed
    assert_same_world(open_world(tmp_path), island)


def test_batches_are_few_and_end_small():
    batches = shrinking_batches(range(16_384), 128)
    assert [task for batch in batches for task in batch] == list(range(16_384))
    assert len(batches) < 1000 and len(batches[0]) == MAX_IN_BATCH and {len(batch) for batch in batches[-127:]} == {1}
