"""The blocks of the beds, and the ores in them."""

import numpy as np
import pytest

from tests.life.made_ground import MadeGround
from worldbake_pipeline.bake.steps import underground, voxels
from worldbake_pipeline.recipe.model import SizedRecipe
from worldbake_pipeline.store.reading.life import block_table
from worldbake_pipeline.terrain.geology.rock_model import rock_model
from worldbake_pipeline.voxels.columns import ROCKY, column_tops, top_materials
from worldbake_pipeline.voxels.ores import ore_band
from worldbake_pipeline.voxels.scale import world_scale


@pytest.fixture(scope="module")
def block():
    """256 columns of chunks of solid rock, and their blocks."""
    ground = MadeGround(np.full((512, 512), 30.0), tall=96).run(voxels.columns, underground.ores)
    return ground, ground.voxels()[0]


def modelled(recipe, window, palette, heights):
    """The block that the rock model gives for heights in cells."""
    model = rock_model(recipe)
    structure = model.structure(window)
    return np.array([palette[name] for name in model.blocks])[
        model.rocks[structure.suite, structure.positions(heights)]
    ]


def test_above_the_basement_every_block_is_the_rock_models_or_an_ore(block):
    ground, blocks = block
    ores = [ground["palette"][ore.block] for ore in ground.recipe.life.ores.values() if ore.depth[0] < 0]
    assert len(np.unique(rock_model(ground.recipe).structure(ground.window).suite)) > 1
    for y in range(61, 89, 3):
        differs = blocks[y] != modelled(ground.recipe, ground.window, ground["palette"], y - 60)
        assert (differs & ~np.isin(blocks[y], ores)).mean() < 1e-3 and differs.mean() < 0.04  # offsets are rounded


def test_bare_ground_shows_its_beds(island):
    top = column_tops(world_scale(island.manifest), island.read("height"), island.read("water_surface"))[0]
    bare = top_materials(island.read("splat"), island.read("splat2")) == ROCKY
    shown = np.take_along_axis(island.read("blocks"), top[None], 0)[0]
    recipe, palette = SizedRecipe.model_validate(island.recipe), block_table(island.manifest).palette
    beds = modelled(recipe, island.manifest.window, palette, (top - island.sea_level) * island.block_height)
    assert len(np.unique(shown[bare])) > 3 and (shown == beds)[bare & (island.read("cave_mouth") == 0)].mean() > 0.97


@pytest.mark.parametrize("name", ["diamond", "coal"])
def test_no_column_of_chunks_tells_where_another_has_its_ore(block, name):
    """With 24 shared patterns, each had a twin with 80% of the same diamonds."""
    ground, blocks = block
    found = (blocks[:32] == ground["palette"][f"{name}_ore"]).reshape(32, 16, 32, 16, 32)
    columns = found.transpose(1, 3, 0, 2, 4).reshape(256, -1)
    columns = columns[:, columns.any(axis=0)].astype(np.float32)
    shared = columns @ columns.T
    counts = np.diag(shared).copy()
    np.fill_diagonal(shared, 0)
    assert np.median(counts) > 12 and np.median(shared.max(axis=1) / counts.clip(1)) < 0.2
    chance = ground.recipe.life.ores[name].share
    assert shared.sum() / 255 / counts.sum() == pytest.approx(chance, rel=0.35)


def test_each_ore_has_its_share_and_chunk_borders_do_not_show(block):
    ground, blocks = block
    for name, ore in ground.recipe.life.ores.items():
        if ore.block.endswith("_ore"):
            (bottom, top), found = ore_band(ore, ground["scale"]), blocks[:89] == ground["palette"][ore.block]
            assert not found[:bottom].any() and not found[top + 1 :].any(), name
            assert found[bottom : top + 1].mean() == pytest.approx(ore.share, rel=0.12), name
    coal = blocks[20:88] == ground["palette"]["coal_ore"]
    for pairs in (coal[:, :, :-1] & coal[:, :, 1:]).mean(axis=(0, 1)), (coal[:, :-1] & coal[:, 1:]).mean(axis=(0, 2)):
        assert pairs[31::32].mean() == pytest.approx(pairs.mean(), rel=0.1)


def test_a_lode_is_far_richer_than_the_rock_around_it(block):
    ground, plain = block
    blocks, lodes = ground.voxels("lodes")[0], ground["underground"].lodes(ground.window)
    assert len(lodes) >= 10 and len({lode.block for lode in lodes}) > 2
    for x, y, z, _, name in lodes:
        box, ore = np.s_[y - 4 : y + 5, z - 4 : z + 5, x - 4 : x + 5], ground["palette"][name]
        assert (blocks[box] == ore).sum() > (plain[box] == ore).sum() + 20
