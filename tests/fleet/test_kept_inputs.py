"""A world in an object store keeps its inputs, and notices a lost commit."""

import pytest

from tests.bake.test_provenance import SMALL, paint
from tests.fluids.scenes import box
from tests.store.scenes import commit, current
from worldbake import StoreError, bake, open_world, repair
from worldbake_pipeline.check.world import check_world
from worldbake_pipeline.store import files
from worldbake_pipeline.store.files.paths import parse_location
from worldbake_pipeline.store.history.pruning import prune
from worldbake_pipeline.store.writer import open_for_writing

pytestmark = pytest.mark.slow


def test_it_is_repaired_from_nothing_but_its_objects(url, tmp_path):
    folder, mask = parse_location(url), paint(tmp_path / "coast.png")
    with bake("island", url, overrides=SMALL | {"masks.land.file": mask}) as world:
        expected = current(url)
        files.remove(folder / world.manifest.regions[0].file)
    mask.unlink()
    repair(url)
    assert current(url) == expected and check_world(folder) == []

    revision = commit(folder, [box(5, 90, 5)]).revision
    files.remove(folder / f"pending/{revision:06}.jsonl.gz")
    with pytest.raises(StoreError, match="the file is missing"):
        open_world(url)

    bake("island", url, overrides=SMALL, discard_changes=True).close()
    assert files.names(folder / "inputs", ".*")
    with open_for_writing(folder):
        prune(folder, 1)
    assert not files.names(folder / "inputs", ".*")
