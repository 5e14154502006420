import numpy as np
import pytest

from tests.fluids.scenes import SKY, box, dry_column
from worldbake import open_world
from worldbake_pipeline.edits.bake_update import write_settled
from worldbake_pipeline.edits.boxes import apply_edits, read_edits
from worldbake_pipeline.fluids.stored import StoredVolume, world_catalogue
from worldbake_pipeline.store.format.layers import ALTERED, AS_BAKED
from worldbake_pipeline.store.history.publishing import publish
from worldbake_pipeline.store.reading.world import regions_of


def write(world, *edits):
    """Set voxels as a settle stage would, and publish the files that it writes."""
    volume = StoredVolume.of(world)
    apply_edits(volume, world_catalogue(world.manifest), read_edits(edits))
    settled = write_settled(volume)
    publish(world.path, world.manifest.model_copy(update={"regions": settled.regions}))
    return settled, open_world(world.path)


def test_fluid_wets_a_dry_column_even_under_new_stone_and_the_ground_stays(island_copy):
    x, y, z = dry_column(island_copy)
    settled, world = write(island_copy, box(x, y, z, block="molten"), box(x, SKY, z))
    assert (settled.voxels, settled.spilled) == (2, 1)
    assert np.argwhere(world.read("water_kind") != island_copy.read("water_kind")).tolist() == [[z, x]]
    assert world.read("water_surface")[z, x] == pytest.approx(world.datum + (y - world.sea_level) * world.block_height)
    assert np.array_equal(world.read("height"), island_copy.read("height"))
    altered, as_baked = (regions_of(world).read_map(name, world.manifest.window) for name in (ALTERED, AS_BAKED))
    assert np.argwhere(altered).tolist() == [[z, x]] and not as_baked.any()


def test_the_sea_stays_in_the_maps_where_its_water_turns_to_stone(island_copy):
    assert island_copy.read("water_kind")[0, 0] == 1
    settled, world = write(island_copy, box(0, 1, 0, (1, island_copy.sea_level, 1)))
    assert settled.voxels and not world.read("water_meta", 0, 0, 1, 1).any()
    for name in ("height", "water_surface", "water_kind"):
        assert np.array_equal(world.read(name), island_copy.read(name), equal_nan=True)


def test_a_tuft_that_fluid_replaces_leaves_plants(island_copy):
    z, x = np.argwhere(island_copy.read("plants") == island_copy.species.index("tall_grass") + 1)[0].tolist()
    y = int(np.argmax(island_copy.read("blocks", x, z, 1, 1) == island_copy.palette.index("tall_grass")))
    _, world = write(island_copy, box(x, y, z, block="water"))
    assert np.argwhere(world.read("plants") != island_copy.read("plants")).tolist() == [[z, x]]
