"""Chunks that are read many at once, against the same read one by one."""

import tarfile

import numpy as np
import pytest

from tests.support import ROOT
from worldbake import StoreError, open_world
from worldbake_pipeline.store.format.deflate import SIZE
from worldbake_pipeline.store.format.layers import CHUNK, VOXELS
from worldbake_pipeline.store.reading.chunk_batches import ChunkColumns
from worldbake_pipeline.store.reading.chunks import ChunkReader
from worldbake_pipeline.store.reading.world import regions_of

FORMATS = ROOT / "tests" / "store" / "releases"


def every_column(world):
    """Shuffled, since callers may ask in any order."""
    return np.random.default_rng(0).permutation(np.argwhere(np.ones([-(-side // CHUNK) for side in world.size])))


def levels(world, layer):
    columns = ChunkColumns(regions_of(world).voxels, layer, every_column(world))
    return [chunks[rows, :SIZE] for chunks, rows in map(columns.level, range(world.voxel_height // CHUNK))]


def assert_read_as_one_by_one(world):
    for layer in VOXELS:
        for cy, level in enumerate(levels(world, layer)):
            alone = [world.chunk(cx, cy, cz, layer).reshape(-1) for cx, cz in every_column(world)]
            assert np.array_equal(level, alone), (layer, cy)


def test_an_island_in_several_regions(island):
    assert_read_as_one_by_one(island)


def test_a_world_with_edits_that_are_not_folded(tmp_path):
    with tarfile.open(FORMATS / "unfolded-version-2.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with open_world(tmp_path) as world:
        assert world.manifest.uncompacted.overlay.keys() >= set(VOXELS)
        assert_read_as_one_by_one(world)


def test_a_world_that_another_compressor_wrote():
    with open_world(FORMATS / "version-1") as world:
        assert_read_as_one_by_one(world)


def test_a_fresh_bake_needs_no_chunk_read_alone(island, monkeypatch):
    monkeypatch.delattr(ChunkReader, "chunk")
    assert all(levels(island, layer)[0].any() for layer in VOXELS)


@pytest.mark.parametrize("damage", ["overwritten", "cut short"])
def test_a_file_that_is_damaged_while_it_is_open_is_named(island_copy, damage):
    columns = ChunkColumns(regions_of(island_copy).voxels, "blocks", every_column(island_copy))
    path = island_copy.path / island_copy.manifest.regions[0].file
    with path.open("r+b") as file:
        file.truncate(1000) if damage == "cut short" else file.write(
            np.random.default_rng(1).bytes(path.stat().st_size)
        )
    with pytest.raises(StoreError, match=path.name):
        columns.level(0)
